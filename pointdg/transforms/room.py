"""An object as it is cut out of a room's fused reconstruction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.errors import UserError
from pointdg.transforms.camera import Camera, close_gaps, depth_image, resolution_for
from pointdg.transforms.sampling import for_some, happens, uniform

_RESOLUTION = 20
_DISTANCE = (3.0, 5.0)
# How far behind the nearest surface in its pixel a point is still seen.
_TOLERANCE = 0.1
_WAVES, _WAVE_NUMBER = 6, 2.5
# In deviations of the waves' sum: from a fifteenth of the surface to two fifths is lost.
_HOLE_LEVELS = (-1.5, -0.2)
_SURROUNDINGS_REACH = 1.3


@dataclass
class RoomScan:
    """Someone walks part of the way around the object. Its inside, its underside and often its back stay unseen.

    Args:
        chance: That only what the cameras see is kept.
        cameras: The least and the most that there are. The most go all the way around.
        elevation: Their lowest and highest angle above the horizon, in degrees.
        hole_chance: That patches of the surface are missing.
        surroundings_chance: That some of the floor and of a wall came along.
        surroundings: The greatest share of the points that those take.
    """

    chance: float
    cameras: Sequence[int]
    elevation: Sequence[float]
    hole_chance: float
    surroundings_chance: float
    surroundings: float

    def __post_init__(self) -> None:
        if len(self.cameras) != 2 or not 1 <= self.cameras[0] <= self.cameras[1]:
            raise UserError(f"room.cameras is the least and the most, from 1 on, not {self.cameras}.")

    def __call__(self, points: Tensor) -> tuple[Tensor, Tensor]:
        """The points (B, N, 3), some moved to the surroundings, and a mask (B, N) of those that are recorded."""
        everything, surrounded = (
            torch.ones_like(points[..., 0], dtype=torch.bool),
            happens(points, self.surroundings_chance),
        )
        kept = for_some(happens(points, self.chance), self._seen, points, everything)
        kept = kept & for_some(happens(points, self.hole_chance), self._whole, points, everything)
        share = uniform(points, 0, self.surroundings, 1) * surrounded[:, None]
        around = torch.rand_like(points[..., 0]) < share * kept.float().mean(1, keepdim=True)
        return torch.where(
            around[..., None], for_some(surrounded, _floor_and_wall, points, points), points
        ), kept | around

    def _seen(self, points: Tensor) -> Tensor:
        (least, most), resolution = self.cameras, resolution_for(points, _RESOLUTION)
        stops = torch.arange(most, device=points.device)
        azimuth = uniform(points, 0, 2 * math.pi, 1) + stops * (2 * math.pi / most)
        (lowest, highest), distance = self.elevation, uniform(points, *_DISTANCE, most)
        elevation = uniform(points, math.radians(lowest), math.radians(highest), most)
        camera = Camera.at(azimuth.flatten(), elevation.flatten(), distance.flatten())
        pixel, depth = camera.project(points[:, None].expand(-1, most, -1, -1).flatten(0, 1), resolution)
        nearest = close_gaps(depth_image(pixel, depth, resolution)).flatten(1).gather(1, pixel)
        used = stops < torch.randint(least, most + 1, (len(points), 1), device=points.device)
        return ((depth < nearest + _TOLERANCE).unflatten(0, (-1, most)) & used[..., None]).any(1)

    def _whole(self, points: Tensor) -> Tensor:
        """Where a smooth random field is high."""
        directions = points.new_empty(len(points), 3, _WAVES).normal_(std=_WAVE_NUMBER)
        field = (points @ directions + uniform(points, 0, 2 * math.pi, 1, _WAVES)).sin().sum(2)
        return field / math.sqrt(_WAVES / 2) > uniform(points, *_HOLE_LEVELS, 1)


def _floor_and_wall(points: Tensor) -> Tensor:
    """Points in a box around the object, each pressed onto its floor or, in some clouds, onto one upright side."""
    low, high = points.amin(1, keepdim=True), points.amax(1, keepdim=True)
    inside = (low + high) / 2 + (torch.rand_like(points) - 0.5) * (high - low) * _SURROUNDINGS_REACH
    side = torch.randint(2, (len(points), 1), device=points.device)
    on_wall = (torch.rand_like(points[..., 0]) < 0.5) & happens(points, 0.5, 1)
    across = F.one_hot(side.where(on_wall, 2), 3).bool()
    return torch.where(across, torch.where(on_wall[..., None] & happens(points, 0.5, 1, 1), high, low), inside)
