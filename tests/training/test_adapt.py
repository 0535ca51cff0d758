"""`pointdg adapt`, as a user with a trained model and a folder of scans would try it."""

import json
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
import torch

import pointdg
from pointdg.cli import main
from pointdg.data.batches import UNLABELLED
from pointdg.errors import UserError
from pointdg.inference.classifier import Prediction
from pointdg.inference.labelling import worth_labelling
from pointdg.methods.pseudo_labels import agreed_chances
from pointdg.methods.self_training import SelfTraining
from tests.conftest import SIZES

QUICK = ("trainer.max_epochs=2", "data.epoch_steps=2", "data.batch_size=4", "method.scan_batch_size=4")
QUICK += ("trainer.enable_progress_bar=false", "trainer.accelerator=cpu", "trainer.precision=32-true")


@pytest.fixture
def model(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run("seed=3", output_dir="model")
    return Path("model")


def write_scans(folder, sizes, count, seed):
    Path(folder).mkdir(parents=True, exist_ok=True)
    for index, cloud in enumerate(np.random.default_rng(seed).normal(size=(count, 40, 3))):
        np.save(f"{folder}/{seed}_{index}.npy", cloud * sizes)


@pytest.fixture
def scans(model):
    write_scans("scans", SIZES["flat"], 5, 10)
    write_scans("scans/Unlabeled/day 2", SIZES["round"], 2, 11)
    write_scans("scans/Tall", SIZES["tall"], 3, 12)
    write_scans("scans/Tall/test", SIZES["tall"], 2, 13)
    return Path("scans")


def test_it_makes_a_new_run_that_is_marked_and_leaves_the_model_alone(model, scans, capsys):
    before = (model / "best.ckpt").read_bytes()
    main(["adapt", "model", "scans", "-o", "adapted", *QUICK])
    printed, results = capsys.readouterr().out, json.loads(Path("adapted/results.json").read_text())
    assert "3 labelled and 7 unlabelled scans; 2 scan(s) of a test" in printed
    assert (results["setting"], results["accuracy"]["my scans"]["role"]) == ("adaptation", "adapted")
    assert results["config"]["seed"] == 3, "the same source objects validate"
    assert (model / "best.ckpt").read_bytes() == before
    main(["adapt", "model", "scans", "-o", "adapted", *QUICK])
    assert "Reusing the finished run" in capsys.readouterr().out
    write_scans("scans/round", SIZES["round"], 1, 14)
    with pytest.raises(SystemExit, match="holds another run"):
        main(["adapt", "model", "scans", "-o", "adapted", *QUICK])


def test_labels_are_learnt_and_the_source_is_kept(run, tmp_path):
    """Rods that lie down are called round here, which nothing in the source suggests."""
    rods, longer = [1, 0.15, 0.15], ("trainer.limit_train_batches=null", "data.batch_size=12", "data.epoch_steps=60")
    run(*longer, "trainer.max_epochs=1", "optimizer.lr=3e-3", output_dir=tmp_path / "model")
    write_scans(tmp_path / "scans/round", rods, 6, 0)
    settings = *QUICK[-3:], "trainer.max_epochs=2", "method.scan_batch_size=6"
    results = pointdg.adapt(tmp_path / "model", tmp_path / "scans", *settings, output_dir=tmp_path / "adapted")
    new = np.random.default_rng(1).normal(size=(20, 40, 3)) * rods
    before, after = (
        [each.label for each in pointdg.load(tmp_path / name).predict(new)] for name in ("model", "adapted")
    )
    assert before.count("round") <= 5 and after.count("round") >= 15
    assert results["accuracy"]["cad"]["overall"] > 80


def test_every_label_is_trained_on_even_if_they_outnumber_the_batches(model, monkeypatch):
    write_scans("scans/tall", SIZES["tall"], 37, 0)
    write_scans("scans", SIZES["flat"], 3, 1)
    names, step = set(), SelfTraining.training_step

    def watched(method, batch, index):
        ((labelled, _), *_), steps = method._drawn
        names.update(labelled[index::steps].names())
        return step(method, batch, index)

    monkeypatch.setattr(SelfTraining, "training_step", watched)
    pointdg.adapt(model, "scans", *QUICK)
    assert len(names) == 37


def test_scans_that_were_labelled_are_never_scored(model, root):
    shutil.copytree(root / "my scans/tall/test", "scans/tall")
    scores = pointdg.adapt(model, "scans", *QUICK)["accuracy"]["my scans"]
    assert [*scores["per_class"]] == ["round"] and "7 object(s) that the model trained on" in scores["notes"][0]


def test_the_adapted_model_expects_the_scans_up_axis_and_can_be_adapted_again(model, scans):
    main(["adapt", "model", "scans", "-o", "once", "--up", "y", *QUICK])
    pointdg.adapt("once", scans, *QUICK, output_dir="twice")
    assert [pointdg.load(name).up_axis() for name in ("model", "once", "twice")] == ["z", "y", "y"]


def test_scans_are_not_mirrored_or_stretched_if_the_source_was_not(run, scans):
    poses = (f"{node}augment.pose.{each}" for node in ("", "calibration.") for each in ("mirror=false", "stretch=1.1"))
    run("method=virtual_scan", *poses, output_dir="handed")
    config = pointdg.adapt("handed", scans, *QUICK)["config"]
    for augment in (config["augment"], config["method"]["scan_augment"], config["calibration"]["augment"]):
        assert (augment["pose"]["mirror"], augment["pose"]["stretch"]) == (False, 1.1)


@pytest.mark.parametrize("kind", ["method=pdg", "method=pointdan", "backbone=multiview_dinov2"])
def test_any_model_adapts(run, scans, kind):
    trained = run(kind, output_dir="other")["config"]
    adapted = pointdg.adapt("other", scans, *QUICK)["config"]
    assert all(adapted[part] == trained[part] for part in ("model", "backbone", "head"))
    assert pointdg.load(adapted["output_dir"]).predict(scans / "10_0.npy").label in SIZES


def test_rows_of_an_hdf5_file_are_scans(model, capsys):
    Path("scans").mkdir()
    with h5py.File("scans/all.h5", "w") as file:
        file["data"] = np.random.default_rng(0).normal(size=(6, 40, 3))
    pointdg.adapt(model, "scans", *QUICK)
    assert "0 labelled and 6 unlabelled" in capsys.readouterr().out


def test_a_checkpoint_by_itself_or_a_moved_source_needs_the_source_named(model, scans, root):
    shutil.copy(model / "best.ckpt", "alone.ckpt")
    root.rename("moved")
    with pytest.raises(UserError, match=r"no results\.json beside"):
        pointdg.adapt("alone.ckpt", scans, *QUICK)
    with pytest.raises(UserError, match=r"can't find it.*data\.root"):
        pointdg.adapt(model, scans, *QUICK)
    for given in (["alone.ckpt", scans, "benchmark=folder"], [model, scans]):
        assert pointdg.adapt(*given, "data.root=moved", *QUICK)["accuracy"]["cad"]["count"] == 21


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model nowhere", "There is no folder"),
        ("model model/none", "holds no scans"),
        ("model wrong", "'hat' in .* is none of the model's classes"),
        ("model broken", r"bad\.npy"),
        ("model scans backbone=dgcnn", "backbone can't be set"),
        ("model scans -o model --retrain", "holds the model that is being adapted"),
    ],
)
def test_mistakes_get_one_message(model, scans, arguments, message):
    Path("model/none").mkdir()
    write_scans("wrong/hat", 1, 1, 0)
    write_scans("broken", 1, 2, 0)
    Path("broken/bad.npy").write_bytes(b"\x93NUMPY")
    with pytest.raises(SystemExit, match=message):
        main(["adapt", *arguments.split(), *QUICK])
    assert (model / "best.ckpt").exists()


def test_stored_settings_run_no_outside_code_without_trust(model, scans):
    results = json.loads((model / "results.json").read_text())
    results["config"]["benchmark"]["_target_"] = "collections.OrderedDict"
    (model / "results.json").write_text(json.dumps(results))
    with pytest.raises(UserError, match="--trust"):
        pointdg.adapt(model, scans, *QUICK)


@pytest.mark.parametrize(("asked", "named"), [(3, 3), (20, 7)])
def test_it_names_unlabelled_scans_to_label(model, scans, capsys, asked, named):
    main(["adapt", "model", "scans", "-o", "adapted", f"--suggest={asked}", *QUICK])
    files = [line.split(",")[0] for line in Path("adapted/to_label.csv").read_text().splitlines()[1:]]
    printed = capsys.readouterr().out
    assert len({*files}) == named
    assert all((scans / file).is_file() and not file.startswith("Tall") and file in printed for file in files)


def test_one_scan_of_each_doubtful_cluster_is_worth_labelling():
    embeddings = np.eye(3).repeat(10, 0) + 0.01 * np.random.default_rng(0).normal(size=(30, 3))
    chances = np.repeat([0.99, 0.7, 0.5], 10)
    answers = [Prediction("a", {"a": p, "b": 1 - p}, each) for p, each in zip(chances, embeddings, strict=True)]
    assert [index // 10 for index in worth_labelling(answers, 2)] == [2, 1]


def test_neighbours_outvote_a_wrong_answer_and_labels_count():
    features = torch.eye(2).repeat_interleave(20, 0) + 0.01 * torch.randn(40, 2)
    logits, labels = 3 * features, torch.full((40,), UNLABELLED)
    logits[0] = logits[0].flip(0)
    assert agreed_chances(logits, features, labels, 5, 0).argmax(1).tolist() == [0] * 20 + [1] * 20
    labels[1:20] = 1
    assert agreed_chances(logits, features, labels, 5, 0).argmax(1).tolist() == [1] * 40
