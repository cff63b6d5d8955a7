"""Cuts a trip with stops into legs, and chooses the direction in which it passes each stop."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Ragged
from ..models.base import Model, Queries, turn_costs_along
from ..roads.network import Network
from ..roads.search import find_routes
from .changes.ends import open_directions
from .picking import both_directions

#: A stop this near to a junction is moved onto it, so a route may arrive by any of its roads.
_AT_JUNCTION_M = 10.0
#: The penalty for a U-turn at a stop, as the length of a detour that costs the same.
_U_TURN_DETOUR_M = 1000.0


class Leg(NamedTuple):
    """The part of a trip from one of its places to the next. A trip with no stops has one leg."""

    query: Queries  #: One query, whose end roads are all open.
    closed: Bools  #: The closed roads, plus the opposite direction of each stop's street.


class Itinerary(NamedTuple):
    """A route for each leg of a trip. A greedy search that stops short has no later legs."""

    legs: Sequence[Leg]
    routes: Sequence[Ragged]  #: Each has one row.

    @property
    def whole(self) -> Ragged:
        return joined(self.routes)


def joined(by_leg: Sequence[Ragged]) -> Ragged:
    """Join row i of every leg into one route. The road through a stop is listed once."""
    if len(by_leg) == 1:
        return by_leg[0]
    rows = by_leg[0].rows
    order = np.arange(len(by_leg) * rows).reshape(-1, rows).T.ravel()
    pieces = Ragged.concatenate(by_leg).take(order)
    whole = Ragged(pieces.values, pieces.offsets[:: len(by_leg)])
    is_repeat = np.diff(whole.values, prepend=-1) == 0
    is_repeat[whole.offsets[:-1]] = False
    return whole.keep(~is_repeat)


class _Position(NamedTuple):
    road: int
    along_m: float


class _Passage(NamedTuple):
    """One way through a stop. Only in a U-turn do the two positions differ."""

    arrival: _Position | None
    departure: _Position | None


_TRIP_END = _Passage(None, None)  #: The origin or the destination: either direction will do.


class _Priced(NamedTuple):
    leg: Leg
    cost: float  #: Of the leg's cheapest route; infinite if it has none.
    length_m: float


def plan_legs(guide: Model, stages: Queries, closed: Bools) -> list[Leg]:
    """Choose the direction at each stop that minimises the total cost, by dynamic programming.

    `stages` has a query from each place of the trip to the next. `guide` supplies the costs,
    which must add up along a route. Returns the legs, or an empty list if there is no way.
    """
    ends = stages.ends
    stops = zip(ends.origins[1:], ends.start_m[1:], strict=True)
    at_stops = (_passages(guide.network, *stop, closed) for stop in stops)
    passages = [[_TRIP_END], *at_stops, [_TRIP_END]]
    priced = [
        _price_all(guide, stages.take(np.array([stage])), closed, *around)
        for stage, around in enumerate(pairwise(passages))
    ]
    found = [each for stage in priced for each in stage.values() if np.isfinite(each.cost)]
    cost_per_m = sum(each.cost for each in found) / max(sum(each.length_m for each in found), 1)

    # For each way of leaving the current stop: the least cost so far, and the legs that give it.
    best: dict[_Position | None, tuple[float, list[Leg]]] = {None: (0.0, [])}
    for stage, options in zip(priced, passages[1:], strict=True):
        before, best = best, {}
        for (start, (cost, legs)), (arrival, departure) in product(before.items(), options):
            last = stage[start, arrival]
            total = cost + last.cost
            if arrival != departure:
                total += _U_TURN_DETOUR_M * cost_per_m
            if departure not in best or total < best[departure][0]:
                best[departure] = total, [*legs, last.leg]
    cost, legs = best[None]
    return legs if np.isfinite(cost) else []


def _passages(network: Network, roads: Ints, along_m: Floats, closed: Bools) -> list[_Passage]:
    """Each way to arrive at a stop and leave it. `roads` are the directions of its street."""
    road, road_m, length_m = roads[0], along_m[0], network.length_m[roads[0]]
    if min(road_m, length_m - road_m) <= _AT_JUNCTION_M:
        junction = network.tail[road] if road_m < length_m / 2 else network.head[road]
        entering = np.flatnonzero((network.head == junction) & ~closed)
        if len(entering):
            roads, along_m = entering, network.length_m[entering]
    is_open = (roads >= 0) & ~closed[roads]
    passages = []
    for pair in zip(*both_directions(network, roads[is_open], along_m[is_open]), strict=True):
        ahead, back = map(_Position, *(each.tolist() for each in pair))
        passages.append(_Passage(ahead, ahead))
        if back.road >= 0 and not closed[back.road]:
            passages.append(_Passage(ahead, back))
    return passages


def _price_all(
    guide: Model,
    stage: Queries,
    closed: Bools,
    before: Sequence[_Passage],
    after: Sequence[_Passage],
) -> dict[tuple[_Position | None, _Position | None], _Priced]:
    """Price a leg for each way of leaving one place and each way of arriving at the next."""
    starts = {each.departure for each in before}
    arrivals = {each.arrival for each in after}
    return {
        (start, arrival): _price(guide, _leg(guide.network, stage, closed, start, arrival))
        for start, arrival in product(starts, arrivals)
    }


def _leg(
    network: Network,
    stage: Queries,
    closed: Bools,
    start: _Position | None,
    arrival: _Position | None,
) -> Leg:
    """A leg that leaves and reaches its stops in the given directions.

    The opposite direction of a stop's street is closed to the leg. Otherwise its route could avoid
    the U-turn penalty by turning at the next junction.
    """
    ends, barred = stage.ends, closed.copy()
    if start is not None:
        roads, along_m = _as_end(start)
        ends = ends._replace(origins=roads, start_m=along_m)
    if arrival is not None:
        roads, along_m = _as_end(arrival)
        ends = ends._replace(destinations=roads, end_m=along_m)
    for position in (start, arrival):
        if position is not None and network.opposite[position.road] >= 0:
            barred[network.opposite[position.road]] = True
    return Leg(open_directions(replace(stage, ends=ends), barred), barred)


def _as_end(position: _Position) -> tuple[Ints, Floats]:
    return np.array([[position.road, -1]]), np.array([[position.along_m, -1.0]])


def _price(guide: Model, leg: Leg) -> _Priced:
    network, ends = guide.network, leg.query.ends
    if (ends.origins < 0).all() or (ends.destinations < 0).all():
        return _Priced(leg, np.inf, 0.0)
    costs = guide.costs(leg.query)
    route = find_routes(network, ends, costs, leg.closed)
    if not len(route.values):
        return _Priced(leg, np.inf, 0.0)
    is_first, is_last = ends.origins == route.firsts, ends.destinations == route.lasts
    end_costs = np.asarray(costs.first)[is_first] + np.asarray(costs.last)[is_last]
    length_m = network.length_along(route, ends.start_m[is_first], ends.end_m[is_last])
    cost = end_costs + turn_costs_along(network, costs, route)
    return _Priced(leg, cost.item(), length_m.item())
