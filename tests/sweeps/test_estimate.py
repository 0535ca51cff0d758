import itertools
from pathlib import Path
from types import SimpleNamespace

import gdown
import pytest

from pointdg.cli import main
from pointdg.config.compose import Composer
from pointdg.runs import read_results
from pointdg.sweeps import pace
from pointdg.sweeps.estimate import duration, estimate_jobs
from pointdg.sweeps.sweep import sweep
from pointdg.sweeps.workplace import Workplace

COMPOSE = Composer()


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def seconds(overrides, retrain=False):
    return estimate_jobs(sweep(overrides, COMPOSE, dry_run=True), Workplace(overrides, COMPOSE), retrain).seconds


def test_a_few_timed_steps_stand_for_all_and_are_remembered(tiny, monkeypatch, capsys):
    """On a clock by which every step takes a second."""
    monkeypatch.setattr(pace, "time", SimpleNamespace(perf_counter=itertools.count().__next__))
    command = tiny("data.epoch_steps=500", "trainer.limit_train_batches=1.0", "trainer.max_epochs=10,20", "seed=0,1")
    assert seconds(command) == pytest.approx([5000, 5000, 10000, 10000], rel=0.01)
    assert capsys.readouterr().out.count("Timing") == 1
    main(["train", "-m", *command, "--dry-run"])
    printed = capsys.readouterr().out
    assert "About 8.4 hours on this machine for 4 jobs" in printed and "Timing" not in printed
    assert not [*Path().iterdir()]


def test_a_finished_run_sets_the_pace_of_its_kind(tiny, train, capsys):
    timings = read_results(Path(train(output_dir=None)["config"]["output_dir"]))["timings"]
    assert seconds(tiny("trainer.max_epochs=2,6")) == pytest.approx([3 * timings["train"] + timings["test"]])
    assert len(seconds(tiny("trainer.max_epochs=2,6"), retrain=True)) == 2
    assert "Timing" not in capsys.readouterr().out


def test_jobs_are_of_a_kind_if_their_steps_cost_the_same():
    def kind(override):
        return pace.kind_of(COMPOSE(["method=sug", override]))

    assert len({*map(kind, ["seed=1", "optimizer.lr=0.1", "method.alignment_weight=2"])}) == 1
    assert len({*map(kind, ["seed=1", "data.num_points=64", "method.alignment_weight=0"])}) == 3


def test_an_estimate_downloads_nothing(monkeypatch, capsys):
    monkeypatch.setattr(gdown, "download", lambda *_, **__: pytest.fail("It downloads."))
    Path("data").mkdir()
    main(["train", "-m", "seed=0,1", "--dry-run"])
    assert "No estimate for 2 jobs" in capsys.readouterr().out and not [*Path("data").iterdir()]


@pytest.mark.parametrize(
    ("flags", "message"), [("-m --no-estimate", "goes with --dry-run"), ("--cfg job --retrain", "only print")]
)
def test_flags_that_would_do_nothing_are_refused(flags, message):
    with pytest.raises(SystemExit, match=message):
        main(["train", "benchmark=toy", *flags.split()])


def test_durations_take_the_largest_unit():
    assert [*map(duration, (12, 90, 5400))] == ["12.0 seconds", "1.5 minutes", "1.5 hours"]
