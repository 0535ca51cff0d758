"""On real data, which is not part of the repository: these skip unless ../shared/data is there."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import trimesh

import pointdg
from pointdg import ops
from pointdg.data.readers import read_cloud
from pointdg.runs import read_results
from pointdg.sweeps.sweep import sweep
from pointdg.transforms.pose import normalise

DATA = Path(__file__).parents[2] / "shared/data"
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not DATA.is_dir(), reason="needs Field-10")]

SIM2REAL_CLASSES = {name: name for name in ("bed", "cabinet", "chair", "sofa", "table")}
SIM2REAL_CLASSES |= {"bookshelf": "shelf", "monitor": "display"}
# Smaller and shorter, and nothing else: the axes, augmentations, norms and losses are the tables' own.
SHORT = "data.num_points=64 data.batch_size=32 optimizer.lr=1e-3 trainer.max_epochs=4 calibration=none"
DGCNN = "backbone=dgcnn backbone.widths=[16,16,32,32] backbone.width=256 backbone.k=8"
POINTNET = "backbone=pointnet backbone.width=256"
KPCONV = "backbone=kpconv backbone.widths=[16,32,64,64] backbone.slots=[1024,512] data.num_points=256"
TRANSFORMER = "backbone=point_transformer backbone.widths=[16,32,64] backbone.inner_width=16"
# SUG's alignment stalls a network that can't classify yet.
SUG = "method=sug method.warmup=0.75"
SIM2REAL = "experiment=pdg_table1 benchmark.variants=available"
# A row of each, and the steps of an epoch.
PROTOCOLS = {
    "sug_unaligned": (f"experiment=sug_table2 {SUG} {POINTNET} data.num_points=48 data.batch_size=48", 160),
    "sug_aligned": (f"experiment=sug_table2 {SUG} {DGCNN}", 60),
    "sug_splits": (f"experiment=sug_table1 method=pointdan data.split.by=random model.nodes=4 {DGCNN}", 40),
    "sug_adaptation": (f"experiment=sug_table2 method=gast target=shapenet {DGCNN}", 60),
    "sug_kpconv": (f"experiment=sug_table6 method=source_only {KPCONV} data.batch_size=16", 60),
    "sug_transformer": (f"experiment=sug_table6 method=source_only {TRANSFORMER}", 80),
    "pdg_sim2real": (f"{SIM2REAL} method=pdg {POINTNET} data.batch_size=16", 100),
    "pdg_metasets": (f"{SIM2REAL} method=metasets method.tasks_per_step=1 {DGCNN}", 50),
    "pdg_pointda": (f"experiment=pdg_table2 method=pdg {DGCNN} data.batch_size=16", 120),
    "pdg_adaptation": (f"experiment=pdg_table2 method=defrec target=shapenet {DGCNN}", 60),
}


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


def test_real_meshes_are_classified_in_every_format_as_their_published_points_are(root, results, tmp_path):
    model, correct = pointdg.load(results["config"]["output_dir"]), 0
    for path in DATA.glob("meshes/*.off"):
        name = path.stem.rpartition("_")[0].replace("night_stand", "cabinet")
        points = normalise(torch.tensor(read_cloud(path, 1024)).float()[None])
        clouds = torch.stack([torch.tensor(np.load(file)) for file in root.glob(f"field10/modelnet/{name}/test/*")])
        twin = clouds[ops.chamfer_distance(normalise(clouds), points.expand_as(clouds)).argmin()]
        published = model.predict(twin.numpy())
        correct += published.label == name
        for suffix in ("off", "obj", "stl", "ply", "glb"):
            trimesh.load_mesh(path).export(tmp_path / f"mesh.{suffix}")
            found = model.predict(read_cloud(tmp_path / f"mesh.{suffix}", 1024))
            assert found.probabilities == pytest.approx(published.probabilities, abs=0.04)
    assert correct >= 5


@pytest.mark.parametrize(("row", "steps"), PROTOCOLS.values(), ids=PROTOCOLS)
def test_each_protocol_of_the_tables_learns_and_carries_over_to_another_up_axis(root, tmp_path, row, steps):
    """One answer for all scores at most 20 on the target, and so does a model that was turned about the wrong axis."""
    settings = dict(text.split("=") for text in f"{SHORT} {row} source=modelnet seed=0".split())
    settings |= {"data.epoch_steps": steps, "data.root": root, "output_dir": tmp_path}
    (job,) = sweep([f"{key}={value}" for key, value in settings.items()])
    accuracy = read_results(job.folder)["accuracy"]
    assert accuracy["modelnet"]["overall"] > 40
    assert (accuracy.get("shapenet") or accuracy["scanobjectnn"])["overall"] > 25
