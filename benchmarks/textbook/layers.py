"""Each layer builds its whole output, normalises it, activates it and only then takes a max.

Products are 1x1 convolutions on channels-last tensors, the faster of the two usual layouts.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.backbones import dgcnn, layers
from pointdg.backbones.base import Level


def gather(x: Tensor, index: Tensor) -> Tensor:
    """x (B, N, C) at index (B, Q, k)."""
    offsets = torch.arange(len(x), device=x.device)[:, None, None] * x.shape[1]
    return x.flatten(0, 1)[index + offsets]


def nearest(queries: Tensor, points: Tensor, k: int) -> Tensor:
    queries, points = queries.detach(), points.detach()
    distances = queries.square().sum(-1)[..., None] - 2 * queries @ points.mT + points.square().sum(-1)[:, None]
    return distances.topk(min(k, points.shape[1]), largest=False).indices


def convolve(layer: nn.Module, x: Tensor) -> Tensor:
    """The layer's linear map, batch norm and activation on (B, ..., C)."""
    norm = layer.norm
    image = x.reshape(len(x), -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
    image = F.conv2d(image, layer.linear.weight[..., None, None])
    norm.num_batches_tracked += norm.training
    image = F.batch_norm(
        image,
        norm.running_mean,
        norm.running_var,
        norm.weight,
        norm.bias,
        norm.training,
        norm.momentum,
        norm.eps,
    )
    return layers.activate_(image, layer.slope).permute(0, 2, 3, 1).reshape(*x.shape[:-1], -1)


class Pointwise(layers.Pointwise):
    def forward(self, x: Tensor) -> Tensor:
        return convolve(self, x)


class PointwiseMax(layers.PointwiseMax):
    def forward(self, x: Tensor | list[Tensor], parts: Tensor | None = None) -> Tensor:
        features = convolve(self, x if isinstance(x, Tensor) else torch.cat(x, -1))
        if parts is None:
            return features.max(1, keepdim=True).values
        # A part smaller than the largest repeats its first member.
        present, members = parts.byte().topk(int(parts.sum(-1).max()))
        return gather(features, members.where(present.bool(), members[..., :1])).max(2).values


class EdgeConv(layers.EdgeConv):
    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        neighbours = gather(x, graph)
        own = x[:, :, None].expand_as(neighbours)
        return convolve(self, torch.cat([neighbours - own, own], -1)).max(2).values


class DynamicEdgeConv(dgcnn.DynamicEdgeConv):
    def forward(self, level: Level) -> Level:
        x = level.features
        return Level(level.positions, self.conv(x, nearest(x, x, self.k)))


TWINS = {
    layers.Linear: nn.Linear,
    layers.Pointwise: Pointwise,
    layers.PointwiseMax: PointwiseMax,
    layers.EdgeConv: EdgeConv,
    dgcnn.DynamicEdgeConv: DynamicEdgeConv,
}
