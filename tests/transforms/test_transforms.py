"""Seeded properties of the augmentations."""

import math

import pytest
import torch
from pytest import approx

from pointdg.config.compose import Composer, compose
from pointdg.specs import build
from pointdg.transforms import corruptions, graded
from pointdg.transforms.pose import Pose, normalise, rotation
from pointdg.transforms.sampling import refill


@pytest.fixture(params=range(3))
def clouds(request):
    torch.manual_seed(request.param)
    return normalise(torch.randn(20, 100 + 207 * request.param, 3))


def augmentation(name):
    return build(compose([f"augment={name}"])["augment"])


def distinct(cloud):
    return {tuple(point) for point in cloud.tolist()}


@pytest.mark.parametrize("name", Composer().options("augment"))
def test_augmentations_are_seeded_keep_the_shape_and_report_their_pose(name, clouds):
    augment, before = augmentation(name), clouds.clone()
    torch.manual_seed(1)
    views = augment.views(clouds)
    torch.manual_seed(1)
    assert torch.equal(views.points, augment(clouds)) and torch.equal(clouds, before)
    assert views.points.shape == clouds.shape and views.points.norm(dim=-1).max() < 2
    assert (views.pose(views.unposed) - views.points).abs().max() <= 0.0501
    assert augment(torch.zeros(8, 5, 3)).isfinite().all()


def test_refill_keeps_every_survivor_and_nothing_else(clouds):
    keep = torch.rand(clouds.shape[:2]) < torch.rand(len(clouds), 1)
    keep[0] = False
    filled = refill(clouds, keep)
    assert torch.equal(filled[0], clouds[0])
    for cloud, kept, result in zip(clouds, keep, filled, strict=True):
        assert not kept.any() or distinct(result) == distinct(cloud[kept])


def test_metasets_tasks_keep_real_points_only(clouds):
    tasks = torch.arange(20) % 10
    results = augmentation("metasets").corruption(clouds, tasks)
    size = clouds.shape[1]
    for task, cloud, result in zip(tasks.tolist(), clouds, results, strict=True):
        assert distinct(result) <= distinct(cloud)
        exact = {0: size, 4: size - int(0.24 * size), 5: size - int(0.36 * size), 6: size - int(0.45 * size)}
        assert len(distinct(result)) == exact.get(task, len(distinct(result)))
        assert task not in (1, 2, 3) or len(distinct(result)) < 0.6 * size


def test_thinning_follows_its_formula():
    torch.manual_seed(0)
    kept = corruptions.thinned(torch.zeros(2, 20_000, 3), torch.tensor([1.3, 1.6])).float().mean(1)
    assert kept.tolist() == approx([0.35, 0.2], abs=0.01)


def test_a_hole_is_one_piece():
    line = torch.linspace(-1, 1, 100)[None, :, None].expand(30, -1, 3) ** 3
    dropped = (~corruptions.holed(line, torch.full((30,), 0.3))).nonzero()[:, 1].view(30, -1)
    assert (dropped.diff() == 1).all()


def test_occlusion_keeps_one_point_a_pixel(clouds):
    kept = corruptions.unoccluded(clouds, torch.full((20,), 4.0), 10).sum(1)
    assert kept.min() >= 4 and kept.max() <= 16


def test_a_turn_keeps_heights_and_distances(clouds):
    turned = Pose().sample(clouds)(clouds)
    torch.testing.assert_close(turned[..., 2], clouds[..., 2])
    torch.testing.assert_close(turned.norm(dim=-1), clouds.norm(dim=-1))
    assert (torch.tensor([1.0, 0, 0]) @ rotation(torch.tensor([math.pi / 2]), 2))[0].tolist() == approx(
        [0, 1, 0], abs=1e-6
    )


def test_a_renormalising_pose_ends_in_the_unit_ball(clouds):
    posed = Pose(stretch=2, mirror=True, renormalise=True).sample(3 * clouds + 1)(3 * clouds + 1)
    torch.testing.assert_close(posed, normalise(posed))


def test_graded_corruptions_have_their_stated_strength(clouds):
    size = clouds.shape[1]
    for corrupt in (graded.occlude, graded.thin):
        assert len(distinct(corrupt(clouds, 0.75)[0])) == approx(size / 4, abs=1)
    assert (graded.add_noise(clouds, 0.03) - clouds).std().item() == approx(0.03, rel=0.05)
    up = torch.tensor([0.0, 0, 1]).expand(4, 1, 3)
    assert graded.tilt(up, 60)[:, 0, 2].tolist() == approx([0.5] * 4, abs=1e-5)
