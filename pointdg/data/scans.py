"""From a raw scan to the points that a pointdg model takes.

It needs NumPy alone, so that `pointdg export` can put a copy beside an ONNX model.
"""

from functools import lru_cache

import numpy as np

LEAST_POINTS = 12
# The guesses at which of a scan's points are the object, where its background is to go.
READINGS = 6

# Proper rotations that take each axis to +z, as (source axis, sign) for the new x, y and z.
TO_Z_UP = {
    "z": ([0, 1, 2], [1, 1, 1]),
    "y": ([0, 2, 1], [1, -1, 1]),
    "x": ([2, 1, 0], [-1, 1, 1]),
    "-z": ([0, 1, 2], [1, -1, -1]),
    "-y": ([0, 2, 1], [1, 1, -1]),
    "-x": ([2, 1, 0], [1, 1, -1]),
}
# No two points of a lattice are equally far along it.
DIRECTION = (0.5307349182, 0.7154210367, 0.4544301958)
_CACHED_ROWS = 1 << 14

# The gap that isolates a point, in radii of the ball that holds nine tenths of a cloud of 1024 points.
_ISOLATED = 0.3
# The square of a gap that no clean cloud has, in isolating gaps.
_WIDE = 9
# An isolating gap is also this many times the usual distance between neighbours at the fringe.
_SPACINGS = 7
_LARGEST_STRAY_SHARE = 0.02
# A larger group goes only if it is this far away, in radii of the ball that holds seven tenths.
_FAR, _LARGEST_FAR_SHARE = 6, 0.25


class NoShapeError(ValueError):
    """The points can't be classified."""


def choose_points(scan: np.ndarray, count: int, up: str = "z", clean: bool = True) -> tuple[np.ndarray, np.ndarray]:
    """(count, 3) of a scan's points (N, 3 or more) in their own axes, and how far along DIRECTION all lie, sorted.

    The choice does not depend on the order of the rows, the unit, the origin or which axis points up.
    """
    points = without_gaps(scan)
    if clean:
        points = without_holes(points)
    along = distances_along(points, up)
    if len(points) > 4 * count:  # Strays that are not drawn do no harm, so only twice the count is cleaned.
        ordered = np.sort(along)
        rows = _rows_at(along, ordered[np.sort(resampling(len(along), 2 * count))])
    else:
        ordered = along[rows := along.argsort()]
    columns = points.take(rows, axis=0).T.astype(np.float64, order="C")
    distinct = np.append(True, (columns[:, 1:] != columns[:, :-1]).any(axis=0))
    found = np.count_nonzero(distinct)
    if found == 1:
        raise NoShapeError("all points coincide, so there is no shape")
    if found < min(LEAST_POINTS, count):
        raise NoShapeError(f"{found} distinct points are too few to have a shape. It takes {LEAST_POINTS}")
    if clean:
        kept = _body(columns.compress(distinct, axis=1))
        columns = columns if kept.all() else columns[:, kept[distinct.cumsum() - 1]]
    return columns.take(resampling(columns.shape[1], count), axis=1).T, ordered


def without_gaps(scan: np.ndarray) -> np.ndarray:
    """The coordinates of the points that have no NaN or infinity."""
    scan = np.asarray(scan)
    if scan.ndim != 2 or scan.shape[1] < 3:
        raise NoShapeError(f"expected N × 3 coordinates, found an array of shape {scan.shape}")
    if not len(scan):
        raise NoShapeError("there are no points")
    finite = np.isfinite(scan[:, :3])
    points = scan[:, :3] if finite.all() else scan[finite[:, 0] & finite[:, 1] & finite[:, 2], :3]
    if not len(points):
        raise NoShapeError("every point is NaN or infinite")
    return points


@lru_cache(maxsize=256)
def resampling(available: int, wanted: int) -> np.ndarray:
    """Indices of a random subset, or of every point repeated as evenly as possible."""
    chosen = np.random.default_rng(0).choice(available, min(available, wanted), replace=False)
    return np.resize(chosen, wanted)


def distances_along(points: np.ndarray, up: str) -> np.ndarray:
    """How far along DIRECTION each point lies once turned z-up. A matrix product would round by the row's place."""
    along = np.zeros(len(points))
    for start in range(0, len(points), _CACHED_ROWS):
        block, total = points[start : start + _CACHED_ROWS], along[start : start + _CACHED_ROWS]
        for axis, sign, weight in zip(*TO_Z_UP[up], DIRECTION, strict=True):
            total += np.multiply(block[:, axis], sign * weight, dtype=np.float64)
    return along


def _rows_at(values: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """A row for each of the wanted values. Sieving by 16 of their bits is several times faster than an argsort."""
    sieve = np.zeros(1 << 16, bool)
    sieve[wanted.view(np.uint16)[1::4]] = True
    rows = np.flatnonzero(sieve.take(values.view(np.uint16)[1::4]))
    rows = rows[values[rows].argsort()]
    return rows[np.searchsorted(values[rows], wanted)]


def without_holes(points: np.ndarray) -> np.ndarray:
    """Depth cameras and padded arrays mark a missing point as (0, 0, 0). One that is like its neighbours is real."""
    holes = np.flatnonzero(points[:, 2] == 0)
    holes = holes[(points[holes, 0] == 0) & (points[holes, 1] == 0)]
    if len(holes) in (0, len(points)):
        return points
    measured = np.delete(points, holes, axis=0)
    if len(holes) > max(10, len(points) // 100):
        return measured
    squares = np.square(measured, dtype=np.float64)
    ranges = squares[:, 0] + squares[:, 1] + squares[:, 2]
    nearest = np.flatnonzero(ranges <= np.partition(ranges, min(16, len(ranges) - 1))[:17].max())[:64]
    around = measured[nearest].astype(np.float64)
    between = np.square(around[:, None] - around).sum(axis=2)
    spacing = np.median(np.where(between > 0, between, np.inf).min(axis=1))
    real = ranges.min() <= 4 * spacing and len(holes) <= (between == 0).sum(axis=1).max()
    return points if real else measured


def _body(columns: np.ndarray) -> np.ndarray:
    """Marks those of the distinct points (3, n) that are no strays."""
    count, axes = columns.shape[1], np.sort(columns, axis=1)
    centred = columns - axes[:, count // 2, None]
    ranges = np.einsum("ij,ij->j", centred, centred)
    ordered, tail = np.sort(ranges), min(5 + count // 100, count // 2)
    core, inner, outer = np.sqrt(ordered[[count * 7 // 10, max(1, min(count * 9 // 10, count - 6)), -1]]).tolist()
    if outer > _FAR * core:
        far = _strays(centred / (_FAR / 3 * core), ranges <= core**2, _LARGEST_FAR_SHARE, sparing=True)
        if far.any():
            kept = ~far
            kept[kept] = _body(columns[:, kept])
            return kept
    inner = min(inner, 1.5 * core)  # Or a tenth of strays would pass for the object.
    # Sparser clouds have wider gaps of their own.
    unit = _ISOLATED * inner * max(1, (1024 / count) ** 0.25)
    tails = [max(b - a, d - c) for a, b, c, d in axes[:, [0, tail, -1 - tail, -1]].tolist()]
    if max(*tails, outer - inner) < 1.5 * unit:
        return np.ones(count, bool)
    return ~_strays(centred / unit, ranges <= inner**2, _LARGEST_STRAY_SHARE, sparing=False)


def _strays(points: np.ndarray, inner: np.ndarray, share: float, sparing: bool) -> np.ndarray:
    """Marks the groups, of up to `share` of the points (3, n), that a gap of 1 parts from the rest.

    Thin legs and sparse scans have gaps too. So nothing goes unless one gap is very wide, or many are wide.
    """
    count, points = points.shape[1], points.clip(-1e6, 1e6)
    most, none = max(5, share * count), np.zeros(count, bool)
    # Most clouds are cleared by their few doubtful points alone.
    x, y, z = (points * 0.7 + 2**20 + 4).astype(np.intp) & 7
    cells = 64 * x + 8 * y + z
    body = inner & (np.bincount(cells)[cells] > 2)
    anchors, doubtful = points.compress(body, axis=1)[:, :: 1 + count // 256], np.flatnonzero(~body)
    gaps = _square_distances(anchors, points[:, doubtful]).min(axis=0, initial=np.inf)
    if not (body.any() and _dirty(gaps)):
        return none

    group_gaps = _isolated(points, doubtful[gaps > 1], 1, most)[1]
    if not _dirty(group_gaps):
        return none

    def spacing(among: np.ndarray) -> float:
        around = _square_distances(among[:, :: 1 + among.shape[1] // 24], points)
        return np.sort(np.partition(around, 1, axis=1)[:, 1])[len(around) // 4]

    reach = max(1, _SPACINGS**2 * min(spacing(points[:, doubtful]), 4 * spacing(anchors)))
    if reach > 1 and not _dirty(group_gaps := _isolated(points, doubtful[gaps > reach], reach, most)[1]):
        return none
    # Only where strays are strewn right up to the object is it worth the risk of cutting a thin leg.
    reach *= 0.35 if _dirty(group_gaps[group_gaps < _WIDE]) and not sparing else 3
    return _isolated(points, doubtful[gaps > reach], reach, most)[0]


def _isolated(points: np.ndarray, loose: np.ndarray, reach: float, most: float) -> tuple[np.ndarray, np.ndarray]:
    """Marks the small groups among the `loose` that no chain of steps joins to the rest, and gives each one's gap.

    `reach`, the longest step, and the gaps are squared.
    """
    count, distances = points.shape[1], _square_distances(points[:, loose], points)
    near, strays = distances <= reach, np.zeros(count, bool)
    strays[loose] = near.sum(axis=1) <= most
    while (joining := strays[loose] & (near & ~strays).any(axis=1)).any():
        strays[loose[joining]] = False

    if not strays.any():
        return strays, np.empty(0)
    among, gaps = near[strays[loose]][:, strays], distances[strays[loose]][:, ~strays].min(axis=1)
    groups = np.arange(len(gaps))
    while not np.array_equal(groups, joined := np.where(among, groups, count).min(axis=1)):
        groups = joined
    strays[strays] = small = np.bincount(groups)[groups] <= most
    return strays, np.array([gaps[groups == group].min() for group in np.unique(groups[small])])


def _dirty(square_gaps: np.ndarray) -> bool:
    return bool(square_gaps[square_gaps > 1].sum() > _WIDE)


def _square_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """(n, m) for points (3, n) and (3, m), as one product."""
    left, right = np.ones((5, a.shape[1])), np.ones((5, b.shape[1]))
    left[:3], left[3] = -2 * a, np.einsum("ij,ij->j", a, a)
    right[:3], right[4] = b, np.einsum("ij,ij->j", b, b)
    return left.T @ right
