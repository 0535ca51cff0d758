"""What every backbone is: stages of declared width, then a pooling."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointdg import ops


class Level(NamedTuple):
    """What a stage gives: positions (B, n, 3) and their features (B, n, width)."""

    positions: Tensor
    features: Tensor


class Encoding(NamedTuple):
    """Every stage's output, and the pooled features (B, M, width) of M parts, or of the whole cloud (M = 1)."""

    levels: list[Level]
    pooled: Tensor

    def tap(self, layer: int) -> Tensor:
        """(B, width): stage `layer`, counted from 1, max-pooled. One past the last stage is the pooling."""
        features = self.pooled if layer == len(self.levels) + 1 else self.levels[layer - 1].features
        return ops.row_max(features)


class Backbone(nn.Module):
    """Each stage maps a `Level` to a `Level`; the first one's features are the points themselves."""

    def __init__(self, stages: Sequence[nn.Module], stage_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.stage_widths = tuple(stage_widths)
        self.width = width

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        """(B, M, width), for a mask (B, M, n) of the last level's points. By default, their max."""
        return max_pool(levels[-1].features, parts)

    def forward(
        self,
        points: Tensor,
        parts: Tensor | None = None,
        inserts: Mapping[int, Callable[[Level], Level]] | None = None,
    ) -> Encoding:
        """`parts` (B, M, N) marks input points. `inserts[i]` runs after stage i and keeps its shape."""
        levels = []
        level = Level(points, points)
        for number, stage in enumerate(self.stages, 1):
            level = stage(level)
            if inserts and number in inserts:
                level = inserts[number](level)
            levels.append(level)
        if parts is not None and level.positions is not points:
            parts = _carry_parts(parts, points, level.positions)
        return Encoding(levels, self.pool(levels, parts))


def max_pool(features: Tensor, parts: Tensor | None) -> Tensor:
    if parts is None:
        return features.max(1, keepdim=True).values
    pooled = [features.where(part[..., None], -torch.inf).max(1).values for part in parts.unbind(1)]
    return torch.stack(pooled, 1)


def mean_pool(features: Tensor, parts: Tensor | None) -> Tensor:
    if parts is None:
        return features.mean(1, keepdim=True)
    return (parts / parts.sum(-1, keepdim=True)).to(features.dtype) @ features


def _carry_parts(parts: Tensor, points: Tensor, survivors: Tensor) -> Tensor:
    """Each member of a part is stood for by its nearest surviving point."""
    stand_ins = ops.nearest(points, survivors, 1).mT.expand_as(parts)
    members = points.new_zeros(*parts.shape[:2], survivors.shape[1])
    return members.scatter_add(2, stand_ins, parts.to(members.dtype)) > 0
