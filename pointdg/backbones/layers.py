"""Modules around the fused ops. A `slope` of 0 is ReLU; any other is leaky."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Level
from pointdg.ops.checks import require_monotone


def activate_(x: Tensor, slope: float) -> Tensor:
    """ReLU or leaky ReLU, in place."""
    return F.leaky_relu_(x, slope) if slope else x.relu_()


class Linear(nn.Linear):
    """`nn.Linear`, with its arguments, on the device's fastest product: (..., inputs) to (..., outputs)."""

    def forward(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class _NormedLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, slope: float = 0.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.slope = slope


class Pointwise(_NormedLinear):
    """Linear, batch norm and activation for every row: (..., inputs) to (..., outputs).

    Args:
        inputs: the channels that come in.
        outputs: the channels that go out.
        slope: of the activation below zero.

    >>> Pointwise(3, 64)(torch.rand(2, 100, 3)).shape
    torch.Size([2, 100, 64])
    """

    def forward(self, x: Tensor) -> Tensor:
        return activate_(ops.linear_norm(x, self.linear.weight, self.norm), self.slope)


class PointwiseMax(_NormedLinear):
    """`Pointwise`, with its arguments, then the max over each part.

    It is called with x (B, N, inputs), whole or as pieces along the channels, and a mask of parts (B, M, N) or None
    for the whole cloud (M = 1). It gives (B, M, outputs).

    >>> points = torch.rand(2, 100, 3)
    >>> PointwiseMax(3, 64)(points, ops.nearest_mask(points[:, :4], points, 30)).shape
    torch.Size([2, 4, 64])
    """

    def forward(self, x: Tensor | Sequence[Tensor], parts: Tensor | None = None) -> Tensor:
        require_monotone(self.slope)
        return activate_(ops.linear_norm_max(x, self.linear.weight, self.norm, parts), self.slope)


class EdgeConv(_NormedLinear):
    """The max over a point's neighbours in `graph` of `Pointwise` on [x_j - x_i, x_i].

    It takes `Pointwise`'s arguments, with `inputs` the channels of one point. It is called with x (B, N, inputs) and
    a graph (B, N, k) of indices from 0 to N - 1, and gives (B, N, outputs).

    >>> points = torch.rand(2, 100, 3)
    >>> EdgeConv(3, 64, slope=0.2)(points, ops.nearest(points, points, 8)).shape
    torch.Size([2, 100, 64])
    """

    def __init__(self, inputs: int, outputs: int, slope: float = 0.0) -> None:
        super().__init__(2 * inputs, outputs, slope)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        return ops.edge_conv(x, graph, self.linear.weight, self.norm, self.slope)


class OnFeatures(nn.Sequential):
    """A stage that runs the given modules in turn on a `Level`'s features (B, n, C) and keeps the positions."""

    def forward(self, level: Level) -> Level:
        return Level(level.positions, super().forward(level.features))
