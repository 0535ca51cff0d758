import csv
import json
from pathlib import Path

import numpy as np
import pytest
import torch

import pointdg
from pointdg.cli import main
from pointdg.config.compose import compose
from pointdg.errors import UserError
from pointdg.inference.calibration import TEMPERATURES, calibration_error, fit_temperature
from pointdg.inference.checkpoint import Checkpoint

UNCALIBRATED = {"calibrated": False, "temperature": 1.0, "scans": 0}


def folder_of(results):
    return Path(results["config"]["output_dir"])


def predictions(results):
    return [*csv.DictReader((folder_of(results) / "predictions.csv").read_text().splitlines())]


def test_the_fit_undoes_a_known_overconfidence():
    random = torch.Generator().manual_seed(0)
    logits = 2 * torch.randn(4000, 5, generator=random)
    labels = logits.softmax(1).multinomial(1, generator=random)[:, 0]
    assert fit_temperature(3 * logits, labels) == pytest.approx(3, rel=0.05)


def test_a_class_counts_the_same_however_many_objects_it_has():
    logits, labels = torch.tensor([[4.0, 0], [0, 4], [0, 4], [4, 0]]), torch.tensor([0, 1, 1, 1])
    more = [0] * 50 + [1, 2, 3]
    assert TEMPERATURES[0] < fit_temperature(logits[more], labels[more]) == fit_temperature(logits, labels)


def test_all_right_and_all_wrong_give_the_bounds():
    logits = torch.eye(2)
    assert tuple(fit_temperature(logits, torch.tensor(labels)) for labels in ([0, 1], [1, 0])) == TEMPERATURES


def test_errors_cancel_only_within_a_bin():
    confidence, correct = torch.tensor([1.0, 0.95, 0.5, 0.5, 0.3]), torch.tensor([1, 0, 1, 0, 1]).bool()
    assert calibration_error(confidence, correct) == pytest.approx((0.95 + 0 + 0.7) / 5)


def test_the_scans_are_virtual_scans_whatever_the_run_trains_on():
    for protocol in ([], ["data.align=false"]):
        scans = compose(["augment=virtual_scan", *protocol])["augment"]
        used = compose(["augment=none", *protocol])["calibration"]["augment"]
        assert (used["corruption"]["_target_"], used["pose"]["axis"]) == (
            scans["corruption"]["_target_"],
            scans["pose"]["axis"],
        )


def test_calibration_changes_the_confidence_alone(train):
    plain, calibrated = train("calibration=none"), train()
    assert plain["calibration"] == UNCALIBRATED
    assert calibrated["calibration"]["scans"] == 4 * 6
    assert plain["identity"] == calibrated["identity"]
    assert [row["predicted"] for row in predictions(plain)] == [row["predicted"] for row in predictions(calibrated)]

    temperature, points = calibrated["calibration"]["temperature"], torch.randn(2, 32, 3)
    raw, scaled = (pointdg.load(folder_of(each))(points) for each in (plain, calibrated))
    assert temperature != 1
    torch.testing.assert_close(scaled, raw / temperature)
    saved = [float(row["confidence"]) for row in predictions(calibrated) if row["domain"] == "scan"]
    assert np.mean(saved) == pytest.approx(calibrated["accuracy"]["scan"]["mean_confidence"], abs=1e-4)


def test_other_settings_calibrate_a_finished_run_again_without_training(train, tmp_path, capsys):
    first = train(output_dir=tmp_path)
    assert train("calibration.max_scans=7", output_dir=tmp_path)["calibration"]["scans"] == 7
    train("calibration=none", output_dir=tmp_path)
    assert Checkpoint.read(tmp_path).temperature == 1
    again = train(output_dir=tmp_path)
    assert (again["calibration"], again["accuracy"]) == (first["calibration"], first["accuracy"])
    assert capsys.readouterr().out.count("to score them again") == 3


def test_a_run_with_no_validation_objects_says_that_it_is_uncalibrated(tiny, tmp_path, capsys):
    main(["train", *tiny("data.val_fraction=0", "selection=last", f"output_dir={tmp_path}")])
    assert json.loads((tmp_path / "results.json").read_text())["calibration"] == UNCALIBRATED
    assert "not calibrated: there are no validation objects" in capsys.readouterr().out


def test_evaluate_gives_the_run_s_own_calibration_error(train, capsys):
    results = train()
    main(["evaluate", str(folder_of(results)), "benchmark=toy", "benchmark.test_per_class=3", "--domain", "scan"])
    assert f"{results['accuracy']['scan']['calibration_error']:.3f}" in capsys.readouterr().out


def test_a_mistake_in_the_scans_is_refused_before_training(train, tmp_path):
    with pytest.raises(UserError, match="Wrong settings"):
        train("+calibration.augment.jiter=0.1", output_dir=tmp_path)
    assert not (tmp_path / "metrics.csv").exists()
