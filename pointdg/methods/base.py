"""What all methods share: the optimiser, its schedule, logging and validation on the source."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from pytorch_lightning import LightningModule
from pytorch_lightning.callbacks import StochasticWeightAveraging
from torch import Tensor, nn
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler
from torchmetrics.classification import MulticlassStatScores

from pointdg.data.batches import Batch, make_batch
from pointdg.errors import UserError
from pointdg.methods.schedules import Cosine
from pointdg.models.pooled import PooledClassifier
from pointdg.specs import accepts
from pointdg.transforms.augment import Augment
from pointdg.transforms.mixing import RSMix


class Method(LightningModule):
    """A method says which batches it wants, and turns one into `losses`. It may write `training_step` instead.

    A batch has `num_groups` blocks: the whole source, or its sub-domains, or if `adapting` the source and then the
    unlabelled target. With several `views`, the blocks are augmentations of the same objects. Under an augmentation
    that mixes objects, a batch's `labels` are each class's share (B, classes), which `cross_entropy` takes too.

    Args:
        model: From clouds (B, N, 3) to logits.
        augment: Applied to training batches, also to the (points, labels) of an ordinary DataLoader.
        class_counts: The training objects of each class.
        optimizer: Makes an optimiser from parameters, as `functools.partial(torch.optim.SGD, lr=0.1)` does.
        scheduler: Makes a schedule from an optimiser, and from `total_steps` if it takes that. None keeps the rate.
        scheduler_settings: Lightning's `interval`, `frequency` and `monitor` for it.
        num_groups: The blocks of objects in a batch.
        adapting: Whether the last block is the target's.
        label_smoothing: For `cross_entropy`.
        balanced: Asks the DataModule to draw every class equally often.

    Example:
        class Plain(Method):
            def losses(self, batch):
                return {"loss": self.cross_entropy(self(batch.points), batch.labels)}
    """

    uses_subdomains: ClassVar[bool] = False
    uses_target: ClassVar[bool] = False
    # Whether it draws from the DataModule's `scans` itself, so that its batches hold the source alone.
    takes_scans: ClassVar[bool] = False
    needs_validation: ClassVar[bool] = False
    # Whether `losses` has a term "alignment", on which selection=mmd_plateau can stop.
    aligns: ClassVar[bool] = False
    views = 1
    balanced = False

    class_counts: Tensor

    def __init__(
        self,
        model: PooledClassifier,
        augment: Augment,
        class_counts: Tensor,
        optimizer: Callable[..., Optimizer] = torch.optim.Adam,
        scheduler: Callable[..., LRScheduler] | None = Cosine,
        scheduler_settings: Mapping[str, Any] | None = None,
        num_groups: int = 1,
        adapting: bool = False,
        label_smoothing: float = 0.0,
        balanced: bool = False,
    ) -> None:
        super().__init__()
        self.model = model
        self.augment = augment
        self.register_buffer("class_counts", class_counts, persistent=False)
        self.optimizer_factory, self.scheduler_factory = optimizer, scheduler
        self.scheduler_settings = {"interval": "epoch", **(scheduler_settings or {})}
        self.balanced = balanced or self.balanced
        self.num_groups = num_groups
        self.adapting = adapting
        self.label_smoothing = label_smoothing
        norms = [norm for norm in model.modules() if isinstance(norm, nn.BatchNorm1d | nn.BatchNorm2d)]
        self._momenta = [(norm, norm.momentum) for norm in norms if norm.momentum]
        self._loss_sums: dict[str, tuple[Tensor, int]] = {}
        self._step_has_loss = False
        self.tally = MulticlassStatScores(len(class_counts), average=None, sync_on_compute=False)
        if isinstance(augment, RSMix) and self.needs_one_label:
            raise UserError(
                f"augment=rsmix gives a cloud two labels, and {type(self).__name__} compares clouds by their one "
                "label. Choose another augment, or another method."
            )

    def forward(self, points: Tensor) -> Tensor:
        """Logits (B, classes) for normalised z-up clouds (B, N, 3)."""
        return self.model(points)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """Named terms, all of them logged. The one called `loss` is minimised."""
        raise NotImplementedError

    def view_tasks(self) -> Tensor | None:
        """(views): the corruption for each view of the next batch. By default each cloud draws its own."""
        return None

    @property
    def needs_one_label(self) -> bool:
        """Whether it can't train on clouds that are mixed from several objects."""
        return False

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
        """How many there will be, also where `max_steps` ends them. With no limit, Lightning's default."""
        trainer = self.trainer
        epochs = trainer.max_epochs if trainer.max_epochs and trainer.max_epochs > 0 else 1000
        if trainer.max_steps <= 0:
            return epochs
        trainer.fit_loop.setup_data()  # It counts the batches, once.
        steps = trainer.max_steps * trainer.accumulate_grad_batches
        return min(epochs, max(1, math.ceil(steps / trainer.num_training_batches)))

    def cross_entropy(self, logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Tensor:
        costs = F.cross_entropy(logits.float(), labels, reduction="none", label_smoothing=self.label_smoothing)
        return (costs if class_weights is None else costs * class_weights[labels]).mean()

    def class_shares(self, labels: Tensor) -> Tensor:
        """(B, classes), of labels (B) or of such shares. An unlabelled cloud's are all 0."""
        if labels.ndim == 2:
            return labels
        return (labels[:, None] == torch.arange(len(self.class_counts), device=labels.device)).float()

    def blocks(self, x: Tensor) -> tuple[Tensor, ...]:
        """One value per cloud, split by sub-domain or view, each block gathered from all processes."""
        blocks = x.unflatten(0, (self.num_groups * self.views, -1))
        if self.trainer.world_size > 1:
            gathered = self.all_gather(blocks, sync_grads=x.requires_grad)
            assert isinstance(gathered, Tensor)
            blocks = gathered.transpose(0, 1).flatten(1, 2)
        return blocks.unbind()

    def log_losses(self, losses: Mapping[str, Tensor]) -> None:
        """Add a step's terms to the epoch's means. `log` takes half a millisecond, too long for every step."""
        self._step_has_loss |= "loss" in losses
        for name, value in losses.items():
            total, steps = self._loss_sums.get(name, (0, 0))
            self._loss_sums[name] = total + torch.as_tensor(value, device=self.device).detach().float(), steps + 1

    def on_fit_start(self) -> None:
        if any(isinstance(each, StochasticWeightAveraging) for each in self.trainer.callbacks):  # type: ignore[attr-defined]
            raise UserError("StochasticWeightAveraging can't redo the fused norms. Use callbacks=weight_averaging.")

    def on_train_epoch_start(self) -> None:
        self.log("lr", self.learning_rate, sync_dist=True)

    def on_train_batch_start(self, batch: Batch, index: int) -> None:
        """Running statistics start as plain means, or after a short run they would mostly be their initial values."""
        steps = self.current_epoch * self.trainer.num_training_batches + index + 1
        for norm, momentum in self._momenta:
            norm.momentum = max(momentum, 1 / steps)
        if isinstance(batch, Batch):
            self._mix(batch)

    def as_batch(self, batch: Batch | Sequence[Tensor]) -> Batch:
        """An ordinary loader's (points, labels) are augmented here."""
        if isinstance(batch, Batch):
            return batch
        batch = make_batch(batch[0], batch[1], self.augment, self.views, self.view_tasks())
        self._mix(batch)
        return batch

    def _mix(self, batch: Batch) -> None:
        """In place, so that any `training_step` gets it. Objects mix within their block, but for the target's."""
        if not isinstance(self.augment, RSMix):
            return
        count = self.num_groups * self.views
        target = self.num_groups - 1 if self.adapting and not self.takes_scans else None
        blocks = enumerate(zip(batch.points.chunk(count), self.class_shares(batch.labels).chunk(count), strict=True))
        mixed = [block if index % self.num_groups == target else self.augment.mix(*block) for index, block in blocks]
        batch.points, batch.labels = map(torch.cat, zip(*mixed, strict=True))

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor | None:
        losses = self.losses(self.as_batch(batch))
        self.log_losses(losses)
        return losses["loss"]

    def on_train_batch_end(self, outputs: Any, batch: Batch, index: int) -> None:
        trainer = self.trainer
        if not self._step_has_loss and outputs and "loss" in outputs:
            self.log_losses({"loss": outputs["loss"] * trainer.accumulate_grad_batches})
        self._step_has_loss = False
        ends = trainer.is_last_batch or index + 1 == trainer.num_training_batches
        if ends or trainer.should_stop or 0 <= trainer.max_steps <= self.global_step or index % 50 == 0:
            for name, (total, steps) in self._loss_sums.items():
                shown = name == "loss"
                self.log(name, total / steps, shown, on_step=False, on_epoch=True, batch_size=steps, sync_dist=True)
            self._loss_sums.clear()

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        points, labels = batch
        self.tally.update(self(points).argmax(1), labels)

    def on_validation_epoch_end(self) -> None:
        if not self.tally.update_called:  # A subclass validates in its own way.
            return
        correct, *_, present = self.tally.compute().T
        self.tally.reset()
        self.log("val_accuracy", 100 * correct.sum() / present.sum(), prog_bar=True, sync_dist=True)

    def test_step(self, batch: tuple[Tensor, Tensor], index: int, dataloader_idx: int = 0) -> None:
        points, labels = batch
        correct = self(points).argmax(1) == labels
        self.log("test_accuracy", 100 * correct.float().mean(), batch_size=len(labels), sync_dist=True)

    def predict_step(self, batch: Tensor | tuple[Tensor, ...], index: int = 0, dataloader_idx: int = 0) -> Tensor:
        """The classes' probabilities."""
        return self(batch if isinstance(batch, Tensor) else batch[0]).softmax(1)

    def optimization(self, parameters: Iterable[Any]) -> dict[str, Any]:
        """An optimiser of the parameters and its schedule, as `configure_optimizers` returns them."""
        factory, trainer = self.optimizer_factory, self.trainer
        # Lightning can't clip the gradients of a fused optimiser in mixed precision.
        fused = self.device.type in ("cpu", "cuda") and not trainer.gradient_clip_val and accepts(factory, "fused")
        chosen = getattr(factory, "keywords", {}).keys() & {"fused", "foreach", "differentiable"}
        optimizer = factory(self._with_backbone_apart(parameters), **({"fused": True} if fused and not chosen else {}))
        for group in optimizer.param_groups:
            group["lr"] *= group.get("lr_scale", 1)
        if self.scheduler_factory is None:
            return {"optimizer": optimizer}
        settings = self.scheduler_settings
        if accepts(self.scheduler_factory, "total_steps"):
            steps = trainer.estimated_stepping_batches if settings["interval"] == "step" else self.epochs
            scheduler = self.schedule(optimizer, max(1, int(steps) // settings.get("frequency", 1)))
        else:
            scheduler = self.scheduler_factory(optimizer)
        timing = settings if self.automatic_optimization else {}
        return {"optimizer": optimizer, "lr_scheduler": {"scheduler": scheduler, **timing}}

    def schedule(self, optimizer: Optimizer, total_steps: int) -> LRScheduler:
        """The run's schedule, if it is one that has a length."""
        assert self.scheduler_factory
        return self.scheduler_factory(optimizer, total_steps=total_steps)

    def _with_backbone_apart(self, parameters: Iterable[Any]) -> list[Any]:
        """Parameters, or groups of them, with the backbone's in groups of their own if it has its own `lr_scale`."""
        given, scale = [*parameters], getattr(getattr(self.model, "backbone", None), "lr_scale", 1)
        if scale == 1:
            return given
        slowed, groups = {*self.model.backbone.parameters()}, []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            members = [*group["params"]]
            for inside, factor in ((False, 1), (True, scale)):
                if chosen := [each for each in members if (each in slowed) == inside]:
                    groups.append({**group, "params": chosen, "lr_scale": factor * group.get("lr_scale", 1)})
        return groups

    def configure_optimizers(self) -> Any:
        return self.optimization(parameter for parameter in self.parameters() if parameter.requires_grad)

    def step_schedulers(self, batch_idx: int) -> None:
        """Ends a `training_step` under manual optimisation, where Lightning leaves the schedules alone."""
        if self.scheduler_settings["interval"] == "step" or batch_idx + 1 == self.trainer.num_training_batches:
            for schedule in self.trainer.lr_scheduler_configs:
                schedule.scheduler.step()  # type: ignore[call-arg]

    @property
    def learning_rate(self) -> float:
        return self.trainer.optimizers[0].param_groups[0]["lr"]
