"""Meshes of machine parts in millimetres, and of objects that are none of them."""

import itertools
from collections.abc import Sequence

import numpy as np
from trimesh import Trimesh, creation, transformations, util

from pointdg.errors import UserError

Point = Sequence[float]
# The powers of 1.3 by which a variant is wider and longer than its part.
_VARIANTS = [steps for steps in itertools.product((0, 1, -1, 2), repeat=2) if any(steps)]


def _block(low: Point, high: Point) -> Trimesh:
    return creation.box(bounds=[low, high])


def _rod(radius: float, start: Point, end: Point, sides: int = 32) -> Trimesh:
    return creation.cylinder(radius, segment=[start, end], sections=sides)


def _turned(*outline: tuple[float, float], sides: int = 32) -> Trimesh:
    """The closed outline of (radius, height), revolved about z."""
    return creation.revolve([*outline, outline[0]], sections=sides)


def _tube(inner: float, outer: float, height: float, sides: int = 32) -> Trimesh:
    return _turned((inner, 0), (outer, 0), (outer, height), (inner, height), sides=sides)


def _spun(mesh: Trimesh, angle: float, axis: Point = (0, 0, 1)) -> Trimesh:
    return mesh.apply_transform(transformations.rotation_matrix(angle, axis))


def parts(count: int = 15) -> dict[str, Trimesh]:
    """The first fifteen have two bolts that differ only in size, a mirrored pair and two flat parts.

    Further ones are those in other proportions.
    """
    bolt = _rod(5, (0, 0, 0), (0, 0, 45)) + _rod(9.8, (0, 0, -6.4), (0, 0, 0), sides=6)
    arm = _block((0, 0, 0), (70, 12, 12)) + _block((0, 12, 0), (12, 45, 12)) + _block((58, 0, 12), (70, 12, 35))
    teeth = [_spun(_block((26, -3, 0), (34, 3, 10)), angle) for angle in np.arange(12) * np.pi / 6]
    webs = [_block((x, 12, 0), (x + 14, 38, 3)) for x in (0, 38, 76)]
    found = {
        "bolt_m10": bolt,
        "bolt_m16": bolt.copy().apply_scale(1.6),
        "arm_left": arm,
        "arm_right": arm.copy().apply_scale([1, -1, 1]),
        "nut": _tube(10, 14, 16) + _tube(13, 17.3, 16, sides=6),
        "washer": _tube(12.5, 28, 4),
        "plate": util.concatenate([_block((0, 0, 0), (90, 12, 3)), _block((0, 38, 0), (90, 50, 3)), *webs]),
        "flange": _tube(10, 45, 8) + _tube(10, 18, 30),
        "bracket": _block((0, 0, 0), (60, 40, 4)) + _block((0, 0, 4), (4, 40, 45)),
        "bushing": _tube(11, 15, 50),
        "gear": util.concatenate([_tube(6, 27, 10), *teeth]),
        "tee": _rod(10, (0, 0, -35), (0, 0, 35)) + _rod(10, (0, 0, 0), (35, 0, 0)),
        "shaft": _rod(6, (0, 0, 0), (0, 0, 110)) + _rod(10, (0, 0, 30), (0, 0, 70)),
        "channel": util.concatenate(
            [_block((0, 0, 0), (30, 3, 80)), *(_block((x, 3, 0), (x + 3, 22, 80)) for x in (0, 27))]
        ),
        "pulley": _turned((5, 0), (24, 0), (24, 3), (15, 10), (24, 17), (24, 20), (5, 20)),
    }
    found |= {
        f"{name}_{number}": mesh.copy().apply_scale(1.3 ** np.array([wider, wider, longer]))
        for number, (wider, longer) in enumerate(_VARIANTS, 2)
        for name, mesh in found.items()
        if name != "bolt_m16"
    }
    if count > len(found):
        raise UserError(f"There are only {len(found)} generated parts, not {count}.")
    return dict(itertools.islice(found.items(), count))


def strangers() -> dict[str, Trimesh]:
    """Objects of the parts' sizes."""
    return {
        "ball": creation.icosphere(3, 22),
        "cone": creation.cone(22, 55),
        "ring": creation.torus(26, 7),
        "brick": _block((0, 0, 0), (55, 32, 24)),
        "cross": _block((-38, -6, 0), (38, 6, 12)) + _block((-6, -38, 0), (6, 38, 12)),
        "cup": _turned((0, 0), (20, 0), (30, 55), (27, 55), (18, 4), (0, 4)),
        "dumbbell": _rod(5, (0, 0, 0), (0, 0, 70)) + _rod(16, (0, 0, 0), (0, 0, 12)) + _rod(16, (0, 0, 58), (0, 0, 70)),
        "wedge": _rod(28, (0, 0, 0), (0, 0, 30), sides=3),
        "key": _rod(4, (0, 0, 0), (90, 0, 0), sides=6) + _rod(4, (2, 0, 0), (2, 32, 0), sides=6),
        "stairs": util.concatenate(
            [_block((0, 0, 10 * step), (60 - 20 * step, 35, 10 * step + 10)) for step in range(3)]
        ),
    }
