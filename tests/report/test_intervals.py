import numpy as np
import pytest
from scipy import stats

from pointdg.report.intervals import RESAMPLES, paired_interval, resampling_errors


def interval(ours, theirs, labels=None):
    """For answers (seeds, objects). With `labels`, of the class mean."""
    classes = np.zeros(ours.shape[1], int) if labels is None else labels
    first, second = (resampling_errors(each, classes, labels is not None, seed=0) for each in (ours, theirs))
    gaps = [100 * (ours.astype(int) - theirs)[:, classes == label].mean(1) for label in np.unique(classes)]
    return paired_interval(np.mean(gaps, 0), (first - second).mean(0))


def test_one_seed_gives_scipys_paired_bootstrap():
    random = np.random.default_rng(0)
    theirs = random.random(600) < 0.5
    ours = theirs ^ (random.random(600) < 0.1)
    expected = stats.bootstrap(
        (ours, theirs),
        lambda a, b, axis: 100 * (a.mean(axis) - b.mean(axis)),
        n_resamples=4000,
        paired=True,
        method="percentile",
        rng=random,
    )
    assert interval(ours[None], theirs[None]) == pytest.approx(expected.confidence_interval, abs=0.3)


def test_seeds_alone_give_students_interval():
    gaps = [1.0, 2.5, 4.5]
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert paired_interval(gaps, np.zeros(RESAMPLES)) == pytest.approx(expected)
    assert paired_interval([-30, 30], np.zeros(RESAMPLES)) == (-100, 100)


def test_a_rare_class_widens_the_interval_of_the_class_mean():
    labels = np.repeat([0, 1], [390, 10])
    ours, theirs = np.ones((1, 400), bool), np.arange(400)[None] < 395
    low, high = interval(ours, theirs, labels)
    assert low < 25 < high and high - low > 25 > 3 > np.ptp(interval(ours, theirs))


@pytest.mark.parametrize(("by_object", "by_seed"), [(0.4, 0), (0, 0.05), (0.3, 0.03)])
def test_intervals_cover_the_true_difference(by_object, by_seed):
    """Two rows that are equally good, but for the luck of these objects and seeds."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(100):
        chances = 0.5 + random.uniform(-by_object, by_object, (2, 1, 100)) + random.normal(0, by_seed, (2, 3, 1))
        low, high = interval(*(random.random((2, 3, 100)) < chances))
        covered += low <= 0 <= high
    assert covered >= 93
