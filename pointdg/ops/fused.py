"""Linear, batch norm, activation and max as one step.

The batch statistics of W x follow from the mean and covariance of the narrow x. So the norm folds into W before
any wide tensor exists, and the activation, being monotone, moves behind the max.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor, nn

from pointdg.ops.checks import Arguments, is_readable, require_count, require_monotone
from pointdg.ops.dispatch import widened
from pointdg.ops.edge_layer import edge_product_max
from pointdg.ops.moments import Statistics, edge_statistics, point_statistics
from pointdg.ops.pooling import MOST_NEIGHBOURS, check_pieces, pooled_product
from pointdg.ops.products import linear

# A variance this many times smaller than its terms has lost three of float32's seven digits.
_MOST_CANCELLATION = 1000

Measure = Callable[[Sequence[Tensor]], tuple[list[Tensor], Statistics]]


@torch.no_grad()
def track_statistics(norm: nn.BatchNorm1d, mean: Tensor, unbiased_variance: Tensor) -> None:
    assert norm.running_mean is not None and norm.running_var is not None
    assert norm.num_batches_tracked is not None and norm.momentum is not None
    norm.running_mean.lerp_(mean, norm.momentum)
    norm.running_var.lerp_(unbiased_variance, norm.momentum)
    norm.num_batches_tracked += 1


def _output_moments(weight: Tensor, statistics: Statistics) -> tuple[Tensor, Tensor]:
    with torch.autocast(weight.device.type, enabled=False):
        return weight @ statistics.mean, (linear(weight, statistics.covariance) * weight).sum(1).clamp(min=0)


@torch.no_grad()
def _cancellation(weight: Tensor, covariance: Tensor, variance: Tensor) -> Tensor:
    """How many times smaller the worst output's variance is than it would be if the inputs were uncorrelated."""
    with torch.autocast(weight.device.type, enabled=False):
        return (weight.square() @ covariance.diagonal().contiguous() / variance).max()


def _batch_moments(
    pieces: list[Tensor], weight: Tensor, norm: nn.BatchNorm1d, measure: Measure
) -> tuple[list[Tensor], Tensor, Tensor]:
    """The pieces to go on with, and the mean and variance of the outputs, which the running statistics take in."""
    measured, statistics = measure(pieces)
    mean, variance = _output_moments(weight, statistics)
    # Where one direction dwarfs the rest, float32 loses the variance of the outputs that lie across it.
    if is_readable(weight) and _cancellation(weight, statistics.covariance, variance + norm.eps) > _MOST_CANCELLATION:
        with torch.autocast(weight.device.type, enabled=False):
            measured, statistics = measure([x.double() for x in pieces])
        measured = [x.to(weight.dtype) for x in measured]
        mean, variance = (moment.to(weight.dtype) for moment in _output_moments(weight.double(), statistics))
    track_statistics(norm, mean, variance * (statistics.rows / max(statistics.rows - 1, 1)))
    return measured, mean, variance


def _fold_norm(
    pieces: list[Tensor], weight: Tensor, norm: nn.BatchNorm1d, measure: Measure
) -> tuple[list[Tensor], Tensor, Tensor]:
    """The pieces to go on with, and the weight and bias that equal `weight` followed by `norm`."""
    assert norm.running_mean is not None and norm.running_var is not None
    mean, variance = norm.running_mean, norm.running_var
    if norm.training:
        pieces, mean, variance = _batch_moments(pieces, widened(weight), norm, measure)
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return pieces, weight * scale[:, None], norm.bias - mean * scale


def _check_norm(given: Arguments, norm: nn.BatchNorm1d) -> None:
    if norm.weight is None or norm.running_mean is None or (norm.training and norm.momentum is None):
        raise ValueError("norm must be affine, and track its running statistics with a momentum.")
    given.floats("norm.weight", norm.weight, "O")
    if norm.training and norm.running_mean.itemsize < 4:
        raise ValueError(f"norm can't train in {norm.running_mean.dtype}. Keep float32 weights, and use autocast.")


def linear_norm(x: Tensor, weight: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """A linear map and a batch norm, as one product.

    Args:
        x: (..., I). The batch statistics are over all its rows.
        weight: (O, I).
        norm: of O features. In training its running statistics move as if it had been called.

    Returns:
        (..., O): norm(weight x) for every row.
    """
    given = Arguments()
    given.floats("x", x, "... I")
    given.floats("weight", weight, "O I")
    _check_norm(given, norm)
    (x,), weight, bias = _fold_norm([x], weight, norm, point_statistics)
    return linear(x, weight, bias)


def linear_norm_max(
    x: Tensor | Sequence[Tensor], weight: Tensor, norm: nn.BatchNorm1d, parts: Tensor | None = None
) -> Tensor:
    """`linear_norm`, then the max over points, without storing O values for each point.

    Args:
        x: (B, N, I), or several tensors (B, N, I_i) that stand for their concatenation along the channels.
        weight: (O, I).
        norm: of O features. Its batch statistics are over all points, whether in a part or not.
        parts: a mask (B, M, N) of M parts, none empty. By default the whole cloud is one part.

    Returns:
        (B, M, O).

    >>> ops.linear_norm_max(torch.rand(2, 100, 16), torch.randn(64, 16), torch.nn.BatchNorm1d(64)).shape
    torch.Size([2, 1, 64])
    """
    given = Arguments()
    pieces = check_pieces(given, x, weight, parts)
    _check_norm(given, norm)
    if len(pieces) > 1 and (not weight.is_cpu or torch.compiler.is_compiling()):
        pieces = [torch.cat(pieces, -1)]
    pieces, weight, bias = _fold_norm(pieces, weight, norm, point_statistics)
    return pooled_product(pieces, weight, parts) + bias


def edge_conv(x: Tensor, graph: Tensor, weight: Tensor, norm: nn.BatchNorm1d, slope: float) -> Tensor:
    """The max over each point i's neighbours j of leaky_relu(norm(weight [x_j - x_i, x_i])), storing no edge.

    Args:
        x: (B, N, I).
        graph: (B, N, k), each point's neighbours.
        weight: (O, 2 I).
        norm: of O features. Its batch statistics are over all edges.
        slope: of the activation below zero, at least 0.

    Returns:
        (B, N, O).

    >>> points = torch.rand(2, 100, 3)
    >>> ops.edge_conv(points, ops.nearest(points, points, 8), torch.randn(64, 6), torch.nn.BatchNorm1d(64), 0.2).shape
    torch.Size([2, 100, 64])
    """
    given = Arguments()
    given.floats("x", x, "B N I")
    graph = given.indices("graph", graph, "B N k", x.shape[1])
    given.sizes["2I"] = 2 * x.shape[2]
    given.floats("weight", weight, "O 2I")
    _check_norm(given, norm)
    require_count("The number of neighbours", graph.shape[2], MOST_NEIGHBOURS)
    require_monotone(slope)
    on_difference, on_own = weight.chunk(2, 1)
    weight = torch.cat([on_difference, on_own - on_difference], 1)
    (x,), weight, bias = _fold_norm([x], weight, norm, lambda pieces: edge_statistics(pieces[0], graph))
    return edge_product_max(x, torch.cat(weight.chunk(2, 1)), bias, graph, slope)
