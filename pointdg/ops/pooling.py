"""Differentiable sums and maxima over neighbours and parts that never store what they reduce."""

from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened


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


class _ProductMax(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, parts: Tensor | None, dtype: torch.dtype) -> Tensor:
        values, winners = primitives.product_max(x, weight, parts, dtype)
        ctx.save_for_backward(x, weight, winners)
        return values

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, None, None]:
        return *primitives.product_max_backward(grad, *ctx.saved_tensors), None, None


def row_max(x: Tensor) -> Tensor:
    """(B, C): the max of x (B, N, C). Pooling a channels-last image is vectorised, and `Tensor.max` is not."""
    if not x.is_cpu:
        return x.max(1).values
    return torch.nn.functional.max_pool2d(x[:, :, None].permute(0, 3, 1, 2), (x.shape[1], 1)).flatten(1)


def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    """(B, Q, C): the sum of x (B, N, C) over each row of graph (B, Q, k)."""
    return _NeighbourSum.apply(widened(x), graph)


def product_max(x: Tensor, weight: Tensor, parts: Tensor | None = None) -> Tensor:
    """(B, M, O): the max of x (B, N, I) times weight (O, I) transposed over each part of the mask (B, M, N)."""
    return _ProductMax.apply(widened(x), weight, parts, product_dtype(x))
