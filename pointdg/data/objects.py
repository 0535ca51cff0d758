"""Find readable files, and load their objects exactly as the cache would hold them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from pointdg.data.prepare import Preparation, up_axis
from pointdg.data.readers import DEPTH_SUFFIX, STACK_SUFFIXES, SUFFIXES, naming, read_shape
from pointdg.data.readers.depth import Intrinsics, Mask, is_depth_image
from pointdg.errors import UserError

_NOTES = re.compile(
    r"(readme|licen[cs]e|notes)(\.txt|\.md|\.rst)?|thumbs\.db|desktop\.ini"
    r"|(classes|(modelnet\d+_)?shape_names|filelist|(train|val|test)_files)\.txt"
)
_MESH_SUFFIXES, _PLY_HEADER_BYTES = (".stl", ".obj", ".off", ".glb", ".step", ".stp"), 1 << 14
_FOREIGN_FORMATS = {
    *("3dm", "3ds", "3mf", "amf", "blend", "brep", "catpart", "dae", "dwg", "dxf", "f3d", "fbx", "fcstd", "gltf"),
    *("ifc", "iges", "igs", "ipt", "jt", "prt", "sat", "skp", "sldprt", "usd", "usda", "usdc", "usdz", "wrl", "x3d"),
    *("x_b", "x_t", "asc", "bin", "drc", "fls", "mat", "pth", "ptx", "rcp", "rcs", "vtk", "vtp", "xyzn", "xyzrgb"),
}


def load_objects(
    path: str | Path, num_points: int, up: str = "z", clean: bool = True, columns: Sequence[str | int] | None = None
) -> list[tuple[str, np.ndarray]]:
    """Each object in a file, as training would see it.

    Args:
        path: A mesh, a scan or an HDF5 file, whose rows are named `path#row`.
        num_points: The points in each cloud.
        up: The axis that points up in the file.
        clean: Whether to remove a scan's holes and strays.
        columns: The names or numbers of x, y and z in a table.

    Returns:
        (name, cloud) pairs. A cloud is (num_points, 3) float32, z-up and normalised.

    Example:
        [(name, cloud)] = load_objects("scan.ply", 1024, up="y")
    """
    return read_objects(path, Preparation(num_points, clean, columns=columns), up_axis(up))


def read_objects(
    path: str | Path,
    preparation: Preparation,
    up: str,
    intrinsics: Intrinsics | None = None,
    mask: Mask | None = None,
) -> list[tuple[str, np.ndarray]]:
    if not is_stack(str(path)):
        with naming(path):
            shape = read_shape(Path(path), preparation.columns, intrinsics, mask)
            return [(str(path), preparation.of_shape(shape, up).cloud)]
    from pointdg.data.readers.stacks import Stack

    with naming(path), Stack(path) as stack:
        objects = []
        for row in range(stack.rows):
            with naming(f"row {row}"):
                objects.append(
                    (f"{path}#{row}", preparation.of_points(stack.cloud(row, preparation.columns), up).cloud)
                )
        return objects


def find_files(folder: str | Path, camera_given: bool = False) -> list[Path]:
    """The files below a folder that hold objects, readable or not, sorted."""
    found = (parts for parts in walk(folder) if is_readable(folder, parts, camera_given) or is_foreign(parts[-1]))
    return [Path(folder, *parts) for parts in found]


def is_readable(folder: str | Path, parts: Sequence[str], camera_given: bool = False) -> bool:
    """For a file's path below a folder, as parts."""
    if (name := parts[-1].lower()).endswith(DEPTH_SUFFIX):
        return is_depth_image(Path(folder, *parts), camera_given)
    return name.endswith(SUFFIXES) and not is_note(name)


def is_mesh(path: Path) -> bool:
    """By its type, or for a PLY file by its header."""
    if path.suffix.lower() != ".ply" or not path.is_file():
        return path.suffix.lower() in _MESH_SUFFIXES
    with path.open("rb") as file:
        return bool(re.search(rb"\nelement\s+face\s+[1-9]", file.read(_PLY_HEADER_BYTES)))


def is_note(file_name: str) -> bool:
    return bool(_NOTES.fullmatch(file_name.lower()))


def is_foreign(file_name: str) -> bool:
    """Whether it is a mesh or a scan in a format that has no reader."""
    return file_name.rpartition(".")[2].lower() in _FOREIGN_FORMATS


def is_stack(file_name: str) -> bool:
    return file_name.lower().endswith(STACK_SUFFIXES)


def visible_entries(folder: str | Path) -> list[os.DirEntry[str]]:
    """A folder's content by name, without what operating systems and editors leave in it."""
    try:
        with os.scandir(folder) as entries:
            visible = [entry for entry in entries if not entry.name.startswith((".", "~$", "__MACOSX"))]
    except OSError as error:
        raise UserError(f"Cannot list the folder {folder}: {error.strerror}.") from None
    return sorted(visible, key=lambda entry: entry.name)


def walk(folder: str | Path, _ancestors: tuple[str, ...] = ()) -> Iterator[tuple[str, ...]]:
    """Each visible file's path below a folder, as parts. Links are followed, but not in circles."""
    real = os.path.realpath(folder)
    if real in _ancestors:
        return
    for entry in visible_entries(folder):
        if entry.is_dir():
            yield from ((entry.name, *parts) for parts in walk(entry.path, (*_ancestors, real)))
        else:
            yield (entry.name,)
