"""Pieces of adversarial adaptation."""

from torch import Tensor


def reverse_gradient(x: Tensor, strength: float) -> Tensor:
    """x itself, with its gradient multiplied by -strength."""
    return x.detach() - strength * (x - x.detach())


def discrepancy(logits_a: Tensor, logits_b: Tensor) -> Tensor:
    """The mean over objects and classes of |softmax(a) - softmax(b)|, for logits (m, C)."""
    return (logits_a.float().softmax(1) - logits_b.float().softmax(1)).abs().mean()
