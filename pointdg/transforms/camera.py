"""Depth images (B, R, R) of clouds in the unit ball. A pixel that sees nothing is infinitely deep."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg import ops
from pointdg.transforms.pose import rotation
from pointdg.transforms.sampling import for_some

_USUAL_POINTS = 1024
_LEAST_RESOLUTION = 8


class Camera(NamedTuple):
    """Pinhole cameras that look at the origin. The unit ball just fills the image, which spans -1 to 1."""

    axes: Tensor  # (B, 3, 3), with the columns right, ahead and up
    distance: Tensor  # (B, 1)

    @classmethod
    def at(cls, azimuth: Tensor, elevation: Tensor, distance: Tensor) -> "Camera":
        return cls(rotation(azimuth, 2) @ rotation(elevation, 0), distance[:, None])

    @property
    def focal_length(self) -> Tensor:
        return (self.distance.square() - 1).sqrt()

    def project(self, points: Tensor, resolution: int) -> tuple[Tensor, Tensor]:
        """Each point's pixel and depth, (B, N)."""
        right, depth, up = (self.axes.mT @ points.mT).unbind(1)
        zoom = self.focal_length * (resolution / 2) / depth.add_(self.distance)
        column, row = (side.mul_(zoom).add_(resolution / 2).clamp_(0, resolution - 1).floor_() for side in (right, up))
        return column.add_(row, alpha=resolution).long(), depth

    def render(self, points: Tensor, resolution: int) -> Tensor:
        return depth_image(*self.project(points, resolution), resolution)

    def along(self, direction: Tensor, depth: Tensor) -> Tensor:
        """How far in a direction (B, 3) the surface at each pixel of depth images lies."""
        right, ahead, up = (direction[:, None] @ self.axes).mT[..., None].unbind(1)
        slopes = pixel_centres(depth) / self.focal_length[..., None]
        return (right * slopes + ahead + up * slopes.mT).mul_(depth).sub_(ahead * self.distance[..., None])

    def unproject(self, across: Tensor, upward: Tensor, depth: Tensor) -> Tensor:
        """(B, n, 3): the points at image coordinates and depths (B, n)."""
        spread = depth / self.focal_length
        return torch.stack([across * spread, depth - self.distance, upward * spread], -1) @ self.axes.mT


def resolution_for(points: Tensor, usual: int) -> int:
    """As many points a pixel at any point count, or sparse surfaces would be seen through."""
    return max(_LEAST_RESOLUTION, round(usual * math.sqrt(points.shape[1] / _USUAL_POINTS)))


def depth_image(pixel: Tensor, depth: Tensor, resolution: int) -> Tensor:
    return ops.z_buffer(pixel, depth, resolution**2).unflatten(1, (resolution, resolution))


def pixel_centres(images: Tensor) -> Tensor:
    """(R): along either axis."""
    resolution = images.shape[-1]
    return (torch.arange(resolution, device=images.device) + 0.5) * 2 / resolution - 1


def close_gaps(depth: Tensor, wide: Tensor | None = None) -> Tensor:
    """Morphological closing: fills the gaps between a surface's points, and keeps its outline and slope.

    It is over 3 x 3 pixels, and over 5 x 5 in the images that `wide` (B) marks.
    """
    spread = ops.window_max(-depth).neg_()
    return ops.window_max(spread if wide is None else for_some(wide, close_gaps, spread, spread))


def window_sum(images: Tensor) -> Tensor:
    """Over 3 x 3 pixels."""
    padded = F.pad(images, (1, 1, 1, 1))
    rows = padded[:, :-2] + padded[:, 1:-1] + padded[:, 2:]
    return rows[..., :-2] + rows[..., 1:-1] + rows[..., 2:]
