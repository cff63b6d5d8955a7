"""Counts the study's own trips between zones."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ...core.arrays import Array, Floats, Ints
from ...core.findings import Finding
from ...reading.table import counted
from ...roads.projection import to_metres
from ...storage.contents import Contents
from ..periods import Period, routes_in, trip_numbers
from ..picking import REACH_M


class _TripEnds(NamedTuple):
    """Where the trips start and end, sorted from west to east."""

    xy: Floats
    lonlat: Floats  #: A row of longitudes, and one of latitudes.
    of_trip: Ints  #: A row with the index of each trip's start, and one with that of its end.


def observed_trips(
    contents: Contents, shapes: Array, period: Period, radius_m: float
) -> tuple[Ints, list[Finding]]:
    """The period's trips, as origin zones × destination zones. `shapes` are in degrees.

    A trip that broke counts once, from the start of its first part to the end of its last.
    """
    ends = contents.once("trip ends", lambda: _trip_ends(contents))
    trips = np.flatnonzero(np.bincount(trip_numbers(contents)[routes_in(contents, period)]))
    radius_m = radius_m or REACH_M
    polygon, polygons = _smallest_polygon(ends.lonlat, shapes)
    zone = np.where(polygons > 0, polygon, _nearest_point(contents, ends.xy, shapes, radius_m))
    origin, destination = zone[ends.of_trip[:, trips]]
    is_inside = (origin >= 0) & (destination >= 0)
    counts = np.zeros((len(shapes), len(shapes)), np.int32)
    np.add.at(counts, (origin[is_inside], destination[is_inside]), 1)

    value = (
        f"{is_inside.sum():,} of the {counted(len(trips), 'trip')} ({period.description}) start"
        " and end in a zone"
    )
    if (shapely.get_dimensions(shapes) == 0).any():
        value += f". A point takes the ends nearest to it, within {radius_m:,.0f} m"
    findings = [Finding("Zones", "Observed trips", value)]
    if shared := int((polygons[ends.of_trip[:, trips]] > 1).any(axis=0).sum()):
        value = (
            f"{counted(shared, 'observed trip')} with an end in several zones: only the smallest"
            " counts it"
        )
        findings.append(Finding("Zones", "Zones that overlap", value, True))
    return counts, findings


def _trip_ends(contents: Contents) -> _TripEnds:
    network, matched = contents.network, contents.matched
    parts = pd.Series(matched.table["part"].to_numpy()).groupby(trip_numbers(contents))
    first, last = parts.idxmin().to_numpy(), parts.idxmax().to_numpy()
    start_m, end_m = matched.ends_m
    roads = np.append(matched.roads.firsts[first], matched.roads.lasts[last])
    xy = network.point_at(roads, np.append(start_m[first], end_m[last]))
    lonlat = network.to_lonlat(xy)
    order = np.argsort(lonlat[:, 0])
    return _TripEnds(xy[order], lonlat[order].T.copy(), np.argsort(order).reshape(2, -1))


def _nearest_point(contents: Contents, xy: Floats, shapes: Array, radius_m: float) -> Ints:
    """For each (x, y), the nearest zone within the radius that is not a polygon; or else −1."""
    points = np.flatnonzero(shapely.get_dimensions(shapes) < 2)
    lonlat, owner = shapely.get_coordinates(shapes[points], return_index=True)
    centres = to_metres(contents.network.centre, lonlat)
    is_placed = np.isfinite(centres).all(axis=1)
    if not is_placed.any():
        return np.full(len(xy), -1)
    # Where no point is near, the tree gives the index after its last.
    _, nearest = KDTree(centres[is_placed]).query(xy, distance_upper_bound=radius_m)
    return np.append(points[owner[is_placed]], -1)[nearest]


def _smallest_polygon(lonlat: Floats, shapes: Array) -> tuple[Ints, Ints]:
    """For each place, the smallest zone that it lies in, and the number that it lies in."""
    lon, lat = lonlat
    zone, count = np.zeros((2, len(lon)), int)
    polygons = np.flatnonzero(shapely.get_dimensions(shapes) == 2)
    polygons = polygons[np.argsort(-shapely.area(shapes[polygons]), kind="stable")]
    for polygon, bounds in zip(polygons, shapely.bounds(shapes[polygons]), strict=True):
        west, south, east, north = bounds
        first, stop = np.searchsorted(lon, west), np.searchsorted(lon, east, "right")
        near = first + np.flatnonzero((south <= lat[first:stop]) & (lat[first:stop] <= north))
        inside = near[shapely.intersects_xy(shapes[polygon], lon[near], lat[near])]
        zone[inside] = polygon
        count[inside] += 1
    return zone, count
