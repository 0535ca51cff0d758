"""Recognises copies of an object, whatever their name, format, unit, place and order of rows.

An object's signature is a few numbers, scaled so that those of a copy differ by less than 1 each.
"""

from collections.abc import Sequence

import numpy as np

from pointdg.data.scans import DIRECTION
from pointdg.data.surface import Surface

SIGNATURE_SIZE = 16
# What a text file's rounding may change. Two parts of a family may differ by little more.
_MESH_TOLERANCE = 5e-5
_RANKS = np.linspace(0.04, 0.96, SIGNATURE_SIZE + 1)
_DIRECTIONS = np.array([DIRECTION, np.roll(DIRECTION, 1) * [1, -1, 1], [0.2113, 0.3371, -0.9174], [0.9, -0.43, -0.07]])
_FACES_AT_ONCE = 4096


def cloud_signature(along: np.ndarray) -> np.ndarray:
    """The count and the quantiles of the points' sorted distances along one direction."""
    quantiles = along[(_RANKS * len(along)).astype(np.intp)]
    tolerance = min(5e-3, max(3e-4, 0.06 / len(along) ** 0.5))  # A tenth of how two samples of one surface differ.
    signature = (quantiles[:-1] - quantiles[0]) / ((quantiles[-1] - quantiles[0]) * tolerance or 1)
    signature[0] = 2 * len(along)
    return signature


def mesh_signature(surface: Surface) -> np.ndarray:
    """The surface's exact second to fourth moments along four directions, which no triangulation changes."""
    weights = surface.areas / surface.areas.sum()
    centre = (surface.corners @ weights).mean(axis=1)
    moments = np.zeros((3, len(_DIRECTIONS)))
    for start in range(0, len(weights), _FACES_AT_ONCE):
        block = slice(start, start + _FACES_AT_ONCE)
        a, b, c = _DIRECTIONS @ (surface.corners[..., block] - centre[:, None, None]).swapaxes(0, 1)
        of_a, of_ab, of_abc = a, a + b, a + b + c
        for power in (2, 3, 4):
            # The mean of t^n over a triangle is the sum of all a^i b^j c^k with i + j + k = n, over their count.
            of_a = of_a * a
            of_ab = of_a + b * of_ab
            of_abc = of_ab + c * of_abc
            moments[power - 2] += of_abc @ weights[block] * 2 / ((power + 1) * (power + 2))
    moments /= moments[0].sum() ** (np.array([[2], [3], [4]]) / 2)
    return np.append(np.full(SIGNATURE_SIZE - moments.size, -2), moments / _MESH_TOLERANCE)


def originals(signatures: np.ndarray, among: np.ndarray) -> np.ndarray:
    """For each signature, the index of one `among` the others that it is a copy of, or -1."""
    from scipy.spatial import KDTree

    if not (len(signatures) and len(among)):
        return np.full(len(signatures), -1)
    _, nearest = KDTree(among).query(signatures, p=np.inf, distance_upper_bound=1)
    return np.where(nearest < len(among), nearest, -1)


def same_objects(names: Sequence[Sequence[str]], signatures: np.ndarray) -> np.ndarray:
    """For each file, the index of the first that is its copy or shares one of its `names`, directly or not."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    first_named: dict[str, int] = {}
    namesakes = [(index, first_named.setdefault(name, index)) for index, own in enumerate(names) for name in own]
    distinct, firsts, kinds = np.unique(signatures, axis=0, return_index=True, return_inverse=True)
    alike = firsts[KDTree(distinct).query_pairs(1, p=np.inf, output_type="ndarray")].T
    links = np.concatenate([np.transpose(namesakes), [np.arange(len(names)), firsts[kinds.ravel()]], alike], axis=1)
    _, components = connected_components(coo_array((np.ones(links.shape[1]), tuple(links)), (len(names),) * 2), False)
    return np.unique(components, return_index=True)[1][components]
