"""Every CPU kernel against its plain form, on seeded odd sizes."""

import random

import pytest
import torch

from pointdg.ops import primitives

FLOAT = torch.float32


@pytest.fixture(params=range(12))
def sizes(request):
    torch.manual_seed(request.param)
    draw = random.Random(request.param).choice
    return draw([1, 2, 5]), draw([1, 7, 64, 131, 300]), draw([1, 3, 16, 65, 130]), draw([1, 4, 20])


def agree(primitive, *args):
    fast = primitive(*args)
    torch.testing.assert_close(fast, primitive.__wrapped__(*args), rtol=1e-4, atol=2e-4)
    return fast


def neighbour_distances(queries, points, graph):
    distances = torch.cdist(queries.double(), points.double()).square()
    return distances.gather(2, graph).sort().values, distances.sort().values[..., : graph.shape[2]]


def test_dense_products(sizes):
    batch, points, channels, _ = sizes
    x, weight = torch.randn(batch * points, channels), torch.randn(37, channels)
    out = agree(primitives.product, x, weight, torch.randn(37), FLOAT) / 10
    agree(primitives.cross_product, x, out, FLOAT)
    for weights in (None, torch.rand(len(x))):
        agree(primitives.scatter_matrix, x + 100, x.mean(0) + 100, weights)
    agree(primitives.cross_scatter, x + 100, x.mean(0) + 100, out, out.mean(0))


@pytest.mark.parametrize("repeats", [1, 9])
def test_nearest_finds_k_distinct_closest_points(sizes, repeats):
    batch, points, channels, k = sizes
    cloud = torch.randn(batch, points, channels).repeat(1, repeats, 1)
    queries, k = torch.randn(batch, 70, channels), min(k, points * repeats)
    for nearest in (primitives.nearest, primitives.nearest.__wrapped__):
        graph = nearest(queries, cloud, k, FLOAT)
        torch.testing.assert_close(*neighbour_distances(queries, cloud, graph), rtol=1e-5, atol=1e-5)
        assert (graph.sort().values.diff() > 0).all()


def test_nearest_stays_in_bounds_on_nan():
    x = torch.full((2, 50, 3), torch.nan)
    graph = primitives.nearest(x, x, 5, FLOAT)
    assert graph.min() >= 0 and graph.max() < 50


def test_farthest(sizes):
    batch, points, _, k = sizes
    agree(primitives.farthest, torch.randn(batch, points, 3), k, torch.randint(points, (batch,)))


def test_graph_reductions(sizes):
    batch, points, channels, k = sizes
    x, uv = torch.randn(batch, points, channels), torch.randn(batch, points, 2 * channels)
    graph = torch.randint(points, (batch, points, k))
    agree(primitives.neighbour_sum, x, graph[:, : points // 2 + 1])
    agree(primitives.neighbour_spread, x, graph, points + 3)
    out, slots = agree(primitives.edge_max, uv, graph, 0.2)
    agree(primitives.edge_max_backward, x, out, slots, graph, 0.2)


def test_a_graph_out_of_bounds_is_refused():
    with pytest.raises(IndexError):
        primitives.edge_max(torch.randn(1, 4, 2), torch.full((1, 4, 2), 4), 0.0)


@pytest.mark.parametrize("num_parts", [None, 3])
def test_product_max(sizes, num_parts):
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
    torch.testing.assert_close(
        primitives.product_max(x, weight, None, torch.bfloat16),
        primitives.product_max(x, weight, None, FLOAT),
    )
    graph = primitives.nearest(x, x, 5, torch.bfloat16)
    torch.testing.assert_close(*neighbour_distances(x, x, graph), rtol=1e-5, atol=1e-5)
