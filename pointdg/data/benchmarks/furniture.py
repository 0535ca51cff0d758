"""Procedural furniture: each object is a few boxes, sampled sharp, rounded, or as a scanner would see it."""

from collections.abc import Callable

import numpy as np

# Draws one size for each object of a batch, between two bounds.
Draw = Callable[[float, float], np.ndarray]
# Centre x, y, z and then half-sizes x, y, z; each one number, or one for each object.
Box = tuple[np.ndarray | float, ...]


def _legs(x: np.ndarray, y: np.ndarray, height: np.ndarray, radius: np.ndarray) -> list[Box]:
    return [(i * x, j * y, height / 2, radius, radius, height / 2) for i in (-1, 1) for j in (-1, 1)]


def _bed(draw: Draw) -> list[Box]:
    x, y, top, head = draw(0.45, 0.9), draw(0.95, 1.1), draw(0.3, 0.55), draw(0.6, 1.1)
    return [(0, 0, top / 2, x, y, top / 2), (0, y, head / 2, x, 0.04, head / 2)]


def _bookshelf(draw: Draw) -> list[Box]:
    x, y, height = draw(0.3, 0.7), draw(0.12, 0.22), draw(1.2, 2.1)
    sides: list[Box] = [(side * x, 0, height / 2, 0.02, y, height / 2) for side in (-1, 1)]
    return sides + [(0, 0, height * level / 4, x, y, 0.015) for level in range(5)]


def _chair(draw: Draw) -> list[Box]:
    x, y, seat, back = draw(0.19, 0.3), draw(0.19, 0.28), draw(0.38, 0.52), draw(0.15, 0.32)
    legs = _legs(0.85 * x, 0.85 * y, seat, draw(0.015, 0.035))
    return [(0, 0, seat, x, y, draw(0.015, 0.05)), (0, y, seat + back, x, 0.025, back), *legs]


def _lamp(draw: Draw) -> list[Box]:
    base, height, shade = draw(0.1, 0.2), draw(0.6, 1.6), draw(0.13, 0.28)
    pole = (0, 0, height / 2, 0.02, 0.02, height / 2)
    return [(0, 0, 0, base, base, 0.02), pole, (0, 0, height, shade, shade, draw(0.08, 0.2))]


def _sofa(draw: Draw) -> list[Box]:
    x, y, seat, back, arm = draw(0.6, 1.2), draw(0.35, 0.5), draw(0.35, 0.48), draw(0.7, 1.0), draw(0.5, 0.7)
    arms: list[Box] = [(side * x, 0, arm / 2, 0.1, y, arm / 2) for side in (-1, 1)]
    return [(0, 0, seat / 2, x, y, seat / 2), (0, y, back / 2, x, 0.1, back / 2), *arms]


def _table(draw: Draw) -> list[Box]:
    x, y, height = draw(0.4, 1.0), draw(0.3, 0.55), draw(0.45, 0.85)
    return [(0, 0, height, x, y, draw(0.015, 0.04)), *_legs(0.8 * x, 0.8 * y, height, draw(0.025, 0.05))]


DESIGNS = {"bed": _bed, "bookshelf": _bookshelf, "chair": _chair, "lamp": _lamp, "sofa": _sofa, "table": _table}


def generate(design: str, style: str, count: int, num_points: int, random: np.random.Generator) -> np.ndarray:
    """(count, num_points, 3) z-up points in metres. `style` is "cad_boxy", "cad_round" or "scan"."""
    parts = DESIGNS[design](lambda low, high: random.uniform(low, high, count))
    boxes = np.array([[np.broadcast_to(value, count) for value in part] for part in parts]).transpose(2, 0, 1)
    centres, halves = boxes[..., :3], boxes[..., 3:]
    if style == "scan":
        points, normals = _surface(centres, halves, 4 * num_points, 5, random)
        return _scan(points, normals, num_points, random)
    if style == "cad_round":
        proportions = random.uniform([0.8, 0.8, 0.65], [1.4, 1.4, 1.1], (count, 1, 3))
        return _surface(centres, halves + 0.05, num_points, 2, random)[0] * proportions
    return _surface(centres, halves, num_points, np.inf, random)[0]


def _surface(
    centres: np.ndarray, halves: np.ndarray, num_points: int, sharpness: float, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Points and rough normals on (count, parts, 3) boxes, pulled in to the unit ball of norm `sharpness`."""
    count = len(centres)
    areas = (halves.prod(axis=2, keepdims=True) / halves).reshape(count, -1).cumsum(axis=1)
    shares = random.random((count, num_points, 1)) * areas[:, None, -1:]
    part, axis = np.divmod((shares > areas[:, None]).sum(axis=2), 3)
    normals = np.eye(3)[axis] * random.choice([-1.0, 1.0], (count, num_points, 1))
    local = np.where(normals != 0, normals, random.uniform(-1, 1, normals.shape))
    local /= np.linalg.norm(local, ord=sharpness, axis=2, keepdims=True)
    owner = np.arange(count)[:, None]
    return centres[owner, part] + local * halves[owner, part], normals


def _scan(points: np.ndarray, normals: np.ndarray, num_points: int, random: np.random.Generator) -> np.ndarray:
    """Keep faces turned to a camera and not hidden by something in front; add noise and a patch of floor."""
    count = len(points)
    heading = random.uniform(0, 2 * np.pi, count)
    view = np.stack([np.cos(heading), np.sin(heading), random.uniform(0.2, 1, count)], axis=1)
    across = np.einsum("cnd,cd->cn", points, random.normal(size=(count, 3)))
    hidden = across > np.quantile(across, 0.6, axis=1, keepdims=True)
    turned_away = np.einsum("cnd,cd->cn", normals, view) < 0
    kept = np.argsort(hidden | turned_away, axis=1, kind="stable")[:, :num_points]
    points = np.take_along_axis(points, kept[..., None], axis=1)
    on_floor = random.random((count, num_points)) < random.uniform(0, 0.25, (count, 1))
    points[on_floor] *= [1.2, 1.2, 0]
    return points + random.normal(0, 0.015, points.shape)
