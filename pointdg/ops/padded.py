"""Clouds of varying size in a fixed number of slots, so that no shape depends on the data.

The real points come first and are distinct. Every spare slot repeats the first, so the positions alone tell
which slots are real, and a max over slots needs no mask.
"""

from typing import Any

import torch
from torch import Tensor, nn

from pointdg.ops.dispatch import widened
from pointdg.ops.fused import track_statistics

_AXIS_CELLS = 2**20
_FIXED_POINT = 2**30
_BASE = 2**11


def real_slots(positions: Tensor) -> Tensor:
    """(B, n): which of the padded positions (B, n, 3) are real."""
    is_first = torch.arange(positions.shape[1], device=positions.device) == 0
    return (positions != positions[:, :1]).any(-1) | is_first


def repeat_first(x: Tensor, real: Tensor) -> Tensor:
    """x (B, n, C) with its spare slots filled from the first."""
    return x.where(real[..., None], x[:, :1])


def voxel_barycentres(points: Tensor, real: Tensor, cell: float, slots: int) -> Tensor:
    """(B, slots, 3), padded: the mean of the real (B, N) points (B, N, 3) in each occupied cell of a grid.

    A cloud that occupies more cells than there are slots keeps evenly spaced ones, in the order of the grid.
    """
    points = widened(points.detach())
    x, y, z = ((points / cell).floor().long() + _AXIS_CELLS // 2).clamp(0, _AXIS_CELLS - 1).unbind(-1)
    keys = (x * _AXIS_CELLS + y) * _AXIS_CELLS + z
    keys, order = keys.where(real, keys[:, :1]).sort(1)
    rank = (keys.diff(dim=1, prepend=keys[:, :1]) != 0).cumsum(1)
    cells = (rank[:, -1:] + 1).clamp(min=slots)
    slot = rank * slots // cells
    is_kept = (rank * slots % cells < slots) & real.gather(1, order)

    terms = torch.cat([*_fixed_point_digits(points), torch.ones_like(points[..., :1])], -1)
    terms = terms.gather(1, order[..., None].expand_as(terms)).where(is_kept[..., None], 0)
    sums = terms.new_zeros(terms.shape[0], slots, 10).scatter_add(1, slot[..., None].expand_as(terms), terms)
    high, middle, low, counts = repeat_first(sums, sums[..., -1] > 0).long().split(3, -1)
    return (((high * _BASE + middle) * _BASE + low) // counts).to(points.dtype) / _FIXED_POINT


def _fixed_point_digits(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Three whole numbers, as floats, that are small enough for thousands to add up exactly, in any order.

    Integers would too, but some devices add int64 in 32 bits without a word.
    """
    whole, above_low, high = ((x * (_FIXED_POINT / _BASE**place)).trunc() for place in range(3))
    return high, above_low - high * _BASE, whole - above_low * _BASE


class _WeightedMoments(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        mean = shares @ x
        ctx.save_for_backward(x, shares, mean)
        return mean, shares @ (x - mean).square_()

    @staticmethod
    def backward(ctx: Any, grad_mean: Tensor, grad_variance: Tensor) -> tuple[Tensor, None]:
        x, shares, mean = ctx.saved_tensors
        slope = 2 * grad_variance
        return torch.addcmul(grad_mean - slope * mean, x, slope).mul_(shares[:, None]), None


def masked_norm(x: Tensor, real: Tensor, norm: nn.BatchNorm1d) -> Tensor:
    """Batch norm of x (B, n, C) whose statistics come from the real (B, n) slots alone."""
    assert norm.running_mean is not None and norm.running_var is not None
    mean, variance = norm.running_mean.clone(), norm.running_var
    if norm.training:
        count = real.sum().to(x.dtype)
        with torch.autocast(x.device.type, enabled=False):
            mean, variance = _WeightedMoments.apply(x.flatten(0, 1), real.flatten() / count)
        track_statistics(norm, mean, variance * (count / (count - 1).clamp(min=1)))
    scale = norm.weight * torch.rsqrt(variance + norm.eps)
    return torch.addcmul(norm.bias - mean * scale, x, scale)
