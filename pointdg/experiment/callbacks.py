"""What happens between epochs. Each callback's state is in last.ckpt, so a resumed run is the same run."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks.progress.tqdm_progress import Tqdm, TQDMProgressBar
from pytorch_lightning.plugins.io import TorchCheckpointIO

from pointdg.checkpoint import Checkpoint
from pointdg.errors import UserError
from pointdg.experiment.domains import TestSet
from pointdg.experiment.scoring import accuracies, outputs
from pointdg.files import atomic_path
from pointdg.methods.base import Method
from pointdg.runs import write_metrics

Row = dict[str, float]


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with atomic_path(Path(path)) as scratch:
            super().save_checkpoint(checkpoint, scratch, storage_options)


class Progress(TQDMProgressBar):
    """One bar, with epochs counted as in metrics.csv."""

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(disable=True)

    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        self.train_progress_bar.set_description(f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def on_train_batch_end(self, *args: Any) -> None:
        self.train_progress_bar.update()  # Redraws ten times a second at most, where Lightning would twice a step.


class EpochLosses(Callback):
    """Goes first, so that the other callbacks see the losses. A module's own hook would come after theirs."""

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        assert isinstance(method, Method)
        method.log_epoch_losses()


class History(Callback):
    """Writes a row of metrics.csv per epoch, and stops a run whose loss is not finite.

    The scores of `tracked` go into the row alone, where nothing that trains or selects looks.
    """

    def __init__(
        self, folder: Path, classes: list[str], tracked: Mapping[str, TestSet], on_row: Callable[[Row], None]
    ) -> None:
        self.folder, self.classes, self.tracked, self.on_row = folder, classes, tracked, on_row
        self.rows: list[Row] = []

    def on_train_epoch_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.started = time.perf_counter()

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        assert isinstance(method, Method)
        row = {"epoch": trainer.current_epoch + 1, **{k: float(v) for k, v in trainer.callback_metrics.items()}}
        if not math.isfinite(row["loss"] + row.get("alignment", 0)):
            raise UserError(
                f"The loss stopped being finite in epoch {row['epoch']}, so the run ends without results. "
                "Try a lower optimizer.lr, or trainer.precision=32-true."
            )
        row["seconds"] = time.perf_counter() - self.started
        self.rows.append(row)
        if trainer.is_global_zero:
            row |= self._target_scores(method)
            write_metrics(self.folder, self.rows)
            self.on_row(row)

    def _target_scores(self, method: Method) -> Row:
        model = method.model
        row: Row = {}
        was_training = model.training
        for domain, test in self.tracked.items():
            scores = accuracies(outputs(model.eval(), test.objects, method.device), test.objects, self.classes)
            row |= {f"tracked/{domain}/{metric}": scores[metric] for metric in ("overall", "class_mean")}
        model.train(was_training)
        return row

    def state_dict(self) -> dict[str, Any]:
        return {"rows": self.rows}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.rows = state_dict["rows"]


class Selection(Callback):
    """Keeps best.ckpt: the latest epoch with the best source validation accuracy, or else the latest."""

    def __init__(self, path: Path, template: Checkpoint, by_validation: bool) -> None:
        self.path, self.template, self.by_validation = path, template, by_validation
        self.chosen: dict[str, Any] = {}

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        assert isinstance(method, Method)
        logged = trainer.callback_metrics.get("val_accuracy")
        accuracy = None if logged is None else float(logged)
        worse = self.by_validation and self.chosen and accuracy < self.chosen["training"]["val_accuracy"]
        if method.selectable and not worse:
            self.chosen = {
                "state_dict": {k: v.detach().to("cpu", copy=True) for k, v in method.model.state_dict().items()},
                "training": {**self.template.training, "epoch": trainer.current_epoch + 1, "val_accuracy": accuracy},
            }
            self._save(trainer)

    def on_fit_end(self, trainer: Trainer, method: LightningModule) -> None:
        if not self.chosen:
            raise UserError("Training stopped before any epoch that could be chosen had ended. Train for longer.")
        self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            replace(self.template, **self.chosen).save(self.path)

    def state_dict(self) -> dict[str, Any]:
        return self.chosen

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.chosen = state_dict


class PlateauStop(Callback):
    """SUG's stopping rule: the alignment loss of the last epochs spans less than a share of its mean."""

    def __init__(self, history: History, epochs: int, tolerance: float) -> None:
        self.history, self.epochs, self.tolerance = history, epochs, tolerance

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        recent = [row["alignment"] for row in self.history.rows if "alignment" in row][-self.epochs :]
        if len(recent) == self.epochs and max(recent) - min(recent) < self.tolerance * sum(recent) / self.epochs:
            trainer.should_stop = True

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        """A run may have been killed between its last epoch and its results."""
        self.on_train_epoch_end(trainer, method)
