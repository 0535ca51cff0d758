"""Points on a mesh."""

from typing import NamedTuple

import numpy as np

from pointdg.data.scans import DIRECTION
from pointdg.errors import UserError


class Surface(NamedTuple):
    """Triangles by their `corners` (3 axes, 3 corners, F), with their areas (F)."""

    corners: np.ndarray
    areas: np.ndarray

    @classmethod
    def of(cls, vertices: np.ndarray, faces: np.ndarray) -> "Surface":
        if faces.min() < 0 or faces.max() >= len(vertices):
            raise UserError("a face refers to a vertex that is not there, so the file is truncated or damaged")
        corners = vertices.T.astype(np.float64, order="C").take(faces.T, axis=1)
        with np.errstate(invalid="ignore", over="ignore"):
            (ux, uy, uz), (vx, vy, vz) = corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]
            areas = np.sqrt((uy * vz - uz * vy) ** 2 + (uz * vx - ux * vz) ** 2 + (ux * vy - uy * vx) ** 2) / 2
        if not np.isfinite(areas.sum()):
            raise UserError("the mesh has NaN or infinite vertices")
        if not areas.any():
            raise UserError("the mesh has no surface area")
        return cls(corners, areas)

    def sample(self, count: int) -> np.ndarray:
        """One seeded point from each of `count` equal shares of the area, whatever the order of faces and corners."""
        along = np.tensordot(DIRECTION, self.corners, 1)
        order = along.sum(axis=0).argsort()
        totals, random = self.areas[order].cumsum(), np.random.default_rng(0)
        shares = (random.permutation(count) + random.random(count)) / count
        chosen = order[np.searchsorted(totals, shares * totals[-1], side="right")]
        first, second, third = self.corners[:, along[:, chosen].argsort(axis=0), chosen].swapaxes(0, 1)
        u, v = random.random((2, count))
        outside = u + v > 1
        u, v = np.where(outside, 1 - u, u), np.where(outside, 1 - v, v)
        return (first + u * (second - first) + v * (third - first)).T


def sample_surface(vertices: np.ndarray, faces: np.ndarray, count: int) -> np.ndarray:
    return Surface.of(vertices, faces).sample(count)
