"""Undoes a shift of the GPS: a steady one, as from a wrong datum, or one of China's map grids."""

import math
from collections.abc import Callable

import numpy as np

from ..core.arrays import Floats
from ..core.errors import InputError

_RADIUS_M, _ECCENTRICITY_SQUARED = 6_378_245.0, 0.006_693_421_622_965_943  # Krasovsky's ellipsoid.
_MOST_SHIFT_M = 100_000
SWAPPED = "swapped"  #: The `gps_shift` of positions that have the latitude first.


def unshifted(lonlat: Floats, gps_shift: str) -> Floats:
    """Positions without the shift: "EAST,NORTH" in metres, or a name in `MAP_GRIDS`."""
    if onto_grid := MAP_GRIDS.get(gps_shift):
        # A grid's shift changes slowly from place to place, so iteration soon inverts it.
        true = lonlat
        for _ in range(3):
            true = true - (onto_grid(true) - lonlat)
        return true
    return lonlat - _in_degrees(*_metres(gps_shift), lonlat[:, 1])


def _metres(gps_shift: str) -> tuple[float, float]:
    try:
        east_m, north_m = map(float, gps_shift.split(","))
    except ValueError:
        east_m = north_m = math.nan
    if not math.hypot(east_m, north_m) <= _MOST_SHIFT_M:
        raise InputError(
            f"gps_shift cannot be '{gps_shift}'; give the metres east and north, such as 430,-175,"
            f" or {', '.join(MAP_GRIDS)} or {SWAPPED}."
        )
    return east_m, north_m


def _in_degrees(east_m: Floats | float, north_m: Floats | float, lat: Floats) -> Floats:
    """Divide by the ellipsoid's radii of curvature along the parallel and the meridian."""
    squeeze = 1 - _ECCENTRICITY_SQUARED * np.sin(np.radians(lat)) ** 2
    parallel_m = _RADIUS_M * np.cos(np.radians(lat)) / np.sqrt(squeeze)
    meridian_m = _RADIUS_M * (1 - _ECCENTRICITY_SQUARED) / squeeze**1.5
    return np.degrees(np.column_stack([east_m / parallel_m, north_m / meridian_m]))


def _onto_gcj02(lonlat: Floats) -> Floats:
    """The widely published formula: a polynomial and sine waves, in degrees from 105° E, 35° N."""
    x, y = (lonlat - (105, 35)).T

    def waves(degrees: Floats, *heights: float) -> Floats:
        angles = np.pi * degrees[:, None] / (1, 3, 12, 30)
        return 2 / 3 * np.sin(angles) @ heights

    shared_m = 0.1 * x * y + 40 / 3 * (np.sin(6 * np.pi * x) + np.sin(2 * np.pi * x))
    root = np.sqrt(np.abs(x))
    east_m = 300 + x + 2 * y + 0.1 * x**2 + 0.1 * root + waves(x, 20, 40, 150, 300)
    north_m = -100 + 2 * x + 3 * y + 0.2 * y**2 + 0.2 * root + waves(y, 20, 40, 160, 320)
    return lonlat + _in_degrees(east_m + shared_m, north_m + shared_m, lonlat[:, 1])


def _onto_bd09(lonlat: Floats) -> Floats:
    """Baidu's grid: GCJ-02, with a ripple in polar coordinates and a further steady shift."""
    lon, lat = _onto_gcj02(lonlat).T
    frequency = np.pi * 3000 / 180
    radius = np.hypot(lon, lat) + 2e-5 * np.sin(lat * frequency)
    angle = np.arctan2(lat, lon) + 3e-6 * np.cos(lon * frequency)
    return np.column_stack([radius * np.cos(angle) + 0.0065, radius * np.sin(angle) + 0.006])


#: For each grid, what it makes of WGS 84 positions.
MAP_GRIDS: dict[str, Callable[[Floats], Floats]] = {"gcj-02": _onto_gcj02, "bd-09": _onto_bd09}
