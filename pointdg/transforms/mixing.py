"""Clouds that are made of two. Labels come and go as each class's share (B, classes)."""

from typing import Any

import torch
from torch import Tensor

from pointdg import ops
from pointdg.errors import UserError
from pointdg.transforms.augment import Augment
from pointdg.transforms.sampling import happens, refill, shuffled, squared_distances, uniform


def joined(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Farthest points of both clouds, as many together as either has, and the random share (B, 1) of the first."""
    batch, size, _ = first.shape
    both, starts = torch.cat([first, second]), torch.randint(size, (2 * batch,), device=first.device)
    # However many are taken from the start of this order, they are a farthest point sample.
    first, second = ops.gather_rows(both, ops.farthest_points(both, size, starts)).chunk(2)
    count = (uniform(first, 0, 1, 1) * size).round()
    from_first = torch.arange(size, device=first.device) < count
    return shuffled(first.where(from_first[..., None], second.flip(1))), count / size


def point_mixup(points: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
    """PCM (Achituve et al., WACV 2021): each cloud `joined` with another of the batch."""
    partners = _partners(points)
    mixed, own = joined(points, points[partners])
    return mixed, shares[partners].lerp(shares, own)


class RSMix(Augment):
    """RSMix (Lee et al., CVPR 2021): a ball of a cloud gives way to a ball of another.

    Called, it is a plain `Augment`. A method then calls `mix` on its training batches, which needs their labels.

    Args:
        chance: That a cloud is mixed.
        largest_share: The most of its points that a cloud loses.
        **settings: Those of `Augment`.
    """

    def __init__(self, chance: float = 0.5, largest_share: float = 0.5, **settings: Any) -> None:
        super().__init__(**settings)
        if not (0 <= chance <= 1 and 0 <= largest_share <= 1):
            raise UserError("augment.chance and augment.largest_share must be from 0 to 1.")
        self.chance, self.largest_share = chance, largest_share

    def mix(self, points: Tensor, shares: Tensor) -> tuple[Tensor, Tensor]:
        # After shuffling, the first point is a random centre, and the first so many of a ball are a fair sample.
        points, partners, radius = shuffled(points), _partners(points), uniform(points, 0, 1, 1)
        others = shuffled(points[partners])
        lost, gained = (squared_distances(each, each[:, 0]) <= radius.square() for each in (points, others))
        ranks = lost.cumsum(1) - 1
        lost &= (ranks < int(self.largest_share * points.shape[1])) & happens(points, self.chance, 1)
        inserted = ops.gather_rows(refill(others, gained), ranks.clamp(min=0)) - others[:, :1] + points[:, :1]
        mixed = inserted.where(lost[..., None], points)
        return shuffled(mixed), shares.lerp(shares[partners], lost.to(shares.dtype).mean(1, keepdim=True))


def _partners(points: Tensor) -> Tensor:
    return uniform(points, 0, 1).argsort()
