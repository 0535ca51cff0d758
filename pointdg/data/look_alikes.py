"""Finds objects of a real size whose surfaces nearly coincide, however they are turned."""

import itertools
from collections.abc import Iterator

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from pointdg.data.units import radii_of

POINTS = 8192
# A scan resolves about this share of an object's radius.
TOLERANCE = 0.04
_ALIKE, _SIMILAR_SPREAD = 0.95, 0.15
_PROBES, _ROUNDS = 256, 6


def look_alikes(clouds: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Pairs of centred clouds (n, N, 3), and the share of their surfaces that coincide. Mirror images don't."""
    variances, axes = np.linalg.eigh(clouds.mT @ clouds / clouds.shape[1])
    axes[..., 0] *= np.linalg.det(axes)[:, None]
    turned, spreads, radii = clouds @ axes, np.sqrt(variances.clip(0)), radii_of(clouds)
    for a, b in itertools.combinations(range(len(clouds)), 2):
        reach = TOLERANCE * max(radii[a], radii[b])
        if (np.abs(spreads[a] - spreads[b]) < _SIMILAR_SPREAD * spreads[a] + reach / 4).all():
            share = _overlap(turned[a], turned[b], reach)
            if share >= _ALIKE:
                yield a, b, share


def _overlap(moving: np.ndarray, fixed: np.ndarray, reach: float) -> float:
    """Iterative closest points, from the best of the turns that map principal axes onto each other."""
    tree, probes = KDTree(fixed), slice(None, None, len(moving) // _PROBES + 1)
    starts = Rotation.create_group("O").as_matrix()
    moving = (
        moving
        @ starts[
            tree.query(moving[probes] @ starts, distance_upper_bound=3 * reach)[0].clip(0, 3 * reach).mean(1).argmin()
        ]
    )
    for _ in range(_ROUNDS):
        some, nearest = moving[probes], fixed[tree.query(moving[probes])[1]]
        turn = Rotation.align_vectors(nearest - nearest.mean(0), some - some.mean(0))[0]
        moving = turn.apply(moving - some.mean(0)) + nearest.mean(0)
    both = (tree, moving[::4]), (KDTree(moving), fixed[::4])
    return min(float(np.isfinite(each.query(points, distance_upper_bound=reach)[0]).mean()) for each, points in both)
