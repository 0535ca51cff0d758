"""4 × 4 poses: making them, applying them, and telling them from clouds."""

import numpy as np
from numpy.typing import ArrayLike


def pose_matrices(translation: ArrayLike, quaternion: ArrayLike, scale: ArrayLike = (1, 1, 1)) -> np.ndarray:
    """Scale, then rotate by the quaternion (x, y, z, w), then translate. Leading dimensions broadcast."""
    translation, quaternion, scale = (np.asarray(part, np.float64) for part in (translation, quaternion, scale))
    # Some writers leave the quaternion zero where they mean no rotation.
    x, y, z, w = (quaternion / np.maximum(np.linalg.norm(quaternion, axis=-1, keepdims=True), 1e-30)).T
    columns = [
        [1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)],
        [2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)],
        [2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)],
    ]
    poses = np.zeros((*np.broadcast_shapes(translation.shape[:-1], quaternion.shape[:-1], scale.shape[:-1]), 4, 4))
    poses[..., :3, :3] = np.array(columns).T * scale[..., None, :]
    poses[..., :3, 3] = translation
    poses[..., 3, 3] = 1
    return poses


def moved(points: np.ndarray, poses: np.ndarray) -> np.ndarray:
    """(N, 3) points under one pose, or under each of several in turn."""
    return (points @ poses[..., :3, :3].swapaxes(-1, -2) + poses[..., None, :3, 3]).reshape(-1, 3)


def is_list_of_poses(table: np.ndarray) -> bool:
    """3 × 4 or 4 × 4 poses, each under the last or on a row of its own."""
    for rows in (3, 4):
        if table.shape[1] in (4, 4 * rows) and table.size % (4 * rows) == 0:
            rotations = table[: 4 * rows].reshape(-1, rows, 4)[:, :3, :3].astype(np.float64)
            if abs(rotations[0, 0] @ rotations[0, 0] - 1) < 0.01:
                products = rotations @ rotations.swapaxes(1, 2)
                if np.abs(products - np.eye(3)).max() < 0.01:
                    return True
    return False
