"""PCD of any version, in its three encodings."""

import struct
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from pointdg.data.readers.lines import open_text
from pointdg.data.readers.shape import MAX_FILE_BYTES, Shape, check_complete, check_declared_points
from pointdg.errors import UserError

Header = dict[str, list[str]]


def read(path: Path) -> Shape:
    with open_text(path) as text:
        header: Header = {}
        for line in text:
            keyword, *words = line.lower().split() or [""]
            header["fields" if keyword == "columns" else keyword] = words
            if keyword == "data":
                break
        else:
            raise UserError("truncated or not PCD: its header has no DATA line. Export it again")
        points = int(header["points"][0]) if "points" in header else int(header["width"][0]) * int(header["height"][0])
        check_declared_points(points)
        fields = header["fields"]
        if not set(fields) >= set("xyz"):
            raise UserError(f"its fields {fields} do not include x, y and z")
        axes = [fields.index(axis) for axis in "xyz"]
        counts = np.array(header.get("count", [1] * len(fields)), int)
        if header["data"] == ["ascii"]:
            # In float64 whatever the header says, or georeferenced coordinates would lose digits.
            table = np.loadtxt(text, ndmin=2)
            check_complete(len(table), points)
            check_complete(table.shape[1], counts.sum(), "values a point")
            return Shape(table[:, (counts.cumsum() - counts)[axes]])
    with path.open("rb") as file:
        next(line for line in file if line.lower().split()[:1] == [b"data"])
        return Shape(_binary_points(file, header, points, counts, axes))


def _binary_points(file: BinaryIO, header: Header, points: int, counts: np.ndarray, axes: list[int]) -> np.ndarray:
    sizes = counts * np.array(header.get("size", [4] * len(counts)), int)
    starts, record = sizes.cumsum() - sizes, int(sizes.sum())
    if header["data"] == ["binary"]:
        data, strides = file.read(), np.full_like(sizes, record)
        check_complete(min(len(data) // record, points), points)
    else:  # Each field is stored whole, one after another.
        data, starts, strides = _decompress(file, points * record), starts * points, sizes
    kinds = header.get("type", ["f"] * len(counts))
    columns: list[np.ndarray] = [
        np.ndarray(points, f"<{kinds[axis]}{sizes[axis]}", data, starts[axis], (strides[axis],)) for axis in axes
    ]
    return np.column_stack(columns)


def _decompress(file: BinaryIO, declared: int) -> bytes:
    packed, unpacked = struct.unpack("<II", file.read(8))
    check_complete(unpacked, declared, "bytes")
    if unpacked > 4 * MAX_FILE_BYTES:
        raise UserError(f"it unpacks to more than the limit of {4 * MAX_FILE_BYTES >> 20} MiB. Thin it out first")
    data = file.read()[:packed]
    check_complete(len(data), packed, "compressed bytes")
    return lzf.decompress(data, unpacked)
