"""A virtual depth sensor: what one or several handheld views of an object would record."""

import functools
import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

from pointdg import ops
from pointdg.transforms.camera import Camera, close_gaps, pixel_centres, resolution_for, window_sum
from pointdg.transforms.corruptions import Corruption
from pointdg.transforms.pose import any_rotation, rotation
from pointdg.transforms.room import RoomScan
from pointdg.transforms.sampling import draw_categories, for_some, happens, random_directions, refill, uniform

_GLANCE_RESOLUTION = 16
_GLANCE_DISTANCE = 5.0
_RIPPLE_CELLS, _BLOTCH_CELLS, _STREAK_CELLS = 8, 5, 4
_SHARE_CUT_FROM_BELOW = 0.3
# How many pixel widths of depth a 3 x 3 window may span before the sensor loses the surface.
_STEEPEST = (1.7, 5.6)
# In deviations of a smooth random field: below the first a view is lost, and above the second its outline streaks.
_BLOTCH_LEVELS, _STREAK_LEVEL = (-1.2, 0.0), 0.6
# In shares of the object's height.
_HIDDEN_ABOVE, _HIDDEN_BELOW = (0.7, 0.95), (0.1, 0.6)
# The logarithm of a thinned cloud's density changes by up to this much in a radius.
_UNEVENNESS = 2.0


@functools.cache
def _enlarging(cells: int, size: int, mode: str, device: torch.device) -> Tensor:
    """(size, cells): interpolation along one axis, as a product."""
    return F.interpolate(torch.eye(cells)[None, None], (size, cells), mode=mode)[0, 0].to(device)


def _field(images: Tensor, cells: int, mode: str = "bicubic") -> Tensor:
    """Smooth noise of about unit deviation."""
    enlarge = _enlarging(cells, images.shape[-1], mode, images.device).to(images.dtype)
    return enlarge @ images.new_empty(len(images), cells, cells).normal_() @ enlarge.T


class VirtualScan(Corruption):
    """Task v fuses v views, and is drawn with the chance `views[v]`. Task 0 is the whole shape or a `room` scan.

    Lengths are in radii of the cloud. Each strength is a maximum, below which every view draws its own.
    conf/augment/virtual_scan.yaml says what each setting is.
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
        cuts: int = 1,
        closing_chance: float = 0.0,
        blotch_chance: float = 0.0,
        hiding_chance: float = 0.0,
        streak_chance: float = 0.0,
        streak: float = 0.0,
        thinning_chance: float = 0.0,
        thinnest: int = 128,
        room: RoomScan | None = None,
        any_side: bool = False,
        least_recorded: float = 0.0,
    ) -> None:
        super().__init__()
        self.num_tasks = len(views)
        self.register_buffer("chances", torch.tensor(views, dtype=torch.float32), persistent=False)
        self.elevation, self.distance, self.resolution, self.open_side = elevation, distance, resolution, open_side
        self.truncation_chance, self.truncation, self.occluder = truncation_chance, truncation, occluder
        self.grazing_chance, self.ripple, self.noise, self.roughness = grazing_chance, ripple, noise, roughness
        self.cuts, self.closing_chance, self.blotch_chance = cuts, closing_chance, blotch_chance
        self.hiding_chance, self.streak_chance, self.streak = hiding_chance, streak_chance, streak
        self.thinning_chance, self.thinnest, self.room = thinning_chance, thinnest, room
        self.any_side, self.least_recorded = any_side, least_recorded
        # Only task 0 samples dense clouds by their order.
        self.takes_the_first = views[0] > 0

    def draw_tasks(self, points: Tensor) -> Tensor:
        return draw_categories(self.chances, len(points))

    def forward(self, points: Tensor, tasks: Tensor) -> Tensor:
        return self.from_dense(points, tasks, points.shape[1])

    def from_dense(self, points: Tensor, tasks: Tensor, size: int) -> Tensor:
        result = for_some(tasks == 0, lambda some: self._whole(some, size), points, points[:, :size])
        view_of_point = torch.arange(size, device=points.device) % tasks[:, None].clamp(min=1)
        for view in range(self.num_tasks - 1):
            scans = for_some(tasks > view, lambda some: self._scan(some, size), points, result)
            result = torch.where((view_of_point == view)[..., None], scans, result) if view else scans
        if not self.thinning_chance or size <= self.thinnest:
            return result
        return for_some(happens(result, self.thinning_chance), self._thinned, result, result)

    def _whole(self, points: Tensor, size: int) -> Tensor:
        result = refill(*self.room(points), size) if self.room else points[:, :size]
        return result + F.normalize(torch.randn_like(result), dim=-1) * uniform(points, 0, self.roughness, 1, 1)

    def _thinned(self, points: Tensor) -> Tensor:
        """Sparse clouds, which are sparser on one side."""
        share = (self.thinnest / points.shape[1]) ** uniform(points, 0, 1, 1)
        slope = random_directions(points) * uniform(points, 0, _UNEVENNESS, 1)
        density = (points @ slope[..., None])[..., 0].exp()
        kept = torch.rand_like(density) < share * density / density.mean(1, keepdim=True)
        return refill(points, kept)

    def _scan(self, points: Tensor, size: int) -> Tensor:
        (lowest, highest), (nearest, farthest) = self.elevation, self.distance
        elevation = uniform(points, math.radians(lowest), math.radians(highest))
        camera = Camera.at(self._azimuth(points), elevation, uniform(points, nearest, farthest))
        turn = any_rotation(points) if self.any_side else rotation(torch.zeros_like(elevation), 2)
        camera, upward = Camera(turn @ camera.axes, camera.distance), turn[..., 2]
        depth = camera.render(points, resolution_for(points, self.resolution))
        depth = close_gaps(depth, happens(depth, self.closing_chance))
        seen, depth = depth < torch.inf, depth.nan_to_num(posinf=0)
        heights = upward[:, None] @ points.mT
        low, high = heights.amin(2, keepdim=True), heights.amax(2, keepdim=True)
        recorded = seen & self._past_occluder(depth) & self._facing(depth, seen)
        recorded &= self._unhidden(camera.along(upward, depth).sub_(low).div_(high - low + 1e-12))
        for _ in range(self.cuts):
            recorded &= self._in_frame(seen)
        if self.least_recorded:
            too_little = recorded.sum((1, 2), keepdim=True) < self.least_recorded * seen.sum((1, 2), keepdim=True)
            recorded = torch.where(too_little, seen, recorded)
        # A view that is blocked altogether falls back on all that it would have seen.
        return self._sample(camera, self._distorted(depth, seen), seen, recorded + 1e-4 * seen, size)

    def _azimuth(self, points: Tensor) -> Tensor:
        """Furniture turns its closed side to the wall: of two opposite directions, take the one that sees deeper."""
        azimuth = uniform(points, 0, 2 * math.pi)
        if not self.open_side:
            return azimuth

        def mean_depth(azimuth: Tensor) -> Tensor:
            camera = Camera.at(azimuth, torch.zeros_like(azimuth), torch.full_like(azimuth, _GLANCE_DISTANCE))
            depth = close_gaps(camera.render(points, resolution_for(points, _GLANCE_RESOLUTION)))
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
        clear = _field(depth, _BLOTCH_CELLS) > uniform(depth, *_BLOTCH_LEVELS, 1, 1)
        clear |= ~happens(depth, self.blotch_chance, 1, 1)
        return clear & (((centres - x).abs() > width) | ((centres[:, None] - y).abs() > height))

    def _unhidden(self, height: Tensor) -> Tensor:
        """Things lie on top of furniture, and stand in front of its lower part."""
        top, bottom = happens(height, self.hiding_chance, 2, 1, 1).unbind(1)
        highest = uniform(height, *_HIDDEN_ABOVE, 1, 1).where(top, torch.inf)
        return (height <= highest) & (height >= uniform(height, *_HIDDEN_BELOW, 1, 1).where(bottom, -torch.inf))

    def _facing(self, depth: Tensor, seen: Tensor) -> Tensor:
        span = ops.window_max(depth) + ops.window_max((-depth).where(seen, -torch.inf))
        steepest = uniform(depth, *_STEEPEST, 1, 1) * 2 / depth.shape[-1]
        return (span < steepest) | ~happens(depth, self.grazing_chance, 1, 1)

    def _distorted(self, depth: Tensor, seen: Tensor) -> Tensor:
        """Depth edges smeared as a sensor's filter does, and a smooth error over the image."""
        neighbours = window_sum(seen.float())
        blurred = window_sum(depth) / neighbours.clamp(min=1)
        waves = _field(depth, _RIPPLE_CELLS, "bilinear") * uniform(depth, 0, self.ripple, 1, 1)
        # Along parts of the outline, pixels mix the object's depth with the background's.
        flying = seen & (neighbours < 8) & (_field(depth, _STREAK_CELLS) > _STREAK_LEVEL)
        reach = uniform(depth, 0, self.streak, 1, 1) * happens(depth, self.streak_chance, 1, 1)
        return depth.lerp(blurred, uniform(depth, 0, 1, 1, 1)) + waves + flying * torch.rand_like(depth) * reach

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
