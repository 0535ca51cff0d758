import math

import numpy as np

from pointdg.figures.probes import a_distance, voting_probe


def test_a_distance_runs_from_the_same_domain_to_a_separable_one():
    random = np.random.default_rng(0)
    source, same = random.normal(size=(300, 1, 8)), random.normal(size=(100, 1, 8))
    assert a_distance(source, same) < 0.3
    assert a_distance(source, same + 10) == 2
    assert math.isnan(a_distance(source, same[:1]))


def test_a_distance_cannot_recognise_an_object_by_its_other_parts():
    source, same = np.random.default_rng(0).normal(size=(2, 40, 1, 200)).repeat(8, 2)
    assert a_distance(source, same) < 0.5


def test_parts_outvote_each_other():
    corners = 5 * np.eye(3)
    classify = voting_probe(corners[:, None].repeat(2, 1), np.arange(3))
    assert classify(corners[[[0, 2, 2], [1, 1, 0]]]).tolist() == [2, 1]
