"""Dense products at the speed of the hardware, which `torch.mm` reaches half of on AMD processors."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.ops.cpu.launch import inlined, kernel, worker_count
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.results import empty_floats
from pointdg.ops.cpu.tiles import (
    TILE_ROWS,
    blocks,
    empty_operand,
    fill_operand,
    multiply_tile,
    operand_kind,
    scratch,
    weight_panels,
)
from pointdg.ops.cpu.vectors import load, load_whole, splat, store
from pointdg.ops.cpu.words import HAS_BFLOAT16, store_words

_CHUNK_ROWS = 128
_PRODUCT_ROWS = 16 * TILE_ROWS
_FEW_ROWS = 64
_SMALL_WEIGHT = 256 * 256
# Multiply-adds that take no longer than starting a kernel.
_SMALL_PRODUCT = 2**22


def product(x: Tensor, weight: Tensor, bias: Tensor | None, dtype: torch.dtype) -> Tensor:
    if len(x) <= _FEW_ROWS or len(x) * weight.numel() <= _SMALL_PRODUCT:
        return F.linear(x, weight, bias)
    if weight.numel() <= _SMALL_WEIGHT:  # Here oneDNN's set-up, and rounding x in a pass of its own, cost the most.
        bias = x.new_zeros(len(weight)) if bias is None else bias
        return _run_product(empty_floats(len(x), len(weight)), False, x, weight, bias, None, dtype)
    if not (dtype == torch.bfloat16 and HAS_BFLOAT16):
        dtype = x.dtype
    # A channels-last 1x1 convolution is the public way to oneDNN's product, and copies nothing. With one
    # thread PyTorch goes there only for a dilated one, which for a 1x1 kernel is the same thing.
    image = x.to(dtype).contiguous()[None, :, None].permute(0, 3, 1, 2)
    convolve, filters = (F.conv_transpose2d, weight.T) if weight.T.is_contiguous() else (F.conv2d, weight)
    filters = filters.to(dtype).contiguous()[..., None, None]
    dilation = 2 if torch.get_num_threads() == 1 else 1
    out = convolve(image, filters, None if bias is None else bias.to(dtype), dilation=dilation)
    return out.permute(0, 2, 3, 1).reshape(len(x), -1).to(x.dtype)


@kernel
def _product(
    _: int,
    first: int,
    end: int,
    total: np.ndarray,
    adds: bool,
    x: np.ndarray,
    weight: np.ndarray,
    bias: np.ndarray,
    scales: np.ndarray,
    kind: np.ndarray,
) -> None:
    panels, rows = weight_panels(weight, kind), empty_operand(_PRODUCT_ROWS, x.shape[1], kind)
    # While one chunk is multiplied, its tiles take turns to fetch the next chunk of x, then of the total.
    x_bytes, total_bytes = _PRODUCT_ROWS * x.strides[0], _PRODUCT_ROWS * total.strides[0]
    tiles = len(panels) * _PRODUCT_ROWS // TILE_ROWS
    step = min(64, blocks(x_bytes + total_bytes, tiles * panels.shape[1]))
    for chunk in range(first, end):
        start, fetched = chunk * _PRODUCT_ROWS, 0
        count = min(_PRODUCT_ROWS, len(x) - start)
        fill_operand(x[start : start + count], rows)
        for panel in range(len(panels)):
            for row in range(0, count, TILE_ROWS):
                if fetched < x_bytes:
                    ahead = np.int64(x.ctypes.data) + (chunk + 1) * x_bytes + fetched
                else:
                    ahead = np.int64(total.ctypes.data) + (chunk + 1) * total_bytes + fetched - x_bytes
                tile = multiply_tile(rows[:count], row, panels[panel], ahead, step)
                fetched += step * panels.shape[1]
                shift = load(bias, (panel * WIDTH,))
                for offset in range(TILE_ROWS):
                    if row + offset < count:
                        at = (start + row + offset, panel * WIDTH)
                        scale = splat(scales[at[0]] if len(scales) else 1)
                        term = (tile[offset] + shift) * scale
                        store(total, at, load(total, at) + term if adds else term)


def _run_product(
    total: Tensor, adds: bool, x: Tensor, weight: Tensor, bias: Tensor, scales: Tensor | None, dtype: torch.dtype
) -> Tensor:
    scales = x.new_empty(0) if scales is None else scales
    _product(blocks(len(x), _PRODUCT_ROWS), total, adds, x, weight, bias, scales, operand_kind(dtype))
    return total


def add_product(
    total: Tensor, x: Tensor, weight: Tensor, bias: Tensor, scales: Tensor | None, dtype: torch.dtype
) -> Tensor:
    return _run_product(total.contiguous(), True, x, weight, bias, scales, dtype)


@inlined
def _empty_chunk(channels: int) -> np.ndarray:
    """Rows of an odd number of cache lines, so that a column spreads over the whole cache."""
    width = blocks(channels, WIDTH) * WIDTH // 16 | 1
    return scratch(_CHUNK_ROWS * width * 16 // WIDTH, np.float32).reshape(_CHUNK_ROWS, -1)


@inlined
def _pack(x: np.ndarray, start: int, rows: int, centre: np.ndarray, scales: np.ndarray, packed: np.ndarray) -> None:
    for row in range(rows):
        scale = splat(scales[start + row] if len(scales) else 1)
        for column in range(0, x.shape[1], WIDTH):
            store_words(packed, (row, column), (load(x, (start + row, column)) - load(centre, (column,))) * scale)


@kernel
def _cross(
    worker: int,
    first: int,
    end: int,
    a: np.ndarray,
    b: np.ndarray,
    a_centre: np.ndarray,
    b_centre: np.ndarray,
    scales: np.ndarray,
    symmetric: bool,
    totals: np.ndarray,
) -> None:
    packed_a = _empty_chunk(a.shape[1])
    packed_b = packed_a if symmetric else _empty_chunk(b.shape[1])
    # While one chunk is multiplied, its tiles take turns to fetch the next chunk of a, then of b.
    a_bytes, b_bytes = a.strides[0], 0 if symmetric else b.strides[0]
    step = 64 if a.shape[1] * b.shape[1] < 4 * WIDTH**2 else 32
    for chunk in range(first, end):
        fetched = 0
        start = chunk * _CHUNK_ROWS
        rows = min(_CHUNK_ROWS, len(a) - start)
        _pack(a, start, rows, a_centre, scales, packed_a)
        if not symmetric:
            _pack(b, start, rows, b_centre, scales, packed_b)
        left = packed_a[:rows].T
        for panel in range(totals.shape[1]):
            right = packed_b[:rows, panel * WIDTH :]
            for row in range(0, min(a.shape[1], (panel + 1) * WIDTH) if symmetric else a.shape[1], TILE_ROWS):
                if fetched < a_bytes:
                    ahead = np.int64(a.ctypes.data) + (start + rows) * a_bytes + fetched * rows
                else:
                    ahead = np.int64(b.ctypes.data) + (start + rows) * b_bytes + (fetched - a_bytes) * rows
                tile = multiply_tile(left, row, right, ahead, step if fetched < a_bytes + b_bytes else 0)
                fetched += step
                for offset in range(TILE_ROWS):
                    at = (worker, panel, row + offset, 0)
                    store_words(totals, at, load_whole(totals, at) + tile[offset])


def _summed_cross(a: Tensor, b: Tensor, a_centre: Tensor, b_centre: Tensor, scales: Tensor, symmetric: bool) -> Tensor:
    chunks = blocks(len(a), _CHUNK_ROWS)
    totals = a.new_zeros(worker_count(chunks), blocks(b.shape[1], WIDTH), a.shape[1] + TILE_ROWS, WIDTH)
    _cross(chunks, a, b, a_centre, b_centre, scales, symmetric, totals)
    return totals.sum(0).transpose(0, 1).flatten(1)[: a.shape[1], : b.shape[1]]


def cross_product(a: Tensor, b: Tensor, dtype: torch.dtype) -> Tensor:
    if len(a) <= _FEW_ROWS:
        return a.T @ b
    if len(a) < max(a.shape[1], b.shape[1]):  # The result is the large part: don't keep one per thread.
        return product(a.T, b.T, None, dtype)
    if b.shape[1] < min(a.shape[1], WIDTH):  # Only the first operand may be narrow at no cost.
        return cross_product(b, a, dtype).T
    return cross_scatter(a, a.new_zeros(a.shape[1]), b, b.new_zeros(b.shape[1]))


def cross_scatter(a: Tensor, a_centre: Tensor, b: Tensor, b_centre: Tensor) -> Tensor:
    return _summed_cross(a, b, a_centre, b_centre, a.new_empty(0), symmetric=False)


def scatter_matrix(x: Tensor, centre: Tensor, weights: Tensor | None) -> Tensor:
    scales = x.new_empty(0) if weights is None else weights.sqrt()
    upper = _summed_cross(x, x, centre, centre, scales, symmetric=True).triu()
    return upper + upper.triu(1).T
