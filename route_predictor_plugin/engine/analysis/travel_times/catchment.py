"""Catchments: the streets and the area within some minutes of a place, by expected travel time."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...core.answers import Line, Place
from ...core.arrays import Bools, Floats, Ints, Ragged, spans
from ...core.errors import InputError
from ...models.choice.expectations import OneToAll, Places
from ...roads.drawing import route_lines
from ...roads.network import Network
from ...storage.contents import Contents
from ..picking import REACH_M, as_lines, as_place, both_directions, snap
from ..zone_places import zone_places
from .conditions import Conditions, read_conditions
from .outlines import FRONTAGE_M, outlines

MAX_MINUTES, MAX_LIMITS = 600, 20
DIRECTIONS = ("from", "to")
#: Times are found at points this far apart along the streets, and interpolated between them.
#: A catchment that is wider than `_MOST_STEPS_ACROSS` of these gets longer steps.
_STEP_M, _MOST_STEPS_ACROSS = 20.0, 1000
#: Streets this far around those reached can bound the area.
_SURROUNDINGS_M = 6 * FRONTAGE_M
_NOTICEABLE_MOVE_M = 10.0


@dataclass(frozen=True)
class CatchmentArea:
    """All that is within `minutes`, so it includes the smaller areas."""

    minutes: float
    area_km2: float
    street_km: float  #: A two-way street counts once.
    polygons: list[list[Line]]


@dataclass(frozen=True)
class Catchment:
    place: Place  #: On its street.
    direction: str  #: "from" the place, or "to" it.
    at: str | None
    areas: list[CatchmentArea]  #: The largest first, so that a map draws the smaller on top.
    #: Pieces of street, each with the fields of `layers.CATCHMENT_ROADS` and its `line`.
    roads: list[dict[str, Any]]
    notes: list[str]


@dataclass(frozen=True)
class CatchmentRequest:
    minutes: str | float | Sequence[float]
    direction: str
    at: str | datetime | None
    scenario: Any


class _Points(NamedTuple):
    """Points along streets, in order, from each one's start to its end."""

    road: Ints
    along_m: Floats
    xy: Floats
    time_s: Floats  #: Infinite where it is known to be past the last limit.


class _Pieces(NamedTuple):
    """Pieces of street that each lie between one limit and the next."""

    road: Ints
    start_m: Floats
    end_m: Floats
    time_s: Floats  #: The longest on the piece.
    minutes: Floats  #: The first limit that it is within.


def catchment(contents: Contents, origin: Place, request: CatchmentRequest) -> Catchment:
    minutes = _read_minutes(request.minutes)
    if request.direction not in DIRECTIONS:
        raise InputError(f"'{request.direction}' is no direction; use {' or '.join(DIRECTIONS)}.")
    if not contents.observed.has_speeds:
        raise InputError(
            "This study has no travel times, which a catchment needs; match or add GPS with times."
        )
    conditions = read_conditions(contents, request.at, request.scenario)
    network = conditions.scenario.network
    place, place_xy, notes = _place(contents, conditions, origin)
    routes = OneToAll(conditions.costs, place, is_destination=request.direction == "to")
    points, step_m = _timed_points(network, routes, conditions.time_s, 60 * minutes[-1])

    bands = [_cut(points, low, high) for low, high in pairwise([-np.inf, *minutes])]
    street_km = np.cumsum([(each.end_m - each.start_m).sum() / 1000 for each in bands])
    # The place itself is in every area, even where the first point beside it is not.
    xy = np.concatenate([points.xy, place_xy])
    polygons = outlines(xy, np.append(points.time_s, 0), [60 * each for each in minutes], step_m)
    areas = [_area(network, *each) for each in zip(minutes, street_km, polygons, strict=True)]
    notes += conditions.notes
    if _reaches_edge(contents, polygons[-1]):
        notes.append("The catchment reaches the edge of the study's roads, and stops there.")
    roads = _road_rows(network, _Pieces(*map(np.concatenate, zip(*bands, strict=True))))
    place_lonlat = as_place(network, place_xy)
    return Catchment(place_lonlat, request.direction, conditions.at, areas[::-1], roads, notes)


def _read_minutes(given: str | float | Sequence[float]) -> list[float]:
    """The distinct limits, in rising order."""
    items = given.replace(",", " ").split() if isinstance(given, str) else np.ravel(given)
    try:
        minutes = sorted(set(map(float, items)))
    except (TypeError, ValueError):
        minutes = []
    if not 0 < len(minutes) <= MAX_LIMITS or not all(0 < each <= MAX_MINUTES for each in minutes):
        raise InputError(
            f"'{str(given)[:40]}' cannot be the minutes of a catchment; give up to {MAX_LIMITS}"
            f" numbers above 0 and up to {MAX_MINUTES}, such as 2.5,5,10."
        )
    return minutes


def _place(
    contents: Contents, conditions: Conditions, origin: Place
) -> tuple[Places, Floats, list[str]]:
    """The place as a matrix takes a point, its (x, y), and a note if it had to move."""
    nearest_roads, nearest_m = snap(contents, origin, "the place")
    found = zone_places(contents, shapely.points(np.array([origin], float)), 1)
    if not len(found.roads):
        raise InputError(
            f"The only roads within {REACH_M:,.0f} m of the place are motorways, or cannot be"
            " reached or left; choose a place on a street."
        )
    place, _, is_blocked = conditions.open_places(found.roads, found.along_m)
    if is_blocked[0]:
        raise InputError("The scenario closes every street near the place; choose another place.")
    network, road = conditions.scenario.network, place.roads[:, 0]
    xy = network.point_at(road, place.behind[:, 0] * network.length_m[road])
    moved_m = np.linalg.norm(xy - contents.network.point_at(nearest_roads[:, 0], nearest_m[:, 0]))
    if moved_m < _NOTICEABLE_MOVE_M:
        return place, xy, []
    note = (
        f"The place moved {moved_m:,.0f} m to a street: its nearest road is closed, is a motorway,"
        " or cannot be reached or left."
    )
    return place, xy, [note]


def _timed_points(
    network: Network, routes: OneToAll, time_s: Floats, limit_s: float
) -> tuple[_Points, float]:
    """Points on the streets in and around the catchment, and the longest step between two."""
    # No expected time is below the quickest.
    is_possible = routes.least(time_s) <= limit_s
    is_possible |= is_possible[network.opposite] & (network.opposite >= 0)
    vertices = network.shapes.take(np.flatnonzero(is_possible)).values
    low, high = vertices.min(axis=0) - _SURROUNDINGS_M, vertices.max(axis=0) + _SURROUNDINGS_M
    step_m = max(_STEP_M, float((high - low).max()) / _MOST_STEPS_ACROSS)
    streets = np.flatnonzero(_streets_inside(network, low, high))
    steps = np.maximum(np.ceil(network.length_m[streets] / step_m), 1).astype(int)
    road = streets.repeat(steps + 1)
    along_m = spans(np.zeros_like(steps), steps + 1) / steps.repeat(steps + 1)
    along_m *= network.length_m[road]
    xy = network.point_at(road, along_m)
    is_kept = ((low <= xy) & (xy <= high)).all(axis=1)  # A long road can lead far outside.
    road, along_m, xy = road[is_kept], along_m[is_kept], xy[is_kept]

    is_timed, point_s = is_possible[road], np.full(len(road), np.inf)
    places = Places.on(network, *both_directions(network, road[is_timed], along_m[is_timed]))
    point_s[is_timed] = np.nan_to_num(routes.expected(time_s[None], places)[0], nan=np.inf)
    return _Points(road, along_m, xy, point_s), step_m


def _streets_inside(network: Network, low: Floats, high: Floats) -> Bools:
    """One direction of each street that has a vertex in a box."""
    x, y = network.shapes.values.T
    is_inside = (low[0] <= x) & (x <= high[0]) & (low[1] <= y) & (y <= high[1])
    is_first_direction = (network.opposite < 0) | (network.opposite >= np.arange(network.roads))
    return is_first_direction & np.logical_or.reduceat(is_inside, network.shapes.offsets[:-1])


def _cut(points: _Points, low_minutes: float, high_minutes: float) -> _Pieces:
    """The pieces of street whose time is above the low limit, and up to the high one."""
    road, along_m, _, time_s = points
    low_s, high_s = 60 * low_minutes, 60 * high_minutes
    before_s, after_s = time_s[:-1], time_s[1:]
    is_step = (road[:-1] == road[1:]) & np.isfinite(before_s + after_s)
    is_inside = (np.maximum(before_s, after_s) > low_s) & (np.minimum(before_s, after_s) < high_s)
    step = np.flatnonzero(is_step & is_inside)
    # Where each step crosses each limit, as a share of its length.
    with np.errstate(divide="ignore"):
        crossings = (np.array([[low_s], [high_s]]) - time_s[step]) / (
            after_s[step] - before_s[step]
        )
    enters, leaves = np.sort(crossings, axis=0).clip(0, 1)
    goes_on = (np.diff(step) == 1) & (leaves[:-1] == 1) & (enters[1:] == 0)
    first = np.flatnonzero(np.append(True, ~goes_on)[: len(step)])
    last = np.append(first, len(step))[1:] - 1
    step_m = np.diff(along_m)[step]
    start_m, end_m = along_m[step] + enters * step_m, along_m[step] + leaves * step_m
    longest_s = np.maximum.reduceat(np.maximum(before_s, after_s)[step], first).clip(max=high_s)
    minutes = np.full(len(first), high_minutes)
    return _Pieces(road[step[first]], start_m[first], end_m[last], longest_s, minutes)


def _reaches_edge(contents: Contents, polygons: list[list[Floats]]) -> bool:
    """Whether an area meets the convex hull of the junctions."""
    edge = contents.once(
        "edge of the network",
        lambda: shapely.linestrings(contents.network.junction_xy).convex_hull.boundary,
    )
    return any(shapely.Polygon(rings[0]).intersects(edge) for rings in polygons)


def _area(
    network: Network, minutes: float, street_km: float, polygons: list[list[Floats]]
) -> CatchmentArea:
    area_m2 = sum(shapely.Polygon(rings[0], rings[1:]).area for rings in polygons)
    every_ring = Ragged.from_rows([ring for rings in polygons for ring in rings], float)
    lines = iter(as_lines(every_ring._replace(values=network.to_lonlat(every_ring.values))))
    in_degrees = [[next(lines) for _ in rings] for rings in polygons]
    return CatchmentArea(minutes, round(area_m2 / 1e6, 4), round(float(street_km), 3), in_degrees)


def _road_rows(network: Network, pieces: _Pieces) -> list[dict[str, Any]]:
    road, start_m, end_m, time_s, minutes = pieces
    if not len(road):
        return []
    lines = route_lines(network, Ragged(road, np.arange(len(road) + 1)), start_m, end_m)
    columns = {
        "id": network.table["id"].take(road).tolist(),
        "class": network.table["class"].take(road).tolist(),
        "name": network.labels["name"].take(road).tolist(),
        "minutes": minutes.tolist(),
        "time_s": time_s.round(1).tolist(),
        "length_m": (end_m - start_m).round(1).tolist(),
        "line": as_lines(lines),
    }
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
