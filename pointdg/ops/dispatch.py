"""Chooses, call by call, between a primitive's plain form and its kernel for the device."""

import functools
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pointdg.ops.devices import kernels_for

_plain_threads: list[int] = []


@contextmanager
def plain_forms() -> Iterator[None]:
    """Run every op in plain PyTorch, which loads neither Numba nor Triton.

    On the CPU it holds for the calling thread. On a GPU it holds for all, since the backward pass has its own.

    >>> points = torch.rand(2, 100, 3)
    >>> with ops.plain_forms():
    ...     ops.nearest(points, points, 8).shape
    torch.Size([2, 100, 8])
    """
    thread = threading.get_ident()
    _plain_threads.append(thread)
    try:
        yield
    finally:
        _plain_threads.remove(thread)


def _needs_plain_form(tensors: list[Tensor]) -> bool:
    # Kernels record no gradient. A backward pass that is itself differentiated lands here.
    return (
        torch.compiler.is_compiling()
        or (threading.get_ident() in _plain_threads if tensors[0].is_cpu else bool(_plain_threads))
        or (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))
        or any(tensor.dtype == torch.float64 or tensor.numel() == 0 for tensor in tensors)
    )


def primitive[**Parameters, Result](plain_form: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Use the function of the same name in `pointdg.ops.<device>` where there is one."""

    @functools.wraps(plain_form)
    def call(*args: Any, **kwargs: Any) -> Result:
        tensors = [argument for argument in args if isinstance(argument, Tensor)]
        device_type = tensors[0].device.type
        kernels = None if _needs_plain_form(tensors) else kernels_for(tensors[0].device)
        implementation = getattr(kernels, plain_form.__name__, plain_form)
        if device_type == "meta" or not torch.is_autocast_enabled(device_type):
            return implementation(*args, **kwargs)
        with torch.autocast(device_type, enabled=False):
            return implementation(*args, **kwargs)

    return call


def product_dtype(x: Tensor) -> torch.dtype:
    """The type that products over x's last axis run in. Coordinates are never rounded."""
    device_type = x.device.type
    if torch.is_autocast_enabled(device_type) and x.shape[-1] >= 16:
        return torch.get_autocast_dtype(device_type)
    return widened(x).dtype


def widened(x: Tensor) -> Tensor:
    """Ops store at least float32, whatever an autocast layer before them produced."""
    return x if x.dtype is torch.float32 else x.to(torch.promote_types(x.dtype, torch.float32))
