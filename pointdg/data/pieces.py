"""Tells objects from the table, walls and strays around them, in any frame and unit.

It needs NumPy and SciPy alone, so that `pointdg export` can put a copy beside an ONNX model.
"""

import itertools
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import ConvexHull, KDTree

from pointdg.data.scans import DIRECTION, choose_points, resampling, without_gaps, without_holes

_CONSIDERED = 4096
LEAST_PIECE = 24
_NEIGHBOURS = 8
# Points are linked up to this many times the usual distance to the last of their neighbours.
_LINK = 2.0
# A piece stays with the largest if it has this share of its points, and lies within this share of its radius.
_LARGE_PIECE, _NEAR_PIECE, _MOST_PIECES = 0.03, 0.9, 16
_SEEDS, _PATCH, _REFITS = 48, 20, 3
_MOST_PLANES, _LEAST_PLANE_SHARE = 4, 0.03
_CREASE_POINTS, _CREASE_PATCH = 2048, 16
# How far the normals of a patch may close in, in radians, and how much wider than usual it may be.
_CREASE, _SPARSE = 0.05, 1.35
_LEAST_SECTOR = 0.012


class Plane(NamedTuple):
    """Points within `thickness` of it belong to it."""

    normal: np.ndarray
    offset: float
    thickness: float

    def heights(self, points: np.ndarray) -> np.ndarray:
        """In thicknesses."""
        return (points @ self.normal - self.offset) / self.thickness

    def flattened(self, points: np.ndarray) -> np.ndarray:
        return points @ np.linalg.svd(self.normal[None])[2][1:].T


class Graph:
    """Distinct points (n, 3), each linked to those of its nearest that are close."""

    def __init__(self, points: np.ndarray, link: float = _LINK) -> None:
        self.points, self.tree = points, KDTree(points, balanced_tree=False)
        distances, self.nearest = self.tree.query(points, [*range(2, min(_NEIGHBOURS + 1, len(points)) + 1)])
        self.spacing = float(np.median(distances[:, -1]))
        self.close = distances <= link * self.spacing

    def pieces(self, kept: np.ndarray) -> list[np.ndarray]:
        """The indices of each connected piece of the marked points, the largest first. Specks are left out."""
        linked = self.close & kept[:, None] & kept[self.nearest]
        # A thin trail of mixed pixels joins nothing.
        solid = linked.sum(axis=1) >= linked.shape[1] // 2
        starts, slots = np.nonzero(linked & solid[:, None] & solid[self.nearest])
        links = coo_array((np.ones(len(starts), bool), (starts, self.nearest[starts, slots])), (len(kept),) * 2)
        labels = connected_components(links, directed=False)[1]
        anchors = linked & solid[self.nearest]
        fringe = np.flatnonzero(~solid & anchors.any(axis=1))
        labels[fringe] = labels[self.nearest[fringe, anchors[fringe].argmax(axis=1)]]
        order, sizes = labels.argsort(kind="stable"), np.bincount(labels)
        ends = sizes.cumsum()
        large = [label for label in (-sizes).argsort(kind="stable") if sizes[label] >= LEAST_PIECE]
        return [order[ends[label] - sizes[label] : ends[label]] for label in large]

    def planes(self, most: int) -> list[Plane]:
        """Those with the most points, each found among the points that the earlier ones left."""
        random, points = np.random.default_rng(0), self.points

        def patches(among: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            around = points[self.tree.query(among[random.integers(len(among), size=_SEEDS)], _PATCH)[1]]
            return _fitted(_moments(around).sum(axis=1))

        if len(points) < 2 * LEAST_PIECE:
            return []
        noise = max(float(np.median(patches(points)[2])), 0.03 * self.spacing)
        found, left = list[Plane](), points
        while len(found) < most and len(left) >= max(LEAST_PIECE, _LEAST_PLANE_SHARE * len(points)):
            normals, offsets, _ = patches(left)
            sample = left[:: len(left) // 1024 + 1]
            moments = _moments(sample)
            for _ in range(_REFITS):
                normals, offsets, _ = _fitted((np.abs(normals @ sample.T - offsets[:, None]) < 2.5 * noise) @ moments)
            closeness = (1 - np.square((normals @ sample.T - offsets[:, None]) / (3 * noise))).clip(0)
            best = closeness.sum(axis=1).argmax()
            plane = _settled(Plane(normals[best], offsets[best], 3 * noise), left)
            on = np.abs(plane.heights(left)) <= 1
            if on.sum() < max(LEAST_PIECE, _LEAST_PLANE_SHARE * len(points)):
                break
            found.append(plane)
            left = left[~on]
        return found


def choose_readings(scan: np.ndarray, count: int, up: str, most: int) -> tuple[list[np.ndarray], np.ndarray]:
    """As `choose_points`, with (count, 3) points for each of up to `most` guesses at the object."""
    points, along = choose_points(without_holes(without_gaps(scan)), max(count, _CONSIDERED), up, clean=False)
    points = points[np.sort(np.unique((points - points[0]) @ DIRECTION, return_index=True)[1])]
    return [points[np.sort(rows)[resampling(len(rows), count)]] for rows in readings(points, most)], along


def readings(points: np.ndarray, most: int) -> list[np.ndarray]:
    """Up to `most` guesses at which of the distinct points are the object, as indices.

    Geometry alone can't tell a table from a flat part with a boss on it. So the first guess keeps every plane. The
    second stands on the floor and the third lies in the middle, or else they repeat the first.
    """
    graph, everything = Graph(points - points.mean(axis=0)), np.ones(len(points), bool)
    pieces = graph.pieces(everything) or [np.arange(len(points))]
    solid, planes = np.concatenate(pieces), graph.planes(_MOST_PLANES)
    guesses = [_bodies(graph, pieces)]
    facing = [(plane, _facing_its_load(plane, graph.points[solid])) for plane in planes]
    # Nothing stands on the wall of a bin, so it goes only along with a floor.
    for plane, floor in [pair for pair in facing if pair[1] and _bears(pair[1], graph.points, solid)][:1]:
        above = (floor or plane).heights(graph.points) > 1
        rest = graph.points[solid[above[solid]]]
        walls = filter(None, (_facing_its_load(other, rest) for other in planes if other is not plane))
        inside = [wall.heights(graph.points) > 1 for wall in walls]
        for chosen in itertools.chain(*(itertools.combinations(inside, count) for count in range(3))):
            guesses.append(_bodies(graph, graph.pieces(np.all([above, *chosen], axis=0))))
    found = [guesses[0][0], next(itertools.chain(*guesses[1:2]), guesses[0][0])]
    found.append(next((solid[rows] for rows in _in_the_middle(graph.points[solid])), found[0]))
    for body in itertools.chain(*itertools.zip_longest(*guesses)):
        found += [] if body is None or any(_alike(body, other) for other in found) else [body]
    return found[:most]


def _bodies(graph: Graph, pieces: list[np.ndarray]) -> list[np.ndarray]:
    """An object hides parts of itself. So: the largest piece with the large ones near it, alone, and with them all."""
    if not pieces:
        return []
    large = [piece for piece in pieces[1:_MOST_PIECES] if len(piece) >= _LARGE_PIECE * len(pieces[0])]
    body, far = pieces[0], large
    while far:
        main = graph.points[body]
        tree, reach = KDTree(main[:: len(main) // 256 + 1]), _NEAR_PIECE * radius_of(main)
        near = [tree.query(graph.points[piece[:: len(piece) // 64 + 1]])[0].min() < reach for piece in far]
        body = np.concatenate([body, *itertools.compress(far, near)])
        far = [piece for piece, joined in zip(far, near, strict=True) if not joined] if any(near) else []
    return [body, pieces[0], np.concatenate([pieces[0], *large])]


def convex_pieces(points: np.ndarray) -> list[np.ndarray]:
    """The indices of the pieces that creases and steep slopes part, the largest first, for one view of distinct points.

    That is how objects meet when a sensor smooths their edges.
    """
    if len(points) < 4 * LEAST_PIECE:
        return []
    graph = Graph(points[resampling(len(points), min(len(points) // 2, _CREASE_POINTS))])
    distances, nearest = graph.tree.query(graph.points, _CREASE_PATCH)
    offsets = graph.points[nearest] - graph.points[:, None]
    centred = offsets - offsets.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(centred.mT @ centred)[1][..., 0]
    normals *= np.sign(normals @ _outward(graph.points, normals))[:, None]
    hollowness = -np.einsum("nkj,nkj->n", offsets, normals[nearest] - normals[:, None]) / distances.sum(axis=1)
    pieces = graph.pieces((hollowness < _CREASE) & (distances[:, -1] < _SPARSE * np.median(distances[:, -1])))
    if not pieces:
        return []
    owners = np.repeat(np.arange(len(pieces) + 1), [*map(len, pieces), 1])
    owners = owners[KDTree(graph.points[np.concatenate(pieces)]).query(points, distance_upper_bound=graph.spacing)[1]]
    return [np.flatnonzero(owners == number) for number in range(len(pieces))]


def _outward(points: np.ndarray, normals: np.ndarray) -> np.ndarray:
    """Surfaces that face a sensor get the most points, and the middle of a cut-out is nearer to it than the rim."""
    axis, centred = np.linalg.eigh(normals.T @ normals)[1][:, 2], points - points.mean(axis=0)
    along = centred @ axis
    return axis if along @ (np.square(centred).sum(axis=1) - along**2) < 0 else -axis


def _in_the_middle(points: np.ndarray) -> list[np.ndarray]:
    """The convex piece that fills most of the middle, if other things lie around half of it or more."""
    pieces = convex_pieces(points)
    if len(pieces) < 2:
        return []
    centred = points - points.mean(axis=0)
    flat = centred @ np.linalg.eigh(centred.T @ centred)[1][:, 1:]
    weights = np.exp(-np.square(flat / flat.std(axis=0)).sum(axis=1))
    piece = max(pieces, key=lambda rows: weights[rows].sum())
    x, y = ((np.delete(flat, piece, axis=0) - flat[piece].mean(axis=0)) / flat.std(axis=0)).T
    sectors = np.bincount((np.arctan2(y, x) * 4 / np.pi % 8).astype(int), minlength=8)
    return [piece] if np.count_nonzero(sectors > _LEAST_SECTOR * len(points)) >= 4 else []


def _facing_its_load(plane: Plane, points: np.ndarray) -> Plane | None:
    """The plane facing the points, if they lie to one side of it."""
    heights = plane.heights(points)
    over, under = np.count_nonzero(heights > 1.5), np.count_nonzero(heights < -1.5)
    if max(over, under) < LEAST_PIECE or min(over, under) > 0.25 * max(over, under):
        return None
    return plane if over > under else Plane(-plane.normal, -plane.offset, plane.thickness)


def _bears(plane: Plane, points: np.ndarray, body: np.ndarray) -> bool:
    """Whether anything stands on it. The other sides of a box lie over the rim of its largest."""
    load = over_it(plane, points, points[body][plane.heights(points[body]) > 1.5])
    return int(np.count_nonzero(load)) >= max(LEAST_PIECE, 0.1 * len(load))


def over_it(plane: Plane, points: np.ndarray, others: np.ndarray, slack: float = 0) -> np.ndarray:
    """Marks the others that lie straight above or below those of the points that are on the plane, off their rim."""
    edges = ConvexHull(plane.flattened(points[np.abs(plane.heights(points)) <= 1]), qhull_options="QJ").equations
    return (plane.flattened(others) @ edges[:, :2].T + edges[:, 2]).max(
        axis=1, initial=-np.inf
    ) < slack - 3 * plane.thickness


def radius_of(points: np.ndarray) -> float:
    return float(np.sqrt(np.square(points - points.mean(axis=0)).sum(axis=1).max()))


def _alike(first: np.ndarray, second: np.ndarray) -> bool:
    slack = 0.02 * len(first)
    return abs(len(first) - len(second)) < slack and len(np.setxor1d(first, second, assume_unique=True)) < slack


def _moments(points: np.ndarray) -> np.ndarray:
    """(..., 16): summed over any of the points, they give the plane that fits those."""
    extended = np.concatenate([points, np.ones_like(points[..., :1])], axis=-1)
    return (extended[..., :, None] * extended[..., None, :]).reshape(*points.shape[:-1], 16)


def _fitted(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The normal, the offset and the deviation of each plane."""
    means = (moments / moments[:, -1:].clip(1)).reshape(-1, 4, 4)
    centres = means[:, 3, :3]
    spreads, axes = np.linalg.eigh(means[:, :3, :3] - centres[:, :, None] * centres[:, None])
    return axes[:, :, 0], (axes[:, :, 0] * centres).sum(axis=1), np.sqrt(spreads[:, 0].clip(0))


def _settled(plane: Plane, points: np.ndarray) -> Plane:
    """A real table ripples by more than its points scatter, so the thickness follows what is found."""
    for _ in range(_REFITS):
        on = points[np.abs(plane.heights(points)) <= 1]
        if len(on) < 3:
            break
        (normal,), (offset,), _ = _fitted(_moments(on).sum(axis=0)[None])
        deviation = 1.48 * np.median(np.abs(on @ normal - offset))
        plane = Plane(normal, offset, max(3.2 * deviation, 0.7 * plane.thickness))
    return plane
