import json
import shutil
from pathlib import Path

import pytest

from pointdg.cli import main
from pointdg.config.compose import Composer
from pointdg.errors import UserError
from pointdg.report.reporting import Report
from pointdg.runs import TRIALS, read_results
from pointdg.sweeps.space import Space
from pointdg.sweeps.tuning import tune
from pointdg.sweeps.validating import clean_validation, scanned_validation
from pointdg.training.api import planned

COMPOSE = Composer()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def rates(tiny, root):
    """A search in which the first trial can't learn."""
    data = "benchmark=folder", f"data.root={root}", "source=cad", "data.val_fraction=0.4"
    budget = "data.epoch_steps=25", "trainer.limit_train_batches=25", "trainer.max_epochs=1"
    return lambda *changes: tiny(*data, *budget, "optimizer.lr=0,0.003", "optimizer.final_lr=0", *changes)


def test_the_best_on_validation_gets_its_seeds_and_the_losers_stay_out_of_sight(rates, capsys):
    command = rates("seed=3,4")
    search = tune(command, COMPOSE)
    assert search.accuracies["optimizer.lr=0.003"] > search.accuracies["optimizer.lr=0"] + 20
    assert [(job.config["seed"], job.config["optimizer"]["lr"]) for job in search.seeds] == [(3, 0.003), (4, 0.003)]
    recorded = read_results(search.seeds[0].folder)["selection"]["val_accuracy"]
    assert search.accuracies[search.winner.label] == pytest.approx(recorded)
    assert {run.folder for run in Report(Path("outputs").absolute()).runs} == {job.folder for job in search.seeds}
    (record,) = Path("outputs/searches").glob("*.json")
    assert json.loads(record.read_bytes())["trials"] == search.accuracies
    assert capsys.readouterr().out.count("Training on") == 3

    main(["tune", *command])
    assert "Training on" not in capsys.readouterr().out
    tune(command, COMPOSE, retrain=True)
    assert capsys.readouterr().out.count("Training on") == 3
    assert TRIALS not in planned(COMPOSE, rates("optimizer.lr=0", "seed=3"), {}).folder.parts


def test_the_choice_on_scans_does_not_depend_on_the_targets(rates, root, write_domain):
    command = rates("seed=0")
    first = tune(command, COMPOSE, on="scans")
    run = first.trials[0].run
    scans, clean = scanned_validation(run, 1000), clean_validation(run)
    assert len(scans.labels) == 4 * len(clean.labels) and not any(map(scans.points[0].equal, clean.points))
    assert first.accuracies["optimizer.lr=0"] == scans.accuracy(run)

    shutil.rmtree(root / "my scans")
    write_domain(root / "others", 5, axes=(2, 0, 1))
    assert tune([*command, "output_dir=again"], COMPOSE, on="scans").accuracies == first.accuracies


def test_a_trial_that_fails_does_not_win(tiny):
    with pytest.raises(UserError, match=r"best of the trials that finished(.|\n)*optimizer.lr=1e\+30: The loss"):
        tune(tiny("optimizer.lr=1e30,0.001", "seed=0"), COMPOSE)
    assert [run.config["optimizer"]["lr"] for run in Report(Path("outputs")).runs] == [0.001]


def test_random_trials_are_seeded_distinct_and_within_their_bounds():
    space = Space(["a=tag(log,interval(0.0001,1))", "b=int(interval(2,4))", "method=sug,pdg", "c=7"], COMPOSE.loader)
    points = space.random(30, seed=0)
    assert points[:5] == space.random(5, seed=0) != space.random(5, seed=1)
    rates = sorted({float(point["a"][2:]) for point in points})
    assert len(rates) == 30 and 0.0001 <= rates[0] < rates[15] < 0.1 < rates[-1] <= 1
    assert {point[key] for point in points for key in ("b", "method", "c")} == {
        *("b=2", "b=3", "b=4", "method=sug", "method=pdg", "c=7")
    }
    assert sorted(point["a"] for point in Space(["a=1,2,3"], COMPOSE.loader).random(9, 0)) == ["a=1", "a=2", "a=3"]


@pytest.mark.parametrize(
    ("overrides", "settings", "message"),
    [
        ("seed=0,1", {}, "nothing to search"),
        ("optimizer.lr=interval(0,1)", {}, "Add --trials"),
        ("optimizer.lr=tag(log,interval(0,1))", {"trials": 2}, "start above 0"),
        ("optimizer.lr=1,2", {"trials": 0}, "at least 1"),
        ("optimizer.lrr=1,2", {}, "Unknown setting"),
        ("optimizer.lr=1,2 experiment=leaderboard", {}, "is a table"),
        ("optimizer.lr=1,2 data.val_fraction=0 selection=last", {}, "Raise data.val_fraction"),
        ("optimizer.lr=1,2 calibration=none", {"on": "scans"}, "Choose calibration=scans"),
        ("optimizer.lr=1,2", {"on": "scan"}, "Choose from: clean, scans"),
        ("data.val_fraction=0.1,0.2", {}, "changes the validation set"),
        ("method=dann target=scan,cad_round", {}, "source validation can't judge it"),
    ],
)
def test_mistakes_are_named_before_any_work(tiny, overrides, settings, message):
    with pytest.raises(UserError, match=message):
        tune(tiny(*overrides.split()), COMPOSE, **settings)
    assert not Path("outputs").exists()
