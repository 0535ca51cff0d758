"""The launchers' own launches, compiled to machine code for cards that need not be here."""

import os
import re
import subprocess
from types import SimpleNamespace

import pytest
import torch

triton = pytest.importorskip("triton")

from triton.backends.compiler import GPUTarget  # noqa: E402

from pointdg.ops import cuda, notices  # noqa: E402
from pointdg.ops.cuda import launch  # noqa: E402
from pointdg.ops.cuda.trials import Draw  # noqa: E402

pytestmark = pytest.mark.skipif(os.environ.get("TRITON_INTERPRET") == "1", reason="nothing compiles")

EXACT, TF32 = (torch.float32, "tf32x3"), (torch.float32, "tf32")
BFLOAT, HALF = (torch.bfloat16, "tf32"), (torch.float16, "tf32")
GRAPH_KERNELS = ["neighbour_sum", "neighbour_spread", "edge_max", "edge_max_backward"]
CASES = [
    ("nearest", (3, 1, *EXACT)),
    ("nearest", (3, 20, *EXACT)),
    ("nearest", (128, 20, *EXACT)),
    ("nearest", (64, 20, *TF32)),
    ("nearest", (128, 20, *BFLOAT)),
    ("nearest", (131, 64, *HALF)),
    ("nearest", (64, 256, *EXACT)),
    *(("farthest", (size,)) for size in (256, 1024, 8192, 16384)),
    *((name, variant) for name in GRAPH_KERNELS for variant in [(3, 64), (128, 20)]),
    ("product_max", (3, False, *EXACT)),
    ("product_max", (128, False, *EXACT)),
    ("product_max", (512, True, *EXACT)),
    ("product_max", (512, True, *TF32)),
    ("product_max", (512, True, *BFLOAT)),
    ("product_max", (131, False, *HALF)),
    ("product_max_backward", (512,)),
]
# The least that a program may have on any card from sm_80 on: that of sm_86 and sm_89.
SHARED_BYTES = 99 * 1024


@pytest.fixture(params=[80, 90], ids="sm_{}".format)
def binaries(request, monkeypatch, tmp_path):
    """Launches compile, add their binary to this list and run nothing."""
    card = SimpleNamespace(
        get_current_device=lambda: f"sm_{request.param}",
        get_current_stream=lambda _: 0,
        get_current_target=lambda: GPUTarget("cuda", request.param, 32),
    )
    compiled, run = [], triton.JITFunction.run

    def compile_only(self, *args, warmup, **options):
        compiled.append(run(self, *args, warmup=True, **options))

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(type(triton.runtime.driver), "active", card)
    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    return compiled


def do_nothing(x):
    pass


def spilled_bytes(binary, path):
    path.write_bytes(binary.asm["cubin"])
    usage = subprocess.check_output([triton.knobs.nvidia.cuobjdump.path, "-res-usage", path], text=True)
    return int(re.search(r"STACK:(\d+)", usage)[1])


def test_compiling_is_announced_and_loading_is_not(binaries, said):
    for _ in range(2):
        notices._said.clear()
        # A new function each time, as in a new process.
        with launch.announcing_compilation():
            launch.kernel(do_nothing)(1, torch.zeros(4))
        assert said() == ["Compiling kernels for this GPU."]
    assert len(binaries) == 2


@pytest.mark.parametrize(("name", "variant"), CASES, ids=str)
def test_one_binary_serves_every_size_and_fits_the_card(binaries, matmul, tmp_path, name, variant):
    kernel = getattr(cuda, name)
    matmul.fp32_precision = "tf32" if variant[-2:] == TF32 else "ieee"
    hashes = []
    for batch, points in [(2, 139), (1, 1), (16, 32)]:
        binaries.clear()
        args = kernel.trial.example(Draw(), batch, points, *variant)
        assert kernel.trial.variant(*args) == variant
        misaligned = torch.cat([args[0].new_zeros(1), args[0].flatten()])[1:].view_as(args[0])
        kernel.launcher(misaligned if batch == 1 else args[0], *args[1:])
        hashes.append([binary.hash for binary in binaries])
    assert hashes[0] and hashes[0] == hashes[1] == hashes[2]
    for binary in binaries:
        assert binary.metadata.shared <= SHARED_BYTES
        assert spilled_bytes(binary, tmp_path / "kernel.cubin") == 0
    assert ("mma" in binaries[0].asm["ptx"]) == (name in ("nearest", "product_max"))
