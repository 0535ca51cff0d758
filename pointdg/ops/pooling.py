"""Differentiable sums and maxima over neighbours and parts that never store what they reduce."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened

# Pieces are joined this many points at a time, which then stay in the cache.
_POINTS_PER_THREAD = 2048


class _NeighbourSum(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, graph: Tensor) -> Tensor:
        ctx.save_for_backward(graph)
        ctx.num_points = x.shape[1]
        return primitives.neighbour_sum(x, graph)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _NeighbourSpread.apply(grad, *ctx.saved_tensors, ctx.num_points), None


class _NeighbourSpread(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, graph: Tensor, num_points: int) -> Tensor:
        ctx.save_for_backward(graph)
        return primitives.neighbour_spread(x, graph, num_points)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None, None]:
        return _NeighbourSum.apply(grad, *ctx.saved_tensors), None, None


def _joined_product_max(
    pieces: Sequence[Tensor], weight: Tensor, parts: Tensor | None, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    if len(pieces) == 1:
        return primitives.product_max(pieces[0], weight, parts, dtype)
    batch, num_points, _ = pieces[0].shape
    step, results = torch.get_num_threads() * max(1, _POINTS_PER_THREAD // num_points), []
    for clouds in (slice(start, start + step) for start in range(0, batch, step)):
        members = None if parts is None else parts.expand(batch, -1, -1)[clouds]
        results.append(primitives.product_max(torch.cat([x[clouds] for x in pieces], -1), weight, members, dtype))
    values, winners = zip(*results, strict=True)
    return torch.cat(values), torch.cat(winners)


class _ProductMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, parts: Tensor | None, dtype: torch.dtype, *pieces: Tensor) -> Tensor:
        values, winners = _joined_product_max(pieces, weight, parts, dtype)
        ctx.save_for_backward(weight, winners, *pieces)
        return values

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        weight, winners, *pieces = ctx.saved_tensors
        blocks = zip(pieces, weight.split([x.shape[2] for x in pieces], 1), strict=True)
        grads, grad_blocks = zip(
            *(primitives.product_max_backward(grad, *pair, winners) for pair in blocks), strict=True
        )
        return torch.cat(grad_blocks, 1), None, None, *grads


def row_max(x: Tensor) -> Tensor:
    """(B, C): the max of x (B, N, C). Pooling a channels-last image is vectorised, and `Tensor.max` is not."""
    if not x.is_cpu:
        return x.max(1).values
    return torch.nn.functional.max_pool2d(x[:, :, None].permute(0, 3, 1, 2), (x.shape[1], 1)).flatten(1)


def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the sum of x (B, N, C) over each row of graph (B, Q, k)."""
    return _NeighbourSum.apply(widened(x), graph)


def gather_features(x: Tensor, index: Tensor) -> Tensor:
    """`gather_rows` for wide rows, which on the CPU a kernel moves whole."""
    if not x.is_cpu or torch.compiler.is_compiling():
        return primitives.gather_rows(x, index)
    return neighbour_sum(x, index.flatten(1)[..., None]).unflatten(1, index.shape[1:])


def neighbour_max(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the max of x (B, N, C) over each row of graph (B, Q, k)."""
    x = widened(x)
    return x.gather(1, primitives.neighbour_argmax(x.detach(), graph))


def product_max(pieces: Sequence[Tensor], weight: Tensor, parts: Tensor | None = None) -> Tensor:
    """(B, M, O): the max of x times weight (O, I) transposed over each part of the mask (B, M, N).

    x (B, N, I) is the concatenation of the pieces.
    """
    return _ProductMax.apply(weight, parts, product_dtype(pieces[0]), *map(widened, pieces))
