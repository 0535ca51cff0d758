"""The register tile behind the products that are fused with something else."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointdg.ops.cpu.launch import inlined
from pointdg.ops.cpu.vectors import HAS_BFLOAT16, WIDTH, load_repeated, load_whole, multiply_add, prefetch, splat

TILE_ROWS = 6


@inlined
def multiply_tile(a: np.ndarray, row: int, panel: np.ndarray, ahead: int = 0, step: int = 0) -> Any:
    """TILE_ROWS rows of a (rows, depth) times panel (depth, WIDTH). Rows past the end repeat the last.

    Meanwhile it fetches `step` bytes per unit of depth from the address `ahead` on.
    """
    last = len(a) - 1
    r1, r2, r3 = min(row + 1, last), min(row + 2, last), min(row + 3, last)
    r4, r5 = min(row + 4, last), min(row + 5, last)
    c0 = c1 = c2 = c3 = c4 = c5 = splat(0)
    for depth in range(a.shape[1]):
        if step:
            prefetch(ahead + depth * step)
        b = load_whole(panel, (depth, 0))
        c0 = multiply_add(load_repeated(a, (row, depth)), b, c0, a)
        c1 = multiply_add(load_repeated(a, (r1, depth)), b, c1, a)
        c2 = multiply_add(load_repeated(a, (r2, depth)), b, c2, a)
        c3 = multiply_add(load_repeated(a, (r3, depth)), b, c3, a)
        c4 = multiply_add(load_repeated(a, (r4, depth)), b, c4, a)
        c5 = multiply_add(load_repeated(a, (r5, depth)), b, c5, a)
    return c0, c1, c2, c3, c4, c5


@inlined
def scratch(rows: int, dtype: Any) -> np.ndarray:
    """(rows, WIDTH) of a 32-bit type, uninitialised, starting on a cache line."""
    block = np.empty(rows * WIDTH + 16, dtype)
    start = (64 - np.int64(block.ctypes.data) % 64) // 4
    return block[start : start + rows * WIDTH].reshape(rows, WIDTH)


def panel_count(size: int) -> int:
    return -(-size // WIDTH)


def rounded(x: Tensor, dtype: torch.dtype) -> Tensor:
    """x in bfloat16 if that is asked for and `multiply_tile` can use it."""
    usable = dtype == torch.bfloat16 and HAS_BFLOAT16 and x.shape[-1] % 2 == 0
    return x.to(dtype) if usable else x


def operand(x: Tensor) -> Tensor:
    """x as `multiply_tile` takes it: float32, or pairs of bfloat16 seen as int32."""
    return x.contiguous().view(torch.int32) if x.dtype == torch.bfloat16 else x
