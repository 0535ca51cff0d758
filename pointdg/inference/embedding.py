"""The features that a model's head sees, taken from the same pass as its logits."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from torch import Tensor, nn


@contextmanager
def head_inputs(model: nn.Module) -> Iterator[list[Tensor]]:
    """Collects what this thread passes to `model.head`, so that a model needs no code of its own for it."""
    found: list[Tensor] = []
    thread = threading.get_ident()

    def collect(_: nn.Module, arguments: tuple[object, ...]) -> None:
        if threading.get_ident() == thread and arguments and isinstance(arguments[0], Tensor):
            found.append(arguments[0])

    head = getattr(model, "head", None)
    with (head if isinstance(head, nn.Module) else nn.Identity()).register_forward_pre_hook(collect):
        yield found
