"""Paired 95% intervals for a difference in accuracy, over the scored objects and over seeds."""

import math
from collections.abc import Sequence

import numpy as np

RESAMPLES = 2000
_TAIL = 0.025
_DRAWS_AT_ONCE = 2_000_000


def resampling_errors(correct: np.ndarray, labels: np.ndarray, by_class: bool, seed: int) -> np.ndarray:
    """(runs, RESAMPLES): how many points each run's accuracy moves when the objects are drawn again.

    `correct` is (runs, objects). Runs on the same objects are paired if they have the same `seed`.
    The class mean draws within each class, which then never goes missing.
    """
    random = np.random.default_rng(seed)
    strata = [correct[:, labels == label] for label in np.unique(labels)] if by_class else [correct]
    errors = np.zeros((len(correct), RESAMPLES))
    for stratum in strata:
        count = stratum.shape[1]
        # The plain bootstrap's variance is too small by (n - 1) / n, which shows in a rare class.
        scale = 100 / len(strata) / math.sqrt(count * max(1, count - 1))
        centred = stratum - stratum.mean(1, keepdims=True)
        for block in np.array_split(np.arange(RESAMPLES), math.ceil(RESAMPLES * count / _DRAWS_AT_ONCE)):
            drawn = random.integers(count, size=(len(block), count)) + count * np.arange(len(block))[:, None]
            times = np.bincount(drawn.ravel(), minlength=drawn.size).reshape(drawn.shape)
            errors[:, block] += scale * centred @ times.T.astype(float)
    return errors


def paired_interval(differences: Sequence[float], errors: np.ndarray) -> tuple[float, float]:
    """From each seed's difference, and the resampling errors (RESAMPLES) of their mean.

    Resampling three seeds would understate their spread, so their margin is Student's. One seed has none.
    """
    from scipy.special import stdtrit  # Slow to import, and most commands make no table.

    mean, seeds = float(np.mean(differences)), len(differences)
    margin = stdtrit(seeds - 1, 1 - _TAIL) * np.std(differences, ddof=1) / math.sqrt(seeds) if seeds > 1 else 0
    below, above = np.quantile(errors, [_TAIL, 1 - _TAIL])
    return max(-100.0, mean - math.hypot(below, margin)), min(100.0, mean + math.hypot(above, margin))
