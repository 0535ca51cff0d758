"""Files that earlier releases stored, a folder for each format version. They are never regenerated."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import pointdg
from pointdg import checkpoint, runs
from pointdg.cli import main

HERE = Path(__file__).parent


def test_every_version_has_its_samples():
    assert all(any(HERE.glob(f"{version + 1}/*.ckpt")) for version in range(checkpoint.FORMAT_VERSION))
    assert all((HERE / f"{version + 1}/results.json").exists() for version in range(runs.FORMAT_VERSION))


@pytest.mark.parametrize("path", sorted(HERE.glob("*/*.ckpt")), ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_stored_checkpoint_predicts_as_it_did(path):
    t = torch.arange(64.0)
    prediction = pointdg.load(path).predict(torch.stack([t.sin() * t / 64, (1.7 * t).cos() / 2, t / 64], 1))
    expected = json.loads(path.with_name("probabilities.json").read_text())[path.stem]
    assert [*prediction.probabilities.values()] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("path", sorted(HERE.glob("*/results.json")), ids=lambda path: path.parent.name)
def test_stored_results_are_reported(path, tmp_path, capsys):
    (tmp_path / "run").mkdir()
    shutil.copy(path, tmp_path / "run")
    main(["report", str(tmp_path)])
    assert f"{json.loads(path.read_text())['accuracy']['scan']['overall']:.1f}" in capsys.readouterr().out
