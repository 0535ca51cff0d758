"""What every backbone is: stages of declared width, then a pooling."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.ops.checks import Arguments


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
    """An encoder that any method can use. Subclass it, and override `pool` for anything but a max.

    Args:
        stages: modules that each map a `Level` to a `Level`. The first one's features are the points themselves.
        stage_widths: the number of features that each stage gives.
        width: the number of features that `pool` gives.

    >>> from pointdg.backbones.layers import OnFeatures, Pointwise
    >>> backbone = Backbone([OnFeatures(Pointwise(3, 16)), OnFeatures(Pointwise(16, 32))], [16, 32], 32)
    >>> encoding = backbone(torch.rand(2, 100, 3))
    >>> encoding.pooled.shape, encoding.tap(1).shape
    (torch.Size([2, 1, 32]), torch.Size([2, 16]))
    """

    # The name of the weights from outside data that it starts from, if any. Tables mark such rows.
    pretrained: str | None = None
    # The share of the learning rate that its parameters get.
    lr_scale = 1.0
    # False if its features are the same however large a cloud is.
    sees_size = True

    def __init__(self, stages: Sequence[nn.Module], stage_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.stages = nn.ModuleList(stages)
        self.stage_widths = tuple(stage_widths)
        self.width = width

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        """(B, M, width) from every stage's level, for a mask (B, M, n) of the last level's points or None (M = 1).

        By default, the max of the last level's features.
        """
        return max_pool(levels[-1].features, parts)

    def carry_parts(self, parts: Tensor, points: Tensor, survivors: Tensor) -> Tensor:
        """The mask (B, M, n) of the last level's points. A member of a part is stood for by the nearest of them."""
        stand_ins = ops.nearest(points, survivors, 1).mT.expand_as(parts)
        members = points.new_zeros(*parts.shape[:2], survivors.shape[1])
        return members.scatter_add(2, stand_ins, parts.to(members.dtype)) > 0

    def load_pretrained(self) -> None:
        """Read the weights that `pretrained` names. A new training calls it, and opening a checkpoint does not."""

    def forward(
        self,
        points: Tensor,
        parts: Tensor | None = None,
        inserts: Mapping[int, Callable[[Level], Level]] | None = None,
    ) -> Encoding:
        """Run the stages, then the pooling.

        Args:
            points: (B, N, 3).
            parts: a mask (B, M, N) of the input points in each of M parts, none empty. By default, the whole cloud.
            inserts: `inserts[i]` runs after stage i, counted from 1, and keeps the level's shapes.
        """
        check_input(points, parts)
        levels = []
        level = Level(points, points)
        for number, stage in enumerate(self.stages, 1):
            level = stage(level)
            if inserts and number in inserts:
                level = _inserted(inserts[number], level)
            levels.append(level)
        if parts is not None and level.positions is not points:
            parts = self.carry_parts(parts, points, level.positions)
        return Encoding(levels, self.pool(levels, parts))


def check_input(points: Tensor, parts: Tensor | None) -> None:
    """Raise `ValueError` unless these are fit for `Backbone.forward`."""
    given = Arguments()
    given.floats("points", points, "B N 3")
    given.parts(parts)


def _inserted(insert: Callable[[Level], Level], level: Level) -> Level:
    result = insert(level)
    given = Arguments()
    for source, (positions, features) in {"A stage's": level, "An insert's": result}.items():
        given.tensor(f"{source} positions", positions, "B N 3")
        given.tensor(f"{source} features", features, "B N C")
    return result


def max_pool(features: Tensor, parts: Tensor | None) -> Tensor:
    """(B, M, C): the max of features (B, N, C) over each part of the mask (B, M, N), or over the cloud (M = 1)."""
    if parts is None:
        return features.max(1, keepdim=True).values
    pooled = [features.where(part[..., None], -torch.inf).max(1).values for part in parts.unbind(1)]
    return torch.stack(pooled, 1)


def mean_pool(features: Tensor, parts: Tensor | None) -> Tensor:
    """(B, M, C): the mean of features (B, N, C) over each part of the mask (B, M, N), or over the cloud (M = 1)."""
    if parts is None:
        return features.mean(1, keepdim=True)
    return (parts / parts.sum(-1, keepdim=True)).to(features.dtype) @ features
