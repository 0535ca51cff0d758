"""RS (Sauder and Sievers, NeurIPS 2019): the target's cells are rearranged, and each point tells where it was.

No code is public, so the head and the weight are our reading.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.backbones.base import Encoding
from pointdg.methods.pretext import PretextAdaptation, Task, scored_points
from pointdg.models.point_head import PointHead
from pointdg.transforms.cells import CELLS, cells_of, rearranged


class RS(PretextAdaptation):
    def __init__(self, jigsaw_weight: float, **common: Any) -> None:
        super().__init__({"classification": 1.0, "jigsaw": jigsaw_weight}, **common)
        self.heads["jigsaw"] = PointHead(self.model.backbone, CELLS)

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        jigsaw = rearranged(target)
        origins, places = scored_points(target, jigsaw, torch.ones_like(target[..., 0]))

        def loss(encoding: Encoding) -> Tensor:
            guesses = self.heads["jigsaw"](encoding, places)
            return F.cross_entropy(guesses.flatten(0, 1).float(), cells_of(origins).flatten())

        return {"jigsaw": Task(jigsaw, loss)}
