"""PointDAN (Qin et al., NeurIPS 2019): adaptation to an unlabelled target, or between the source's sub-domains."""

import math
from itertools import combinations
from typing import Any, cast

import torch
from pytorch_lightning.core.optimizer import LightningOptimizer
from torch import Tensor, nn

from pointdg.backbones.layers import Linear
from pointdg.data.batches import Batch
from pointdg.errors import UserError
from pointdg.losses.adversarial import discrepancy, reverse_gradient
from pointdg.losses.mmd import mmd, soft_mmd
from pointdg.methods.base import Method
from pointdg.models.nodes import NODE_WIDTH, NodeClassifier


class NodeAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Sequential(Linear(width, width // 8), nn.ReLU(), Linear(width // 8, width), nn.Sigmoid())
        self.norm = nn.BatchNorm1d(width)

    def forward(self, nodes: Tensor) -> Tensor:
        return self.norm(nodes + self.gate(nodes) * nodes)


class PointDAN(Method):
    uses_subdomains = True
    uses_target = True
    aligns = True
    model: NodeClassifier

    def __init__(self, classification_weight: float, head_lr_scale: float, **common: Any) -> None:
        super().__init__(**common)
        if self.scheduler_settings.keys() - {"interval"}:
            raise UserError("method=pointdan steps its own schedules, which can have no monitor or frequency.")
        self.automatic_optimization = False
        self.classification_weight = classification_weight
        self.head_lr_scale = head_lr_scale
        width = self.model.nodes.count * NODE_WIDTH
        self.attention = nn.ModuleList(NodeAttention(width) for _ in range(self.num_groups))

    @property
    def needs_one_label(self) -> bool:
        return not self.adapting

    def losses(self, batch: Batch) -> dict[str, Tensor]:
        """The first update: both heads classify, and disagree beyond the first group as the encoder resists."""
        features = self.model.features(batch.points)
        size = len(features) // self.num_groups
        labelled = size if self.adapting else len(features)
        strength = math.sin(math.pi * (self.current_epoch + 1) / (2 * self.epochs))
        # One pass for both uses, so that the heads' norms see one batch.
        both = torch.cat([features[:labelled], reverse_gradient(features[size:], strength)])
        first, second = self.model.head(both), self.model.second_head(both)
        labels = batch.labels[:labelled]
        classification = self.cross_entropy(first[:labelled], labels) + self.cross_entropy(second[:labelled], labels)
        disagreement = discrepancy(first[labelled:], second[labelled:])
        loss = self.classification_weight * classification - disagreement
        return {"loss": loss, "classification": classification, "discrepancy": disagreement}

    def alignment(self, batch: Batch) -> Tensor:
        """The second update: MMD between the groups' attended nodes, soft where both have labels."""
        nodes = self.model.node_features(batch.points).chunk(self.num_groups)
        attended = torch.cat([attend(group) for attend, group in zip(self.attention, nodes, strict=True)])
        groups = zip(self.blocks(attended), self.blocks(batch.labels), strict=True)
        terms = [
            mmd(s, t) if self.adapting else soft_mmd(s, t, s_labels, t_labels)
            for (s, s_labels), (t, t_labels) in combinations(groups, 2)
        ]
        return torch.stack(terms).mean()

    def training_step(self, batch: Batch, batch_idx: int = 0) -> None:
        classifying, aligning = cast(list[LightningOptimizer], self.optimizers())
        self.zero_grad()
        batch = self.as_batch(batch)
        losses = self.losses(batch)
        self.manual_backward(losses["loss"])
        classifying.step()
        classifying.zero_grad()  # The offsets keep their gradient for the second update.
        torch.clear_autocast_cache()
        alignment = self.alignment(batch)
        self.manual_backward(alignment)
        aligning.step()
        self.log_losses({**losses, "alignment": alignment})
        self.step_schedulers(batch_idx)

    def configure_optimizers(self) -> Any:
        model = self.model
        encoder = [*model.backbone.parameters(), *model.nodes.describe.parameters(), *model.nodes.merge.parameters()]
        heads = {"params": [*model.head.parameters(), *model.second_head.parameters()], "lr_scale": self.head_lr_scale}
        aligned = [*encoder, model.nodes.offset.weight, *self.attention.parameters()]
        return [self.optimization([{"params": encoder}, heads]), self.optimization(aligned)]
