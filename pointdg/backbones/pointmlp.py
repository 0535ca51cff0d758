"""PointMLP.

Ma et al., "Rethinking Network Design and Local Geometry in Point Cloud: A Simple Residual MLP Framework", ICLR 2022.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Level
from pointdg.backbones.layers import OnFeatures, Pointwise
from pointdg.backbones.sampling import sample_and_group
from pointdg.errors import UserError
from pointdg.ops.recompute import Tape, keeping_products

EPSILON = 1e-5


class Residual(nn.Module):
    """relu(x + norm(linear(relu(norm(linear(x)))))) for x (rows, width)."""

    def __init__(self, width: int, hidden: int) -> None:
        super().__init__()
        self.first, self.first_norm = nn.Linear(width, hidden, bias=False), nn.BatchNorm1d(hidden)
        self.second, self.second_norm = nn.Linear(hidden, width, bias=False), nn.BatchNorm1d(width)

    def forward(self, tape: Tape, x: Tensor, activate: bool = True) -> Tensor:
        hidden = tape.norm(tape.linear(x, self.first), self.first_norm)
        return tape.norm(tape.linear(hidden, self.second), self.second_norm, x, activate)


class GroupStage(nn.Module):
    """Keeps one point in `stride`, and runs residual blocks before and after a max over its k nearest.

    An edge enters as [alpha * (x_j - x_i) / sigma, x_i], with sigma the deviation of a cloud's differences.
    """

    def __init__(self, inputs: int, outputs: int, blocks: int, hidden: int, k: int, stride: int) -> None:
        super().__init__()
        self.alpha = nn.Parameter(torch.ones(inputs))
        self.transfer, self.norm = nn.Linear(2 * inputs, outputs, bias=False), nn.BatchNorm1d(outputs)
        self.on_edges = nn.ModuleList(Residual(outputs, hidden) for _ in range(blocks))
        self.on_points = nn.ModuleList(Residual(outputs, hidden) for _ in range(blocks))
        self.k, self.stride = k, stride

    def forward(self, level: Level) -> Level:
        centres, graph = sample_and_group(level.positions, self.stride, self.k)
        # Differences don't depend on this shift. It only keeps their terms from cancelling.
        centred = level.features - level.features.detach().mean(1, keepdim=True)
        scaled = centred / (_deviation(centred, centres, graph) + EPSILON)
        on_difference, on_own = self.transfer.weight.chunk(2, 1)
        u = ops.linear(scaled, on_difference * self.alpha)
        v = ops.linear(ops.gather_rows(level.features, centres), on_own) - ops.gather_rows(u, centres)
        return Level(ops.gather_rows(level.positions, centres), keeping_products(self._blocks, u, v, graph))

    def _blocks(self, tape: Tape, u: Tensor, v: Tensor, graph: Tensor) -> Tensor:
        x = tape.norm((ops.gather_features(u, graph) + v[:, :, None]).flatten(0, 2), self.norm)
        for number, block in enumerate(self.on_edges, 1):
            x = block(tape, x, activate=number < len(self.on_edges))
        x = ops.row_max(x.unflatten(0, (-1, graph.shape[-1]))).relu()
        for block in self.on_points:
            x = block(tape, x)
        return x.view_as(v)


def _deviation(x: Tensor, centres: Tensor, graph: Tensor) -> Tensor:
    """(B, 1, 1): the deviation of x_j - x_i over a cloud's edges and channels, from sums over points."""
    k, own, sums = graph.shape[-1], ops.gather_rows(x, centres), ops.neighbour_sum(x, graph)
    count = graph.shape[1] * k * x.shape[-1]
    total = (sums - k * own).sum((1, 2))
    squares = ops.gather_rows(x.square().sum(-1, keepdim=True), graph).sum((1, 2, 3))
    squares = squares + (own * (k * own - 2 * sums)).sum((1, 2))
    return ((squares - total.square() / count) / (count - 1)).clamp(min=EPSILON**4).sqrt()[:, None, None]


class PointMLP(Backbone):
    """Residual blocks on groups of neighbours, around ever fewer points, then a max.

    Args:
        widths: of the embedding, then of each `GroupStage`. The last is pooled.
        blocks: for each `GroupStage`, the residual blocks on either side of its max.
        hidden_ratio: a block's inner width over its outer one.
        k: the points in a group.
        stride: every `GroupStage` keeps one point in this many.
    """

    def __init__(
        self,
        widths: Sequence[int] = (64, 128, 256, 512, 1024),
        blocks: Sequence[int] = (2, 2, 2, 2),
        hidden_ratio: float = 1.0,
        k: int = 24,
        stride: int = 2,
    ) -> None:
        if len(blocks) != len(widths) - 1:
            raise UserError(
                f"backbone.blocks needs {len(widths) - 1} entries, one for each of backbone.widths after the "
                f"first, but has {len(blocks)}."
            )
        stages = [
            GroupStage(inputs, outputs, count, max(1, int(outputs * hidden_ratio)), k, stride)
            for inputs, outputs, count in zip(widths, widths[1:], blocks, strict=False)
        ]
        super().__init__([OnFeatures(Pointwise(3, widths[0])), *stages], widths, widths[-1])
