"""From raw points or a mesh to the cloud that a network sees."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pointdg.data.copies import cloud_signature, mesh_signature
from pointdg.data.readers import read_shape
from pointdg.data.readers.shape import Shape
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
from pointdg.data.units import MILLIMETRES
from pointdg.errors import UserError, require_choice

# Objects whose sizes differ by this share are not copies, where size counts.
_SIZE_TOLERANCE = 0.05


class Prepared(NamedTuple):
    """`cloud` is float32 of its preparation's `shape`, z-up and centred. `signature` tells its copies."""

    cloud: np.ndarray
    signature: np.ndarray


@dataclass(frozen=True)
class Preparation:
    """`clean` removes holes and strays. `published` treats a cloud as the benchmarks' papers did, rows in order.

    `columns` names x, y and z in tables of points. With a `unit`, for the files that name none, clouds are in
    millimetres, and else they fill the unit ball. `readings` is how many guesses at a scan's object to keep, if its
    background is to go.
    """

    num_points: int
    clean: bool = True
    published: bool = False
    columns: Sequence[str | int] | None = None
    unit: str | None = None
    readings: int = 0

    @property
    def shape(self) -> tuple[int, ...]:
        return (self.readings, self.num_points, 3) if self.readings > 1 else (self.num_points, 3)

    def of_file(self, path: str | Path, up: str) -> Prepared:
        return self.of_shape(read_shape(Path(path), self.columns), up)

    def of_shape(self, shape: Shape, up: str) -> Prepared:
        up = shape.up or up
        if shape.faces is None or not len(shape.faces):
            return self.of_points(shape.points, up, shape.unit)
        axes, signs = TO_Z_UP[up]
        surface = Surface.of(np.multiply(shape.points[:, axes], signs, dtype=np.float64), shape.faces)
        return self._finished([surface.sample(self.num_points)], mesh_signature(surface), "z", shape.unit)

    def of_points(self, points: np.ndarray, up: str, unit: str | None = None) -> Prepared:
        try:
            if self.published:
                points = _without_padding(without_gaps(points))
                along, count = np.sort(distances_along(points, up)), len(points)
                chosen = points if count == self.num_points else points[resampling(count, self.num_points)]
                return Prepared(_normalised(chosen, up, "C")[0], cloud_signature(along))
            if self.readings:
                from pointdg.data.pieces import choose_readings  # SciPy takes a third of a second to import.

                found, along = choose_readings(points, self.num_points, up, self.readings)
                return self._finished(found, cloud_signature(along), up, unit)
            chosen, along = choose_points(points, self.num_points, up, self.clean)
            if not self.clean:  # An object is the same with its holes as without.
                along = np.sort(distances_along(without_holes(without_gaps(points)), up))
        except NoShapeError as error:
            raise UserError(str(error)) from None
        return self._finished([chosen], cloud_signature(along), up, unit)

    def _finished(self, readings: Iterable[np.ndarray], signature: np.ndarray, up: str, unit: str | None) -> Prepared:
        clouds, radii = zip(*(_normalised(points, up) for points in readings), strict=True)
        if self.unit:
            radii = tuple(radius * MILLIMETRES[unit or self.unit] for radius in radii)
            clouds = tuple(cloud * np.float32(radius) for cloud, radius in zip(clouds, radii, strict=True))
            signature[-1] += np.log(radii[0]) / _SIZE_TOLERANCE
        return Prepared(np.resize(clouds, self.shape) if self.readings > 1 else clouds[0], signature)


def prepare(points: np.ndarray, num_points: int, up: str = "z", clean: bool = True) -> np.ndarray:
    """(N, 3 or more) in any unit, place and order -> (num_points, 3) float32, z-up, centroid 0, largest norm 1."""
    return Preparation(num_points, clean).of_points(points, up_axis(up)).cloud


def up_axis(name: object) -> str:
    """The usual spelling of an up axis: "+Y" gives "y"."""
    axis = str(name).lower().removeprefix("+")
    require_choice("up axis", axis, TO_Z_UP)
    return axis


def _normalised(points: np.ndarray, up: str, order: str = "F") -> tuple[np.ndarray, float]:
    """And the radius that they had. Sums by columns are faster, and those by rows keep the benchmarks' fingerprints."""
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
    radius = np.sqrt(np.einsum("ij,ij->i", points, points).max())
    return (points / radius).astype(np.float32, order="C"), float(radius * extent)


def _without_padding(points: np.ndarray) -> np.ndarray:
    """Some releases fill short clouds up with (0, 0, 0)."""
    many = max(10, len(points) // 20)
    if np.count_nonzero(points[:, 2] == 0) >= many:
        measured = points.any(axis=1)
        if measured.any() and np.count_nonzero(~measured) >= many:
            return points[measured]
    return points
