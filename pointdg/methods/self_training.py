"""The self-training loop, and adaptation by it: to scans' labels where they have any, else to the model's answers.

The source stays in every batch, so nothing is forgotten.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pointdg.data.batches import UNLABELLED, Batch, Objects
from pointdg.data.module import DomainData
from pointdg.errors import UserError
from pointdg.methods.base import Method
from pointdg.methods.pseudo_labels import agreed_chances
from pointdg.methods.virtual_scan import VirtualScanTraining
from pointdg.transforms.augment import Augment

# Of more scans than this, each round looks at a sample.
_MOST_LABELLED_AT_ONCE = 4096
_CHUNK = 32

# Scans, and the share of each class (n, classes) that each is to be given.
Draw = tuple[Objects, Tensor]


class SelfTrainingLoop(Method):
    """Begins each epoch by drawing scans with the answers that are wanted of them, and deals them out to its steps."""

    uses_target = True

    def __init__(self, scan_augment: Augment, **common: Any) -> None:
        super().__init__(**common)
        self.scan_augment = scan_augment

    def draw_scans(self, data: DomainData, steps: int, random: np.random.Generator) -> list[Draw]:
        """This process's scans for an epoch of that many steps."""
        raise NotImplementedError

    def on_train_epoch_start(self) -> None:
        super().on_train_epoch_start()
        data, steps = getattr(self.trainer, "datamodule", None), int(self.trainer.num_training_batches)
        if not isinstance(data, DomainData) or not (data.scans if self.takes_scans else data.groups[1:]):
            setting = "data.scans=" if self.takes_scans else "target="
            name = type(self).__name__
            raise UserError(f"{name} needs a DomainData with scans, such as pointdg.build gives with {setting}.")
        random = np.random.default_rng([data.seed, self.current_epoch, self.trainer.global_rank])
        self._drawn = self.draw_scans(data, steps, random), steps

    @torch.no_grad()
    def answers(self, objects: Objects) -> tuple[Tensor, Tensor]:
        """Logits and features, on the CPU."""
        self.model.eval()
        with self.trainer.precision_plugin.forward_context():
            chunks = objects.chunks(_CHUNK)
            features = torch.cat([self.model.features(chunk.points().to(self.device)) for chunk in chunks])
            logits = self.model.head(features)
        self.model.train()
        torch.clear_autocast_cache()
        return logits.float().cpu(), features.float().cpu()

    def with_scans(self, source: Tensor, labels: Tensor, batch_idx: int) -> tuple[Tensor, Tensor]:
        """The source's clouds followed by this step's scans, and the shares of the classes that are wanted of them."""
        drawn, steps = self._drawn
        if not drawn:
            return source, labels
        points = self.scan_augment(torch.cat([scans[batch_idx::steps].points() for scans, _ in drawn]).to(self.device))
        wanted = [self.class_shares(labels), *(shares[batch_idx::steps].to(self.device) for _, shares in drawn)]
        return torch.cat([source, points]), torch.cat(wanted)


class SelfTraining(SelfTrainingLoop, VirtualScanTraining):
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
        super().__init__(scan_augment, **common)
        if not all(0 <= share <= 1 for share in (labelled_share, warmup, evenness)):
            raise UserError("method.labelled_share, method.warmup and method.evenness must be from 0 to 1.")
        if scan_batch_size < 2 or neighbours < 1:
            raise UserError("method.scan_batch_size must be at least 2, and method.neighbours at least 1.")
        self.scan_batch_size, self.labelled_share = scan_batch_size, labelled_share
        self.warmup, self.neighbours, self.evenness = warmup, neighbours, evenness

    def draw_scans(self, data: DomainData, steps: int, random: np.random.Generator) -> list[Draw]:
        scans, trainer = data.scans, self.trainer
        assert scans
        labelled = scans[scans.labels != UNLABELLED]
        counts = self._labelled_per_batch(len(labelled), len(scans), steps * trainer.world_size)
        count = counts[self.current_epoch]
        # One order through all rounds and processes, so that every label gets its turn.
        start = (sum(counts[: self.current_epoch]) * trainer.world_size + trainer.global_rank * count) * steps
        order = np.random.default_rng(data.seed).permutation(len(labelled))
        turns = order.take(start + np.arange(steps * count), mode="wrap") if count else order[:0]
        drawn = [(labelled[turns], self.class_shares(torch.from_numpy(labelled.labels[turns])))]
        if self._guesses(self.current_epoch, len(labelled), len(scans)):
            wanted = max(1, round(self.scan_batch_size * (1 - self.labelled_share)))
            drawn.append(self._pseudo_labelled(scans, steps * wanted, random))
        return drawn

    def _guesses(self, epoch: int, labelled: int, scans: int) -> bool:
        """Labels go first, or the model's own answers would fix the mistakes in place that labels can undo."""
        return labelled < scans and not (labelled and epoch < round(self.warmup * self.epochs))

    def _labelled_per_batch(self, labelled: int, scans: int, batches: int) -> list[int]:
        """For each round of that many `batches`: at most one of each scan, and enough to get through them all."""
        shares = [self.labelled_share if self._guesses(epoch, labelled, scans) else 1 for epoch in range(self.epochs)]
        least = math.ceil(labelled / (batches * self.epochs))
        return [max(least, min(labelled, round(share * self.scan_batch_size))) for share in shares]

    def _pseudo_labelled(self, scans: Objects, count: int, random: np.random.Generator) -> Draw:
        """`count` draws from the unlabelled scans, and their classes' probabilities.

        Training on the likeliest class of the surest scans instead lets one class swallow another that is like it.
        """
        unlabelled_first = np.lexsort((random.random(len(scans)), scans.labels != UNLABELLED))
        scans = scans[unlabelled_first[:_MOST_LABELLED_AT_ONCE]]
        chances = agreed_chances(*self.answers(scans), torch.from_numpy(scans.labels), self.neighbours, self.evenness)
        draws = random.choice(np.flatnonzero(scans.labels == UNLABELLED), count)
        return scans[draws], chances[draws]

    def training_step(self, batch: Batch, batch_idx: int = 0) -> Tensor:
        source = self.as_batch(batch)
        points, wanted = self.with_scans(source.points, source.labels, batch_idx)
        loss = self.cross_entropy(self(points), wanted)
        self.log_losses({"loss": loss})
        return loss
