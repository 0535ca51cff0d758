"""KPConv in padded slots against its textbook twin, which has no padding."""

import pytest
import torch

from benchmarks.textbook.kpconv import barycentres, thinned
from pointdg.backbones.kpconv import KPConv
from pointdg.errors import UserError
from pointdg.ops.padded import real_slots, voxel_barycentres
from tests.backbones.checks import BackboneChecks, clouds


class TestKPConv(BackboneChecks):
    full, parameters = KPConv, 5_053_088

    def small(self):
        return KPConv([8, 16, 24, 32], slots=[1024, 896], neighbours=12)

    def test_spare_slots_repeat_the_first(self, model):
        positions, features = model(clouds()).levels[-1]
        spare = ~real_slots(positions)
        assert spare.any(1).all()
        assert torch.equal(features[spare], features[:, :1].expand_as(features)[spare])

    def test_a_cloud_with_no_close_pair_is_still_seen(self):
        torch.manual_seed(0)
        lattice = torch.cartesian_prod(*[torch.arange(4.0)] * 3)  # The first radius is 0.2 for 64 points.
        pooled = self.small()(torch.stack([0.22 * lattice, 0.3 * lattice])).pooled
        assert (pooled[0] - pooled[1]).abs().max() > 0.1


@pytest.mark.parametrize("slots", [1, 7, 60])
@pytest.mark.parametrize("seed", range(4))
def test_barycentres_match_the_unpadded_ones(seed, slots):
    points, cell = clouds(3, 60, seed), 0.1 * 2**seed
    real = torch.arange(60) < torch.tensor([60, 33, 1])[:, None]
    positions = voxel_barycentres(points, real, cell, slots)
    for cloud, mask, found, kept in zip(points, real, positions, real_slots(positions), strict=True):
        torch.testing.assert_close(found[kept], thinned(barycentres(cloud[mask], cell), slots))


@pytest.mark.parametrize("scale", [1e-3, 1, 7])
def test_a_crowded_cell_has_its_exact_mean_in_any_order(scale):
    points, real = scale * (clouds(2, 8192) / 3 + torch.tensor([0.5, -0.5, 0.5])), torch.ones(2, 8192).bool()
    expected = ((points * 2**30).long().sum(1, keepdim=True) // 8192).float() / 2**30
    for ordered in (points, points.flip(1)):
        assert torch.equal(voxel_barycentres(ordered, real, 100, 1), expected)


@pytest.mark.parametrize("slots", [[512], [256, 512], [2048, 512], [512, 0]])
def test_bad_slots_are_refused(slots):
    with pytest.raises(UserError, match=r"backbone\.slots"):
        KPConv([8, 8, 8, 8], slots=slots)
