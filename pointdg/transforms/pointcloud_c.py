"""The corruptions of PointCloud-C (Ren et al., ICML 2022), but for jitter. Lost or added points change the count.

A number of points is for a cloud of 1024, and is scaled for other clouds.
"""

import math

import torch
from torch import Tensor

from pointdg import ops
from pointdg.transforms.pose import euler_rotation
from pointdg.transforms.sampling import refill, squared_distances, uniform

_STATED_POINTS = 1024
_MOST_CLUSTERS = 7


def scale(points: Tensor, factor: float) -> Tensor:
    """Each axis by up to that factor either way."""
    return points * uniform(points, 1 / factor, factor, 1, 3)


def rotate(points: Tensor, degrees: float) -> Tensor:
    """About z, then y, then x, each by up to that angle either way."""
    return points @ euler_rotation(uniform(points, -1, 1, 3) * math.radians(degrees)).mT


def drop_global(points: Tensor, share: float) -> Tensor:
    kept = max(1, int(points.shape[1] * (1 - share)))
    return ops.gather_rows(points, _random_order(points)[:, :kept])


def drop_local(points: Tensor, count: float) -> Tensor:
    """Cluster by cluster, lose the points that are nearest to a random one of those left."""
    clusters, keep = _clusters(points, count), torch.ones_like(points[..., 0], dtype=torch.bool)
    for cluster in range(_MOST_CLUSTERS):
        centre = ops.gather_rows(points, torch.rand_like(points[..., 0]).where(keep, -1).argmax(1, keepdim=True))
        ranks = squared_distances(points, centre[:, 0]).where(keep, torch.inf).argsort().argsort()
        keep &= ranks >= (clusters == cluster).sum(1, keepdim=True)
    return refill(points, keep, points.shape[1] - clusters.shape[1])


def add_global(points: Tensor, count: float) -> Tensor:
    """Add points from anywhere in the unit ball."""
    count = _scaled(points, count)
    directions = torch.nn.functional.normalize(points.new_empty(len(points), count, 3).normal_(), dim=2)
    return torch.cat([points, directions * uniform(points, 0, 1, count, 1) ** (1 / 3)], 1)


def add_local(points: Tensor, count: float) -> Tensor:
    """Add Gaussian clusters around random points. What falls outside the unit ball is reflected into it."""
    clusters = _clusters(points, count)
    centres = ops.gather_rows(points, _random_order(points).gather(1, clusters % points.shape[1]))
    deviations = uniform(points, 0.075, 0.125, _MOST_CLUSTERS).gather(1, clusters)
    added = centres + deviations[..., None] * torch.randn_like(centres)
    return torch.cat([points, added / added.square().sum(2, keepdim=True).clamp(min=1)], 1)


def _scaled(points: Tensor, count: float) -> int:
    return max(1, round(count * points.shape[1] / _STATED_POINTS))


def _random_order(points: Tensor) -> Tensor:
    return torch.rand_like(points[..., 0]).argsort()


def _clusters(points: Tensor, count: float) -> Tensor:
    """(B, scaled count): the cluster of each of so many points, out of a random number of clusters."""
    available = torch.randint(1, _MOST_CLUSTERS + 1, (len(points), 1), device=points.device)
    return (uniform(points, 0, 1, _scaled(points, count)) * available).long()
