"""Counts the study's own trips between zones."""

import numpy as np
import pandas as pd
import shapely

from ...core.arrays import Array, Floats, Ints
from ...core.findings import Finding
from ...reading.table import counted
from ...roads.projection import to_metres
from ...storage.contents import Contents
from ..periods import Period, routes_in, trip_numbers
from ..picking import REACH_M


def observed_trips(
    contents: Contents, shapes: Array, period: Period, radius_m: float
) -> tuple[Ints, Finding]:
    """The period's trips, as origin zones × destination zones. `shapes` are in degrees.

    A trip that broke counts once, from the start of its first part to the end of its last.
    """
    network, matched = contents.network, contents.matched
    parts = pd.Series(matched.table["part"].to_numpy()).groupby(trip_numbers(contents))
    trips = np.unique(trip_numbers(contents)[routes_in(contents, period)])
    first, last = parts.idxmin().to_numpy()[trips], parts.idxmax().to_numpy()[trips]
    start_m, end_m = matched.ends_m
    starts = network.point_at(matched.roads.firsts[first], start_m[first])
    ends = network.point_at(matched.roads.lasts[last], end_m[last])
    zones = _zone_of(contents, np.concatenate([starts, ends]), shapes, radius_m or REACH_M)
    origin, destination = np.split(zones, 2)
    is_inside = (origin >= 0) & (destination >= 0)
    counts = np.zeros((len(shapes), len(shapes)), np.int32)
    np.add.at(counts, (origin[is_inside], destination[is_inside]), 1)

    value = (
        f"{is_inside.sum():,} of the {counted(len(trips), 'trip')} at {period.description} start"
        " and end in a zone"
    )
    if (shapely.get_dimensions(shapes) == 0).any():
        value += f". A point takes the ends nearest to it, within {radius_m or REACH_M:,.0f} m"
    return counts, Finding("Zones", "Observed trips", value)


def _zone_of(contents: Contents, xy: Floats, shapes: Array, radius_m: float) -> Ints:
    """The smallest polygon that holds each (x, y); or else the nearest other shape; or else −1."""
    from scipy.spatial import KDTree

    network, zone = contents.network, np.full(len(xy), -1)
    is_area = shapely.get_dimensions(shapes) == 2
    lonlat, owner = shapely.get_coordinates(np.where(is_area, None, shapes), return_index=True)
    centres = to_metres(network.centre, lonlat)
    is_placed = np.isfinite(centres).all(axis=1)
    if is_placed.any():
        distance_m, nearest = KDTree(centres[is_placed]).query(xy, distance_upper_bound=radius_m)
        is_near = np.isfinite(distance_m)
        zone[is_near] = owner[is_placed][nearest[is_near]]
    if is_area.any():
        areas = np.flatnonzero(is_area)
        areas = areas[np.argsort(shapely.area(shapes[areas]), kind="stable")]
        tree = shapely.STRtree(shapely.points(network.to_lonlat(xy)))
        area, point = tree.query(shapes[areas], "intersects")
        inside, smallest = np.unique(point, return_index=True)
        zone[inside] = areas[area[smallest]]
    return zone
