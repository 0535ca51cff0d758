"""A whole augmentation: corruption, pose, jitter."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from pointdg.transforms.corruptions import Corruption
from pointdg.transforms.pose import Affine, Pose
from pointdg.transforms.sampling import shuffled


class Views(NamedTuple):
    """Augmented points, with the same points before posing and the pose that took them there."""

    points: Tensor
    unposed: Tensor
    pose: Affine


class Augment(nn.Module):
    """Maps clouds (B, N, 3) to augmented ones.

    Args:
        pose: Drawn for each cloud.
        corruption: Applied first, if given.
        jitter: The deviation of the noise that is added last, clipped at five times that.

    Example:
        Augment(Pose(scale=(0.8, 1.25)), jitter=0.01)(clouds)
    """

    def __init__(self, pose: Pose, corruption: Corruption | None = None, jitter: float = 0.0) -> None:
        super().__init__()
        self.pose = pose
        self.corruption = corruption
        self.jitter = jitter

    def views(self, points: Tensor, tasks: Tensor | None = None, size: int | None = None) -> Views:
        """`tasks` (B) picks each cloud's corruption; by default each draws its own. `size` thins denser clouds."""
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            points = self._corrupted(points, tasks, size or points.shape[1])
            pose = self.pose.sample(points)
            return Views(pose(points).add_(torch.randn_like(points).clamp_(-5, 5), alpha=self.jitter), points, pose)

    def _corrupted(self, points: Tensor, tasks: Tensor | None, size: int) -> Tensor:
        dense = size < points.shape[1]
        points = shuffled(points) if dense else points
        if self.corruption is None:
            return points[:, :size]
        tasks = self.corruption.draw_tasks(points) if tasks is None else tasks
        return self.corruption.from_dense(points, tasks, size) if dense else self.corruption(points, tasks)

    def forward(self, points: Tensor, tasks: Tensor | None = None) -> Tensor:
        return self.views(points, tasks).points
