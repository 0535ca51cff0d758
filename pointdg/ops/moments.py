"""Means and covariances over points and over edges.

Each function hands x back, for a layer of this package to use in its place. The layer's gradient for x then
arrives here, where the moments' share is added to it in place: one tensor of that size, and no pass to sum two.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened
from pointdg.ops.pooling import neighbour_sum
from pointdg.ops.products import _Linear


class Statistics(NamedTuple):
    mean: Tensor
    covariance: Tensor  # Biased.
    rows: int


def _centred_bias(centre: Tensor, weight: Tensor, bias: Tensor | float) -> Tensor:
    return bias - (weight * centre).sum(1)


def _add_linear(
    total: Tensor,
    x: Tensor,
    centre: Tensor,
    weight: Tensor,
    bias: Tensor | float,
    dtype: torch.dtype,
    scales: Tensor | None = None,
) -> Tensor:
    bias = _centred_bias(centre, weight, bias)
    if not torch.is_grad_enabled():
        return primitives.add_product(total, x, weight, bias, scales, dtype)
    term = _Linear.apply(x, weight, bias, dtype)
    return total + (term if scales is None else term * scales[:, None])


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
        mean = x.mean(0)
        ctx.save_for_backward(x, mean)
        ctx.dtype = dtype
        return x, mean, primitives.scatter_matrix(x, mean, None) / len(x)

    @staticmethod
    def backward(ctx: Any, grad_x: Tensor, grad_mean: Tensor, grad_covariance: Tensor) -> tuple[Tensor, None]:
        x, mean = ctx.saved_tensors
        slope = (grad_covariance + grad_covariance.T) / len(x)
        return _add_linear(grad_x, x, mean, slope, grad_mean / len(x), ctx.dtype), None


class _EdgeMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, sums: Tensor, degrees: Tensor, k: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
        edges = k * len(x)
        own_mean, neighbour_mean = x.mean(0), sums.sum(0) / edges
        ctx.save_for_backward(x, sums, degrees, neighbour_mean, own_mean)
        ctx.k, ctx.dtype = k, dtype
        return (
            x,
            neighbour_mean,
            own_mean,
            primitives.scatter_matrix(x, neighbour_mean, degrees) / edges,
            primitives.cross_scatter(sums, k * neighbour_mean, x, own_mean) / edges,
            primitives.scatter_matrix(x, own_mean, None) / len(x),
        )

    @staticmethod
    def backward(ctx: Any, grad_x: Tensor, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, sums, degrees, neighbour_mean, own_mean = ctx.saved_tensors
        k, dtype = ctx.k, ctx.dtype
        to_neighbour_mean, to_own_mean, to_neighbours, to_between, to_own = (grad / (k * len(x)) for grad in grads)
        grad_x = _add_linear(grad_x, x, own_mean, k * (to_own + to_own.T), k * to_own_mean, dtype)
        grad_x = _add_linear(grad_x, sums, k * neighbour_mean, to_between.T, 0, dtype)
        grad_x = _add_linear(grad_x, x, neighbour_mean, to_neighbours + to_neighbours.T, 0, dtype, degrees)
        grad_sums = _Linear.apply(x, to_between, _centred_bias(own_mean, to_between, to_neighbour_mean), dtype)
        return grad_x, grad_sums, None, None, None


def point_statistics(x: Tensor) -> tuple[Tensor, Statistics]:
    """x (..., C), and the statistics of all its rows."""
    rows, mean, covariance = _Moments.apply(widened(x).reshape(-1, x.shape[-1]), product_dtype(x))
    return rows.view_as(x), Statistics(mean, covariance, len(rows))


def edge_statistics(x: Tensor, graph: Tensor) -> tuple[Tensor, Statistics]:
    """x (B, N, C), and the statistics of [x_j, x_i] over all edges of the graph, from sums over points."""
    x, targets = widened(x), graph.flatten(1)
    degrees = x.new_zeros(x.shape[:2]).scatter_add_(1, targets, x.new_ones(1).expand_as(targets))
    rows, *means, neighbours, between, own = _EdgeMoments.apply(
        x.flatten(0, 1), neighbour_sum(x, graph).flatten(0, 1), degrees.flatten(), graph.shape[2], product_dtype(x)
    )
    covariance = torch.cat([torch.cat([neighbours, between], 1), torch.cat([between.T, own], 1)])
    return rows.view_as(x), Statistics(torch.cat(means), covariance, graph.numel())
