"""What every reader returns, and the limits that they share."""

from dataclasses import dataclass

import numpy as np

from pointdg.data.surface import sample_surface
from pointdg.errors import UserError

MAX_FILE_BYTES = 512 << 20
MAX_POINTS = 20_000_000


@dataclass(frozen=True)
class Shape:
    """(N, 3) points; (F, 3) triangles if it is a mesh; the up axis and the unit if the file itself settles them."""

    points: np.ndarray
    faces: np.ndarray | None = None
    up: str | None = None
    unit: str | None = None

    def cloud(self, mesh_points: int) -> np.ndarray:
        if self.faces is None or not len(self.faces):
            return self.points
        return sample_surface(self.points, self.faces, mesh_points)


def check_count(count: int, what: str = "points") -> None:
    if count > MAX_POINTS:
        raise UserError(f"{count:,} {what} is over the limit of {MAX_POINTS:,}. Thin it out first")


def check_declared_points(count: int) -> None:
    if count <= 0:
        raise UserError("there are no points")
    check_count(count)


def check_complete(found: int, declared: int, what: str = "points") -> None:
    if found < declared:
        raise UserError(f"truncated: it declares {declared:,} {what} but holds {found:,}. Export it again")
    if found > declared:
        raise UserError(f"it declares {declared:,} {what} but holds {found:,}. Correct the count")
