"""The benchmarks time the real step, and that step suits a GPU."""

import contextlib
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from benchmarks import step
from benchmarks.cases import Case
from pointdg.config.compose import Composer, compose
from pointdg.methods.base import Method


@pytest.mark.parametrize("method", Composer().options("method"))
def test_the_benchmarks_read_the_settings_that_hydra_composes(method):
    read, composed = step.read_config(Case(method, "dgcnn")), compose([f"method={method}", "recipe=none"])
    assert all(read[key] == composed[key] for key in ("method", "model", "backbone", "head", "augment", "optimizer"))


@pytest.mark.parametrize("backbone", ["pointnet", "dgcnn"])
@pytest.mark.parametrize("method", Composer().options("method"))
def test_a_step_reads_no_value_on_the_host(method, backbone, monkeypatch):
    """A tensor on the meta device has no values, so reading one, or a shape made of them, raises."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    monkeypatch.setattr(torch, "autocast", contextlib.contextmanager(lambda *_, **__: (yield)))
    stepped = []

    class Recorder(torch.optim.Adam):
        def step(self):
            stepped.append(any(parameter.grad is not None for parameter in self.param_groups[0]["params"]))

    monkeypatch.setattr(Method, "optimization", lambda _, parameters: {"optimizer": Recorder(parameters)})
    step.prepare_step(Case(method, backbone, 8, 32), "pointdg", torch.device("meta"))()
    assert stepped and all(stepped)


def test_a_gpu_benchmark_needs_no_more_than_torch_and_lightning():
    script = """
import sys
import torch, benchmarks.__main__
from benchmarks.step import Case, prepare_step
prepare_step(Case("pdg", "pointnet", 4, 32), "eager", torch.device("cpu"))()
assert not {"hydra", "wandb", "h5py", "platformdirs", "sklearn", "trimesh"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], cwd=Path(__file__).parents[1], check=True)
