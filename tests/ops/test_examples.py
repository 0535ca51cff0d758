"""The examples in the docstrings of the ops and the backbones."""

import doctest
import importlib

import pytest
import torch

from pointdg import ops

MODULES = ["ops.dispatch", "ops.fused", "ops.geometry", "ops.pooling", "backbones.base", "backbones.layers"]


@pytest.mark.parametrize("name", MODULES)
def test_examples_give_what_they_show(name):
    result = doctest.testmod(importlib.import_module(f"pointdg.{name}"), extraglobs={"torch": torch, "ops": ops})
    assert result.attempted and not result.failed
