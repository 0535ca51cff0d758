"""The baseline: cross-entropy on the source."""

from torch import Tensor

from pointdg.data.batches import Batch
from pointdg.methods.base import Method


class SourceOnly(Method):
    takes_any_frame = True

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        return {"loss": self.cross_entropy(self.model(batch.points), batch.labels)}
