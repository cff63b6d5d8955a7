"""Ground metres around a network's centre, in a transverse Mercator projection."""

from functools import lru_cache

import numpy as np
from pyproj import Proj

from ..core.arrays import Floats


@lru_cache(maxsize=8)
def _projection(centre: tuple[float, float]) -> Proj:
    return Proj(proj="tmerc", lon_0=centre[0], lat_0=centre[1], ellps="WGS84")


def to_metres(centre: tuple[float, float], lonlat: Floats) -> Floats:
    """Rows of (longitude, latitude) as rows of (x, y); infinite for a point out of range."""
    return np.column_stack(_projection(centre)(lonlat[:, 0], lonlat[:, 1]))


def to_degrees(centre: tuple[float, float], xy: Floats) -> Floats:
    """Rows of (x, y) as rows of (longitude, latitude)."""
    return np.column_stack(_projection(centre)(xy[:, 0], xy[:, 1], inverse=True))
