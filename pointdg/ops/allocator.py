"""Keeps freed CPU memory in the process."""

import ctypes
import platform

_M_MXFAST = 1
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def reuse_freed_memory() -> None:
    """Stop glibc from handing large blocks back to the system, where each step would fault them in again.

    It holds for the rest of the process. Other C libraries are left alone.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MXFAST, 0)  # Small freed blocks merge with their neighbours, so the heap fragments less.
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, -1)
