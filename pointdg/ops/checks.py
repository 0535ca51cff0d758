"""Refuses bad arguments before a kernel, which checks no bounds, can see them."""

import torch
from torch import Tensor


class Arguments:
    """The tensors of one call, each checked against those before it.

    A pattern such as "B N 3" names the axes, and a name stands for one size throughout the call. "..." stands for
    any axes, and comes first or last. No axis may be empty.
    """

    def __init__(self) -> None:
        self.sizes = {"3": 3}
        self._device: torch.device | None = None
        self._is_double: bool | None = None

    def tensor(self, name: str, x: object, pattern: str) -> Tensor:
        """Of any type."""
        if not isinstance(x, Tensor):
            raise ValueError(f"{name} must be a tensor, not {type(x).__name__}.")
        axes, shape = pattern.split(), x.shape
        if axes[0] == "...":
            axes, shape = axes[1:], shape[1 - len(axes) :]
        elif axes[-1] == "...":
            axes, shape = axes[:-1], shape[: len(axes) - 1]
        if len(axes) != len(shape):
            raise ValueError(f"{_wrong_shape(name, x, pattern)}.")
        for axis, size in zip(axes, shape, strict=True):
            if self.sizes.setdefault(axis, size) != size:
                known = "" if axis.isdigit() else f", where {axis} = {self.sizes[axis]}"
                raise ValueError(f"{_wrong_shape(name, x, pattern)}{known}.")
        if x.numel() == 0:
            raise ValueError(f"{name} is empty: its shape is {tuple(x.shape)}.")
        if self._device is not None and x.device != self._device:
            raise ValueError(f"{name} is on {x.device}, and the arguments before it are on {self._device}.")
        self._device = x.device
        return x

    def floats(self, name: str, x: object, pattern: str) -> None:
        """Half types mix with float32, as under autocast. float64 mixes with nothing."""
        dtype = self.tensor(name, x, pattern).dtype
        if dtype not in (torch.float32, torch.float64, torch.bfloat16, torch.float16):
            raise ValueError(f"{name} must hold floats, not {dtype}.")
        if self._is_double not in (None, dtype == torch.float64):
            raise ValueError(f"{name} is {dtype}, but either all floating arguments are float64 or none is.")
        self._is_double = dtype == torch.float64

    def indices(self, name: str, x: object, pattern: str, end: int) -> Tensor:
        """x as int64, every value from 0 to end - 1."""
        x = self.tensor(name, x, pattern)
        if x.dtype not in (torch.int64, torch.int32):
            raise ValueError(f"{name} must hold int64 or int32 indices, not {x.dtype}.")
        lowest, highest = x.aminmax()
        if not is_readable(x):
            _assert_on_device((lowest >= 0) & (highest < end), f"{name} holds an index out of range.")
        elif int(lowest) < 0 or int(highest) >= end:
            raise IndexError(f"{name} must hold indices from 0 to {end - 1}, not from {int(lowest)} to {int(highest)}.")
        return x.long()

    def parts(self, parts: Tensor | None) -> None:
        """None, or a mask (B, M, N) in which every part has a member."""
        if parts is None:
            return
        if self.tensor("parts", parts, "B M N").dtype != torch.bool:
            raise ValueError(f"parts must be a mask of bools, not {parts.dtype}.")
        message = "Every one of parts must have a member."
        if not is_readable(parts):
            _assert_on_device(parts.any(2).all(), message)
        elif not parts.view(torch.uint8).amax(2).all():  # Vectorised, which `any` is not.
            raise ValueError(message)


def require_count(name: str, value: int, most: int | None = None) -> None:
    if isinstance(value, float) or value < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value}.")
    if most is not None and value > most:
        raise ValueError(f"{name} must be at most {most}, not {value}.")


def require_monotone(slope: float) -> None:
    if not slope >= 0:
        raise ValueError(f"slope must be at least 0, for the activation to come after the max, not {slope}.")


def is_readable(x: Tensor) -> bool:
    """Reading a GPU's value makes the host wait, and a traced tensor has none."""
    return x.is_cpu and not torch.compiler.is_compiling()


def _wrong_shape(name: str, x: Tensor, pattern: str) -> str:
    return f"{name} has the shape {tuple(x.shape)}, but must be ({', '.join(pattern.split())})"


def _assert_on_device(condition: Tensor, message: str) -> None:
    # Not every other device has this assert, and no kernel runs there.
    if condition.device.type in ("cuda", "cpu", "meta") and not torch.compiler.is_exporting():
        torch._assert_async(condition, message)
