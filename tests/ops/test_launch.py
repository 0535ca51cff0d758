"""Kernels compile once, whoever starts first."""

import os
import subprocess
import sys

SCRIPT = """
import sys, torch
from pointdg.ops import primitives
torch.set_num_threads(2)
x, graph = torch.randn(2, 9, 5), torch.randint(9, (2, 9, 3))
for dtype in sys.argv[1:]:
    sums = primitives.neighbour_sum(x, graph.to(getattr(torch, dtype)))
    torch.testing.assert_close(sums, primitives.gather_rows(x, graph).sum(2))
"""


def test_each_variant_has_cache_files_of_its_own_and_compiles_once(tmp_path):
    def start(*dtypes):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.Popen([sys.executable, "-c", SCRIPT, *dtypes], env=environment)

    def cached():
        return {path.name: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nbc")}

    assert [job.wait() for job in [start("int64"), start("int32")]] == [0, 0]
    first = cached()
    assert len(first) >= 2 and all(name.endswith(".1.nbc") for name in first)
    assert start("int32", "int64").wait() == 0
    assert cached() == first
