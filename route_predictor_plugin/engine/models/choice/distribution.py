"""The probability distribution over all the routes of one trip, for a trip of any length.

It solves the recursive logit's Bellman equation, e^value[a] = Σ e^(value[b] − cost of a → b), on
the trip's corridor. The values are logarithms, so that nothing underflows on a long trip.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import kernel
from .corridor import EndRoads, Links, Reach, TurnGraph, reach, seeds_of
from .factors import DivergenceError

#: A turn is in the corridor if a route through it costs at most cheapest · (1 + share) + slack.
CORRIDOR_SHARE, CORRIDOR_SLACK = 0.05, 13.0
BAND = 0.3  #: For `reach`: about the cost of a short road.
_TOLERANCE = 1e-4
#: Together, enough sweeps to reach the tolerance for any costs that pass `convergence.converges`.
_MAX_ROUNDS, _SWEEPS_PER_ROUND = 100, 40
_MIN_USE = 1e-5  #: A road with a lower probability of use is given none.
_MAX_FACTOR = 1e200  #: A round raises e^value by at most this factor, so that nothing overflows.


class RouteDistribution(NamedTuple):
    """A Markov chain. Its nodes are the corridor's roads, nearest the destination first, and then
    the origins. A node with no transitions is a destination."""

    roads: Ints  #: The road of each node.
    offsets: Ints  #: Node i has transitions `offsets[i]` up to `offsets[i + 1]`.
    target: Ints  #: The node that each transition leads to.
    probability: Floats  #: Of each transition, for a trip that is at its node.
    start: Floats  #: The probability of starting at each node.
    log_sum: float  #: The log of the sum of e^(−cost) over all routes.

    def road_use(self, roads: int) -> Floats:
        """The probability of using each of the network's roads. Loops are so rare that the
        expected number of visits stands in for it."""
        return _road_use(self, roads)

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        """Random routes, each drawn with its probability."""
        starts = rng.choice(len(self.start), count, p=self.start)
        return Ragged(*_sample_routes(self, starts, rng))


def route_distribution(
    graph: TurnGraph, road_costs: Floats, origins: EndRoads, destinations: EndRoads, closed: Bools
) -> RouteDistribution | None:
    """None if there is no route. A route has at least one turn, and ends when it first arrives."""
    starts, ends = seeds_of(graph.onward, road_costs, origins, destinations)
    settings = BAND, CORRIDOR_SHARE, CORRIDOR_SLACK
    # The backward search has no heuristic, other than to bar the closed roads. Its result is an
    # exact heuristic for the forward search, which therefore expands only the corridor.
    open_costs = np.where(closed, np.float32(np.inf), road_costs)
    after = reach(graph.back, road_costs, open_costs, ends, starts, *settings)
    before = reach(graph.onward, road_costs, road_costs + after.cost, starts, ends, *settings)
    chain = _chain(graph.onward, road_costs, before, after, origins, destinations)
    if np.isnan(chain.log_sum):
        raise DivergenceError
    return chain if chain.log_sum > -np.inf else None


@kernel
def _chain(
    onward: Links,
    road_costs: Floats,
    before: Reach,
    after: Reach,
    origins: EndRoads,
    destinations: EndRoads,
) -> RouteDistribution:
    """The log-sum is −inf if there is no route, and NaN if the sum diverges."""
    corridor = _by_rank(before.cost, after.rank)
    roads, first_origin = np.concatenate((corridor, origins.roads)), len(corridor)
    first_costs = origins.shares * road_costs[origins.roads]
    node_of_road = np.empty(len(road_costs), np.uint32)
    for node, road in enumerate(corridor):
        node_of_road[road] = node

    capacity = 1
    for road in roads:
        capacity += onward.offsets[road + 1] - onward.offsets[road]
    offsets, target = np.zeros(len(roads) + 1, np.uint32), np.empty(capacity, np.uint32)
    costs, value, count = np.empty(capacity), np.empty(len(roads)), 0
    for node, road in enumerate(roads):
        if node < first_origin:
            so_far, value[node] = before.cost[road] + road_costs[road], -after.cost[road]
        else:
            so_far, value[node] = first_costs[node - first_origin], -np.inf
        if node >= first_origin or road not in destinations.roads:
            for turn in range(onward.offsets[road], onward.offsets[road + 1]):
                onto = onward.far_end[turn]
                cost = np.float64(onward.costs[turn]) + road_costs[onto]
                target[count], costs[count] = node_of_road[onto], cost
                is_kept = so_far + cost + after.cost[onto] <= before.limit
                count += is_kept & (before.cost[onto] < np.inf)
        offsets[node + 1] = count
    for node in range(first_origin, len(roads)):
        for step in range(offsets[node], offsets[node + 1]):
            value[node] = max(value[node], value[target[step]] - costs[step])

    probability = solve_bellman(offsets, target[:count], costs, value)
    start, log_sum = np.zeros(len(roads)), -np.inf
    for end, first_cost in enumerate(first_costs):
        log_sum = np.logaddexp(log_sum, value[first_origin + end] - first_cost)
    for end, first_cost in enumerate(first_costs):
        start[first_origin + end] = np.exp(value[first_origin + end] - first_cost - log_sum)
    return RouteDistribution(roads, offsets, target[:count], probability, start, log_sum)


@kernel
def _by_rank(cost: Floats, rank: Ints) -> Ints:
    """The roads of finite cost, in the order of their ranks, which all differ."""
    roads = np.flatnonzero(cost < np.inf)
    ranked = np.full(rank[roads].max() + 1 if len(roads) else 0, -1, np.int32)
    for road in roads:
        ranked[rank[road]] = road
    return ranked[ranked >= 0]


@kernel
def solve_bellman(offsets: Ints, target: Ints, costs: Floats, value: Floats) -> Floats:
    """Solve for `value` in place (NaN on divergence), and return each transition's probability.

    `value` starts as minus the cost of the cheapest way on. Each round solves for a factor on
    e^value, which needs only sums and products. Nearly every trip takes one round.
    """
    probability = np.empty(len(target))
    for _ in range(_MAX_ROUNDS):
        for node in range(len(value)):
            for step in range(offsets[node], offsets[node + 1]):
                probability[step] = np.exp(value[target[step]] - costs[step] - value[node])
        factor, has_converged = _correction_factors(offsets, target, probability)
        value += np.log(factor)
        if has_converged:
            for node in range(len(value)):
                for step in range(offsets[node], offsets[node + 1]):
                    probability[step] *= factor[target[step]] / factor[node]
            return probability
    value[:] = np.nan
    return probability


@kernel
def _correction_factors(offsets: Ints, target: Ints, weight: Floats) -> tuple[Floats, bool]:
    """Gauss–Seidel sweeps of factor[a] = Σ weight(a → b) · factor[b], and whether they
    converged."""
    factor = np.ones(len(offsets) - 1)
    for _ in range(_SWEEPS_PER_ROUND):
        has_converged = True
        for node in range(len(factor)):
            total = 0.0
            for step in range(offsets[node], offsets[node + 1]):
                total += weight[step] * factor[target[step]]
            if total > 0:
                has_converged &= total < factor[node] * (1 + _TOLERANCE)
                factor[node] = min(total, _MAX_FACTOR)
        if has_converged:
            break
    return factor, has_converged


@kernel
def _road_use(chain: RouteDistribution, roads: int) -> Floats:
    """Push the probability from the origins along the transitions, until nearly all has arrived."""
    visits, pending = np.zeros(len(chain.start)), chain.start.copy()
    while pending.sum() > _TOLERANCE:
        for node in np.arange(len(pending), dtype=np.uint32)[::-1]:
            arriving, pending[node] = pending[node], 0.0
            visits[node] += arriving
            for step in range(chain.offsets[node], chain.offsets[node + 1]):
                pending[chain.target[step]] += arriving * chain.probability[step]
    use = np.zeros(roads, np.float32)
    for node, road in enumerate(chain.roads):
        use[road] = min(use[road] + visits[node], 1.0) if visits[node] >= _MIN_USE else use[road]
    return use


@kernel
def _sample_routes(
    chain: RouteDistribution, starts: Ints, rng: np.random.Generator
) -> tuple[Ints, Ints]:
    """Follow the chain from each starting node. Returns the values and offsets of a `Ragged`."""
    roads, offsets = [], np.zeros(len(starts) + 1, np.int64)
    for route, node in enumerate(starts):
        roads.append(chain.roads[node])
        while chain.offsets[node] < chain.offsets[node + 1]:
            step, draw = np.int64(chain.offsets[node]), rng.random()
            while draw >= chain.probability[step] and step + 1 < chain.offsets[node + 1]:
                draw -= chain.probability[step]
                step += 1
            node = np.int64(chain.target[step])
            roads.append(chain.roads[node])
        offsets[route + 1] = len(roads)
    return np.array(roads), offsets
