"""The expected time at points along the streets around a place, and the streets cut by it."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, spans
from ...models.choice.expectations import OneToAll, Places
from ...roads.network import Network
from ..picking import both_directions
from .outlines import FRONTAGE_M

#: Times are found at points this far apart along the streets, and interpolated between them.
#: A catchment that is wider than `_MOST_STEPS_ACROSS` of these gets longer steps.
_STEP_M, _MOST_STEPS_ACROSS = 20.0, 1000
#: Streets this far around those reached can bound the area.
_SURROUNDINGS_M = 6 * FRONTAGE_M
_BESIDE_M = 0.001  #: A point this far from the place is just before it, or just past it.


class StreetPoints(NamedTuple):
    """Points along streets, in order, from each one's start to its end."""

    road: Ints
    along_m: Floats
    xy: Floats
    time_s: Floats  #: Infinite where it is known to be past the last limit.


class StreetPieces(NamedTuple):
    """Pieces of street that each lie between one limit and the next."""

    road: Ints
    start_m: Floats
    end_m: Floats
    time_s: Floats  #: The longest on the piece.
    minutes: Floats  #: The first limit that it is within.


def timed_points(
    network: Network, routes: OneToAll, time_s: Floats, limit_s: float
) -> tuple[StreetPoints, float]:
    """Points on the streets in and around the catchment, and the longest step between two."""
    # No expected time is below the quickest.
    is_possible = routes.least(time_s) <= limit_s
    is_possible |= is_possible[network.opposite] & (network.opposite >= 0)
    vertices = network.shapes.take(np.flatnonzero(is_possible)).values
    low, high = vertices.min(axis=0) - _SURROUNDINGS_M, vertices.max(axis=0) + _SURROUNDINGS_M
    step_m = max(_STEP_M, float((high - low).max()) / _MOST_STEPS_ACROSS)
    streets = np.flatnonzero(_streets_inside(network, low, high))
    road, along_m, nudge_m = _with_place(network, routes.place, *_spaced(network, streets, step_m))
    xy = network.point_at(road, along_m)
    is_kept = ((low <= xy) & (xy <= high)).all(axis=1)  # A long road can lead far outside.

    is_timed, point_s = is_kept & is_possible[road], np.full(len(road), np.inf)
    ends = both_directions(network, road[is_timed], (along_m + nudge_m)[is_timed])
    expected_s = routes.expected(time_s[None], Places.on(network, *ends))[0]
    point_s[is_timed] = np.nan_to_num(expected_s, nan=np.inf)
    return StreetPoints(road[is_kept], along_m[is_kept], xy[is_kept], point_s[is_kept]), step_m


def _spaced(network: Network, streets: Ints, step_m: float) -> tuple[Ints, Floats]:
    """The road of each point and the distance along it, from end to end of these streets."""
    steps = np.maximum(np.ceil(network.length_m[streets] / step_m), 1).astype(int)
    road = streets.repeat(steps + 1)
    share = spans(np.zeros_like(steps), steps + 1) / steps.repeat(steps + 1)
    return road, share * network.length_m[road]


def _with_place(
    network: Network, place: Places, road: Ints, along_m: Floats
) -> tuple[Ints, Floats, Floats]:
    """Add the place to the points. The third array says how far from each point to take its time.

    On a one-way street the time jumps at the place, as the other side takes a trip around the
    block. So there the place is two points, timed just before it and just past it.
    """
    street, behind = place.roads[0, 0], place.behind[0, 0]
    if 0 <= network.opposite[street] < street:
        street, behind = network.opposite[street], 1 - behind
    place_m = behind * network.length_m[street]
    nudge_m = [-_BESIDE_M, _BESIDE_M] if place.roads[0, 1] < 0 else [0.0]
    is_apart = (road != street) | (np.abs(along_m - place_m) > _BESIDE_M)
    road, along_m = road[is_apart], along_m[is_apart]
    is_before = (road < street) | ((road == street) & (along_m < place_m))
    at = np.full(len(nudge_m), is_before.sum())
    return (
        np.insert(road, at, street),
        np.insert(along_m, at, place_m),
        np.insert(np.zeros(len(road)), at, nudge_m),
    )


def _streets_inside(network: Network, low: Floats, high: Floats) -> Bools:
    """One direction of each street that has a vertex in a box."""
    x, y = network.shapes.values.T
    is_inside = (low[0] <= x) & (x <= high[0]) & (low[1] <= y) & (y <= high[1])
    is_first_direction = (network.opposite < 0) | (network.opposite >= np.arange(network.roads))
    return is_first_direction & np.logical_or.reduceat(is_inside, network.shapes.offsets[:-1])


def cut_between(points: StreetPoints, low_minutes: float, high_minutes: float) -> StreetPieces:
    """The pieces of street whose time is above the low limit, and up to the high one."""
    road, along_m, _, time_s = points
    low_s, high_s = 60 * low_minutes, 60 * high_minutes
    before_s, after_s = time_s[:-1], time_s[1:]
    is_step = (np.diff(road) == 0) & (np.diff(along_m) > 0) & np.isfinite(before_s + after_s)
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
    return StreetPieces(road[step[first]], start_m[first], end_m[last], longest_s, minutes)
