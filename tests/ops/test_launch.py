"""Kernels compile once, whoever starts first, and run whatever the cache and the threads are like."""

import errno
import os
import subprocess
import sys
from unittest.mock import Mock

import numba
import numpy as np
import pytest
from numba.core import caching

from pointdg.ops.cpu import compiling

SCRIPT = """
import sys, torch
from pointdg.ops import primitives
torch.set_num_threads(2)
x, graph = torch.randn(2, 9, 5), torch.randint(9, (2, 9, 3))
for dtype in sys.argv[1:]:
    sums = primitives.neighbour_sum(x, graph.to(getattr(torch, dtype)))
    torch.testing.assert_close(sums, primitives.gather_rows(x, graph).sum(2))
"""
THREADS = """
from concurrent.futures import ThreadPoolExecutor
import numba, torch
from pointdg import ops
torch.set_num_threads(2)
x, graph = torch.randn(4, 500, 64), torch.randint(500, (4, 500, 20))
with ThreadPoolExecutor(4) as pool:
    first, *others = pool.map(lambda _: ops.neighbour_sum(x, graph), range(100))
assert numba.threading_layer() == "workqueue" and all(torch.equal(first, other) for other in others)
"""


def start(cache, script, *arguments, **settings):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache), "NUMBA_NUM_THREADS": "2"} | settings
    command = [sys.executable, "-c", script, *arguments]
    return subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True)


def finish(job):
    """The lines on stderr."""
    _, errors = job.communicate()
    assert job.returncode == 0, errors
    return errors.splitlines()


def test_each_variant_has_cache_files_of_its_own_and_compiles_once_and_says_so(tmp_path):
    def cached():
        return {path.name: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    for job in [start(tmp_path, SCRIPT, "int64"), start(tmp_path, SCRIPT, "int32")]:
        (line,) = finish(job)
        assert line.startswith("Compiling kernels")
    first = cached()
    assert len(first) >= 2 and all(name.endswith(".1.nbc") for name in first)
    assert finish(start(tmp_path, SCRIPT, "int32", "int64")) == []
    assert cached() == first


def test_threads_share_the_work_queue():
    assert not any("Concurrent" in line for line in finish(start("", THREADS, NUMBA_THREADING_LAYER="workqueue")))


def set_to_one(x):
    x[0] = 1


def compile_and_run():
    """As a new process would. It returns whether the cache had the code."""
    compiling.compiled.__wrapped__.cache_clear()
    x = np.zeros(1)
    dispatcher = compiling.compiled(set_to_one, (numba.typeof(x),))
    dispatcher(x)
    assert x[0] == 1
    return bool(dispatcher.stats.cache_hits)


@pytest.mark.parametrize(
    ("owner", "method", "code"),
    [
        (caching._CacheLocator, "ensure_cache_path", errno.EROFS),
        (caching.IndexDataCacheFile, "_open_for_write", errno.ENOSPC),
        (caching.IndexDataCacheFile, "_load_index", errno.EACCES),
    ],
)
def test_without_a_cache_kernels_compile_in_memory(owner, method, code, tmp_path, monkeypatch, said):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, method, Mock(side_effect=OSError(code, os.strerror(code))))
    assert [compile_and_run(), compile_and_run()] == [False, False]
    assert ["NUMBA_CACHE_DIR" in line for line in sorted(said())] == [False, True]


@pytest.mark.parametrize("files", ["*.nbi", "*.nbc"])
def test_a_truncated_cache_is_replaced(files, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    compile_and_run()
    (path,) = tmp_path.rglob(files)
    os.truncate(path, 30)
    assert [compile_and_run(), compile_and_run()] == [False, True]
