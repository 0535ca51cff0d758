"""The checks that every down-sampling backbone must pass."""

import contextlib
import copy
import importlib

import pytest
import torch
from torch.func import functional_call
from torch.utils._python_dispatch import TorchDispatchMode

from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.backbones.base import Level


def clouds(batch=3, size=96, seed=0):
    """Points on ellipsoids of different shapes, inside the unit sphere."""
    generator = torch.Generator().manual_seed(seed)
    points = torch.nn.functional.normalize(torch.randn(batch, size, 3, generator=generator), dim=-1)
    return points * (0.3 + 0.7 * torch.rand(batch, 1, 3, generator=generator))


WITH_A_COLLAPSED_CLOUD = torch.cat([clouds(1, 32), torch.full((1, 32, 3), 0.3)])


def score(*outputs):
    generator = torch.Generator().manual_seed(1)
    return sum((out.square() * torch.randn(out.shape, generator=generator).to(out)).mean() for out in outputs)


def outcome(model, points, meta_step=False):
    """Outputs, gradients and running statistics; with `meta_step`, after a differentiable update."""
    points = points.to(next(model.parameters()).dtype)
    parts = ops.nearest_mask(points[:, :3], points, points.shape[1] // 2)
    weights = dict(model.named_parameters())
    encoding = model(points, parts)
    if meta_step:
        grads = torch.autograd.grad(score(encoding.pooled), [*weights.values()], create_graph=True)
        moved = {name: weights[name] - 0.01 * grad for name, grad in zip(weights, grads, strict=True)}
        encoding = functional_call(model, moved, (points, parts))
    outputs = {"pooled": encoding.pooled, "tap": encoding.tap(3)}
    grads = torch.autograd.grad(score(*outputs.values()), [*weights.values()])
    return {**outputs, **dict(zip(weights, grads, strict=True)), **dict(model.named_buffers())}


def assert_same(actual, expected, tolerance):
    for name, value in expected.items():
        assert (actual[name] - value).abs().max() <= tolerance * (value.abs().max() + 1e-2), name


@contextlib.contextmanager
def without_autocast():
    """The meta device has none."""
    # The compiler notes torch's functions as it loads, and must not note the stand-ins.
    importlib.import_module("torch._dynamo.trace_rules").get_torch_obj_rule_map()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(torch, "is_autocast_enabled", lambda *_: False)
        patch.setattr(torch, "autocast", lambda *_, **__: contextlib.nullcontext())
        yield


class ScatteredTypes(TorchDispatchMode):
    """The types that are reduced at indices. MPS does that to int64 in 32 bits before torch 2.13."""

    def __init__(self):
        super().__init__()
        self.dtypes = set()

    def __torch_dispatch__(self, function, _, args=(), kwargs=None):
        if function.__name__.startswith(("scatter_add", "scatter_reduce", "index_add", "index_reduce")):
            self.dtypes.add(args[0].dtype)
        return function(*args, **(kwargs or {}))


class BackboneChecks:
    """A subclass gives `small()`, the default network `full` and its number of `parameters`."""

    @pytest.fixture
    def model(self):
        torch.manual_seed(0)
        model = self.small()
        for parameter in model.parameters():
            if parameter.dim() == 1:
                parameter.data += 0.2 * torch.randn_like(parameter)
        return model

    @pytest.mark.parametrize("forms", [contextlib.nullcontext, ops.plain_forms])
    def test_matches_textbook(self, model, forms):
        twin = textbook(model).double()
        with forms():
            for training in (True, False):
                actual = outcome(model.train(training), clouds())
                assert_same(actual, outcome(twin.train(training), clouds()), 2e-3)

    def test_second_derivatives_through_other_weights_match_textbook(self, model):
        twin = textbook(model.double())
        assert_same(outcome(model, clouds(), meta_step=True), outcome(twin, clouds(), meta_step=True), 1e-4)

    @pytest.mark.parametrize("points", [clouds(2, 32), 5 * clouds(2, 32), WITH_A_COLLAPSED_CLOUD])
    @pytest.mark.parametrize("autocast", [False, True])
    def test_tiny_clouds_give_finite_gradients(self, model, points, autocast):
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            encoding = model(points)
        score(encoding.pooled).backward()
        assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
        assert tuple(level.features.shape[-1] for level in encoding.levels) == model.stage_widths
        assert encoding.pooled.shape == (2, 1, model.width)

    def test_autocast_stays_close_and_differentiates_twice(self, model):
        expected = copy.deepcopy(model)(clouds()).pooled
        with torch.autocast("cpu", torch.bfloat16):
            assert (model(clouds()).pooled - expected).norm() < 0.1 * expected.norm()
            assert all(value.isfinite().all() for value in outcome(model, clouds(), meta_step=True).values())

    @torch.no_grad()
    def test_evaluation_ignores_the_batch_and_the_order_of_points(self, model):
        points = clouds()
        together = model.eval()(points).pooled
        assert torch.equal(model(points).pooled, together)
        torch.testing.assert_close(model(points[1:2].flip(1)).pooled, together[1:2], rtol=1e-4, atol=1e-5)

    @torch.no_grad()
    def test_a_part_of_every_point_is_the_cloud_and_one_point_is_enough(self, model):
        points = clouds()
        parts = torch.cat([torch.ones(1, 96), torch.eye(96)]).bool().expand(3, -1, -1)
        pooled = model.eval()(points, parts).pooled
        # Not exactly, because one of KPConv's barycentres may be no input point's nearest.
        torch.testing.assert_close(pooled[:, :1], model(points).pooled, rtol=0.01, atol=2e-3)
        assert pooled.isfinite().all() and (pooled[:, 1:] != pooled[:, :1]).any()

    @pytest.mark.parametrize("stage", [1, 2])
    def test_an_insert_reaches_the_pooling(self, model, stage):
        gain = torch.ones(model.stage_widths[stage - 1], requires_grad=True)
        inserts = {stage: lambda level: Level(level.positions, level.features * gain)}
        score(model(clouds(), inserts=inserts).pooled).backward()
        assert gain.grad.abs().sum() > 0

    def test_a_step_reads_no_value_on_the_host(self, model):
        # A tensor on the meta device has no values, so reading one, or a shape made of them, raises.
        points = clouds(2, 32).to("meta")
        with without_autocast():
            model.to("meta")(points, points[:, None, :, 0] > 0).pooled.sum().backward()
        assert all(parameter.grad is not None for parameter in model.parameters())

    def test_no_integers_are_added_by_a_scatter(self, model):
        with ScatteredTypes() as seen, ops.plain_forms():
            outcome(model, clouds(2, 32))
        assert seen.dtypes == {torch.float32}

    def test_default_size(self):
        assert sum(parameter.numel() for parameter in self.full().parameters()) == self.parameters
