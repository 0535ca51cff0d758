"""DANN (Ganin et al., JMLR 2016): adaptation against a classifier of domains."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.data.batches import Batch
from pointdg.losses.adversarial import reverse_gradient
from pointdg.methods.base import Method


class DANN(Method):
    uses_target = True

    def __init__(self, adversarial_weight: float, hidden: int, **common: Any) -> None:
        super().__init__(**common)
        self.adversarial_weight = adversarial_weight
        self.discriminator = nn.Sequential(
            *(nn.Linear(self.model.backbone.width, hidden), nn.ReLU()),
            *(nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, 2)),
        )

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        features = self.model.features(batch.points)
        size = len(features) // 2
        classification = self.cross_entropy(self.model.head(features)[:size], batch.labels[:size])
        strength = self.adversarial_weight * math.tanh(5 * (self.current_epoch + 0.5) / self.epochs)
        guesses = self.discriminator(reverse_gradient(features, strength))
        domain = F.cross_entropy(guesses.float(), torch.arange(2 * size, device=self.device) // size)
        return {"loss": classification + domain, "classification": classification, "domain": domain}
