from itertools import product, starmap

import pytest
import torch
import torch.nn.functional as F
from pytest import approx
from pytorch_lightning import Trainer

from benchmarks.textbook import textbook
from pointdg import ops
from pointdg.config.compose import Composer, compose
from pointdg.data.batches import make_batch
from pointdg.losses.contrastive import info_nce
from pointdg.losses.mmd import soft_mmd
from pointdg.losses.weights import class_weights, inverse_distance_weights, symmetric_kl
from pointdg.models.parts import transport_plan
from pointdg.runs import read_metrics
from pointdg.specs import locate
from pointdg.training import building
from pointdg.transforms.pose import normalise

COUNTS = torch.tensor([1, 32, 243])


@pytest.fixture
def gradients(monkeypatch):
    """For each parameter of the next run's method, whether each gradient it got was finite."""
    seen = {}

    def watched(*args, build=building.build_method):
        method = build(*args)
        for name, parameter in method.named_parameters():
            if parameter.requires_grad:
                seen[name] = []
                parameter.register_hook(lambda grad, name=name: seen[name].append(bool(grad.isfinite().all())))
        return method

    monkeypatch.setattr(building, "build_method", watched)
    return seen


def one_step(method):
    adapts_only = locate(compose([f"method={method}"])["method"])
    target = ["target=scan"] if adapts_only.uses_target and not adapts_only.uses_subdomains else []
    small = ["benchmark.train_per_class=2", "benchmark.test_per_class=1", "data.batch_size=2"]
    return [f"method={method}", "trainer.max_epochs=1", "trainer.limit_train_batches=1", *small, *target]


def pair(method, backbone):
    """Methods with pretext tasks meet a backbone only in their shared heads, for which DefRec stands in."""
    covered = method in ("rs", "gast", "slt", "glrv") and backbone != "pointnet"
    return pytest.param(method, backbone, marks=[pytest.mark.slow] if covered else [])


@pytest.mark.parametrize(
    ("method", "backbone"), [*starmap(pair, product(Composer().options("method"), Composer().options("backbone")))]
)
def test_every_method_trains_every_parameter_of_every_backbone(train, gradients, method, backbone):
    train(*one_step(method), f"backbone={backbone}")
    assert gradients and not [name for name, finite in gradients.items() if not (finite and all(finite))]


@pytest.mark.parametrize("method", Composer().options("method"))
def test_every_method_runs_in_bfloat16(train, gradients, method):
    train(*one_step(method), "backbone=dgcnn", "trainer.precision=bf16-mixed")
    assert all(finite and all(finite) for finite in gradients.values())


@pytest.mark.parametrize(
    "variant",
    [
        "method=pdg method.part_contrast_weight=0 method.shape_contrast_weight=0",
        "method=pdg model.aggregation=max model.score=probability",
        "method=pdg model.aggregation=mean model.alignment=transport model.parts=16 model.part_size=256",
        "method=sug method.low.loss=hard method.high.loss=max_hard data.split.count=3 backbone.t_nets=true",
        "method=sug method.low.loss=contrastive method.low.tap=backbone5 method.high.tap=head3",
        "method=sug method.low.loss=none method.sample_weights=false method.class_weight_power=0",
        "method=sug backbone=dgcnn backbone.pooling=max_mean data.subset.by=geometric",
        "method=pointdan target=scan",
        "method=pointdan target=scan model.nodes=4 augment=rsmix head.norm=none",
        "method=metasets augment=pointwolf head.norm=layer method.tasks_per_step=1 trainer.max_epochs=1"
        " backbone.t_nets=true backbone.t_net_norm=batch backbone.t_net_start=random",
    ],
)
def test_variants_train(train, gradients, variant):
    train(*variant.split())
    assert all(finite and all(finite) for finite in gradients.values())


@pytest.fixture
def setup(tiny):
    def build(*overrides, groups=1):
        config = compose(tiny("head.dropout=[0,0]", *overrides))
        method = building.build_method(config, COUNTS, groups)
        method.trainer = Trainer(max_epochs=1, accelerator="cpu", logger=False, enable_checkpointing=False)
        method.trainer.optimizers = [torch.optim.Adam(method.parameters(), config["optimizer"]["lr"])]
        points, labels = normalise(torch.randn(8, 40, 3)), torch.randint(3, (8,))
        return method, make_batch(points, labels, method.augment, method.views, method.view_tasks())

    return build


def test_sug_adds_up_as_the_paper_says(setup):
    method, batch = setup("method=sug", groups=2)
    encoding = method.model.backbone(batch.points)
    _, high, logits = method.model.head.outputs(encoding.pooled[:, 0])
    low, labels = encoding.levels[2].features.amax(1), batch.labels.chunk(2)
    classification = (
        class_weights(COUNTS, 0.2)[batch.labels] * F.cross_entropy(logits, batch.labels, reduction="none")
    ).mean()
    geometric = soft_mmd(*low.chunk(2), *labels, inverse_distance_weights(ops.chamfer_distance(*batch.points.chunk(2))))
    semantic = soft_mmd(*high.chunk(2), *labels, inverse_distance_weights(symmetric_kl(*logits.chunk(2))))
    assert method.losses(batch)["loss"].item() == approx((classification + 0.5 * (geometric + semantic)).item())


def test_sug_only_classifies_at_first_and_never_chooses_such_an_epoch(train, tmp_path):
    results = train("method=sug", "method.warmup=0.5", "trainer.max_epochs=4", output_dir=tmp_path)
    assert ["alignment" in row for row in read_metrics(tmp_path)] == [False, False, True, True]
    assert results["selection"]["epoch"] > 2


def test_pdg_adds_up_as_the_paper_says(setup):
    method, batch = setup("method=pdg")
    torch.manual_seed(0)
    parts = method.model.parts(batch.points, method.centres(batch))
    expected = 0.01 * info_nce(parts.shape, batch.labels, 0.07)
    expected += 0.01 * info_nce(method.projection(parts.features.flatten(0, 1)), torch.arange(64).repeat(2), 0.07)
    for logits, part_logits in zip(method.model.head(parts.shape).chunk(2), parts.logits.chunk(2), strict=True):
        expected += F.cross_entropy(logits, batch.labels[:8])
        expected += 0.05 * F.cross_entropy(part_logits.mT, batch.labels[:8, None].expand(-1, 8))
    torch.manual_seed(0)
    assert method.losses(batch)["loss"].item() == approx(expected.item(), rel=1e-5)


def test_pdg_parts_follow_their_formulas(setup):
    method, batch = setup("method=pdg")
    model = method.model.eval()
    parts = model.parts(batch.points)
    pooled = textbook(model.backbone)(batch.points, parts.members).pooled
    features = (pooled @ model.templates.T / 32**0.5).softmax(2) @ model.templates
    torch.testing.assert_close(parts.features, features)
    torch.testing.assert_close(parts.shape, (parts.logits.amax(2, keepdim=True).sigmoid() * features).amax(1))
    assert (parts.members.sum(2) == 20).all()


def test_pdg_centres_are_the_same_places_in_both_views(setup):
    method, batch = setup("method=pdg")
    first, second = ((method.centres(batch) - batch.pose.shift) @ batch.pose.matrix.inverse()).chunk(2)
    torch.testing.assert_close(first, second, atol=1e-5, rtol=0)
    assert (first[:, :, None] - batch.unposed[:8, None]).norm(dim=-1).amin(2).max() < 1e-5


def test_transport_has_uniform_marginals():
    plan = transport_plan(torch.randn(2, 8, 32, generator=torch.Generator().manual_seed(0)))
    torch.testing.assert_close(plan.sum(2), torch.ones(2, 8))
    torch.testing.assert_close(plan.sum(1), torch.full((2, 32), 8 / 32), atol=1e-3, rtol=0)


def test_metasets_gradient_is_second_order(setup):
    """Against a finite difference, which a first-order shortcut would miss."""
    method, batch = setup("method=metasets", "method.inner_lr_scale=10")
    method.double()
    bias = method.model.head.classes.bias

    def loss(shift):
        bias.data[0] += shift
        value = method.adapted_loss(batch.points[:8].double(), batch.labels[:8])
        bias.data[0] -= shift
        return value

    (gradient,) = torch.autograd.grad(loss(0), bias)
    assert gradient[0].item() == approx((loss(1e-3) - loss(-1e-3)).item() / 2e-3, abs=5e-4)


def test_metasets_draws_one_task_a_view_by_its_chances(setup):
    method, _ = setup("method=metasets")
    method.task_chances = torch.tensor([0.75, 0, 0, 0.25, *[0] * 6])
    drawn = torch.cat([method.view_tasks() for _ in range(500)])
    assert (torch.bincount(drawn) / len(drawn)).tolist() == approx([0.75, 0, 0, 0.25], abs=0.04)
