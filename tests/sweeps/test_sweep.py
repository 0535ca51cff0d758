import csv
import subprocess
import sys
import time

import pytest
import torch

import pointdg
from pointdg.cli import main
from pointdg.config.compose import Composer
from pointdg.config.experiments import table_names
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint
from pointdg.sweeps.sweep import sweep


def written(folder):
    return {path: path.stat().st_mtime_ns for path in folder.glob("*/results.json")}


def figures(folder):
    with (folder / "report" / "report.csv").open(encoding="utf-8") as file:
        return [*csv.DictReader(file)]


def test_a_killed_sweep_skips_what_is_done_and_resumes_the_rest(tiny, tmp_path, capsys):
    command = tiny("method=pdg", "selection=last", "trainer.max_epochs=8", "seed=0,1,2", f"output_dir={tmp_path}/a")
    with subprocess.Popen([sys.executable, "-m", "pointdg", "train", "-m", *command]) as process:
        while not [*tmp_path.glob("a/*seed1*/last.ckpt")]:
            assert process.poll() is None
            time.sleep(0.005)
        process.kill()
    assert [job.status for job in sweep(command, dry_run=True)] == ["done", "to resume", "to do"]
    assert "1 done, 1 to resume, 1 to do" in capsys.readouterr().out
    before = written(tmp_path / "a")

    jobs = sweep(command)
    assert len(written(tmp_path / "a")) == 3 and before.items() <= written(tmp_path / "a").items()
    pointdg.train(*(text for text in command if not text.startswith("seed")), seed=1, output_dir=tmp_path / "b")
    weights = [Checkpoint.read(folder).state_dict for folder in (jobs[1].folder, tmp_path / "b")]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert {row["seeds"] for row in figures(tmp_path / "a")} == {"3"}


def test_one_failure_does_not_end_the_rest(tiny, tmp_path):
    overrides = tiny("optimizer.lr=1e30,0.001", "method=dann,source_only", f"output_dir={tmp_path}")
    with pytest.raises(SystemExit) as stop:
        main(["train", "-m", *overrides])
    message = str(stop.value.code)
    assert "3 of 4 jobs failed" in message and "stopped being finite" in message and "target=NAME" in message
    assert len(written(tmp_path)) == 1 and figures(tmp_path)


def test_tables_share_jobs_with_each_other_and_with_single_runs(tiny, tmp_path, capsys):
    single = tiny("method=sug", "data.align=false", "data.dense_points=2048", "track_targets=true")
    pointdg.train(*single, output_dir=tmp_path / "any name")
    common = tiny("seed=0", f"output_dir={tmp_path}")
    jobs = sweep(["experiment=sug_table7,sug_table8", *common], dry_run=True)
    assert [job.status for job in jobs] == ["done"] + ["to do"] * 5
    assert jobs[0].folder == tmp_path / "any name"

    capsys.readouterr()
    sweep(["experiment=sug_table9", "method.alignment_weight=0.5", *common])
    assert len(written(tmp_path)) == 1
    assert "Table 9" in capsys.readouterr().out
    main(["report", str(tmp_path)])
    assert [row["row"] for row in figures(tmp_path) if row["mean"] and row["measure"] == "overall"] == ["0.5"]


def test_a_users_own_experiment(tiny, tmp_path):
    (tmp_path / "conf" / "experiment").mkdir(parents=True)
    (tmp_path / "conf" / "experiment" / "mine.yaml").write_text(
        "title: Learning rates\nseeds: [4]\nrows:\n"
        "  - {label: low, settings: {optimizer.lr: 1e-4}}\n  - {label: high, settings: {optimizer.lr: 1e-2}}\n"
    )
    jobs = sweep(tiny("experiment=mine", f"output_dir={tmp_path}/runs"), tmp_path / "conf")
    assert [(job.config["seed"], job.config["optimizer"]["lr"]) for job in jobs] == [(4, 1e-4), (4, 1e-2)]
    assert {(row["experiment"], row["row"]) for row in figures(tmp_path / "runs")} == {
        ("mine", "low"),
        ("mine", "high"),
    }
    main(["report", str(tmp_path / "runs")])
    assert {row["row"] for row in figures(tmp_path / "runs")} == {"low", "high"}


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("experiment=sug_table12", "Choose from: .*leaderboard"),
        ("method=sug,pgd", "Unknown method 'pgd'"),
        ("seed=zero", "seed must be a whole number"),
        ("trainer.max_epoch=1,2", "Unknown setting"),
        ("optimizer.lr=interval(0,1)", "Can't sweep"),
        ("hydra/launcher=none_such", "Choose from: basic, joblib"),
        ("source=nowhere", "Unknown domain 'nowhere'"),
    ],
)
def test_mistakes_are_named_before_any_work(tiny, tmp_path, override, message):
    with pytest.raises(UserError, match=message):
        sweep([*tiny(f"output_dir={tmp_path}/runs"), override])
    assert not (tmp_path / "runs").exists()


def test_a_setting_needs_a_row_in_only_one_of_the_tables(tiny, tmp_path):
    overrides = tiny("experiment=sug_table7,pdg_table3", "seed=0", f"output_dir={tmp_path}")
    jobs = sweep([*overrides, "method.warmup=0"], dry_run=True)
    assert [job.config["method"].get("warmup") for job in jobs] == [0] * 3 + [None] * 8
    with pytest.raises(UserError, match=r"Unknown setting 'method\.warm_up'.*method\.warmup"):
        sweep([*overrides, "method.warm_up=0"], dry_run=True)


QUICK = ("leaderboard", "pdg_table3", "sug_table3", "sug_table4")


@pytest.mark.parametrize(
    "name", [name if name in QUICK else pytest.param(name, marks=pytest.mark.slow) for name in table_names(Composer())]
)
def test_every_experiment_fills_its_table(tiny, tmp_path, name):
    overrides = tiny("trainer.max_epochs=1", "trainer.limit_train_batches=1", "seed=0", f"output_dir={tmp_path}")
    if name in QUICK:
        overrides += ["source=cad_boxy", *(["model.nodes=4"] if name in ("leaderboard", "sug_table4") else [])]
    else:
        overrides = [text for text in overrides if not text.startswith(("backbone", "recipe", "data.batch_size"))]
    sweep([f"experiment={name}", *overrides])
    rows = figures(tmp_path)
    assert name in {row["experiment"] for row in rows} and "runs" not in {row["experiment"] for row in rows}
    # A supervised row's own domain has no oracle.
    assert not [row for row in rows if row["experiment"] == name and not row["mean"] and "oracle" not in row["column"]]
