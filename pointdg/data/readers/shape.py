"""What every reader returns, and the limits that they share."""

from dataclasses import dataclass

import numpy as np

from pointdg.errors import UserError

MAX_FILE_BYTES = 512 << 20
MAX_POINTS = 20_000_000


@dataclass(frozen=True)
class Shape:
    """(N, 3) points; (F, 3) triangles if it is a mesh; the up axis if the file itself settles it."""

    points: np.ndarray
    faces: np.ndarray | None = None
    up: str | None = None

    def cloud(self, mesh_points: int) -> np.ndarray:
        if self.faces is None or not len(self.faces):
            return self.points
        return sample_surface(self.points, self.faces, mesh_points)


def sample_surface(vertices: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    """One seeded point from each of `count` equal shares of the area, in random order."""
    if faces.min() < 0 or faces.max() >= len(vertices):
        raise UserError("a face refers to a vertex that is not there, so the file is truncated or damaged")
    corner, second, third = (vertices[faces[:, index]].astype(np.float64) for index in range(3))
    edge_u, edge_v = second - corner, third - corner
    area = np.cumsum(np.linalg.norm(np.cross(edge_u, edge_v), axis=1))
    if not np.isfinite(area[-1]):
        raise UserError("the mesh has NaN or infinite vertices")
    if area[-1] == 0:
        raise UserError("the mesh has no surface area")
    random = np.random.default_rng(0)
    shares = (random.permutation(count) + random.random(count)) / count
    chosen = np.searchsorted(area, shares * area[-1], side="right")
    u, v = random.random((2, count, 1))
    outside = u + v > 1
    u, v = np.where(outside, 1 - u, u), np.where(outside, 1 - v, v)
    return corner[chosen] + u * edge_u[chosen] + v * edge_v[chosen]


def check_count(points: int) -> None:
    if points > MAX_POINTS:
        raise UserError(f"{points:,} points is over the limit of {MAX_POINTS:,}. Thin it out first")


def check_complete(found: int, declared: int, what: str = "points") -> None:
    if found < declared:
        raise UserError(f"truncated: it declares {declared:,} {what} but holds {found:,}. Export it again")
    if found > declared:
        raise UserError(f"it declares {declared:,} {what} but holds {found:,}. Correct the count")
