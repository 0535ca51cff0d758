"""A guard around compiled libraries, which print past sys.stdout and may panic."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

# The descriptors are the whole process's: two threads would restore each other's.
_REDIRECTING = threading.RLock()


@contextmanager
def contained() -> Iterator[None]:
    """Discard what is written to stdout and stderr, and raise a Rust panic as an ordinary exception."""
    with _REDIRECTING, Path(os.devnull).open("wb") as nowhere, ExitStack() as restoring:
        for descriptor in (1, 2):
            original = os.dup(descriptor)
            restoring.callback(os.close, original)
            restoring.callback(os.dup2, original, descriptor)
            os.dup2(nowhere.fileno(), descriptor)
        try:
            yield
        except BaseException as error:
            # Each Rust extension makes its own class of this name, and none can be imported.
            if type(error).__name__ == "PanicException":
                raise RuntimeError(str(error)) from None
            raise
