"""Catchments: the streets and the area within some minutes of a place, by expected travel time."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise
from typing import Any

import numpy as np
import shapely

from ...core.answers import Line, Place
from ...core.arrays import Floats, Ragged
from ...core.errors import InputError
from ...models.choice.expectations import OneToAll, Places
from ...roads.drawing import route_lines
from ...roads.network import Network
from ...storage.contents import Contents
from ..picking import REACH_M, as_lines, as_place, snap
from ..zone_places import zone_places
from .conditions import Conditions, read_conditions
from .moves import distances_moved_m
from .outlines import outlines
from .street_times import StreetPieces, cut_between, timed_points

MAX_MINUTES, MAX_LIMITS = 600, 20
DIRECTIONS = ("from", "to")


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
    points, step_m = timed_points(network, routes, conditions.time_s, 60 * minutes[-1])

    bands = [cut_between(points, low, high) for low, high in pairwise([-np.inf, *minutes])]
    street_km = np.cumsum([(each.end_m - each.start_m).sum() / 1000 for each in bands])
    # The place itself is in every area, however small the limit.
    xy = np.concatenate([points.xy, place_xy])
    polygons = outlines(xy, np.append(points.time_s, 0), [60 * each for each in minutes], step_m)
    areas = [_area(network, *each) for each in zip(minutes, street_km, polygons, strict=True)]
    notes += conditions.notes
    if _reaches_edge(contents, polygons[-1]):
        notes.append("The catchment reaches the edge of the study's roads, and stops there.")
    roads = _road_rows(network, StreetPieces(*map(np.concatenate, zip(*bands, strict=True))))
    place_lonlat = as_place(network, place_xy)
    return Catchment(place_lonlat, request.direction, conditions.at, areas[::-1], roads, notes)


def _read_minutes(given: str | float | Sequence[float]) -> list[float]:
    """The distinct limits, in rising order."""
    items = _numbers_in(given) if isinstance(given, str) else np.ravel(given)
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


def _numbers_in(text: str) -> list[str]:
    """Commas separate the numbers, unless semicolons do: then they are decimal marks."""
    numbers = re.sub(r"(?i)min[a-z]*", "", text)
    if ";" in numbers:
        return numbers.replace(",", ".").replace(";", " ").split()
    if re.search(r"\d,5\b", numbers) and re.search(r"[\d,]\s+\d", numbers):
        raise InputError(
            f"In the minutes '{text[:40]}' a comma may be a decimal mark; write decimals with a"
            " point, and the same mark between all the numbers, such as 2.5,5,10."
        )
    return numbers.replace(",", " ").split()


def _place(
    contents: Contents, conditions: Conditions, origin: Place
) -> tuple[Places, Floats, list[str]]:
    """The place as a matrix takes a point, its (x, y), and a note if it had to move."""
    snap(contents, origin, "the place")  # It refuses a bad place, or one with no road near.
    lonlat = np.array([origin], float)
    found = zone_places(contents, shapely.points(lonlat), 1)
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
    [moved_m] = distances_moved_m(contents, lonlat, xy)
    if not moved_m:
        return place, xy, []
    note = (
        f"The place moved {moved_m:,.0f} m to a street: its nearest road is closed, is a motorway,"
        " or cannot be reached or left."
    )
    return place, xy, [note]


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


def _road_rows(network: Network, pieces: StreetPieces) -> list[dict[str, Any]]:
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
