"""SUG: single-dataset unified generalization, by aligning sub-domains of the source at two levels."""

from collections.abc import Callable, Mapping
from itertools import combinations
from typing import Any

import torch
from torch import Tensor

from pointdg import ops
from pointdg.data.batches import Batch
from pointdg.errors import require_choice
from pointdg.losses.contrastive import paired_cosine
from pointdg.losses.mmd import hard_mmd, max_hard_mmd, soft_mmd
from pointdg.losses.weights import class_weights, inverse_distance_weights, symmetric_kl
from pointdg.methods.base import Method

_WEIGHTED: dict[str, Callable[..., Tensor]] = {"soft": soft_mmd, "contrastive": paired_cosine}
_LOSSES: dict[str, Callable[..., Tensor]] = {**_WEIGHTED, "hard": hard_mmd, "max_hard": max_hard_mmd}


class SUG(Method):
    uses_subdomains = True
    aligns = True
    needs_one_label = True

    def __init__(
        self,
        low: Mapping[str, str],
        high: Mapping[str, str],
        class_weight_power: float,
        alignment_weight: float,
        sample_weights: bool,
        warmup: float,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        taps = [f"backbone{layer + 1}" for layer in range(len(self.model.backbone.stages) + 1)]
        taps += [f"head{layer + 1}" for layer in range(len(self.model.head.layers) + 1)]
        self.levels = {name: level for name, level in (("low", low), ("high", high)) if level["loss"] != "none"}
        for name, level in (("low", low), ("high", high)):
            for key in level:
                require_choice(f"setting of method.{name}", key, ["loss", "tap"])
        for name, level in self.levels.items():
            require_choice(f"method.{name}.loss", level["loss"], [*_LOSSES, "none"])
            require_choice(f"method.{name}.tap", level["tap"], taps)
        self.class_weight_power = class_weight_power
        self.alignment_weight = alignment_weight
        self.sample_weights = sample_weights
        self.warmup = warmup

    @property
    def selectable(self) -> bool:
        """The first of the two training steps only classifies, so its models are not SUG's."""
        return self.current_epoch >= min(round(self.warmup * self.epochs), self.epochs - 1)

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        encoding = self.model.backbone(batch.points)
        outputs = self.model.head.outputs(encoding.pooled[:, 0])
        weights = class_weights(self.class_counts, self.class_weight_power)
        classification = self.cross_entropy(outputs[-1], batch.labels, weights)
        if not (self.selectable and self.levels):
            return {"loss": classification, "classification": classification}

        def tap(name: str) -> Tensor:
            if name.startswith("head"):
                return outputs[int(name.removeprefix("head")) - 1]
            return encoding.tap(int(name.removeprefix("backbone")))

        distances = {"low": (ops.chamfer_distance, batch.points), "high": (symmetric_kl, outputs[-1].detach())}
        terms = {
            f"alignment_{name}": self._align(level["loss"], tap(level["tap"]), batch.labels, *distances[name])
            for name, level in self.levels.items()
        }
        alignment = torch.stack([*terms.values()]).sum()
        loss = classification + self.alignment_weight * alignment
        return {"loss": loss, "classification": classification, "alignment": alignment, **terms}

    def _align(
        self, loss: str, features: Tensor, labels: Tensor, distance: Callable[..., Tensor], compared: Tensor
    ) -> Tensor:
        """The mean over pairs of sub-domains. Objects that are close by `distance` count for more."""
        terms = []
        subdomains = zip(self.blocks(features), self.blocks(labels), self.blocks(compared), strict=True)
        for (s, s_labels, s_compared), (t, t_labels, t_compared) in combinations(subdomains, 2):
            weighted = self.sample_weights and loss in _WEIGHTED
            weights = [inverse_distance_weights(distance(s_compared, t_compared))] if weighted else []
            terms.append(_LOSSES[loss](s, t, s_labels, t_labels, *weights))
        return torch.stack(terms).mean()
