"""Which unlabelled scans to label next, after TypiClust (Hacohen et al., ICML 2022)."""

import warnings

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize


def worth_labelling(features: np.ndarray, labelled: np.ndarray, count: int, seed: int = 0) -> list[tuple[int, int]]:
    """Up to `count` of the objects (n, width), each the most typical of a cluster that has no label yet.

    Each comes as its index and its cluster's size, the largest first.
    """
    vectors = normalize(features - features.mean(0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Copies leave clusters empty.
        means = KMeans(min(len(vectors), count + int(labelled.sum())), n_init=3, random_state=seed).fit(vectors)
    distances = np.linalg.norm(vectors - means.cluster_centers_[means.labels_], axis=1)
    clusters = [np.flatnonzero(means.labels_ == cluster) for cluster in np.unique(means.labels_)]
    unknown = sorted((members for members in clusters if not labelled[members].any()), key=len, reverse=True)
    return [(int(members[distances[members].argmin()]), len(members)) for members in unknown[:count]]
