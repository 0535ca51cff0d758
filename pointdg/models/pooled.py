"""The plain classifier: a backbone's pooled features, then a head."""

from collections.abc import Mapping
from typing import Any

from torch import Tensor, nn

from pointdg.backbones.base import Backbone
from pointdg.models.head import Head


class PooledClassifier(nn.Module):
    def __init__(self, backbone: Backbone, head: Mapping[str, Any], num_classes: int) -> None:
        super().__init__()
        self.backbone = backbone
        self.head = Head(backbone.width, num_classes, **head)

    def features(self, points: Tensor) -> Tensor:
        """(B, width): what the head sees."""
        return self.backbone(points).pooled[:, 0]

    def forward(self, points: Tensor) -> Tensor:
        return self.head(self.features(points))
