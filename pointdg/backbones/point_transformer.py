"""Zhao et al., "Point Transformer", ICCV 2021, in the form that SUG uses."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Level, mean_pool
from pointdg.backbones.layers import Linear, OnFeatures, Pointwise
from pointdg.backbones.sampling import sample_and_group
from pointdg.ops.attention import vector_attention


class Attention(nn.Module):
    """x_i + leave(sum_j softmax_j(score(q_i - k_j + d_ij) / sqrt(inner)) * (v_j + d_ij)) over k neighbours.

    q, k and v are linear maps of enter(x), and d_ij = position(p_i - p_j).
    """

    def __init__(self, width: int, inner: int, k: int) -> None:
        super().__init__()
        self.enter = Linear(width, inner)
        self.query, self.key, self.value = (Linear(inner, inner, bias=False) for _ in range(3))
        self.position_in, self.position_out = Linear(3, inner), Linear(inner, inner)
        self.score_in, self.score_out = Linear(inner, inner), Linear(inner, inner, bias=False)
        self.leave = Linear(inner, width)
        self.k = k

    def forward(self, level: Level) -> Level:
        positions, x = level
        graph = ops.nearest(positions, positions, self.k)
        offsets = positions[:, :, None] - ops.gather_rows(positions, graph)

        # Rows stand for the channels of x and a constant 1, so the layers compose before seeing a point.
        entered = _with_bias(self.enter).T
        q, k, v = self.query(entered), self.key(entered), self.value(entered)
        # The score layer runs on v_j + d_ij, which is needed anyway, and the keys take v_j out again.
        queries, keys = ops.linear(torch.stack([q, k + v]), self.score_in.weight)
        queries = ops.linear(x, queries[:-1].T, queries[-1] + self.score_in.bias)
        keys = ops.linear(x, keys[:-1].T, keys[-1])
        values = ops.linear(x, v[:-1].T, v[-1] + self.position_out.bias)

        scores = self.score_out.weight / self.score_out.in_features**0.5
        weights = [_with_bias(self.position_in), self.position_out.weight, self.score_in.weight, scores]
        mixed = vector_attention(graph, F.pad(offsets, (0, 1), value=1), queries, keys, values, weights)
        return Level(positions, x + self.leave(mixed))


def _with_bias(layer: nn.Linear) -> Tensor:
    return torch.cat([layer.weight, layer.bias[:, None]], 1)


class TransitionDown(nn.Module):
    """Keeps one point in `stride`, each with the max over its k nearest of two layers on [p_j - p_i, x_j]."""

    def __init__(self, inputs: int, outputs: int, k: int, stride: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(Pointwise(3 + inputs, outputs), Pointwise(outputs, outputs))
        self.k, self.stride = k, stride

    def forward(self, level: Level) -> Level:
        centres, graph = sample_and_group(level.positions, self.stride, self.k)
        positions = ops.gather_rows(level.positions, centres)
        offsets = ops.gather_rows(level.positions, graph) - positions[:, :, None]
        edges = torch.cat([offsets, ops.gather_rows(level.features, graph)], -1)
        return Level(positions, self.layers(edges).max(2).values)


class PointTransformer(Backbone):
    """Attention among neighbours on ever fewer points, then a mean.

    Args:
        widths: of the stages. The last is pooled.
        inner_width: of the attention.
        k: each point's neighbours.
        stride: every stage after the first keeps one point in this many.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 128, 256, 512),
        inner_width: int = 512,
        k: int = 16,
        stride: int = 4,
    ) -> None:
        stem = OnFeatures(Linear(3, widths[0]), nn.ReLU(), Linear(widths[0], widths[0]))
        entries = [stem, *(TransitionDown(*sizes, k, stride) for sizes in pairwise(widths))]
        stages = [
            nn.Sequential(entry, Attention(width, inner_width, k)) for entry, width in zip(entries, widths, strict=True)
        ]
        super().__init__(stages, widths, widths[-1])

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        return mean_pool(levels[-1].features, parts)
