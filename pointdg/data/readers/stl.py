"""Binary and text STL. Normals are not read, as exporters write anything there."""

import re
from pathlib import Path

import numpy as np

from pointdg.data.readers.lines import leading_points, read_text
from pointdg.data.readers.shape import Shape, check_complete
from pointdg.errors import UserError

HEADER_BYTES = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attribute", "<u2")])


def read(path: Path) -> Shape:
    with path.open("rb") as file:
        facets = int.from_bytes(file.read(HEADER_BYTES)[80:], "little")
        # Only the length tells the two apart: binary files often start with "solid" too.
        if (path.stat().st_size - HEADER_BYTES) // FACET.itemsize == facets:
            corners = np.fromfile(file, FACET, facets)["corners"].astype(np.float64).reshape(-1, 3)
        else:
            corners = _text_corners(read_text(path).lower())
    if not len(corners):
        raise UserError("it holds no faces and no points")
    return Shape(corners, np.arange(len(corners)).reshape(-1, 3))


def _text_corners(text: str) -> np.ndarray:
    if not re.search(r"end[ \t]*solid", text[max(text.rfind("endloop"), 0) :]):
        raise UserError("truncated or not STL: its length is wrong and it has no final endsolid. Export it again")
    corners = re.findall(r"\n[ \t]*vertex[ \t](.*)", text)
    check_complete(len(corners), 3 * len(re.findall(r"\n[ \t]*outer\s", text)), "corners of triangles")
    return leading_points(corners) if corners else np.empty((0, 3))
