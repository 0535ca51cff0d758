"""The methods that adapt by pretext tasks and self-training, and mixed labels under any method."""

import math

import pytest
import torch
from pytest import approx

import pointdg
from pointdg.backbones.base import Encoding, Level
from pointdg.backbones.dgcnn import DGCNN
from pointdg.config.compose import Composer
from pointdg.data.batches import make_batch
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.methods.base import Method
from pointdg.methods.pretext import scored_points
from pointdg.methods.pseudo_labels import source_votes
from pointdg.methods.slt import surface_distances
from pointdg.models.point_head import PointHead
from pointdg.runs import read_metrics
from pointdg.training.building import build_method
from pointdg.transforms.pose import normalise, rotation

COMPOSE = Composer()
TWO_STAGES = ("target=scan", "trainer.max_epochs=4", "method.second_stage=0.5")


@pytest.fixture
def setup(tiny):
    def build(*overrides):
        torch.manual_seed(0)
        method = build_method(COMPOSE(tiny("target=scan", *overrides)), torch.ones(3), 2)
        labels = torch.tensor([0, 1, 2, 1, -1, -1, -1, -1])
        return method, make_batch(normalise(torch.randn(8, 40, 3)), labels, method.augment, 1, None)

    return build


def test_defrec_adds_up_as_its_code_does_and_a_weight_of_zero_leaves_a_task_out(setup):
    method, batch = setup("method=defrec")
    losses = method.losses(batch)
    assert losses["loss"].item() == approx((0.8 * losses["classification"] + 4 * losses["reconstruction"]).item())
    method.weights["reconstruction"], method.pcm = 0, False
    losses = method.eval().losses(batch)
    plain = method.cross_entropy(method(batch.points[:4]), batch.labels[:4])
    assert [*losses] == ["loss", "classification"] and losses["loss"].item() == approx(0.8 * plain.item())
    losses["loss"].backward()
    assert all(parameter.grad is not None for parameter in method.parameters()), "DDP would hang"


def test_each_of_gasts_rotation_heads_gets_its_own_label(setup):
    method, _ = setup("method=gast")
    marker = torch.tensor([1.0, 2, 3])
    task = method.pretexts(*marker.expand(2, 16, 40, 3))["rotation"]
    turns = torch.arange(4) * math.pi / 2
    images = torch.stack([marker @ rotation(turns, axis) for axis in (0, 1)], 1)
    seen = ((task.points[:, :, None, None] - images).norm(dim=4) < 1e-4).any(1)
    # No turn looks the same about both axes, so it counts only where no other is seen.
    logits = (seen * torch.tensor([20.0, 40, 40, 40])[:, None]).flatten(1)
    method.heads["rotation"] = torch.nn.Identity()
    assert task.loss(Encoding([], logits[:, None])) < 1e-3
    assert task.loss(Encoding([], logits.roll(1, 0)[:, None])) > 1


def test_a_point_head_finds_its_points_in_any_order():
    torch.manual_seed(0)
    backbone, points = DGCNN([8, 8], 16, k=4).eval(), torch.randn(2, 30, 3)
    head, encoding = PointHead(backbone, 5).eval(), backbone(points)
    backwards = [Level(*(each.flip(1) for each in level)) for level in encoding.levels]
    torch.testing.assert_close(head(encoding, points), head(encoding._replace(levels=backwards), points))
    mismatched = [level._replace(features=level.features.flip(1)) for level in encoding.levels]
    assert not torch.allclose(head(encoding, points), head(encoding._replace(levels=mismatched), points))


def test_scored_points_stay_paired_and_within_their_region():
    points = torch.randn(3, 40, 3, generator=torch.Generator().manual_seed(0))
    original, changed = scored_points(points, 2 * points, points[..., 0] > 0.5)
    assert original.shape == (3, 10, 3) and torch.equal(changed, 2 * original) and (original[..., 0] > 0.5).all()


def test_the_gaps_between_points_count_as_surface():
    ring = torch.tensor([1.0, 0, 0]) @ rotation(torch.arange(60) * math.pi / 30, 2)
    between = (ring[0] + ring[1]) / 2
    distances = surface_distances(torch.stack([between, torch.zeros(3)])[None], ring[None])
    assert distances.flatten().tolist() == approx([0, 1 - math.pi / 30 * 2**0.5 / 2], abs=1e-3)


def test_the_nearest_source_objects_vote_whatever_the_offset_between_the_domains():
    source = torch.tensor([[1.0, 0], [1, 0.1], [1, -0.1], [-1, 0], [-1, 0.1], [-1, -0.1]])
    votes = source_votes(torch.tensor([[9.0, 5], [7, 5]]), source, torch.eye(2)[[0, 0, 1, 1, 1, 1]], 3)
    torch.testing.assert_close(votes, torch.tensor([[2 / 3, 1 / 3], [0, 1]]))


@pytest.mark.parametrize(("method", "pretext", "goes_on"), [("gast", "rotation", False), ("glrv", "scale", True)])
def test_the_second_stage_restarts_the_schedule_and_gives_the_model(train, tmp_path, method, pretext, goes_on):
    results = train(f"method={method}", *TWO_STAGES, "method.threshold=[1,0]", output_dir=tmp_path)
    rows = read_metrics(tmp_path)
    assert [row["lr"] for row in rows] == approx([1e-3, 5.05e-4] * 2)
    assert [row.get("trusted_share") for row in rows] == [None, None, approx(0, abs=0.5), 1]
    assert [pretext in row for row in rows] == [True, True, goes_on, goes_on]
    assert results["selection"]["epoch"] > 2 and results["setting"] == "adaptation"
    assert pointdg.load(tmp_path).predict(torch.randn(50, 3).numpy()).label in results["classes"]


def test_a_run_resumes_within_a_round_to_the_same_weights(train, tmp_path, monkeypatch):
    overrides = ("method=slt", "method.queries=8", *TWO_STAGES, "method.rounds=1", "method.threshold=[0,0]")
    overrides += ("selection=last", "optimizer.lr=0.03")
    train(*overrides, output_dir=tmp_path / "whole")

    def fail_in_the_last_epoch(method):
        if method.current_epoch == 3:
            raise InterruptedError

    with monkeypatch.context() as patch, pytest.raises(InterruptedError):
        patch.setattr(Method, "on_after_backward", fail_in_the_last_epoch)
        train(*overrides, output_dir=tmp_path / "resumed")
    train(*overrides, output_dir=tmp_path / "resumed")
    assert len({Checkpoint.read(tmp_path / name).weights_digest for name in ("whole", "resumed")}) == 1


@pytest.mark.parametrize(
    "choice", ["source_only", "dann target=scan", "self_training target=scan data.dense_points=null"]
)
def test_rsmix_reaches_the_loss_with_the_sources_labels_alone(train, monkeypatch, choice):
    seen, cross_entropy = [], Method.cross_entropy
    monkeypatch.setattr(Method, "cross_entropy", lambda *given: seen.append(given[2][:4]) or cross_entropy(*given))
    train(*f"method={choice}".split(), "augment=rsmix", "augment.chance=1", "trainer.max_epochs=1")
    shares = torch.cat(seen)
    assert shares.sum(1).tolist() == approx([1] * 8) and 0.5 <= shares.amax(1).min() < 1


@pytest.mark.parametrize(
    ("mistake", "hint"),
    [
        ("method=sug augment=rsmix", "SUG compares clouds.*another augment"),
        ("method=pdg augment=rsmix", "PDG compares clouds"),
        ("method=pointdan augment=rsmix", "PointDAN compares clouds"),
        ("augment=rsmix augment.chance=2", "from 0 to 1"),
        ("augment=pointwolf augment.corruption.reach=0", "above 0"),
        ("augment=metasets augment.corruption.occlusion_cells=grid", "pixels, strips, bands"),
        ("method=gast method.second_stage=1", "below 1"),
        ("method=gast method.threshold=0.8", "two numbers"),
        ("method=rs method.jigsaw_weight=-1", "jigsaw_weight must be at least 0"),
    ],
)
def test_what_cannot_be_honoured_is_refused(tiny, mistake, hint):
    with pytest.raises(UserError, match=hint):
        build_method(COMPOSE(tiny(*mistake.split())), torch.ones(3), 2)


def test_a_setting_of_t_nets_needs_them(train):
    with pytest.raises(UserError, match="t_nets=true"):
        train("backbone.t_net_norm=batch")
