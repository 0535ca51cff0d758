"""A whole augmentation: corruption, pose, jitter."""

from dataclasses import replace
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

    keeps_scale = False

    def __init__(self, pose: Pose, corruption: Corruption | None = None, jitter: float = 0.0) -> None:
        super().__init__()
        self.pose = pose
        self.corruption = corruption
        self.jitter = jitter

    def keep_scale(self) -> None:
        """For clouds that have a real size: each is augmented in its own unit ball, and scaled back."""
        self.keeps_scale = True
        self.pose = replace(self.pose, renormalise=False)

    def views(self, points: Tensor, tasks: Tensor | None = None, size: int | None = None) -> Views:
        """`tasks` (B) picks each cloud's corruption; by default each draws its own. `size` thins denser clouds."""
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            if not self.keeps_scale:
                return self._views(points, tasks, size)
            # By columns, which a CPU sums several times faster.
            columns = points.mT.clone(memory_format=torch.contiguous_format)
            radii = columns.sub_(columns.mean(2, keepdim=True)).square().sum(1).amax(1).sqrt()[:, None, None]
            posed, unposed, pose = self._views(columns.div_(radii).mT, tasks, size)
            return Views(posed * radii, unposed * radii, Affine(pose.matrix, pose.shift * radii))

    def _views(self, points: Tensor, tasks: Tensor | None, size: int | None) -> Views:
        points = self._corrupted(points, tasks, size or points.shape[1])
        pose = self.pose.sample(points)
        return Views(pose(points).add_(torch.randn_like(points).clamp_(-5, 5), alpha=self.jitter), points, pose)

    def _corrupted(self, points: Tensor, tasks: Tensor | None, size: int) -> Tensor:
        dense = size < points.shape[1]
        points = shuffled(points) if dense and getattr(self.corruption, "takes_the_first", True) else points
        if self.corruption is None:
            return points[:, :size]
        tasks = self.corruption.draw_tasks(points) if tasks is None else tasks
        return self.corruption.from_dense(points, tasks, size) if dense else self.corruption(points, tasks)

    def forward(self, points: Tensor, tasks: Tensor | None = None) -> Tensor:
        return self.views(points, tasks).points
