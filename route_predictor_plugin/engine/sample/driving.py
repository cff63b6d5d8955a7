"""The sample city's drivers take the cheapest route, by costs that each sees with noise."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.kernels import kernel
from ..roads.heap import pop, push
from ..roads.network import Turns


class Costs(NamedTuple):
    """In seconds, with one row for each state of mind: a habit, in or out of the rush hour."""

    road: Floats
    turn_kind: Floats
    kind_of_turn: Ints
    noise: Floats  #: Factors around 1. A trip reads them from a place of its own.
    head_xy: Floats
    least_per_m: float


def choose_routes(
    turns: Turns, costs: Costs, origins: Ints, destinations: Ints, minds: Ints, lucks: Ints
) -> Ragged:
    """Each trip's roads. Every destination can be reached from every origin."""
    roads = costs.road.shape[1]
    best, before = np.empty(roads), np.empty(roads, np.int32)
    reached_in = np.full(roads, -1)
    heap = np.empty(len(turns.target) + 1), np.empty(len(turns.target) + 1, np.int32)
    found = np.empty(roads, np.int32)
    routes = []
    for trip, query in enumerate(zip(origins, destinations, minds, lucks, strict=True)):
        size = _search(turns, costs, query, trip, (best, before, reached_in), heap, found)
        routes.append(found[:size][::-1].copy())
    return Ragged(np.concatenate(routes), offsets_of(np.array([len(route) for route in routes])))


@kernel
def _search(
    turns: Turns,
    costs: Costs,
    query: tuple[int, int, int, int],
    trip: int,
    labels: tuple[Floats, Ints, Ints],
    heap: tuple[Floats, Ints],
    found: Ints,
) -> int:
    """A*, which writes the route backwards into `found` and returns its length."""
    origin, destination, mind, luck = query
    (best, before, reached_in), (keys, items) = labels, heap
    best[origin], before[origin], reached_in[origin] = 0.0, -1, 2 * trip
    size = push(keys, items, 0, 0.0, origin)
    while items[0] != destination:
        road, size = items[0], pop(keys, items, size)
        if reached_in[road] > 2 * trip:
            continue
        reached_in[road] += 1
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            onward = turns.target[turn]
            cost = best[road] + costs.turn_kind[mind, costs.kind_of_turn[turn]]
            cost += costs.road[mind, onward] * costs.noise[(onward + luck) % len(costs.noise)]
            if reached_in[onward] < 2 * trip or (
                reached_in[onward] == 2 * trip and cost < best[onward]
            ):
                best[onward], before[onward], reached_in[onward] = cost, road, 2 * trip
                east = costs.head_xy[onward, 0] - costs.head_xy[destination, 0]
                north = costs.head_xy[onward, 1] - costs.head_xy[destination, 1]
                ahead = costs.least_per_m * np.sqrt(east**2 + north**2)
                size = push(keys, items, size, cost + ahead, onward)
    count, road = 0, destination
    while road >= 0:
        found[count], road = road, before[road]
        count += 1
    return count
