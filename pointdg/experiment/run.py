"""One run, start to finish: claim its folder, train or resume, score."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml
from filelock import FileLock, Timeout

from pointdg.errors import UserError
from pointdg.experiment.config import compose, override_for
from pointdg.experiment.dashboard import dashboard
from pointdg.experiment.fitting import build_trainer, fit
from pointdg.experiment.plan import Run, plan
from pointdg.experiment.processes import run_module
from pointdg.experiment.results import score
from pointdg.experiment.subdomains import training_groups
from pointdg.files import write_text
from pointdg.runs import BEST, CONFIG, LAST, METRICS, PREDICTIONS, RESULTS, Results, read_results


def train(*overrides: str, config_dir: str | Path | None = None, **settings: Any) -> Results:
    """Do what `pointdg train` does, and return results.json.

    train("data.root=scans", method="sug", trainer={"max_epochs": 20})
    """
    return execute(plan(compose([*overrides, *(override_for(*item) for item in settings.items())], config_dir)))


def execute(run: Run) -> Results:
    """A finished run is not repeated, and an interrupted one resumes."""
    with _claimed(run), dashboard(run) as log_epochs:
        if not run.finished:
            _train_and_score(run, log_epochs)
        for leftover in [run.folder / LAST, *run.folder.glob(".*.partial")]:
            leftover.unlink(missing_ok=True)
    return read_results(run.folder)


def _train_and_score(run: Run, log_epochs: Callable[..., None]) -> None:
    trainer = build_trainer(run.config)
    started = time.perf_counter()
    groups = training_groups(run.config, run.data)
    split_seconds = time.perf_counter() - started
    if trainer.world_size == 1:
        fit(run.config, run.data, groups, run.folder, run.tracked, log_epochs)
    # DDP starts its other processes by repeating the command line, which must then name this run alone.
    elif run_module("pointdg.experiment.worker", run.folder, log_epochs):
        raise UserError(f"Training on {trainer.world_size} devices failed, for the reason given above.")
    labelled = sum(len(group) for group in groups if group is not run.data.target)
    score(run, trainer.strategy.root_device, split_seconds, labelled)


@contextmanager
def _claimed(run: Run) -> Iterator[None]:
    """Hold the folder, which must not have another run's files."""
    folder, header = run.folder, f"# pointdg run {run.id}\n"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another process is running in {folder}. Wait for it, or set another output_dir.") from error
    except OSError as error:
        raise UserError(f"Can't write to {folder}: {error.strerror}. Set another output_dir.") from error
    with lock:
        recorded = (folder / CONFIG).read_bytes() if (folder / CONFIG).exists() else b""
        produced = any((folder / name).exists() for name in (BEST, LAST, METRICS, PREDICTIONS, RESULTS))
        foreign = recorded and not recorded.startswith(b"# pointdg run ")
        if foreign or (produced and not recorded.startswith(header.encode())):
            raise UserError(f"{folder} holds a run with other settings or data. Set another output_dir, or remove it.")
        if not run.finished:
            write_text(folder / CONFIG, header + yaml.safe_dump(run.config, sort_keys=False))
        yield
