"""What happens between epochs. Each callback's state is in last.ckpt, so a resumed run is the same run."""

import io
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import torch
from pytorch_lightning import Callback, LightningModule, Trainer
from pytorch_lightning.callbacks import WeightAveraging
from pytorch_lightning.callbacks.progress.tqdm_progress import Tqdm, TQDMProgressBar
from pytorch_lightning.plugins.io import TorchCheckpointIO
from torch import Tensor

from pointdg.data.held_out import TestSet
from pointdg.errors import UserError, say
from pointdg.files import write_bytes
from pointdg.inference.checkpoint import Checkpoint
from pointdg.inference.scoring import accuracies, outputs
from pointdg.methods.base import Method
from pointdg.runs import write_metrics

Row = dict[str, float]


class AtomicCheckpointIO(TorchCheckpointIO):
    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        torch.save(checkpoint, content := io.BytesIO())
        write_bytes(Path(path), content.getvalue())


class Progress(TQDMProgressBar):
    """One bar, with epochs counted as in metrics.csv."""

    def init_validation_tqdm(self) -> Tqdm:
        return Tqdm(disable=True)

    def on_train_epoch_start(self, trainer: Trainer, *args: Any) -> None:
        super().on_train_epoch_start(trainer, *args)
        self.train_progress_bar.set_description(f"Epoch {trainer.current_epoch + 1}/{trainer.max_epochs}")

    def on_train_batch_end(self, *args: Any) -> None:
        self.train_progress_bar.update()  # Redraws ten times a second at most, where Lightning would twice a step.


class MovingAverage(WeightAveraging):
    """An exponential average of the weights, which is what gets validated and kept. It starts out short."""

    def __init__(self, decay: float = 0.999) -> None:
        def update(averages: list[Tensor], latest: list[Tensor], count: Tensor | int) -> None:
            share = torch.as_tensor(9 / (10 + count)).clamp(min=1 - decay)
            for average, value in zip(averages, latest, strict=True):
                average.copy_(average.lerp(value, share) if value.is_floating_point() else value)

        super().__init__(multi_avg_fn=update)


@contextmanager
def _as_validated(trainer: Trainer, method: LightningModule) -> Iterator[torch.nn.Module]:
    """The model in evaluation mode, with the averaged weights if there are any."""
    averages = [each for each in trainer.callbacks if isinstance(each, WeightAveraging)]  # type: ignore[attr-defined]
    model = cast(Method, method).model
    modes = {module: module.training for module in model.modules()}
    for average in averages:
        average.on_validation_epoch_start(trainer, method)
    yield model.eval()
    for average in averages:
        average.on_validation_epoch_end(trainer, method)
    for module, mode in modes.items():
        module.training = mode


class History(Callback):
    """Writes a row of metrics.csv per epoch, and stops a run whose loss is not finite.

    The scores of `tracked` go into the row and the loggers alone, where nothing that trains or selects looks.
    """

    def __init__(self, folder: Path, classes: list[str], tracked: Mapping[str, TestSet], aloud: bool) -> None:
        self.folder, self.classes, self.tracked, self.aloud = folder, classes, tracked, aloud
        self.rows: list[Row] = []

    def on_train_start(self, trainer: Trainer, method: LightningModule) -> None:
        """Lightning steps a ReduceLROnPlateau only after it has saved the epoch."""
        for schedule in trainer.lr_scheduler_configs if self.rows else ():
            due = schedule.interval == "epoch" and len(self.rows) % schedule.frequency == 0
            if schedule.reduce_on_plateau and due and schedule.monitor in self.rows[-1]:
                schedule.scheduler.step(self.rows[-1][schedule.monitor])  # type: ignore[arg-type]

    def on_train_epoch_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.started, self.validated = time.perf_counter(), False

    def on_validation_end(self, trainer: Trainer, method: LightningModule) -> None:
        self.validated = True

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        logged = {k: float(v) for k, v in trainer.callback_metrics.items() if self.validated or not k.startswith("val")}
        row = {"epoch": trainer.current_epoch + 1, **logged, "seconds": time.perf_counter() - self.started}
        if not math.isfinite(row.get("loss", 0) + row.get("alignment", 0)):
            raise UserError(
                f"The loss stopped being finite in epoch {row['epoch']}, so the run ends without results. "
                "Try a lower optimizer.lr, or trainer.precision=32-true."
            )
        self.rows.append(row)
        if trainer.is_global_zero:
            row |= (tracked := self._target_scores(trainer, method))
            write_metrics(self.folder, self.rows)
            for logger in trainer.loggers if tracked else ():
                logger.log_metrics(tracked, step=trainer.global_step - 1)
            if self.aloud:
                shown = ", ".join(f"{key} {row[key]:.4g}" for key in ("loss", "val_accuracy", "seconds") if key in row)
                say(f"Epoch {row['epoch']}/{trainer.max_epochs}: {shown}")

    def _target_scores(self, trainer: Trainer, method: LightningModule) -> Row:
        row: Row = {}
        for domain, test in self.tracked.items():
            with _as_validated(trainer, method) as model:
                scores = accuracies(outputs(model, test.objects, method.device).argmax(1), test.objects, self.classes)
            row[f"tracked/{domain}/overall"], row[f"tracked/{domain}/class_mean"] = (
                scores["overall"],
                scores["class_mean"],
            )
        return row

    def on_save_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        checkpoint["history"] = self.rows, trainer.should_stop

    def on_load_checkpoint(self, trainer: Trainer, method: LightningModule, checkpoint: dict[str, Any]) -> None:
        """A run may have been killed just after it had stopped early."""
        self.rows, trainer.should_stop = checkpoint["history"]


class Selection(Callback):
    """Keeps best.ckpt: the latest model with the best source validation accuracy, or else the latest."""

    def __init__(self, path: Path, template: Checkpoint, by_validation: bool) -> None:
        self.path, self.template, self.by_validation = path, template, by_validation
        self.chosen: dict[str, Any] = {}

    def on_train_epoch_start(self, trainer: Trainer, method: LightningModule) -> None:
        self.accuracy: float | None = None

    def on_validation_end(self, trainer: Trainer, method: LightningModule) -> None:
        if not trainer.sanity_checking:
            logged = trainer.callback_metrics.get("val_accuracy")
            if logged is None and self.by_validation:
                raise UserError("The method's validation_step logs no val_accuracy. Log it, or choose selection=last.")
            self.accuracy = None if logged is None else float(logged)
            if self.by_validation and self.accuracy >= self.chosen.get("val_accuracy", 0):
                self._choose(trainer, method)

    def on_train_epoch_end(self, trainer: Trainer, method: LightningModule) -> None:
        if not self.by_validation:
            self._choose(trainer, method)

    def on_fit_end(self, trainer: Trainer, method: LightningModule) -> None:
        if not self.chosen:
            raise UserError("Training stopped before any epoch that could be chosen had ended. Train for longer.")
        self._save(trainer)

    def _choose(self, trainer: Trainer, method: LightningModule) -> None:
        if cast(Method, method).selectable:
            with _as_validated(trainer, method) as model:
                weights = {name: value.detach().to("cpu", copy=True) for name, value in model.state_dict().items()}
            self.chosen = {"weights": weights, "epoch": trainer.current_epoch + 1, "val_accuracy": self.accuracy}
            self._save(trainer)

    def _save(self, trainer: Trainer) -> None:
        if trainer.is_global_zero:
            training = self.template.training.copy()
            training["epoch"], training["val_accuracy"] = self.chosen["epoch"], self.chosen["val_accuracy"]
            replace(self.template, state_dict=self.chosen["weights"], training=training).save(self.path)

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
