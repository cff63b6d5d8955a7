"""The cheapest route on the turn graph. Every model uses this one search.

Some models cannot afford to compute every turn's cost for every query. They give a
`TurnCostFunction`, and the search is lazy: it pauses and hands back the roads whose turn costs it
needs. Many searches run side by side, so that one call to that function serves them all. SciPy's
Dijkstra cannot pause.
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
TurnCostFunction: TypeAlias = Callable[[Ints, Ints], Floats]

_MAX_DEFERRED = 16  #: A search pauses once it has set aside this many roads with unknown costs.
_EXTRA_NODES = 3  #: After the roads come a node for each of the two origins, and one for the goal.


class Ends(NamedTuple):
    """Where each query may start and end. Each array is (queries, 2): a street's two directions."""

    origins: Ints  #: Roads. Here and in `destinations`, −1 means that there is no second one.
    start_m: Floats
    destinations: Ints
    end_m: Floats


@dataclass(frozen=True)
class Costs:
    """What a batch of queries costs. A turn's cost covers the road that it enters."""

    #: Never negative. One row shared by all queries, or one row per query, or a function.
    turns: Floats | TurnCostFunction
    first: Floats | float = 0.0  #: The cost of starting on each of `Ends.origins`.
    last: Floats | float = 0.0  #: The cost of ending on each of `Ends.destinations`.
    batch_roads: int = 0  #: The preferred number of roads in one call to that function.


class _Barred(NamedTuple):
    """What no route may use: one flag for each road, and one for each turn."""

    roads: Bools
    turns: Bools


class _Searches(NamedTuple):
    """The state of Dijkstra's algorithm, one row per query.

    An origin has a node apart from its road's, so that a route can loop back to that road.
    """

    origins: Ints
    destinations: Ints
    last: Floats
    cost: Floats  #: Of the cheapest way found so far to each node.
    parent: Ints
    keys: Floats  #: With `items`, the heap.
    items: Ints
    queued: Ints  #: The heap's size; 0 once the search has ended.
    unpriced: Bools  #: The roads whose turn costs have not been asked for yet.


def find_routes(network: Network, ends: Ends, costs: Costs, closed: Bools) -> Ragged:
    """Each query's cheapest route with no closed road or banned turn; empty where there is none."""
    turns, count = network.turns, len(ends.origins)
    searches, barred = _begin(network, ends, costs), _Barred(closed, network.is_banned)
    if callable(costs.turns):
        table = np.empty((count, len(turns.target)), np.float32)
    else:
        table = np.atleast_2d(costs.turns).astype(np.float32, copy=False)
    while active := int(np.count_nonzero(searches.queued)):
        budget = min(max(_MAX_DEFERRED, costs.batch_roads // active), network.roads)
        query, road = _advance_all(turns, table, barred, searches, budget)
        if callable(costs.turns) and len(road):
            _fill(turns, table, query, road, costs.turns(query, road))
    routes = [
        [only_road] if only_road >= 0 else _trace(searches, row)
        for row, only_road in enumerate(road_within(ends))
    ]
    return Ragged.from_rows(routes)


def road_within(ends: Ends) -> Ints:
    """For a query whose destination lies ahead on its origin's own road, that road; else −1."""
    origins = ends.origins[:, :, None]
    is_ahead = ends.start_m[:, :, None] <= ends.end_m[:, None]
    return np.where((origins == ends.destinations[:, None]) & is_ahead, origins, -1).max((1, 2))


def _begin(network: Network, ends: Ends, costs: Costs) -> _Searches:
    count, nodes = len(ends.origins), network.roads + _EXTRA_NODES
    heap_capacity = 2 * (len(network.turns.target) + nodes + _MAX_DEFERRED)
    last = np.where(ends.destinations >= 0, costs.last, np.inf)
    searches = _Searches(
        ends.origins.astype(np.int32),
        ends.destinations.astype(np.int32),
        last - last.min(1, keepdims=True),
        np.full((count, nodes), np.inf),
        np.empty((count, nodes), np.int32),
        np.empty((count, heap_capacity)),
        np.empty((count, heap_capacity), np.int32),
        (ends.origins >= 0).sum(1),
        np.full((count, nodes), callable(costs.turns)),
    )
    first = np.where(ends.origins >= 0, costs.first, np.inf)
    searches.cost[:, network.roads : network.roads + 2] = first
    searches.keys[:, :2], searches.items[:, :2] = np.sort(first), network.roads + np.argsort(first)
    return searches


@kernel
def _advance_all(
    turns: Turns, table: Floats, barred: _Barred, searches: _Searches, budget: int
) -> tuple[Ints, Ints]:
    """Advance each unfinished search, and return the (query, road) pairs that need costs."""
    active: Ints = np.flatnonzero(searches.queued)
    queries = np.empty(len(active) * (budget + _MAX_DEFERRED), np.int32)
    roads = np.empty_like(queries)
    total = 0
    for query in active:
        wanted = roads[total : total + budget + _MAX_DEFERRED]
        count = _advance(turns, table[query % len(table)], barred, searches, query, wanted)
        count = _look_ahead(turns, searches.unpriced[query], wanted, count, budget)
        queries[total : total + count] = query
        total += count
    return queries[:total], roads[:total]


@kernel
def _advance(
    turns: Turns, prices: Floats, barred: _Barred, searches: _Searches, query: int, wanted: Ints
) -> int:
    """Run Dijkstra's algorithm until it ends, or has deferred `_MAX_DEFERRED` unpriced roads.

    Those are queued again and listed in `wanted`, and their count is returned. A road is expanded
    again if it is later reached more cheaply, so deferring does not change the result.
    """
    cost, parent, unpriced = searches.cost[query], searches.parent[query], searches.unpriced[query]
    keys, items, size = searches.keys[query], searches.items[query], searches.queued[query]
    roads, goal, deferred = len(cost) - _EXTRA_NODES, len(cost) - 1, 0
    while size and deferred < _MAX_DEFERRED and keys[0] < cost[goal]:
        so_far, node = keys[0], items[0]
        size = pop(keys, items, size)
        if so_far > cost[node]:
            continue
        if size > len(keys) - len(prices) - _MAX_DEFERRED - 1:
            size = _drop_stale(keys, items, size, cost)
        road = node if node < roads else searches.origins[query, node - roads]
        if unpriced[road]:
            wanted[deferred] = node
            deferred += 1
            continue
        for end in range(2):
            total = so_far + searches.last[query, end]
            if node == searches.destinations[query, end] and total < cost[goal]:
                cost[goal], parent[goal] = total, node
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            onto, total = turns.target[turn], so_far + prices[turn]
            if total < cost[onto] and not barred.roads[onto] and not barred.turns[turn]:
                cost[onto], parent[onto] = total, node
                size = push(keys, items, size, total, onto)
    for index in range(deferred):
        node = wanted[index]
        size = push(keys, items, size, cost[node], node)
        wanted[index] = node if node < roads else searches.origins[query, node - roads]
    searches.queued[query] = size if deferred else 0
    return deferred


@kernel
def _drop_stale(keys: Floats, items: Ints, size: int, cost: Floats) -> int:
    """Leave one entry per node in the heap: repeated expansions could otherwise overfill it."""
    kept = 0
    for index in range(size):
        if keys[index] == cost[items[index]]:
            kept = push(keys, items, kept, keys[index], items[index])
    return kept


@kernel
def _look_ahead(turns: Turns, unpriced: Bools, wanted: Ints, count: int, budget: int) -> int:
    """Add the unpriced roads that follow the wanted ones, up to `budget`, to save later pauses."""
    unpriced[wanted[:count]] = False
    index = 0
    while index < count < budget:
        for onto in turns.target[turns.offsets[wanted[index]] : turns.offsets[wanted[index] + 1]]:
            if unpriced[onto] and count < budget:
                unpriced[onto], wanted[count] = False, onto
                count += 1
        index += 1
    return count


@kernel
def _fill(turns: Turns, table: Floats, queries: Ints, roads: Ints, prices: Floats) -> None:
    """Copy the cost function's answer into the table of costs."""
    index = 0
    for pair in range(len(roads)):
        for turn in range(turns.offsets[roads[pair]], turns.offsets[roads[pair] + 1]):
            table[queries[pair], turn] = prices[index]
            index += 1


@kernel
def _trace(searches: _Searches, query: int) -> Ints:
    """The route of a finished search, by following the parents back from the goal."""
    parent = searches.parent[query]
    roads, goal = len(parent) - _EXTRA_NODES, len(parent) - 1
    if searches.cost[query, goal] == np.inf:
        return np.empty(0, np.int32)
    route = [parent[goal]]
    while route[-1] < roads:
        route.append(parent[route[-1]])
    route[-1] = searches.origins[query, route[-1] - roads]
    return np.array(route[::-1], np.int32)
