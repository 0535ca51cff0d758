"""E57, through pye57: the valid points of all the scans, each in its pose."""

from pathlib import Path

import numpy as np
import pye57
from pye57.utils import convert_spherical_to_cartesian

from pointdg.data.readers.native import contained
from pointdg.data.readers.poses import moved, pose_matrices
from pointdg.data.readers.shape import Shape, check_declared_points

CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")


def read(path: Path) -> Shape:
    with contained(), pye57.E57(str(path)) as file:
        counts = [file.get_header(index).point_count for index in range(file.scan_count)]
        check_declared_points(sum(counts))
        return Shape(np.concatenate([_scan(file, index) for index, count in enumerate(counts) if count]), unit="m")


def _scan(file: pye57.E57, index: int) -> np.ndarray:
    # pye57's own transform takes a pose's numbers in the order stored, not by their names.
    fields = file.read_scan(index, transform=False, ignore_missing_fields=True)
    if CARTESIAN[0] in fields:
        points = np.column_stack([fields[name] for name in CARTESIAN])
    else:
        points = convert_spherical_to_cartesian(np.column_stack([fields[name] for name in SPHERICAL]))
    scan = file.get_header(index).node
    translation, rotation = (
        [scan["pose"][part][axis].value() if scan.isDefined(f"pose/{part}/{axis}") else 0 for axis in axes]
        for part, axes in (("translation", "xyz"), ("rotation", "xyzw"))
    )
    return moved(points, pose_matrices(translation, rotation))
