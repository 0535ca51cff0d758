"""Bad arguments are refused with their name, and whatever is let through is safe."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from pointdg import ops
from pointdg.backbones.base import Level
from pointdg.backbones.layers import EdgeConv, PointwiseMax
from pointdg.backbones.pointnet import PointNet
from pointdg.ops import checks
from tests.backbones.checks import without_autocast
from tests.ops.calls import result, spoilt, valid_calls

POINTS, GRAPH, PARTS = torch.rand(2, 9, 3), torch.zeros(2, 9, 4).long(), torch.ones(2, 1, 9).bool()


def test_every_public_op_is_fuzzed():
    assert set(ops.__all__) - set(valid_calls()) == {"plain_forms", "reuse_freed_memory"}


@pytest.mark.parametrize("name", valid_calls())
def test_a_spoilt_argument_is_refused_or_gives_the_plain_result(name):
    torch.manual_seed(0)
    function, valid = valid_calls()[name]
    refused = set()
    for position, argument in enumerate(valid):
        for how, value in spoilt(argument).items():
            arguments = [*valid[:position], value, *valid[position + 1 :]]
            try:
                actual = result(function, arguments)
            except (ValueError, IndexError) as error:
                assert "must" in str(error) or " is " in str(error), (position, how)
                refused.add(how)
                continue
            assert not how.startswith(("index", "0 on", "no members", "array")), (position, how)
            if name in ("nearest", "farthest_points", "spatial_order") and not actual.is_meta:
                assert 0 <= actual.min() <= actual.max() < arguments[name == "nearest"].shape[1], (position, how)
            if how.startswith(("one", "all", "meta")):
                continue
            with ops.plain_forms():
                expected = result(function, arguments)
            if name == "nearest":
                actual, expected = actual.sort().values, expected.sort().values
            torch.testing.assert_close(
                actual, expected, rtol=1e-2, atol=1e-2, check_dtype=False, msg=f"{position} {how}"
            )
    assert {"array", "0 on axis 0", "torch.uint8"} <= refused


@pytest.mark.slow
def test_no_kernel_indexes_out_of_bounds(tmp_path):
    settings = {"NUMBA_BOUNDSCHECK": "1", "NUMBA_CACHE_DIR": str(tmp_path)}
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", Path(__file__), "-k", "spoilt"]
    subprocess.run(command, env=os.environ | settings, check=True)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: ops.farthest_points(POINTS, 3, torch.tensor([0])), ValueError, r"first .* \(1,\).* where B = 2"),
        (lambda: ops.farthest_points(POINTS, 3, torch.tensor([0, 9])), IndexError, "first .* 0 to 8, not from 0 to 9"),
        (lambda: ops.farthest_points(POINTS[..., :2], 3), ValueError, r"points .* \(B, N, 3\)"),
        (lambda: ops.nearest(POINTS, POINTS, 0), ValueError, "k must be"),
        (lambda: ops.product_max([POINTS, POINTS[:1]], torch.ones(4, 6)), ValueError, "B = 2"),
        (lambda: ops.product_max([POINTS, POINTS], torch.ones(4, 3)), ValueError, "I = 6"),
        (lambda: ops.product_max([], torch.ones(4, 3)), ValueError, "pieces"),
        (lambda: ops.product_max(POINTS[:, :1].expand(2, 2**24 + 1, 3), torch.ones(4, 3)), ValueError, "at most"),
        (lambda: EdgeConv(3, 4)(POINTS, GRAPH[..., :1].expand(2, 9, 2**15)), ValueError, "at most 32767"),
        (lambda: EdgeConv(3, 4).eval()(POINTS, GRAPH - 1), IndexError, "graph"),
        (lambda: EdgeConv(3, 4, -0.1)(POINTS, GRAPH), ValueError, "slope"),
        (lambda: PointwiseMax(3, 4, -0.1)(POINTS), ValueError, "slope"),
        (lambda: PointwiseMax(3, 4).bfloat16()(POINTS), ValueError, "autocast"),
        (lambda: PointNet()(POINTS, ~PARTS), ValueError, "must have a member"),
        (lambda: PointNet()(POINTS, inserts={1: lambda old: Level(POINTS, old[1][:, 1:])}), ValueError, "insert"),
    ],
)
def test_the_message_names_the_fault(call, error, message):
    with pytest.raises(error, match=message):
        call()


@pytest.mark.parametrize("name", valid_calls())
def test_no_check_reads_a_value_off_the_cpu(name):
    # A tensor on the meta device has no values, so reading one raises.
    function, arguments = valid_calls()[name]
    expected = result(function, arguments)
    with without_autocast(), torch.device("meta"):
        assert result(*valid_calls()[name]).shape == expected.shape


def test_where_values_cannot_be_read_the_device_asserts(monkeypatch):
    monkeypatch.setattr(checks, "is_readable", lambda _: False)
    assert ops.neighbour_sum(POINTS, GRAPH + 8).shape == (2, 9, 3)
    for graph in (GRAPH - 1, GRAPH + 9):
        with pytest.raises(RuntimeError, match="graph holds an index out of range"):
            ops.neighbour_sum(POINTS, graph)
    with pytest.raises(RuntimeError, match="must have a member"):
        ops.product_max(POINTS, torch.ones(4, 3), ~PARTS)


def test_the_checks_compile_into_one_graph_and_still_hold():
    def pooled(x, graph, parts):
        return ops.product_max(ops.gather_rows(x, graph).sum(2), x[0], parts)

    compiled = torch.compile(pooled, backend="aot_eager", fullgraph=True, dynamic=True)
    torch.testing.assert_close(compiled(POINTS, GRAPH, PARTS), pooled(POINTS, GRAPH, PARTS))
    with pytest.raises(RuntimeError, match="must have a member"):
        compiled(POINTS, GRAPH, ~PARTS)
