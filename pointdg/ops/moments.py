"""Means and covariances over points and over edges.

Each function hands x back, for a layer of this package to use in its place. The layer's gradient for x then
arrives here, where the moments' share is added to it in place: one tensor of that size, and no pass to sum two.
"""

from collections.abc import Sequence
from itertools import combinations
from typing import Any, NamedTuple

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened
from pointdg.ops.pooling import _NeighbourSpread, _NeighbourSum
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
    def forward(ctx: Any, dtype: torch.dtype, *pieces: Tensor) -> tuple[Tensor, ...]:
        means = [x.mean(0) for x in pieces]
        blocks = [[primitives.scatter_matrix(x, mean, None)] for x, mean in zip(pieces, means, strict=True)]
        for i, j in combinations(range(len(pieces)), 2):
            blocks[i].append(primitives.cross_scatter(pieces[i], means[i], pieces[j], means[j]))
            blocks[j].insert(i, blocks[i][-1].T)
        mean = torch.cat(means)
        ctx.save_for_backward(mean, *pieces)
        ctx.dtype = dtype
        return mean, torch.cat([torch.cat(row, 1) for row in blocks]) / len(pieces[0]), *pieces

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_covariance: Tensor, *grads: Tensor) -> tuple[Tensor | None, ...]:
        mean, *pieces = ctx.saved_tensors
        widths, count = [x.shape[1] for x in pieces], len(pieces[0])
        slopes, biases = (
            ((grad_covariance + grad_covariance.T) / count).split(widths),
            (grad_mean / count).split(widths),
        )
        totals = []
        for total, slope, bias in zip(grads, slopes, biases, strict=True):
            for x, centre, block in zip(pieces, mean.split(widths), slope.split(widths, 1), strict=True):
                total = _add_linear(total, x, centre, block, bias / len(pieces), ctx.dtype)
            totals.append(total)
        return None, *totals


class _EdgeMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, graph: Tensor, dtype: torch.dtype) -> tuple[Tensor, ...]:
        targets, k, edges = graph.flatten(1), graph.shape[2], graph.numel()
        degrees = x.new_zeros(x.shape[:2]).scatter_add_(1, targets, x.new_ones(1).expand_as(targets)).flatten()
        rows, sums = x.flatten(0, 1), _NeighbourSum.apply(x, graph).flatten(0, 1)
        own_mean, neighbour_mean = rows.mean(0), sums.sum(0) / edges
        ctx.save_for_backward(x, graph, degrees, neighbour_mean, own_mean)
        ctx.dtype = dtype
        return (
            x,
            neighbour_mean,
            own_mean,
            primitives.scatter_matrix(rows, neighbour_mean, degrees) / edges,
            primitives.cross_scatter(sums, k * neighbour_mean, rows, own_mean) / edges,
            primitives.scatter_matrix(rows, own_mean, None) / len(rows),
        )

    @staticmethod
    def backward(ctx: Any, grad_x: Tensor, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, graph, degrees, neighbour_mean, own_mean = ctx.saved_tensors
        k, dtype = graph.shape[2], ctx.dtype
        to_neighbour_mean, to_own_mean, to_neighbours, to_between, to_own = (grad / graph.numel() for grad in grads)
        # Summing again costs 1% of a DGCNN step, and storing the sums 15% of its tensors.
        rows, sums = x.flatten(0, 1), _NeighbourSum.apply(x, graph).flatten(0, 1)
        total = _add_linear(grad_x.flatten(0, 1), rows, own_mean, k * (to_own + to_own.T), k * to_own_mean, dtype)
        total = _add_linear(total, sums, k * neighbour_mean, to_between.T, 0, dtype)
        total = _add_linear(total, rows, neighbour_mean, to_neighbours + to_neighbours.T, 0, dtype, degrees)
        del sums
        grad_sums = _Linear.apply(x, to_between, _centred_bias(own_mean, to_between, to_neighbour_mean), dtype)
        return total.view_as(x).add_(_NeighbourSpread.apply(grad_sums, graph, x.shape[1])), None, None


def point_statistics(pieces: Sequence[Tensor]) -> tuple[list[Tensor], Statistics]:
    """The pieces (..., C_i), and the statistics of all rows of their concatenation."""
    flat = [widened(x).reshape(-1, x.shape[-1]) for x in pieces]
    mean, covariance, *flat = _Moments.apply(product_dtype(pieces[0]), *flat)
    return [rows.view_as(x) for rows, x in zip(flat, pieces, strict=True)], Statistics(mean, covariance, len(flat[0]))


def edge_statistics(x: Tensor, graph: Tensor) -> tuple[list[Tensor], Statistics]:
    """x (B, N, C) as one piece, and the statistics of [x_j, x_i] over the graph's edges, from sums over points."""
    x, *means, neighbours, between, own = _EdgeMoments.apply(widened(x), graph, product_dtype(x))
    covariance = torch.cat([torch.cat([neighbours, between], 1), torch.cat([between.T, own], 1)])
    return [x], Statistics(torch.cat(means), covariance, graph.numel())
