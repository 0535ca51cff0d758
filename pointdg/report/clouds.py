"""Small pictures of normalised z-up clouds, seen from a little above."""

import io
import math

import matplotlib as mpl
import numpy as np
from matplotlib.image import imsave

_TURN, _TILT = math.radians(35), math.radians(22)
RIGHT = np.array([math.cos(_TURN), math.sin(_TURN), 0])
AWAY = np.array([-math.sin(_TURN) * math.cos(_TILT), math.cos(_TURN) * math.cos(_TILT), -math.sin(_TILT)])
UP = np.cross(RIGHT, AWAY)
DEPTHS = (-1.0, 1.6)
THUMBNAIL_SIZE = 144
_SHADES = 24


def thumbnail(cloud: np.ndarray) -> bytes:
    """A PNG file, shaded by depth. A report has hundreds, which would take Matplotlib's axes minutes."""
    dot = 2 if len(cloud) > 256 else 3
    places = (np.stack([-cloud @ UP, cloud @ RIGHT]).clip(-1, 1) + 1) / 2 * (THUMBNAIL_SIZE - dot)
    rows, columns = places.round().astype(int)
    depth = np.full((THUMBNAIL_SIZE, THUMBNAIL_SIZE), np.nan)
    for down, across in np.ndindex(dot, dot):
        np.fmin.at(depth, (rows + down, columns + across), cloud @ AWAY)
    shades = mpl.colormaps["viridis"].resampled(_SHADES)
    imsave(content := io.BytesIO(), depth, *DEPTHS, shades, format="png", origin="upper")
    return content.getvalue()
