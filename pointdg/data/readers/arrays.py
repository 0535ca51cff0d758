"""NumPy's NPY and NPZ. Pickles are never loaded."""

import zipfile
from pathlib import Path

import numpy as np

from pointdg.data.readers.shape import MAX_FILE_BYTES, Shape
from pointdg.errors import UserError

POINT_KEYS = ("points", "xyz", "pos", "vertices", "coords", "pointcloud", "pc", "data")
MAX_COLUMNS = 16


def read(path: Path) -> Shape:
    try:
        with path.open("rb") as file:
            stored = np.load(file, allow_pickle=False)
            return Shape(coordinates(stored)) if isinstance(stored, np.ndarray) else _from_archive(stored)
    except ValueError as error:
        if "pickle" in str(error):
            raise UserError(
                "not a plain NumPy array, and pickled objects are never loaded. Save an N × 3 array of numbers"
            ) from None
        raise


def _from_archive(archive: np.lib.npyio.NpzFile) -> Shape:
    members: zipfile.ZipFile = archive.zip  # type: ignore[assignment]
    if sum(member.file_size for member in members.infolist()) > MAX_FILE_BYTES:
        raise UserError(f"it unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MiB. Thin it out first")
    keys = {key.lower(): key for key in archive.files}
    if "vertices" in keys and "faces" in keys:
        faces = archive[keys["faces"]]
        if faces.ndim != 2 or faces.shape[1] != 3 or faces.dtype.kind not in "iu":
            raise UserError(f"'faces' must be F × 3 integers, not {faces.dtype} of shape {faces.shape}")
        return Shape(coordinates(archive[keys["vertices"]]), faces)
    named = [keys[key] for key in POINT_KEYS if key in keys]
    if named or len(keys) == 1:
        return Shape(coordinates(archive[(named or archive.files)[0]]))
    if keys.keys() >= set("xyz"):
        return Shape(coordinates(np.column_stack([archive[keys[axis]].ravel() for axis in "xyz"])))
    raise UserError(f"cannot tell which of its arrays {archive.files} holds the points. Name it 'points'")


def coordinates(array: np.ndarray) -> np.ndarray:
    """The (N, 3) coordinates in a table of points: by rows, by columns, or with named fields."""
    if array.dtype.names:
        fields = {name.lower(): name for name in array.dtype.names}
        if not fields.keys() >= set("xyz"):
            raise UserError(f"its fields {list(array.dtype.names)} do not include x, y and z")
        array = np.column_stack([array[fields[axis]].ravel() for axis in "xyz"])
    if array.dtype.kind not in "fiu":
        raise UserError(f"it holds {array.dtype} values, not coordinates")
    if array.size == 0:
        raise UserError("there are no points")
    if array.ndim == 3 and 1 in array.shape[:2]:
        array = array.reshape(-1, array.shape[2])
    if array.ndim == 3:
        raise UserError(
            f"an array of shape {array.shape} could be one organised cloud or many objects. "
            "Reshape it to N × 3, or save one object a file"
        )
    if array.ndim == 2 and len(array) <= MAX_COLUMNS < array.shape[1]:
        array = array.T
    if array.ndim != 2 or not 3 <= array.shape[1] <= 4 * MAX_COLUMNS:
        raise UserError(f"expected N × 3 coordinates, found an array of shape {array.shape}")
    return array[:, :3]
