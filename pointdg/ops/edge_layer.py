"""An edge convolution whose norm is already in its weights.

The two primitives here are made of simpler ones, so a device may have kernels for either.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.dispatch import primitive, product_dtype, widened
from pointdg.ops.products import linear_gradients


@primitive
def edge_layer(
    x: Tensor, weight: Tensor, bias: Tensor, graph: Tensor, slope: float, dtype: torch.dtype
) -> tuple[Tensor, Tensor]:
    """`edge_max` of x (B, N, I) times weight (2O, I) transposed, with bias (O) added to v."""
    uv = primitives.product(x.flatten(0, 1), weight, F.pad(bias, (len(bias), 0)), dtype)
    return primitives.edge_max(uv.unflatten(0, x.shape[:2]), graph, slope)


@primitive
def edge_layer_backward(
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    out: Tensor,
    slots: Tensor,
    graph: Tensor,
    slope: float,
    dtype: torch.dtype,
    wants_x: bool,
) -> tuple[Tensor | None, ...]:
    """The gradients of `edge_layer` for x, weight and bias, from its two results."""
    grad_uv = primitives.edge_max_backward(grad, out, slots, graph, slope)
    grad_x, grad_weight, _ = linear_gradients(grad_uv, x, weight, dtype, (wants_x, True, False))
    return grad_x, grad_weight, grad_uv[..., out.shape[2] :].sum((0, 1))


class _EdgeLayer(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, graph: Tensor, slope: float, dtype: torch.dtype
    ) -> Tensor:
        out, slots = edge_layer(x, weight, bias, graph, slope, dtype)
        ctx.save_for_backward(x, weight, out, slots, graph)
        ctx.settings = slope, dtype, ctx.needs_input_grad[0]
        return out

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        return *edge_layer_backward(grad, *ctx.saved_tensors, *ctx.settings), None, None, None


def edge_product_max(x: Tensor, weight: Tensor, bias: Tensor, graph: Tensor, slope: float) -> Tensor:
    """(B, N, O): leaky_relu(max over neighbours j of A x_j + B x_i + bias), for weight [A; B] and slope >= 0."""
    return _EdgeLayer.apply(widened(x), widened(weight), widened(bias), graph, slope, product_dtype(x))
