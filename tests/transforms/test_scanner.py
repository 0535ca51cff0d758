import math

import pytest
import torch
import torch.nn.functional as F

from pointdg.config.compose import compose
from pointdg.specs import build
from pointdg.transforms.camera import Camera, close_gaps

IDEAL = {"truncation": 0, "occluder": 0, "grazing_chance": 0, "ripple": 0, "noise": 0, "roughness": 0}
IDEAL |= {"blotch_chance": 0, "hiding_chance": 0, "streak_chance": 0, "thinning_chance": 0, "room": None}
IDEAL["resolution"] = 14  # A sphere has more surface than any furniture.


def scanner(**changes):
    return build(compose(["augment=virtual_scan"])["augment"]["corruption"] | IDEAL | changes)


@pytest.fixture(params=range(3))
def spheres(request):
    torch.manual_seed(request.param)
    return 0.9 * F.normalize(torch.randn(8, 4000, 3), dim=-1)


def test_a_point_returns_from_its_pixel():
    camera = Camera.at(torch.tensor([1.0]), torch.tensor([0.5]), torch.tensor([3.0]))
    point = torch.tensor([[[0.3, -0.5, 0.4]]])
    depth = camera.render(point, 200)
    ((_, row, column),) = depth.isfinite().nonzero()
    across, upward = ((index.view(1, 1) + 0.5) / 100 - 1 for index in (column, row))
    torch.testing.assert_close(camera.unproject(across, upward, depth[:, row, column][None]), point, atol=0.01, rtol=0)


def test_closing_fills_a_hole_and_keeps_the_outline():
    depth = torch.full((1, 9, 9), torch.inf)
    depth[:, 2:7, 2:7] = 2
    holed = depth.clone()
    holed[:, 4, 4] = torch.inf
    assert torch.equal(close_gaps(holed), depth)


def test_one_view_records_the_near_surface_from_above(spheres):
    scans = scanner(elevation=[30, 30], distance=[4, 4])(spheres, torch.ones(8, dtype=torch.long))
    assert (scans.norm(dim=-1) - 0.9).abs().mean() < 0.05
    towards_camera = F.normalize(scans.mean(1), dim=-1)
    assert towards_camera[:, 2].tolist() == pytest.approx([math.sin(math.radians(30))] * 8, abs=0.1)
    assert ((scans @ towards_camera[..., None]) > 0).float().mean() > 0.98


def test_more_views_cover_more_and_none_covers_all(spheres):
    offsets = [
        scanner(views=[0, 1, 0, 1])(spheres, torch.full((8,), views)).mean(1).norm(dim=-1).mean() for views in (1, 3)
    ]
    assert offsets[0] > offsets[1]
    assert torch.equal(scanner()(spheres, torch.zeros(8, dtype=torch.long)), spheres)


def test_the_camera_looks_into_the_open_side(spheres):
    bowls = torch.cat([spheres[..., :1].abs(), spheres[..., 1:]], -1)
    assert (Camera.at(scanner()._azimuth(bowls), torch.zeros(8), torch.ones(8)).axes[:, 0, 1] > -0.2).all()


def room(**changes):
    quiet = {"chance": 0, "hole_chance": 0, "surroundings_chance": 0}
    return build(compose(["augment=virtual_scan"])["augment"]["corruption"]["room"] | quiet | changes)


def test_a_room_scan_has_no_inside_and_no_underside(spheres):
    nested = torch.cat([spheres[:, :3000] / 1.5, spheres[:, 3000:] / 4], 1)
    points, kept = room(chance=1, cameras=[6, 6], elevation=[50, 50])(nested)
    height = points[:, :3000, 2]
    assert torch.equal(points, nested) and kept[:, 3000:].float().mean() < 0.05
    assert kept[:, :3000][height > 0.3].float().mean() > 0.95 and kept[:, :3000][height < -0.5].float().mean() < 0.1


def test_a_room_scans_holes_are_patches(spheres):
    _, kept = room(hole_chance=1)(spheres := spheres[:, :1500])
    neighbour = torch.cdist(spheres, spheres).topk(2, largest=False).indices[..., 1]
    assert 0.5 < kept.float().mean() < 0.95 and (kept == kept.gather(1, neighbour)).float().mean() > 0.95


def test_surroundings_lie_on_the_floor_or_a_wall(spheres):
    points, _ = room(surroundings_chance=1)(spheres)
    moved = (points != spheres).any(2)
    on_a_side = (points == spheres.amin(1, keepdim=True)) | (points == spheres.amax(1, keepdim=True))
    assert 0 < moved.float().mean() < 0.3 and on_a_side.any(2)[moved].all()


def test_thinning_keeps_from_a_few_of_the_points_to_nearly_all(spheres):
    clouds = spheres[:, :1024].repeat(8, 1, 1)
    thinned = scanner(thinning_chance=1)(clouds, torch.zeros(64, dtype=torch.long))
    counts = [len(cloud.unique(dim=0)) for cloud in thinned]
    assert 90 < min(counts) < 200 and max(counts) > 600 and torch.isin(thinned, clouds).all()


def test_a_scan_from_a_dense_sample_is_truer_to_the_surface(spheres):
    sensor, views = scanner(resolution=28), torch.ones(8, dtype=torch.long)
    dense, sparse = sensor.from_dense(spheres, views, 128), sensor(spheres[:, :128], views)
    assert dense.shape == sparse.shape
    assert (dense.norm(dim=2) - 0.9).abs().median() < 0.6 * (sparse.norm(dim=2) - 0.9).abs().median()


@pytest.mark.parametrize("flattening", [[1, 1, 1], [1, 1, 0], [0, 0, 1], [0, 0, 0]])
def test_the_default_scans_of_any_shape_are_finite(spheres, flattening):
    augment = build(compose(["augment=virtual_scan"])["augment"])
    assert augment(spheres[:, :300].repeat(8, 1, 1) * torch.tensor(flattening)).isfinite().all()
