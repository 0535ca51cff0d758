"""NumPy's NPY and NPZ. Pickles are never loaded."""

import io
import math
import zipfile
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from pointdg.data.readers.columns import Columns, check_positions, name_them, positions
from pointdg.data.readers.depth import DepthCamera, Intrinsics
from pointdg.data.readers.shape import MAX_FILE_BYTES, Shape
from pointdg.data.readers.unnamed import (
    MAX_CHANNELS,
    first_coordinate,
    has_a_point_per_column,
    refuse_image,
    refuse_matrix,
)
from pointdg.errors import UserError

POINT_KEYS = ("points", "xyz", "pos", "vertices", "coords", "pointcloud", "pc", "data")
_LEAST_PIXELS, _PROBED_PIXELS = 16, 16384


def shape_of_array(array: np.ndarray, intrinsics: Intrinsics | None = None, mask: np.ndarray | None = None) -> Shape:
    """Points (N, 3), an organised cloud (H, W, 3), or with `intrinsics` a depth image (H, W)."""
    if intrinsics is not None:
        if array.ndim != 2 or array.dtype.kind not in "ui":
            raise UserError(f"A depth image is H × W raw counts, not {array.dtype} of shape {array.shape}.")
        return Shape(DepthCamera.of(intrinsics).points(array, None if mask is None else np.asarray(mask)), unit="mm")
    if mask is not None and array.shape[:-1] != np.shape(mask):
        raise UserError(f"A mask of shape {np.shape(mask)} does not fit points of shape {array.shape}.")
    if mask is not None:
        return Shape(array[np.asarray(mask) != 0])
    return Shape(array.reshape(-1, array.shape[2]) if array.ndim == 3 else array)


def read(path: Path, columns: Columns | None) -> Shape:
    try:
        with path.open("rb") as file:
            stored = _load(file)
            return (
                Shape(coordinates(stored, columns))
                if isinstance(stored, np.ndarray)
                else _from_archive(stored, columns)
            )
    except ValueError as error:
        if "pickle" in str(error):
            raise UserError(
                "not a plain NumPy array, and pickled objects are never loaded. Save an N × 3 array of numbers"
            ) from None
        raise


def _load(file: BinaryIO) -> np.ndarray | np.lib.npyio.NpzFile:
    """Parsing its header is most of reading a small NPY file, and a data set's files tend to share one."""
    start = file.read(10)
    if start.startswith(b"\x93NUMPY\x01"):
        shape, fortran_order, dtype = _header(start[8:] + file.read(int.from_bytes(start[8:], "little")))
        if not dtype.hasobject and 0 <= math.prod(shape) * dtype.itemsize <= MAX_FILE_BYTES:
            array = np.empty(shape[::-1] if fortran_order else shape, dtype)
            if file.readinto(array.reshape(-1).view(np.uint8)) == array.nbytes:  # type: ignore[attr-defined]
                return array.T if fortran_order else array
    file.seek(0)
    return np.load(file, allow_pickle=False)


@lru_cache(maxsize=256)
def _header(content: bytes) -> tuple[tuple[int, ...], bool, np.dtype]:
    return np.lib.format.read_array_header_1_0(io.BytesIO(content))


def _from_archive(archive: np.lib.npyio.NpzFile, columns: Columns | None) -> Shape:
    members: zipfile.ZipFile = archive.zip  # type: ignore[assignment]
    if sum(member.file_size for member in members.infolist()) > MAX_FILE_BYTES:
        raise UserError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB. Thin it out first")
    keys = {key.lower(): key for key in archive.files}
    if "vertices" in keys and "faces" in keys:
        faces = archive[keys["faces"]]
        if faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind not in "iu":
            raise UserError(f"'faces' must be F × 3 integers, not {faces.dtype} of shape {faces.shape}")
        vertices = archive[keys["vertices"]]
        return Shape(vertices if vertices.shape == (3, 3) else coordinates(vertices), faces)
    named = [keys[key] for key in POINT_KEYS if key in keys]
    if named or len(keys) == 1:
        return Shape(coordinates(archive[(named or archive.files)[0]], columns))
    if keys.keys() >= set("xyz"):
        return Shape(_checked(np.column_stack([archive[keys[axis]].ravel() for axis in "xyz"])))
    raise UserError(f"cannot tell which of its arrays {archive.files} holds the points. Name it 'points'")


def coordinates(array: np.ndarray, columns: Columns | None = None) -> np.ndarray:
    """The (N, 3) coordinates in a table of points: by rows, by columns, or with named fields."""
    if array.dtype.names:
        return _checked(np.column_stack([array[name].ravel() for name in _axis_fields(array.dtype.names, columns)]))
    table = _as_table(_checked(array))
    refuse_matrix(table)
    if has_a_point_per_column(table.shape):
        table = table.T
    if chosen := positions(columns):
        check_positions(chosen, table.shape[1])
        return table[:, chosen]
    refuse_image(table.shape)
    if len(table) < table.shape[1] > 3:
        raise UserError(
            f"an array of shape {array.shape} could hold a point a row or a point a column. Save it as N × 3"
        )
    first = first_coordinate(table, range(table.shape[1]))
    return table[:, first : first + 3]


def _axis_fields(names: tuple[str, ...], columns: Columns | None) -> list[str]:
    fields: dict[str | int, str] = {name.lower(): name for name in names}
    if fields.keys() >= set("xyz"):
        return [fields[axis] for axis in "xyz"]
    fields |= enumerate(names)
    wanted = [column.lower() if isinstance(column, str) else column for column in columns or "xyz"]
    if not fields.keys() >= set(wanted):
        raise UserError(f"cannot tell which of its fields {list(names)} are x, y and z. {name_them(names[:3])}")
    return [fields[column] for column in wanted]


def _checked(array: np.ndarray) -> np.ndarray:
    if array.dtype.kind not in "fiu":
        raise UserError(f"it holds {array.dtype} values, not coordinates")
    if array.size == 0:
        raise UserError("there are no points")
    return array


def is_organised(grid: np.ndarray) -> bool:
    """Whether it has a point for each pixel, so that neighbours lie close both ways."""
    if grid.ndim != 3 or min(grid.shape[:2]) < _LEAST_PIXELS or not 3 <= grid.shape[2] <= MAX_CHANNELS:
        return False
    rows, columns = np.random.default_rng(0).integers(np.subtract(grid.shape[:2], 1), size=(_PROBED_PIXELS, 2)).T
    corners = grid[[rows, rows + 1, rows], [columns, columns, columns + 1], :3].astype(np.float64)
    here, *beside = corners[:, (np.isfinite(corners).all(axis=2) & corners.any(axis=2)).all(axis=0)]
    if len(here) < _LEAST_PIXELS:
        return False
    apart, down, across = (np.median(np.linalg.norm(here - other, axis=1)) for other in (np.roll(here, 1, 0), *beside))
    return bool(max(down, across) < 0.2 * apart and max(down, across) < 5 * min(down, across))


def _as_table(array: np.ndarray) -> np.ndarray:
    table = array.squeeze(array.shape.index(1)) if array.ndim == 3 and 1 in array.shape else array
    if table.ndim == 3 and is_organised(table):
        return table.reshape(-1, table.shape[2])
    if table.ndim > 2:
        raise UserError(
            f"an array of shape {array.shape} is not smooth enough for an organised cloud, and could be many objects. "
            "Reshape it to N × 3, or save one object a file"
        )
    if table.ndim != 2 or table.shape[1] < 3:
        raise UserError(f"expected N × 3 coordinates, found an array of shape {array.shape}")
    return table
