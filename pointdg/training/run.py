"""One run, start to finish: claim its folder, train or resume, score."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import yaml
from filelock import FileLock, Timeout

from pointdg.data.batches import UNLABELLED
from pointdg.errors import UserError, say
from pointdg.files import write_bytes, write_text
from pointdg.inference.checkpoint import Checkpoint
from pointdg.runs import (
    BEST,
    CONFIG,
    IDENTITY,
    LAST,
    METRICS,
    MISTAKES,
    PREDICTIONS,
    REPLACED,
    RESULTS,
    TO_LABEL,
    Identity,
    Results,
    read_results,
    write_json,
)
from pointdg.training.calibrating import build_scanner
from pointdg.training.devices import device_name, devices
from pointdg.training.fitting import fit
from pointdg.training.loggers import logging_run
from pointdg.training.plan import Run, Stored
from pointdg.training.preflight import require_buildable
from pointdg.training.processes import run_worker
from pointdg.training.results import score
from pointdg.training.subdomains import training_groups

_PRODUCTS = (RESULTS, BEST, LAST, METRICS, PREDICTIONS, MISTAKES)
_HEADER = "# pointdg run "
_WAYS_OUT = "Set another output_dir, or add --retrain (in Python, retrain=True) to replace it."


def execute(run: Run, retrain: bool = False) -> Results:
    """A finished training is not repeated, and an interrupted one resumes."""
    build_scanner(run.config)  # A mistake in it should not wait for the end of training.
    if retrain:
        require_buildable(run.config, len(run.data.classes))  # A mistyped setting should move nothing.
        set_aside(run.folder)
    with _locked(run.folder):
        if _adopt(run)["weights"] is not None:
            _reuse(run)
        else:
            _train(run)
        for leftover in [run.folder / LAST, *run.folder.glob(".*.partial")]:
            leftover.unlink(missing_ok=True)
    return read_results(run.folder)


def _train(run: Run) -> None:
    if run.passed_over:
        say(run.passed_over)
    _write_config(run)
    used = devices(run.config)
    where = " and ".join(dict.fromkeys(f"{each} ({device_name(each)})".removesuffix(" (cpu)") for each in used))
    say(f"{'Resuming' if (run.folder / LAST).exists() else 'Training'} on {where}, in {run.folder}")
    if scans := run.data.scans:
        labelled = int((scans.labels != UNLABELLED).sum())
        counts = f"Adapting to {labelled} labelled and {len(scans) - labelled} unlabelled scans"
        say("; ".join([counts, *scans.domains[0].notes]) + ".")
    if len(used) == 1:
        train_and_score(run)
        return
    training_groups(run)  # Into the cache, where each process finds them.
    # DDP starts its other processes by repeating the command line, which must then name this run alone.
    if run_worker("share", run.folder / CONFIG):
        raise UserError(f"Training on {len(used)} devices failed, for the reason given above.")


def train_and_score(run: Run) -> None:
    started = time.perf_counter()
    groups = training_groups(run)
    split_seconds = time.perf_counter() - started
    with logging_run(run, trained=False) as loggers:
        fit(run, groups, loggers)
        identity = (Stored.read(run.folder) or run).identity
        identity["weights"] = Checkpoint.read(run.folder).weights_digest
        write_json(run.folder / IDENTITY, identity)
        score(run, identity, split_seconds, sum(len(group) for group in groups if group is not run.data.target))


def _reuse(run: Run) -> None:
    stored = Stored.read(run.folder)
    assert stored
    scored, earlier, intact = run.is_scored(stored), stored.results, stored.has_its_weights()
    scored &= (run.folder / PREDICTIONS).exists() or not (intact and (run.folder / METRICS).exists())
    lost = f"{run.folder / BEST} is {'damaged or replaced' if (run.folder / BEST).exists() else 'missing'}"
    if not (scored or intact):
        raise UserError(f"{lost}, so the run can't be scored. Restore it, or add --retrain.")
    what = "finished run" if scored else "weights, to score them again,"
    say(f"Reusing the {what} in {run.folder}, from pointdg {stored.identity['trained_by']}. --retrain trains again.")
    if not intact:
        say(f"{lost}: only the results are left.")
    with logging_run(run, trained=True):
        if not scored:
            _write_config(run)
            objects = earlier["data"].get("training_objects") if earlier else None
            score(run, stored.identity, earlier["timings"]["split"] if earlier else 0.0, objects)


def _adopt(run: Run) -> Identity:
    """Make the folder this run's, unless it holds another's."""
    folder, stored = run.folder, Stored.read(run.folder)
    if not any((folder / name).exists() for name in _PRODUCTS) and not (stored and stored.identity["weights"]):
        stored = next(run.trained_twins(), None)
    elif stored is None:
        raise UserError(
            f"{folder} holds a run that can't be identified: damaged, or left by another release. {_WAYS_OUT}"
        )
    elif conflicts := run.conflicts(stored):
        raise UserError(f"{folder} holds another run: {'; '.join(conflicts[:5])}. {_WAYS_OUT}")

    identity = run.identity.copy()
    identity["tracked"] = {name: test.clouds.fingerprint for name, test in run.tracked.items()}
    if stored:
        identity["weights"], identity["trained_by"] = stored.identity["weights"], stored.identity["trained_by"]
        identity["tracked"] = dict(stored.identity["tracked"].items() & identity["tracked"].items())
    if not (stored and stored.identity == identity and stored.folder == folder and (folder / CONFIG).exists()):
        _write_config(run)
        if stored and stored.folder != folder:
            write_json(folder / IDENTITY, {**identity, "weights": None})
            for name in (METRICS, BEST):
                write_bytes(folder / name, (stored.folder / name).read_bytes())
        # After an upgrade this also takes in the new code, so that later edits to it show.
        write_json(folder / IDENTITY, identity)
    return identity


def _write_config(run: Run) -> None:
    write_text(run.folder / CONFIG, f"{_HEADER}{run.identity['id']}\n{yaml.safe_dump(run.config, sort_keys=False)}")


def set_aside(folder: Path) -> None:
    """Move a run's files into a hidden folder of its own, where no report looks."""
    with _locked(folder):
        if any((folder / name).exists() for name in (*_PRODUCTS, IDENTITY)):
            (folder / REPLACED).mkdir(exist_ok=True)
            place = Path(tempfile.mkdtemp(prefix=time.strftime("%Y-%m-%d_%H-%M-%S_"), dir=folder / REPLACED))
            if (folder / CONFIG).exists():
                shutil.copy(folder / CONFIG, place)
            for name in (*_PRODUCTS, IDENTITY, TO_LABEL, ".logged", "wandb", "csv", "tensorboard"):
                with suppress(FileNotFoundError):
                    (folder / name).rename(place / name)
            say(f"The earlier run is kept in {place}")


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    if (folder / CONFIG).is_file() and not (folder / CONFIG).read_bytes().startswith(_HEADER.encode()):
        raise UserError(f"{folder} has a {CONFIG} that is not a run's. Set another output_dir.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / ".lock").acquire(timeout=0)
    except Timeout as error:
        raise UserError(f"Another process is running in {folder}. Wait for it, or set another output_dir.") from error
    except OSError as error:
        raise UserError(f"Can't write to {folder}: {error.strerror}. Set another output_dir.") from error
    try:
        with lock:
            yield
    except OSError as error:  # Lightning's loggers write for themselves.
        if not error.errno:
            raise
        place = error.filename or folder
        raise UserError(f"Can't use {place}: {error.strerror}. Once it is mended, the same command goes on.") from error
