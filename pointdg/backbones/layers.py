"""Modules around the fused ops. A `slope` of 0 is ReLU; any other is leaky."""

from collections.abc import Sequence

import torch.nn.functional as F
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Level


def activate_(x: Tensor, slope: float) -> Tensor:
    return F.leaky_relu_(x, slope) if slope else x.relu_()


class Linear(nn.Linear):
    """`nn.Linear` on the device's fastest product."""

    def forward(self, x: Tensor) -> Tensor:
        return ops.linear(x, self.weight, self.bias)


class _NormedLinear(nn.Module):
    def __init__(self, inputs: int, outputs: int, slope: float = 0.0) -> None:
        super().__init__()
        self.linear = nn.Linear(inputs, outputs, bias=False)
        self.norm = nn.BatchNorm1d(outputs)
        self.slope = slope


class Pointwise(_NormedLinear):
    """Linear, batch norm and activation for every row of (..., inputs)."""

    def forward(self, x: Tensor) -> Tensor:
        return activate_(ops.linear_norm(x, self.linear.weight, self.norm), self.slope)


class PointwiseMax(_NormedLinear):
    """`Pointwise`, then the max over each part: (B, N, inputs), whole or in pieces, to (B, M, outputs)."""

    def forward(self, x: Tensor | Sequence[Tensor], parts: Tensor | None = None) -> Tensor:
        return activate_(ops.linear_norm_max(x, self.linear.weight, self.norm, parts), self.slope)


class EdgeConv(_NormedLinear):
    """The max over a point's neighbours in `graph` of `Pointwise` on [x_j - x_i, x_i]."""

    def __init__(self, inputs: int, outputs: int, slope: float = 0.0) -> None:
        super().__init__(2 * inputs, outputs, slope)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        return ops.edge_conv(x, graph, self.linear.weight, self.norm, self.slope)


class OnFeatures(nn.Sequential):
    """A stage that runs its modules on the features and keeps the positions."""

    def forward(self, level: Level) -> Level:
        return Level(level.positions, super().forward(level.features))
