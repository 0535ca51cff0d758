"""SUG's class weights and sample weights. None records a gradient."""

from torch import Tensor

_PROBABILITY_FLOOR = 1e-6
_DISTANCE_OFFSET = 0.25


def class_weights(counts: Tensor, power: float) -> Tensor:
    """(C): m_c^-q / sum_j m_j^-q for counts m (SUG's Eq. 4), and 0 for a class with no objects."""
    weights = counts.float().pow(-power).where(counts > 0, 0)
    return weights / weights.sum()


def symmetric_kl(logits_a: Tensor, logits_b: Tensor) -> Tensor:
    """(m): (KL(a || b) + KL(b || a)) / 2 for each pair of rows of logits (m, C) (SUG's Eq. 8)."""
    a, b = (logits.detach().float().softmax(1).clamp(min=_PROBABILITY_FLOOR) for logits in (logits_a, logits_b))
    return ((a - b) * (a.log() - b.log())).sum(1) / 2


def inverse_distance_weights(distances: Tensor) -> Tensor:
    """(m): 1 / (d + mean(d) / 4), scaled to mean 1 (SUG's Eq. 6). The offset keeps every weight below 5."""
    weights = 1 / (distances + _DISTANCE_OFFSET * distances.mean() + 1e-12)
    return (weights / weights.mean()).detach()
