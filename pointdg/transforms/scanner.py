"""A virtual depth sensor: what one or several handheld views of an object would record."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg.transforms.camera import Camera, close_gaps, pixel_centres, window_max, window_sum
from pointdg.transforms.corruptions import Corruption
from pointdg.transforms.sampling import draw_categories, uniform

_USUAL_POINTS = 1024
_GLANCE_RESOLUTION = 16
_GLANCE_DISTANCE = 5.0
_RIPPLE_CELLS = 8
_SHARE_CUT_FROM_BELOW = 0.3
# How many pixel widths of depth a 3 x 3 window may span before the sensor loses the surface.
_STEEPEST = (1.7, 5.6)


def _resolution_for(points: Tensor, usual: int) -> int:
    """As many points a pixel at any point count, or sparse surfaces would be seen through."""
    return max(_RIPPLE_CELLS, round(usual * math.sqrt(points.shape[1] / _USUAL_POINTS)))


class VirtualScan(Corruption):
    """Task v fuses v views, and is drawn with the chance `views[v]`. Task 0 only roughens the whole shape.

    Lengths are in radii of the cloud. Each strength is a maximum, below which every view draws its own.
    """

    chances: Tensor

    def __init__(
        self,
        views: Sequence[float],
        elevation: Sequence[float],
        distance: Sequence[float],
        resolution: int,
        open_side: bool,
        truncation_chance: float,
        truncation: float,
        occluder: float,
        grazing_chance: float,
        ripple: float,
        noise: float,
        roughness: float,
    ) -> None:
        super().__init__()
        self.num_tasks = len(views)
        self.register_buffer("chances", torch.tensor(views, dtype=torch.float32), persistent=False)
        self.elevation, self.distance, self.resolution, self.open_side = elevation, distance, resolution, open_side
        self.truncation_chance, self.truncation, self.occluder = truncation_chance, truncation, occluder
        self.grazing_chance, self.ripple, self.noise, self.roughness = grazing_chance, ripple, noise, roughness

    def draw_tasks(self, points: Tensor) -> Tensor:
        return draw_categories(self.chances, len(points))

    def forward(self, points: Tensor, tasks: Tensor) -> Tensor:
        result = points + F.normalize(torch.randn_like(points), dim=-1) * uniform(points, 0, self.roughness, 1, 1)
        view_of_point = torch.arange(points.shape[1], device=points.device) % tasks[:, None].clamp(min=1)
        for view in range(self.num_tasks - 1):
            taken = (view_of_point == view) & (tasks[:, None] > 0)
            result = torch.where(taken[..., None], self._scan(points), result)
        return result

    def _scan(self, points: Tensor) -> Tensor:
        (lowest, highest), (nearest, farthest) = self.elevation, self.distance
        elevation = uniform(points, math.radians(lowest), math.radians(highest))
        camera = Camera.at(self._azimuth(points), elevation, uniform(points, nearest, farthest))
        depth = close_gaps(camera.render(points, _resolution_for(points, self.resolution)))
        seen = depth.isfinite()
        depth = depth.where(seen, 0)
        recorded = seen & self._in_frame(seen) & self._past_occluder(depth) & self._facing(depth, seen)
        # A view that is blocked altogether falls back on all that it would have seen.
        return self._sample(camera, self._distorted(depth, seen), seen, recorded + 1e-4 * seen, points.shape[1])

    def _azimuth(self, points: Tensor) -> Tensor:
        """Furniture turns its closed side to the wall: of two opposite directions, take the one that sees deeper."""
        azimuth = uniform(points, 0, 2 * math.pi)
        if not self.open_side:
            return azimuth

        def mean_depth(azimuth: Tensor) -> Tensor:
            camera = Camera.at(azimuth, torch.zeros_like(azimuth), torch.full_like(azimuth, _GLANCE_DISTANCE))
            depth = close_gaps(camera.render(points, _resolution_for(points, _GLANCE_RESOLUTION)))
            return depth.nan_to_num(posinf=torch.nan).nanmean((1, 2))

        return azimuth + math.pi * (mean_depth(azimuth + math.pi) > mean_depth(azimuth))

    def _in_frame(self, seen: Tensor) -> Tensor:
        centres = pixel_centres(seen)
        angle = uniform(centres.expand(len(seen), -1), 0, 2 * math.pi, 1, 1)
        from_below = math.pi / 2 + 0.2 * torch.randn_like(angle)
        angle = torch.where(torch.rand_like(angle) < _SHARE_CUT_FROM_BELOW, from_below, angle)
        along = centres * angle.cos() + centres[:, None] * angle.sin()
        low, high = along.where(seen, 2).amin((1, 2), keepdim=True), along.where(seen, -2).amax((1, 2), keepdim=True)
        share = torch.rand_like(low) * self.truncation * (torch.rand_like(low) < self.truncation_chance)
        return along >= low + share * (high - low)

    def _past_occluder(self, depth: Tensor) -> Tensor:
        x, y = uniform(depth, -0.8, 0.8, 2, 1, 1).unbind(1)
        width, height = uniform(depth, 0, self.occluder, 2, 1, 1).unbind(1)
        centres = pixel_centres(depth)
        return ((centres - x).abs() > width) | ((centres[:, None] - y).abs() > height)

    def _facing(self, depth: Tensor, seen: Tensor) -> Tensor:
        span = window_max(depth) + window_max((-depth).where(seen, -torch.inf))
        return (span < uniform(depth, *_STEEPEST, 1, 1) * 2 / depth.shape[-1]) | (
            uniform(depth, 0, 1, 1, 1) >= self.grazing_chance
        )

    def _distorted(self, depth: Tensor, seen: Tensor) -> Tensor:
        """Depth edges smeared as a sensor's filter does, and a smooth error over the image."""
        blurred = window_sum(depth) / window_sum(seen.float()).clamp(min=1)
        cells = depth.new_empty(len(depth), 1, _RIPPLE_CELLS, _RIPPLE_CELLS).normal_()
        waves = F.interpolate(cells, depth.shape[-1], mode="bilinear")[:, 0]
        return depth.lerp(blurred, uniform(depth, 0, 1, 1, 1)) + waves * uniform(depth, 0, self.ripple, 1, 1)

    def _sample(self, camera: Camera, depth: Tensor, seen: Tensor, weights: Tensor, size: int) -> Tensor:
        """Points spread evenly over the image, so that far and slanted surfaces get few."""
        centres, totals = pixel_centres(depth), weights.flatten(1).cumsum(1)
        pixel = torch.searchsorted(totals, uniform(totals, 1e-6, 1 - 1e-6, size) * totals[:, -1:])
        offsets = uniform(totals, -1, 1, 2, size) / len(centres)
        across = centres[pixel % len(centres)] + offsets[:, 0]
        upward = centres[pixel // len(centres)] + offsets[:, 1]
        images, places = torch.stack([depth * seen, seen], 1), torch.stack([across, upward], -1)[:, None]
        summed, coverage = F.grid_sample(images, places, align_corners=False)[:, :, 0].unbind(1)
        # A GPU's rounded sums can land on an unseen pixel. Such a point goes to the object's own depth.
        ranges = torch.where(coverage > 0, summed / coverage, camera.distance)
        return camera.unproject(across, upward, ranges + torch.randn_like(ranges) * uniform(ranges, 0, self.noise, 1))
