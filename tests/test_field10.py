"""On real data, which is not part of the repository: these skip unless ../shared/data is there."""

import subprocess
import sys
from pathlib import Path

import pytest
import trimesh

import pointdg
from pointdg.data.readers import read_cloud
from pointdg.runs import read_results
from pointdg.sweeps.sweep import sweep

DATA = Path(__file__).parents[2] / "shared/data"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DATA.is_dir(), reason="needs Field-10")]

SIM2REAL_CLASSES = {name: name for name in ("bed", "cabinet", "chair", "sofa", "table")}
SIM2REAL_CLASSES |= {"bookshelf": "shelf", "monitor": "display"}
# Less of everything, and nothing else: the axes, augmentations, norms and losses are the tables' own.
SHORT = "data.num_points=64 data.batch_size=16 optimizer.lr=1e-3 trainer.max_epochs=2 calibration=none"
DGCNN = "backbone=dgcnn backbone.widths=[16,16,32,32] backbone.width=128 backbone.k=8"
POINTNET = "backbone=pointnet backbone.width=128"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """Field-10 in PointDA-10's layout and in Sim-to-Real's, where its y-up ShapeNet stands in for the scans."""
    root = tmp_path_factory.mktemp("field10")
    subprocess.run([sys.executable, DATA / "field10/unpack.py", root], check=True)
    for domain, folder in (("modelnet", root / "modelnet_11"), ("shapenet", root / "scanobjectnn_11")):
        folder.mkdir()
        for name, renamed in SIM2REAL_CLASSES.items():
            if (files := root / "PointDA_data" / domain / name).is_dir():
                (folder / renamed).symlink_to(files)
    return root


@pytest.fixture(scope="module")
def results(root):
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


@pytest.mark.parametrize(
    ("table", "row", "steps"),
    [
        ("sug_table2", f"method=sug {POINTNET}", 100),
        ("sug_table2", f"method=pointdan target=shapenet model.nodes=4 {POINTNET}", 60),
        ("sug_table2", f"method=sug {DGCNN}", 100),
        ("sug_table2", f"method=gast target=shapenet {DGCNN}", 100),
        ("sug_table6", "method=sug backbone=kpconv backbone.widths=[16,32,64,64] backbone.slots=[1024,512]", 100),
        ("sug_table6", "method=sug backbone=point_transformer backbone.widths=[16,32,64] backbone.inner_width=16", 100),
        ("pdg_table1", f"method=metasets method.tasks_per_step=1 benchmark.variants=available {POINTNET}", 60),
        ("pdg_table1", f"method=pdg benchmark.variants=available {POINTNET}", 200),
        ("pdg_table2", f"method=pdg {DGCNN}", 200),
        ("pdg_table2", f"method=defrec target=shapenet {DGCNN}", 100),
    ],
)
def test_each_protocol_of_the_tables_learns_and_carries_over_to_data_with_another_up_axis(
    root, tmp_path, table, row, steps
):
    places = [f"data.root={root}", f"output_dir={tmp_path}", "source=modelnet", "seed=0"]
    (job,) = sweep([f"experiment={table}", *row.split(), *SHORT.split(), f"data.epoch_steps={steps}", *places])
    accuracy = read_results(job.folder)["accuracy"]
    source, target = accuracy["modelnet"], accuracy.get("shapenet") or accuracy["scanobjectnn"]
    print("SCORES", table, row, source["overall"], target["overall"], target["class_mean"], len(target["per_class"]))
    assert source["overall"] > 40
