"""Who gets the kernels, and what the others are told. Cards are stand-ins."""

import importlib.util
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
import torch

from pointdg import ops
from pointdg.ops import cpu, devices

kernels_for = devices.kernels_for.__wrapped__
CARD = torch.device("cuda:0")


@pytest.fixture
def card(monkeypatch):
    capability = Mock(return_value=(8, 0))
    monkeypatch.setattr(torch.cuda, "get_device_capability", capability)
    monkeypatch.setattr(torch.version, "hip", None)
    return capability


@pytest.fixture
def assert_refused(said):
    def check(device, reason):
        assert [kernels_for(device), kernels_for(device)] == [None, None]
        (line,) = said()
        assert line.startswith(f"{device} runs the ops in plain PyTorch") and reason in line and "\n" not in line

    return check


def test_mps(assert_refused):
    assert_refused(torch.device("mps"), "NVIDIA")


def test_an_amd_card(card, monkeypatch, assert_refused):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    assert_refused(CARD, "NVIDIA")


def test_an_old_card(card, assert_refused):
    card.return_value = 7, 5
    assert_refused(CARD, "this card has 7.5")


def test_no_triton(card, monkeypatch, assert_refused):
    monkeypatch.setattr(importlib.util, "find_spec", lambda _: None)
    assert_refused(CARD, "Triton is not installed")


def test_no_c_compiler(card, monkeypatch, tmp_path, assert_refused):
    triton = pytest.importorskip("triton")
    from triton.backends.nvidia import driver

    monkeypatch.setattr(driver, "library_dirs", list)
    monkeypatch.setattr(type(triton.runtime.driver), "active", property(lambda _: driver.CudaDriver()))
    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CC", raising=False)
    assert_refused(CARD, "Failed to find C compiler")


def test_a_fit_card_and_the_cpu_hear_nothing(card, monkeypatch, said):
    triton = pytest.importorskip("triton")
    monkeypatch.setattr(type(triton.runtime.driver), "active", SimpleNamespace(get_current_target=lambda: None))
    assert kernels_for(CARD).__name__ == "pointdg.ops.cuda" and kernels_for(torch.device("cpu")) is cpu
    assert said() == []


def test_plain_forms_leave_other_threads_their_kernels(monkeypatch):
    monkeypatch.setattr(cpu, "nearest", Mock(return_value="kernel"))
    points = torch.rand(1, 5, 3)
    with ops.plain_forms(), ThreadPoolExecutor(1) as pool:
        assert ops.nearest(points, points, 2).shape == (1, 5, 2)
        assert pool.submit(ops.nearest, points, points, 2).result() == "kernel"
