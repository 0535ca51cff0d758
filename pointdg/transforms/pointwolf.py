"""PointWOLF (Kim et al., ICCV 2021): a smooth blend of random affine maps, each around an anchor of its own."""

import math

import torch
from torch import Tensor

from pointdg import ops
from pointdg.errors import UserError
from pointdg.transforms.corruptions import Corruption
from pointdg.transforms.pose import euler_rotation, normalise
from pointdg.transforms.sampling import happens, uniform


class PointWOLF(Corruption):
    """Task 1, which every cloud draws, bends it and normalises it again. An anchor does each of its three by chance.

    Args:
        anchors: Farthest points of the cloud.
        reach: The deviation of the Gaussian by which an anchor's weight falls off.
        degrees: The most that an anchor turns about each axis.
        stretch: The most that it stretches along an axis.
        shift: The most that it shifts along an axis.
    """

    num_tasks = 2

    def __init__(self, anchors: int, reach: float, degrees: float, stretch: float, shift: float) -> None:
        super().__init__()
        if anchors < 1 or stretch < 1 or reach <= 0:
            raise UserError("augment.corruption.anchors and .stretch must be at least 1, and .reach above 0.")
        self.anchors, self.reach, self.degrees, self.stretch, self.shift = anchors, reach, degrees, stretch, shift

    def draw_tasks(self, points: Tensor) -> Tensor:
        return torch.ones(len(points), dtype=torch.long, device=points.device)

    def forward(self, points: Tensor, tasks: Tensor) -> Tensor:
        first = torch.randint(points.shape[1], (len(points),), device=points.device)
        anchors = ops.gather_rows(points, ops.farthest_points(points, self.anchors, first))
        matrices, shifts = (each.unflatten(0, anchors.shape[:2]) for each in self._maps(anchors.flatten(0, 1)))
        seen = _some_axes(points)[:, None]
        weights = (ops.square_distances(anchors * seen, points * seen) / (-2 * self.reach**2)).softmax(1)
        moved = (points[:, None] - anchors[:, :, None]) @ matrices + (anchors + shifts)[:, :, None]
        return normalise((weights[..., None] * moved).sum(1)).where(tasks[:, None, None] == 1, points)

    def _maps(self, anchors: Tensor) -> tuple[Tensor, Tensor]:
        """A matrix (n, 3, 3) and a shift (n, 3) for each of the anchors (n, 3)."""
        turns, stretches, shifts = happens(anchors, 0.5, 3, 1).unbind(1)
        axes = _some_axes(anchors)
        turn = euler_rotation(uniform(anchors, -1, 1, 3) * math.radians(self.degrees) * turns)
        factors = 1 + uniform(anchors, 0, self.stretch - 1, 3) * stretches * axes
        return turn * factors[:, None], uniform(anchors, -1, 1, 3) * self.shift * shifts * axes


def _some_axes(like: Tensor) -> Tensor:
    """(B, 3): marks one of the seven sets of axes that are not empty."""
    return torch.randint(1, 8, (len(like), 1), device=like.device) >> torch.arange(3, device=like.device) & 1
