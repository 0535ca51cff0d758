"""A 3 x 3 convolution that keeps the size of its maps (B, C, H, W)."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.grad import conv2d_weight

from pointdg.ops.dispatch import primitive


@primitive
def convolved(maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    return F.conv2d(maps, weight, bias, padding=1)


@primitive
def convolution_weight_gradient(maps: Tensor, grad: Tensor) -> Tensor:
    return conv2d_weight(maps, (grad.shape[1], maps.shape[1], 3, 3), grad, padding=1)


class _Convolution(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(maps, weight)
        # Autograd refuses in-place activations on a view that a Function returns.
        return convolved(maps, weight, bias).detach()

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        (maps, weight), wanted = ctx.saved_tensors, ctx.needs_input_grad
        return (
            convolved(grad, weight.flip(2, 3).transpose(0, 1), None) if wanted[0] else None,
            convolution_weight_gradient(maps, grad) if wanted[1] else None,
            grad.sum((0, 2, 3)) if wanted[2] else None,
        )


def convolve(maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`F.conv2d` with weight (O, C, 3, 3) and a padding of 1. The CPU has a faster way in float32 alone."""
    exact = maps.is_cpu and maps.dtype == weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    if not exact or torch.compiler.is_compiling() or weight.shape[1:] != (maps.shape[1], 3, 3):
        return F.conv2d(maps, weight, bias, padding=1)
    return _Convolution.apply(maps, weight, bias)
