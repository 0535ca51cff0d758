"""What the launchers share.

Triton compiles a kernel anew for each pointer alignment and for integers that are 1 or a multiple of 16. Here
every pointer is aligned and no run-time integer is specialised, so the binary that passed its check on a
small input is the one that runs on any batch.
"""

# Triton reads annotations as instructions, so its tensors have none.
# mypy: allow-untyped-defs, allow-incomplete-defs

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from pointdg.ops.notices import say_once


def kernel(body: Callable[..., None]) -> Callable[..., None]:
    """Turn a Triton function into `run(programs, *arguments)`. Its sizes are annotated `tl.int32`."""
    sizes = [name for name, annotation in inspect.get_annotations(body).items() if annotation is tl.int32]
    compiled = triton.jit(body, do_not_specialize=sizes)

    def run(programs: int, *args: Any, **constants: Any) -> None:
        # Only a grid's first axis may pass 65535.
        with torch.cuda.device_of(args[0]):
            compiled[(programs,)](*args, **constants, enable_fp_fusion=True)

    return run


@contextmanager
def announcing_compilation() -> Iterator[None]:
    """Tell the user if a kernel that is launched meanwhile was not in Triton's cache."""
    previous = triton.knobs.compilation.listener

    def listen(*, cache_hit: bool, **details: Any) -> None:
        if not cache_hit:
            say_once("Compiling kernels for this GPU.")
        if previous:
            previous(cache_hit=cache_hit, **details)

    triton.knobs.compilation.listener = listen
    try:
        yield
    finally:
        triton.knobs.compilation.listener = previous


def packed(x: Tensor, dtype: torch.dtype = torch.float32) -> Tensor:
    """x as a contiguous, aligned tensor of this type, copied only if it is not one."""
    x = x.to(dtype).contiguous()
    return x.clone() if x.data_ptr() % 16 else x


def block_count(size: int, block: int) -> int:
    return -(-size // block)


def block_size(size: int, least: int, most: int) -> int:
    """The power of two that holds `size`, within limits."""
    return min(max(1 << (size - 1).bit_length(), least), most)


@triton.jit
def split_program(program, size, BLOCK: tl.constexpr):
    """Take one axis off a program's number: what is left of it, and this program's indices on that axis."""
    blocks = tl.cdiv(size, BLOCK)
    return program // blocks, program % blocks * BLOCK + tl.arange(0, BLOCK)
