"""Builds the method and its Trainer from a config, and trains into a folder."""

import contextlib
import logging
import signal
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback, Trainer
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.utilities.exceptions import SIGTERMException

from pointdg import ops
from pointdg.checkpoint import Checkpoint
from pointdg.data.batches import Objects
from pointdg.data.module import DomainData
from pointdg.errors import UserError
from pointdg.experiment.callbacks import AtomicCheckpointIO, EpochLosses, History, PlateauStop, Progress, Row, Selection
from pointdg.experiment.config import Config
from pointdg.experiment.domains import TestSet, TrainingData
from pointdg.experiment.fine_tuning import load_weights
from pointdg.methods.base import Method
from pointdg.runs import BEST, LAST
from pointdg.specs import build


def model_spec(config: Config) -> dict[str, Any]:
    return {**config["model"], "backbone": config["backbone"], "head": config["head"]}


def build_method(config: Config, class_counts: torch.Tensor, num_groups: int) -> Method:
    torch.manual_seed(config["seed"])
    return build(
        config["method"],
        model=build(model_spec(config), num_classes=len(class_counts)),
        augment=build(config["augment"]),
        class_counts=class_counts,
        optimizer=config["optimizer"],
        num_groups=num_groups,
        adapting=config["target"] is not None,
    )


def build_trainer(config: Config, callbacks: Sequence[Callback] = (), **settings: Any) -> Trainer:
    settings |= config["trainer"]
    if settings["enable_progress_bar"]:
        callbacks = [*callbacks, Progress()]
    fixed: dict[str, Any] = {
        "callbacks": [EpochLosses(), *callbacks],
        # One machine, whatever the environment suggests: a sweep's launcher deals with Slurm.
        "plugins": [AtomicCheckpointIO(), LightningEnvironment()],
        "enable_checkpointing": any(isinstance(callback, ModelCheckpoint) for callback in callbacks),
        "logger": False,
        "enable_model_summary": False,
        "num_sanity_val_steps": 0,
        "use_distributed_sampler": False,
    }
    try:
        with quiet_lightning():
            return Trainer(**settings | fixed)
    except (MisconfigurationException, TypeError, ValueError) as error:
        raise UserError(f"Wrong trainer settings: {error}") from error


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hides Lightning's notices, and its warnings about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", r".*(exists and is not empty|LeafSpec|module\(s\) in eval mode)")
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def fit(
    config: Config,
    data: TrainingData,
    groups: Sequence[Objects],
    folder: Path,
    tracked: Mapping[str, TestSet],
    on_row: Callable[[Row], None] = lambda row: None,
) -> None:
    """Train on `groups`, resuming from the folder's last.ckpt, and leave best.ckpt and metrics.csv there."""
    ops.reuse_freed_memory()
    labels = np.concatenate([group.labels for group in groups])
    method = build_method(
        config, torch.bincount(torch.from_numpy(labels[labels >= 0]), minlength=len(data.classes)), len(groups)
    )
    seen = [*data.sources, *([config["target"]] if data.target else [])]
    if config["init_from"]:
        start = Checkpoint.read(config["init_from"])
        load_weights(method.model, data.classes, start)
        seen += start.training["seen"]
    if config["data"]["split_checkpoint"]:
        seen += Checkpoint.read(config["data"]["split_checkpoint"]).training["seen"]

    preprocessing = {name: config["data"][name] for name in ("num_points", "align")}
    training = {"sources": data.sources, "seen": sorted(set(seen))}
    template = Checkpoint(model_spec(config), {}, data.classes, preprocessing, training)
    history = History(folder, data.classes, tracked, on_row)
    callbacks = [
        history,
        Selection(folder / BEST, template, by_validation=config["selection"] == "source_val"),
        *([PlateauStop(history, **config["plateau"])] if config["selection"] == "mmd_plateau" else []),
        ModelCheckpoint(
            folder, Path(LAST).stem, every_n_epochs=1, save_on_train_epoch_end=True, enable_version_counter=False
        ),
    ]
    settings: dict[str, Any] = {"default_root_dir": folder, "limit_val_batches": None if data.validation else 0}
    if build_trainer(config).world_size > 1:
        # Each of two updates leaves some parameters out.
        settings["strategy"] = "ddp" if method.automatic_optimization else "ddp_find_unused_parameters_true"
    module = DomainData(
        groups,
        data.validation,
        method.augment,
        config["data"]["batch_size"],
        config["seed"],
        method.views,
        method.view_tasks,
        config["data"]["epoch_counts"],
        method.balanced,
    )
    resume = folder / LAST if (folder / LAST).exists() else None
    trainer = build_trainer(config, callbacks, **settings)
    try:
        with quiet_lightning():
            trainer.fit(method, datamodule=module, ckpt_path=resume, weights_only=True)
    except SIGTERMException:
        # Lightning would exit with status 0, and the run would be taken for complete.
        raise SystemExit(128 + signal.SIGTERM) from None
