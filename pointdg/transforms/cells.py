"""Changes to a cloud by the 3 x 3 x 3 cells of the cube around the unit ball, from which pretext tasks are made."""

from typing import NamedTuple

import torch
from torch import Tensor

from pointdg.transforms.sampling import random_directions, uniform

SIDE = 3
CELLS = SIDE**3


class Region(NamedTuple):
    """One `cell` (B, 1) of each cloud, and the mask (B, N) of its `members`."""

    cell: Tensor
    members: Tensor


def cells_of(points: Tensor) -> Tensor:
    """(B, N). A point outside the cube belongs to the nearest cell."""
    x, y, z = ((points + 1) * SIDE / 2).long().clamp(0, SIDE - 1).unbind(-1)
    return (x * SIDE + y) * SIDE + z


def centres_of(cells: Tensor) -> Tensor:
    """(..., 3), of cells (...)."""
    return (torch.stack([cells // SIDE**2, cells // SIDE % SIDE, cells % SIDE], -1) + 0.5) * 2 / SIDE - 1


def random_region(points: Tensor, least_share: float) -> Region:
    """Any cell that holds that share of the points, or else the fullest."""
    cells = cells_of(points)
    counts = points.new_zeros(len(points), CELLS).scatter_add_(1, cells, torch.ones_like(points[..., 0]))
    eligible = counts >= counts.amax(1, keepdim=True).clamp(max=max(1, least_share * points.shape[1]))
    cell = torch.rand_like(counts).where(eligible, -1).argmax(1, keepdim=True)
    return Region(cell, cells == cell)


def rearranged(points: Tensor) -> Tensor:
    """With the cells of each cloud in a random order."""
    cells = cells_of(points)
    return points - centres_of(cells) + centres_of(uniform(points, 0, 1, CELLS).argsort().gather(1, cells))


def scattered(points: Tensor, region: Region, variance: float) -> Tensor:
    """With the region's points drawn anew, from a Gaussian at the centre of its cell."""
    drawn = centres_of(region.cell) + variance**0.5 * torch.randn_like(points)
    return drawn.where(region.members[..., None], points)


def flattened(points: Tensor, region: Region) -> Tensor:
    """With the region's points pressed onto a random plane through their centroid."""
    members, normal = region.members[..., None], random_directions(points)[:, None]
    heights = (points * normal).sum(2, keepdim=True)
    level = (heights * members).sum(1, keepdim=True) / members.sum(1, keepdim=True)
    return points - (heights - level) * members * normal
