"""The benchmarks time the real step, and that step suits a GPU."""

import contextlib

import pytest
import torch

from benchmarks import step
from benchmarks.cases import Case
from pointdg.config.compose import Composer
from pointdg.methods.base import Method


def test_a_case_has_the_recipe_that_its_command_would():
    assert step.config_of(Case("sug", "pointnet"))["backbone"]["t_nets"]
    assert step.method_of(step.config_of(Case("parts", "pointnet"))).augment.keeps_scale


@pytest.mark.parametrize("backbone", ["pointnet", "dgcnn"])
@pytest.mark.parametrize("method", Composer().options("method"))
def test_a_step_reads_no_value_on_the_host(method, backbone, monkeypatch):
    """A tensor on the meta device has no values, so reading one, or a shape made of them, raises."""
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    monkeypatch.setattr(torch, "autocast", contextlib.contextmanager(lambda *_, **__: (yield)))
    monkeypatch.setattr(step, "is_mixed", lambda *_: False)
    stepped = []

    class Recorder(torch.optim.Adam):
        def step(self):
            stepped.append(any(parameter.grad is not None for parameter in self.param_groups[0]["params"]))

    monkeypatch.setattr(Method, "optimization", lambda _, parameters: {"optimizer": Recorder(parameters)})
    step.prepare_step(Case(method, backbone, 8, 32), "pointdg", torch.device("meta"))()
    assert stepped and all(stepped)
