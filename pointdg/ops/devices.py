"""Which devices have kernels, and why the others don't."""

import functools
import importlib
import importlib.util
from types import ModuleType

import torch

from pointdg.ops.notices import say_once, summary

_OLDEST_CARD = (8, 0)


@functools.cache
def kernels_for(device: torch.device) -> ModuleType | None:
    """The package of this device's kernels. Where there is none, the user is told why."""
    if device.type == "meta":
        return None
    if obstacle := _obstacle(device):
        say_once(f"{device} runs the ops in plain PyTorch, without their fast kernels: {obstacle}")
        return None
    return importlib.import_module(f"pointdg.ops.{device.type}")


def _obstacle(device: torch.device) -> str | None:
    if device.type == "cpu":
        return None
    if device.type != "cuda" or torch.version.hip:
        return "they are written for CPUs and NVIDIA cards alone."
    major, minor = torch.cuda.get_device_capability(device)
    if (major, minor) < _OLDEST_CARD:
        return f"they need compute capability 8.0 or later, and this card has {major}.{minor}."
    if not importlib.util.find_spec("triton"):
        return "Triton is not installed."
    try:
        # Triton builds its driver from C as it starts.
        importlib.import_module("triton").runtime.driver.active.get_current_target()
    except Exception as error:
        return f"Triton, which needs a C compiler and Python's headers, could not start. {summary(error)}"
    return None
