"""PointDAN's classifier (Qin et al., NeurIPS 2019): adaptive nodes inside the backbone, and two heads."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Level
from pointdg.backbones.layers import Pointwise
from pointdg.errors import require_choice
from pointdg.models.head import Head
from pointdg.models.pooled import PooledClassifier

NODE_WIDTH = 64
GROUP_SIZE = 64
RADIUS = 0.3


class AdaptiveNodes(nn.Module):
    """Moves farthest points by learned offsets, pools features there and hands them back to the points."""

    def __init__(self, width: int, count: int) -> None:
        super().__init__()
        self.offset = nn.Linear(width, 3, bias=False)
        self.describe = Pointwise(width, NODE_WIDTH)
        self.merge = Pointwise(width + NODE_WIDTH, width)
        self.count = count

    def choose(self, positions: Tensor) -> Tensor:
        batch, size, _ = positions.shape
        first = torch.randint(size, (batch,), device=positions.device) if self.training else None
        return ops.farthest_points(positions, self.count, first)

    def _place(self, level: Level) -> Tensor:
        positions, size, chosen = level.positions, level.positions.shape[1], self.choose(level.positions)
        centres = ops.gather_rows(positions, chosen)
        inside = ops.square_distances(centres, positions) <= RADIUS**2
        order = torch.arange(size, device=positions.device).where(inside, size)
        group = order.topk(min(GROUP_SIZE, size), largest=False).values
        group = group.where(group < size, group[..., :1])
        pulls = ops.linear(level.features, self.offset.weight)
        gates = (ops.gather_rows(pulls, group) - ops.gather_rows(pulls, chosen)[:, :, None]).tanh()
        return centres + (gates * (ops.gather_rows(positions, group) - centres[:, :, None])).mean(2)

    def forward(self, level: Level) -> tuple[Level, Tensor]:
        """The level at its old width, and the nodes' features (B, count, 64)."""
        nodes = self._place(level)
        around = ops.nearest(nodes, level.positions, GROUP_SIZE)
        described = ops.neighbour_max(self.describe(level.features), around)
        closest = ops.nearest(level.positions, nodes, 3)
        distances = (ops.gather_rows(nodes, closest) - level.positions[:, :, None]).square().sum(-1)
        weights = 1 / distances.clamp(min=1e-10)
        shares = weights.new_zeros(*closest.shape[:2], self.count)
        with torch.autocast(shares.device.type, enabled=False):
            blend = shares.scatter_(2, closest, weights / weights.sum(2, keepdim=True)) @ described
        return level._replace(features=self.merge(torch.cat([level.features, blend], -1))), described


class NodeClassifier(PooledClassifier):
    def __init__(
        self, backbone: Backbone, head: Mapping[str, Any], num_classes: int, nodes: int = 64, after_stage: int = 2
    ) -> None:
        require_choice("model.after_stage", after_stage, range(1, len(backbone.stages) + 1))
        super().__init__(backbone, head, num_classes)
        self.second_head = Head(backbone.width, num_classes, **head)
        self.nodes = AdaptiveNodes(backbone.stage_widths[after_stage - 1], nodes)
        self.after_stage = after_stage

    def node_features(self, points: Tensor) -> Tensor:
        """(B, nodes * 64), without running the stages after the nodes."""
        level = Level(points, points)
        for stage in self.backbone.stages[: self.after_stage]:
            level = stage(level)
        return self.nodes(level)[1].flatten(1)

    def features(self, points: Tensor) -> Tensor:
        return self.backbone(points, inserts={self.after_stage: lambda level: self.nodes(level)[0]}).pooled[:, 0]

    def forward(self, points: Tensor) -> Tensor:
        features = self.features(points)
        return (self.head(features) + self.second_head(features)) / 2
