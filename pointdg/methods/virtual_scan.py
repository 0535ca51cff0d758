"""Our own recipe: balanced training on simulated scans, with the checkpoint chosen on such scans too."""

import torch
from torch import Tensor

from pointdg.methods.source_only import SourceOnly


class VirtualScanTraining(SourceOnly):
    def validation_step(self, batch: tuple[Tensor, Tensor], index: int) -> None:
        """Accuracy on clean shapes saturates early, so each is also scored as training would see it."""
        points, labels = batch
        torch.manual_seed(index)  # The same scans in every epoch and process.
        super().validation_step((torch.cat([points, self.augment(points)]), labels.repeat(2)), index)
