import math

import pytest
import torch
import torch.nn.functional as F

from pointdg.config.compose import compose
from pointdg.specs import build
from pointdg.transforms.camera import Camera, close_gaps

IDEAL = {"truncation": 0, "occluder": 0, "grazing_chance": 0, "ripple": 0, "noise": 0, "roughness": 0}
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
    offsets = [scanner()(spheres, torch.full((8,), views)).mean(1).norm(dim=-1).mean() for views in (1, 3)]
    assert offsets[0] > offsets[1]
    assert torch.equal(scanner()(spheres, torch.zeros(8, dtype=torch.long)), spheres)


def test_the_camera_looks_into_the_open_side(spheres):
    bowls = torch.cat([spheres[..., :1].abs(), spheres[..., 1:]], -1)
    assert (Camera.at(scanner()._azimuth(bowls), torch.zeros(8), torch.ones(8)).axes[:, 0, 1] > -0.2).all()
