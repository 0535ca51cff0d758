"""Longitude and latitude, which are not lengths."""

import numpy as np

from pointdg.errors import UserError

# WGS 84
EQUATOR_RADIUS = 6_378_137.0
ECCENTRICITY_SQUARED = 0.00669437999014

# A degree is about 100 km, so an object with its height in metres comes out as a needle.
NEEDLE = 500
# In degrees, and in metres.
WIDEST_OBJECT, HIGHEST_OBJECT = 0.1, 10_000
PROJECT = "Export it in a projected system such as UTM"


def within_degrees(points: np.ndarray) -> bool:
    return not (np.abs(points[:100, :2]) > 360).any()


def refuse_degrees(points: np.ndarray) -> None:
    if not len(points) or not within_degrees(points) or _span(points[:100, 0]) > WIDEST_OBJECT:
        return
    width, height = max(_span(points[:, 0]), _span(points[:, 1])), _span(points[:, 2])
    if 0 < width < min(WIDEST_OBJECT, height / NEEDLE) and height < HIGHEST_OBJECT:
        raise UserError(f"it is {width:.2g} wide and {height:.2g} high, so x and y seem to be degrees. {PROJECT}")


def _span(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))


def in_metres(points: np.ndarray, metres_per_height_unit: float) -> np.ndarray:
    """Longitude, latitude and height as metres east and north of the first point, and height."""
    east = (points[:, 0] - points[0, 0] + 180) % 360 - 180
    north = points[:, 1] - points[0, 1]
    if (span := max(np.ptp(east), np.ptp(north))) > WIDEST_OBJECT:
        raise UserError(
            f"its coordinate system is in degrees, and {span:.2g} of them are too wide for one object. "
            "Correct the coordinate system, or export it in a projected one such as UTM"
        )
    latitude = np.radians(points[0, 1])
    flattening = 1 - ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    parallel_radius = EQUATOR_RADIUS * np.cos(latitude) / flattening**0.5
    meridian_radius = EQUATOR_RADIUS * (1 - ECCENTRICITY_SQUARED) / flattening**1.5
    return np.column_stack(
        [np.radians(east) * parallel_radius, np.radians(north) * meridian_radius, points[:, 2] * metres_per_height_unit]
    )
