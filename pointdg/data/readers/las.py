"""LAS and LAZ, through laspy."""

from pathlib import Path

import laspy
import numpy as np

from pointdg.data.readers.shape import Shape, check_complete, check_count


def read(path: Path) -> Shape:
    with laspy.open(path) as file:
        declared = file.header.point_count
        check_count(declared)
        chunks = [np.column_stack([chunk.x, chunk.y, chunk.z]) for chunk in file.chunk_iterator(1_000_000)]
    points = np.concatenate([np.empty((0, 3)), *chunks])
    check_complete(len(points), declared)
    return Shape(points)
