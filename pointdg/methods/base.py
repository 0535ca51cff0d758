"""What all methods share: the optimiser, its schedule and validation on the source."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from torch import Tensor, nn
from torchmetrics.classification import MulticlassStatScores

from pointdg.data.batches import Batch
from pointdg.models.pooled import PooledClassifier
from pointdg.transforms.augment import Augment


class Method(LightningModule):
    """A method says which batches it wants, and turns one into `losses`.

    A batch has `num_groups` blocks: the whole source, or its sub-domains, or if `adapting` the source and then the
    unlabelled target. With several `views`, the blocks are augmentations of the same objects.
    If `balanced`, every class is drawn equally often.
    """

    uses_subdomains: ClassVar[bool] = False
    uses_target: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False
    views = 1
    balanced = False

    class_counts: Tensor

    def __init__(
        self,
        model: PooledClassifier,
        augment: Augment,
        class_counts: Tensor,
        optimizer: Mapping[str, float],
        num_groups: int = 1,
        adapting: bool = False,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__()
        self.model = model
        self.augment = augment
        self.register_buffer("class_counts", class_counts, persistent=False)
        self.optimizer_settings = optimizer
        self.num_groups = num_groups
        self.adapting = adapting
        self.label_smoothing = label_smoothing
        self._momenta = [(n, n.momentum) for n in model.modules() if isinstance(n, nn.BatchNorm1d) and n.momentum]
        self._loss_sums: dict[str, tuple[Tensor, int]] = {}
        self.tally = MulticlassStatScores(len(class_counts), average=None, sync_on_compute=False)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, all of them logged. The one called `loss` is minimised."""
        raise NotImplementedError

    def view_tasks(self) -> Tensor | None:
        """(views): the corruption for each view of the next batch. By default each cloud draws its own."""
        return None

    @property
    def selectable(self) -> bool:
        """Whether the current epoch's model may be chosen."""
        return True

    @property
    def progress(self) -> float:
        """The share of the epochs that are done."""
        return self.current_epoch / self.epochs

    @property
    def epochs(self) -> int:
        return self.trainer.max_epochs or 1

    def cross_entropy(self, logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Tensor:
        costs = F.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=self.label_smoothing)
        return (costs if class_weights is None else costs * class_weights[labels]).mean()

    def blocks(self, x: Tensor) -> tuple[Tensor, ...]:
        """One value per cloud, split by sub-domain or view, each block gathered from all processes."""
        blocks = x.unflatten(0, (self.num_groups * self.views, -1))
        if self.trainer.world_size > 1:
            gathered = self.all_gather(blocks, sync_grads=x.requires_grad)
            assert isinstance(gathered, Tensor)
            blocks = gathered.transpose(0, 1).flatten(1, 2)
        return blocks.unbind()

    def log_losses(self, losses: Mapping[str, Tensor]) -> None:
        """Add a step's terms to the epoch's sums. `log` takes half a millisecond, too long for every step."""
        for name, value in losses.items():
            total, steps = self._loss_sums.get(name, (0, 0))
            self._loss_sums[name] = total + torch.as_tensor(value, device=self.device).detach().float(), steps + 1

    def log_epoch_losses(self) -> None:
        for name, (total, steps) in self._loss_sums.items():
            self.log(name, total / steps, prog_bar=name == "loss", sync_dist=True)
        self._loss_sums.clear()

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        """Running statistics start as plain means, or after a short run they would mostly be their initial values."""
        steps = self.current_epoch * self.trainer.num_training_batches + index + 1
        for norm, momentum in self._momenta:
            norm.momentum = max(momentum, 1 / steps)

    def training_step(self, batch: Batch) -> Tensor | None:
        losses = self.losses(batch)
        self.log_losses(losses)
        return losses["loss"]

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        points, labels = batch
        self.tally.update(self.model(points).argmax(1), labels)

    def on_validation_epoch_end(self) -> None:
        correct, *_, present = self.tally.compute().T
        self.tally.reset()
        self.log("val_accuracy", 100 * correct.sum() / present.sum(), prog_bar=True, sync_dist=True)

    def adam(self, parameters: Iterable[Any]) -> torch.optim.Adam:
        """A parameter group may carry an `lr_scale`."""
        settings = self.optimizer_settings
        fused = self.device.type in ("cpu", "cuda")
        return torch.optim.Adam(parameters, settings["lr"], weight_decay=settings["weight_decay"], fused=fused)

    def configure_optimizers(self) -> Any:
        return self.adam(parameter for parameter in self.parameters() if parameter.requires_grad)

    @property
    def learning_rate(self) -> float:
        first, last = self.optimizer_settings["lr"], self.optimizer_settings["final_lr"]
        return last + (first - last) * (1 + math.cos(math.pi * self.progress)) / 2

    def on_train_epoch_start(self) -> None:
        self.log("lr", self.learning_rate, sync_dist=True)
        for optimizer in self.trainer.optimizers:
            for group in optimizer.param_groups:
                group["lr"] = self.learning_rate * group.get("lr_scale", 1)
