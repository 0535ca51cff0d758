"""Linear, batch norm, activation and max as one step.

The batch statistics of W x follow from the mean and covariance of the narrow x. So the norm folds into W before
any wide tensor exists, and the activation, being monotone, moves behind the max.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg.ops.edge_layer import edge_product_max
from pointdg.ops.moments import Statistics, edge_statistics, point_statistics
from pointdg.ops.pooling import product_max
from pointdg.ops.products import linear


@torch.no_grad()
def track_statistics(norm: nn.BatchNorm1d, mean: Tensor, unbiased_variance: Tensor) -> None:
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None and norm.momentum is not None
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(unbiased_variance, norm.momentum)
    norm.num_batches_tracked += 1


def fold_norm(weight: Tensor, norm: nn.BatchNorm1d, statistics: Statistics | None) -> tuple[Tensor, Tensor]:
    """The weight and bias that equal `weight` followed by `norm`; by its running statistics if none are given."""
    assert norm.running_mean is not None and norm.running_var is not None
    if statistics is None:
        mean, variance = norm.running_mean, norm.running_var
    else:
        input_mean, covariance, count = statistics
        with torch.autocast(weight.device.type, enabled=False):
            mean = weight @ input_mean
            variance = (linear(weight, covariance) * weight).sum(1).clamp(min=0)
        track_statistics(norm, mean, variance * (count / max(count - 1, 1)))
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return weight * scale[:, None], norm.bias - mean * scale


def linear_norm(x: Tensor, weight: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """norm(weight x) for every row of x (..., I)."""
    (x,), statistics = point_statistics([x]) if norm.training else ([x], None)
    return linear(x, *fold_norm(weight, norm, statistics))


def linear_norm_max(
    x: Tensor | Sequence[Tensor], weight: Tensor, norm: nn.BatchNorm1d, parts: Tensor | None = None
) -> Tensor:
    """(B, M, O): the max of norm(weight x) over each part of the mask (B, M, N), or over the cloud (M = 1).

    Several tensors stand for their concatenation along the channels, which the CPU never holds whole.
    """
    pieces = [x] if isinstance(x, Tensor) else list(x)
    if len(pieces) > 1 and (not weight.is_cpu or torch.compiler.is_compiling()):
        pieces = [torch.cat(pieces, -1)]
    pieces, statistics = point_statistics(pieces) if norm.training else (pieces, None)
    weight, bias = fold_norm(weight, norm, statistics)
    return product_max(pieces, weight, parts) + bias


def edge_conv(x: Tensor, graph: Tensor, weight: Tensor, norm: nn.BatchNorm1d, slope: float) -> Tensor:
    """(B, N, O): the max over neighbours j of leaky_relu(norm(weight [x_j - x_i, x_i]))."""
    x, statistics = edge_statistics(x, graph) if norm.training else (x, None)
    on_difference, on_own = weight.chunk(2, 1)
    weight, bias = fold_norm(torch.cat([on_difference, on_own - on_difference], 1), norm, statistics)
    return edge_product_max(x, torch.cat(weight.chunk(2, 1)), bias, graph, slope)
