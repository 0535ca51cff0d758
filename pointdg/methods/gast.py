"""GAST (Zou et al., ICCV 2021): in both domains, tell how a cloud was turned and where it was distorted."""

import math
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.backbones.base import Encoding
from pointdg.backbones.layers import Linear
from pointdg.methods.pretext import Task
from pointdg.methods.two_stages import TwoStages
from pointdg.transforms.cells import CELLS, random_region, scattered
from pointdg.transforms.mixing import joined
from pointdg.transforms.pose import Affine, rotation

_TURNS = 4
_LEAST_SHARE = 20 / 1024
_VARIANCE = 0.1


class GAST(TwoStages):
    def __init__(
        self, classification_weight: float, rotation_weight: float, location_weight: float, **common: Any
    ) -> None:
        weights = {"classification": classification_weight, "rotation": rotation_weight, "location": location_weight}
        super().__init__(weights=weights, **common)
        self.heads["rotation"] = Linear(self.model.backbone.width, 2 * _TURNS)
        self.heads["location"] = Linear(self.model.backbone.width, CELLS)

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        both = torch.cat([source, target])
        return {"rotation": self._rotation(both), "location": self._location(both)}

    def _rotation(self, points: Tensor) -> Task:
        """A sample of the cloud is turned about x, and another about y."""
        turns, unshifted = torch.randint(_TURNS, (len(points), 2), device=points.device), points.new_zeros(1, 1, 3)
        turned = (Affine(rotation(turns[:, axis] * (2 * math.pi / _TURNS), axis), unshifted) for axis in (0, 1))
        mixed, share = joined(*(turn(points) for turn in turned))

        def loss(encoding: Encoding) -> Tensor:
            guesses = self.heads["rotation"](encoding.pooled[:, 0]).unflatten(1, (_TURNS, 2))
            about_x, about_y = F.cross_entropy(guesses.float(), turns, reduction="none").chunk(2, 1)
            return about_y.lerp(about_x, share).mean()

        return Task(mixed, loss)

    def _location(self, points: Tensor) -> Task:
        region = random_region(points, _LEAST_SHARE)

        def loss(encoding: Encoding) -> Tensor:
            return F.cross_entropy(self.heads["location"](encoding.pooled[:, 0]).float(), region.cell[:, 0])

        return Task(scattered(points, region, _VARIANCE), loss)
