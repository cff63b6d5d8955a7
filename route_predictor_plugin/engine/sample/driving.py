"""Simulates route choice: each trip takes its cheapest route, under costs with random noise."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints, Ragged
from ..core.kernels import kernel
from ..roads.heap import pop, push
from ..roads.network import Turns


class TrueCosts(NamedTuple):
    """What drivers minimise, in seconds. A profile is a habit, in or out of the rush hour."""

    road_s: Floats  #: By profile and road.
    turn_s: Floats  #: By profile and kind of turn.
    turn_kind: Ints  #: The kind of each turn.
    noise: Floats  #: Factors around 1 for the road costs. Each trip reads them at its own offset.
    head_xy: Floats  #: Where each road ends.
    min_s_per_m: float  #: For the A* heuristic.


class _Search(NamedTuple):
    """Working arrays, reused for every trip."""

    cost: Floats
    previous: Ints
    #: The last trip that reached each road, and that settled it. So neither needs clearing.
    reached_by: Ints
    settled_by: Ints
    heap_keys: Floats
    heap_roads: Ints
    reversed_route: Ints


def choose_routes(
    turns: Turns,
    costs: TrueCosts,
    origins: Ints,
    destinations: Ints,
    profiles: Ints,
    noise_offsets: Ints,
) -> Ragged:
    """Each trip's roads. Every destination must be reachable from its origin."""
    roads, heap_size = len(costs.head_xy), len(turns.target) + 1
    search = _Search(
        cost=np.empty(roads),
        previous=np.empty(roads, np.int32),
        reached_by=np.full(roads, -1, np.int32),
        settled_by=np.full(roads, -1, np.int32),
        heap_keys=np.empty(heap_size),
        heap_roads=np.empty(heap_size, np.int32),
        reversed_route=np.empty(roads, np.int32),
    )
    routes = []
    for trip, query in enumerate(zip(origins, destinations, profiles, noise_offsets, strict=True)):
        length = _a_star(turns, costs, query, trip, search)
        routes.append(search.reversed_route[:length][::-1].copy())
    return Ragged.from_rows(routes)


@kernel
def _a_star(
    turns: Turns, costs: TrueCosts, query: tuple[int, int, int, int], trip: int, search: _Search
) -> int:
    """Write the cheapest route into `search.reversed_route`, and return its number of roads."""
    origin, destination, profile, noise_offset = query
    best, previous, reached_by, settled_by, keys, roads, reversed_route = search
    best[origin], previous[origin], reached_by[origin] = 0.0, -1, trip
    size = push(keys, roads, 0, 0.0, origin)
    while roads[0] != destination:
        road = roads[0]
        size = pop(keys, roads, size)
        if settled_by[road] == trip:
            continue
        settled_by[road] = trip
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            onward = turns.target[turn]
            if settled_by[onward] == trip:
                continue
            noise = costs.noise[(onward + noise_offset) % len(costs.noise)]
            cost = best[road] + costs.turn_s[profile, costs.turn_kind[turn]]
            cost += costs.road_s[profile, onward] * noise
            if reached_by[onward] != trip or cost < best[onward]:
                best[onward], previous[onward], reached_by[onward] = cost, road, trip
                east = costs.head_xy[onward, 0] - costs.head_xy[destination, 0]
                north = costs.head_xy[onward, 1] - costs.head_xy[destination, 1]
                heuristic = costs.min_s_per_m * np.sqrt(east**2 + north**2)
                size = push(keys, roads, size, cost + heuristic, onward)
    length, road = 0, destination
    while road >= 0:
        reversed_route[length] = road
        road = previous[road]
        length += 1
    return length
