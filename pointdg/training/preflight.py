"""Finds the mistakes in a run's settings that show only when its objects are built. It leaves no file."""

import tempfile
from pathlib import Path

import torch

from pointdg.config.schema import Config
from pointdg.training.building import build_method, build_trainer
from pointdg.training.calibrating import build_scanner
from pointdg.training.devices import devices
from pointdg.training.fitting import quiet_lightning
from pointdg.training.loggers import build_loggers


def require_buildable(config: Config, num_classes: int, runs_here: bool = True) -> None:
    """The devices that a launcher's job asks for need not be on this machine."""
    if runs_here:
        devices(config)
    build_scanner(config)
    build_method(config, torch.ones(num_classes), 2)
    trainer = config["trainer"] | {"accelerator": "cpu", "devices": 1, "strategy": "auto"}
    with tempfile.TemporaryDirectory() as folder, quiet_lightning():
        build_loggers(config, Path(folder))
        build_trainer({**config, "trainer": trainer}, Path(folder))
