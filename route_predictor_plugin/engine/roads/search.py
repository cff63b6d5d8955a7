"""The cheapest route on the turn graph. Every model uses this one search.

Some models cannot afford to price every turn for every query. For them a search pauses, and hands
back the roads whose turns it needs; many searches run side by side and are priced together.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.kernels import kernel
from .heap import pop, push
from .network import Network, Turns

#: Given (query, road) pairs, the costs of all the turns that leave those roads, end to end.
Pricer: TypeAlias = Callable[[Ints, Ints], Floats]

_BEAM = 16  #: Unpriced roads that a search steps over before it pauses.


class Ends(NamedTuple):
    """Where each query may start and end: (queries, 2), for both ways along a street."""

    origins: Ints  #: −1 for no second road, as in `destinations`.
    start_m: Floats
    destinations: Ints
    end_m: Floats


@dataclass(frozen=True)
class Costs:
    """What a batch of queries costs. A turn's cost covers the road that it enters."""

    turns: Floats | Pricer  #: One row for all queries or one for each, or a pricer. None negative.
    first: Floats | float = 0.0  #: For each of `Ends.origins`.
    last: Floats | float = 0.0  #: For each of `Ends.destinations`.
    batch_roads: int = 0  #: How many roads the pricer likes to be asked for at once.


class _Searches(NamedTuple):
    """One row per search. After the roads come three nodes: the two origins, and the goal."""

    origins: Ints
    destinations: Ints
    last: Floats
    cost: Floats
    parent: Ints
    keys: Floats
    items: Ints
    queued: Ints
    unpriced: Bools


def find_routes(network: Network, ends: Ends, costs: Costs, closed: Bools) -> Ragged:
    """Each query's cheapest route that avoids the closed roads; empty where there is none."""
    turns, count = network.turns, len(ends.origins)
    searches = _begin(network, ends, costs)
    if callable(costs.turns):
        table = np.empty((count, len(turns.target)), np.float32)
    else:
        table = np.atleast_2d(costs.turns).astype(np.float32, copy=False)
    while active := int(np.count_nonzero(searches.queued)):
        budget = min(max(_BEAM, costs.batch_roads // active), network.roads)
        query, road = _advance_all(turns, table, closed, searches, budget)
        if callable(costs.turns) and len(road):
            _fill(turns, table, query, road, costs.turns(query, road))
    within = enumerate(road_within(ends))
    return Ragged.from_rows([_trace(searches, row) if own < 0 else [own] for row, own in within])


def road_within(ends: Ends) -> Ints:
    """The road on which each destination lies ahead of its origin, or −1."""
    origins = ends.origins[:, :, None]
    is_ahead = ends.start_m[:, :, None] <= ends.end_m[:, None]
    return np.where((origins == ends.destinations[:, None]) & is_ahead, origins, -1).max((1, 2))


def _begin(network: Network, ends: Ends, costs: Costs) -> _Searches:
    count, nodes = len(ends.origins), network.roads + 3
    room = 2 * (len(network.turns.target) + nodes + _BEAM)
    last = np.where(ends.destinations >= 0, costs.last, np.inf)
    searches = _Searches(
        ends.origins.astype(np.int32),
        ends.destinations.astype(np.int32),
        last - last.min(1, keepdims=True),
        np.full((count, nodes), np.inf),
        np.empty((count, nodes), np.int32),
        np.empty((count, room)),
        np.empty((count, room), np.int32),
        (ends.origins >= 0).sum(1),
        np.full((count, nodes), callable(costs.turns)),
    )
    first = np.where(ends.origins >= 0, costs.first, np.inf)
    searches.cost[:, -3:-1] = first
    searches.keys[:, :2], searches.items[:, :2] = np.sort(first), network.roads + np.argsort(first)
    return searches


@kernel
def _advance_all(
    turns: Turns, table: Floats, closed: Bools, searches: _Searches, budget: int
) -> tuple[Ints, Ints]:
    active: Ints = np.flatnonzero(searches.queued)
    queries = np.empty(len(active) * (budget + _BEAM), np.int32)
    roads = np.empty_like(queries)
    total = 0
    for query in active:
        wanted = roads[total : total + budget + _BEAM]
        count = _advance(turns, table[query % len(table)], closed, searches, query, wanted)
        count = _look_ahead(turns, searches.unpriced[query], wanted, count, budget)
        queries[total : total + count] = query
        total += count
    return queries[:total], roads[:total]


@kernel
def _advance(
    turns: Turns, prices: Floats, closed: Bools, searches: _Searches, query: int, wanted: Ints
) -> int:
    """Dijkstra's search, until it ends or has stepped over a beam of unpriced roads.

    Those are queued again and listed in `wanted`. A road is expanded anew if it is later reached
    more cheaply, so stepping over them does not change the result.
    """
    cost, parent, unpriced = searches.cost[query], searches.parent[query], searches.unpriced[query]
    keys, items, size = searches.keys[query], searches.items[query], searches.queued[query]
    roads, goal, waiting = len(cost) - 3, len(cost) - 1, 0
    while size and waiting < _BEAM and keys[0] < cost[goal]:
        so_far, node = keys[0], items[0]
        size = pop(keys, items, size)
        if so_far > cost[node]:
            continue
        if size > len(keys) - len(prices) - _BEAM - 1:
            size = _drop_stale(keys, items, size, cost)
        road = node if node < roads else searches.origins[query, node - roads]
        if unpriced[road]:
            wanted[waiting] = node
            waiting += 1
            continue
        for end in range(2):
            total = so_far + searches.last[query, end]
            if node == searches.destinations[query, end] and total < cost[goal]:
                cost[goal], parent[goal] = total, node
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            onto, total = turns.target[turn], so_far + prices[turn]
            if total < cost[onto] and not closed[onto]:
                cost[onto], parent[onto] = total, node
                size = push(keys, items, size, total, onto)
    for place in range(waiting):
        node = wanted[place]
        size = push(keys, items, size, cost[node], node)
        wanted[place] = node if node < roads else searches.origins[query, node - roads]
    searches.queued[query] = size if waiting else 0
    return waiting


@kernel
def _drop_stale(keys: Floats, items: Ints, size: int, cost: Floats) -> int:
    """Leave one entry per node in the heap: repeated expansions could otherwise overfill it."""
    kept = 0
    for place in range(size):
        if keys[place] == cost[items[place]]:
            kept = push(keys, items, kept, keys[place], items[place])
    return kept


@kernel
def _look_ahead(turns: Turns, unpriced: Bools, wanted: Ints, count: int, budget: int) -> int:
    """Fill the budget with the unpriced roads that follow the wanted ones."""
    unpriced[wanted[:count]] = False
    place = 0
    while place < count < budget:
        for onto in turns.target[turns.offsets[wanted[place]] : turns.offsets[wanted[place] + 1]]:
            if unpriced[onto] and count < budget:
                unpriced[onto], wanted[count] = False, onto
                count += 1
        place += 1
    return count


@kernel
def _fill(turns: Turns, table: Floats, queries: Ints, roads: Ints, prices: Floats) -> None:
    place = 0
    for pair in range(len(roads)):
        for turn in range(turns.offsets[roads[pair]], turns.offsets[roads[pair] + 1]):
            table[queries[pair], turn] = prices[place]
            place += 1


@kernel
def _trace(searches: _Searches, query: int) -> Ints:
    parent = searches.parent[query]
    roads = len(parent) - 3
    if searches.cost[query, -1] == np.inf:
        return np.empty(0, np.int32)
    route = [parent[-1]]
    while route[-1] < roads:
        route.append(parent[route[-1]])
    route[-1] = searches.origins[query, route[-1] - roads]
    return np.array(route[::-1], np.int32)
