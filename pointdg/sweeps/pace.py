"""How fast a kind of job runs on this machine: from a finished run, or from timing a few of its steps."""

import copy
import os
import platform
import statistics
import tempfile
import time
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import torch
from pytorch_lightning import Callback, Trainer

import pointdg
from pointdg import ops
from pointdg.config.schema import Config, checked
from pointdg.config.settings import reading_settings, training_settings, within
from pointdg.errors import UserError
from pointdg.inference.classifier import BATCH_SIZE
from pointdg.inference.scoring import outputs
from pointdg.methods.base import Method
from pointdg.runs import Results, read_json, write_json
from pointdg.specs import digest
from pointdg.sweeps.validating import scanned_validation
from pointdg.training.building import build_modules, build_trainer
from pointdg.training.devices import device_name, devices
from pointdg.training.fitting import quiet_lightning
from pointdg.training.plan import Run
from pointdg.training.subdomains import training_groups

_FEWEST_STEPS = 3
_TIMED_SECONDS = 1.5
_VALIDATION_BATCHES = 2


@dataclass(frozen=True)
class Pace:
    """Seconds for an epoch with its validation and tracked targets, and for calibrating and scoring at the end."""

    epoch: float
    scoring: float


def kind_of(config: Config) -> str:
    """The same for jobs whose epochs take equally long. Of a method's weights, only being zero can matter."""
    settings = training_settings(config) | reading_settings(config)
    for name, value in config["method"].items():
        if isinstance(value, float) or (isinstance(value, int) and name.endswith("weight")):
            settings[f"method.{name}"] = value != 0
    idle = ("seed", "trainer.max_epochs", "scheduler", "optimizer.lr", "optimizer.final_lr", "optimizer.weight_decay")
    return digest({key: value for key, value in settings.items() if not within(key, *idle)})


def recorded_pace(run: Run, results: Results) -> Pace:
    """Of a finished run of the same kind. Its epochs' seconds leave the tracked targets out."""
    timings, scored = results["timings"], _scored_objects(run) + results["calibration"]["scans"]
    tracking = timings["test"] * _tracked_objects(run) / max(1, scored)
    return Pace(timings["train"] / results["selection"]["epochs_trained"] + tracking, timings["test"])


def cached_pace(run: Run) -> Pace | None:
    try:
        return checked(Pace, read_json(_cache_file(run)))
    except UserError:
        return None


def timed_pace(run: Run) -> Pace:
    """It trains in a temporary folder, and keeps the answer in the cache."""
    ops.reuse_freed_memory()
    rehearsal = _rehearsal(run)
    _train_briefly(rehearsal, _Stopwatch(1, 0))  # Kernels are compiled and memory is claimed at their first use.
    method = _train_briefly(rehearsal, watch := _Stopwatch(_FEWEST_STEPS, _TIMED_SECONDS))

    device = devices(rehearsal.config)[0]
    model, sample = method.model.to(device).eval(), run.data.train[:BATCH_SIZE]
    outputs(model, sample[:2], device)
    started = time.perf_counter()
    outputs(model, sample, device)
    per_object = (time.perf_counter() - started) / len(sample)

    scoring = per_object * _scored_objects(run) + _calibration_seconds(run, per_object)
    pace = Pace(watch.epoch + per_object * _tracked_objects(run), scoring)
    write_json(_cache_file(run), asdict(pace))
    return pace


def _calibration_seconds(run: Run, per_object: float) -> float:
    settings = run.config["calibration"]
    scans = min(settings["max_scans"], settings["scans_per_object"] * len(run.data.validation))
    if not (scans and settings["augment"]):
        return 0.0
    scanned_validation(run, 2)
    started, timed = time.perf_counter(), len(scanned_validation(run, BATCH_SIZE).labels)
    return scans * (per_object + (time.perf_counter() - started) / timed)


def _scored_objects(run: Run) -> int:
    return sum(len(test.objects) for test in run.test_sets.values())


def _tracked_objects(run: Run) -> int:
    return sum(len(test.objects) for test in run.tracked.values())


def _cache_file(run: Run) -> Path:
    machine = platform.node(), device_name(devices(run.config)[0]), os.cpu_count(), torch.get_num_threads()
    code = run.identity["code"], pointdg.__version__, torch.__version__
    key = digest(machine, code, kind_of(run.config), run.config["calibration"], run.fingerprint)
    return run.benchmark.cache_dir / "pace" / f"{key}.json"


def _rehearsal(run: Run) -> Run:
    """One epoch on one device, less what would download weights, train a model for a split, or leave files."""
    config = copy.deepcopy(run.config)
    for split in (config["data"]["split"], config["data"]["subset"]):
        split["by"] = "random" if split["by"] else None
    if "pretrained" in config["backbone"]:
        config["backbone"]["pretrained"] = None
    config["callbacks"] = {}
    left_out = ("callbacks", "strategy", "profiler", "min_epochs", "min_steps", "check_val_every_n_epoch")
    config["trainer"] = {name: value for name, value in config["trainer"].items() if name not in left_out}
    config["trainer"] |= {"max_epochs": 1, "devices": 1, "enable_progress_bar": False, "enable_checkpointing": False}
    validates = run.data.validation and config["trainer"].get("limit_val_batches") != 0
    config["trainer"]["limit_val_batches"] = _VALIDATION_BATCHES if validates else 0
    return replace(run, config=config)


def _train_briefly(run: Run, watch: "_Stopwatch") -> Method:
    method, module = build_modules(run.config, run.data, training_groups(run))
    with tempfile.TemporaryDirectory() as folder, quiet_lightning():
        build_trainer(run.config, Path(folder), [watch]).fit(method, datamodule=module)
    return method


class _Stopwatch(Callback):
    """Ends training after both `steps` and `seconds`. `epoch` is then how long a whole one would take."""

    def __init__(self, steps: int, seconds: float) -> None:
        self.steps, self.seconds = steps, seconds
        self.step_seconds: list[float] = []
        self.validation_seconds, self.validated, self.epoch = 0.0, 0, 0.0
        self.mark = 0.0

    def _lap(self, trainer: Trainer) -> float:
        if (device := trainer.strategy.root_device).type != "cpu":
            torch.accelerator.synchronize(device)
        earlier, self.mark = self.mark, time.perf_counter()
        return self.mark - earlier

    def on_train_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        self._lap(trainer)

    def on_validation_epoch_start(self, trainer: Trainer, *_: Any) -> None:
        self._lap(trainer)

    def on_train_batch_end(self, trainer: Trainer, *_: Any) -> None:
        self.step_seconds.append(self._lap(trainer))
        trainer.should_stop = len(self.step_seconds) >= self.steps and sum(self.step_seconds) >= self.seconds

    def on_validation_batch_end(self, trainer: Trainer, method: Any, outputs: Any, batch: Any, *_: Any) -> None:
        self.validation_seconds += self._lap(trainer)
        self.validated += len(batch[1])

    def on_train_epoch_end(self, trainer: Trainer, *_: Any) -> None:
        objects = len(trainer.datamodule.validation)  # type: ignore[attr-defined]
        validation = self.validation_seconds * objects / max(1, self.validated)
        self.epoch = statistics.median(self.step_seconds) * trainer.num_training_batches + validation
