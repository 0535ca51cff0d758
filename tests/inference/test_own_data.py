"""A user's own folder, from training to ONNX: what the model sees, and what is scored."""

import importlib.util
import json
import shutil
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

import pointdg
from pointdg.cli import main
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint

LEARNING = "data.batch_size=16", "trainer.max_epochs=8", "backbone.width=256"


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def as_json(capsys):
    def command(*arguments):
        capsys.readouterr()
        main([*map(str, arguments), "--json"])
        return json.loads(capsys.readouterr().out)

    return command


@pytest.fixture
def evaluate(as_json):
    return lambda root, *more: as_json("evaluate", "model", "benchmark=folder", f"data.root={root}", *more)["accuracy"]


def test_every_command_reads_files_as_training_did(train, write_domain, evaluate, as_json):
    write_domain(Path("data/cad"), 0, axes=(0, 2, 1))
    results = train("benchmark=folder", "data.root=data", "data.up=y", *LEARNING, output_dir="model")
    assert results["accuracy"]["cad"]["overall"] > 80 and evaluate("data") == results["accuracy"]
    answers = [answer for answer in as_json("predict", "model", "data") if "test" in answer["file"]]
    right = np.mean([answer["class"] in answer["file"] for answer in answers])
    assert 100 * right == pytest.approx(results["accuracy"]["cad"]["overall"])

    main(["export", "model", "my model.onnx"])
    spec = importlib.util.spec_from_file_location("shipped", "prepare_my_model.py")
    spec.loader.exec_module(shipped := importlib.util.module_from_spec(spec))
    assert "import pointdg" not in Path(spec.origin).read_text() and "from pointdg" not in Path(spec.origin).read_text()
    random, session = np.random.default_rng(0), onnxruntime.InferenceSession("my model.onnx")
    scan = random.uniform(size=(900, 3)) * [1, 3, 1] + [5e6, 10, 4e5]
    scan = np.concatenate([scan, np.zeros((100, 3)), np.full((5, 3), np.nan), scan[:3] + 40])
    (found,) = session.run(None, {"points": shipped.prepare(scan)})
    assert found[0] == pytest.approx([*pointdg.load("model").predict(scan).probabilities.values()], abs=1e-4)


def test_where_the_domains_axes_differed_the_user_is_asked(run, root, evaluate):
    results = run("data={up:{cad:y}}", output_dir="model")
    assert evaluate(root) == results["accuracy"]
    (root / "my scans").rename(root / "2023")
    for command in (
        ["predict", "model", root],
        ["export", "model", "m.onnx"],
        ["evaluate", "model", "benchmark=folder", f"data.root={root}"],
    ):
        with pytest.raises(SystemExit, match=r"different up axes \(cad: y, my scans: z\)"):
            main([*map(str, command)])
    with pytest.raises(UserError, match=r"had y up.*data\.up"):
        run(init_from="model")
    assert evaluate(root, "data.up={2023:z}")["2023"]["confusion"] == results["accuracy"]["my scans"]["confusion"]


def test_with_no_split_every_object_that_was_not_trained_on_is_scored(train, write_domain, evaluate):
    write_domain(Path("data/cad"), 0, count=20, splits=[""])
    write_domain(Path("data/scans"), 1, ["Flat", "tall"], count=10, splits=[""])
    np.savetxt("data/scans/tall/copy.xyz", np.load(next(Path("data/cad/tall").glob("*"))))
    shutil.copytree("data/cad/round", "data/scans/round")
    results = train("benchmark=folder", "data.root=data", "source=cad", output_dir="model")
    source, scans = results["accuracy"].values()
    trained = 60 - source["count"]
    assert len(Checkpoint.read("model").training["labelled"]) == trained and not source["notes"]
    held_out_copies = sum(source["confusion"][1])
    assert scans["split"] == "all" and 0 <= scans["count"] - 20 - held_out_copies <= 1
    assert f"{41 - scans['count']} object(s) that the model trained on left out" in scans["notes"][0]

    shutil.move("data/cad/flat", "data/moved")
    Path("data/cad/flat").mkdir()
    shutil.move("data/moved", "data/cad/flat/older")
    assert evaluate("data", "--domain", "cad").keys() == {"cad"}
    assert evaluate("data")["cad"]["confusion"] == source["confusion"]
    for other_way in ("data.up=y", "data.clean=false"):
        assert evaluate("data", other_way)["cad"]["count"] == source["count"]
    write_domain(Path("new/cad"), 2, splits=[""])
    assert evaluate("new")["cad"]["count"] == evaluate("new", "data.target_split=all")["cad"]["count"] == 21


def test_a_later_scan_of_a_trained_object_is_not_scored(train, write_domain, evaluate):
    write_domain(Path("data/cad"), 0, count=2, splits=[f"object{number}" for number in range(6)])
    count = train("benchmark=folder", "data.root=data", output_dir="model")["accuracy"]["cad"]["count"]
    for seed, folder in enumerate(Path("data/cad").glob("*/*")):
        np.save(folder / "later.npy", np.random.default_rng(100 + seed).normal(size=(40, 3)))
    assert evaluate("data")["cad"]["count"] == count * 3 // 2


def test_a_val_split_validates_the_source_and_is_named_in_a_target(run, root, write_domain, build):
    for seed, domain in enumerate(("cad", "my scans"), 5):
        write_domain(root / domain, seed, ["tall", "round"], count=3, splits=["val"])
    _, data = build("benchmark=folder", f"data.root={root}", "source=cad")
    assert ["/val/" in name for name in data.validation.names()] == [True] * 6
    assert run()["accuracy"]["my scans"]["notes"] == ["6 object(s) of its val split left out"]


@pytest.mark.parametrize(("split", "role"), [("test", "transductive"), ("", "adapted")])
def test_adaptation_says_whether_it_saw_the_scored_objects(run, root, write_domain, split, role):
    write_domain(root / "field", 3, splits=[split])
    results = run("method=dann", "target=field")
    assert (results["setting"], results["accuracy"]["field"]["role"]) == ("adaptation", role)
    assert (results["accuracy"]["field"]["count"] == 21) == (split == "test")


def test_what_is_left_out_shows_in_the_report(run, root):
    (root / "cad/flat/test/photo.jpg").touch()
    (root / "loose").mkdir()
    shutil.copy(root / "cad/flat/test/0.npy", root / "loose")
    run(output_dir="runs/model")
    main(["report", "runs"])
    for file in ("report.md", "report.html"):
        text = Path("runs/report", file).read_text()
        assert "photo.jpg" in text and "7 objects of classes that the model lacks" in text and "loose was not" in text


def test_a_model_that_outputs_nan_gives_no_answer(run, root, monkeypatch):
    run(output_dir="model")
    stored = Checkpoint.read("model")
    stored.state_dict["head.classes.bias"][0] = torch.nan
    stored.save(Path("model/best.ckpt"))
    for command in (
        ["predict", root, "--json"],
        ["export", "m.onnx"],
        ["evaluate", "benchmark=folder", f"data.root={root}"],
    ):
        with pytest.raises(SystemExit, match="not finite"):
            main([command[0], "model", *map(str, command[1:])])
    monkeypatch.setattr(Checkpoint, "read", lambda path: stored)
    with pytest.raises(UserError, match="not finite"):
        run(output_dir="other")


@pytest.mark.skipif(torch.cuda.is_available(), reason="has a card")
def test_a_missing_device_is_named(run, root):
    run(output_dir="model")
    with pytest.raises(SystemExit, match="no device cuda"):
        main(["predict", "model", str(root), "--device", "cuda"])


def test_control_characters_never_reach_the_terminal(tiny, root, capsys):
    (root / "cad/flat").rename(root / "cad/fl\x1b[2Jat")
    (root / "my scans").rename(root / "sc\x1b]0;x\x07ans")
    data = "benchmark=folder", f"data.root={root}"
    main(["train", *tiny(*data, "source=cad", "output_dir=model")])
    for command in (
        ["inspect", root],
        ["evaluate", "model", *data],
        ["predict", "model", root],
        ["predict", "model", root, "--csv"],
        ["export", "model", "m.onnx"],
        ["report", "model"],
    ):
        main([*map(str, command)])
    with pytest.raises(SystemExit) as refusal:
        main(["train", *data, "source=other"])
    printed = "".join(capsys.readouterr()) + str(refusal.value)
    assert "\\x1b[2J" in printed and "\x1b[2J" not in printed and "\x07" not in printed


def test_evaluate_refuses_settings_that_it_does_not_read(run):
    with pytest.raises(SystemExit, match=r"optimizer\.lr would do nothing"):
        main(["evaluate", "model", "optimizer.lr=1"])
