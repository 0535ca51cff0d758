"""MetaSets (Huang et al., CVPR 2021): meta-learning over corruptions, the hardest drawn most often."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.func import functional_call

from pointdg.data.batches import Batch
from pointdg.errors import UserError
from pointdg.methods.base import Method
from pointdg.transforms.sampling import draw_categories


class MetaSets(Method):
    needs_validation = True

    task_chances: Tensor

    def __init__(self, tasks_per_step: int, inner_lr_scale: float, **common: Any) -> None:
        super().__init__(**common)
        if self.augment.corruption is None:
            raise UserError("method=metasets needs an augmentation with corruptions, such as augment=metasets.")
        self.views = tasks_per_step
        self.inner_lr_scale = inner_lr_scale
        count = self.augment.corruption.num_tasks
        self.register_buffer("task_chances", torch.full((count,), 1 / count))
        # Not a buffer: weight averaging swaps those out before validation ends.
        self.task_losses: Tensor | float = 0.0

    def view_tasks(self) -> Tensor:
        return draw_categories(self.task_chances, self.views)

    def adapted_loss(self, points: Tensor, labels: Tensor) -> Tensor:
        """The loss after one differentiable gradient step on the same clouds."""
        parameters = dict(self.model.named_parameters())
        loss = self.cross_entropy(self.model(points), labels)
        gradients = torch.autograd.grad(loss, [*parameters.values()], create_graph=True)
        step = self.inner_lr_scale * self.learning_rate
        adapted = {name: value - step * grad for (name, value), grad in zip(parameters.items(), gradients, strict=True)}
        return self.cross_entropy(functional_call(self.model, adapted, points), labels)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        tasks = map(self.adapted_loss, batch.points.chunk(self.views), batch.labels.chunk(self.views))
        return {"loss": torch.stack([*tasks]).mean()}

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        super().validation_step(batch, index)
        points, labels = batch
        torch.manual_seed(index)  # The same corruptions in every epoch and process.
        tasks = (self.augment(points, torch.full_like(labels, task)) for task in range(len(self.task_chances)))
        self.task_losses += torch.stack([F.cross_entropy(self(x).float(), labels, reduction="sum") for x in tasks])

    def on_validation_epoch_end(self) -> None:
        *_, present = self.tally.compute().T
        if not self.trainer.sanity_checking:
            self.task_chances.copy_((self.task_losses / present.sum()).softmax(0))
        self.task_losses = 0.0
        super().on_validation_epoch_end()
