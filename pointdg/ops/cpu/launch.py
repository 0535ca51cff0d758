"""Compiles a kernel once per install and runs it on PyTorch's threads."""

import hashlib
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import torch
from torch import Tensor

# With OpenMP, Numba and PyTorch share one pool of threads. Two pools would spin against each other.
numba.config.THREADING_LAYER_PRIORITY = ["omp", "tbb", "workqueue"]

# Numba's cache notices changes to a kernel's own file only, so its name carries a hash of all of them.
_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_VERSION = hashlib.sha256(_SOURCES).hexdigest()[:8]

inlined = numba.njit(forceinline=True, error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True)


def _share_out(workers: int, tasks: int, args: tuple[Any, ...]) -> None:
    for worker in numba.prange(workers):
        index = numba.int64(worker)
        body(index, tasks * index // workers, tasks * (index + 1) // workers, *args)  # type: ignore[name-defined]  # noqa: F821


def worker_count(tasks: int) -> int:
    return max(1, min(tasks, torch.get_num_threads(), numba.config.NUMBA_NUM_THREADS))


def kernel(body: Callable[..., None]) -> Callable[..., None]:
    """Turn `body(worker, first_task, end_task, *arrays)` into `run(tasks, *tensors)`."""
    body.__qualname__ += f"_{_VERSION}"
    serial = numba.njit(cache=True, nogil=True, error_model="numpy")(body)
    # A closure over `serial` could not be cached, so each kernel gets a copy of the loop with its own globals.
    loop = types.FunctionType(_share_out.__code__, {"numba": numba, "body": serial, "__name__": __name__})
    loop.__qualname__ = f"parallel_{body.__qualname__}"
    parallel = numba.njit(cache=True, nogil=True, parallel=True)(loop)

    def run(tasks: int, *args: Any) -> None:
        arrays = tuple(a.detach().contiguous().numpy() if isinstance(a, Tensor) else a for a in args)
        workers = worker_count(tasks)
        if workers == 1:
            # DataLoader workers have one thread, and OpenMP must not be entered after a fork.
            serial(0, 0, tasks, *arrays)
            return
        threads = torch.get_num_threads()
        numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
        if torch.get_num_threads() != threads:  # Numba resets the shared pool's size when it first starts.
            torch.set_num_threads(threads)
        parallel(workers, tasks, arrays)

    return run
