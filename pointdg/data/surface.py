"""Points on a mesh."""

import numpy as np

from pointdg.errors import UserError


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
