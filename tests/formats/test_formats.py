"""Files that earlier releases stored, a folder for each format version. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import pointdg
from pointdg import runs
from pointdg.cli import main
from pointdg.inference import checkpoint

HERE = Path(__file__).parent


def test_every_version_has_its_samples():
    assert all(any(HERE.glob(f"{version + 1}/*.ckpt")) for version in range(checkpoint.FORMAT_VERSION))
    assert all((HERE / f"{version + 1}/results.json").exists() for version in range(runs.FORMAT_VERSION))


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.ckpt")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_checkpoint_predicts_as_it_did(path):
    t = torch.arange(64.0)
    points = torch.stack([t.sin() * t / 64, (1.7 * t).cos() / 2, t / 64], 1) * (40 if path.stem == "parts" else 1)
    prediction = pointdg.load(path).predict(points)
    expected = json.loads(path.with_name("probabilities.json").read_text())[path.stem]
    assert [*prediction.probabilities.values()] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/results.json")), ids=lambda path: path.parent.name)
def test_stored_results_are_reported(path, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    shutil.copy(path, tmp_path / "run")
    main(["report", str(tmp_path)])
    assert f"{json.loads(path.read_text())['accuracy']['scan']['overall']:.1f}" in capsys.readouterr().out


@pytest.mark.parametrize("path", sorted(HERE.glob("*/results.json")), ids=lambda path: path.parent.name)
def test_stored_results_open_whole(path):
    def within(stored, read):
        if isinstance(stored, dict):
            return all(key == "output_dir" or within(value, read[key]) for key, value in stored.items())
        return stored == read

    assert within(json.loads(path.read_text()), runs.read_results(path.parent))


def finished_run_of_version_1(folder, **changes):
    folder.mkdir(parents=True)
    results = json.loads((HERE / "1/results.json").read_text())
    for group, settings in changes.items():
        results["config"][group] |= settings
    (folder / "results.json").write_text(json.dumps(results))
    shutil.copy(HERE / "1/sug_pointnet.ckpt", folder / "best.ckpt")
    return results


def test_a_finished_run_of_version_1_is_found_and_not_repeated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    stored = finished_run_of_version_1(tmp_path / "outputs/any name")
    network = "backbone=pointnet backbone.widths=[4,4,8] backbone.width=8 head.widths=[8] head.dropout=[0]"
    data = "benchmark=toy benchmark.train_per_class=8 benchmark.test_per_class=2 data.num_points=64 data.batch_size=4"
    results = pointdg.train(
        *f"method=sug method.high.tap=head1 recipe=none trainer.max_epochs=4 {network} {data}".split()
    )
    assert (results["id"], results["timings"]) == (stored["id"], stored["timings"])
    assert "Reusing the finished run" in capsys.readouterr().out


def test_a_checkpoint_of_version_1_takes_its_up_axis_from_the_results_beside_it(tmp_path):
    finished_run_of_version_1(tmp_path / "run", data={"up": "Y"})
    assert pointdg.load(tmp_path / "run").up_axis() == "y"


def test_a_sweep_of_version_1_keeps_its_table(tmp_path, capsys):
    finished_run_of_version_1(tmp_path / "run", choices={"experiment": "sug_table9"})
    main(["report", str(tmp_path), "--experiment", "sug_table9"])
    (row,) = [line.split() for line in capsys.readouterr().out.splitlines() if "16.7" in line]
    assert row[:2] == ["0.5", "1"]


@pytest.mark.parametrize("path", sorted(HERE.glob("*/table.json")), ids=lambda path: path.parent.name)
def test_a_stored_record_gives_its_table(path, tmp_path, capsys):
    (tmp_path / ".tables").mkdir()
    shutil.copy(path, tmp_path / ".tables")
    shutil.copy(path.with_name("results.json"), tmp_path)
    main(["report", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "SUG, Table 9" in printed and "Other runs" not in printed


def test_a_checkpoint_of_version_1_is_not_scored_where_it_may_have_trained(tmp_path, write_domain):
    write_domain(tmp_path / "cad_boxy", 0, ["bed", "lamp"], count=2, splits=["a", "b", "c"])
    with pytest.raises(SystemExit, match="does not list its training objects"):
        main(["evaluate", str(HERE / "1/sug_pointnet.ckpt"), "benchmark=folder", f"data.root={tmp_path}"])


@pytest.mark.parametrize("version", ["1", "2"])
def test_versions_before_3_open_uncalibrated(version):
    assert pointdg.load(HERE / version / "sug_pointnet.ckpt").temperature == 1
    results = runs.read_results(HERE / version)
    assert (results["calibration"], results["pretrained"]) == (runs.UNCALIBRATED, None)
    assert results["accuracy"]["scan"]["calibration_error"] is None
    assert results["config"]["calibration"]["augment"] is results["config"]["data"]["dense_points"] is None


def test_a_stored_model_of_parts_keeps_its_scale_and_threshold():
    model = pointdg.load(HERE / "4/parts.ckpt")
    assert model.rejects and model.preparation().unit == "mm" and model.preparation().readings == 6
    assert not pointdg.load(HERE / "3/sug_pointnet.ckpt").rejects and runs.read_results(HERE / "3")["rejection"] == {}


def test_a_finished_run_of_version_2_is_not_repeated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(pointdg, "__version__", "9.0.0")
    (folder := tmp_path / "outputs/any name").mkdir(parents=True)
    shutil.copy(HERE / "2/results.json", folder)
    shutil.copy(HERE / "2/sug_pointnet.ckpt", folder / "best.ckpt")
    network = "backbone=pointnet backbone.widths=[4,4,8] backbone.width=8 head.widths=[8] head.dropout=[0]"
    data = "benchmark=toy benchmark.train_per_class=4 benchmark.test_per_class=2 data.num_points=64 data.batch_size=4"
    method = "method=sug method.high.tap=head1 recipe=none trainer.max_epochs=8"
    protocol = "data.align=false augment=turn optimizer.lr=0.01 optimizer.final_lr=0 track_targets=true"
    results = pointdg.train(*f"{method} {protocol} {network} {data}".split())
    assert results["timings"] == runs.read_results(HERE / "2")["timings"]
    assert "Reusing the finished run" in capsys.readouterr().out
