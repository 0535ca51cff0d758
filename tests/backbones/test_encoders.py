"""PointNet and DGCNN as wholes, against their textbook twins."""

import pytest
import torch

from benchmarks.textbook import textbook
from pointdg.backbones.base import Backbone
from pointdg.backbones.dgcnn import DGCNN
from pointdg.backbones.pointnet import PointNet


@pytest.mark.parametrize(
    "build",
    [
        lambda: PointNet(width=96, t_nets=True),
        lambda: DGCNN([16, 24], width=96, k=7),
        lambda: DGCNN([16], width=96, k=99, pooling="max_mean"),
    ],
)
def test_pooled_parts_and_gradients_match_textbook(build):
    torch.manual_seed(0)
    model, points, parts = build(), torch.randn(4, 77, 3), torch.rand(4, 3, 77) < 0.5
    twin, direction = textbook(model).double(), torch.randn(4, 3, 96)
    actual = model(points, parts).pooled
    expected = Backbone.forward(twin, points.double(), parts).pooled  # In the given order of the points.
    torch.testing.assert_close(actual, expected.float(), rtol=1e-4, atol=1e-4)
    ((actual + expected) * direction).sum().backward()
    for fast, plain in zip(model.parameters(), twin.parameters(), strict=True):
        assert (fast.grad - plain.grad).abs().max() <= 1e-4 * plain.grad.abs().max().clamp(min=1)
