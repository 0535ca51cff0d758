"""Every CPU kernel against its plain form, on seeded odd sizes."""

import random

import pytest
import torch

from pointdg.ops import norm, plain_forms, primitives
from pointdg.ops.cpu import dense, screening
from pointdg.ops.edge_layer import edge_layer, edge_layer_backward

FLOAT = torch.float32


@pytest.fixture(params=range(12))
def sizes(request):
    torch.manual_seed(request.param)
    draw = random.Random(request.param).choice
    return draw([1, 2, 5]), draw([1, 7, 64, 131, 300]), draw([1, 3, 16, 65, 130]), draw([1, 4, 20])


@pytest.fixture(params=["integers", "floats"])
def screened(request, monkeypatch):
    if request.param == "floats":
        monkeypatch.setattr(screening, "INTEGERS_PER_WORD", 1)
    elif screening.INTEGERS_PER_WORD == 1:
        pytest.skip("This processor has no faster products of integers.")


def agree(primitive, *args):
    with plain_forms():
        plain = primitive(*args)
    fast = primitive(*args)
    torch.testing.assert_close(fast, plain, rtol=1e-4, atol=2e-4, check_dtype=primitive is not edge_layer)
    return fast


def neighbour_distances(queries, points, graph):
    distances = torch.cdist(queries.double(), points.double(), compute_mode="donot_use_mm_for_euclid_dist").square()
    return distances.gather(2, graph).sort().values, distances.sort().values[..., : graph.shape[2]]


def test_dense_products(sizes, monkeypatch):
    monkeypatch.setattr(dense, "_SMALL_PRODUCT", 0)
    batch, points, channels, _ = sizes
    x, weight = torch.randn(batch * points, channels), torch.randn(37, channels)
    out = agree(primitives.product, x, weight, torch.randn(37), FLOAT) / 10
    agree(primitives.cross_product, x, out, FLOAT)
    for weights in (None, torch.rand(len(x))):
        agree(primitives.scatter_matrix, x + 100, x.mean(0) + 100, weights)
        agree(primitives.add_product, out.clone(), x, weight, torch.randn(37), weights, FLOAT)
    agree(primitives.cross_scatter, x + 100, x.mean(0) + 100, out, out.mean(0))


@pytest.mark.parametrize("repeats", [1, 9])
def test_nearest_finds_k_distinct_closest_points(sizes, repeats, screened):
    batch, points, channels, k = sizes
    cloud = torch.randn(batch, points, channels).repeat(1, repeats, 1)
    queries, k = torch.randn(batch, 70, channels), min(k, points * repeats)
    for nearest in (primitives.nearest, primitives.nearest.__wrapped__):
        graph = nearest(queries, cloud, k, FLOAT)
        torch.testing.assert_close(*neighbour_distances(queries, cloud, graph), rtol=1e-5, atol=1e-5)
        assert (graph.sort().values.diff() > 0).all()


def hard_to_round(kind, seed):
    """(2, 400, 40) features on which a search in integers alone goes wrong."""
    torch.manual_seed(seed)
    x = torch.randn(2, 400, 40)
    return {
        "near ties": x[:, :5].repeat(1, 80, 1) + 1e-3 * x,
        "one loud channel": x * torch.tensor([300.0] + [1] * 39),
        "smooth": torch.sin(x[..., :2] @ torch.randn(2, 40)),
        "uneven rows": x * torch.logspace(-3, 1, 400)[:, None],
        "one point": x[:, :1].repeat(1, 400, 1),
        "saturated": x.sign() * (1 + 1e-3 * x),
        "tiny": x * 1e-12,
        "huge": x * 1e12,
    }[kind]


HARD = [
    "near ties",
    "one loud channel",
    "smooth",
    "uneven rows",
    "one point",
    "saturated",
    "tiny",
    "huge",
]


@pytest.mark.parametrize("k", [1, 20, 150, 400])
@pytest.mark.parametrize("kind", HARD)
def test_screening_loses_no_neighbour(kind, k):
    x = hard_to_round(kind, k)
    graph = primitives.nearest(x, x, k, FLOAT)
    found, nearest = neighbour_distances(x, x, graph)
    # Floats alone find distances as differences of squared lengths.
    slack = 0 if screening.INTEGERS_PER_WORD > 1 else 1e-6 * x.square().sum(-1).max()
    torch.testing.assert_close(found, nearest, rtol=1e-5, atol=slack)
    assert (graph.sort().values.diff() > 0).all()


@pytest.mark.parametrize("num_parts", [1, 5])
@pytest.mark.parametrize("kind", HARD)
def test_screening_loses_no_maximum(kind, num_parts):
    x, weight = hard_to_round(kind, num_parts), torch.randn(130, 40)
    weight[:60, 0], weight[60] = 0, 0
    parts = torch.rand(2, num_parts, 400) < 0.5
    values, winners = primitives.product_max(x, weight, parts, FLOAT)
    best, _ = primitives.product_max(x.double(), weight.double(), parts, torch.float64)
    rounding = 4e-7 * (x.abs() @ weight.abs().T).amax(1, keepdim=True)
    for found in (values, (primitives.gather_rows(x.double(), winners) * weight).sum(-1)):
        assert ((found - best).abs() <= rounding).all()
    assert parts.gather(2, winners).all()


@pytest.mark.parametrize("channels", [3, 40])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf])
def test_a_bad_value_shows_in_the_maxima(channels, bad):
    x = torch.randn(2, 50, channels)
    x[0, 7, 1] = bad
    values, winners = primitives.product_max(x, torch.randn(9, channels), None, FLOAT)
    assert not values[0].isfinite().any() and values[1].isfinite().all()
    assert winners.min() >= 0 and winners.max() < 50


@pytest.mark.parametrize("channels", [3, 40])
@pytest.mark.parametrize("bad", [torch.nan, torch.inf, 1e30])
def test_nearest_stays_in_bounds_on_bad_values(channels, bad):
    x = torch.randn(2, 50, channels)
    x[0], x[1, 7, 1] = bad, bad
    graph = primitives.nearest(x, x, 5, FLOAT)
    assert graph.min() >= 0 and graph.max() < 50


def test_farthest(sizes):
    batch, points, _, k = sizes
    agree(primitives.farthest, torch.randn(batch, points, 3), k, torch.randint(points, (batch,)))


def test_graph_reductions(sizes):
    batch, points, channels, k = sizes
    x = torch.randn(batch, points, channels)
    graph = torch.randint(points, (batch, points, k))
    agree(primitives.neighbour_sum, x, graph[:, : points // 2 + 1])
    agree(primitives.neighbour_spread, x, graph, points + 3)
    for rows in (graph[:, : points // 2 + 1], graph.repeat(1, 2, 1)):
        winners = agree(primitives.neighbour_argmax, x, rows)
        assert torch.equal(x.gather(1, winners), primitives.gather_rows(x, rows).amax(2))


@pytest.mark.parametrize("training", [True, False])
def test_norm(sizes, training):
    batch, points, channels, _ = sizes
    x, grad, residual = torch.randn(3, 9 * batch * points, channels)
    x = x + 30
    settings = norm.Norm(*torch.randn(2, channels), *agree(norm.column_moments, x), 1e-5, training)
    agree(norm.norm_forward, x, settings, residual, True)
    agree(norm.norm_forward, x, settings, None, False)
    agree(norm.norm_backward, grad / 10, x, settings)


@pytest.mark.parametrize("outputs", [5, 130])
def test_edge_layer(sizes, outputs):
    batch, points, channels, k = sizes
    x, weight = torch.randn(batch, points, channels), torch.randn(2 * outputs, channels)
    graph = torch.randint(points, (batch, points, k))
    out, slots = agree(edge_layer, x, weight, torch.randn(outputs), graph, 0.2, FLOAT)
    agree(primitives.edge_max_backward, torch.randn_like(out), out, slots, graph, 0.2)
    for wants_x in (True, False):
        agree(edge_layer_backward, torch.randn_like(out), x, weight, out, slots, graph, 0.2, FLOAT, wants_x)


@pytest.mark.parametrize("k", [256, 257])
def test_edge_layer_with_many_neighbours(k):
    torch.manual_seed(0)
    x, weight, graph = torch.randn(1, k, 4), torch.randn(400, 4), torch.rand(1, k, k).argsort()
    out, slots = agree(edge_layer, x, weight, torch.randn(200), graph, 0.2, FLOAT)
    assert slots.max() == k - 1
    agree(edge_layer_backward, torch.randn_like(out) / 10, x, weight, out, slots, graph, 0.2, FLOAT, True)


@pytest.mark.parametrize("num_parts", [None, 3])
def test_product_max(sizes, num_parts, screened):
    batch, points, channels, _ = sizes
    x, weight = torch.randn(batch, points, channels), torch.randn(71, channels)
    parts = None
    if num_parts:
        parts = torch.rand(batch, num_parts, points) < 0.4
        parts[..., -1] = True
    values, winners = agree(primitives.product_max, x, weight, parts, FLOAT)
    agree(primitives.product_max_backward, torch.randn_like(values), x, weight, winners)


def test_bfloat16_products_are_exact_on_operands_that_need_no_rounding():
    torch.manual_seed(0)
    x, weight = torch.randn(2, 99, 34).bfloat16().float(), torch.randn(70, 34).bfloat16().float()
    graph, bias, grad = torch.randint(99, (2, 99, 1)), torch.randn(70), torch.randn(2, 99, 35).round()

    def results(dtype):
        out, slots = edge_layer(x, weight, bias[:35], graph, 0.5, dtype)
        grads = edge_layer_backward(grad, x, weight, out, slots, graph, 0.5, dtype, True)
        return out, grads, primitives.add_product(torch.ones(99, 70), x[0], weight, bias, None, dtype)

    torch.testing.assert_close(results(torch.bfloat16), results(FLOAT))
