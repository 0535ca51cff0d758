"""From raw points or a mesh to the cloud that a network sees."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointdg.data.copies import cloud_signature, mesh_signature
from pointdg.data.readers import read_shape
from pointdg.data.scans import (
    TO_Z_UP,
    NoShapeError,
    choose_points,
    distances_along,
    resampling,
    without_gaps,
    without_holes,
)
from pointdg.data.surface import Surface
from pointdg.errors import UserError, require_choice


class Prepared(NamedTuple):
    """`cloud` is (num_points, 3) float32, z-up, with centroid 0 and largest norm 1. `signature` tells its copies."""

    cloud: np.ndarray
    signature: np.ndarray


@dataclass(frozen=True)
class Preparation:
    """`clean` removes holes and strays. `published` treats a cloud as the benchmarks' papers did, rows in order.

    `columns` names x, y and z in tables of points.
    """

    num_points: int
    clean: bool = True
    published: bool = False
    columns: Sequence[str | int] | None = None

    def of_file(self, path: str | Path, up: str) -> Prepared:
        shape = read_shape(Path(path), self.columns)
        up = shape.up or up
        if shape.faces is None or not len(shape.faces):
            return self.of_points(shape.points, up)
        axes, signs = TO_Z_UP[up]
        surface = Surface.of(np.multiply(shape.points[:, axes], signs, dtype=np.float64), shape.faces)
        return Prepared(_normalised(surface.sample(self.num_points), "z"), mesh_signature(surface))

    def of_points(self, points: np.ndarray, up: str) -> Prepared:
        try:
            if self.published:
                points = _without_padding(without_gaps(points))
                along, count = np.sort(distances_along(points, up)), len(points)
                chosen = points if count == self.num_points else points[resampling(count, self.num_points)]
            else:
                chosen, along = choose_points(points, self.num_points, up, self.clean)
                if not self.clean:  # An object is the same with its holes as without.
                    along = np.sort(distances_along(without_holes(without_gaps(points)), up))
        except NoShapeError as error:
            raise UserError(str(error)) from None
        return Prepared(_normalised(chosen, up, "C" if self.published else "F"), cloud_signature(along))


def prepare(points: np.ndarray, num_points: int, up: str = "z", clean: bool = True) -> np.ndarray:
    """(N, 3 or more) in any unit, place and order -> (num_points, 3) float32, z-up, centroid 0, largest norm 1."""
    return Preparation(num_points, clean).of_points(points, up_axis(up)).cloud


def up_axis(name: object) -> str:
    """The usual spelling of an up axis: "+Y" gives "y"."""
    axis = str(name).lower().removeprefix("+")
    require_choice("up axis", axis, TO_Z_UP)
    return axis


def _normalised(points: np.ndarray, up: str, order: str = "F") -> np.ndarray:
    """Sums by columns are several times faster, and those by rows keep the benchmarks' fingerprints."""
    axes, signs = TO_Z_UP[up]
    points = np.multiply(points[:, axes], signs, dtype=np.float64, order=order)  # type: ignore[call-overload]
    points -= points[0].copy()
    extent = np.abs(points).max()
    if not 0 < extent < np.inf:
        raise UserError("all points coincide, so there is no shape")
    points /= extent
    points -= points.sum(axis=0) / len(points)
    (xx, xy, xz), (_, yy, yz), (_, _, zz) = (points.T @ points).tolist()
    if xx * yy + xx * zz + yy * zz - xy**2 - xz**2 - yz**2 < 1e-10 * (xx + yy + zz) ** 2:
        raise UserError("all points lie on one line, so there is no shape")
    return (points / np.sqrt(np.einsum("ij,ij->i", points, points).max())).astype(np.float32, order="C")


def _without_padding(points: np.ndarray) -> np.ndarray:
    """Some releases fill short clouds up with (0, 0, 0)."""
    many = max(10, len(points) // 20)
    if np.count_nonzero(points[:, 2] == 0) >= many:
        measured = points.any(axis=1)
        if measured.any() and np.count_nonzero(~measured) >= many:
            return points[measured]
    return points
