"""Neighbourhoods of a given radius, and KPConv's sums over them. Positions get no gradient."""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointdg.ops.dispatch import primitive, widened
from pointdg.ops.geometry import nearest
from pointdg.ops.pooling import neighbour_max
from pointdg.ops.primitives import gather_rows

_FAR = 1e4
_ROWS_AT_ONCE = 256


class Ball(NamedTuple):
    """Each query's nearest points (B, Q, k), their offsets in radii (B, Q, k, 3), and which are in reach."""

    graph: Tensor
    offsets: Tensor
    inside: Tensor


def ball(queries: Tensor, real_queries: Tensor, points: Tensor, real: Tensor, radius: float, k: int) -> Ball:
    """The real points within `radius` of each real query: the nearest k if there are more."""
    points = points.detach().where(real[..., None], _FAR)
    graph = nearest(queries, points, k)
    offsets = (gather_rows(points, graph) - queries.detach()[:, :, None]) / radius
    x, y, z = offsets.square().unbind(-1)
    return Ball(graph, offsets, (x + y + z < 1) & real_queries[..., None])


def ball_max(x: Tensor, around: Ball) -> Tensor:
    """(B, Q, C): the max of x (B, N, C) over each ball. An empty ball gives the first row."""
    member = (around.graph * around.inside).amax(-1, keepdim=True)
    return neighbour_max(x, around.graph.where(around.inside, member))


def _influences(offsets: Tensor, inside: Tensor, kernel: Tensor, extent: float) -> Tensor:
    """(B, Q, K, k)"""
    squares = [(offsets[:, :, None, :, axis] - kernel[:, None, axis]).square() for axis in range(3)]
    distances = (squares[0] + squares[1] + squares[2]).sqrt()
    shares = inside / inside.sum(-1, keepdim=True).clamp(min=1).to(offsets.dtype)
    return (1 - distances / extent).relu() * shares[:, :, None]


@primitive
def kernel_collect(x: Tensor, graph: Tensor, offsets: Tensor, inside: Tensor, kernel: Tensor, extent: float) -> Tensor:
    blocks = zip(*(tensor.split(_ROWS_AT_ONCE, 1) for tensor in (graph, offsets, inside)), strict=True)
    return torch.cat([_influences(*rest, kernel, extent) @ gather_rows(x, rows) for rows, *rest in blocks], 1)  # type: ignore[call-arg]


@primitive
def kernel_spread(
    sums: Tensor,
    graph: Tensor,
    offsets: Tensor,
    inside: Tensor,
    kernel: Tensor,
    extent: float,
    num_points: int,
) -> Tensor:
    total = sums.new_zeros(len(sums), num_points, sums.shape[-1])
    for start in range(0, graph.shape[1], _ROWS_AT_ONCE):
        block = slice(None), slice(start, start + _ROWS_AT_ONCE)
        edges = (_influences(offsets[block], inside[block], kernel, extent).mT @ sums[block]).flatten(1, 2)
        total.scatter_add_(1, graph[block].flatten(1)[..., None].expand_as(edges), edges)
    return total


class _KernelMap(torch.autograd.Function):
    """The linear map from features to sums, or its adjoint. Each is the other's backward pass."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, adjoint: bool, num_points: int, extent: float, *geometry: Tensor) -> Tensor:
        ctx.save_for_backward(*geometry)
        ctx.settings = not adjoint, num_points, extent
        graph, offsets, inside, kernel = geometry
        if adjoint:
            return kernel_spread(x, graph, offsets, inside, kernel, extent, num_points)
        return kernel_collect(x, graph, offsets, inside, kernel, extent)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return _KernelMap.apply(grad, *ctx.settings, *ctx.saved_tensors), *[None] * 7


def kernel_means(x: Tensor, around: Ball, kernel: Tensor, extent: float) -> Tensor:
    """(B, Q, K, C): the mean over each ball of max(0, 1 - |offset_j - kernel_k| / extent) x_j.

    x (B, N, C) belongs to the points that were searched. The kernel (K, 3) and the extent are in radii.
    """
    if torch.compiler.is_compiling():  # In one block: tracing takes as long for each.
        return _influences(around.offsets, around.inside, kernel, extent) @ gather_rows(x, around.graph)
    return _KernelMap.apply(widened(x), False, x.shape[1], extent, *around, kernel)
