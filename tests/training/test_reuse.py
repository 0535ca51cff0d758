"""A run's folder tells the truth: what is reused, what is scored again, and what is refused."""

import importlib
import shutil
import sys
from pathlib import Path

import pytest

import pointdg
from pointdg.cli import main
from pointdg.errors import UserError
from pointdg.methods.base import Method
from pointdg.report.reporting import Report
from pointdg.sweeps.sweep import sweep
from pointdg.training import identity


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def steps(monkeypatch):
    taken = []
    monkeypatch.setattr(Method, "on_after_backward", lambda method: taken.append(method.global_step))
    return taken


@pytest.fixture
def edit(tmp_path, monkeypatch):
    """Writes the loss that the user's method `mine.Mine` imports."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    Path("mine.py").write_text(
        "from pointdg.methods.source_only import SourceOnly\n"
        "class Mine(SourceOnly):\n"
        "    def losses(self, batch):\n        from my.loss import WEIGHT\n"
        "        return {'loss': WEIGHT * super().losses(batch)['loss']}\n"
    )

    def write(text):
        Path("my").mkdir(exist_ok=True)
        Path("my/loss.py").write_text(text)
        for name in ("mine", "my", "my.loss"):
            sys.modules.pop(name, None)
        importlib.invalidate_caches()

    return write


def test_an_edit_to_the_code_is_never_passed_off(train, edit, steps, capsys):
    def both():
        return [train("method._target_=mine.Mine", output_dir=folder)["id"] for folder in (None, "model")]

    edit("WEIGHT = 1")
    before = both()
    edit('"""Only its words have changed."""\n\nWEIGHT = 1  # one\n')
    assert both() == before and len(steps) == 8 and capsys.readouterr().out.count("Reusing the finished run") == 2
    edit("WEIGHT = 2")
    with pytest.raises(UserError, match=r"the code of my\.loss has changed.*--retrain"):
        both()
    assert "Not reusing" in capsys.readouterr().out
    assert len(steps) == 12 and len(Report(Path("outputs")).tables[0].lines) == 6


def test_an_upgrade_keeps_finished_runs_but_an_edit_to_pointdg_does_not(train, steps, monkeypatch):
    def change_pointdg(mark):
        monkeypatch.setattr(identity, "code_digests", lambda config: code(config) | {"pointdg.losses.mmd": mark})

    code, first = identity.code_digests, train("method=sug", output_dir="model")
    assert {"pointdg.losses.mmd", "pointdg.transforms.pose", "pointdg.data.icp"} < first["identity"]["code"].keys()
    change_pointdg("next release")
    monkeypatch.setattr(pointdg, "__version__", "99.0")
    assert train("method=sug", output_dir="model") == first and len(steps) == 4
    change_pointdg("edited")
    with pytest.raises(UserError, match=r"pointdg\.losses\.mmd has changed"):
        train("method=sug", output_dir="model")


def test_retraining_keeps_the_earlier_run_out_of_sight(train, tiny, steps):
    first = train(output_dir="runs/model")
    second = train("seed=1", output_dir="runs/model", retrain=True)
    assert first["id"] != second["id"] and len([*Path("runs/model").glob(".replaced/*/best.ckpt")]) == 1
    (job,) = sweep(tiny("seed=1", "output_dir=runs"), retrain=True)
    assert len(steps) == 12 and job.folder.name == "model" and len(Report(Path("runs")).runs) == 1


def test_retraining_with_a_mistake_moves_nothing(train, tiny):
    first = train(output_dir="runs/0")
    for mistake in ("+method.wieght=1", "+trainer.max_step=1", "+logger.nmae=a", "trainer.devices=0"):
        with pytest.raises(UserError, match=mistake.partition(".")[2].partition("=")[0]):
            train(mistake, output_dir="runs/0", retrain=True)
    with pytest.raises(UserError, match="No run was set aside"):
        sweep([*tiny("output_dir=runs", "+method.wieght=1"), "hydra.sweep.subdir=${hydra.job.num}"], retrain=True)
    assert [run.results for run in Report(Path("runs")).runs] == [first]


@pytest.mark.parametrize("folder", [None, "model"])
def test_new_targets_are_only_scored(run, root, write_domain, steps, folder):
    before = run("track_targets=true", output_dir=folder)
    shutil.copy(root / "my scans/tall/train/0.npy", root / "my scans/tall/test/new.npy")
    after = run("track_targets=true", output_dir=folder)
    assert (after["accuracy"]["my scans"]["count"], after["config"]["output_dir"]) == (
        15,
        before["config"]["output_dir"],
    )
    assert before["tracked"] and not after["tracked"]
    write_domain(root / "more", 5, splits=[""])
    latest = run("track_targets=true", "data.up={more:y}", output_dir=folder)
    assert latest["accuracy"]["more"]["count"] == 21 and len(steps) == 4
    assert pointdg.load(latest["config"]["output_dir"]).preprocessing["up"]["more"] == "y"


def test_a_new_target_does_not_block_a_resume(run, root, steps, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Method, "on_before_optimizer_step", lambda method, _: 1 / (method.global_step - 2))
        run(output_dir=None)
    (root / "my scans/tall/test/0.npy").unlink()
    assert run(output_dir=None)["accuracy"]["my scans"]["count"] == 13 and steps == [0, 1, 2, 2, 3]


def test_other_training_data_is_refused_as_such(run, root):
    run(output_dir="model")
    (root / "cad/tall/train/0.npy").unlink()
    with pytest.raises(UserError, match="training objects"):
        run(output_dir="model")


def test_runs_from_other_weights_are_not_seeds_of_each_other(train):
    for seed in (0, 1):
        train(f"seed={seed}", output_dir="start", retrain=True)
        train(init_from="start", output_dir=f"runs/{seed}")
    (table,) = Report(Path("runs")).tables
    assert [line.seeds for line in table.lines] == [1] * 6 and "init_from=weights" in table.lines[0].labels[4]


def test_a_renamed_run_knows_its_folder(train):
    train(output_dir="old")
    Path("old").rename("new")
    assert train(output_dir="new")["config"]["output_dir"] == str(Path("new").absolute())


def test_truncated_results_are_made_again_from_the_checkpoint(train, tiny, steps):
    first, weights = train(output_dir="runs/model"), Path("runs/model/best.ckpt").read_bytes()
    Path("runs/model/results.json").write_text('{"format_version": 2, "id"')
    assert [job.status for job in sweep(tiny("output_dir=runs"), dry_run=True)] == ["to score"]
    assert train(output_dir="runs/model")["accuracy"] == first["accuracy"]
    assert len(steps) == 4 and Path("runs/model/best.ckpt").read_bytes() == weights


def test_a_truncated_last_checkpoint_is_named(train, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Method, "on_after_backward", lambda method: 1 / (method.global_step - 2))
        train(output_dir="model")
    Path("model/last.ckpt").write_bytes(Path("model/last.ckpt").read_bytes()[:500])
    with pytest.raises(UserError, match=r"last\.ckpt is damaged.*Delete it"):
        train(output_dir="model")


def test_a_deleted_checkpoint_is_said_to_be_missing(train, tiny, capsys):
    train(output_dir="model")
    Path("model/best.ckpt").unlink()
    main(["train", *tiny("output_dir=model")])
    printed = capsys.readouterr().out
    assert "best.ckpt is missing" in printed and "and best.ckpt are in" not in printed


@pytest.mark.skipif(sys.platform != "linux", reason="limits the size of files")
@pytest.mark.parametrize(("cached", "message"), [(False, "Cannot write the cache"), (True, "Can't write .*ckpt")])
def test_a_full_disk_gets_a_message(train, tmp_path, cached, message):
    import resource

    settings = {"data": {"cache_dir": tmp_path / "cache"}}
    if cached:
        train(**settings)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (15_000, limits[1]))
    try:
        with pytest.raises(UserError) as refusal:
            train(**settings, output_dir="model")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert refusal.match(message) and train(**settings, output_dir="model")["accuracy"]
