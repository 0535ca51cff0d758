"""Adaptation to real scans: their labels where they have any, and else the model's own answers.

The source stays in every batch, so nothing is forgotten.
"""

import math
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.data.batches import UNLABELLED, Batch, Objects
from pointdg.errors import UserError
from pointdg.methods.pseudo_labels import agreed_chances
from pointdg.methods.virtual_scan import VirtualScanTraining
from pointdg.transforms.augment import Augment

# Of more scans than this, each round looks at a sample.
_MOST_LABELLED_AT_ONCE = 4096
_CHUNK = 32


class SelfTraining(VirtualScanTraining):
    """Each epoch is a round, which begins by labelling the scans anew.

    Args:
        scan_augment: For the real scans, which need no simulated sensor.
        scan_batch_size: The scans in a batch, beside `data.batch_size` source objects.
        labelled_share: The share of those places that unlabelled scans leave to labelled ones.
        warmup: The share of the rounds in which labelled scans, if there are any, are the only ones.
        neighbours: How many similar scans vote on each one's label.
        evenness: From 0 to 1, how far seldom predicted classes are favoured.
        **common: Those of `Method`.
    """

    uses_target = True
    takes_scans = True

    def __init__(
        self,
        scan_augment: Augment,
        scan_batch_size: int,
        labelled_share: float,
        warmup: float,
        neighbours: int,
        evenness: float,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        if not all(0 <= share <= 1 for share in (labelled_share, warmup, evenness)):
            raise UserError("method.labelled_share, method.warmup and method.evenness must be from 0 to 1.")
        if scan_batch_size < 2 or neighbours < 1:
            raise UserError("method.scan_batch_size must be at least 2, and method.neighbours at least 1.")
        self.scan_augment, self.scan_batch_size, self.labelled_share = scan_augment, scan_batch_size, labelled_share
        self.warmup, self.neighbours, self.evenness = warmup, neighbours, evenness

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        data, trainer = getattr(self.trainer, "datamodule", None), self.trainer
        if data is None or not getattr(data, "scans", None):
            raise UserError("SelfTraining needs a DomainData with scans, such as pointdg.build gives with data.scans=.")
        scans, steps = data.scans, int(trainer.num_training_batches)
        labelled = scans[scans.labels != UNLABELLED]
        counts = self._labelled_per_batch(len(labelled), len(scans), steps * trainer.world_size)
        count = counts[self.current_epoch]
        # One order through all rounds and processes, so that every label gets its turn.
        start = (sum(counts[: self.current_epoch]) * trainer.world_size + trainer.global_rank * count) * steps
        order = np.random.default_rng(data.seed).permutation(len(labelled))
        turns = order.take(start + np.arange(steps * count), mode="wrap") if count else order[:0]
        known = F.one_hot(torch.from_numpy(labelled.labels[turns]), len(self.class_counts)).float()
        drawn = [(labelled[turns], known)]
        if self._guesses(self.current_epoch, len(labelled), len(scans)):
            random = np.random.default_rng([data.seed, self.current_epoch, trainer.global_rank])
            wanted = max(1, round(self.scan_batch_size * (1 - self.labelled_share)))
            drawn.append(self._pseudo_labelled(scans, steps * wanted, random))
        self._drawn = drawn, steps

    def _guesses(self, epoch: int, labelled: int, scans: int) -> bool:
        """Labels go first, or the model's own answers would fix the mistakes in place that labels can undo."""
        return labelled < scans and not (labelled and epoch < round(self.warmup * self.epochs))

    def _labelled_per_batch(self, labelled: int, scans: int, batches: int) -> list[int]:
        """For each round of that many `batches`: at most one of each scan, and enough to get through them all."""
        shares = [self.labelled_share if self._guesses(epoch, labelled, scans) else 1 for epoch in range(self.epochs)]
        least = math.ceil(labelled / (batches * self.epochs))
        return [max(least, min(labelled, round(share * self.scan_batch_size))) for share in shares]

    def _pseudo_labelled(self, scans: Objects, count: int, random: np.random.Generator) -> tuple[Objects, Tensor]:
        """`count` draws from the unlabelled scans, and their classes' probabilities.

        Training on the likeliest class of the surest scans instead lets one class swallow another that is like it.
        """
        unlabelled_first = np.lexsort((random.random(len(scans)), scans.labels != UNLABELLED))
        scans = scans[unlabelled_first[:_MOST_LABELLED_AT_ONCE]]
        chances = agreed_chances(*self._answers(scans), torch.from_numpy(scans.labels), self.neighbours, self.evenness)
        draws = random.choice(np.flatnonzero(scans.labels == UNLABELLED), count)
        return scans[draws], chances[draws]

    @torch.no_grad()
    def _answers(self, scans: Objects) -> tuple[Tensor, Tensor]:
        """Logits and features, on the CPU."""
        self.model.eval()
        with self.trainer.precision_plugin.forward_context():
            features = torch.cat([self.model.features(each.points().to(self.device)) for each in scans.chunks(_CHUNK)])
            logits = self.model.head(features)
        self.model.train()
        torch.clear_autocast_cache()
        return logits.float().cpu(), features.float().cpu()

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        source, (drawn, steps) = self.as_batch(batch), self._drawn
        points = self.scan_augment(torch.cat([scans[batch_idx::steps].points() for scans, _ in drawn]).to(self.device))
        wanted = [F.one_hot(source.labels, len(self.class_counts) + 1)[:, :-1].float()]
        wanted += [chances[batch_idx::steps].to(self.device) for _, chances in drawn]
        loss = self.cross_entropy(self(torch.cat([source.points, points])), torch.cat(wanted))
        self.log_losses({"loss": loss})
        return loss
