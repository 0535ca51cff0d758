"""Contrastive losses on cosine similarity."""

import torch
import torch.nn.functional as F
from torch import Tensor


def info_nce(features: Tensor, groups: Tensor, temperature: float) -> Tensor:
    """The mean over anchors a and their positives p of -log(e^(z_a.z_p / T) / sum_{b != a} e^(z_a.z_b / T)).

    z are the features (n, D) at unit length. Positives share a's entry in groups (n); with none, a adds 0.

    Example:
        info_nce(torch.cat([first_views, second_views]), torch.arange(count).repeat(2), temperature=0.07)
    """
    with torch.autocast(features.device.type, enabled=False):
        unit = F.normalize(features.float(), dim=1)
        others = ~torch.eye(len(unit), dtype=torch.bool, device=unit.device)
        log_chances = (unit @ unit.T / temperature).where(others, -torch.inf).log_softmax(1)
        positives = (groups[:, None] == groups) & others
        return -(log_chances.where(positives, 0).sum(1) / positives.sum(1).clamp(min=1)).mean()


def paired_cosine(
    s: Tensor, t: Tensor, s_labels: Tensor, t_labels: Tensor, weights: Tensor | None = None, margin: float = 0.2
) -> Tensor:
    """The weighted mean over rows of s and t (m, D): 1 - cos if the labels agree, else max(0, cos - margin)."""
    cosine = F.cosine_similarity(s.float(), t.float())
    costs = torch.where(s_labels == t_labels, 1 - cosine, (cosine - margin).relu())
    return (costs if weights is None else costs * weights).mean()
