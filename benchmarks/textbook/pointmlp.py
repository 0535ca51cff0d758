"""Groups first, then runs every layer on the edges and stores all of it. Sampling is the fast model's."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from benchmarks.textbook.layers import gather
from pointdg.backbones import pointmlp
from pointdg.backbones.base import Level
from pointdg.backbones.sampling import sample_and_group


def normed(image: Tensor, linear: nn.Linear, norm: nn.BatchNorm1d) -> Tensor:
    """A 1x1 convolution and batch norm on a channels-last image (B, C, Q, k)."""
    norm.num_batches_tracked += norm.training
    statistics = norm.running_mean, norm.running_var
    image = F.conv2d(image, linear.weight[..., None, None])
    return F.batch_norm(image, *statistics, norm.weight, norm.bias, norm.training, norm.momentum, norm.eps)


class Residual(pointmlp.Residual):
    def forward(self, image: Tensor) -> Tensor:
        hidden = normed(image, self.first, self.first_norm).relu_()
        return (image + normed(hidden, self.second, self.second_norm)).relu_()


class GroupStage(pointmlp.GroupStage):
    def forward(self, level: Level) -> Level:
        positions, x = level
        centres, graph = sample_and_group(positions, self.stride, self.k)
        own = gather(x, centres[..., None])
        differences = gather(x, graph) - own
        scaled = self.alpha * (differences / (differences.std((1, 2, 3), keepdim=True) + pointmlp.EPSILON))
        image = torch.cat([scaled, own.expand_as(scaled)], -1).permute(0, 3, 1, 2)
        image = normed(image, self.transfer, self.norm).relu_()
        for block in self.on_edges:
            image = block(image)
        image = F.max_pool2d(image, (1, graph.shape[-1]))
        for block in self.on_points:
            image = block(image)
        return Level(gather(positions, centres[..., None])[:, :, 0], image[..., 0].mT)


TWINS = {pointmlp.Residual: Residual, pointmlp.GroupStage: GroupStage}
