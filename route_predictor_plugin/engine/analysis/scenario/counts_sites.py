"""Finds the roads whose traffic each count measures."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from ...core.arrays import Array, Bools, Floats, Ints
from ...roads.classes import osm_class
from ...roads.projection import to_metres
from ...storage.contents import Contents
from ..selection import other_carriageway, road_headings, roads_beside
from .counts_table import CountRows, Direction

REACH_M = 50.0  #: How far a site may lie from the street that it counts.
_TIE_M = 3.0  #: Streets whose distances from a site differ by less than this are equally near.
_TIE_SHARE = 0.25  #: Or by less than this share, as a site far from every street is placed roughly.
_SLIP_FACTOR = 2.0  #: A slip road gives way to its main road, up to this many times as far away.
_ALONG_COSINE = np.cos(np.radians(30))  #: A line runs along a road within this angle.
#: A road runs in a compass direction within this angle. "Northbound" names a route's general
#: course, so the angle is wide.
_COMPASS_COSINE = np.cos(np.radians(75))
_STROKE_M = 100.0  #: A line this short that runs along no road is drawn across one.
_FACING_M = 100.0  #: Two sites this near, on the two sides of a street, share its traffic.
_BOUND = ("northbound", "eastbound", "southbound", "westbound")


class Sites(NamedTuple):
    """A count measures the sum of its two roads' flows, each times its weight."""

    roads: Ints  #: (counts, 2); −1 for none.
    weights: Floats
    xy: Floats  #: The point, or the middle of the line; NaN for a row with no position.
    reading: Array  #: How it was read, or why it is left out.
    is_used: Bools
    has_rival: Bools  #: Another street is about as near.

    @property
    def street(self) -> Ints:
        """One number for both directions of each site's street."""
        return self.roads.max(axis=1)


class _Located(NamedTuple):
    road: Ints  #: The nearest that fits, or −1. For a line, the one that runs its way, if any does.
    along_m: Floats
    is_drawn: Bools  #: The site is a line along the road.
    is_against: Bools  #: That line is drawn against the road.
    has_rival: Bools


def find_sites(contents: Contents, rows: CountRows) -> Sites:
    network = contents.network
    xy, line_heading, line_m = _middles(rows.shape, network.centre)
    angle = np.radians(rows.bearing_deg)
    compass = np.column_stack([np.sin(angle), np.cos(angle)])
    located = _locate(contents, xy, line_heading, line_m, compass)
    road, is_found = np.maximum(located.road, 0), located.road >= 0
    is_two_way = network.opposite[road] >= 0
    other = np.where(
        is_two_way, network.opposite[road], other_carriageway(contents, road, located.along_m)
    )
    roads = np.where(is_found[:, None], np.column_stack([road, other]), -1)
    heading = road_headings(network, road, located.along_m)

    has_side = located.is_drawn | ~is_two_way
    has_count = is_found & (rows.vehicles > 0)
    weights = _weights(rows, roads, located, has_side, (heading * compass).sum(axis=1), xy)
    weights[roads < 0] = 0

    problems = {
        "it has no position": np.isnan(xy[:, 0]),
        "it has no number": np.isnan(rows.vehicles),
        "a count of 0 or less is taken for a missing one": rows.vehicles <= 0,
        f"no street of the study fits it within {REACH_M:.0f} m": ~is_found,
        "its street has no traffic in that direction": weights.sum(axis=1) == 0,
        "its street has a later count": _is_outdated(rows.year, roads, weights, has_count),
    }
    problem = np.select(list(problems.values()), list(problems), "")
    readings = [
        f"Left out: {problem[site]}"
        if problem[site]
        else _reading(weights[site], heading[site], is_two_way[site], other[site] >= 0)
        + (", the main one of several that are near" if located.has_rival[site] else "")
        for site in range(len(xy))
    ]
    is_used = problem == ""
    return Sites(roads, weights, xy, np.array(readings), is_used, is_used & located.has_rival)


def _middles(shapes: Array, centre: tuple[float, float]) -> tuple[Floats, Floats, Floats]:
    """Each shape's middle in metres; and for a line its unit heading there, and its length."""
    shapes = shapely.transform(shapes, partial(to_metres, centre))
    shapes[~np.isfinite(shapely.bounds(shapes)).all(axis=1)] = None
    line_m = np.where(shapely.get_dimensions(shapes) == 1, shapely.length(shapes), 0.0)
    xy, heading = shapely.bounds(shapely.centroid(shapes))[:, :2], np.zeros((len(shapes), 2))
    lines = np.flatnonzero(line_m > 0)
    middle, ahead = (
        shapely.get_coordinates(
            shapely.line_interpolate_point(shapes[lines], line_m[lines] / 2 + m)
        )
        for m in (0.0, 1.0)
    )
    xy[lines] = middle
    heading[lines] = (ahead - middle) / np.linalg.norm(ahead - middle, axis=1, keepdims=True)
    return xy, heading, line_m


def _locate(
    contents: Contents, xy: Floats, line_heading: Floats, line_m: Floats, compass: Floats
) -> _Located:
    """The nearest road that fits each site. Among those about as near, the busiest."""
    near = roads_beside(contents, xy, line_heading, _SLIP_FACTOR * REACH_M)
    is_along = (near.road >= 0) & (np.abs(near.cosine) > _ALONG_COSINE)
    # A stroke does not pick the next street.
    is_along &= near.distance_m <= np.minimum(line_m[:, None] / 2, REACH_M)
    is_drawn = is_along.any(axis=1)
    fits = np.where(is_drawn[:, None], is_along, (line_m <= _STROKE_M)[:, None])
    distance_m = np.where(fits, near.distance_m, np.inf)
    distance_m[distance_m.min(axis=1) > REACH_M] = np.inf
    is_passed_over = _slips_passed_over(contents, near.road, distance_m)
    distance_m[is_passed_over] = np.inf
    least_m = distance_m.min(axis=1, keepdims=True)
    tie_m = np.maximum(_TIE_M, _TIE_SHARE * least_m)
    is_nearest = np.isfinite(distance_m) & (distance_m <= least_m + tie_m)

    road_heading = road_headings(
        contents.network, np.maximum(near.road, 0).ravel(), near.along_m.ravel()
    )
    road_heading = road_heading.reshape(len(xy), -1, 2)
    runs_that_way = np.abs((road_heading * compass[:, None]).sum(axis=2)) > _COMPASS_COSINE
    is_nearest &= runs_that_way | ~(is_nearest & runs_that_way).any(axis=1, keepdims=True)

    site = np.arange(len(xy))
    busiest = np.where(is_nearest, contents.observed.trips[near.road], -1).argmax(axis=1)
    is_parallel = np.abs((road_heading * road_heading[site, busiest, None]).sum(2)) > _ALONG_COSINE
    classes = contents.network.classes.codes[near.road]
    is_same_street = is_parallel & (classes == classes[site, busiest, None])
    # Of that street's roads, the nearest. For a line, one that runs its way comes first.
    rank_m = np.where(is_nearest & is_same_street, distance_m - 1e-3 * near.cosine, np.inf)
    best = rank_m.argmin(axis=1)
    return _Located(
        road=np.where(is_nearest.any(axis=1), near.road[site, best], -1),
        along_m=near.along_m[site, best],
        is_drawn=is_drawn,
        is_against=is_drawn & (near.cosine[site, best] < 0),
        has_rival=(is_nearest & ~is_same_street | is_passed_over).any(axis=1),
    )


def _slips_passed_over(contents: Contents, roads: Ints, distance_m: Floats) -> Bools:
    """Of the roads near each site, the slip roads, if one is the nearest but a main road is little
    farther. That is a road of the class that it serves, or a busier one. Councils count those."""
    names = pd.Series([osm_class(name) for name in contents.network.classes.names])
    codes = contents.network.classes.codes[roads]
    is_slip = names.str.endswith("_link").to_numpy()[codes] & np.isfinite(distance_m)
    served = pd.factorize(names.str.removesuffix("_link"))[0][codes]
    trips = contents.observed.trips[roads]
    nearest = np.arange(len(roads))[:, None], distance_m.argmin(axis=1)[:, None]
    is_main = ~is_slip & ((served == served[nearest]) | (trips > trips[nearest]))
    is_main &= distance_m <= _SLIP_FACTOR * distance_m[nearest]
    return is_slip & is_slip[nearest] & is_main.any(axis=1, keepdims=True)


def _weights(
    rows: CountRows, roads: Ints, located: _Located, has_side: Bools, cosine: Floats, xy: Floats
) -> Floats:
    """The weights of each site's own road and of the one that runs the other way.

    `has_side` says that a site's position or drawing tells the two apart. `cosine` is that of the
    angle between its own road and its bearing.
    """
    direction, is_undivided = rows.direction, roads[:, 1] < 0
    is_open = np.isin(direction, (Direction.UNSTATED, Direction.UNKNOWN))
    is_facing = _is_facing(roads, xy, has_side & is_open)
    is_one = np.isin(direction, (Direction.ONE, Direction.UNKNOWN, Direction.BACKWARD))
    is_by_line = located.is_drawn & np.isin(direction, (Direction.ONE, Direction.BACKWARD))
    is_other_way = (direction == Direction.BACKWARD) != located.is_against
    own, other, mean, both, neither = (1, 0), (0, 1), (0.5, 0.5), (1, 1), (0, 0)
    rules = [
        (cosine > _COMPASS_COSINE, own),
        (cosine < -_COMPASS_COSINE, other),
        (direction == Direction.BEARING, neither),
        (is_undivided | is_facing, own),
        (is_by_line & is_other_way, other),
        (is_by_line | (direction == Direction.ONE) & has_side, own),
        (is_one, mean),
    ]
    chosen = np.select([applies for applies, _ in rules], range(len(rules)), len(rules))
    return np.array([*(weights for _, weights in rules), both], float)[chosen]


def _is_facing(roads: Ints, xy: Floats, is_candidate: Bools) -> Bools:
    """Whether a site has another one opposite it, so that each counts its own side."""
    sites = np.flatnonzero(is_candidate & (roads[:, 1] >= 0))
    # Rows at the same place, such as a site's years, would make the number of pairs quadratic.
    distinct, site = np.unique(np.column_stack([xy, roads])[sites], axis=0, return_inverse=True)
    a, b = KDTree(distinct[:, :2]).query_pairs(_FACING_M, output_type="ndarray").T
    own, other = distinct[:, 2], distinct[:, 3]
    faces = (other[a] == own[b]) | (other[b] == own[a])
    is_facing = np.zeros(len(xy), bool)
    is_facing[sites] = np.isin(site, [a[faces], b[faces]])
    return is_facing


def _is_outdated(year: Floats, roads: Ints, weights: Floats, has_count: Bools) -> Bools:
    """Whether the same roads have a count from a later year."""
    first, second = np.sort(np.where(weights > 0, roads, -1), axis=1).T
    latest = pd.Series(np.where(has_count, year, np.nan)).groupby([first, second]).transform("max")
    return year < latest.to_numpy()


def _reading(weights: Floats, heading: Floats, is_two_way: bool, has_other: bool) -> str:
    street = "a two-way street" if is_two_way else "a dual carriageway"
    if not has_other:
        return "A one-way street"
    if weights.sum() == 2:
        return f"Both directions of {street}"
    if weights.all():
        return f"One direction of {street}, set against the mean of the two"
    east, north = heading if weights[0] else -heading
    return f"The {_BOUND[round(np.arctan2(east, north) / (np.pi / 2)) % 4]} side of {street}"
