"""Clears the way for training a sweep's jobs again."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

import torch

from pointdg.errors import UserError
from pointdg.sweeps.jobs import Job
from pointdg.training.building import build_method, build_trainer
from pointdg.training.calibrating import build_scanner
from pointdg.training.fitting import quiet_lightning
from pointdg.training.loggers import build_loggers
from pointdg.training.plan import Run
from pointdg.training.run import set_aside


def set_all_aside(jobs: Sequence[Job]) -> None:
    """All at the start, so that a stopped sweep can be carried on, but only once every job has been built."""
    planned = [(job, job.run) for job in jobs if job.run and not job.error]
    for job, run in planned:
        try:
            _build(run)
        except UserError as error:
            raise UserError(f"{job.label}: {error}\nNo run was set aside.") from error
    for job, run in planned:
        try:
            if run.folder.exists():
                set_aside(run.folder)
        except UserError as error:
            job.error = str(error)


def _build(run: Run) -> None:
    build_scanner(run.config["calibration"])
    build_method(run.config, torch.ones(len(run.data.classes)), 2)
    # The devices that a launcher's job asks for need not be on this machine.
    trainer = run.config["trainer"] | {"accelerator": "cpu", "devices": 1, "strategy": "auto"}
    with tempfile.TemporaryDirectory() as folder, quiet_lightning():
        build_loggers(run.config, Path(folder))
        build_trainer({**run.config, "trainer": trainer}, Path(folder))
