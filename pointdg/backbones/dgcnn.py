"""DGCNN: Wang et al., "Dynamic Graph CNN for Learning on Point Clouds", ACM TOG 2019."""

from collections.abc import Callable, Mapping, Sequence

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Encoding, Level, check_input, max_pool, mean_pool
from pointdg.backbones.layers import EdgeConv, Pointwise, PointwiseMax
from pointdg.errors import require_choice


class DynamicEdgeConv(nn.Module):
    """An edge convolution on the graph of each point's k nearest in feature space."""

    def __init__(self, inputs: int, outputs: int, k: int, slope: float) -> None:
        super().__init__()
        self.conv = EdgeConv(inputs, outputs, slope)
        self.k = k

    def forward(self, level: Level) -> Level:
        x = level.features
        return Level(level.positions, self.conv(x, ops.nearest(x, x, self.k)))


class DGCNN(Backbone):
    """Edge convolutions, then one layer on all their outputs together.

    Args:
        widths: of the edge convolutions, one a stage.
        width: of the pooled features.
        k: each point's neighbours.
        slope: of the activations below zero.
        pooling: "max", or "max_mean" for half of the width each.
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 64, 128, 256),
        width: int = 1024,
        k: int = 20,
        slope: float = 0.2,
        pooling: str = "max",
    ) -> None:
        require_choice("backbone.pooling", pooling, ["max", "max_mean"])
        stages = [DynamicEdgeConv(*sizes, k, slope) for sizes in zip([3, *widths], widths, strict=False)]
        super().__init__(stages, widths, width)
        self.last: PointwiseMax | Pointwise
        if pooling == "max":
            self.last = PointwiseMax(sum(widths), width, slope)
        else:
            self.last = Pointwise(sum(widths), width // 2, slope)

    def forward(
        self,
        points: Tensor,
        parts: Tensor | None = None,
        inserts: Mapping[int, Callable[[Level], Level]] | None = None,
    ) -> Encoding:
        """Levels come in spatial order, which keeps neighbours in the cache. An insert gets the given order."""
        if not (inserts or torch.compiler.is_compiling()):
            check_input(points, parts)
            order = ops.spatial_order(points)
            points = ops.gather_rows(points, order)
            parts = None if parts is None else parts.gather(2, order[:, None].expand_as(parts))
        return super().forward(points, parts, inserts)

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        pieces = [level.features for level in levels]
        if isinstance(self.last, PointwiseMax):
            return self.last(pieces, parts)
        features = self.last(torch.cat(pieces, -1))
        return torch.cat([max_pool(features, parts), mean_pool(features, parts)], -1)
