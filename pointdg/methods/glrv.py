"""GLRV (Fan et al., CVPR 2022): a global and a local task on the target, and labels that source objects vote for.

No code is public, so all but this outline is our reading.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.backbones.base import Encoding
from pointdg.data.batches import Objects
from pointdg.errors import UserError
from pointdg.methods.pretext import Task, reconstruction
from pointdg.methods.pseudo_labels import source_votes
from pointdg.methods.two_stages import TwoStages
from pointdg.models.head import Head
from pointdg.models.point_head import PointHead
from pointdg.transforms.cells import flattened, random_region
from pointdg.transforms.sampling import uniform

_STRETCH = 1.5
_LEAST_SHARE = 40 / 1024


class GLRV(TwoStages):
    keeps_pretexts = True

    def __init__(self, scale_weight: float, reconstruction_weight: float, voters: int, **common: Any) -> None:
        weights = {"classification": 1.0, "scale": scale_weight, "reconstruction": reconstruction_weight}
        super().__init__(weights=weights, **common)
        if voters < 1:
            raise UserError("method.voters must be at least 1.")
        self.voters = voters
        self.heads["scale"] = Head(self.model.backbone.width, 3, widths=[256], dropout=[0.0], slope=0.0)
        self.heads["reconstruction"] = PointHead(self.model.backbone, 3)

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        exponents, region = uniform(target, -1, 1, 3), random_region(target, _LEAST_SHARE)

        def scale_loss(encoding: Encoding) -> Tensor:
            return F.mse_loss(self.heads["scale"](encoding.pooled[:, 0]).float(), exponents)

        return {
            "scale": Task(target * _STRETCH ** exponents[:, None], scale_loss),
            "reconstruction": reconstruction(self.heads["reconstruction"], target, flattened(target, region), region),
        }

    def chances(self, source: Objects, target: Objects) -> Tensor:
        shares = self.class_shares(torch.from_numpy(source.labels))
        return source_votes(self.answers(target)[1], self.answers(source)[1], shares, self.voters)
