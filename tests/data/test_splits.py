import numpy as np
import pytest
import torch

from pointdg.data import splits
from pointdg.data.batches import Objects
from pointdg.data.clouds import Clouds
from pointdg.data.icp import unmatched_share
from pointdg.errors import UserError
from pointdg.transforms.pose import rotation


def objects_of(points, labels):
    classes = tuple(map(str, range(max(labels) + 1)))
    return Objects.of([Clouds(np.float32(points), np.array(labels), classes, (), "")], classes)


def divider(kind, objects, features):
    return {
        "random": lambda: splits.at_random,
        "geometric": lambda: splits.by_geometry(objects),
        "entropy": lambda: splits.by_entropy(torch.from_numpy(features)),
        "cluster": lambda: splits.by_clusters(features),
    }[kind]()


@pytest.mark.filterwarnings("ignore:Number of distinct clusters")
@pytest.mark.parametrize("identical", [False, True])
@pytest.mark.parametrize("count", [2, 5])
@pytest.mark.parametrize("kind", ["random", "geometric", "entropy", "cluster"])
def test_every_class_reaches_every_subdomain_that_it_can(kind, count, identical):
    random, labels = np.random.default_rng(0), np.repeat([0, 1, 2, 3], [14, 6, 3, 1])
    draws = random.normal(size=(24, 20, 3)) / 3
    points = np.broadcast_to(draws[:1], draws.shape) if identical else draws
    divide = divider(kind, objects_of(points, labels), points.reshape(24, -1).copy())
    parts = splits.split_classwise(labels, count, 0, divide)
    for label, size in enumerate(np.bincount(labels)):
        assert len(set(parts[labels == label])) == min(size, count)
    assert set(parts) == set(range(count))
    assert np.array_equal(parts, splits.split_classwise(labels, count, 0, divide))


def test_the_random_split_is_even():
    labels = np.repeat([0, 1], [30, 10])
    parts = splits.split_classwise(labels, 2, 0, splits.at_random)
    assert np.bincount(2 * labels + parts).tolist() == [15, 15, 5, 5]


def test_too_many_subdomains_are_refused():
    with pytest.raises(UserError, match="3 training objects into 4"):
        splits.split_classwise(np.arange(3), 4, 0, splits.at_random)


def test_scores_are_cut_at_the_mean_unless_that_is_lopsided():
    assert splits.cut_scores(np.array([9.0, 0, 1, 2]), 2).tolist() == [1, 0, 0, 0]
    assert np.bincount(splits.cut_scores(np.array([1e6, *range(19)]), 2)).tolist() == [10, 10]


def test_the_geometric_split_separates_two_shapes():
    random = np.random.default_rng(0)
    plates, rods = (random.uniform(-1, 1, (8, 300, 3)) * size for size in ([0.7, 0.7, 0.02], [0.05, 0.05, 1]))
    objects = objects_of(np.concatenate([plates, rods]), [0] * 16)
    parts = splits.split_classwise(objects.labels, 2, 0, splits.by_geometry(objects))
    assert len(set(parts[:8])) == len(set(parts[8:])) == 1


def test_icp_undoes_a_small_motion():
    torch.manual_seed(0)
    anchor = torch.rand(200, 3) - 0.5
    shapes = torch.cat([anchor @ rotation(torch.tensor([0.12]), 2) + 0.02, anchor[None] + 5])
    assert unmatched_share(anchor, shapes, radius=0.06, iterations=0)[0] > 0.1
    assert unmatched_share(anchor, shapes, radius=0.06).tolist() == [0, 1]


def test_validation_takes_its_share_of_each_class_but_never_the_last():
    labels = np.repeat([0, 1, 2], [50, 3, 1])
    assert np.bincount(labels[splits.hold_out(labels, np.arange(54), 0.1, 0)], minlength=3).tolist() == [5, 1, 0]
    assert not splits.hold_out(labels, np.arange(54), 0, 0).any()
