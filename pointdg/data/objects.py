"""Find readable files, and load their objects exactly as the cache would hold them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from pointdg.data.prepare import prepare, up_axis
from pointdg.data.readers import STACK_SUFFIXES, SUFFIXES, naming, read_shape
from pointdg.errors import UserError

_NOTES = re.compile(r"(readme.*|licen[cs]e.*|notes?|classes|shape_names|\w+_files)\.txt")


def load_objects(path: str | Path, num_points: int, up: str = "z") -> list[tuple[str, np.ndarray]]:
    """(name, prepared cloud) for each object in a file. The rows of an HDF5 file are named `path#row`."""
    up = up_axis(up)
    if not is_stack(str(path)):
        with naming(path):
            return [(str(path), load_single(path, num_points, up))]
    from pointdg.data.readers.stacks import Stack

    with naming(path), Stack(path) as stack:
        objects = []
        for row in range(stack.rows):
            with naming(f"row {row}"):
                objects.append((f"{path}#{row}", prepare(stack.cloud(row), num_points, up)))
        return objects


def load_single(path: str | Path, num_points: int, up: str) -> np.ndarray:
    shape = read_shape(Path(path))
    return prepare(shape.cloud(num_points), num_points, shape.up or up)


def find_files(folder: str | Path) -> list[Path]:
    """The files below a folder that hold objects, sorted."""
    return [Path(folder, *parts) for parts in walk(folder) if is_readable(parts[-1])]


def is_readable(file_name: str) -> bool:
    lower = file_name.lower()
    return lower.endswith(SUFFIXES) and not _NOTES.fullmatch(lower)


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
