"""Linear probes of features (objects, parts, width), as in PDG's analysis. A whole shape is one part."""

import warnings
from collections.abc import Callable

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def _linear_svm(features: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Trains on every part under its object's label, and returns the map from features to each part's label."""
    width = features.shape[2]
    svm = make_pipeline(StandardScaler(), LinearSVC(C=10 / width, dual=True, random_state=0))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        svm.fit(features.reshape(-1, width), labels.repeat(features.shape[1]))
    return lambda others: svm.predict(others.reshape(-1, width)).reshape(others.shape[:2])


def a_distance(source: np.ndarray, target: np.ndarray) -> float:
    """2 (1 - 2 e), at least 0, where e is the test error of a linear SVM that tells the domains apart.

    Both domains give equally many objects, and each half of the objects tests the SVM of the other, so that
    parts of one object are never on both sides. NaN for fewer than two objects in either domain.
    """
    count, random = min(len(source), len(target)), np.random.default_rng(0)
    if count < 2:
        return float("nan")
    features = np.concatenate([domain[random.permutation(len(domain))[:count]] for domain in (source, target)])
    labels, half = np.arange(2).repeat(count), np.tile(np.arange(count) % 2 == 0, 2)
    wrong = [
        _linear_svm(features[~held], labels[~held])(features[held]) != labels[held, None] for held in (half, ~half)
    ]
    return max(0.0, 2 * (1 - 2 * float(np.concatenate(wrong).mean())))


def voting_probe(features: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """The map from features to each object's class: the one that a linear SVM gives most of its parts."""
    classify = _linear_svm(features, labels)
    return lambda others: np.array([np.bincount(votes).argmax() for votes in classify(others)])
