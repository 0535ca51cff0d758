"""Memory for the kernels' large results."""

import math

import numpy as np
import torch
from torch import Tensor

_CACHE_LINE = 64


def empty_floats(*shape: int) -> Tensor:
    """Aligned by hand: PyTorch asks glibc for aligned blocks, and one that was freed is too small for the next."""
    size = 4 * math.prod(shape)
    block = np.empty(size + _CACHE_LINE, np.uint8)
    start = -block.ctypes.data % _CACHE_LINE
    return torch.from_numpy(block[start : start + size].view(np.float32).reshape(shape))
