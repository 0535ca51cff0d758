"""Runs a kernel on PyTorch's threads."""

import contextlib
import functools
import threading
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
import torch
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

from pointdg.ops.cpu.compiling import compiled

# With OpenMP, Numba and PyTorch share one pool of threads. Two pools would spin against each other.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]

# Where OpenMP is missing Numba falls back to its work queue, which aborts the process if two threads enter it.
_work_queue = threading.Lock()

inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


@intrinsic
def _call_address(_: Any, address: Any, args: Any) -> Any:
    """Call the function that Numba compiled for exactly these argument types."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        convention, result = context.call_conv, numba.types.none
        function = builder.inttoptr(values[0], convention.get_function_type(result, args.types).as_pointer())
        unpacked = cgutils.unpack_tuple(builder, values[1])
        status, _ = convention.call_function(builder, function, result, args.types, unpacked)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)

    return numba.types.none(address, args), generate


def _share_out(address: int, workers: int, tasks: int, args: tuple[Any, ...]) -> None:
    # Called by name, a kernel would be copied in here and optimised again, which doubles the first run's wait.
    for worker in numba.prange(workers):
        index = numba.int64(worker)
        _call_address(address, (index, tasks * index // workers, tasks * (index + 1) // workers, *args))


class _Variant:
    """A kernel for one set of argument types."""

    def __init__(self, body: Callable[..., None], args: tuple[Any, ...]) -> None:
        self.counts, self.types = (numba.int64,) * 3, numba.typeof(args)
        self.serial = compiled(body, (*self.counts, *self.types))

    @functools.cached_property
    def parallel(self) -> Callable[..., None]:
        (code,) = self.serial.overloads.values()
        address = code.library.get_pointer_to_function(code.fndesc.llvm_func_name)
        return functools.partial(compiled(_share_out, (*self.counts, self.types), parallel=True), address)


def worker_count(tasks: int) -> int:
    return max(1, min(tasks, torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))


def kernel(body: Callable[..., None]) -> Callable[..., None]:
    """Turn `body(worker, first_task, end_task, *arrays)` into `run(tasks, *tensors)`."""
    variants: dict[tuple[Any, ...], _Variant] = {}

    def run(tasks: int, *args: Any) -> None:
        arrays = tuple(a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args)
        kinds = tuple((a.dtype, a.ndim, a.flags.num) if isinstance(a, np.ndarray) else type(a) for a in arrays)
        if kinds not in variants:
            variants[kinds] = _Variant(body, arrays)
        variant, workers = variants[kinds], worker_count(tasks)
        if workers == 1:
            # DataLoader workers have one thread, and OpenMP must not be entered after a fork.
            variant.serial(0, 0, tasks, *arrays)
            return
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # Numba resets the shared pool's size when it first starts.
            torch.set_num_threads(threads)
        with _work_queue if numba.threading_layer() == "workqueue" else contextlib.nullcontext():
            variant.parallel(workers, tasks, arrays)

    return run
