"""PDG's classifier (Wei et al., NeurIPS 2022): parts, expressed in learned templates, weighted by a score."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone
from pointdg.errors import require_choice
from pointdg.models.head import Head
from pointdg.models.pooled import PooledClassifier

_SINKHORN_STEPS = 10


class Parts(NamedTuple):
    members: Tensor  # (B, M, N), a mask of the input points
    features: Tensor  # (B, M, width), in terms of the templates
    logits: Tensor  # (B, M, C)
    scores: Tensor  # (B, M)
    shape: Tensor  # (B, width)


def transport_plan(similarity: Tensor) -> Tensor:
    """Sinkhorn between each cloud's parts and the templates, with uniform marginals and rows that sum to 1."""
    for _ in range(_SINKHORN_STEPS):
        similarity = similarity.log_softmax(2).log_softmax(1)
    return similarity.softmax(2)


class PartClassifier(PooledClassifier):
    def __init__(
        self,
        backbone: Backbone,
        head: Mapping[str, Any],
        num_classes: int,
        parts: int = 8,
        part_size: int = 512,
        templates: int = 384,
        template_std: float = 0.3,
        alignment: str = "attention",
        aggregation: str = "weighted",
        score: str = "sigmoid",
    ) -> None:
        require_choice("model.alignment", alignment, ["attention", "transport"])
        require_choice("model.aggregation", aggregation, ["weighted", "max", "mean"])
        require_choice("model.score", score, ["sigmoid", "probability"])
        super().__init__(backbone, head, num_classes)
        self.scorer = Head(backbone.width, num_classes, **head)
        self.templates = nn.Parameter(template_std * torch.randn(templates, backbone.width))
        self.num_parts, self.part_size = parts, part_size
        self.alignment, self.aggregation, self.score = alignment, aggregation, score

    def centres(self, points: Tensor, first: Tensor | None = None) -> Tensor:
        return ops.gather_rows(points, ops.farthest_points(points, self.num_parts, first))

    def parts(self, points: Tensor, centres: Tensor | None = None) -> Parts:
        # Beyond half of a cloud, parts would differ little from the whole.
        size = max(1, min(self.part_size, points.shape[1] // 2))
        members = ops.nearest_mask(self.centres(points) if centres is None else centres, points, size)
        features = self._in_templates(self.backbone(points, members).pooled)
        logits = self.scorer(features.flatten(0, 1)).unflatten(0, (-1, self.num_parts))
        scores = (logits.sigmoid() if self.score == "sigmoid" else logits.softmax(2)).amax(2)
        weighted = features * scores[..., None] if self.aggregation == "weighted" else features
        shape = weighted.mean(1) if self.aggregation == "mean" else weighted.max(1).values
        return Parts(members, features, logits, scores, shape)

    def _in_templates(self, pooled: Tensor) -> Tensor:
        # Early on the mixtures differ by less than bfloat16 resolves.
        with torch.autocast(pooled.device.type, enabled=False):
            similarity = ops.linear(pooled, self.templates) / math.sqrt(pooled.shape[-1])
            mixture = similarity.softmax(2) if self.alignment == "attention" else transport_plan(similarity)
            return ops.linear(mixture, self.templates.T)

    def features(self, points: Tensor) -> Tensor:
        return self.parts(points).shape
