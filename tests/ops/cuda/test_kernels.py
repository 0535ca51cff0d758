"""The Triton kernels against their plain forms: on a card, or on the CPU through test_interpreter.py."""

import copy
import os

import pytest
import torch
from torch import nn

pytest.importorskip("triton")

from pointdg import ops
from pointdg.ops import cuda, dispatch
from pointdg.ops.cuda.guard import Guarded

INTERPRETED = os.environ.get("TRITON_INTERPRET") == "1"
DEVICE = "cpu" if INTERPRETED else "cuda"
FLOAT = torch.float32
# The interpreter multiplies the bits of bfloat16 as integers.
HALVES = [torch.float16] if INTERPRETED else [torch.float16, torch.bfloat16]
KERNELS = [value for value in vars(cuda).values() if isinstance(value, Guarded)]

pytestmark = [
    pytest.mark.skipif(not (INTERPRETED or torch.cuda.is_available()), reason="needs a CUDA card"),
    pytest.mark.filterwarnings("error:The Triton kernel"),
]


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.fixture(params=[(1, 1, 1, 1), (3, 67, 3, 20), (1, 131, 70, 7), (2, 16, 32, 16)], ids=str)
def sizes(request):
    return request.param


def randn(*shape):
    """Neither contiguous nor aligned."""
    return torch.randn(*shape[:-1], shape[-1] + 1, device=DEVICE)[..., 1:]


def randint(end, *shape):
    return torch.randint(end, (*shape, 2), device=DEVICE)[..., 1]


def agree(kernel, *args):
    result = kernel.launcher(*args)
    torch.testing.assert_close(result, kernel.plain_form(*args), rtol=1e-4, atol=2e-4, equal_nan=True)
    return result


def assert_distinct_and_in_bounds(graph, num_points):
    assert graph.dtype == torch.int64 and graph.min() >= 0 and graph.max() < num_points
    assert (graph.sort().values.diff() > 0).all()


def assert_nearest(queries, points, k, dtype=FLOAT):
    distances = torch.cdist(queries.double(), points.double()).square()
    graphs = [form(queries, points, k, dtype) for form in (cuda.nearest.launcher, cuda.nearest.plain_form)]
    assert_distinct_and_in_bounds(graphs[0], points.shape[1])
    found, expected = (distances.gather(2, graph).sort().values for graph in graphs)
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-5)


def test_nearest(sizes):
    batch, points, channels, k = sizes
    assert_nearest(randn(batch, points + 2, channels), randn(batch, points, channels), k)


@pytest.mark.parametrize("k", [5, 64, 150])
def test_nearest_among_duplicates(k):
    assert_nearest(randn(1, 9, 3), randn(1, 10, 3).repeat(1, 15, 1), k)


def test_nearest_when_every_tile_beats_the_one_before():
    line = torch.linspace(0, 4, 200, device=DEVICE)[None, :, None]
    assert_nearest(line[:, -3:], line, 20)


@pytest.mark.parametrize("bad", [torch.nan, torch.inf, 1e30])
def test_nearest_gives_a_valid_graph_on_bad_values(bad):
    x = randn(2, 70, 3)
    x[0], x[1, 3:] = bad, -bad
    assert_distinct_and_in_bounds(cuda.nearest.launcher(x[:, :9], x, 6, FLOAT), 70)


@pytest.mark.parametrize(
    ("batch", "points", "count"), [(1, 1, 1), (2, 5, 9), (3, 300, 20), (1, 8192, 4), (2, 16411, 8)]
)
def test_farthest(batch, points, count):
    agree(cuda.farthest, randint(64, batch, points, 3).float(), count, randint(points, batch))


def test_farthest_stays_in_bounds_on_nan():
    chosen = cuda.farthest.launcher(randn(1, 9, 3) * torch.nan, 4, randint(9, 1))
    assert chosen.min() >= 0 and chosen.max() < 9


def test_graph_reductions(sizes):
    batch, points, channels, k = sizes
    x, graph = randn(batch, points, channels), randint(points, batch, points, k)
    agree(cuda.neighbour_sum, x, graph[:, : points // 2 + 1])
    agree(cuda.neighbour_spread, x, graph, points + 3)
    out, slots = agree(cuda.edge_max, randn(batch, points, 2 * channels), graph, 0.2)
    agree(cuda.edge_max_backward, x, out, slots, graph, 0)
    for rows in (graph[:, : points // 2 + 1], graph.repeat(1, 2, 1)):
        assert torch.equal(x.gather(1, cuda.neighbour_argmax(x, rows)), ops.gather_rows(x, rows).amax(2))


def test_a_graph_out_of_bounds_reads_nan_and_writes_nothing():
    x, graph = randn(2, 4, 2), torch.tensor([4, -1], device=DEVICE)[:, None, None].expand(2, 4, 3)
    assert cuda.neighbour_sum.launcher(x, graph).isnan().all()
    assert cuda.edge_max.launcher(x, graph, 0.2)[0].isnan().all()
    assert not cuda.neighbour_spread.launcher(x, graph, 4).any()


@pytest.mark.parametrize("num_parts", [None, 3])
def test_product_max(sizes, num_parts):
    batch, points, channels, k = sizes
    x, weight = randn(batch, points, channels), randn(7 * k, channels)
    parts = None
    if num_parts:
        parts = randn(batch, points, num_parts).mT > 0.5
        parts[..., -1] = True
    values, winners = agree(cuda.product_max, x, weight, parts, FLOAT)
    agree(cuda.product_max_backward, randn(*values.shape), x, weight, winners)


def test_ties_go_to_the_first_point():
    x = randn(1, 1, 3).sign().expand(1, 150, 3)
    parts = torch.arange(150, device=DEVICE)[None, None] >= 70
    assert (cuda.product_max.launcher(x, randn(5, 3).sign(), parts, FLOAT)[1] == 70).all()


def test_maxima_pass_nan_on():
    x = randn(2, 70, 4)
    x[0, 3] = -torch.nan
    parts = torch.arange(70, device=DEVICE).expand(2, 1, 70) % 2 == torch.arange(2, device=DEVICE)[:, None]
    values, _ = agree(cuda.product_max, x, randn(5, 4), parts, FLOAT)
    assert values[0, 1].isnan().all() and not values[0, 0].isnan().any()
    out, _ = agree(cuda.edge_max, x, torch.arange(6, device=DEVICE).expand(2, 70, 6), 0.2)
    assert out[0].isnan().all()


@pytest.mark.parametrize("dtype", HALVES)
def test_half_products_accumulate_in_float32(dtype):
    x, weight = randn(2, 70, 80).to(dtype).float(), randn(9, 80).to(dtype).float()
    values, _ = cuda.product_max.launcher(x, weight, None, dtype)
    torch.testing.assert_close(values, (x @ weight.T).amax(1, keepdim=True), rtol=1e-4, atol=1e-4)
    assert_nearest(x[:, :9], x, 5, dtype)


@pytest.mark.parametrize("with_parts", [False, True])
def test_fused_layers_forward_and_backward(monkeypatch, with_parts):
    launched = set()
    for kernel in KERNELS:

        def launcher(*args, run=kernel.launcher, name=kernel.name):
            if len(args[0]) == 3:  # The self-check has another batch size.
                launched.add(name)
            return run(*args)

        monkeypatch.setattr(kernel, "launcher", launcher)
    points, weights = randn(3, 40, 3), [randn(8, 6), randn(21, 8)]
    norms = nn.ModuleList([nn.BatchNorm1d(8), nn.BatchNorm1d(21)]).to(DEVICE)
    for norm in norms:
        nn.init.normal_(norm.weight)

    def step(kernels):
        monkeypatch.setattr(dispatch, "kernels_for", lambda _: kernels)
        x, first, second = (tensor.clone().requires_grad_() for tensor in (points, *weights))
        own = copy.deepcopy(norms)
        parts = ops.nearest_mask(ops.gather_rows(points, ops.farthest_points(x, 4)), points, 15)
        features = ops.edge_conv(x, ops.nearest(x, x, 5), first, own[0], 0.2)
        out = ops.linear_norm_max(features, second, own[1], parts if with_parts else None)
        return out, torch.autograd.grad(out.sin().sum(), [x, first, second, *own.parameters()])

    torch.testing.assert_close(step(cuda), step(None), rtol=1e-3, atol=1e-3)
    assert launched == {kernel.name for kernel in KERNELS}


def test_check_kernels_passes_and_leaves_the_random_state():
    before = torch.get_rng_state()
    small = {"sizes": [(1, 1, 3, 1), (2, 40, 17, 3)], "dtypes": [FLOAT, *HALVES]}
    faults = cuda.check_kernels(DEVICE, **(small if INTERPRETED else {}))
    assert faults == {kernel.name: [] for kernel in KERNELS} and len(faults) == 8
    assert torch.equal(torch.get_rng_state(), before)


@pytest.mark.skipif(INTERPRETED, reason="needs a CUDA card")
@pytest.mark.parametrize("index", range(torch.cuda.device_count()))
def test_a_checked_step_does_not_wait_for_any_card(index):
    device = torch.device("cuda", index)
    x, weight = (torch.randn(shape, device=device, requires_grad=True) for shape in [(2, 99, 3), (8, 6)])
    norm = nn.BatchNorm1d(8, device=device)

    def step():
        features = ops.edge_conv(x, ops.nearest(x, x, 5), weight, norm, 0.2)
        ops.product_max([features], weight.T).sum().backward()
        ops.farthest_points(x, 4)

    step()
    torch.cuda.set_sync_debug_mode("error")
    try:
        step()
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert x.grad.isfinite().all()
