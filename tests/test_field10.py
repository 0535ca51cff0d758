"""On real data, which is not part of the repository: these skip unless ../shared/data is there."""

import subprocess
import sys
from pathlib import Path

import pytest
import trimesh

import pointdg
from pointdg.data.readers import read_cloud

DATA = Path(__file__).parents[2] / "shared/data"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DATA.is_dir(), reason="needs Field-10")]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    root = tmp_path_factory.mktemp("field10")
    subprocess.run([sys.executable, DATA / "field10/unpack.py", root], check=True)
    return pointdg.train("backbone=pointnet", "trainer.max_epochs=12", data={"root": root}, output_dir=root / "run")


def test_pointnet_learns_modelnet_and_carries_over_to_shapenet(results):
    assert results["accuracy"]["modelnet"]["overall"] > 91
    assert results["accuracy"]["shapenet"]["overall"] > 72
    assert results["data"]["official"] is False


def test_real_meshes_are_named_alike_in_every_format(results, tmp_path):
    model, correct = pointdg.load(results["config"]["output_dir"]), 0
    for path in DATA.glob("meshes/*.off"):
        label = model.predict(read_cloud(path, 1024)).label
        correct += label == path.stem.rpartition("_")[0].replace("night_stand", "cabinet")
        for suffix in ("obj", "stl", "ply", "glb"):
            trimesh.load_mesh(path).export(tmp_path / f"mesh.{suffix}")
            assert model.predict(read_cloud(tmp_path / f"mesh.{suffix}", 1024)).label == label
    assert correct >= 6
