"""Finds a trip's corridor: the roads through which some route costs little more than the cheapest.

It has its own search, as it needs the cost to every such road, with each query's own road costs.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints, grouped
from ...core.kernels import kernel
from ...roads.network import Network

_NO_LIMIT = float(np.finfo(np.float32).max)  #: Only an infinite cost is above it.


class Links(NamedTuple):
    """Road i has the turns `offsets[i]` up to `offsets[i + 1]`. Indices are unsigned, which spares
    numba a test for negative ones."""

    offsets: Ints
    far_end: Ints  #: The other road of each turn.
    costs: Floats  #: Of the turn alone (float32).


class TurnGraph(NamedTuple):
    """The turns that are not banned."""

    onward: Links  #: By the road that they leave.
    back: Links  #: By the road that they enter.

    @classmethod
    def of(cls, network: Network, turn_costs: Floats) -> "TurnGraph":
        permitted = np.flatnonzero(~network.is_banned)

        def links(near_end: Ints, far_end: Ints) -> Links:
            order, offsets = grouped(near_end[permitted], network.roads)
            turns = permitted[order]
            indices = offsets.astype(np.uint32), far_end[turns].astype(np.uint32)
            return Links(*indices, turn_costs[turns].astype(np.float32))

        _, source, target = network.turns
        return cls(links(source, target), links(target, source))


class EndRoads(NamedTuple):
    """The roads by which a trip can start, or end."""

    roads: Ints  #: int32
    #: The share of each road's cost that is added to the route's. A route pays in whole for each
    #: road that it enters, so a destination's share is a refund, and negative.
    shares: Floats

    @classmethod
    def only(cls, road: int) -> "EndRoads":
        return cls(np.array([road], np.int32), np.zeros(1))


class Seeds(NamedTuple):
    """The roads from which a search starts, and the cost that each starts with."""

    roads: Ints
    costs: Floats


class Reach(NamedTuple):
    cost: Floats  #: Between the seeds and each road, without that road's own; inf past the limit.
    rank: Ints  #: Each road's is above that of the road from which it is reached most cheaply.
    limit: float


@kernel
def seeds_of(
    onward: Links, road_costs: Floats, origins: EndRoads, destinations: EndRoads
) -> tuple[Seeds, Seeds]:
    """The seeds of the forward and the backward search. A route has at least one turn, so the
    forward search starts from the roads that follow the origins."""
    roads, costs = [], []
    for end, origin in enumerate(origins.roads):
        for turn in range(onward.offsets[origin], onward.offsets[origin + 1]):
            roads.append(np.int32(onward.far_end[turn]))
            costs.append(origins.shares[end] * road_costs[origin] + onward.costs[turn])
    refunds = destinations.shares * road_costs[destinations.roads]
    return Seeds(np.array(roads), np.array(costs)), Seeds(destinations.roads, refunds)


@kernel
def reach(
    links: Links,
    road_costs: Floats,
    heuristic: Floats,
    seeds: Seeds,
    goals: Seeds,
    band: float,
    share: float,
    slack: float,
) -> Reach:
    """Search from the seeds up to the limit, which is cheapest route · (1 + share) + slack.

    `heuristic` is a lower bound on the rest of a route, with the road's own cost; inf bars a road.
    This is A* by delta-stepping: each round expands all roads within `band` of the frontier's
    best, and a road is expanded again if its cost falls. It needs no heap and few branches.
    """
    count = len(road_costs)
    cost, rank = np.full(count, np.inf, np.float32), np.empty(count, np.int32)
    is_queued = np.zeros(count, np.bool_)
    frontier, due = np.empty(count + 1, np.uint32), np.empty(count + 1, np.uint32)
    size, expanded, threshold, limit = 0, 0, -np.inf, _NO_LIMIT
    for seed, first in enumerate(seeds.roads):
        frontier[size] = first
        size += not is_queued[first]
        cost[first], is_queued[first] = min(cost[first], seeds.costs[seed]), True
    while size:
        for goal, last in enumerate(goals.roads):
            cheapest = cost[last] + road_costs[last] + goals.costs[goal]
            if heuristic[last] < np.inf:
                limit = min(limit, cheapest * (1 + share) + slack)
        waiting, ready, best = 0, 0, np.inf
        for road in frontier[:size]:
            estimate = cost[road] + heuristic[road]
            is_due, is_waiting = estimate <= min(threshold, limit), threshold < estimate <= limit
            due[ready], frontier[waiting], is_queued[road] = road, road, is_due | is_waiting
            ready, waiting, best = ready + is_due, waiting + is_waiting, min(best, estimate)
        size, threshold = waiting, max(threshold, best) + band
        for road in due[:ready]:
            is_queued[road], rank[road], so_far = False, expanded, cost[road] + road_costs[road]
            expanded += 1
            for turn in range(links.offsets[road], links.offsets[road + 1]):
                other, total = links.far_end[turn], so_far + links.costs[turn]
                is_new = (total < cost[other]) & (not is_queued[other])
                cost[other], frontier[size] = min(cost[other], total), other
                is_queued[other] |= is_new
                size += is_new
    for each in range(count):
        cost[each] = cost[each] if cost[each] + heuristic[each] <= limit else np.inf
    return Reach(cost, rank, limit)
