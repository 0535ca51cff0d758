"""The fused layers against their textbook twins in float64: outputs, gradients and running statistics."""

import contextlib

import pytest
import torch

from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.backbones.base import Level
from pointdg.backbones.dgcnn import DGCNN
from pointdg.backbones.layers import EdgeConv, Pointwise, PointwiseMax
from pointdg.models.nodes import AdaptiveNodes
from pointdg.ops import fused

KINDS = ["pointwise", "max", "parts", "edge"]
DEVICES = ["cpu", *(["cuda"] if torch.cuda.is_available() else [])]


def build(kind, x, outputs=70):
    layer = {"pointwise": Pointwise, "edge": EdgeConv}.get(kind, PointwiseMax)(x.shape[-1], outputs, 0.2)
    torch.nn.init.normal_(layer.norm.weight)  # Half of the scales are negative.
    torch.nn.init.normal_(layer.norm.bias)
    extra = {"edge": [ops.nearest(x, x, 6)], "parts": [ops.nearest_mask(x[:, :4, :3], x[..., :3], 9)]}.get(kind, [])
    return layer.to(x.device), extra


def outcome(layer, x, extra, second_order=False):
    x = x.detach().to(layer.linear.weight.dtype).requires_grad_()
    out = layer(x, *extra)
    direction = torch.randn(out.shape, generator=torch.Generator().manual_seed(1)).to(out)
    inputs = {"x": x, **dict(layer.named_parameters())}
    grads = torch.autograd.grad((out.square() * direction).sum(), [*inputs.values()], create_graph=second_order)
    if second_order:
        grads = torch.autograd.grad(sum(grad.square().sum() for grad in grads), [*inputs.values()])
    return {"out": out, **dict(zip(inputs, grads, strict=True)), **dict(layer.named_buffers())}


def assert_same(actual, expected, tolerance=1e-4):
    for name, value in expected.items():
        error = (actual[name] - value).abs().max()
        assert error <= tolerance * value.abs().max().clamp(min=1), name


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("forms", [contextlib.nullcontext, ops.plain_forms])
@pytest.mark.parametrize("shape", [(3, 5, 3), (2, 257, 3), (3, 100, 67)])
@pytest.mark.parametrize("kind", KINDS)
def test_layer_matches_textbook(kind, shape, forms, device):
    torch.manual_seed(0)
    x = torch.randn(shape, device=device) + 3
    layer, extra = build(kind, x)
    twin = textbook(layer).double()
    with forms():
        for training in (True, True, False):
            assert_same(outcome(layer.train(training), x, extra), outcome(twin.train(training), x, extra))


@pytest.mark.parametrize("forms", [contextlib.nullcontext, ops.plain_forms])
@pytest.mark.parametrize("factor", [1e2, 1e4, 1e5])
@pytest.mark.parametrize("kind", KINDS)
def test_an_output_across_one_huge_row_keeps_its_digits(kind, factor, forms):
    torch.manual_seed(0)
    x = torch.randn(4, 128, 32)
    layer, extra = build(kind, x)
    rows, huge = layer.linear.weight.data.view(70, -1, 32), x[0, 5].clone()
    rows[:9] -= (rows[:9] @ huge)[..., None] * huge / huge.square().sum() * (1 - 1 / factor)
    x[0, 5] *= factor
    exact, usual = outcome(textbook(layer).double(), x, extra), outcome(textbook(layer), x, extra)
    with forms():
        actual = outcome(layer, x, extra)
    for name, value in exact.items():
        allowed = 10 * (usual[name] - value).abs().max() + 2e-4 * value.abs().max()
        assert (actual[name] - value).abs().max() <= allowed, name
    torch.testing.assert_close(actual["norm.running_var"], exact["norm.running_var"].float(), rtol=2e-4, atol=0)


@pytest.mark.parametrize("kind", KINDS)
def test_float64_statistics_differentiate_twice_and_are_tracked_once(kind, monkeypatch):
    monkeypatch.setattr(fused, "_MOST_CANCELLATION", 0)
    torch.manual_seed(0)
    x = torch.randn(3, 40, 8)
    layer, extra = build(kind, x)
    twin = textbook(layer).double()
    assert_same(outcome(layer, x, extra, second_order=True), outcome(twin, x, extra, second_order=True))


def test_ordinary_rows_are_never_measured_in_float64(monkeypatch):
    monkeypatch.setattr(torch.Tensor, "double", None)
    torch.manual_seed(0)
    assert DGCNN([16, 24], width=96)(torch.randn(4, 77, 3)).pooled.isfinite().all()


@pytest.mark.parametrize("kind", KINDS)
def test_second_derivatives_match_textbook(kind):
    torch.manual_seed(0)
    x = torch.randn(3, 40, 8)
    layer, extra = build(kind, x)
    twin = textbook(layer).double()
    assert_same(outcome(layer, x, extra, second_order=True), outcome(twin, x, extra, second_order=True))


@pytest.mark.parametrize("second_order", [False, True])
def test_pieces_act_as_their_concatenation(second_order):
    torch.manual_seed(0)
    x = torch.randn(5, 1100, 90) + 1  # Too many points to be joined at once.
    layer, extra = build("parts", x)
    twin = textbook(layer).double()
    layer.register_forward_pre_hook(lambda _, args: (args[0].split([20, 3, 67], -1), *args[1:]))
    assert_same(outcome(layer, x, extra, second_order), outcome(twin, x, extra, second_order))


def test_adaptive_nodes_match_textbook():
    torch.manual_seed(0)
    layer, positions, x = AdaptiveNodes(16, 12), torch.rand(3, 200, 3), torch.randn(3, 200, 16)

    def results(layer, dtype):
        torch.manual_seed(1)
        level, described = layer(Level(positions.to(dtype), x.to(dtype)))
        (level.features.square().mean() + described.square().mean()).backward()
        grads = {name: parameter.grad for name, parameter in layer.named_parameters()}
        return {"features": level.features, "described": described, **grads}

    twin = textbook(layer).double()
    assert_same(results(layer, torch.float32), results(twin, torch.float64))


@pytest.mark.parametrize("kind", KINDS)
def test_duplicate_points_and_zero_scales(kind):
    torch.manual_seed(0)
    x = torch.randn(3, 20, 5).repeat(1, 3, 1)
    layer, extra = build(kind, x)
    layer.norm.weight.data[:10] = 0
    twin = textbook(layer).double()
    actual, expected = outcome(layer, x, extra), outcome(twin, x, extra)
    assert all(value.isfinite().all() for value in actual.values())
    for result in (actual, expected):  # Ties may go either way: compare what doesn't depend on that.
        result["x"] = result["x"].unflatten(1, (3, -1)).sum(1)
        result["norm.weight"] = result["norm.weight"][10:]
    assert_same(actual, expected)


@pytest.mark.parametrize("kind", KINDS)
def test_one_repeated_point_gives_finite_results(kind):
    x = torch.ones(2, 30, 4)
    layer, extra = build(kind, x)
    assert all(value.isfinite().all() for value in outcome(layer, x, extra).values())


@pytest.mark.parametrize("kind", KINDS)
def test_autocast_keeps_outputs_and_statistics_in_float32(kind):
    torch.manual_seed(0)
    x = torch.randn(3, 100, 32)
    layer, extra = build(kind, x)
    twin = textbook(layer)
    with torch.autocast("cpu", torch.bfloat16):
        out = layer(x, *extra)
    out.sum().backward()
    torch.testing.assert_close(out, twin(x, *extra), rtol=0.05, atol=0.05)
    torch.testing.assert_close(layer.norm.running_var, twin.norm.running_var)
    assert layer.linear.weight.grad.isfinite().all()
