"""Chooses, call by call, between a primitive's plain form and its kernel for the device."""

import functools
import importlib
import importlib.util
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")

# Not per thread: a GPU's backward pass runs on a thread of its own.
_plain_requests: list[None] = []


@contextmanager
def plain_forms() -> Iterator[None]:
    """Run every op in plain PyTorch, which loads neither Numba nor Triton."""
    _plain_requests.append(None)
    try:
        yield
    finally:
        _plain_requests.pop()


@functools.cache
def _kernels(device_type: str) -> ModuleType | None:
    if device_type == "cpu" or (device_type == "cuda" and importlib.util.find_spec("triton")):
        return importlib.import_module(f"pointdg.ops.{device_type}")
    return None


def _needs_plain_form(tensors: list[Tensor]) -> bool:
    # Kernels record no gradient. A backward pass that is itself differentiated lands here.
    return (
        torch.compiler.is_compiling()
        or bool(_plain_requests)
        or (torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors))
        or any(tensor.dtype == torch.float64 or tensor.numel() == 0 for tensor in tensors)
    )


def primitive(plain_form: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """Use the function of the same name in `pointdg.ops.<device>` where there is one."""

    @functools.wraps(plain_form)
    def call(*args: Any, **kwargs: Any) -> Result:
        tensors = [argument for argument in args if isinstance(argument, Tensor)]
        device_type = tensors[0].device.type
        kernels = None if _needs_plain_form(tensors) else _kernels(device_type)
        implementation = getattr(kernels, plain_form.__name__, plain_form)
        if not torch.is_autocast_enabled(device_type):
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
    return x.to(torch.promote_types(x.dtype, torch.float32))
