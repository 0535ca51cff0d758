"""Point-to-point ICP of one anchor onto a batch of shapes."""

import torch
from torch import Tensor

from pointdg import ops


def _matches(moving: Tensor, shapes: Tensor, radius: float) -> tuple[Tensor, Tensor]:
    partners = ops.gather_rows(shapes, ops.nearest(moving, shapes, 1)[..., 0])
    return partners, torch.linalg.vector_norm(partners - moving, dim=-1) <= radius


def unmatched_share(anchor: Tensor, shapes: Tensor, radius: float = 0.15, iterations: int = 30) -> Tensor:
    """(B): the share of the anchor's points (n, 3) with none of a shape's (B, N, 3) near, once registered."""
    moving = anchor.expand(len(shapes), -1, -1)
    for _ in range(iterations):
        partners, matched = _matches(moving, shapes, radius)
        weights = (matched / matched.sum(1, keepdim=True).clamp(min=1))[:, None]
        source, destination = weights @ moving, weights @ partners
        u, _, vh = torch.linalg.svd(((moving - source).mT * weights) @ (partners - destination))
        u[..., 2] *= torch.linalg.det(u @ vh)[:, None]  # A rotation, never a reflection.
        moving = torch.where(matched.any(1)[:, None, None], (moving - source) @ (u @ vh) + destination, moving)
    return 1 - _matches(moving, shapes, radius)[1].float().mean(1)
