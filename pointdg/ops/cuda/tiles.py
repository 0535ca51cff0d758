"""A tile of a product on the tensor cores."""

# Triton reads annotations as instructions, so its tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

from typing import Any

import torch
import triton
import triton.language as tl

from pointdg.ops.cuda.launch import block_size


def precision(depth: int, dtype: torch.dtype) -> str:
    """float32 keeps its accuracy, by three TF32 products, unless torch allows TF32. Coordinates always do."""
    rounds = depth >= 16 and torch.backends.cuda.matmul.fp32_precision == "tf32"
    return "tf32x3" if dtype == torch.float32 and not rounds else "tf32"


def tile_constants(depth: int, dtype: torch.dtype, step_bytes: int) -> dict[str, Any]:
    step = block_size(depth, 16, step_bytes // dtype.itemsize)
    return {"DEPTH": depth, "STEP": step, "PRECISION": precision(depth, dtype)}


@triton.jit
def multiply_tile(a_rows, b_rows, DEPTH: tl.constexpr, STEP: tl.constexpr, PRECISION: tl.constexpr):
    """The float32 products of all pairs of rows, given two vectors of pointers to rows."""
    total = tl.zeros((a_rows.shape[0], b_rows.shape[0]), tl.float32)
    for start in range(0, DEPTH, STEP):
        channel = start + tl.arange(0, STEP)
        a = tl.load(a_rows[:, None] + channel[None, :], channel[None, :] < DEPTH, 0.0)
        b = tl.load(b_rows[None, :] + channel[:, None], channel[:, None] < DEPTH, 0.0)
        total = tl.dot(a, b, total, input_precision=PRECISION)
    return total
