"""Lets a kernel run only once it has matched its plain form on the device."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from pointdg.ops import primitives
from pointdg.ops.cuda.launch import announcing_compilation
from pointdg.ops.cuda.trials import Draw, Trial, Variant
from pointdg.ops.notices import say_once, summary

# Enough for several tiles of every kernel, the last one partly filled.
_BATCH, _POINTS = 2, 139


def _exact(argument: Any) -> Any:
    if isinstance(argument, Tensor) and argument.is_floating_point():
        return argument.double()
    return torch.float64 if isinstance(argument, torch.dtype) else argument


class Guarded:
    """Called like the primitive of the launcher's name."""

    def __init__(self, launcher: Callable[..., Any], trial: Trial, *, adds_atomically: bool = False) -> None:
        self.name = launcher.__name__
        self.launcher, self.trial, self.adds_atomically = launcher, trial, adds_atomically
        self.plain_form = getattr(primitives, self.name).__wrapped__
        self.passed: set[tuple[torch.device, Variant]] = set()
        self.failed: set[torch.device] = set()

    def __call__(self, first: Tensor, *args: Any, **kwargs: Any) -> Any:
        trusted = self._trusted(first.device, self.trial.variant(first, *args, **kwargs))
        return (self.launcher if trusted else self.plain_form)(first, *args, **kwargs)

    def _trusted(self, device: torch.device, variant: Variant | None) -> bool:
        if variant is None or device in self.failed:
            return False
        if self.adds_atomically and torch.are_deterministic_algorithms_enabled():
            return False
        return (device, variant) in self.passed or self.check(device, variant) is None

    def check(
        self, device: torch.device, variant: Variant, batch: int = _BATCH, num_points: int = _POINTS
    ) -> str | None:
        """What is wrong with this variant, if anything. A fault retires the kernel on the device."""
        try:
            self._compare(device, self.trial.example(Draw(), batch, num_points, *variant))
        except torch.OutOfMemoryError:
            raise
        except Exception as error:
            fault = summary(error)
            if device not in self.failed:
                self.failed.add(device)
                say_once(
                    f"The Triton kernel {self.name}{variant} failed its check on {device}, "
                    f"so its slower plain PyTorch form runs instead. {fault}"
                )
            return fault
        self.passed.add((device, variant))
        return None

    def _compare(self, device: torch.device, args: tuple[Any, ...]) -> None:
        with announcing_compilation():
            results = self.launcher(*(arg.to(device) if isinstance(arg, Tensor) else arg for arg in args))
        # In float64 on the CPU, so that the reference shares neither rounding nor hardware with the kernel.
        exact_args = [_exact(arg) for arg in args]
        actual, expected = (
            self.trial.comparable([part.cpu() for part in _as_tuple(result)], *exact_args)
            for result in (results, self.plain_form(*exact_args))
        )
        for got, wanted in zip(actual, expected, strict=True):
            tolerance = 2e-4 * float(wanted.abs().max()) if wanted.is_floating_point() else 0
            torch.testing.assert_close(_exact(got), wanted, rtol=0, atol=tolerance)


def _as_tuple(result: Tensor | tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    return result if isinstance(result, tuple) else (result,)
