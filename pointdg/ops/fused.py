"""Linear, batch norm, activation and max as one step.

The batch statistics of W x follow from the mean and covariance of the narrow x. So the norm folds into W before
any wide tensor exists, and the activation, being monotone, moves behind the max.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.ops.dispatch import widened
from pointdg.ops.pooling import edge_max, neighbour_sum, product_max
from pointdg.ops.products import edge_moments, linear, moments

# The mean and covariance of a layer's input, and the number of rows behind them.
Statistics = tuple[Tensor, Tensor, int]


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


def point_statistics(x: Tensor) -> Statistics:
    return *moments(x), x.numel() // x.shape[-1]


def edge_statistics(x: Tensor, graph: Tensor) -> Statistics:
    """The statistics of [x_j, x_i] over all edges of the graph, from sums over points."""
    targets = graph.flatten(1)
    degrees = x.new_zeros(x.shape[:2]).scatter_add_(1, targets, x.new_ones(1).expand_as(targets))
    sums = neighbour_sum(x, graph)
    return *edge_moments(x.flatten(0, 1), sums.flatten(0, 1), degrees.flatten(), graph.shape[2]), graph.numel()


def linear_norm(x: Tensor, weight: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """norm(weight x) for every row of x (..., I)."""
    return linear(x, *fold_norm(weight, norm, point_statistics(x) if norm.training else None))


def linear_norm_max(x: Tensor, weight: Tensor, norm: nn.BatchNorm1d, parts: Tensor | None = None) -> Tensor:
    """(B, M, O): the max of norm(weight x) over each part of the mask (B, M, N), or over the cloud (M = 1)."""
    weight, bias = fold_norm(weight, norm, point_statistics(x) if norm.training else None)
    return product_max(x, weight, parts) + bias


def edge_conv(x: Tensor, graph: Tensor, weight: Tensor, norm: nn.BatchNorm1d, slope: float) -> Tensor:
    """(B, N, O): the max over neighbours j of leaky_relu(norm(weight [x_j - x_i, x_i]))."""
    x = widened(x)
    on_difference, on_own = weight.chunk(2, 1)
    weight = torch.cat([on_difference, on_own - on_difference], 1)
    weight, bias = fold_norm(weight, norm, edge_statistics(x, graph) if norm.training else None)
    return edge_max(linear(x, torch.cat(weight.chunk(2, 1)), F.pad(bias, (len(bias), 0))), graph, slope)
