"""What makes a comparison trustworthy: no leaks, no chance, nothing scored twice or overwritten."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import pointdg
from pointdg.data import batches
from pointdg.data.clouds import Clouds
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.methods.base import Method
from pointdg.runs import read_metrics


def same_weights(*results):
    first, second = (Checkpoint.read(result["config"]["output_dir"]).state_dict for result in results)
    return all(torch.equal(first[name], second[name]) for name in first)


@pytest.mark.parametrize("method", ["source_only", "sug data.split.by=entropy", "pdg", "metasets", "virtual_scan"])
def test_the_weights_depend_on_neither_the_targets_nor_any_test_split(run, root, write_domain, method):
    before = run(*f"method={method}".split())
    shutil.rmtree(root / "my scans")
    write_domain(root / "my scans", 2, count=3)
    (root / "cad/flat/test/0.npy").unlink()
    after = run(*f"method={method}".split(), "track_targets=true")
    assert same_weights(before, after)
    assert before["data"]["fingerprint"] != after["data"]["fingerprint"]


@pytest.mark.parametrize("method", ["dann", "pointdan", "gast method.threshold=[0,0]", "glrv method.threshold=[0,0]"])
def test_adaptation_is_marked_and_reads_no_target_label(run, root, method):
    overrides = *f"method={method}".split(), "target=my scans"
    before = run(*overrides)
    for name in ("round", "tall", "unknown"):  # The same files in the same order, under other labels.
        (root / "my scans" / name).rename(root / "my scans" / {"round": "flat", "tall": "round"}.get(name, "tall"))
    assert same_weights(before, run(*overrides))
    assert (before["setting"], before["accuracy"]["my scans"]["role"]) == ("adaptation", "adapted")
    assert run(init_from=before["config"]["output_dir"])["setting"] == "adaptation"


def test_one_seed_gives_one_result(run):
    first, again, other = (run("method=sug", "backbone=dgcnn", f"seed={seed}") for seed in (0, 0, 1))
    assert same_weights(first, again) and first["accuracy"] == again["accuracy"]
    assert not same_weights(first, other)


def test_streaming_from_the_cache_trains_the_same_weights(run, monkeypatch):
    resident = run()
    monkeypatch.setattr(batches, "_RESIDENT_BYTES", 0)
    assert same_weights(resident, run())


def test_results_describe_the_chosen_model(run, root, tmp_path):
    results = run(
        "trainer.max_epochs=7", "trainer.limit_train_batches=null", "track_targets=true", output_dir=tmp_path / "run"
    )
    assert results == json.loads((tmp_path / "run/results.json").read_text())
    history = read_metrics(tmp_path / "run")
    assert results["selection"]["epoch"] == max(history, key=lambda row: (row["val_accuracy"], row["epoch"]))["epoch"]
    tracked, scores = results["tracked"]["my scans"], [row["tracked/my scans/overall"] for row in history]
    assert (tracked["last_five"]["overall"], tracked["oracle"]["overall"]) == pytest.approx(
        (np.mean(scores[2:]), max(scores))
    )

    model, scans = pointdg.load(tmp_path / "run/best.ckpt"), results["accuracy"]["my scans"]
    correct = {
        name: 100
        * np.mean([model.predict(np.load(path)).label == name for path in root.glob(f"my scans/{name}/test/*")])
        for name in ("round", "tall")
    }
    assert scans["per_class"] == pytest.approx(correct)
    assert scans["class_mean"] == pytest.approx(np.mean([*correct.values()]))
    assert (scans["count"], scans["other_classes"], np.sum(scans["confusion"], 1).tolist()) == (14, 7, [0, 7, 7])
    with (tmp_path / "run/predictions.csv").open() as file:
        objects = [(row["domain"], row["object"]) for row in csv.DictReader(file)]
    assert len(objects) == len(set(objects)) == 21 + 14


def test_a_run_of_a_few_steps_is_usable(run):
    results = run("data.batch_size=16", "trainer.max_epochs=8", "backbone.width=256")
    assert results["accuracy"]["cad"]["overall"] > 80


def test_a_finished_run_is_neither_repeated_nor_overwritten(run, tmp_path):
    first = run(output_dir=tmp_path / "run")
    assert run(output_dir=tmp_path / "run") == first
    with pytest.raises(UserError, match="seed is 1, but was 0"):
        run("seed=1", output_dir=tmp_path / "run")


def test_several_sources_are_the_subdomains(train, root):
    results = train("benchmark=folder", f"data.root={root}", "method=sug", "data.sources=[cad,'my scans']")
    assert results["classes"] == ["flat", "round", "tall", "unknown"]
    assert [scores["role"] for scores in results["accuracy"].values()] == ["source", "source"]


def test_fine_tuning_onto_other_classes_keeps_what_they_share(run, train, root):
    start = run()["config"]["output_dir"]
    frozen = ["optimizer.lr=0", "optimizer.final_lr=0"]
    tuned = train("benchmark=folder", f"data.root={root}", "source=my scans", *frozen, init_from=start)
    old, new = (Checkpoint.read(path).state_dict for path in (start, tuned["config"]["output_dir"]))
    assert torch.equal(old["backbone.last.linear.weight"], new["backbone.last.linear.weight"])
    assert torch.equal(old["head.classes.weight"][1:], new["head.classes.weight"][:2])
    with pytest.raises(UserError, match="another backbone"):
        run("backbone=dgcnn", init_from=start)


def test_the_plateau_rule_stops_early(run):
    results = run(
        "method=sug", "selection=mmd_plateau", "plateau.epochs=2", "plateau.tolerance=9", "trainer.max_epochs=10"
    )
    assert results["selection"]["epoch"] == results["selection"]["epochs_trained"] == 3


def test_training_on_the_whole_split(run):
    assert run("data.val_fraction=0", "selection=last")["selection"] == {
        "rule": "last",
        "epochs_trained": 2,
        "epoch": 2,
        "val_accuracy": None,
    }


@pytest.mark.parametrize(("counts", "steps"), [("objects", 9), ("clouds", 4)])
def test_an_epoch_counts_objects_or_clouds(run, monkeypatch, counts, steps):
    seeds = []
    monkeypatch.setattr(batches, "derived_seed", lambda *numbers: seeds.append(numbers) or 0)
    run("method=pdg", "data.batch_size=2", f"data.epoch_counts={counts}", "trainer.limit_train_batches=null")
    assert len(set(seeds)) == len(seeds) == 2 * steps


def test_a_loss_that_is_not_finite_stops_the_run(run, tmp_path):
    with pytest.raises(UserError, match="finite"):
        run("optimizer.lr=1e30", output_dir=tmp_path / "run")
    assert not Path(tmp_path / "run/results.json").exists()


@pytest.mark.parametrize(("balanced", "counts"), [(False, [30, 6]), (True, [18, 18])])
def test_an_epoch_draws_each_object_once_or_each_class_equally(balanced, counts):
    points = np.broadcast_to(np.arange(36, dtype=np.float32)[:, None, None], (36, 1, 3))
    objects = batches.Objects.of([Clouds(points, np.repeat([0, 1], [30, 6]), ("a", "b"), (), "")], ["a", "b"])
    cpu = torch.device("cpu")
    epoch = batches.TrainingBatches([objects], lambda *pair: pair, 4, 9, 0, lambda: 0, cpu, balanced=balanced)
    drawn, labels = (torch.cat(column) for column in zip(*epoch, strict=True))
    assert labels.bincount().tolist() == counts
    assert len(drawn.unique()) == counts[0] + 6 and torch.equal(drawn[:, 0, 0] >= 30, labels == 1)


def test_an_epochs_loss_is_the_mean_of_its_steps_even_if_it_is_cut_short(train, tmp_path, monkeypatch):
    losses, log_losses = [], Method.log_losses

    def noting(method, terms):
        losses.append(terms["loss"].item())
        log_losses(method, terms)

    monkeypatch.setattr(Method, "log_losses", noting)
    train("trainer.limit_train_batches=3", "+trainer.max_steps=5", output_dir=tmp_path)
    assert len(losses) == 5
    assert [row["loss"] for row in read_metrics(tmp_path)] == pytest.approx([np.mean(losses[:3]), np.mean(losses[3:])])
