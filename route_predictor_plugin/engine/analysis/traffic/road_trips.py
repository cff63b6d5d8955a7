"""The observed trips that used one road: a select-link analysis."""

from dataclasses import replace

import numpy as np
import pandas as pd
import shapely

from ....layers import FEW_TRIPS
from ....settings import BOTH_WAYS, COMPASS
from ...core.answers import Place
from ...core.arrays import Bools, Floats, Ints
from ...core.errors import InputError
from ...roads.drawing import road_lines
from ...roads.network import Network
from ...storage.contents import Contents
from ..departure import has_times
from ..periods import Period, departures, routes_in, trip_numbers
from ..picking import as_lines
from ..road_lists import road_mask, road_name
from ..selection import find_roads
from .answers import Direction, Hour, RoadTrips, TreeRoad, TripEnds
from .compass import bearing_deg, bearing_of_point, compass_point, turn_deg
from .counts import count_trips, passes
from .questions import observed_period, xy_near_roads
from .speeds import mean_speeds, timed_passages

_HEADING_REACH_M = 25.0  #: A road's direction is measured this far on each side of the place.
_WIDEST_DEG = 70  #: A road runs towards a point of the compass if it is within this angle of it.
_ENDS_CELL_M = 500.0
_HOURS = 24


def road_trips(
    contents: Contents, place: Place, period: str | None, towards: str, least_share: float
) -> RoadTrips:
    network, chosen_period = contents.network, observed_period(contents, period)
    xy = xy_near_roads(contents, place)
    roads = np.array(find_roads(contents, [[tuple(place)]]).roads)
    bearings = _bearings_near(network, roads, xy)
    roads, bearings = roads[bearings.argsort()], np.sort(bearings)
    is_chosen = _runs_towards(bearings, towards)
    routes, used = passes(contents, road_mask(network, roads.tolist()), chosen_period)
    trip = trip_numbers(contents)
    lines = as_lines(road_lines(network, roads))
    directions = [
        Direction(
            towards=compass_point(bearings[index]),
            road=road,
            id=network.table["id"].iloc[road],
            trips=len(np.unique(trip[routes[used == road]])),
            is_chosen=bool(is_chosen[index]),
            line=lines[index],
        )
        for index, road in enumerate(roads.tolist())
    ]

    is_counted = road_mask(network, roads[is_chosen].tolist())
    routes = np.unique(routes[is_counted[used]])
    first_routes = routes[np.unique(trip[routes], return_index=True)[1]]
    parts = _all_parts(contents, first_routes, chosen_period)
    timed = timed_passages(contents, routes)
    is_here = is_counted[timed.road]
    length_m, took_s = network.length_m[timed.road[is_here]], timed.took_s[is_here]
    speed_kmh, count = mean_speeds(np.zeros(len(took_s), int), length_m, took_s, 1)
    answer = RoadTrips(
        name=_name(network, directions),
        period=chosen_period.description,
        trips=len(first_routes),
        speed_kmh=_known(speed_kmh)[0],
        timed=int(count[0]),
        directions=directions,
        tree=_tree(contents, parts, is_counted, least_share),
        ends=_ends(contents, parts, xy),
        hours=_hours(contents, first_routes, timed.route[is_here], length_m, took_s),
        notes=[],
    )
    return replace(answer, notes=_notes(answer))


def _bearings_near(network: Network, roads: Ints, xy: Floats) -> Floats:
    """The direction of travel on each road, where it is nearest to a point."""
    shapes = network.shapes.take(roads)
    lines = shapely.linestrings(shapes.values, indices=shapes.owners)
    along_m = shapely.line_locate_point(lines, shapely.Point(xy))
    behind = network.point_at(roads, np.maximum(along_m - _HEADING_REACH_M, 0))
    return bearing_deg(network.point_at(roads, along_m + _HEADING_REACH_M) - behind)


def _runs_towards(bearings: Floats, towards: str) -> Bools:
    if towards == BOTH_WAYS:
        return np.ones(len(bearings), bool)
    if towards not in COMPASS:
        raise InputError(
            f"'{towards}' is no direction; choose from {BOTH_WAYS}, {', '.join(COMPASS)}."
        )
    is_chosen = np.abs(turn_deg(bearings, bearing_of_point(towards))) < _WIDEST_DEG
    if not is_chosen.any():
        ways = " or ".join(map(compass_point, bearings))
        raise InputError(f"This street does not run {towards} there; choose {ways}.")
    return is_chosen


def _all_parts(contents: Contents, routes: Ints, period: Period) -> Ints:
    """These routes with the other parts of their trips in the period, by trip and then in order."""
    trip = trip_numbers(contents)
    parts = np.flatnonzero(np.isin(trip, trip[routes]) & routes_in(contents, period))
    return parts[np.argsort(trip[parts], kind="stable")]


def _tree(contents: Contents, parts: Ints, is_counted: Bools, least_share: float) -> list[TreeRoad]:
    network, roads = contents.network, contents.matched.roads.take(parts)
    names, trip = np.unique(trip_numbers(contents)[parts], return_inverse=True)
    trip_of_use = trip.repeat(roads.lengths)
    hits = np.flatnonzero(is_counted.take(roads.values))
    first_hit = hits[np.unique(trip_of_use[hits], return_index=True)[1]]
    is_before = np.arange(len(trip_of_use)) < first_hit[trip_of_use]
    trips, before, after = (
        count_trips(trip, each, network.roads)
        for each in (roads, roads.keep(is_before), roads.keep(~is_before))
    )
    shown = np.flatnonzero((trips > 0) & (trips >= least_share * len(names)))
    shown = shown[np.argsort(trips[shown], kind="stable")]
    ids, share = network.table["id"].iloc[shown], trips[shown] / len(names)
    columns = shown, ids, trips[shown], share, before[shown], after[shown]
    lines = as_lines(road_lines(network, shown))
    return list(map(TreeRoad, *(each.tolist() for each in columns), lines))


def _ends(contents: Contents, parts: Ints, xy: Floats) -> list[TripEnds]:
    network, matched = contents.network, contents.matched
    trip = trip_numbers(contents)[parts]
    first, last = parts[np.diff(trip, prepend=-1) != 0], parts[np.diff(trip, append=-1) != 0]
    start_m, end_m = matched.ends_m
    ends = [
        *_by_cell(network, "origin", matched.roads.firsts[first], start_m[first], xy),
        *_by_cell(network, "destination", matched.roads.lasts[last], end_m[last], xy),
    ]
    return sorted(ends, key=lambda each: -each.trips)


def _by_cell(
    network: Network, end: str, roads: Ints, along_m: Floats, seen_from: Floats
) -> list[TripEnds]:
    xy = network.point_at(roads, along_m)
    column, row = (xy // _ENDS_CELL_M).T
    _, cell, trips = np.unique(column + 1j * row, return_inverse=True, return_counts=True)
    means = np.column_stack([np.bincount(cell, axis) / trips for axis in xy.T])
    # Each cell is named after the road on which most of its trips start or end.
    by_use = np.argsort(-np.bincount(roads)[roads], kind="stable")
    commonest = roads[by_use[np.unique(cell[by_use], return_index=True)[1]]]
    streets, offsets = network.labels["name"].iloc[commonest], means - seen_from
    return [
        TripEnds(
            end=end,
            where=_where(street, away_m, bearing),
            trips=count,
            share=count / len(roads),
            place=(lon, lat),
        )
        for street, away_m, bearing, count, (lon, lat) in zip(
            streets,
            np.hypot(*offsets.T),
            bearing_deg(offsets),
            trips.tolist(),
            network.to_lonlat(means).tolist(),
            strict=True,
        )
    ]


def _where(street: str, away_m: float, bearing: float) -> str:
    is_near = away_m < _ENDS_CELL_M / 2
    position = "close by" if is_near else f"{away_m / 1000:.1f} km {compass_point(bearing)}"
    return f"{street}, {position}" if street else position


def _hours(
    contents: Contents, routes: Ints, timed_routes: Ints, length_m: Floats, took_s: Floats
) -> list[Hour]:
    if not has_times(contents):
        return []
    # A route with no departure goes to an extra hour, which is left out.
    hour, timed_hour = (
        pd.DatetimeIndex(departures(contents)[each]).hour.fillna(_HOURS).to_numpy(int)
        for each in (routes, timed_routes)
    )
    trips = np.bincount(hour, minlength=_HOURS)
    speed_kmh, count = mean_speeds(timed_hour, length_m, took_s, _HOURS + 1)
    return list(map(Hour, range(_HOURS), trips.tolist(), _known(speed_kmh), count.tolist()))


def _known(values: Floats) -> list[float | None]:
    return [None if np.isnan(each) else each for each in values.tolist()]


def _name(network: Network, directions: list[Direction]) -> str:
    chosen = [each for each in directions if each.is_chosen]
    street = road_name(network, chosen[0].road)
    return f"{street}, {'both ways' if len(chosen) > 1 else f'{chosen[0].towards}bound'}"


def _notes(answer: RoadTrips) -> list[str]:
    ways = ", ".join(f"{each.trips:,} {each.towards}bound" for each in answer.directions)
    notes = [f"{answer.name}. Observed trips ({answer.period}): {ways}."]
    if answer.speed_kmh is not None:
        notes.append(f"Mean speed: {answer.speed_kmh} km/h, from {answer.timed:,} passages.")
    if answer.trips < FEW_TRIPS:
        notes.append(f"Fewer than {FEW_TRIPS} trips are too few to rely on.")
    return notes
