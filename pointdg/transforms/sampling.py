"""Random numbers on a batch's device, and the way back to a fixed point count."""

from collections.abc import Callable

import torch
from torch import Tensor

from pointdg import ops


def uniform(like: Tensor, low: float, high: float, *shape: int) -> Tensor:
    """(B, *shape), for the B clouds of `like`."""
    return like.new_empty(len(like), *shape).uniform_(low, high)


def happens(like: Tensor, chance: float, *shape: int) -> Tensor:
    """(B, *shape), each true with this chance."""
    return uniform(like, 0, 1, *shape) < chance


def for_some(chosen: Tensor, work: Callable[[Tensor], Tensor], inputs: Tensor, others: Tensor) -> Tensor:
    """`work(inputs)` in the rows that `chosen` (B) marks, and `others` in the rest.

    A GPU works on all, since picking them out would make the host wait for it.
    """
    if not inputs.is_cpu:
        return torch.where(chosen.view(-1, *[1] * (others.ndim - 1)), work(inputs), others)
    rows = chosen.nonzero()[:, 0]
    if len(rows) == len(inputs):
        return work(inputs)
    return others.index_copy(0, rows, work(inputs.index_select(0, rows))) if len(rows) else others


def draw_categories(chances: Tensor, count: int) -> Tensor:
    """`count` independent draws. `multinomial` would make a GPU wait for the host."""
    return (chances / chances.new_empty(count, len(chances)).exponential_()).argmax(1)


def random_directions(like: Tensor) -> Tensor:
    return torch.nn.functional.normalize(like.new_empty(len(like), 3).normal_(), dim=1)


def squared_distances(points: Tensor, centre: Tensor) -> Tensor:
    """(B, N), to one centre (B, 3) for each cloud."""
    x, y, z = (points - centre[:, None]).square().unbind(-1)
    return x + y + z


def shuffled(points: Tensor) -> Tensor:
    """So that the first points of each cloud are a fair sample of it."""
    return points.index_select(1, torch.randperm(points.shape[1], device=points.device))


def refill(points: Tensor, keep: Tensor, count: int | None = None) -> Tensor:
    """The first `count` (or N) points that keep (B, N) marks, repeated evenly. If it marks none, those of all."""
    size = points.shape[1]
    keep = keep | ~keep.any(1, keepdim=True)
    ranks = keep.cumsum(1)
    everyone = torch.arange(size, device=points.device).expand_as(keep)
    survivors = ranks.new_zeros(len(points), size + 1).scatter_(1, ranks * keep, everyone)
    return ops.gather_rows(points, survivors.gather(1, everyone[:, :count] % ranks[:, -1:] + 1))
