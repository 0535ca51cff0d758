"""Maximum mean discrepancy between two batches of features s and t, both (m, D)."""

import torch
from torch import Tensor

_BANDWIDTHS = (0.25, 0.5, 1.0, 2.0, 4.0)
_LABEL_DISTANCE = 0.6


def kernel_matrix(features: Tensor, labels: Tensor | None = None) -> Tensor:
    """(n, n): the sum over b in {1/4, 1/2, 1, 2, 4} of exp(-d / (b M)).

    d is the squared distance between standardised features, and M its median over distinct pairs, held constant.
    Different labels add 0.6 M to d, as appending a scaled one-hot label would.
    """
    with torch.autocast(features.device.type, enabled=False):
        features = features.float()
        standard = (features - features.mean(0)) * torch.rsqrt(features.var(0, correction=0) + 1e-8)
        norms = standard.square().sum(1)
        distances = (norms[:, None] + norms - 2 * standard @ standard.T).clamp(min=0)
        rows, columns = torch.triu_indices(len(features), len(features), 1, device=features.device)
        distances = distances / distances.detach()[rows, columns].median().clamp(min=1e-3)
        if labels is not None:
            distances = distances + _LABEL_DISTANCE * (labels[:, None] != labels)
        return torch.stack([torch.exp(-distances / bandwidth) for bandwidth in _BANDWIDTHS]).sum(0)


def _discrepancy(kernel: Tensor, s_weights: Tensor, t_weights: Tensor) -> Tensor:
    """The squared distance between two weighted empirical measures; 0 if they are empty."""
    signed = torch.cat([s_weights / s_weights.sum().clamp(min=1e-12), -t_weights / t_weights.sum().clamp(min=1e-12)])
    return (signed[:, None] * signed * kernel).sum()


def mmd(s: Tensor, t: Tensor, weights: Tensor | None = None, labels: Tensor | None = None) -> Tensor:
    """sum_ij w_i w_j [k(s_i, s_j) + k(t_i, t_j) - 2 k(s_i, t_j)] / m^2, for weights w (m) of mean 1."""
    if weights is None:
        weights = torch.ones(len(s), device=s.device)
    return _discrepancy(kernel_matrix(torch.cat([s, t]), labels), weights, weights)


def soft_mmd(s: Tensor, t: Tensor, s_labels: Tensor, t_labels: Tensor, weights: Tensor | None = None) -> Tensor:
    """`mmd` with the labels as part of the features."""
    return mmd(s, t, weights, torch.cat([s_labels, t_labels]))


def hard_mmd(s: Tensor, t: Tensor, s_labels: Tensor, t_labels: Tensor) -> Tensor:
    """`mmd` over the positions where both batches have the same label."""
    return mmd(s, t, (s_labels == t_labels).float())


def max_hard_mmd(s: Tensor, t: Tensor, s_labels: Tensor, t_labels: Tensor) -> Tensor:
    """`mmd` over as many objects of each class as both batches have."""

    def matched(labels: Tensor, others: Tensor) -> Tensor:
        rank_in_class = (labels[:, None] == labels).tril().sum(1)
        return (rank_in_class <= (labels[:, None] == others).sum(1)).float()

    return _discrepancy(kernel_matrix(torch.cat([s, t])), matched(s_labels, t_labels), matched(t_labels, s_labels))
