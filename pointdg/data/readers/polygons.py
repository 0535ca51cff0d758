"""Polygons, strips and fans as triangles."""

import numpy as np

from pointdg.data.readers.shape import Shape, check_count
from pointdg.errors import UserError

CORNERS_AT_ONCE = 1 << 15


def mesh(vertices: np.ndarray, polygons: list[np.ndarray]) -> Shape:
    """`polygons` has an (F, k) array for each number of corners k. Without any, the vertices are a cloud."""
    polygons = [alike for alike in polygons if len(alike) and alike.shape[1] >= 3]
    if not polygons:
        return Shape(vertices)
    check_count(sum(len(alike) * (alike.shape[1] - 2) for alike in polygons), "triangles")
    triangles = []
    for stored in polygons:
        alike = stored.astype(np.int64, copy=False)
        check_indices(alike, len(vertices))
        if alike.shape[1] == 3:
            triangles.append(alike)
        else:
            axes = np.ascontiguousarray(vertices.T)
            step = max(CORNERS_AT_ONCE // alike.shape[1], 1)
            triangles += [_triangulate(axes, alike[start : start + step]) for start in range(0, len(alike), step)]
    return Shape(vertices, triangles[0] if len(triangles) == 1 else np.concatenate(triangles))


def check_indices(indices: np.ndarray, vertices: int) -> None:
    if indices.size and (indices.min() < 0 or indices.max() >= vertices):
        raise UserError("a face refers to a vertex that is not there, so the file is truncated or damaged")


def strip_triangles(strip: np.ndarray) -> np.ndarray:
    """A negative index starts a new strip."""
    triangles = np.column_stack([strip[:-2], strip[1:-1], strip[2:]])
    return triangles[(triangles >= 0).all(axis=1)]


def fan_triangles(polygons: np.ndarray) -> np.ndarray:
    second = np.arange(1, polygons.shape[1] - 1)
    return polygons.take(np.column_stack([0 * second, second, second + 1]), axis=1).reshape(-1, 3)


def _triangulate(axes: np.ndarray, polygons: np.ndarray) -> np.ndarray:
    """A fan covers a polygon exactly if none of its triangles faces against the polygon."""
    corners = axes.take(polygons.T, axis=1)
    x, y, z = corners[:, 1:] - corners[:, :1]
    fan_normals = np.array([a[:-1] * b[1:] - b[:-1] * a[1:] for a, b in ((y, z), (z, x), (x, y))])
    normals = fan_normals.sum(axis=1)
    folded = (np.einsum("atp,ap->tp", fan_normals, normals) < 0).any(axis=0)
    if not folded.any():
        return fan_triangles(polygons)
    if polygons.shape[1] == 4:
        return fan_triangles(np.where(folded[:, None], np.roll(polygons, 1, axis=1), polygons))
    clipped = [polygons[row][_clip_ears(corners[:, :, row].T, normals[:, row])] for row in np.flatnonzero(folded)]
    return np.concatenate([fan_triangles(polygons[~folded]), *clipped])


def _clip_ears(corners: np.ndarray, normal: np.ndarray) -> np.ndarray:
    from mapbox_earcut import triangulate_float64

    outline = np.delete(corners - corners[0], np.abs(normal).argmax(), axis=1)
    return triangulate_float64(np.ascontiguousarray(outline), np.array([len(outline)], np.uint32)).reshape(-1, 3)
