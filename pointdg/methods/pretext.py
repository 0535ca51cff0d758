"""Adaptation by pretext tasks, which need no labels and train the encoder on the target too."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointdg.backbones.base import Encoding, Level
from pointdg.data.batches import Batch
from pointdg.errors import UserError
from pointdg.losses.reconstruction import chamfer_loss
from pointdg.methods.base import Method
from pointdg.transforms.cells import Region
from pointdg.transforms.sampling import refill, shuffled

# A head on every point would cost more than PointNet itself.
_SCORED_SHARE = 0.25


class Task(NamedTuple):
    """Clouds for the encoder, and the loss of their encoding."""

    points: Tensor
    loss: Callable[[Encoding], Tensor]


class PretextAdaptation(Method):
    """Classifies the source and solves `pretexts`. All their clouds share one forward pass and its norm statistics.

    A subclass puts each pretext's head into `heads` under the pretext's name. The heads are no part of the model.

    Args:
        weights: Of the loss of "classification" and of each pretext. A pretext with none is left out.
        **common: Those of `Method`.
    """

    uses_target = True

    def __init__(self, weights: Mapping[str, float], **common: Any) -> None:
        super().__init__(**common)
        for name, weight in weights.items():
            if not weight >= 0 or (name == "classification" and not weight):
                least = "above 0" if name == "classification" else "at least 0"
                raise UserError(f"method.{name}_weight must be {least}, not {weight}.")
        self.weights = weights
        self.heads = nn.ModuleDict()

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        raise NotImplementedError

    def classification(self, points: Tensor, labels: Tensor) -> Task:
        return Task(points, lambda encoding: self.cross_entropy(self.model.head(encoding.pooled[:, 0]), labels))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        source, target = batch.points.chunk(2)
        return self.solve(self.classification(source, batch.labels[: len(source)]), self.pretexts(source, target))

    def solve(self, classification: Task, pretexts: Mapping[str, Task]) -> dict[str, Tensor]:
        """Each task's loss, and their weighted sum."""
        tasks = {
            name: task for name, task in {"classification": classification, **pretexts}.items() if self.weights[name]
        }
        encoding = self.model.backbone(torch.cat([task.points for task in tasks.values()]))
        terms, start = {}, 0
        for name, task in tasks.items():
            own = slice(start, start := start + len(task.points))
            levels = [Level(level.positions[own], level.features[own]) for level in encoding.levels]
            terms[name] = task.loss(Encoding(levels, encoding.pooled[own]))
        # DDP waits for a gradient of every parameter.
        idle = [0 * each.sum() for name, head in self.heads.items() if name not in tasks for each in head.parameters()]
        return {
            "loss": torch.stack([*(self.weights[name] * term for name, term in terms.items()), *idle]).sum(),
            **terms,
        }


def scored_points(original: Tensor, changed: Tensor, among: Tensor) -> tuple[Tensor, ...]:
    """Both places (B, Q, 3) of a random sample of the points that `among` (B, N) marks. Too few are repeated."""
    rows = shuffled(torch.cat([original, changed, among[..., None]], 2))
    return refill(rows[..., :6], rows[..., 6] > 0, max(1, int(_SCORED_SHARE * original.shape[1]))).chunk(2, 2)


def reconstruction(head: nn.Module, original: Tensor, deformed: Tensor, region: Region) -> Task:
    """The `PointHead` is to put the region's points back, in any order."""
    wanted, places = scored_points(original, deformed, region.members)
    return Task(deformed, lambda encoding: chamfer_loss(head(encoding, places), wanted))
