"""Our own recipe: balanced training on simulated scans, with the checkpoint chosen on such scans too."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.errors import UserError
from pointdg.methods.source_only import SourceOnly
from pointdg.transforms.decoys import Decoys


class VirtualScanTraining(SourceOnly):
    """Cross-entropy on the source, as the augmentation scans it.

    Args:
        decoys: The share of each batch that is made into objects of no class, whose logits are all to be negative.
        **common: Those of `Method`.
    """

    def __init__(self, decoys: float | None = None, **common: Any) -> None:
        super().__init__(**common)
        self.decoys = Decoys(decoys, len(self.class_counts)) if decoys else None
        if decoys and hasattr(self.augment, "mix"):
            raise UserError("method.decoys have no class to mix. Remove them, or choose another augment.")

    def cross_entropy(self, logits: Tensor, labels: Tensor, class_weights: Tensor | None = None) -> Tensor:
        if self.decoys:
            logits = F.pad(logits, (0, 1))
            labels = labels if labels.ndim == 1 else torch.cat([labels, 1 - labels.sum(1, keepdim=True)], 1)
        return super().cross_entropy(logits, labels, class_weights)

    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        """Accuracy on clean shapes saturates early, so each is also scored as training would see it."""
        points, labels = batch
        if not getattr(getattr(self.trainer, "datamodule", None), "validates_on_scans", False):
            torch.manual_seed(index)  # The same scans in every epoch and process.
            points, labels = torch.cat([points, self.augment(points)]), labels.repeat(2)
        super().validation_step((points, labels), index)
