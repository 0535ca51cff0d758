"""A 2D network on rendered views, after MVCNN (Su et al., ICCV 2015) and SimpleView (Goyal et al., ICML 2021)."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg import ops
from pointdg.backbones.base import Backbone, Level
from pointdg.backbones.pictures import CHANNELS, Renderer
from pointdg.errors import UserError
from pointdg.ops.convolution import convolve


class ViewBackbone(Backbone):
    """A backbone whose points are the cells of its views' feature maps, view by view and row by row.

    It pools the mean over each view, then the max and the mean over the views. `cells` counts the last stage's in
    one view.
    """

    sees_size = False

    def __init__(self, stages: Sequence[nn.Module], stage_widths: Sequence[int], cells: int) -> None:
        super().__init__(stages, stage_widths, 2 * stage_widths[-1])
        self.cells = cells

    def carry_parts(self, parts: Tensor, points: Tensor, survivors: Tensor) -> Tensor:
        """A cell may be no point's nearest, so it also joins the parts of the point that is nearest to it."""
        nearest = ops.nearest(survivors, points, 1).mT.expand(-1, parts.shape[1], -1)
        return super().carry_parts(parts, points, survivors) | parts.gather(2, nearest)

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        features = levels[-1].features.unflatten(1, (-1, self.cells))
        if parts is None:
            views = features.mean(2)
            return torch.cat([views.max(1).values, views.mean(1)], 1)[:, None]
        members = parts.unflatten(2, (-1, self.cells)).transpose(1, 2).to(features.dtype)
        sums, counts = members @ features, members.sum(3, keepdim=True)
        views = (sums / counts.clamp(min=1)).where(counts > 0, -torch.inf)
        return torch.cat([views.max(1).values, sums.sum(1) / counts.sum(1)], 2)


class Convolution(nn.Sequential):
    """With batch norm and ReLU. In evaluation the norm folds into the weights, which saves a pass over the maps."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> None:
        layer = nn.Conv2d(inputs, outputs, size, stride, 1, bias=False)
        super().__init__(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))

    def forward(self, maps: Tensor) -> Tensor:
        layer, norm = cast(nn.Conv2d, self[0]), cast(Any, self[1])
        # Folding passes over the weights, so it pays only where the maps are larger.
        if norm.training or torch.compiler.is_compiling() or maps.numel() < 4 * layer.weight.numel():
            return norm(self._convolve(maps, layer.weight)).relu_()
        scale = norm.weight * torch.rsqrt(norm.running_var + norm.eps)
        weight, bias = layer.weight * scale[:, None, None, None], norm.bias - norm.running_mean * scale
        return self._convolve(maps, weight, bias).relu_()

    def _convolve(self, maps: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
        stride = cast(nn.Conv2d, self[0]).stride
        return convolve(maps, weight, bias) if stride == (1, 1) else F.conv2d(maps, weight, bias, stride, 1)


def _as_cells(images: Tensor, views: int) -> Tensor:
    """(B * views, C, H, W) to (B, views * H * W, C). With the channels last in memory, nothing is copied."""
    _, channels, height, width = images.shape
    return images.permute(0, 2, 3, 1).reshape(-1, views * height * width, channels)


class Stem(nn.Module):
    def __init__(self, renderer: Renderer, width: int) -> None:
        super().__init__()
        self.renderer = renderer
        self.convolution = Convolution(CHANNELS, width, size=4, stride=2)

    def forward(self, level: Level) -> Level:
        pictures = self.renderer(level.positions)
        features = self.convolution(pictures.images.contiguous(memory_format=torch.channels_last))
        return Level(pictures.positions(features.shape[-1]), _as_cells(features, self.renderer.views))


class Halving(nn.Module):
    """A strided convolution of maps with this `side`, then residual ones."""

    def __init__(self, side: int, inputs: int, outputs: int, blocks: int) -> None:
        super().__init__()
        self.side = side
        self.down = Convolution(inputs, outputs, stride=2)
        self.blocks = nn.ModuleList(Convolution(outputs, outputs) for _ in range(blocks))

    def forward(self, level: Level) -> Level:
        positions, features = (each.unflatten(1, (-1, self.side, self.side)) for each in level)
        maps = self.down(features.flatten(0, 1).permute(0, 3, 1, 2))
        for block in self.blocks:
            maps = maps + block(maps)
        return Level(positions[:, :, ::2, ::2].flatten(1, 3), _as_cells(maps, positions.shape[1]))


class MultiView(ViewBackbone):
    """A small residual network, trained from scratch. Every stage halves the side of its maps.

    Args:
        widths: The channels of each stage.
        blocks: The residual convolutions in each stage after the first.
        resolution: The pixels along a picture's side.
        elevation: How far the cameras are above the horizon, in degrees.
        train_views: The evenly spaced directions in training.
        test_views: Those in evaluation.

    >>> MultiView()(torch.rand(2, 100, 3)).pooled.shape
    torch.Size([2, 1, 512])
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 128, 256),
        blocks: int = 1,
        resolution: int = 64,
        elevation: float = 15.0,
        train_views: int = 2,
        test_views: int = 6,
    ) -> None:
        if not widths or min(widths) < 1 or blocks < 0:
            raise UserError("backbone.widths needs positive numbers, and backbone.blocks can't be negative.")
        stages: list[nn.Module] = [Stem(Renderer(resolution, elevation, train_views, test_views), widths[0])]
        side = resolution // 2
        for inputs, outputs in pairwise(widths):
            stages.append(Halving(side, inputs, outputs, blocks))
            side = -(-side // 2)
        super().__init__(stages, widths, side**2)
