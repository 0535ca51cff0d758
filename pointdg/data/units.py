"""Units of length, and the sizes that show when two sets of files are in different ones."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from pointdg.errors import UserError, require_choice

if TYPE_CHECKING:
    from pointdg.data.batches import Objects

MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0, "in": 25.4, "ft": 304.8, "um": 0.001}
# A scan shows a part of its object, or the object among other things, but is seldom off by this factor.
_FAR_OFF = 5.0
_WIDEST_RANGE = 200.0
_PROBED = 64


def unit_name(name: object) -> str:
    require_choice("unit", str(name), MILLIMETRES)
    return str(name)


def radii_of(clouds: np.ndarray) -> np.ndarray:
    """Of centred clouds (..., N, 3)."""
    return np.sqrt(np.einsum("...j,...j->...", clouds, clouds).max(axis=-1))


def require_one_unit(radii: Sequence[float], classes: Sequence[str]) -> None:
    small, large = int(np.argmin(radii)), int(np.argmax(radii))
    if radii[large] > _WIDEST_RANGE * radii[small]:
        raise UserError(
            f"{classes[large]} is {2 * radii[large]:.3g} mm across and {classes[small]} {2 * radii[small]:.3g} mm, so "
            "their files are probably in different units. Save them in one, and name it with data.units."
        )


def require_size_of_any(clouds: np.ndarray, radii: Sequence[float], option: str) -> None:
    """For the readings (..., N, 3) of one object, in millimetres."""
    found = radii_of(clouds)
    if found.max() < min(radii) / _FAR_OFF or found.min() > max(radii) * _FAR_OFF:
        scene = ", or add --scene if it shows a whole table" if found.min() > max(radii) else ""
        raise mismatch(float(np.median(found) / np.median(radii)), "it is", option + scene)


def require_size_of_class(objects: "Objects", radii: Sequence[float], whose: str, option: str) -> None:
    """For objects in millimetres, with or without labels. The `radii` are those of the classes."""
    some = objects[:: len(objects) // _PROBED + 1]
    if some:
        # Of the guesses at a scan's object, the one that is nearest in size.
        ratios = radii_of(some.readings().numpy()) / np.append(radii, np.median(radii))[some.labels, None]
        ratio = float(np.median(np.take_along_axis(ratios, np.abs(np.log(ratios)).argmin(1)[:, None], 1)))
        if not 1 / _FAR_OFF < ratio < _FAR_OFF:
            raise mismatch(ratio, f"The objects of {whose} are", option)


def mismatch(ratio: float, subject: str, option: str) -> UserError:
    pairs = [("mm", "m"), ("mm", "in"), ("mm", "cm"), ("cm", "m"), ("um", "mm")]
    times = max(ratio, 1 / ratio)
    small, large = min(pairs, key=lambda pair: abs(math.log(MILLIMETRES[pair[1]] / MILLIMETRES[pair[0]] / times)))
    factor = MILLIMETRES[large] / MILLIMETRES[small]
    return UserError(
        f"{subject} about {times:.0f} times {'larger' if ratio > 1 else 'smaller'} than the training objects, so the "
        f"units probably differ, as {small} and {large} do by {factor:g}. Name the unit with {option}."
    )
