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


class _Moments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
        mean = x.mean(0)
        ctx.save_for_backward(x, mean)
        ctx.dtype = dtype
        return mean, primitives.scatter_matrix(x, mean) / len(x)

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_covariance: Tensor) -> tuple[Tensor, None]:
        x, mean = ctx.saved_tensors
        slope = (grad_covariance + grad_covariance.T) / len(x)
        offset = grad_mean / len(x) - (slope * mean).sum(1)
        return _Linear.apply(x, slope, offset, ctx.dtype), None


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` on the fastest product that the device has. The result is float32 under autocast too."""
    if torch.compiler.is_compiling():
        return torch.nn.functional.linear(x, weight, bias)
    return _Linear.apply(widened(x), weight, bias, product_dtype(x))


def cross(a: Tensor, b: Tensor) -> Tensor:
    """a (P, I) transposed times b (P, J), never rounded by autocast."""
    return _Cross.apply(a, b, a.dtype)


def moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """The mean (C) and biased covariance (C, C) of all rows of x (..., C)."""
    return _Moments.apply(widened(x).reshape(-1, x.shape[-1]), product_dtype(x))
