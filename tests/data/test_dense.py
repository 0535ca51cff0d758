import numpy as np
import pytest
import torch
import trimesh

from pointdg.config.compose import compose
from pointdg.data.benchmarks.folder import Folder
from pointdg.data.dense import load_densely
from pointdg.sweeps.loaded import Benchmarks


@pytest.mark.parametrize(("stored", "expected"), [(20, None), (40, None), (70, 64), (500, 128), ("mesh", 128)])
def test_a_source_is_as_dense_as_its_files_allow(tmp_path, stored, expected):
    for index in range(6):
        (folder := tmp_path / f"cad/class{index % 2}").mkdir(parents=True, exist_ok=True)
        if stored == "mesh":
            trimesh.creation.box([1, 2, 3 + index]).export(folder / f"{index}.stl")
        else:
            np.save(folder / f"{index}.npy", np.random.default_rng(index).random((stored, 3)))
    benchmark = Folder(root=tmp_path, num_points=32)
    dense = load_densely(benchmark, ["cad"], 128)
    assert [len(np.unique(clouds.points[0], axis=0)) for clouds in dense] == ([expected] if expected else [])
    assert all(clouds.names == benchmark.load("cad", "train").names for clouds in dense)


def test_a_sweeps_benchmark_gives_dense_clouds_too(tiny):
    benchmark = Benchmarks()(compose(tiny()))
    assert benchmark.load("cad_boxy", "train", ["cad_boxy"]).stored.shape[1] == 32
    assert load_densely(benchmark, ["cad_boxy"], 64)[0].stored.shape[1] == 64


def test_batches_have_the_usual_count_and_fresh_points(build):
    _, data = build("augment=none", "data.dense_points=256")
    cloud = data.groups[0][:1]
    first, second = (data._batch(cloud.points(), torch.zeros(1)) for _ in "ab")
    assert cloud.num_points == 256 and first.points.shape == (1, 32, 3)
    assert np.isin(first.unposed, cloud.points()).all() and not np.isin(first.unposed, second.unposed).all()
