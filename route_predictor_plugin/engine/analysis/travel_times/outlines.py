"""Draws the areas around the streets that are reached in time, as contours on a grid."""

from collections.abc import Iterable, Sequence
from typing import Any

import contourpy
import numpy as np
from scipy import ndimage

from ...core.arrays import Bools, Floats

#: Land this near a street belongs to it. So a river or a park stays out, but for its edge.
FRONTAGE_M = 50.0
#: A gap between frontages that is no larger is the inside of a block, and belongs to its streets.
_LARGEST_BLOCK_M2 = 30_000.0
#: The outline runs midway between a cell inside, at 1, and one outside, at 0. Each later one is
#: drawn a hair farther out, so that rounding cannot make it cross the one before.
_FIRST_LEVEL, _LEVEL_STEP = 0.49, 0.005


def outlines(
    xy: Floats, time_s: Floats, limits_s: Sequence[float], cell_m: float
) -> list[list[list[Floats]]]:
    """For each limit, in rising order, its polygons: lists of rings, with the outer one first.

    `xy` are points along all the streets in and around the area, at most `cell_m` apart, and
    `time_s` is infinite for those that are not reached. Land takes its nearest street's time.
    """
    margin = int(FRONTAGE_M // cell_m) + 2
    corner = (np.floor(xy.min(axis=0) / cell_m) - margin) * cell_m
    column, row = np.rint((xy - corner) / cell_m).astype(int).T
    shape = row.max() + margin + 1, column.max() + margin + 1
    street_s, is_off_street = np.full(shape, np.inf), np.ones(shape, bool)
    np.minimum.at(street_s, (row, column), time_s)
    is_off_street[row, column] = False
    distance, nearest = ndimage.distance_transform_edt(is_off_street, return_indices=True)
    is_land = ~_large_gaps(distance * cell_m > FRONTAGE_M, cell_m)
    land_s = np.where(is_land, street_s[tuple(nearest)], np.inf)

    areas = []
    for number, limit_s in enumerate(limits_s):
        generator = contourpy.contour_generator(z=land_s <= limit_s, fill_type="OuterOffset")
        filled = generator.filled(_FIRST_LEVEL - number * _LEVEL_STEP, np.inf)
        polygons: Iterable[Any] = zip(*filled, strict=True)  # Vertices, and each ring's offset.
        areas.append([np.split(corner + each * cell_m, rings[1:-1]) for each, rings in polygons])
    return areas


def _large_gaps(is_gap: Bools, cell_m: float) -> Bools:
    gap, _ = ndimage.label(is_gap, np.ones((3, 3)))
    is_large = np.bincount(gap.ravel()) * cell_m**2 > _LARGEST_BLOCK_M2
    is_large[gap[0, 0]] = True  # The margin around everything.
    return is_gap & is_large[gap]
