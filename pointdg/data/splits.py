"""Class-wise splits of the source: its validation objects, and its sub-domains."""

from collections.abc import Callable

import numpy as np
import torch

from pointdg import ops
from pointdg.data.batches import Objects
from pointdg.data.icp import unmatched_share
from pointdg.errors import UserError

# Given one class's positions among the objects, the number of parts and a generator: each one's part.
Divide = Callable[[np.ndarray, int, np.random.Generator], np.ndarray]

_ICP_POINTS = 500
_ICP_BATCH = 128
_LEAST_SHARE = 0.1


def hold_out(labels: np.ndarray, groups: np.ndarray, fraction: float, seed: int) -> np.ndarray:
    """Marks whole groups, `fraction` of each class's: at least one, but never a class's last."""
    _, firsts, members_of = np.unique(groups, return_index=True, return_inverse=True)
    random, held = np.random.default_rng(seed), np.zeros(len(firsts), bool)
    for label in np.unique(labels) if fraction else ():
        members = random.permutation(np.flatnonzero(labels[firsts] == label))
        held[members[: max(0, min(max(1, round(fraction * len(members))), len(members) - 1))]] = True
    return held[members_of]


def split_classwise(labels: np.ndarray, count: int, seed: int, divide: Divide) -> np.ndarray:
    """Each object's sub-domain. None is empty, and each has every class that has `count` objects."""
    if not 1 <= count <= len(labels):
        raise UserError(f"Can't split {len(labels)} training objects into {count} sub-domains.")
    random, parts = np.random.default_rng(seed), np.full(len(labels), -1)
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        if len(members) <= count:
            parts[members] = np.bincount(parts[parts >= 0], minlength=count).argsort()[: len(members)]
            continue
        chosen = divide(members, count, random)
        for empty in np.setdiff1d(np.arange(count), chosen):
            largest = np.flatnonzero(chosen == np.bincount(chosen).argmax())
            chosen[random.permutation(largest)[: len(largest) // 2]] = empty
        parts[members] = chosen
    return parts


def at_random(members: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
    return random.permutation(count)[random.permutation(len(members)) % count]


def cut_scores(scores: np.ndarray, count: int) -> np.ndarray:
    """Parts in order of score. The largest is cut at its mean, or its median if that leaves under a tenth."""
    parts = [np.argsort(scores, kind="stable")]
    while len(parts) < count:
        index = int(np.argmax([len(part) for part in parts]))
        part = parts[index]
        below = int((scores[part] <= scores[part].mean()).sum())
        if min(below, len(part) - below) <= _LEAST_SHARE * len(part):
            below = len(part) // 2
        parts[index : index + 1] = part[:below], part[below:]
    return np.repeat(np.arange(count), [len(part) for part in parts])[np.argsort(np.concatenate(parts))]


def by_geometry(objects: Objects) -> Divide:
    """By how well a random anchor of the class registers onto each shape."""

    def divide(members: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        size = min(_ICP_POINTS, objects.num_points)
        batches = (chunk.points() for chunk in objects[members].chunks(_ICP_BATCH))
        shapes = torch.cat([ops.gather_rows(points, ops.farthest_points(points, size)) for points in batches])
        by_extent = shapes[..., 0].amin(1).argsort(stable=True)
        anchor = shapes[by_extent[random.integers(len(shapes) // 4, len(shapes) // 2)]]
        scores = torch.cat([unmatched_share(anchor, batch) for batch in shapes.split(_ICP_BATCH)])
        return random.permutation(count)[cut_scores(scores.numpy(), count)]

    return divide


def by_entropy(logits: torch.Tensor) -> Divide:
    entropies = torch.special.entr(logits.softmax(1)).sum(1).numpy()
    return lambda members, count, _: cut_scores(entropies[members], count)


def by_clusters(features: np.ndarray) -> Divide:
    """PCA, t-SNE and k-means into twice as many clusters as parts, which take two each at random."""
    from sklearn.cluster import KMeans

    from pointdg.data.embedding import embed_2d

    def divide(members: np.ndarray, count: int, random: np.random.Generator) -> np.ndarray:
        seed, clusters = int(random.integers(2**31)), min(2 * count, len(members))
        found = KMeans(clusters, n_init=4, random_state=seed).fit_predict(embed_2d(features[members], seed))
        return random.permutation(clusters)[found] % count

    return divide
