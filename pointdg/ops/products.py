"""Dense products. Each backward pass is made of these same ops, so any derivative is fast."""

from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.checks import Arguments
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
        return *linear_gradients(grad, x, weight, ctx.dtype, ctx.needs_input_grad[:3]), None


def linear_gradients(
    grad: Tensor, x: Tensor, weight: Tensor, dtype: torch.dtype, wanted: tuple[bool, bool, bool]
) -> tuple[Tensor | None, ...]:
    """Those of the gradients for x, the weight and the bias that are wanted."""
    rows = grad.reshape(-1, grad.shape[-1])
    return (
        _Linear.apply(grad, weight.T, None, dtype) if wanted[0] else None,
        _Cross.apply(rows, x.reshape(-1, x.shape[-1]), dtype) if wanted[1] else None,
        rows.sum(0) if wanted[2] else None,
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


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.linear` on the fastest product that the device has.

    Args:
        x: (..., I).
        weight: (O, I).
        bias: (O).

    Returns:
        (..., O), in float32 under autocast too.
    """
    given = Arguments()
    given.floats("x", x, "... I")
    given.floats("weight", weight, "O I")
    if bias is not None:
        given.floats("bias", bias, "O")
    if torch.compiler.is_compiling():
        return torch.nn.functional.linear(x, weight, bias)
    weight, bias = widened(weight), None if bias is None else widened(bias)
    if not torch.is_grad_enabled():
        rows = widened(x).reshape(-1, x.shape[-1])
        return primitives.product(rows, weight, bias, product_dtype(x)).view(*x.shape[:-1], -1)
    return _Linear.apply(widened(x), weight, bias, product_dtype(x))
