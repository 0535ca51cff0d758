"""DefRec with PCM (Achituve et al., WACV 2021): rebuild a collapsed region of the target; classify mixed sources."""

from typing import Any

from torch import Tensor

from pointdg.methods.pretext import PretextAdaptation, Task, reconstruction
from pointdg.models.point_head import PointHead
from pointdg.transforms.cells import random_region, scattered
from pointdg.transforms.mixing import point_mixup

_LEAST_SHARE = 40 / 1024
_VARIANCE = 0.001


class DefRec(PretextAdaptation):
    def __init__(self, classification_weight: float, reconstruction_weight: float, pcm: bool, **common: Any) -> None:
        super().__init__({"classification": classification_weight, "reconstruction": reconstruction_weight}, **common)
        self.pcm = pcm
        self.heads["reconstruction"] = PointHead(self.model.backbone, 3)

    def classification(self, points: Tensor, labels: Tensor) -> Task:
        if self.pcm:
            points, labels = point_mixup(points, self.class_shares(labels))
        return super().classification(points, labels)

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        region = random_region(target, _LEAST_SHARE)
        collapsed = scattered(target, region, _VARIANCE)
        return {"reconstruction": reconstruction(self.heads["reconstruction"], target, collapsed, region)}
