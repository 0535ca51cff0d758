"""Orthographic pictures of clouds, from directions around the up axis."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.errors import UserError
from pointdg.transforms.camera import depth_image
from pointdg.transforms.pose import rotation

# Coverage, then for the nearest surface and for the farthest: its depth, and two components of its normal.
CHANNELS = 7
# In pixels. The half puts the outermost points in the middle of theirs, where no rounding moves them.
MARGIN = 2.5
# The side of the blocks of pixels by which a cloud's spacing is measured, and the fewest hits that one counts as.
BLOCK, _SPARSEST = 4, 0.2
# A splat's deviation, in spacings of the cloud's points, and its height.
SPLAT_SIZE, SPLAT_GAIN = 0.55, 1.5
# How strongly a near point outweighs a far one within a splat.
OPACITY = 6.0
DEEPEST = 1.5


class Pictures(NamedTuple):
    """`images` (B * views, CHANNELS, R, R) have their top row first, and are zero where nothing is seen.

    A place (right, ahead, up) in a view is the cloud's point `origin` (B, views, 1, 3) + place @ `axes`
    (B, views, 3, 3). The cloud spans -1 to 1 in the view where it is largest.
    """

    images: Tensor
    origin: Tensor
    axes: Tensor

    def positions(self, side: int) -> Tensor:
        """(B, views * side², 3): where the nearest surface lies in each cell of a coarser grid."""
        resolution = self.images.shape[-1]
        coverage, depth = F.avg_pool2d(self.images[:, :2], resolution // side).unbind(1)
        centres = (torch.arange(side, device=depth.device) + 0.5 - side / 2) / side * _span(resolution)
        ahead = depth / coverage.clamp(min=1e-3)
        places = torch.stack([centres.expand_as(ahead), ahead, -centres[:, None].expand_as(ahead)], -1)
        with torch.autocast(depth.device.type, enabled=False):
            return (self.origin + places.view(-1, self.axes.shape[1], side**2, 3) @ self.axes).flatten(1, 2)


def _span(resolution: int) -> float:
    return resolution / (resolution / 2 - MARGIN)


class Renderer(nn.Module):
    """Draws each point as a Gaussian splat that is sized by its cloud's own spacing, so sparse surfaces close too.

    Args:
        resolution: The pixels along a picture's side.
        elevation: How far the cameras are above the horizon, in degrees.
        train_views: The evenly spaced directions in training.
        test_views: Those in evaluation.

    >>> Renderer(48, 25, 3, 6)(torch.rand(2, 100, 3)).images.shape
    torch.Size([6, 7, 48, 48])
    """

    def __init__(self, resolution: int, elevation: float, train_views: int, test_views: int) -> None:
        super().__init__()
        if resolution < 2 * BLOCK or resolution % BLOCK:
            raise UserError(f"backbone.resolution must be a multiple of {BLOCK} from {2 * BLOCK} on, not {resolution}.")
        if min(train_views, test_views) < 1:
            raise UserError("backbone.train_views and backbone.test_views must be at least 1.")
        self.resolution, self.elevation = resolution, math.radians(elevation)
        self.train_views, self.test_views = train_views, test_views

    @property
    def views(self) -> int:
        return self.train_views if self.training else self.test_views

    def forward(self, points: Tensor) -> Pictures:
        with torch.no_grad(), torch.autocast(points.device.type, enabled=False):
            azimuth = torch.arange(self.views, dtype=points.dtype, device=points.device) * (2 * math.pi / self.views)
            axes = rotation(torch.full_like(azimuth, -self.elevation), 0) @ rotation(azimuth, 2)
            places = (axes.flatten(0, 1) @ points.mT).unflatten(1, (self.views, 3))
            low, high = places.amin(3, keepdim=True), places.amax(3, keepdim=True)
            middle, half = (low + high) / 2, (high - low)[:, :, ::2].amax((1, 2), keepdim=True).clamp(min=1e-6) / 2
            images = self._draw(((places - middle) / half).flatten(0, 1))
            return Pictures(images, middle.mT @ axes, axes * half)

    def _draw(self, places: Tensor) -> Tensor:
        """From the points (B * views, 3, N) of each view."""
        size, zoom = self.resolution, self.resolution / 2 - MARGIN
        right, ahead, up = places.nan_to_num().unbind(1)
        column, row = ((size / 2 + side * zoom).clamp(0, size - 1).long() for side in (right, -up))
        pixel, depth = row * size + column, ahead.clamp(-DEEPEST, DEEPEST)
        surfaces = [self.depth_image(pixel, each) for each in (depth, -depth)]
        hit = (surfaces[0] <= DEEPEST).to(depth.dtype)
        weights = [surface.clamp_(max=DEEPEST).mul(-OPACITY).exp_().mul_(hit) for surface in surfaces]
        weighted = [surface.mul_(weight) for surface, weight in zip(surfaces, weights, strict=True)]
        coverage, *splats = self.blurred([hit, *weighted, *weights], self._deviation(hit))
        channels = [coverage.mul_(SPLAT_GAIN).clamp_(max=1)]
        for total, weight in zip(splats[:2], splats[2:], strict=True):
            smooth = total.div_(weight.add_(1e-20))
            padded = F.pad(smooth, (1, 1, 1, 1)).mul_(size / 4)
            rightward, upward = padded[:, 1:-1, 2:] - padded[:, 1:-1, :-2], padded[:, :-2, 1:-1] - padded[:, 2:, 1:-1]
            facing = (rightward * rightward).addcmul_(upward, upward).add_(1).rsqrt_().mul_(coverage)
            channels += [smooth.mul_(coverage), rightward.mul_(facing), upward.mul_(facing)]
        return torch.stack(channels, 1)

    def depth_image(self, pixel: Tensor, depth: Tensor) -> Tensor:
        return depth_image(pixel, depth, self.resolution)

    def blurred(self, images: list[Tensor], deviation: Tensor) -> list[Tensor]:
        """Each of the images (B * views, R, R) under its view's Gaussian, as a product from either side."""
        steps = torch.arange(self.resolution, dtype=deviation.dtype, device=deviation.device)
        # Held clear of denormal numbers, which a CPU multiplies slowly.
        kernel = ((steps[:, None] - steps).square() / (-2 * deviation.square())).clamp_(min=-30).exp_()
        return [kernel @ image @ kernel for image in images]

    def _deviation(self, hit: Tensor) -> Tensor:
        """(B * views, 1, 1), of a splat. Counted in pixels, repeated points make no difference."""
        counts = F.avg_pool2d(hit[:, None], BLOCK) * BLOCK**2
        per_hit_block = counts.sum((1, 2, 3)) / counts.clamp(max=1).sum((1, 2, 3))
        # A sparse surface also has blocks that no point hits. This is close to the mean of Poisson counts with those.
        per_block = (per_hit_block - (1 - per_hit_block).exp()).clamp(min=_SPARSEST)
        spacing = (BLOCK / per_block.sqrt()).view(-1, self.views).mean(1, keepdim=True)
        return (SPLAT_SIZE * spacing).expand(-1, self.views).reshape(-1, 1, 1)
