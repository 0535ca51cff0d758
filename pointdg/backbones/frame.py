"""What any backbone does first to clouds that have a real size, or no axis that points up."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pointdg.errors import UserError
from pointdg.transforms.pose import normalise

# Each one doubles the power, so that spreads a thousandth apart still give distinct axes.
_SQUARINGS = 12


@dataclass(frozen=True)
class Frame:
    """Centres clouds (B, N, 3), and gives them a size and a pose that a network can use.

    Args:
        radius: That of a typical object. A cloud keeps the square root of its size against this, so that a screw
            and a housing both fit. With None every cloud fills the unit ball.
        principal_axes: Whether to turn each cloud into its own axes. That is never a mirroring.
    """

    radius: float | None
    principal_axes: bool

    @classmethod
    def of(cls, radii: Sequence[float], principal_axes: bool) -> "Frame | None":
        """For classes of these radii, or with none for clouds of no real size. Upright ones of those need no frame."""
        return cls(statistics.median(radii) if radii else None, principal_axes) if radii or principal_axes else None

    def __call__(self, points: Tensor) -> Tensor:
        with torch.autocast(points.device.type, enabled=False):
            points = normalise(points) if self.radius is None else points - points.mean(1, keepdim=True)
            spread = points.square().sum(2, keepdim=True).mean(1, keepdim=True).sqrt().clamp(min=1e-12)
            points = points @ principal_axes(points / spread) if self.principal_axes else points
            return points if self.radius is None else points / (spread * self.radius).sqrt()

    def fit_to(self, model: nn.Module) -> None:
        """Make it the first step of the model's backbone, which adds no weights."""
        if not isinstance(backbone := getattr(model, "backbone", None), nn.Module):
            raise UserError("data.keep_scale and data.any_orientation need a model with a `backbone`.")
        if self.radius is not None and not getattr(backbone, "sees_size", True):
            raise UserError(
                f"{type(backbone).__name__} can't see size, so data.keep_scale would do nothing. Use pointnet."
            )
        backbone.register_forward_pre_hook(self._before)

    def _before(self, _: nn.Module, arguments: tuple[Any, ...]) -> tuple[Any, ...]:
        return self(arguments[0]), *arguments[1:]


@torch.no_grad()
def principal_axes(points: Tensor) -> Tensor:
    """Rotations (B, 3, 3) whose columns are the axes of centred clouds, from the longest to the shortest.

    The first and the last point towards the longer tail. It takes no eigensolver, which ONNX lacks.
    """
    spread = points.mT @ points
    longest = _leading_axis(spread)
    beside = torch.eye(3, dtype=points.dtype, device=points.device) - longest @ longest.mT
    middle = F.normalize(beside @ _leading_axis(beside @ spread @ beside), dim=1)
    ends = torch.cat([longest, torch.linalg.cross(longest, middle, dim=1)], 2)
    along = points @ ends
    first, last = torch.where((along * along * along).sum(1, keepdim=True) < 0, -ends, ends).unbind(2)
    return torch.stack([first, torch.linalg.cross(last, first, dim=1), last], 2)


def _leading_axis(matrix: Tensor) -> Tensor:
    """(B, 3, 1), by raising symmetric matrices to a high power."""
    for squaring in range(_SQUARINGS):
        if squaring % 4 == 0:
            matrix = matrix / matrix.abs().amax((1, 2), keepdim=True).clamp(min=1e-30)
        matrix = matrix @ matrix
    column = matrix.square().sum(1, keepdim=True).argmax(2, keepdim=True)
    return F.normalize(matrix.gather(2, column.expand(-1, 3, -1)), dim=1)
