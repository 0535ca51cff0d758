"""Pretext tasks first, then self-training on the target's objects that the model is sure of."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer
from torch.optim.lr_scheduler import LRScheduler, SequentialLR

from pointdg.data.batches import UNLABELLED, Batch, Objects
from pointdg.data.module import DomainData
from pointdg.errors import UserError
from pointdg.methods.pretext import PretextAdaptation
from pointdg.methods.self_training import Draw, SelfTrainingLoop


class TwoStages(PretextAdaptation, SelfTrainingLoop):
    """Each stage goes through the whole schedule. In the second, a batch has as many trusted objects as source ones.

    Args:
        second_stage: Its share of the epochs. The first stage has at least one.
        rounds: How often it labels the target anew, and at most once an epoch.
        threshold: The least of its `chances` at which a label is trusted, in the first round and in the last.
        **common: Those of `PretextAdaptation`.
    """

    # Whether the pretext tasks go on in the second stage.
    keeps_pretexts: ClassVar[bool] = False

    def __init__(self, second_stage: float, rounds: int, threshold: Sequence[float], **common: Any) -> None:
        super().__init__(scan_augment=common["augment"], **common)
        if not 0 <= second_stage < 1 or rounds < 1:
            raise UserError("method.second_stage must be from 0 to below 1, and method.rounds at least 1.")
        match threshold:
            case [int() | float() as first, int() | float() as last] if 0 <= first <= 1 and 0 <= last <= 1:
                self.threshold = first, last
            case _:
                raise UserError("method.threshold takes two numbers from 0 to 1, as in [0.8,0.9].")
        self.second_stage, self.most_rounds = second_stage, rounds
        self.pseudo_labels = torch.empty(0, dtype=torch.long)

    def chances(self, source: Objects, target: Objects) -> Tensor:
        """(n, classes), for the target's objects."""
        return self.answers(target)[0].softmax(1)

    @property
    def first_stage_epochs(self) -> int:
        return max(1, self.epochs - round(self.second_stage * self.epochs))

    @property
    def in_first_stage(self) -> bool:
        return self.current_epoch < self.first_stage_epochs

    @property
    def selectable(self) -> bool:
        return not self.in_first_stage or self.first_stage_epochs == self.epochs

    def _thresholds(self) -> dict[int, float]:
        """Of each round, by the epoch that begins it."""
        first = self.first_stage_epochs
        rounds = min(self.most_rounds, self.epochs - first)
        starts = (first + index * (self.epochs - first) // rounds for index in range(rounds))
        return dict(zip(starts, np.linspace(*self.threshold, rounds).tolist(), strict=True))

    def on_train_epoch_start(self) -> None:
        """Lightning keeps the last value of a loss that is no longer logged, and it would pass for this epoch's."""
        super().on_train_epoch_start()
        for pretext in self.heads:
            self.trainer.callback_metrics.pop(pretext, None)

    def draw_scans(self, data: DomainData, steps: int, random: np.random.Generator) -> list[Draw]:
        if self.in_first_stage:
            return []
        source, target = data.groups
        if (threshold := self._thresholds().get(self.current_epoch)) is not None:
            chance, label = self.chances(source, target).max(1)
            self.pseudo_labels = label.where(chance >= threshold, UNLABELLED)
        trusted = np.flatnonzero(self.pseudo_labels != UNLABELLED)
        self.log("trusted_share", len(trusted) / len(target), sync_dist=True)
        if not len(trusted):
            return []
        draws = random.choice(trusted, steps * data.batch_size)
        return [(target[draws], self.class_shares(self.pseudo_labels[draws]))]

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor | None:
        if self.in_first_stage:
            return super().training_step(batch, batch_idx)
        source, target = batch.points.chunk(2)
        classification = self.classification(*self.with_scans(source, batch.labels[: len(source)], batch_idx))
        losses = self.solve(classification, self.pretexts(source, target) if self.keeps_pretexts else {})
        self.log_losses(losses)
        return losses["loss"]

    def schedule(self, optimizer: Optimizer, total_steps: int) -> LRScheduler:
        whole, first = super().schedule, total_steps * self.first_stage_epochs // self.epochs
        if not 0 < first < total_steps:
            return whole(optimizer, total_steps)
        return SequentialLR(optimizer, [whole(optimizer, first), whole(optimizer, total_steps - first)], [first])

    def on_save_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        """A run may resume in the middle of a round, when the model that labelled it is gone."""
        checkpoint["pseudo_labels"] = self.pseudo_labels

    def on_load_checkpoint(self, checkpoint: dict[str, Any]) -> None:
        self.pseudo_labels = checkpoint["pseudo_labels"].cpu()
