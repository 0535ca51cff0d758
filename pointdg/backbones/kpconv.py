"""Rigid KPConv, with SUG's widths and radii.

Thomas et al., "KPConv: Flexible and Deformable Convolution for Point Clouds", ICCV 2019.

Levels are voxel barycentres in a fixed number of slots (see `pointdg.ops.padded`).
"""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.backbones.base import Backbone, Level, mean_pool
from pointdg.backbones.layers import Linear
from pointdg.errors import UserError
from pointdg.ops.kernel_points import Ball, ball, ball_max, kernel_means
from pointdg.ops.padded import masked_norm, real_slots, repeat_first, voxel_barycentres

# The settings `radius` and `slots` are for this many points, and follow the density of other clouds.
REFERENCE_POINTS = 1024
# In radii: a level's grid cell, the distance of the kernel points from the centre, and how far each reaches.
CELL, SHELL, EXTENT = 0.4, 0.66, 0.48
SLOPE = 0.1


def kernel_points() -> Tensor:
    """(15, 3): the centre and 14 points on a shell, with noise and a random turn about z.

    Fourteen points that repel each other on a sphere settle at the poles and on two staggered rings.
    """
    steps = torch.arange(12)
    angles, heights = (steps / 12 + torch.rand(())) * math.tau, 0.455 * (1 - 2 * (steps % 2))
    across = (1 - heights.square()).sqrt()
    rings = torch.stack([across * angles.cos(), across * angles.sin(), heights], 1)
    axis = torch.tensor([[0.0, 0.0, 0.0], [0.0, 0.0, 1.0], [0.0, 0.0, -1.0]])
    return SHELL * torch.cat([axis, rings]) + 0.01 * torch.randn(15, 3)


class NormedLinear(nn.Module):
    """Linear, then a batch norm over the real slots."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.linear, self.norm = Linear(inputs, outputs, bias=False), nn.BatchNorm1d(outputs)
        # Where no two points are neighbours the signal is constant, and a zero bias would erase it.
        nn.init.constant_(self.norm.bias, 0.1)

    def forward(self, x: Tensor, real: Tensor) -> Tensor:
        return masked_norm(self.linear(x), real, self.norm)


class Convolution(nn.Module):
    """Kernel point convolution, batch norm and activation."""

    kernel: Tensor

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.register_buffer("kernel", kernel_points())
        self.mix = NormedLinear(len(self.kernel) * inputs, outputs)

    def forward(self, x: Tensor, around: Ball, real: Tensor) -> Tensor:
        return F.leaky_relu_(self.mix(kernel_means(x, around, self.kernel, EXTENT).flatten(2), real), SLOPE)


class Bottleneck(nn.Module):
    """A convolution at a quarter of the width, beside a shortcut. Given `coarse`, it moves to that level."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        hidden = max(1, outputs // 4)
        self.narrow = NormedLinear(inputs, hidden)
        self.convolution = Convolution(hidden, hidden)
        self.widen = NormedLinear(hidden, outputs)
        self.shortcut = NormedLinear(inputs, outputs) if inputs != outputs else None

    def forward(self, x: Tensor, around: Ball, real: Tensor, coarse: Tensor | None = None) -> Tensor:
        hidden = F.leaky_relu_(self.narrow(x, real), SLOPE)
        if coarse is not None:
            x, real = ball_max(x, around), coarse
        if self.shortcut is not None:
            x = self.shortcut(x, real)
        return F.leaky_relu_(self.widen(self.convolution(hidden, around, real), real).add_(x), SLOPE)


class FineStage(nn.Module):
    """One block on the input points. A plain convolution reads a constant 1, so that it sees shape alone."""

    def __init__(self, block: Convolution | Bottleneck, radius: float, neighbours: int) -> None:
        super().__init__()
        self.block, self.radius, self.neighbours = block, radius, neighbours

    def forward(self, level: Level) -> Level:
        positions, x = level
        real = torch.ones_like(positions[..., 0], dtype=torch.bool)
        radius = self.radius * math.sqrt(REFERENCE_POINTS / positions.shape[1])
        if isinstance(self.block, Convolution):
            x = torch.ones_like(x[..., :1])
        around = ball(positions, real, positions, real, radius, self.neighbours)
        return Level(positions, self.block(x, around, real))


class CoarseStage(nn.Module):
    """A strided block from a level of `radius` and `slots[0]` to the next, then two blocks there."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        radius: float,
        slots: Sequence[int],
        neighbours: int,
        padded_input: bool,
    ) -> None:
        super().__init__()
        self.strided = Bottleneck(inputs, inputs)
        self.blocks = nn.ModuleList([Bottleneck(inputs, outputs), Bottleneck(outputs, outputs)])
        self.radius, self.slots, self.neighbours, self.padded_input = radius, slots, neighbours, padded_input

    def sizes(self, fine_slots: int) -> tuple[float, int]:
        """The input level's radius and the output's slots, at the density of this input."""
        return self.radius * math.sqrt(self.slots[0] / fine_slots), -(-self.slots[1] * fine_slots // self.slots[0])

    def forward(self, level: Level) -> Level:
        fine, x = level
        radius, slots = self.sizes(fine.shape[1])
        fine_real = real_slots(fine) if self.padded_input else torch.ones_like(fine[..., 0], dtype=torch.bool)
        positions = voxel_barycentres(fine, fine_real, 2 * radius * CELL, slots)
        real = real_slots(positions)
        x = self.strided(x, ball(positions, real, fine, fine_real, radius, self.neighbours), fine_real, real)
        around = ball(positions, real, positions, real, 2 * radius, self.neighbours)
        for block in self.blocks:
            x = block(x, around, real)
        return Level(positions, repeat_first(x, real))


class KPConv(Backbone):
    """Kernel point convolutions on ever coarser grids, then a mean.

    Args:
        widths: of the two stages on the input points, then of each coarser level. The last is pooled.
        slots: the most points that each coarser level keeps of a cloud of 1024.
        radius: of the first neighbourhoods in a cloud of 1024 points. It doubles with each level.
        neighbours: the most points in a neighbourhood.
    """

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 128, 256, 512, 1024),
        slots: Sequence[int] = (1024, 896, 384, 128),
        radius: float = 0.05,
        neighbours: int = 50,
    ) -> None:
        sizes = [REFERENCE_POINTS, *slots]
        if not slots or len(slots) != len(widths) - 2 or sizes != sorted(sizes, reverse=True) or sizes[-1] < 1:
            raise UserError(
                "backbone.slots needs one entry for each of backbone.widths after the second, falling "
                f"from at most {REFERENCE_POINTS} to at least 1. Got {list(slots)} for {list(widths)}."
            )
        stages: list[nn.Module] = [
            FineStage(Convolution(1, widths[0]), radius, neighbours),
            FineStage(Bottleneck(widths[0], widths[1]), radius, neighbours),
        ]
        for i in range(len(slots)):
            stages.append(CoarseStage(widths[i + 1], widths[i + 2], radius * 2**i, sizes[i : i + 2], neighbours, i > 0))
        super().__init__(stages, widths, widths[-1])

    def pool(self, levels: list[Level], parts: Tensor | None) -> Tensor:
        positions, features = levels[-1]
        members = real_slots(positions)[:, None]
        if parts is not None:
            # A spare slot lies on the first, so it may have been picked to stand for a part's points.
            first = (parts & ~members).any(-1, keepdim=True)
            members = (parts | F.pad(first, (0, parts.shape[-1] - 1))) & members
        with torch.autocast(features.device.type, enabled=False):
            return mean_pool(features, members)
