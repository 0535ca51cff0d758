"""PointDAN's nodes, with every group gathered whole. Sampling is the fast model's."""

import torch
from torch import Tensor

from benchmarks.textbook.layers import gather, nearest
from pointdg.backbones.base import Level
from pointdg.models import nodes


class AdaptiveNodes(nodes.AdaptiveNodes):
    def forward(self, level: Level) -> tuple[Level, Tensor]:
        positions, x = level
        size, chosen = positions.shape[1], self.choose(positions)[..., None]
        centres = gather(positions, chosen)
        inside = (centres - positions[:, None]).square().sum(-1) <= nodes.RADIUS**2
        order = torch.arange(size, device=x.device).where(inside, size)
        group = order.topk(min(nodes.GROUP_SIZE, size), largest=False).values
        group = group.where(group < size, group[..., :1])
        pulls = self.offset(x)
        gates = (gather(pulls, group) - gather(pulls, chosen)).tanh()
        moved = centres[:, :, 0] + (gates * (gather(positions, group) - centres)).mean(2)

        described = gather(self.describe(x), nearest(moved, positions, nodes.GROUP_SIZE)).max(2).values
        closest = nearest(positions, moved, 3)
        weights = 1 / (gather(moved, closest) - positions[:, :, None]).square().sum(-1).clamp(min=1e-10)
        blend = (gather(described, closest) * (weights / weights.sum(2, keepdim=True))[..., None]).sum(2)
        return Level(positions, self.merge(torch.cat([x, blend], -1))), described


TWINS = {nodes.AdaptiveNodes: AdaptiveNodes}
