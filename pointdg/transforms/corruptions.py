"""MetaSets' three corruptions (Huang et al., CVPR 2021). Each marks the points to keep, at a strength (B)."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.errors import require_choice
from pointdg.transforms.pose import euler_rotation
from pointdg.transforms.sampling import random_directions, refill, squared_distances, uniform


def thinned(points: Tensor, gain: Tensor) -> Tensor:
    """Keeps p with probability 1 - gain |p - v| / 2, for a random v on the unit sphere."""
    distances = squared_distances(points, random_directions(points)).sqrt()
    return torch.rand_like(distances) < 1 - gain[:, None] * distances / 2


def holed(points: Tensor, share: Tensor) -> Tensor:
    """Drops the share of points nearest to a random one."""
    centre = ops.gather_rows(points, torch.randint(points.shape[1], (len(points), 1), device=points.device))
    distances = squared_distances(points, centre[:, 0])
    dropped = (share[:, None] * points.shape[1]).long()
    return distances >= distances.sort().values.gather(1, dropped)


def unoccluded(points: Tensor, grid: Tensor, largest_grid: int, cells: str = "pixels") -> Tensor:
    """Keeps the front point of each cell of a grid x grid image of the unit ball, from a random side.

    The papers' code rounds only after it has combined row and column. Its cells are thin slanted "strips", or where
    it adds the two, diagonal "bands" across the whole image.
    """
    view = points @ euler_rotation(uniform(points, 0, 2 * math.pi, 3))
    depth, place = view[..., 0], (view[..., 1:] + 1) * grid[:, None, None] / 2
    if cells == "pixels":
        row, column = place.long().clamp(0, largest_grid - 1).unbind(-1)
        cell = row * largest_grid + column
    else:
        row, column = place.clamp(0, largest_grid).unbind(-1)
        cell = (row * (grid[:, None] if cells == "strips" else 1) + column).long().clamp(max=largest_grid**2 - 1)
    return depth <= ops.z_buffer(cell, depth, largest_grid**2).gather(1, cell)


class Corruption(nn.Module):
    """A family of numbered tasks. Task 0 keeps the whole cloud, and no task moves it to another frame."""

    num_tasks: int

    def draw_tasks(self, points: Tensor) -> Tensor:
        return torch.randint(self.num_tasks, (len(points),), device=points.device)

    def from_dense(self, points: Tensor, tasks: Tensor, size: int) -> Tensor:
        """`size` points of each cloud, from more than that in random order. By default the rest go unused."""
        return self(points[:, :size], tasks)


class MetaSetsTasks(Corruption):
    """The identity, then a task for each density gain, each dropped share and each occlusion pixel size.

    `occlusion_cells` are those of `unoccluded`, by default "pixels".
    """

    kinds: Tensor
    strengths: Tensor

    def __init__(
        self,
        density: Sequence[float],
        dropping: Sequence[float],
        occlusion: Sequence[float],
        occlusion_cells: str | None = None,
    ) -> None:
        super().__init__()
        self.occlusion_cells = occlusion_cells or "pixels"
        require_choice("augment.corruption.occlusion_cells", self.occlusion_cells, ["pixels", "strips", "bands"])
        grids = [int(2 / pixel_size) for pixel_size in occlusion]
        families = [[0.0], density, dropping, grids]
        tasks = [(kind, float(strength)) for kind, family in enumerate(families) for strength in family]
        self.register_buffer("kinds", torch.tensor([kind for kind, _ in tasks]), persistent=False)
        self.register_buffer("strengths", torch.tensor([strength for _, strength in tasks]), persistent=False)
        self.num_tasks = len(tasks)
        self.largest_grid = max(grids, default=1)

    def forward(self, points: Tensor, tasks: Tensor) -> Tensor:
        # Every corruption runs on every cloud: picking out each one's clouds would make a GPU wait for the host.
        kind, strength = self.kinds[tasks], self.strengths[tasks]
        keep = thinned(points, strength * (kind == 1)) & holed(points, strength * (kind == 2))
        keep &= unoccluded(points, strength, self.largest_grid, self.occlusion_cells) | (kind != 3)[:, None]
        return refill(points, keep)


class Cut(Corruption):
    """Task 1 drops up to `share` of the points, beyond a plane at any angle."""

    num_tasks = 2

    def __init__(self, share: float) -> None:
        super().__init__()
        self.share = share

    def forward(self, points: Tensor, tasks: Tensor) -> Tensor:
        along = (points @ random_directions(points)[..., None])[..., 0]
        dropped = (uniform(points, 0, self.share, 1) * tasks[:, None] * (points.shape[1] - 1)).long()
        return refill(points, along >= along.sort().values.gather(1, dropped.clamp(0, points.shape[1] - 1)))
