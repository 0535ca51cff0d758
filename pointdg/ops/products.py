"""Dense products and moments. Each backward pass is made of these same ops, so any derivative is fast."""

from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import product_dtype, widened


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
        ctx.save_for_backward(x, weight)
        ctx.dtype = dtype
        out = primitives.product(x.reshape(-1, x.shape[-1]), weight, bias, dtype)
        # Autograd refuses in-place activations on a view that a Function returns.
        return out.view(*x.shape[:-1], -1).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        x, weight = ctx.saved_tensors
        wants_x, wants_weight, wants_bias, _ = ctx.needs_input_grad
        rows = grad.reshape(-1, grad.shape[-1])
        return (
            _Linear.apply(grad, weight.T, None, ctx.dtype) if wants_x else None,
            _Cross.apply(rows, x.reshape(-1, x.shape[-1]), ctx.dtype) if wants_weight else None,
            rows.sum(0) if wants_bias else None,
            None,
        )


class _Cross(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
        ctx.save_for_backward(a, b)
        ctx.dtype = dtype
        return primitives.cross_product(a, b, dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        a, b = ctx.saved_tensors
        wants_a, wants_b, _ = ctx.needs_input_grad
        return (
            _Linear.apply(b, grad, None, ctx.dtype) if wants_a else None,
            _Linear.apply(a, grad.T, None, ctx.dtype) if wants_b else None,
            None,
        )


def _centred_linear(x: Tensor, mean: Tensor, weight: Tensor, bias: Tensor | float, dtype: torch.dtype) -> Tensor:
    return _Linear.apply(x, weight, bias - (weight * mean).sum(1), dtype)


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        mean = x.mean(0)
        ctx.save_for_backward(x, mean)
        ctx.dtype = dtype
        return mean, primitives.scatter_matrix(x, mean, None) / len(x)

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_covariance: Tensor) -> tuple[Tensor, None]:
        x, mean = ctx.saved_tensors
        slope = (grad_covariance + grad_covariance.T) / len(x)
        return _centred_linear(x, mean, slope, grad_mean / len(x), ctx.dtype), None


class _EdgeMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, sums: Tensor, degrees: Tensor, k: int, dtype: torch.dtype) -> tuple[Tensor, ...]:
        edges = k * len(x)
        own_mean, neighbour_mean = x.mean(0), sums.sum(0) / edges
        ctx.save_for_backward(x, sums, degrees, neighbour_mean, own_mean)
        ctx.k, ctx.dtype = k, dtype
        return (
            neighbour_mean,
            own_mean,
            primitives.scatter_matrix(x, neighbour_mean, degrees) / edges,
            primitives.cross_scatter(sums, k * neighbour_mean, x, own_mean) / edges,
            primitives.scatter_matrix(x, own_mean, None) / len(x),
        )

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        x, sums, degrees, neighbour_mean, own_mean = ctx.saved_tensors
        k, dtype = ctx.k, ctx.dtype
        to_neighbour_mean, to_own_mean, to_neighbours, to_between, to_own = (grad / (k * len(x)) for grad in grads)
        grad_x = _centred_linear(x, own_mean, k * (to_own + to_own.T), k * to_own_mean, dtype)
        grad_x += _centred_linear(sums, k * neighbour_mean, to_between.T, 0, dtype)
        grad_x.addcmul_(_centred_linear(x, neighbour_mean, to_neighbours + to_neighbours.T, 0, dtype), degrees[:, None])
        return grad_x, _centred_linear(x, own_mean, to_between, to_neighbour_mean, dtype), None, None, None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` on the fastest product that the device has. The result is float32 under autocast too."""
    if torch.compiler.is_compiling():
        return torch.nn.functional.linear(x, weight, bias)
    return _Linear.apply(widened(x), weight, bias, product_dtype(x))


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (C) and biased covariance (C, C) of all rows of x (..., C)."""
    return _Moments.apply(widened(x).reshape(-1, x.shape[-1]), product_dtype(x))


def edge_moments(x: Tensor, sums: Tensor, degrees: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """The mean (2C) and biased covariance of [x_j, x_i] over the edges from each row of x (P, C) to k others.

    sums (P, C) adds up each row's neighbours, and degrees (P) counts how often each row is one.
    """
    *means, neighbours, between, own = _EdgeMoments.apply(x, sums, degrees, k, product_dtype(x))
    return torch.cat(means), torch.cat([torch.cat([neighbours, between], 1), torch.cat([between.T, own], 1)])
