"""`recipe=parts`, from one mesh a class to scenes and ONNX."""

import csv
import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from scipy.spatial.transform import Rotation

import pointdg
from pointdg.backbones.frame import principal_axes
from pointdg.cli import main
from pointdg.data.benchmarks.toy_parts import write_parts, write_scene
from pointdg.errors import UserError
from pointdg.runs import read_results

BRIEF = "data.num_points=96", "data.dense_points=768", "data.batch_size=24", "data.val_scans=40", "backbone.width=128"
BRIEF += ("head.widths=[128,64]", "calibration.max_scans=300", "trainer.max_epochs=1")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """Two bolts that differ in size and a mirrored pair, and a model of them."""
    folder = tmp_path_factory.mktemp("parts")
    write_parts(folder / "parts", count=4, scans=4)
    for other in [*(folder / "parts/unknown").iterdir()]:
        if other.name not in ("ball", "cup"):
            shutil.rmtree(other)
    train(folder / "parts", folder / "model", "data.epoch_steps=800")
    return folder


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def train(root, output, *more):
    given = "benchmark=folder", f"data.root={root}", "source=cad", "recipe=parts", f"output_dir={output}"
    return pointdg.train(*given, *BRIEF, *more)


def test_size_and_handedness_are_learned_and_strangers_rejected(home):
    results = read_results(home / "model")
    assert results["classes"] == ["arm_left", "arm_right", "bolt_m10", "bolt_m16"]
    assert min(results["accuracy"][domain]["overall"] for domain in ("scans", "strays", "crops")) > 65
    assert results["rejection"]["unknown"]["unknown_rejected"] >= 6 and "unknown" not in results["accuracy"]
    for domain, scores in results["accuracy"].items():
        assert sum(row[-1] for row in scores["confusion"]) == results["rejection"][domain]["known_rejected"]


def test_training_evaluate_predict_and_onnx_give_the_same_answers(home, capsys):
    main(["evaluate", str(home / "model"), "benchmark=folder", f"data.root={home}/parts", "--json", "--robustness"])
    scored, results = json.loads(capsys.readouterr().out), read_results(home / "model")
    assert scored["accuracy"]["scans"]["robustness"] and scored["rejection"] == results["rejection"]
    assert scored["accuracy"]["crops"]["confusion"] == results["accuracy"]["crops"]["confusion"]

    main(["export", str(home / "model"), "model.onnx", "--units", "m"])
    spec = importlib.util.spec_from_file_location("shipped", "prepare_model.py")
    spec.loader.exec_module(shipped := importlib.util.module_from_spec(spec))
    assert "from pointdg" not in Path(spec.origin).read_text()
    model, session = pointdg.load(home / "model"), onnxruntime.InferenceSession("model.onnx")
    rows = [*csv.DictReader((home / "model/predictions.csv").read_text(encoding="utf-8-sig").splitlines())]
    for row in rows[:16:3]:
        assert (model.predict(home / "parts" / row["object"]).label or "unknown") == row["predicted"]
    for name in ("crops/arm_left/0.npy", "strays/bolt_m16/1.npy", "unknown/ball/0.npy"):
        scan = np.load(home / "parts" / name) / 1000
        (chances,), (known,) = session.run(None, {"points": shipped.prepare(scan)})
        ours = model.predict(scan, units="m")
        assert chances == pytest.approx([*ours.probabilities.values()], abs=1e-3) and known == (ours.label is not None)


def test_a_turned_cloud_gets_the_same_answer_and_a_mirrored_one_the_other_hand(home):
    model = pointdg.load(home / "model")
    _, readings = model.read(home / "parts/scans/arm_left/0.npy")[0]
    turned = Rotation.random(rng=0).apply(readings[0]).astype(np.float32)
    plain, same, mirrored = model.classify([readings[0], turned, -turned])
    assert same.probabilities == pytest.approx(plain.probabilities, abs=1e-3)
    assert plain.probabilities["arm_left"] > 0.5 < mirrored.probabilities["arm_right"]


@pytest.mark.parametrize("seed", range(3))
def test_principal_axes_are_the_eigenvectors_as_a_rotation(seed):
    points = torch.randn(8, 50, 3, generator=torch.Generator().manual_seed(seed)).square() * torch.tensor([1, 3, 0.2])
    points -= points.mean(1, keepdim=True)
    axes, expected = principal_axes(points), torch.linalg.eigh(points.mT @ points)[1].flip(2)
    assert torch.allclose((axes * expected).sum(1).abs(), torch.ones(8, 3), atol=1e-4)
    assert torch.allclose(axes.det(), torch.ones(8), atol=1e-4)


@pytest.mark.parametrize("factor, units", [(1000, "m"), (25.4, "in")])
def test_another_unit_stops_the_run_until_it_is_named(home, factor, units):
    shutil.copytree(home / "parts/cad", "parts/cad")
    Path("parts/scans/bolt_m10").mkdir(parents=True)
    scan, model = np.load(home / "parts/scans/bolt_m10/0.npy"), pointdg.load(home / "model")
    np.save("parts/scans/bolt_m10/0.npy", scan / factor)
    with pytest.raises(UserError, match=f"scans are about .* smaller .* mm and {units} do"):
        train("parts", "model")
    with pytest.raises(UserError, match=r"0\.npy: .*units probably differ"):
        model.predict("parts/scans/bolt_m10/0.npy")
    assert model.predict(scan / factor, units=units).label == model.predict(scan).label
    results = train("parts", "model", "data.epoch_steps=1", f"data.units={{scans:{units}}}")
    assert results["accuracy"]["scans"]["count"] == 1
    assert pointdg.load("model").preparation().unit == units


def test_a_scene_gives_a_label_and_a_box_for_each_object(home, capsys):
    names = ["bolt_m16", "ball", "bolt_m10"]
    shown = write_scene("bin.png", names, seed=1)
    main(["predict", str(home / "model"), "bin.png", "--scene", "--json"])
    found = json.loads(capsys.readouterr().out)
    assert Image.open("scene.png").width > 300
    camera, labels = json.loads(Path("bin.json").read_text()), {}
    for each in found:
        x, y, z = np.mean(each["box"], axis=0)
        row, column = round(y / z * camera["fy"] + camera["cy"]), round(x / z * camera["fx"] + camera["cx"])
        labels[names[shown[row - 4 : row + 5, column - 4 : column + 5].max()]] = each["class"]
    assert len(found) == 3 and labels == {"bolt_m16": "bolt_m16", "ball": None, "bolt_m10": "bolt_m10"}
    depths = np.asarray(Image.open("bin.png"))
    assert pointdg.load(home / "model").predict(depths, intrinsics=camera, mask=shown == 0).label == "bolt_m16"
    assert pointdg.load(home / "model").predict("bin.png", mask=shown == 2).label == "bolt_m10"
    with pytest.raises(SystemExit, match="would overwrite"):
        main(["predict", str(home / "model"), ".", "--scene", "--picture", "bin.png"])


def test_adapting_keeps_the_frame_and_leaves_strangers_out(home, capsys):
    shutil.copytree(home / "parts/crops/arm_left", "mine/arm_left")
    shutil.copytree(home / "parts/crops/bolt_m16", "mine/unlabelled/a")
    shutil.copytree(home / "parts/unknown/ball", "mine/unlabelled/b")
    results = pointdg.adapt(home / "model", "mine", "trainer.max_epochs=2", "data.epoch_steps=15", output_dir="adapted")
    earlier = read_results(home / "model")
    assert all(results["config"][group] == earlier["config"][group] for group in ("augment", "calibration"))
    assert "that the model rejects left out" in capsys.readouterr().out
    assert results["accuracy"]["scans"]["overall"] > 65 and results["rejection"]["unknown"]["unknown_rejected"] >= 6


def test_inspect_draws_to_scale_and_names_look_alikes(home, capsys):
    shutil.copytree(home / "parts/cad", "parts/cad")
    shutil.copy("parts/cad/bolt_m10.stl", "parts/cad/twin.stl")
    main(["inspect", "parts", "recipe=parts"])
    printed = capsys.readouterr().out
    assert printed.count("hardly tell") == 1 and "bolt_m10 from twin" in printed
    assert "to scale" in printed and "upright" not in printed


@pytest.mark.parametrize("kind", ["confusion", "errors", "gallery", "augmentations"])
def test_figures_are_drawn(home, kind):
    main(["figure", kind, str(home / "model"), "--out", "figure.png"])
    assert np.asarray(Image.open("figure.png").convert("L")).std() > 10


@pytest.mark.parametrize(
    "change, cause",
    [
        ("method=sug", "decoys|upright"),
        ("track_targets=true", "can't be honoured"),
        ("data.clean=false", "can't be false"),
    ],
)
def test_what_can_not_be_honoured_is_refused(home, change, cause):
    with pytest.raises(UserError, match=cause):
        train(home / "parts", "model", change)
