"""Compiles a function with Numba: once per install where a cache can be kept, and otherwise in memory."""

import contextlib
import functools
import hashlib
import pickle
import types
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.codegen import get_host_cpu_features
from numba.core.compiler_lock import global_compiler_lock

from pointdg.ops.notices import say_once

_SOURCES = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
_PROCESSOR = numba.config.CPU_NAME, numba.config.CPU_FEATURES, get_host_cpu_features()
_NO_CACHE = "The compiled kernels can't be saved, so every run compiles them. Set NUMBA_CACHE_DIR to a writable folder."


class _Announcer(event.Listener):
    def on_start(self, _: Any) -> None:
        say_once("Compiling kernels for this processor, which can take a minute.")

    def on_end(self, _: Any) -> None:
        pass


@global_compiler_lock
@functools.cache
def compiled(function: Callable[..., None], signature: tuple[Any, ...], parallel: bool = False) -> Any:
    """`function` for these types alone, cached on disk under a name of its own.

    Numba's cache misses changes to the other files, and it numbers a name's variants without a lock, so that jobs
    that start together could swap two.
    """
    copy = types.FunctionType(function.__code__, function.__globals__)
    digest = hashlib.sha256(_SOURCES + str((signature, _PROCESSOR)).encode()).hexdigest()
    copy.__qualname__ = f"{function.__name__}_{digest[:12]}"
    jit = numba.njit(nogil=True, error_model="numpy", parallel=parallel)
    with event.install_listener("numba:compile", _Announcer()):
        dispatcher = jit(copy)
        _compile_through_cache(dispatcher, signature)
        if not dispatcher.signatures:
            dispatcher = jit(copy)
            dispatcher.compile(signature)
    dispatcher.disable_compile()
    return dispatcher


def _compile_through_cache(dispatcher: Any, signature: tuple[Any, ...]) -> None:
    """Where the cache fails before the code exists, the dispatcher is left empty."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:  # No folder is writable.
        say_once(_NO_CACHE)
        return
    try:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            dispatcher.compile(signature)
        if not dispatcher.signatures:
            dispatcher.recompile()  # This forgets the damaged entry.
            dispatcher.compile(signature)
    except OSError:
        say_once(_NO_CACHE)
