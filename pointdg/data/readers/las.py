"""LAS and LAZ, through laspy. Longitude and latitude become metres."""

import re
from pathlib import Path

import laspy
import numpy as np
from laspy.vlrs.known import GeoKeyDirectoryVlr, WktCoordinateSystemVlr

from pointdg.data.readers.degrees import PROJECT, in_metres, refuse_degrees, within_degrees
from pointdg.data.readers.native import contained
from pointdg.data.readers.shape import Shape, check_complete, check_declared_points
from pointdg.errors import UserError

# LASzip reads what lazrs's parallel decoder declines, such as the oldest LAZ; lazrs's serial decoder panics on it.
DECODERS = (laspy.LazBackend.LazrsParallel, laspy.LazBackend.Laszip)

# GeoTIFF's keys, and EPSG's codes for feet and for NAVD88 heights in feet.
MODEL_TYPE, GEOGRAPHIC_SYSTEM, PROJECTED_SYSTEM, VERTICAL_SYSTEM, VERTICAL_UNIT = 1024, 2048, 3072, 4096, 4099
GEOGRAPHIC_MODEL = 2
FEET = {9002, 9003, 6360, 8228}
METRES_PER_FOOT = 0.3048


def read(path: Path) -> Shape:
    with contained(), laspy.open(path, laz_backend=DECODERS) as file:
        header = file.header
        check_declared_points(header.point_count)
        chunks = [np.column_stack([chunk.x, chunk.y, chunk.z]) for chunk in file.chunk_iterator(1_000_000)]
    check_complete(sum(map(len, chunks)), header.point_count)
    points = chunks[0] if len(chunks) == 1 else np.concatenate(chunks)
    if not within_degrees(points):
        return Shape(points)
    if height_unit := _geographic_height_unit(header):
        return Shape(in_metres(points, height_unit), unit="m")
    if max(header.scales[:2]) <= min(1e-6, header.scales[2] / 5000):
        raise UserError(
            f"x and y have the precision of degrees, but it names no coordinate system in degrees. {PROJECT}"
        )
    refuse_degrees(points)
    return Shape(points)


def _geographic_height_unit(header: laspy.LasHeader) -> float | None:
    """The metres in a unit of height, if the file says that x and y are longitude and latitude."""
    records = [*header.vlrs, *(header.evlrs or ())]
    for record in records:
        if isinstance(record, WktCoordinateSystemVlr) and (system := record.string.upper()).strip():
            if re.search(r"PROJ(CS|CRS|ECTEDCRS)\b", system) or not re.search(r"GEOG(CS|CRS)\b|ELLIPSOIDAL,", system):
                return None
            return METRES_PER_FOOT if re.search(r'UNIT\s*\[\s*"[^"]*(FOOT|FEET|FT)', system) else 1.0
    for record in records:
        if isinstance(record, GeoKeyDirectoryVlr):
            keys = {key.id: key.value_offset for key in record.geo_keys}
            implied = GEOGRAPHIC_MODEL if GEOGRAPHIC_SYSTEM in keys and PROJECTED_SYSTEM not in keys else None
            if keys.get(MODEL_TYPE, implied) == GEOGRAPHIC_MODEL:
                return METRES_PER_FOOT if keys.get(VERTICAL_UNIT, keys.get(VERTICAL_SYSTEM)) in FEET else 1.0
    return None
