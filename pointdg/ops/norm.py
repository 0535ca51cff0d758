"""Batch norm, a residual and ReLU on rows x (P, C), for layers too square to gain by folding the norm."""

from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.ops.dispatch import primitive
from pointdg.ops.fused import track_statistics


class Norm(NamedTuple):
    """All that a batch norm applies to one batch."""

    weight: Tensor
    bias: Tensor
    mean: Tensor
    variance: Tensor
    eps: float
    training: bool


@primitive
def column_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    """Each channel's mean and biased variance."""
    variance, mean = torch.var_mean(x, 0, correction=0)
    return mean, variance


@primitive
def norm_forward(x: Tensor, norm: Norm, residual: Tensor | None, activate: bool) -> Tensor:
    out = F.batch_norm(x, norm.mean, norm.variance, norm.weight, norm.bias, eps=norm.eps)
    out = out if residual is None else out.add_(residual)
    return out.relu_() if activate else out


@primitive
def norm_backward(grad: Tensor, x: Tensor, norm: Norm) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of the norm alone, for x, its weight and its bias."""
    running, batch = (norm.mean, norm.variance), (norm.mean, torch.rsqrt(norm.variance + norm.eps))
    return torch.ops.aten.native_batch_norm_backward(
        grad, x, norm.weight, *running, *batch, norm.training, norm.eps, [True] * 3
    )


class _Norm(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, activate: bool, residual: Tensor | None, x: Tensor, *norm: Any) -> Tensor:
        out = norm_forward(x, Norm(*norm), residual, activate)
        ctx.save_for_backward(out if activate else None, x, *norm[:4])
        ctx.settings = norm[4:]
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        out, x, *tensors = ctx.saved_tensors
        grad = grad if out is None else torch.ops.aten.threshold_backward(grad, out, 0)
        grad_residual = grad if ctx.needs_input_grad[1] else None
        return None, grad_residual, *norm_backward(grad, x, Norm(*tensors, *ctx.settings)), *[None] * 4


def observe(x: Tensor, layer: nn.BatchNorm1d) -> Norm:
    """What the layer does to this batch. In training, its running statistics take the batch in."""
    assert layer.running_mean is not None and layer.running_var is not None
    if layer.training:
        mean, variance = column_moments(x.detach())
        track_statistics(layer, mean, variance * (len(x) / max(len(x) - 1, 1)))
    else:
        mean, variance = layer.running_mean.clone(), layer.running_var.clone()
    return Norm(layer.weight, layer.bias, mean, variance, layer.eps, layer.training)


def apply_norm(x: Tensor, norm: Norm, residual: Tensor | None, activate: bool) -> Tensor:
    """The norm that was observed on x, plus the residual if given, and then ReLU if `activate`."""
    if torch.compiler.is_compiling() and not norm.training:
        return norm_forward(x, norm, residual, activate)
    return _Norm.apply(activate, residual, x, *norm)
