"""Differentiable gathers, and sums and maxima over neighbours and parts that never store what they reduce."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.checks import Arguments, require_count
from pointdg.ops.dispatch import product_dtype, widened

# Pieces are joined this many points at a time, which then stay in the cache.
_POINTS_PER_THREAD = 2048
# The CPU kernel counts points in float32.
_MOST_POINTS = 2**24
# The winner among a point's neighbours is stored as int16.
MOST_NEIGHBOURS = 2**15 - 1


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
    """(B, C): the max of x (B, N, C) over its N rows."""
    Arguments().floats("x", x, "B N C")
    if not x.is_cpu:
        return x.max(1).values
    # Pooling a channels-last image is vectorised, and `Tensor.max` is not.
    return torch.nn.functional.max_pool2d(x[:, :, None].permute(0, 3, 1, 2), (x.shape[1], 1)).flatten(1)


def gather_rows(x: Tensor, index: Tensor) -> Tensor:
    """Each cloud's rows at its own indices.

    Args:
        x: (B, N, C), of any type.
        index: (B, Q, ...), from 0 to N - 1.

    Returns:
        (B, Q, ..., C).

    >>> ops.gather_rows(torch.tensor([[[0, 0], [1, 10], [2, 20]]]), torch.tensor([[2, 1]])).tolist()
    [[[2, 20], [1, 10]]]
    """
    given = Arguments()
    given.tensor("x", x, "B N C")
    return primitives.gather_rows(x, given.indices("index", index, "B Q ...", x.shape[1]))


def gather_features(x: Tensor, index: Tensor) -> Tensor:
    """(B, Q, ..., C): `gather_rows` of wide floating x (B, N, C) at index (B, Q, ...), which is faster on the CPU."""
    index = _checked_index(x, "index", index, "B Q ...")
    if not x.is_cpu or torch.compiler.is_compiling():
        return primitives.gather_rows(x, index)
    return _NeighbourSum.apply(widened(x), index.flatten(1)[..., None]).unflatten(1, index.shape[1:])


def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the sum of x (B, N, C) over the k points that each row of graph (B, Q, k) names."""
    graph = _checked_index(x, "graph", graph, "B Q k")
    return _NeighbourSum.apply(widened(x), graph)


def neighbour_max(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the max of x (B, N, C) over the k points that each row of graph (B, Q, k) names.

    >>> ops.neighbour_max(torch.tensor([[[1.0], [5.0], [3.0]]]), torch.tensor([[[0, 1], [0, 2]]])).tolist()
    [[[5.0], [3.0]]]
    """
    graph = _checked_index(x, "graph", graph, "B Q k")
    require_count("The number of neighbours", graph.shape[2], MOST_NEIGHBOURS)
    x = widened(x)
    return x.gather(1, primitives.neighbour_argmax(x.detach(), graph))


def _checked_index(x: Tensor, name: str, index: Tensor, pattern: str) -> Tensor:
    given = Arguments()
    given.floats("x", x, "B N C")
    return given.indices(name, index, pattern, x.shape[1])


def product_max(pieces: Tensor | Sequence[Tensor], weight: Tensor, parts: Tensor | None = None) -> Tensor:
    """A linear map, then the max over points, without storing O values for each point.

    Args:
        pieces: (B, N, I), or several tensors (B, N, I_i) that stand for their concatenation along the channels.
        weight: (O, I).
        parts: a mask (B, M, N) of M parts, none empty. By default the whole cloud is one part.

    Returns:
        (B, M, O).
    """
    return pooled_product(check_pieces(Arguments(), pieces, weight, parts), weight, parts)


def check_pieces(given: Arguments, x: Tensor | Sequence[Tensor], weight: Tensor, parts: Tensor | None) -> list[Tensor]:
    """The pieces of x, once `product_max`'s arguments are known to go together."""
    pieces = list(x) if isinstance(x, Sequence) else [x]
    require_count("The number of pieces", len(pieces))
    for number, piece in enumerate(pieces):
        given.floats("x", piece, f"B N I_{number}")
    given.sizes["I"] = sum(piece.shape[2] for piece in pieces)
    given.floats("weight", weight, "O I")
    given.parts(parts)
    require_count("The number of points", pieces[0].shape[1], _MOST_POINTS)
    return pieces


def pooled_product(pieces: Sequence[Tensor], weight: Tensor, parts: Tensor | None) -> Tensor:
    """`product_max` of arguments that were checked."""
    return _ProductMax.apply(widened(weight), parts, product_dtype(pieces[0]), *map(widened, pieces))
