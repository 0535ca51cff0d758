"""Seeded properties of the transforms that mix, bend, rearrange or spoil clouds."""

import pytest
import torch
from pytest import approx

from pointdg.transforms import cells, corruptions, graded, pointcloud_c
from pointdg.transforms.mixing import RSMix, joined, point_mixup
from pointdg.transforms.pointwolf import PointWOLF
from pointdg.transforms.pose import Pose, normalise


@pytest.fixture(params=range(3))
def clouds(request):
    torch.manual_seed(request.param)
    return normalise(torch.rand(12, 64 << request.param, 3))


def among(points, others):
    """(B, N): which of the points are also in the other cloud of the same row."""
    return (points[:, :, None] == others[:, None]).all(3).any(2)


def test_joining_takes_the_stated_share_and_no_point_twice(clouds):
    others = clouds.roll(1, 0)
    mixed, share = joined(clouds, others)
    torch.testing.assert_close(among(mixed, clouds).float().mean(1, keepdim=True), share)
    assert (among(mixed, clouds) ^ among(mixed, others)).all() and share.std() > 0.1
    assert all(len(cloud.unique(dim=0)) == len(cloud) for cloud in mixed)


def test_pcm_labels_a_cloud_by_the_points_that_it_has_of_each(clouds):
    mixed, shares = point_mixup(clouds, torch.eye(12))
    owned = torch.stack([among(mixed, cloud.expand_as(clouds)).float().mean(1) for cloud in clouds], 1)
    torch.testing.assert_close(shares, owned)


def test_rsmix_swaps_a_rigid_piece_and_its_share_of_the_label(clouds):
    # Each cloud lies in a plane of its own slope, which tells whose piece was brought in.
    slopes = torch.arange(12.0) / 12
    clouds[..., 2] = clouds[..., 0] * slopes[:, None]
    mixed, shares = RSMix(chance=1, largest_share=0.25, pose=Pose()).mix(clouds, torch.eye(12))
    assert shares.diag().min() == 0.75 and shares.sum(1).tolist() == approx([1] * 12)
    for row, partner in (shares - shares.diag().diag()).nonzero().tolist():
        heights = mixed[row, :, 2] - slopes[partner] * mixed[row, :, 0]
        in_one_plane = ((heights[:, None] - heights).abs() < 1e-6).float().mean(1).max()
        assert in_one_plane.item() == approx(shares[row, partner].item(), abs=0.02)
    untouched, shares = RSMix(chance=0, pose=Pose()).mix(clouds, torch.eye(12))
    assert among(untouched, clouds).all() and torch.equal(shares, torch.eye(12))


def test_pointwolf_is_affine_with_one_anchor_and_bends_with_several(clouds):
    def bending(anchors):
        bent = PointWOLF(anchors, 0.5, 10, 3, 0.25)(clouds, torch.ones(12))
        torch.testing.assert_close(bent, normalise(bent))
        inputs = torch.nn.functional.pad(clouds, (0, 1), value=1)
        return (inputs @ torch.linalg.lstsq(inputs, bent).solution - bent).norm(dim=2).mean()

    assert bending(1) < 1e-5 and 0.01 < bending(4) < 0.2
    torch.testing.assert_close(PointWOLF(4, 0.5, 0, 1, 0)(clouds, torch.ones(12)), clouds)
    assert torch.equal(PointWOLF(4, 0.5, 10, 3, 0.25)(clouds, torch.zeros(12)), clouds)


def test_rearranging_moves_whole_cells_to_distinct_places(clouds):
    moved = cells.rearranged(clouds)
    before, after = cells.cells_of(clouds), cells.cells_of(moved)
    torch.testing.assert_close(moved - cells.centres_of(after), clouds - cells.centres_of(before))
    assert torch.equal(before[:, :, None] == before[:, None], after[:, :, None] == after[:, None])
    assert (before != after).float().mean() > 0.8
    assert cells.cells_of(cells.centres_of(torch.arange(27))).tolist() == [*range(27)]


def test_a_region_is_full_enough_and_alone_is_changed(clouds):
    region = cells.random_region(clouds, 0.05)
    assert region.members.float().mean(1).min() >= 0.05
    fullest = cells.random_region(clouds, 1).members.sum(1)
    assert fullest.tolist() == [each.bincount().max() for each in cells.cells_of(clouds)]
    collapsed, flat = cells.scattered(clouds, region, 0.001), cells.flattened(clouds, region)
    assert all(torch.equal((each != clouds).any(2), region.members) for each in (collapsed, flat))
    assert (collapsed - cells.centres_of(region.cell))[region.members].var().item() == approx(0.001, rel=0.3)
    for cloud, members in zip(flat, region.members, strict=True):
        assert torch.linalg.svdvals(cloud[members] - cloud[members].mean(0))[2] < 1e-5


def test_the_released_occlusions_keep_more_and_far_fewer_points_than_pixels():
    torch.manual_seed(0)
    sphere = torch.nn.functional.normalize(torch.randn(4, 2048, 3), dim=2)
    pixels, strips, bands = (
        corruptions.unoccluded(sphere, torch.full((4,), 57.0), 117, kind).sum(1)
        for kind in ("pixels", "strips", "bands")
    )
    # A ball's outline spans 57 times the square root of 2 bands.
    assert bands.tolist() == approx([81] * 4, abs=2)
    assert pixels.min() > 1200 and strips.float().mean() > pixels.float().mean()


@pytest.mark.parametrize("name", graded.GRADED)
def test_graded_corruptions_work_on_any_count_and_leave_their_input(name):
    corrupt, strengths = graded.GRADED[name]
    for points in (normalise(torch.randn(2, 3, 3)), normalise(torch.randn(2, 50, 3))):
        before = points.clone()
        for strength in strengths:
            spoilt = corrupt(points, strength)
            assert spoilt.isfinite().all() and spoilt.shape[1] and torch.equal(points, before)


def test_pointcloud_c_drops_and_adds_the_stated_counts(clouds):
    size = clouds.shape[1]
    for left in (pointcloud_c.drop_global(clouds, 0.25), pointcloud_c.drop_local(clouds, 256)):
        assert among(left, clouds).all() and (among(clouds, left).sum(1) == left.shape[1]).all()
        assert left.shape[1] == 0.75 * size
    for more in (pointcloud_c.add_global(clouds, 256), pointcloud_c.add_local(clouds, 256)):
        assert torch.equal(more[:, :size], clouds) and more.shape[1] == 1.25 * size
        assert more.norm(dim=2).max() <= 1 + 1e-6


def test_pointcloud_c_is_local_or_global_as_stated():
    torch.manual_seed(0)
    line = torch.linspace(-0.5, 0.5, 256)[None, :, None] * torch.tensor([1.0, 0, 0]).expand(20, 1, 3)
    gaps = (pointcloud_c.drop_local(line, 400)[..., 0].diff() > 1.5 / 255).sum(1)
    assert 3 < gaps.max() <= 7
    assert pointcloud_c.add_local(line, 400)[:, 256:, 1:].std().item() == approx(0.1, abs=0.01)
    assert (pointcloud_c.add_global(line, 400)[:, 256:].norm(dim=2) < 0.5).float().mean() == approx(1 / 8, abs=0.03)
    axes = torch.eye(3).expand(200, 3, 3)
    factors = pointcloud_c.scale(axes, 2).sum(1)
    assert (factors.min().item(), factors.max().item()) == approx((0.5, 2), abs=0.02)
    assert pointcloud_c.rotate(axes, 30)[:, 2, 0].asin().rad2deg().abs().max() > 25
    assert pointcloud_c.rotate(axes, 6).diagonal(dim1=1, dim2=2).acos().rad2deg().max() < 6 * 2**0.5 + 0.1
