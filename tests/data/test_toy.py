import numpy as np

from pointdg.data.benchmarks.toy import Toy


def toy(cache_dir):
    return Toy(cache_dir=cache_dir, num_points=256, train_per_class=20, test_per_class=10)


def profiles(clouds):
    """Histograms of height against distance from the vertical axis."""
    bounds = [(-1, 1), (0, 1)]
    return np.array(
        [np.histogram2d(z, np.hypot(x, y), 6, bounds)[0].ravel() for x, y, z in clouds.points.swapaxes(1, 2)]
    )


def test_the_same_objects_every_time_and_none_in_both_splits(tmp_path):
    train, test = (toy(tmp_path / "a").load("scan", split) for split in ("train", "test"))
    assert train.points.shape == (120, 256, 3) and np.bincount(test.labels).tolist() == [10] * 6
    assert toy(tmp_path / "b").load("scan", "train").fingerprint == train.fingerprint
    assert len(np.unique(np.concatenate([train.points, test.points])[:, 0], axis=0)) == 180


def test_classes_are_learnable_and_the_domains_differ(tmp_path):
    data = toy(tmp_path)
    train = data.load(data.default_source, "train")
    accuracy = {}
    for domain in data.domains:
        test = data.load(domain, "test")
        nearest = np.abs(profiles(test)[:, None] - profiles(train)).sum(axis=2).argmin(axis=1)
        accuracy[domain] = np.mean(train.labels[nearest] == test.labels)
    assert accuracy["cad_boxy"] > 0.9
    assert 0.3 < accuracy["scan"] < accuracy["cad_boxy"] - 0.1
    assert 0.3 < accuracy["cad_round"] < accuracy["cad_boxy"]
