import numpy as np
import pytest
import torch

import pointdg

TINY = {
    "benchmark": "toy",
    "benchmark.train_per_class": 8,
    "benchmark.test_per_class": 3,
    "backbone": "pointnet",
    "recipe": "none",
    "data.num_points": 32,
    "data.batch_size": 4,
    "trainer.max_epochs": 2,
    "trainer.limit_train_batches": 2,
    "trainer.accelerator": "cpu",
    "trainer.enable_progress_bar": "false",
}
NARROW = {
    "pointnet": {"backbone.width": 32},
    "dgcnn": {"backbone.width": 32},
    "point_transformer": {"backbone.widths": "[8,8,16,16]", "backbone.inner_width": 16},
    "kpconv": {"backbone.widths": "[8,16,16,32]", "backbone.slots": "[1024,896]"},
    "pointmlp": {"backbone.widths": "[8,8,16,16]", "backbone.blocks": "[1,1,1]"},
    "multiview": {"backbone.widths": "[4,8,8,16]", "backbone.resolution": 24},
    "multiview_dinov2": {
        "backbone.pretrained": "null",
        "backbone.hidden_size": 64,
        "backbone.depth": 3,
        "backbone.patches": 2,
        "backbone.resolution": 16,
    },
}
SIZES = {"flat": [1, 1, 0.1], "tall": [0.2, 0.2, 1], "round": [1, 1, 1]}


@pytest.fixture(scope="session", autouse=True)
def isolated(tmp_path_factory):
    """A cache of the tests' own, and one thread each, since tests run side by side."""
    torch.set_num_threads(1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("POINTDG_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("OMP_NUM_THREADS", "1")
        yield


@pytest.fixture(scope="session")
def tiny():
    """The overrides of a run that takes a fraction of a second, with the given ones on top."""

    def overrides(*changes):
        given = dict(change.split("=", 1) for change in changes)
        settings = TINY | given
        if given.get("benchmark", "toy") != "toy":
            del settings["benchmark.train_per_class"], settings["benchmark.test_per_class"]
        settings = NARROW.get(settings["backbone"], {}) | settings
        return [f"{key}={value}" for key, value in settings.items()]

    return overrides


@pytest.fixture(scope="session")
def train(tiny, tmp_path_factory):
    """Trains a tiny run in a new folder, and returns its results."""

    def run(*changes, **settings):
        settings.setdefault("output_dir", tmp_path_factory.mktemp("run"))
        return pointdg.train(*tiny(*changes), **settings)

    return run


@pytest.fixture(scope="session")
def write_domain():
    """Blobs whose proportions tell their class. An empty split puts them directly into the class folders."""

    def write(folder, seed, classes=SIZES, count=7, splits=("train", "test"), axes=(0, 1, 2)):
        random = np.random.default_rng(seed)
        for name in classes:
            for split in splits:
                (folder / name / split).mkdir(parents=True, exist_ok=True)
                for index in range(count):
                    cloud = random.normal(size=(40, 3)) * SIZES.get(name.lower(), 1)
                    np.save(folder / name / split / f"{index}.npy", cloud[:, axes])

    return write


@pytest.fixture
def root(tmp_path, write_domain):
    write_domain(tmp_path / "data/cad", 0)
    write_domain(tmp_path / "data/my scans", 1, ["tall", "round", "unknown"])
    return tmp_path / "data"


@pytest.fixture
def run(train, root):
    """Trains a tiny run on `root`."""
    return lambda *changes, **settings: train(
        "benchmark=folder", f"data.root={root}", "source=cad", *changes, **settings
    )


@pytest.fixture(scope="session")
def build(tiny):
    return lambda *changes: pointdg.build(*(text for text in tiny(*changes) if not text.startswith("trainer.")))
