"""Replays work on a GPU as one CUDA graph. Launching a step's kernels takes far longer than running them.

A graph repeats kernels and runs no Python. So it stands in only for code that is known to depend on nothing but its
tensors and its modules' settings, and only for as long as those settings stay as they were.
"""

import dataclasses
import gc
import os
import warnings
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torchmetrics import Metric

# The first calls compile and check kernels, and fill caches.
_CALLS_BEFORE = 3
_KNOWN = ("pointdg.", "torch.nn.")
_SETTINGS = (bool, int, float, str, tuple, list, dict)
_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")

Work = Callable[..., Sequence[Tensor]]


def can_replay(x: Tensor) -> bool:
    return (
        x.is_cuda
        and os.environ.get("POINTDG_CUDA_GRAPHS") != "0"
        and not (torch.is_anomaly_enabled() or torch.compiler.is_compiling())
    )


def settings_of(root: nn.Module) -> list[Any] | None:
    """All that a call of the module depends on, apart from its tensors' values. None if it runs a user's code."""
    if any(getattr(nn.modules.module, f"_global{name}") for name in _HOOKS):
        return None
    found: list[Any] = []
    for module in root.modules():
        if isinstance(module, Metric):
            continue
        own = vars(module)
        if not _is_known(module) or any(map(own.get, (*_HOOKS, "_compiled_call_impl", "forward"))):
            return None
        for name, value in own.items():
            if name[0] == "_":
                continue
            if isinstance(value, _SETTINGS):
                found.append(repr(value) if isinstance(value, list | dict) else value)
            elif dataclasses.is_dataclass(value):
                if not _is_known(value):
                    return None
                found.append(repr(value))
        tensors = (*module._parameters.values(), *module._buffers.values())
        found += [(each.data_ptr(), each.requires_grad) for each in tensors if each is not None]
    return found


def _is_known(value: object) -> bool:
    return type(value).__module__.startswith(_KNOWN)


class Replay:
    """Keeps the graph of the latest work that was asked for several times in a row."""

    def __init__(self) -> None:
        self.forget()

    def forget(self) -> None:
        """Frees the graph's memory."""
        self.graph: torch.cuda.CUDAGraph | None = None
        self._key: object = None
        self._calls, self._waits = 0, False
        self._inputs: Sequence[Tensor] = ()
        self._outputs: Sequence[Tensor] = ()

    def __reduce__(self) -> tuple[type, tuple[()]]:
        return Replay, ()

    def __call__(self, work: Work, inputs: Sequence[Tensor], settings: object) -> Sequence[Tensor]:
        """`work(*inputs)`, which records no gradient and changes no input. Equal `settings` mean the same work."""
        key = (
            settings,
            [(x.shape, x.dtype, x.device) for x in inputs],
            torch.is_autocast_enabled("cuda") and torch.get_autocast_dtype("cuda"),
            torch.backends.cuda.matmul.fp32_precision,
            torch.are_deterministic_algorithms_enabled(),
        )
        if key != self._key:
            self.forget()
            self._key = key
        self._calls += 1
        if self._waits or self._calls < _CALLS_BEFORE:
            return work(*inputs)
        if self._calls == _CALLS_BEFORE:
            return self._watched(work, inputs)
        with torch.cuda.device_of(inputs[0]):
            graph = self.graph or self._record(work, inputs)
            for fixed, given in zip(self._inputs, inputs, strict=True):
                fixed.copy_(given)
            graph.replay()
        return [each.clone() for each in self._outputs]

    def _watched(self, work: Work, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        """Work that makes the host wait for a value can't be recorded."""
        before = torch.cuda.get_sync_debug_mode()
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                torch.cuda.set_sync_debug_mode("warn")
                outputs = work(*inputs)
            finally:
                torch.cuda.set_sync_debug_mode(before)
        self._waits = any("called a synchronizing" in str(each.message) for each in caught)
        return outputs

    def _record(self, work: Work, inputs: Sequence[Tensor]) -> torch.cuda.CUDAGraph:
        gc.collect()  # Collecting an earlier graph during a recording would end it.
        self._inputs, graph = [x.clone() for x in inputs], torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=torch.cuda.Stream(), capture_error_mode="thread_local"):
            self._outputs = work(*self._inputs)
        self.graph = graph
        return graph
