"""Runs are killed for real, with SIGKILL, and must end where an undisturbed run does."""

import json
import signal
import subprocess
import sys

import pytest
import torch

import pointdg
from pointdg.inference.checkpoint import Checkpoint
from pointdg.methods.base import Method
from pointdg.runs import read_metrics

# One import serves all attempts: each is a fork that kills itself halfway through a write, or in a step.
ATTEMPTS = """
import json, os, signal, sys
from pathlib import Path
import torch._dynamo
from pointdg import train
from pointdg.methods.base import Method

def attempt(overrides, moment, count):
    def reached(name):
        nonlocal count
        count -= name == moment
        return count == 0

    def replace(scratch, path, replace=Path.replace):
        if reached(path.name):
            os.truncate(scratch, scratch.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return replace(scratch, path)

    def after_backward(self):
        if reached("step"):
            os.kill(os.getpid(), signal.SIGKILL)

    Path.replace, Method.on_after_backward = replace, after_backward
    train(*overrides)

for moment, count in json.loads(sys.argv[1]):
    if (child := os.fork()) == 0:
        attempt(sys.argv[2:], moment, count)
        os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL, moment
"""
KILLS = [("last.ckpt", 2), ("step", 4), ("results.json", 1)]
MORE_KILLS = [("config.yaml", 1), ("best.ckpt", 1), ("metrics.csv", 2), ("predictions.csv", 1)]


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.skipif(sys.platform != "linux", reason="forks")
@pytest.mark.parametrize(
    ("method", "kills"),
    [
        (["method=metasets", "selection=last"], KILLS),
        slow(["method=pdg", "selection=last"], KILLS),
        slow(["method=sug", "selection=mmd_plateau", "plateau.epochs=3", "plateau.tolerance=9"], KILLS),
        slow(["method=pointdan", "model.nodes=4", "target=scan", "selection=last"], KILLS),
        slow(["method=source_only"], MORE_KILLS),
    ],
)
def test_a_killed_run_resumes_to_the_same_weights(tiny, tmp_path, method, kills):
    overrides = tiny(*method, "trainer.max_epochs=4", "track_targets=true")
    whole, killed = tmp_path / "whole", tmp_path / "killed"
    expected = pointdg.train(*overrides, output_dir=whole)

    subprocess.run([sys.executable, "-c", ATTEMPTS, json.dumps(kills), *overrides, f"output_dir={killed}"], check=True)
    assert (killed / "last.ckpt").exists() and not (killed / "results.json").exists()
    results = pointdg.train(*overrides, output_dir=killed)

    weights = [Checkpoint.read(folder).state_dict for folder in (whole, killed)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    for key in ("accuracy", "selection", "tracked"):
        assert results[key] == expected[key]
    histories = [[row | {"seconds": 0} for row in read_metrics(folder)] for folder in (whole, killed)]
    assert histories[0] == histories[1]
    assert {path.name for path in killed.iterdir()} == {path.name for path in whole.iterdir()}


@pytest.mark.skipif(sys.platform == "win32", reason="Lightning leaves SIGTERM alone there")
def test_a_terminated_run_does_not_exit_as_if_it_were_complete(tiny, tmp_path, monkeypatch):
    monkeypatch.setattr(Method, "on_after_backward", lambda self: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit) as stop:
        pointdg.train(*tiny(), output_dir=tmp_path)
    assert stop.value.code == 143 and not (tmp_path / "results.json").exists()
