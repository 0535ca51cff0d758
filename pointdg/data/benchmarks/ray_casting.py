"""A depth camera that casts rays at triangles. Test scans come from it, so it shares nothing with training's sensor."""

from collections.abc import Sequence

import numpy as np
from scipy.spatial import ConvexHull
from scipy.spatial.transform import Rotation

WIDTH, HEIGHT, FOCAL = 640, 480, 600.0
CENTRE = np.array([WIDTH - 1, HEIGHT - 1]) / 2
_GRAZING = np.cos(np.radians(82))
# In millimetres, at a range of 500. It grows with the square of the range.
_NOISE = 0.35
_MIXED_SHARE, _MIXED_REACH = 0.15, 15.0


def rays(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """(n, 3), each reaching a depth of 1."""
    return np.column_stack([(columns - CENTRE[0]) / FOCAL, (rows - CENTRE[1]) / FOCAL, np.ones(len(rows))])


def cast(objects: Sequence[np.ndarray], random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Noisy depths, 0 where none is measured, and which of the objects (triangles, 3, 3) each pixel shows, or -1."""
    triangles = np.concatenate(objects)
    owners = np.repeat(np.arange(len(objects)), [*map(len, objects)])
    corners = triangles[..., :2] / triangles[..., 2:] * FOCAL + CENTRE
    low = np.ceil(corners.min(axis=1)).clip(0, [WIDTH, HEIGHT]).astype(int)
    spans = (np.floor(corners.max(axis=1)).clip(-1, [WIDTH - 1, HEIGHT - 1]).astype(int) - low + 1).clip(0)
    areas = spans.prod(axis=1)
    tried = np.repeat(np.arange(len(triangles)), areas)
    down, across = np.divmod(np.arange(len(tried)) - (areas.cumsum() - areas)[tried], spans[tried, 0])
    rows, columns = low[tried, 1] + down, low[tried, 0] + across

    # A ray passes through a triangle if it lies on the same side of the three planes through the eye and an edge.
    directions = rays(rows, columns)
    edge_planes = np.cross(triangles, np.roll(triangles, -1, axis=1))
    sides = np.einsum("nij,nj->in", edge_planes[tried], directions)
    hit = ((sides >= 0).all(axis=0) | (sides <= 0).all(axis=0)) & (sides.sum(axis=0) != 0)
    normals = edge_planes.sum(axis=1)
    tried, pixels, slant = tried[hit], (rows * WIDTH + columns)[hit], sides.sum(axis=0)[hit]
    depths = np.einsum("ij,ij->i", normals, triangles[:, 0])[tried] / slant
    facing = np.abs(slant) / np.linalg.norm(normals, axis=1)[tried] / np.linalg.norm(directions[hit], axis=1)
    order = depths.argsort()
    front = order[np.unique(pixels[order], return_index=True)[1]]

    image, shown = np.zeros(HEIGHT * WIDTH), np.full(HEIGHT * WIDTH, -1)
    pixels, depths = pixels[front], depths[front]
    image[pixels], shown[pixels] = depths, owners[tried[front]]
    beside = image.take(pixels + random.choice([-1, 1, -WIDTH, WIDTH], len(pixels)), mode="clip")
    behind = np.where(beside > 0, beside - depths, np.inf).clip(0, _MIXED_REACH)
    mixed = behind * random.random(len(pixels)) * (random.random(len(pixels)) < _MIXED_SHARE)
    noise = random.normal(0, _NOISE * (depths / 500) ** 2)
    image[pixels] = (depths + mixed + noise) * (facing[front] > _GRAZING)
    return image.reshape(HEIGHT, WIDTH), shown.reshape(HEIGHT, WIDTH)


def points_of(image: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    rows, columns = np.nonzero(wanted & (image > 0))
    return rays(rows, columns) * image[rows, columns, None]


def centred(triangles: np.ndarray) -> np.ndarray:
    return triangles - (triangles.min(axis=(0, 1)) + triangles.max(axis=(0, 1))) / 2


def tumbled(triangles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """In any orientation, in front of the camera."""
    return centred(triangles) @ Rotation.random(rng=random).as_matrix() + [0, 0, random.uniform(400, 700)]


def resting(triangles: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Lying on the plane z = 0 with a side of its convex hull, the larger ones more often."""
    hull = ConvexHull(triangles.reshape(-1, 3))
    first, second, third = hull.points[hull.simplices].swapaxes(0, 1)
    areas = np.linalg.norm(np.cross(second - first, third - first), axis=1)
    outward = hull.equations[random.choice(len(areas), p=areas / areas.sum()), :3]
    turn = Rotation.from_euler("z", random.uniform(0, 2 * np.pi)) * Rotation.align_vectors([0, 0, -1], outward)[0]
    lying = centred(triangles @ turn.as_matrix().T)
    return lying - [0, 0, lying[..., 2].min()]


def sheet(corner: Sequence[float], along: Sequence[float], across: Sequence[float]) -> np.ndarray:
    """A parallelogram's two triangles."""
    steps = np.array([[[0, 0], [1, 0], [1, 1]], [[0, 0], [1, 1], [0, 1]]])
    return np.asarray(corner) + steps @ np.array([along, across], float)


def seen_from_above(objects: Sequence[np.ndarray], random: np.random.Generator, distance: float) -> list[np.ndarray]:
    """From the side of -y, at 45 to 85 degrees above the table."""
    turn = Rotation.from_euler("x", 90 + random.uniform(45, 85), degrees=True).as_matrix()
    return [triangles @ turn.T + [0, 0, distance] for triangles in objects]
