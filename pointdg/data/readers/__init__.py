"""Files to raw points. A format's library is imported when the first such file is met."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path

import numpy as np

from pointdg.data.readers.shape import MAX_FILE_BYTES, Shape, check_count
from pointdg.errors import UserError

READERS = {
    suffix: module
    for module, suffixes in {
        "arrays": (".npy", ".npz"),
        "text": (".xyz", ".pts", ".txt", ".csv"),
        "meshes": (".off", ".obj", ".stl", ".ply", ".glb"),
        "pcd": (".pcd",),
        "las": (".las", ".laz"),
    }.items()
    for suffix in suffixes
}
STACK_SUFFIXES = (".h5", ".hdf5")
SUFFIXES = (*READERS, *STACK_SUFFIXES)


def read_cloud(path: str | Path, mesh_points: int = 2048) -> np.ndarray:
    """One object's (N, 3) points as stored, holes included. A mesh gives `mesh_points` surface samples."""
    with naming(path):
        return read_shape(Path(path)).cloud(mesh_points)


def read_shape(path: Path) -> Shape:
    suffix = path.suffix.lower()
    size = path.stat().st_size
    if suffix not in READERS:
        raise UserError(f"not a format that holds one object. Convert it to one of {', '.join(READERS)}")
    if size == 0:
        raise UserError("the file is empty")
    if size > MAX_FILE_BYTES:
        raise UserError(f"{size >> 20} MiB is over the limit of {MAX_FILE_BYTES >> 20} MiB. Thin it out first")
    shape = import_module(f"{__name__}.{READERS[suffix]}").read(path)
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
        raise UserError(f"{name}: this format needs the package {error.name}. Install it") from error
    except Exception as error:  # The libraries raise anything from IndexError to struct.error.
        if isinstance(error, OSError) and error.errno:
            raise UserError(f"{name}: cannot be opened ({error.strerror})") from error
        detail = " ".join(str(error).split())[:160] or type(error).__name__
        raise UserError(
            f"{name}: truncated, damaged or not the format its name says ({detail}). Export it again"
        ) from error
