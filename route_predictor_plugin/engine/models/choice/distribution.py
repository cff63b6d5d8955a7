"""The probability distribution over all the routes of one trip, for a trip of any length.

It solves the recursive logit's Bellman equation, e^value[a] = Σ e^(value[b] − cost of a → b), in
logarithms, so that nothing underflows on a long trip. For speed it is solved only on a corridor:
the roads through which some route costs not much more than the cheapest route.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import kernel
from ...roads.heap import pop, push
from ...roads.network import Network, Turns
from .factors import DivergenceError

#: A road is in the corridor if a route through it costs at most cheapest · (1 + share) + slack.
_CORRIDOR_SHARE, _CORRIDOR_SLACK = 0.25, 16.0
_TOLERANCE = 1e-6
#: Together, enough sweeps to reach the tolerance for any costs that pass `convergence.converges`.
_MAX_ROUNDS, _SWEEPS_PER_ROUND = 100, 40


class EndRoads(NamedTuple):
    """The roads by which a trip can start, or end, and the cost of each."""

    roads: Ints
    costs: Floats

    @classmethod
    def only(cls, road: int) -> "EndRoads":
        return cls(np.array([road], np.int32), np.zeros(1))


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
        return np.minimum(np.bincount(self.roads, _expected_visits(self), roads), 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        """Random routes, each drawn with its probability."""
        starts = rng.choice(len(self.start), count, p=self.start)
        return Ragged(*_sample_routes(self, starts, rng))


def route_distribution(
    network: Network, costs: Floats, origins: EndRoads, destinations: EndRoads, closed: Bools
) -> RouteDistribution | None:
    """None if there is no route. A route has at least one turn, and ends when it first arrives."""
    corridor = _corridor(network, costs, origins, destinations, closed)
    if corridor is None:
        return None
    roads, first_origin = np.concatenate([corridor, origins.roads]).astype(np.int32), len(corridor)
    value = np.full(len(roads), -np.inf)
    for road, cost in zip(*destinations, strict=True):
        value[np.flatnonzero(corridor == road)] = -cost
    offsets, turn, target = _transitions(network.turns, roads, first_origin, np.isfinite(value))
    probability = _solve_bellman(offsets, target, costs[turn].astype(float), value)
    if not np.isfinite(probability).all():
        raise DivergenceError
    origin_values = value[first_origin:] - origins.costs
    log_sum = np.logaddexp.reduce(origin_values)
    start = np.concatenate([np.zeros(first_origin), np.exp(origin_values - log_sum)])
    return RouteDistribution(roads, offsets, target, probability, start, float(log_sum))


def _corridor(
    network: Network, costs: Floats, origins: EndRoads, destinations: EndRoads, closed: Bools
) -> Ints | None:
    """The corridor's roads, nearest the destination first; None if there is no route."""
    turns = network.turns
    leaving = turns.leaving(origins.roads)
    second_roads = EndRoads(
        turns.target[leaving.values], origins.costs[leaving.owners] + costs[leaving.values]
    )
    # The backward search has no heuristic, other than to bar the closed roads. Its result is an
    # exact heuristic for the forward search, which therefore settles only the corridor.
    barred = np.where(closed, np.inf, 0.0)
    to_go, order = _a_star(
        network.turns_into, turns.source, costs, barred, destinations, second_roads
    )
    if not np.isfinite(to_go[second_roads.roads]).any():
        return None
    so_far, _ = _a_star(network.turns_from, turns.target, costs, to_go, second_roads, destinations)
    return order[np.isfinite(so_far[order])]


@kernel
def _a_star(
    links: Ragged, far_end: Ints, costs: Floats, heuristic: Floats, seeds: EndRoads, goals: EndRoads
) -> tuple[Floats, Ints]:
    """Search from the seeds, and go on past the goals up to the corridor's limit on cost.

    `links` lists the turns to follow from each road, and `far_end` the road that each leads to.
    Returns each road's cost (inf if it was not settled), and the roads in the order of settling.
    """
    settled, cost = np.full(len(heuristic), np.inf), np.full(len(heuristic), np.inf)
    order = np.empty(len(heuristic), np.int32)
    capacity = len(costs) + len(seeds.roads)
    keys, items = np.empty(capacity), np.empty(capacity, np.int32)
    size, count, limit = 0, 0, np.finfo(np.float64).max
    for seed, road in enumerate(seeds.roads):
        cost[road] = min(cost[road], seeds.costs[seed])
        size = push(keys, items, size, cost[road] + heuristic[road], road)
    while size and keys[0] <= limit:
        road = items[0]
        size = pop(keys, items, size)
        if settled[road] < np.inf:
            continue
        settled[road], order[count] = cost[road], road
        count += 1
        for goal in range(len(goals.roads)):
            if goals.roads[goal] == road:
                cheapest = cost[road] + goals.costs[goal]
                limit = min(limit, cheapest * (1 + _CORRIDOR_SHARE) + _CORRIDOR_SLACK)
        for link in range(links.offsets[road], links.offsets[road + 1]):
            turn = links.values[link]
            other, total = far_end[turn], cost[road] + costs[turn]
            if total < cost[other] and total + heuristic[other] <= limit:
                cost[other] = total
                size = push(keys, items, size, total + heuristic[other], other)
    return settled, order[:count]


@kernel
def _transitions(
    turns: Turns, roads: Ints, first_origin: int, is_destination: Bools
) -> tuple[Ints, Ints, Ints]:
    """The turns from each node into the corridor: their offsets, their numbers in the network,
    and the nodes that they lead to. The corridor is `roads[:first_origin]`."""
    node_of_road = np.full(len(turns.offsets), -1, np.int32)
    node_of_road[roads[:first_origin]] = np.arange(first_origin)
    offsets = np.zeros(len(roads) + 1, np.uint32)
    kept = np.empty((turns.offsets[roads + 1] - turns.offsets[roads]).sum(), np.int32)
    count = 0
    for node, road in enumerate(roads):
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            if node_of_road[turns.target[turn]] >= 0 and not is_destination[node]:
                kept[count] = turn
                count += 1
        offsets[node + 1] = count
    return offsets, kept[:count], node_of_road[turns.target[kept[:count]]].astype(np.uint32)


@kernel
def _solve_bellman(offsets: Ints, target: Ints, costs: Floats, value: Floats) -> Floats:
    """Solve for `value` in place, and return each transition's probability (NaN on divergence).

    Each round makes one Gauss–Seidel sweep in logarithms, which is safe but slow. Its further
    sweeps solve for a correction factor on e^value, which needs only sums and products.
    """
    probability = np.zeros(len(target))
    for _ in range(_MAX_ROUNDS):
        for node in range(len(value)):
            total = -np.inf
            for step in range(offsets[node], offsets[node + 1]):
                total = np.logaddexp(total, value[target[step]] - costs[step])
            value[node] = max(value[node], total)
        for reached in np.flatnonzero(np.isfinite(value)):
            for step in range(offsets[reached], offsets[reached + 1]):
                probability[step] = np.exp(value[target[step]] - costs[step] - value[reached])
        factor, has_converged = _correction_factors(offsets, target, probability)
        value += np.log(factor)
        if has_converged:
            for node in range(len(value)):
                for step in range(offsets[node], offsets[node + 1]):
                    probability[step] *= factor[target[step]] / factor[node]
            return probability
    return np.full(len(target), np.nan)


@kernel
def _correction_factors(offsets: Ints, target: Ints, probability: Floats) -> tuple[Floats, bool]:
    """Gauss–Seidel sweeps of factor[a] = Σ probability(a → b) · factor[b], and whether they
    converged."""
    factor = np.ones(len(offsets) - 1)
    for _ in range(_SWEEPS_PER_ROUND):
        has_converged = True
        for node in range(len(factor)):
            total = 0.0
            for step in range(offsets[node], offsets[node + 1]):
                total += probability[step] * factor[target[step]]
            if total > 0:
                has_converged &= total < factor[node] * (1 + _TOLERANCE)
                factor[node] = total
        if has_converged:
            break
    return factor, has_converged


@kernel
def _expected_visits(chain: RouteDistribution) -> Floats:
    """Push the probability from the origins along the transitions, until nearly all has arrived."""
    visits, pending = np.zeros(len(chain.start)), chain.start.copy()
    while pending.sum() > _TOLERANCE:
        for node in range(len(visits) - 1, -1, -1):
            arriving, pending[node] = pending[node], 0.0
            if arriving > 1e-14:
                visits[node] += arriving
                for step in range(chain.offsets[node], chain.offsets[node + 1]):
                    pending[chain.target[step]] += arriving * chain.probability[step]
    return visits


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
