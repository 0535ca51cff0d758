"""Splits a view of a table or a bin into the pieces that stand clear of it and of each other."""

import numpy as np

from pointdg.data.pieces import LEAST_PIECE, Graph, Plane, over_it, radius_of
from pointdg.data.scans import DIRECTION, resampling

_SAMPLE, _MOST_PLANES = 4096, 6
# A plane is background if a connected part of it is this many times as wide as any object.
_WIDER = 1.2
_MOST_CELLS = 12_000
_LINK = 1.6
# In thicknesses of a plane.
_CLEARANCE = 1.6


def split_scene(points: np.ndarray, widest: float | None) -> list[np.ndarray]:
    """The indices of each piece of finite points (N, 3), the largest first. `widest` is the largest class's radius."""
    points = points - points[0]
    sample = points[np.sort(resampling(len(points), min(len(points), _SAMPLE)))].astype(np.float64)
    sample = sample[np.unique(sample @ DIRECTION, return_index=True)[1]]
    if len(sample) < LEAST_PIECE:
        return []
    planes, columns, clear = _background(Graph(sample), widest), points.T.astype(np.float32), np.ones(len(points), bool)
    for plane, _, hides in planes:
        heights = plane.normal.astype(np.float32) @ columns - np.float32(plane.offset)
        clear &= (heights if hides else np.abs(heights)) > np.float32(plane.thickness)
    rows = np.flatnonzero(clear)
    if len(rows) < LEAST_PIECE:
        return []
    firsts, cell_of = _cells(columns.take(rows, axis=1))
    graph = Graph(points[rows[firsts]].astype(np.float64), _LINK)
    pieces = graph.pieces(np.ones(len(firsts), bool))
    if planes and pieces:
        centres = np.array([graph.points[piece].mean(axis=0) for piece in pieces])
        slack = widest or max(radius_of(graph.points[piece]) for piece in pieces)
        held = np.any([over_it(plane, extent, centres, slack) for plane, extent, _ in planes], axis=0)
        # A sensor bends a table a little, which leaves slivers of it.
        held &= np.all([np.abs(plane.heights(centres)) > _CLEARANCE for plane, _, _ in planes], axis=0)
        pieces = [piece for piece, kept in zip(pieces, held, strict=True) if kept]
    piece_of = np.full(len(firsts), len(pieces), np.int16)
    for number, piece in enumerate(pieces):
        piece_of[piece] = number
    numbers = piece_of[cell_of]
    return np.split(rows[numbers.argsort(kind="stable")], np.bincount(numbers, minlength=len(pieces)).cumsum())[
        : len(pieces)
    ]


def _background(graph: Graph, widest: float | None) -> list[tuple[Plane, np.ndarray, bool]]:
    """The tables and walls, each with its points, and whether what lies behind it is of no interest."""
    points, found = graph.points, list[tuple[Plane, np.ndarray]]()
    # A plane through the tops of several objects also cuts the table, which must not join them.
    free = np.ones(len(points), bool)
    for plane in graph.planes(_MOST_PLANES):
        if pieces := graph.pieces(free & (np.abs(plane.heights(points)) <= 1)):
            radius = radius_of(points[pieces[0]])
            widest = radius / 3 if widest is None else widest
            if radius > _WIDER * widest or (not found and len(pieces[0]) > len(points) / 2):
                found.append((plane, points[np.concatenate(pieces)]))
                free &= np.abs(plane.heights(points)) > 1.5
    rest, planes = points[free], []
    for plane, extent in found:
        above = plane.heights(rest[over_it(plane, extent, rest)]) > 0
        share = above.mean() if len(above) else 0.5
        facing = plane if share > 0.5 else Plane(-plane.normal, -plane.offset, plane.thickness)
        planes.append((facing, extent, not 0.1 < share < 0.9))
    return planes


def _cells(columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """One of the points (3, n) in each cell of an even grid, and each point's cell."""
    probe = columns[:, resampling(columns.shape[1], min(columns.shape[1], _SAMPLE))].T
    wanted = min(_MOST_CELLS, columns.shape[1] / 2)
    # Eight neighbours on a surface lie within 1.6 spacings.
    side = max(Graph(probe).spacing / 1.6 * np.sqrt(len(probe) / wanted) * 1.3, 1e-9)
    x, y, z = ((columns - columns.min(axis=1, keepdims=True)) / side).clip(0, 2**20).astype(np.int64)
    return np.unique((x << 42) + (y << 21) + z, return_index=True, return_inverse=True)[1:]
