"""Files to raw points. A format's library is imported when the first such file is met."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from pointdg.data.readers import depth
from pointdg.data.readers.columns import parse_columns
from pointdg.data.readers.shape import MAX_FILE_BYTES, Shape, check_count
from pointdg.errors import UserError

READERS = {
    suffix: module
    for module, suffixes in {
        "arrays": (".npy", ".npz"),
        "text": (".xyz", ".pts", ".txt", ".csv"),
        "off": (".off",),
        "obj": (".obj",),
        "stl": (".stl",),
        "ply": (".ply",),
        "glb": (".glb",),
        "step": (".step", ".stp"),
        "pcd": (".pcd",),
        "las": (".las", ".laz"),
        "e57": (".e57",),
    }.items()
    for suffix in suffixes
}
DEPTH_SUFFIX = ".png"
STACK_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (*READERS, *STACK_SUFFIXES)
TABLE_READERS = ("arrays", "text")


def read_cloud(path: str | Path, mesh_points: int = 2048, columns: Sequence[str | int] | None = None) -> np.ndarray:
    """One object's (N, 3) points as stored, holes included.

    Args:
        path: A mesh, a scan, or a depth image with its camera beside it.
        mesh_points: How many points to sample on a mesh.
        columns: Where a table or an array has x, y and z: three header names, or three numbers counted from 1.

    Example:
        points = read_cloud("scan.csv", columns=["px", "py", "pz"])
    """
    with naming(path):
        return read_shape(Path(path), columns).cloud(mesh_points)


def read_shape(
    path: Path,
    columns: Sequence[str | int] | None = None,
    intrinsics: depth.Intrinsics | None = None,
    mask: depth.Mask | None = None,
) -> Shape:
    chosen = parse_columns(columns)
    suffix = path.suffix.lower()
    size = path.stat().st_size
    if suffix not in (*READERS, DEPTH_SUFFIX):
        raise UserError(f"not a format that holds one object. Convert it to one of {', '.join(READERS)}")
    if size == 0:
        raise UserError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise UserError(f"{size >> 20} MiB is over the limit of {MAX_FILE_BYTES >> 20} MiB. Thin it out first")
    if suffix == DEPTH_SUFFIX:
        return depth.read(path, intrinsics, mask)
    if intrinsics is not None or mask is not None:
        raise UserError("intrinsics and a mask are for depth images. Leave them out")
    reader = import_module(f"{__name__}.{READERS[suffix]}")
    shape = reader.read(path, chosen) if READERS[suffix] in TABLE_READERS else reader.read(path)
    check_count(len(shape.points))
    return shape


@contextmanager
def naming(name: str | Path) -> Iterator[None]:
    """Turn any failure to read a file into a UserError that starts with its name."""
    try:
        yield
    except UserError as error:
        raise UserError(f"{name}: {error}") from None
    except ModuleNotFoundError as error:
        package = "python-neo-lzf" if error.name == "lzf" else error.name
        raise UserError(f"{name}: this format needs the package {package}. Run: pip install {package}") from error
    except Exception as error:  # The libraries raise anything from IndexError to struct.error.
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"{name}: cannot be opened ({error.strerror})") from error
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise UserError(
            f"{name}: truncated, damaged or not the format its name says ({detail}). Export it again"
        ) from error
