"""The register tile behind the products that are fused with something else, and its operands."""

from typing import Any

import numpy as np
import torch
from numba.extending import register_jitable

from pointdg.ops.cpu.launch import inlined
from pointdg.ops.cpu.lowering import WIDTH
from pointdg.ops.cpu.vectors import load, load_repeated, load_whole, prefetch, splat
from pointdg.ops.cpu.words import BFLOAT16_PAIRS, FLOATS, HAS_BFLOAT16, as_floats, multiply_add, per_word, store_words

TILE_ROWS = 6


@inlined
def multiply_tile(a: np.ndarray, row: int, panel: np.ndarray, ahead: int = 0, step: int = 0) -> Any:
    """TILE_ROWS rows of a (rows, depth or more) times panel (depth, WIDTH). Rows past the end repeat the last.

    Meanwhile it fetches `step` bytes per unit of depth from the address `ahead` on.
    """
    last = len(a) - 1
    r1, r2, r3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
    r4, r5 = min(row + 4, last), min(row + 5, last)
    c0 = c1 = c2 = c3 = c4 = c5 = splat(0)
    for depth in range(len(panel)):
        if step:
            prefetch(ahead + depth * step)
        b = load_whole(panel, (depth, 0))
        c0 = multiply_add(load_repeated(a, (row, depth)), b, c0, a)
        c1 = multiply_add(load_repeated(a, (r1, depth)), b, c1, a)
        c2 = multiply_add(load_repeated(a, (r2, depth)), b, c2, a)
        c3 = multiply_add(load_repeated(a, (r3, depth)), b, c3, a)
        c4 = multiply_add(load_repeated(a, (r4, depth)), b, c4, a)
        c5 = multiply_add(load_repeated(a, (r5, depth)), b, c5, a)
    return as_floats(c0, a), as_floats(c1, a), as_floats(c2, a), as_floats(c3, a), as_floats(c4, a), as_floats(c5, a)


@inlined
def scratch(rows: int, dtype: Any) -> np.ndarray:
    """(rows, WIDTH) of a 32-bit type, uninitialised, starting on a cache line."""
    block = np.empty(rows * WIDTH + 16, dtype)
    start = (64 - np.int64(block.ctypes.data) % 64) // 4
    return block[start : start + rows * WIDTH].reshape(rows, WIDTH)


@register_jitable
def blocks(size: int, block: int) -> int:
    return -(-size // block)


@inlined
def empty_operand(rows: int, channels: int, kind: np.ndarray) -> np.ndarray:
    """Room for rows of whole vectors, in words of this kind."""
    words = blocks(channels, WIDTH) * WIDTH // per_word(kind)
    return scratch(blocks(rows * words, WIDTH), kind.dtype).ravel()[: rows * words].reshape(rows, words)


@inlined
def fill_operand(x: np.ndarray, operand: np.ndarray) -> None:
    for row in range(len(x)):
        for channel in range(0, x.shape[1], WIDTH):
            store_words(operand, (row, channel // per_word(operand)), load(x, (row, channel)))


@inlined
def as_panels(operand: np.ndarray, channels: int) -> np.ndarray:
    """(panels, depth, WIDTH): the operand's rows as columns, and then zeros."""
    count, depth = blocks(len(operand), WIDTH), blocks(channels, per_word(operand))
    panels = scratch(count * depth, operand.dtype).reshape(count, depth, WIDTH)
    panels[count - 1].fill(0)
    for row in range(len(operand)):
        for word in range(depth):
            panels[row // WIDTH, word, row % WIDTH] = operand[row, word]
    return panels


@inlined
def weight_panels(weight: np.ndarray, kind: np.ndarray) -> np.ndarray:
    """The panels for a product with weight (outputs, inputs) transposed."""
    operand = empty_operand(len(weight), weight.shape[1], kind)
    fill_operand(weight, operand)
    return as_panels(operand, weight.shape[1])


def operand_kind(dtype: torch.dtype) -> np.ndarray:
    return BFLOAT16_PAIRS if dtype == torch.bfloat16 and HAS_BFLOAT16 else FLOATS
