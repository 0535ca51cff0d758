"""Batch norm of rows in two passes each way: one for the channels' sums, one for the result."""

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import kernel, worker_count
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.tiles import blocks
from pointdg.ops.cpu.vectors import load, splat, store, where
from pointdg.ops.norm import Norm

_CHUNK_ROWS = 8
_SAMPLED_ROWS = 64


@kernel
def _sums(
    worker: int, first: int, end: int, a: np.ndarray, x: np.ndarray, centre: np.ndarray, totals: np.ndarray
) -> None:
    """The sums of a and of a * (x - centre). An empty a stands for x - centre."""
    recent = np.zeros((2, x.shape[1]), np.float32)
    for chunk in range(first, end):
        for channel in range(0, x.shape[1], WIDTH):
            plain, weighted = load(recent, (0, channel)), load(recent, (1, channel))
            for row in range(chunk * _CHUNK_ROWS, min((chunk + 1) * _CHUNK_ROWS, len(x))):
                centred = load(x, (row, channel)) - load(centre, (channel,))
                term = load(a, (row, channel)) if len(a) else centred
                plain, weighted = plain + term, weighted + term * centred
            store(recent, (0, channel), plain)
            store(recent, (1, channel), weighted)
        if chunk % 32 == 31 or chunk == end - 1:  # Two levels of sums round less than one long one.
            for channel in range(x.shape[1]):
                for kind in range(2):
                    totals[worker, kind, channel] += recent[kind, channel]
                    recent[kind, channel] = 0


def _column_sums(a: Tensor | None, x: Tensor, centre: Tensor) -> tuple[Tensor, ...]:
    chunks = blocks(len(x), _CHUNK_ROWS)
    totals = x.new_zeros(worker_count(chunks), 2, x.shape[1])
    _sums(chunks, x[:0] if a is None else a, x, centre, totals)
    return totals.sum(0).unbind()


@kernel
def _combine(
    _: int, first: int, end: int, a: np.ndarray, x: np.ndarray, terms: np.ndarray, activate: bool, out: np.ndarray
) -> None:
    """(x - terms[0]) * terms[1] + terms[2], plus a * terms[3] unless a is empty."""
    for row in range(first, end):
        for channel in range(0, x.shape[1], WIDTH):
            centred = load(x, (row, channel)) - load(terms, (0, channel))
            value = centred * load(terms, (1, channel)) + load(terms, (2, channel))
            if len(a):
                value = value + load(a, (row, channel)) * load(terms, (3, channel))
            store(out, (row, channel), where(splat(0) > value, splat(0), value) if activate else value)


def _combined(a: Tensor | None, x: Tensor, terms: list[Tensor], activate: bool) -> Tensor:
    out = empty_floats(*x.shape)
    _combine(len(x), x[:0] if a is None else a.expand_as(x), x, torch.stack(terms), activate, out)
    return out


def column_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    # Sums about a sample's mean don't cancel.
    guess = x[:: max(1, len(x) // _SAMPLED_ROWS)].mean(0)
    shift, square = (total / len(x) for total in _column_sums(None, x, guess))
    return guess + shift, (square - shift.square()).clamp(min=0)


def norm_forward(x: Tensor, norm: Norm, residual: Tensor | None, activate: bool) -> Tensor:
    scale = norm.weight * torch.rsqrt(norm.variance + norm.eps)
    return _combined(residual, x, [norm.mean, scale, norm.bias, torch.ones_like(scale)], activate)


def norm_backward(grad: Tensor, x: Tensor, norm: Norm) -> tuple[Tensor, Tensor, Tensor]:
    grad, inverse = grad.contiguous(), torch.rsqrt(norm.variance + norm.eps)
    grad_bias, along_x = _column_sums(grad, x, norm.mean)
    scale = norm.weight * inverse
    through_statistics = scale * (-norm.training / len(x))
    terms = [norm.mean, through_statistics * along_x * inverse.square(), through_statistics * grad_bias, scale]
    return _combined(grad, x, terms, False), along_x * inverse, grad_bias
