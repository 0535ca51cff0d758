"""SLT (Shen et al., CVPR 2022): in both domains, tell from the pooled features how far any place is from the surface.

Only this pretext task is public, so its weight and the second stage are our reading.
"""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg import ops
from pointdg.errors import UserError
from pointdg.methods.pretext import Task
from pointdg.methods.two_stages import TwoStages
from pointdg.models.point_head import PointHead
from pointdg.transforms.sampling import uniform

_SAME_PLACE = 0.01
_SPARSEST_SHARE = 20 / 1024


class SLT(TwoStages):
    def __init__(self, distance_weight: float, queries: int, **common: Any) -> None:
        super().__init__(weights={"classification": 1.0, "distance": distance_weight}, **common)
        if queries < 1:
            raise UserError("method.queries must be at least 1.")
        self.queries = queries
        self.heads["distance"] = PointHead(self.model.backbone, 1, (512, 256, 128), (0.0, 0.0, 0.0), local=False)

    def pretexts(self, source: Tensor, target: Tensor) -> dict[str, Task]:
        with torch.autocast(source.device.type, enabled=False):
            points = roughened(torch.cat([source, target]))
            places = uniform(points, -1, 1, self.queries, 3)
            wanted = surface_distances(places, points)
        head = self.heads["distance"]
        return {"distance": Task(points, lambda encoding: F.l1_loss(head(encoding, places).float(), wanted))}


def roughened(points: Tensor) -> Tensor:
    """Each coordinate moves by up to its point's distance from the next one that is not at the same place."""
    distances = _nearest_distances(points, points, 8)
    spacing = distances.where(distances > _SAME_PLACE, distances.amax(2, keepdim=True)).amin(2, keepdim=True)
    return points + spacing * uniform(points, -1, 1, *points.shape[1:])


def surface_distances(places: Tensor, points: Tensor) -> Tensor:
    """(B, Q, 1): to the nearest point, less half the spacing of the sparsest, so that gaps count as surface."""
    # The nearest of the four is the point itself.
    spacing = (_nearest_distances(points, points, 4).square().sum(2) / 3).sqrt()
    widest = spacing.topk(max(1, round(_SPARSEST_SHARE * points.shape[1]))).values.mean(1)
    return (_nearest_distances(places, points, 1) - widest[:, None, None] / 2).clamp(min=0)


def _nearest_distances(places: Tensor, points: Tensor, count: int) -> Tensor:
    return (ops.gather_rows(points, ops.nearest(places, points, count)) - places[:, :, None]).norm(dim=3)
