"""Trains into a folder."""

import contextlib
import logging
import re
import signal
import traceback
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import torch
from lightning_fabric.utilities.exceptions import MisconfigurationException
from pytorch_lightning import Callback
from pytorch_lightning.callbacks import ModelCheckpoint
from pytorch_lightning.loggers import Logger
from pytorch_lightning.utilities.exceptions import SIGTERMException

from pointdg import ops
from pointdg.data.batches import Objects
from pointdg.errors import UserError
from pointdg.inference.checkpoint import Checkpoint, Training
from pointdg.runs import BEST, LAST
from pointdg.training.building import build_modules, build_trainer, model_spec, shows_bar
from pointdg.training.callbacks import History, PlateauStop, Selection
from pointdg.training.devices import devices
from pointdg.training.plan import Run

_EXPECTED = r".*(exists and is not empty|LeafSpec|module\(s\) in eval mode|smaller than the logging interval)"


class LastCheckpoint(ModelCheckpoint):
    """A class of its own, so that its state does not collide with that of a user's ModelCheckpoint."""


@contextlib.contextmanager
def quiet_lightning() -> Iterator[None]:
    """Hides Lightning's notices, and its warnings about choices that are made here on purpose."""
    loggers = [logging.getLogger(name) for name in ("pytorch_lightning", "lightning_fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", _EXPECTED)
        try:
            for logger in loggers:
                logger.setLevel(logging.WARNING)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)


def fit(run: Run, groups: Sequence[Objects], loggers: Sequence[Logger] = ()) -> None:
    """Train on `groups`, resuming from last.ckpt, and leave best.ckpt and metrics.csv."""
    ops.reuse_freed_memory()
    config, folder = run.config, run.folder
    method, module = build_modules(config, run.data, groups)
    aloud = config["trainer"]["enable_progress_bar"] and not shows_bar(config)
    history = History(folder, run.data.classes, run.tracked, aloud)
    callbacks: list[Callback] = [
        history,
        Selection(folder / BEST, _template(run), by_validation=config["selection"] == "source_val"),
        *([PlateauStop(history, **config["plateau"])] if config["selection"] == "mmd_plateau" else []),
    ]
    if config["trainer"].get("enable_checkpointing", True):
        each_epoch: Any = {"every_n_epochs": 1, "save_on_train_epoch_end": True, "enable_version_counter": False}
        callbacks.append(LastCheckpoint(folder, Path(LAST).stem, **each_epoch))
    defaults: dict[str, Any] = {} if run.data.validation else {"limit_val_batches": 0}
    if len(devices(config)) > 1:
        # Each of two updates leaves some parameters out.
        defaults["strategy"] = "ddp" if method.automatic_optimization else "ddp_find_unused_parameters_true"
    try:
        with quiet_lightning():
            trainer = build_trainer(config, folder, callbacks, loggers, **defaults)
            trainer.fit(method, datamodule=module, ckpt_path=_resumable(folder / LAST), weights_only=True)
    except (MisconfigurationException, ValueError, RuntimeError) as error:
        # Lightning and the optimisers check some settings only now.
        if not re.search(r"pytorch_lightning|torch.optim", traceback.extract_tb(error.__traceback__)[-1].filename):
            raise
        raise UserError(f"These settings can't be used: {error}") from error
    except SIGTERMException:
        # Lightning would exit with status 0, and the run would be taken for complete.
        raise SystemExit(128 + signal.SIGTERM) from None


def _resumable(path: Path) -> Path | None:
    try:
        return path if path.exists() and torch.load(path, "cpu", weights_only=True)["history"] else None
    except Exception as error:
        raise UserError(f"{path} is damaged, so the run can't resume. Delete it to start over.") from error


def _template(run: Run) -> Checkpoint:
    seen = run.data.seen
    training = Training(
        sources=seen.sources,
        seen=seen.domains,
        labelled=torch.tensor(seen.labelled),
        grouped=torch.tensor(seen.grouped),
        unlabelled=torch.tensor(seen.unlabelled),
        complete=True,
        epoch=0,
        val_accuracy=None,
    )
    return Checkpoint(model_spec(run.config), {}, run.data.classes, run.preprocessing, training)
