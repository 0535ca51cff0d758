"""A head that answers for each of some places in a cloud, on any backbone."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Encoding, Level
from pointdg.backbones.layers import Linear
from pointdg.models.head import Head


class PointHead(nn.Module):
    """From an encoding and places (B, Q, 3) to (B, Q, outputs). The defaults are those of DefRec's head.

    It sees a place's coordinates and the pooled features. If `local`, it also sees each stage's features at the
    nearest of that stage's points, since a backbone may reorder its points, drop some, or have others.
    """

    def __init__(
        self,
        backbone: Backbone,
        outputs: int,
        widths: Sequence[int] = (256, 256, 128),
        dropout: Sequence[float] = (0.5, 0.5, 0.0),
        local: bool = True,
    ) -> None:
        super().__init__()
        self.local = local
        # Two parts of one layer, so that the pooled features are multiplied once a cloud.
        self.of_cloud = Linear(backbone.width, widths[0], bias=False)
        self.of_place = Linear(3 + local * sum(backbone.stage_widths), widths[0], bias=False)
        self.rest = nn.Sequential(
            *(nn.BatchNorm1d(widths[0]), nn.ReLU(), nn.Dropout(dropout[0])),
            Head(widths[0], outputs, widths[1:], dropout[1:], slope=0.0),
        )

    def forward(self, encoding: Encoding, places: Tensor) -> Tensor:
        nearby = [_features_at(places, level) for level in encoding.levels] if self.local else []
        hidden = self.of_place(torch.cat([places, *nearby], 2)) + self.of_cloud(encoding.pooled)
        return self.rest(hidden.flatten(0, 1)).unflatten(0, places.shape[:2])


def _features_at(places: Tensor, level: Level) -> Tensor:
    # In bfloat16 a point could not be told from its neighbours.
    with torch.autocast(places.device.type, enabled=False):
        return ops.gather_features(level.features, ops.nearest(places, level.positions, 1)[..., 0])
