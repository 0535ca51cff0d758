"""Stores the results of products alone, and redoes the cheap steps between them in the backward pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from pointdg.ops.dispatch import product_dtype
from pointdg.ops.norm import apply_norm, observe
from pointdg.ops.products import _Linear, linear


class _KnownLinear(_Linear):
    """`linear` whose result is already there."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, _: None, result: Tensor) -> Tensor:  # type: ignore[override]
        ctx.save_for_backward(x, weight)
        ctx.dtype = product_dtype(x)
        return result.detach()


class Tape:
    """Runs layers and notes the tensors they used. A rerun reads those notes and never the modules.

    By then `functional_call` may have put other weights back, and running statistics must not move again.
    """

    def __init__(self) -> None:
        self._notes: list[Any] = []
        self._position = 0

    def rewound(self) -> "Tape":
        self._position = 0
        return self

    def _noted(self, make: Callable[[], Any]) -> Any:
        if self._position == len(self._notes):
            self._notes.append(make())
        self._position += 1
        return self._notes[self._position - 1]

    def linear(self, x: Tensor, layer: nn.Linear) -> Tensor:
        """A linear layer without bias. The result must not be changed in place."""
        if not torch.is_grad_enabled() or torch.compiler.is_compiling():
            return linear(x, layer.weight)
        weight, result = self._noted(lambda: (layer.weight, linear(x.detach(), layer.weight.detach())))
        return _KnownLinear.apply(x, weight, None, result)

    def norm(self, x: Tensor, layer: nn.BatchNorm1d, residual: Tensor | None = None, activate: bool = True) -> Tensor:
        """Batch norm of x (rows, C), plus the residual, then ReLU."""
        return apply_norm(x, self._noted(lambda: observe(x, layer)), residual, activate)


def keeping_products(function: Callable[..., Tensor], *inputs: Any) -> Tensor:
    """`function(tape, *inputs)`, which must reach every parameter through the tape."""
    tape = Tape()
    if not torch.is_grad_enabled() or torch.compiler.is_compiling():
        return function(tape, *inputs)
    return checkpoint(
        lambda *args: function(tape.rewound(), *args), *inputs, use_reentrant=False, preserve_rng_state=False
    )
