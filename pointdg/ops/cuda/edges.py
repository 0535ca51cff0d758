"""Sums and maxima over a graph's neighbours. An index out of bounds reads NaN and writes nothing.

Kernels that gather know the channel count when they compile, and so load 16 bytes a thread. Kernels that add
atomically don't, which keeps a warp on adjacent words: before sm_90 an atomic takes one word a thread.
"""

# Triton reads annotations as instructions, so its tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

from collections.abc import Callable
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointdg.ops.cuda.launch import block_count, block_size, kernel, packed, split_program


@triton.jit
def _tile(num_rows, channels, ROWS: tl.constexpr, COLUMNS: tl.constexpr):
    """This program's cloud, its rows in the batch (ROWS, 1), its channels (1, COLUMNS), and masks."""
    rest, channel = split_program(tl.program_id(0), channels, COLUMNS)
    cloud, row = split_program(rest, num_rows, ROWS)
    cloud, row, channel = cloud.to(tl.int64), row[:, None], channel[None, :]
    real_row = row < num_rows
    return cloud, cloud * num_rows + row, channel, real_row, real_row & (channel < channels)


@triton.jit
def _neighbour(entry, real, cloud, num_points):
    """The rows within the batch that these entries of the graph name, and whether they are in the cloud."""
    point = tl.load(entry, real, 0)
    return cloud * num_points + point, (point >= 0) & (point < num_points)


def _over_tiles(run: Callable[..., None], shape: torch.Size, *args: Any) -> None:
    batch, num_rows, channels = shape
    columns = block_size(channels, 4, 64)
    rows = 512 // columns
    programs = batch * block_count(num_rows, rows) * block_count(channels, columns)
    run(programs, *args, num_rows, channels, ROWS=rows, COLUMNS=columns)


@kernel
def _neighbour_sum(
    x,
    graph,
    sums,
    num_points: tl.int32,
    K: tl.constexpr,
    num_rows: tl.int32,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    cloud, row, channel, real_row, real = _tile(num_rows, CHANNELS, ROWS, COLUMNS)
    total = tl.zeros((ROWS, COLUMNS), tl.float32)
    for slot in range(K):
        source, inside = _neighbour(graph + row * K + slot, real_row, cloud, num_points)
        total += tl.load(x + source * CHANNELS + channel, real & inside, float("nan"))
    tl.store(sums + row * CHANNELS + channel, total, real)


def neighbour_sum(x: Tensor, graph: Tensor) -> Tensor:
    x, graph = packed(x), packed(graph, torch.int64)
    sums = x.new_empty(*graph.shape[:2], x.shape[2])
    _over_tiles(_neighbour_sum, sums.shape, x, graph, sums, x.shape[1], graph.shape[2])
    return sums


@kernel
def _neighbour_spread(
    x,
    graph,
    total,
    num_points: tl.int32,
    K: tl.constexpr,
    num_rows: tl.int32,
    channels: tl.int32,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    cloud, row, channel, real_row, real = _tile(num_rows, channels, ROWS, COLUMNS)
    values = tl.load(x + row * channels + channel, real, 0.0)
    for slot in range(K):
        target, inside = _neighbour(graph + row * K + slot, real_row, cloud, num_points)
        tl.atomic_add(total + target * channels + channel, values, real & inside, sem="relaxed")


def neighbour_spread(x: Tensor, graph: Tensor, num_points: int) -> Tensor:
    x, graph = packed(x), packed(graph, torch.int64)
    total = x.new_zeros(len(x), num_points, x.shape[2])
    _over_tiles(_neighbour_spread, x.shape, x, graph, total, num_points, graph.shape[2])
    return total


@kernel
def _edge_max(
    uv,
    graph,
    out,
    slots,
    slope,
    K: tl.constexpr,
    num_points: tl.int32,
    CHANNELS: tl.constexpr,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    cloud, row, channel, real_row, real = _tile(num_points, CHANNELS, ROWS, COLUMNS)
    best = tl.full((ROWS, COLUMNS), -float("inf"), tl.float32)
    winner = tl.zeros((ROWS, COLUMNS), tl.int32)
    for slot in range(K):
        source, inside = _neighbour(graph + row * K + slot, real_row, cloud, num_points)
        u = tl.load(uv + source * (2 * CHANNELS) + channel, real & inside, float("nan"))
        wins = (u > best) | (u != u)
        best = tl.where(wins, u, best)
        winner = tl.where(wins, slot, winner)
    best += tl.load(uv + row * (2 * CHANNELS) + CHANNELS + channel, real, 0.0)
    tl.store(out + row * CHANNELS + channel, tl.where(best > 0, best, best * slope), real)
    tl.store(slots + row * CHANNELS + channel, winner.to(tl.int16), real)


def edge_max(uv: Tensor, graph: Tensor, slope: float) -> tuple[Tensor, Tensor]:
    uv, graph = packed(uv), packed(graph, torch.int64)
    out = uv.new_empty(*uv.shape[:2], uv.shape[2] // 2)
    slots = torch.empty_like(out, dtype=torch.int16)
    _over_tiles(_edge_max, out.shape, uv, graph, out, slots, float(slope), graph.shape[2])
    return out, slots


@kernel
def _edge_max_backward(
    grad,
    out,
    slots,
    graph,
    grad_uv,
    slope,
    K: tl.constexpr,
    num_points: tl.int32,
    channels: tl.int32,
    ROWS: tl.constexpr,
    COLUMNS: tl.constexpr,
):
    cloud, row, channel, _, real = _tile(num_points, channels, ROWS, COLUMNS)
    at = row * channels + channel
    grad_v = tl.load(grad + at, real, 0.0)
    grad_v = tl.where(tl.load(out + at, real, 0.0) > 0, grad_v, grad_v * slope)
    tl.store(grad_uv + (2 * row + 1) * channels + channel, grad_v, real)
    target, inside = _neighbour(graph + row * K + tl.load(slots + at, real, 0), real, cloud, num_points)
    tl.atomic_add(grad_uv + 2 * target * channels + channel, grad_v, real & inside, sem="relaxed")


def edge_max_backward(grad: Tensor, out: Tensor, slots: Tensor, graph: Tensor, slope: float) -> Tensor:
    grad, out, slots, graph = (
        packed(grad),
        packed(out),
        packed(slots, torch.int16),
        packed(graph, torch.int64),
    )
    grad_uv = out.new_zeros(*out.shape[:2], 2 * out.shape[2])
    _over_tiles(_edge_max_backward, out.shape, grad, out, slots, graph, grad_uv, float(slope), graph.shape[2])
    return grad_uv
