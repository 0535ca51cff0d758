"""Which unlabelled scans to label next, after CLUE (Prabhu et al., ICCV 2021)."""

import warnings
from collections.abc import Sequence

import numpy as np
from sklearn.cluster import KMeans
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import normalize

from pointdg.inference.classifier import Prediction

_DOUBT_POWER = 3


def worth_labelling(predictions: Sequence[Prediction], count: int, seed: int = 0) -> list[int]:
    """Up to `count` indices, each in the middle of a cluster of alike and doubtful objects, the weightiest first."""
    embeddings = np.stack([each.embedding for each in predictions])
    vectors = normalize(embeddings - embeddings.mean(0))
    doubts = np.array([1 - max(each.probabilities.values()) for each in predictions]) ** _DOUBT_POWER + 1e-12
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # Copies leave clusters empty.
        means = KMeans(min(count, len(vectors)), n_init=3, random_state=seed).fit(vectors, sample_weight=doubts)
    order = np.argsort(-np.bincount(means.labels_, doubts, means.n_clusters), kind="stable")
    return [*dict.fromkeys(means.transform(vectors).argmin(0)[order].tolist())]
