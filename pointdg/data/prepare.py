"""From raw points to the cloud that a network sees."""

from functools import lru_cache

import numpy as np

from pointdg.errors import UserError, require_choice

# Proper rotations that take each axis to +z, as (source axis, sign) for the new x, y and z.
TO_Z_UP = {
    "z": ([0, 1, 2], [1, 1, 1]),
    "y": ([0, 2, 1], [1, -1, 1]),
    "x": ([2, 1, 0], [-1, 1, 1]),
    "-z": ([0, 1, 2], [1, -1, -1]),
    "-y": ([0, 2, 1], [1, 1, -1]),
    "-x": ([2, 1, 0], [1, 1, -1]),
}


def up_axis(name: object) -> str:
    """The usual spelling of an up axis: "+Y" gives "y"."""
    axis = str(name).lower().removeprefix("+")
    require_choice("up axis", axis, TO_Z_UP)
    return axis


def prepare(points: np.ndarray, num_points: int, up: str = "z") -> np.ndarray:
    """(N, 3 or more) in any unit and place -> (num_points, 3) float32, z-up, centroid 0, largest norm 1.

    The choice of points depends only on how many there are, so a file's name or format cannot change it.
    """
    axes, signs = TO_Z_UP[up_axis(up)]
    points = np.asarray(points)
    if points.ndim != 2 or points.shape[1] < 3:
        raise UserError(f"expected N × 3 coordinates, found an array of shape {points.shape}")
    points = _without_holes(points[:, :3])
    if len(points) != num_points:
        points = points[_resampling(len(points), num_points)]
    points = np.multiply(points[:, axes], signs, dtype=np.float64, order="C")
    points -= points[0].copy()
    extent = np.abs(points).max()
    if not 0 < extent < np.inf:
        raise UserError("all points coincide, so there is no shape")
    points /= extent
    points -= points.mean(axis=0)
    spread = np.linalg.eigvalsh(points.T @ points)
    if num_points > 2 and spread[1] < 1e-10 * spread[2]:
        raise UserError("all points lie on one line, so there is no shape")
    return (points / np.sqrt(np.einsum("ij,ij->i", points, points).max())).astype(np.float32)


def _without_holes(points: np.ndarray) -> np.ndarray:
    if not len(points):
        raise UserError("there are no points")
    finite = np.isfinite(points)
    if not finite.all():
        points = points[finite.all(axis=1)]
        if not len(points):
            raise UserError("every point is NaN or infinite")
    # Depth cameras and padded arrays mark a missing point as (0, 0, 0) rather than NaN.
    many = max(10, len(points) // 20)
    if np.count_nonzero(points[:, 2] == 0) >= many:
        measured = points.any(axis=1)
        if measured.any() and np.count_nonzero(~measured) >= many:
            points = points[measured]
    return points


@lru_cache(maxsize=64)
def _resampling(available: int, wanted: int) -> np.ndarray:
    """Indices of a random subset, or of every point repeated as evenly as possible."""
    chosen = np.random.default_rng(0).choice(available, min(available, wanted), replace=False)
    return np.resize(chosen, wanted)
