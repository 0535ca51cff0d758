"""PDG: part-based domain generalization, with contrastive losses between two views of each object."""

from typing import Any

import torch
from torch import Tensor, nn

from pointdg.backbones.layers import Linear
from pointdg.data.batches import Batch
from pointdg.losses.contrastive import info_nce
from pointdg.methods.base import Method
from pointdg.models.parts import PartClassifier


class PDG(Method):
    views = 2
    needs_one_label = True
    model: PartClassifier

    def __init__(
        self,
        part_weight: float,
        shape_contrast_weight: float,
        part_contrast_weight: float,
        temperature: float,
        **common: Any,
    ) -> None:
        super().__init__(**common)
        # The two views' classification losses are summed, not averaged.
        self.weights = {
            "classification": self.views,
            "part_classification": self.views * part_weight,
            "shape_contrast": shape_contrast_weight,
            "part_contrast": part_contrast_weight,
        }
        self.temperature = temperature
        width = self.model.backbone.width
        if part_contrast_weight:
            self.projection = nn.Sequential(
                *(Linear(width, 4 * width, bias=False), nn.BatchNorm1d(4 * width), nn.ReLU()),
                *(Linear(4 * width, width), nn.ReLU()),
            )

    def centres(self, batch: Batch) -> Tensor:
        """The same places on the object in both views: chosen on the first, then given each view's pose."""
        unposed = batch.unposed.chunk(self.views)[0]
        first = torch.randint(unposed.shape[1], unposed.shape[:1], device=unposed.device)
        return batch.pose(self.model.centres(unposed, first).repeat(self.views, 1, 1))

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        parts = self.model.parts(batch.points, self.centres(batch))
        part_labels = batch.labels[:, None].expand_as(parts.scores)
        terms = {
            "classification": self.cross_entropy(self.model.head(parts.shape), batch.labels),
            "part_classification": self.cross_entropy(parts.logits.flatten(0, 1), part_labels.flatten()),
        }
        if self.weights["shape_contrast"]:
            shapes, labels = torch.cat(self.blocks(parts.shape)), torch.cat(self.blocks(batch.labels))
            terms["shape_contrast"] = info_nce(shapes, labels, self.temperature)
        if self.weights["part_contrast"]:
            views = self.blocks(self.projection(parts.features.flatten(0, 1)))
            pairs = torch.arange(len(views[0]), device=self.device).repeat(self.views)
            terms["part_contrast"] = info_nce(torch.cat(views), pairs, self.temperature)
        return {"loss": torch.stack([self.weights[name] * term for name, term in terms.items()]).sum(), **terms}
