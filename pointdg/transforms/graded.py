"""Corruptions at stated strengths, for robustness tables."""

import math
from collections.abc import Callable

import torch
from torch import Tensor

from pointdg.transforms import pointcloud_c
from pointdg.transforms.pose import rotation
from pointdg.transforms.sampling import random_directions, refill, uniform

Corrupt = Callable[[Tensor, float], Tensor]


def _without_lowest(points: Tensor, scores: Tensor, share: float) -> Tensor:
    return refill(points, scores >= scores.quantile(share, dim=1, keepdim=True))


def occlude(points: Tensor, share: float) -> Tensor:
    """Cut that share of the points off with a random plane."""
    return _without_lowest(points, (points * random_directions(points)[:, None]).sum(-1), share)


def thin(points: Tensor, share: float) -> Tensor:
    """Lose that share of the points at random."""
    return _without_lowest(points, torch.rand_like(points[..., 0]), share)


def add_noise(points: Tensor, deviation: float) -> Tensor:
    return points + deviation * torch.randn_like(points)


def tilt(points: Tensor, degrees: float) -> Tensor:
    """Lean by that angle in a random direction."""
    heading = rotation(uniform(points, 0, 2 * math.pi), 2)
    return points @ (heading @ rotation(points.new_full((1,), math.radians(degrees)), 0) @ heading.mT)


# Those whose clouds are to fill the unit ball again, unless they have a real size.
RENORMALISED = {"occlusion", "density", "noise", "tilt", "scale"}
# PointCloud-C's seven come last.
GRADED: dict[str, tuple[Corrupt, tuple[float, ...]]] = {
    "occlusion": (occlude, (0.25, 0.5, 0.75)),
    "density": (thin, (0.5, 0.8, 0.95)),
    "noise": (add_noise, (0.01, 0.03, 0.06)),
    "tilt": (tilt, (10, 20, 40)),
    "scale": (pointcloud_c.scale, (1.6, 1.7, 1.8, 1.9, 2)),
    "jitter": (add_noise, (0.01, 0.02, 0.03, 0.04, 0.05)),
    "rotate": (pointcloud_c.rotate, (6, 12, 18, 24, 30)),
    "drop_global": (pointcloud_c.drop_global, (0.25, 0.375, 0.5, 0.625, 0.75)),
    "drop_local": (pointcloud_c.drop_local, (100, 200, 300, 400, 500)),
    "add_global": (pointcloud_c.add_global, (10, 20, 30, 40, 50)),
    "add_local": (pointcloud_c.add_local, (100, 200, 300, 400, 500)),
}
