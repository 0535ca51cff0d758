"""Objects that are none of a model's classes, made from those that are, for it to learn to turn down."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.errors import UserError
from pointdg.transforms.pose import any_rotation
from pointdg.transforms.sampling import happens, random_directions, uniform

# The points that are enough to tell a size.
_GLANCE = 128
_KINDS_AT_ONCE = 5
# Logarithms of factors.
_WRONG_SIZE, _WRONG_PROPORTION = (0.2, 0.9), (0.3, 0.9)
# In radii of the object.
_TABLE_REACH, _NEIGHBOUR_DISTANCE = (0.6, 2.4), (0.5, 1.3)


class Decoys:
    """Turns the last `share` of a batch into decoys: of the wrong size or shape, two in one, or still on the table.

    They are whole objects, which then pass through the same sensor as the others.
    """

    def __init__(self, share: float, label: int) -> None:
        if not 0 < share <= 0.5:
            raise UserError(f"method.decoys must be above 0 and at most 0.5, not {share}.")
        self.share, self.label = share, label

    def __call__(self, points: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
        """For centred clouds (B, N, 3) whose points are in random order. It changes them in place."""
        real = len(points) - max(1, round(self.share * len(points)))
        # Each kind costs the same for one cloud as for several, so a batch gets only some.
        kinds = [_KINDS[index] for index in torch.randperm(len(_KINDS))[:_KINDS_AT_ONCE].tolist()]
        for kind, part in zip(kinds, points[real:].tensor_split(len(kinds)), strict=True):
            part.copy_(kind(part) if len(part) else part)
        return points, F.pad(labels[:real], (0, len(points) - real), value=self.label)


def _radii(points: Tensor) -> Tensor:
    return points[:, :_GLANCE].norm(dim=2, keepdim=True).amax(1, keepdim=True)


def _either_way(points: Tensor, logarithms: tuple[float, float], *shape: int) -> Tensor:
    return (uniform(points, *logarithms, *shape) * (2 * happens(points, 0.5, *shape) - 1)).exp()


def _resized(points: Tensor) -> Tensor:
    """Where the sizes of the clouds are not kept, only the stretching shows."""
    stretch = _either_way(points, _WRONG_PROPORTION, 1, 3) ** (uniform(points, 0, 1, 1, 3).argsort(2) > 0)
    return points * torch.where(happens(points, 0.4, 1, 1), _either_way(points, _WRONG_SIZE, 1, 1), stretch)


def _solid(points: Tensor) -> Tensor:
    """Boxes, cylinders, cones, balls and all between them."""
    sides = _radii(points) * (uniform(points, -2.6, 0.3, 3, 1).clamp(max=0)).exp()
    # Each face of the box gets points by its area.
    ends = (1 / sides).cumsum(1) / (1 / sides).sum(1, keepdim=True)
    place = torch.linspace(0, 1, points.shape[1], device=points.device)
    inside = uniform(points, -1, 1, 3, points.shape[1])
    box = torch.where((place <= ends) & (place >= F.pad(ends[:, :2], (0, 0, 1, 0))), inside.sign(), inside)

    def rounded(first: Tensor, second: Tensor) -> Tensor:
        roundness = uniform(points, -1, 2, 1).clamp(0, 1)
        return torch.maximum(first.abs(), second.abs()).lerp((first.square() + second.square()).sqrt(), roundness)

    solid = box / rounded(rounded(box[:, 0], box[:, 1]), box[:, 2])[:, None]
    solid[:, :2] *= 1 - (solid[:, 2:] + 1) / 2 * uniform(points, -2, 1, 1, 1).clamp(min=0)
    return (solid * sides).mT


def _turned(points: Tensor) -> Tensor:
    """What a lathe makes: three steps, each straight or tapered, with or without a bore."""
    starts, heights = uniform(points, 0.2, 1, 3), uniform(points, 0, 1, 2).sort(1).values
    outer = torch.stack([starts, starts.where(happens(points, 0.5, 3), starts.roll(-1, 1))], 2).flatten(1)
    bore = outer.amin(1, keepdim=True) * uniform(points, -0.9, 0.9, 1).clamp(min=0)
    levels = F.pad(F.pad(heights.repeat_interleave(2, 1), (2, 0)), (0, 2), value=1) - 0.5
    shape = uniform(points, -1.6, 1.6, 1).exp()
    profile = torch.stack([torch.cat([bore, outer, bore], 1) / shape.clamp(min=1), 2 * levels * shape.clamp(max=1)], 1)
    steps = profile.roll(-1, 2) - profile
    areas = (steps.norm(dim=1) * (profile[:, 0] + steps[:, 0] / 2)).cumsum(1)
    edges = torch.searchsorted(areas, uniform(points, 0, 0.999, points.shape[1]) * areas[:, -1:])[:, None].expand(
        -1, 2, -1
    )
    radius, height = (
        profile.gather(2, edges) + steps.gather(2, edges) * torch.rand_like(points[:, None, :, 0])
    ).unbind(1)
    angle = torch.rand_like(radius) * 2 * torch.pi
    return (
        torch.stack([radius * angle.cos(), radius * angle.sin(), height], 2)
        * _radii(points)
        * uniform(points, 0.6, 1.1, 1, 1)
    )


def _bent(points: Tensor) -> Tensor:
    """Rings and hooks: a bar of oval section along an arc."""
    arc, around = uniform(points, 0, 2 * torch.pi, 2, points.shape[1]).unbind(1)
    arc, (wide, high) = arc * uniform(points, 0.3, 1.6, 1).clamp(max=1), uniform(points, 0.06, 0.45, 2, 1).unbind(1)
    radius = 1 - wide + wide * around.cos()
    return torch.stack([radius * arc.cos(), radius * arc.sin(), high * around.sin()], 2) * _radii(points)


def _joined(points: Tensor, others: Tensor, distances: tuple[float, float]) -> Tensor:
    offset = random_directions(points)[:, None] * _radii(points) * uniform(points, *distances, 1, 1)
    return torch.cat([points[:, ::2], others[:, 1::2] + offset], 1)


def _built_up(points: Tensor) -> Tensor:
    return _joined(_solid(points), _solid(points) * 0.8, (0, 1)) * 0.9


def _touching(points: Tensor) -> Tensor:
    return _joined(points, points.roll(1, 0) @ any_rotation(points), _NEIGHBOUR_DISTANCE)


def _on_table(points: Tensor) -> Tensor:
    """Most often lying on its broad side, as far as the file's axes show that."""
    broad = points.gather(
        2, (points[:, :_GLANCE].std(1) * uniform(points, 0.6, 1.4, 3)).argsort(1, True)[:, None].expand_as(points)
    )
    lying = torch.where(
        happens(points, 0.7, 1, 1), broad * (2 * happens(points, 0.5, 1, 1) - 1), points @ any_rotation(points)
    )
    kept = lying[:, : points.shape[1] * 2 // 5]
    reach = _radii(points) * uniform(points, *_TABLE_REACH, 1, 2)
    table = (uniform(points, -1, 1, points.shape[1] - kept.shape[1], 2) + uniform(points, -0.3, 0.3, 1, 2)) * reach
    return torch.cat([kept, F.pad(table, (0, 1)) + F.pad(kept[..., 2:].amin(1, keepdim=True), (2, 0))], 1)


_KINDS = (_resized, _resized, _solid, _turned, _bent, _built_up, _built_up, _touching, _on_table, _on_table)
