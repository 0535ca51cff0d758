"""Random similarity and affine maps."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from pointdg.errors import require_choice
from pointdg.transforms.sampling import happens, squared_distances, uniform


class Affine(NamedTuple):
    """One map for each cloud: points @ matrix (B, 3, 3) + shift (B, 1, 3)."""

    matrix: Tensor
    shift: Tensor

    def __call__(self, points: Tensor) -> Tensor:
        with torch.autocast(points.device.type, enabled=False):
            return torch.baddbmm(self.shift, points, self.matrix)


def rotation(angles: Tensor, axis: int) -> Tensor:
    """(B, 3, 3): turns row vectors about an axis, anticlockwise by angles (B)."""
    first, second = (axis + 1) % 3, (axis + 2) % 3
    matrix = torch.eye(3, dtype=angles.dtype, device=angles.device).repeat(len(angles), 1, 1)
    matrix[:, first, first] = matrix[:, second, second] = angles.cos()
    matrix[:, first, second] = angles.sin()
    matrix[:, second, first] = -angles.sin()
    return matrix


def euler_rotation(angles: Tensor) -> Tensor:
    """About x, then y, then z, by angles (B, 3)."""
    return rotation(angles[:, 0], 0) @ rotation(angles[:, 1], 1) @ rotation(angles[:, 2], 2)


def any_rotation(like: Tensor) -> Tensor:
    """(B, 3, 3): every orientation equally likely."""
    turns, height = uniform(like, 0, 2 * math.pi, 2), uniform(like, -1, 1)
    return rotation(turns[:, 0], 2) @ rotation(height.acos(), 0) @ rotation(turns[:, 1], 2)


def normalising(points: Tensor, matrix: Tensor | None = None) -> Affine:
    """The map that applies `matrix`, then moves the centroid to 0 and the farthest point to distance 1."""
    if matrix is None:
        matrix = torch.eye(3, dtype=points.dtype, device=points.device).expand(len(points), 3, 3)
    else:
        points = points @ matrix
    centre = points.mean(1)
    radius = squared_distances(points, centre).amax(1).sqrt().clamp(min=1e-12)[:, None, None]
    return Affine(matrix / radius, -centre[:, None] / radius)


def normalise(points: Tensor) -> Tensor:
    """Clouds (B, N, 3), each with its centroid at 0 and its farthest point at distance 1."""
    return normalising(points)(points)


@dataclass
class Pose:
    """A random map for each cloud, made of these steps in order.

    Args:
        stretch: Each axis by up to this factor either way.
        mirror: Whether to flip x in half of the clouds.
        renormalise: Whether to normalise again after that.
        scale: The least and the greatest factor.
        turn: Whether to turn by any angle about `axis`.
        tilt: The deviation of a small turn about each axis, in radians.
        shift: The most that is added to all coordinates.

    Example:
        Pose(scale=(0.8, 1.25), tilt=0.06).sample(clouds)(clouds)
    """

    stretch: float = 1.0
    mirror: bool = False
    renormalise: bool = False
    scale: Sequence[float] = (1.0, 1.0)
    turn: bool = True
    tilt: float = 0.0
    shift: float = 0.0
    axis: str | None = "z"

    def __post_init__(self) -> None:
        require_choice("augment.pose.axis", self.axis or "z", "xyz")

    def sample(self, points: Tensor) -> Affine:
        axes = self.stretch ** uniform(points, -1, 1, 3)
        if self.mirror:
            axes[:, 0] *= 2.0 * happens(points, 0.5) - 1
        shape = Affine(axes.diag_embed(), points.new_zeros(len(points), 1, 3))
        if self.renormalise:
            shape = normalising(points, shape.matrix)
        turn = rotation(uniform(points, 0, 2 * math.pi * self.turn), "xyz".index(self.axis or "z"))
        tilt = euler_rotation(torch.randn_like(axes).clamp(-3, 3) * self.tilt)
        matrix = uniform(points, self.scale[0], self.scale[1], 1, 1) * turn @ tilt
        return Affine(shape.matrix @ matrix, shape.shift @ matrix + uniform(points, -self.shift, self.shift, 1, 1))
