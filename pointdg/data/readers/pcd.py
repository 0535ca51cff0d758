"""PCD in its three encodings, through pypcd4."""

from pathlib import Path

import numpy as np
from pypcd4 import Encoding, MetaData, PointCloud

from pointdg.data.readers.arrays import coordinates
from pointdg.data.readers.shape import Shape, check_complete, check_count
from pointdg.data.readers.text import open_text
from pointdg.errors import UserError


def read(path: Path) -> Shape:
    with open_text(path) as file:
        lines = []
        for line in file:
            lines.append(line.strip())
            if lines[-1].startswith("DATA"):
                break
        else:
            raise UserError("truncated or not PCD: its header has no DATA line. Export it again")
        header = MetaData.parse_header(lines)
        check_count(header.points)
        if header.points == 0:
            raise UserError("there are no points")
        if header.data == Encoding.ASCII:
            # In float64 whatever the header says, or georeferenced coordinates would lose digits.
            fields = [(name, np.float64) for name in header.build_dtype().names or ()]
            table = np.loadtxt(file, fields, ndmin=1)
        else:
            table = PointCloud.from_path(path).pc_data
    check_complete(len(table), header.points)
    return Shape(coordinates(table))
