"""How one trip spreads over all its routes, for any costs and any length.

Sums are kept as logarithms or relative to them, so nothing underflows on a long trip. They are
taken on a corridor: the roads through which a route costs not much more than the cheapest.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import kernel
from ...roads.heap import pop, push
from ...roads.network import Network, Turns
from .factors import DivergenceError

_SLACK, _SLACK_SHARE = 16.0, 0.25  #: A corridor's routes cost up to this much over the cheapest.
_TOLERANCE = 1e-6
_ROUNDS, _SWEEPS = 100, 40


class EndRoads(NamedTuple):
    """The roads by which a trip can start, or end, and the cost of each."""

    roads: Ints
    costs: Floats


class RouteDistribution(NamedTuple):
    """A Markov chain over nodes: the corridor's roads, nearest the destination first, then the
    origins. A node with no steps is a destination."""

    roads: Ints
    offsets: Ints  #: Node i has steps `offsets[i]` up to `offsets[i + 1]`.
    turn: Ints
    onto: Ints
    chance: Floats  #: Of each step, once at its node.
    start: Floats  #: The chance of starting at each node.
    log_sum: float  #: Of e^(−cost) over all routes.

    def visits(self) -> Floats:
        """The expected visits to each node. Loops are so rare that this is its chance of use."""
        return _flow(self)

    def road_use(self, roads: int) -> Floats:
        return np.minimum(np.bincount(self.roads, self.visits(), roads), 1.0)

    def sample(self, count: int, rng: np.random.Generator) -> Ragged:
        starts = rng.choice(len(self.start), count, p=self.start)
        return Ragged(*_walk(self, starts, rng))


def spread(
    network: Network, costs: Floats, origins: EndRoads, destinations: EndRoads, closed: Bools
) -> RouteDistribution | None:
    """None if no way leads there. A route has at least one turn, and ends when it first arrives."""
    turns = network.turns
    leaving = turns.leaving(origins.roads)
    entries = EndRoads(
        turns.target[leaving.values], origins.costs[leaving.owners] + costs[leaving.values]
    )
    guide = np.where(closed, np.inf, 0.0)
    to_go, order = _settle(network.turns_into, turns.source, costs, guide, destinations, entries)
    if not np.isfinite(to_go[entries.roads]).any():
        return None
    so_far, _ = _settle(network.turns_from, turns.target, costs, to_go, entries, destinations)
    roads = np.concatenate([order[np.isfinite(so_far[order])], origins.roads]).astype(np.int32)
    inside = len(roads) - len(origins.roads)
    value = np.full(len(roads), -np.inf)
    for road, cost in zip(*destinations, strict=True):
        value[:inside][roads[:inside] == road] = -cost
    offsets, turn, onto = _steps(turns, roads, inside, np.isfinite(value))
    chance = _chances(offsets, onto, costs[turn].astype(float), value)
    if not np.isfinite(chance).all():
        raise DivergenceError
    value[inside:] -= origins.costs
    value[:inside] = -np.inf
    log_sum = np.logaddexp.reduce(value[inside:])
    return RouteDistribution(
        roads, offsets, turn, onto, chance, np.exp(value - log_sum), float(log_sum)
    )


@kernel
def _settle(
    links: Ragged, far_end: Ints, costs: Floats, guide: Floats, seeds: EndRoads, goals: EndRoads
) -> tuple[Floats, Ints]:
    """A* from the seeds until well past the goals: the settled roads' costs, and their order."""
    settled, cost = np.full(len(guide), np.inf), np.full(len(guide), np.inf)
    order = np.empty(len(guide), np.int32)
    room = len(costs) + len(seeds.roads)
    keys, items = np.empty(room), np.empty(room, np.int32)
    size, count, limit = 0, 0, np.finfo(np.float64).max
    for seed, road in enumerate(seeds.roads):
        cost[road] = min(cost[road], seeds.costs[seed])
        size = push(keys, items, size, cost[road] + guide[road], road)
    while size and keys[0] <= limit:
        road = items[0]
        size = pop(keys, items, size)
        if settled[road] < np.inf:
            continue
        settled[road], order[count] = cost[road], road
        count += 1
        for goal in range(len(goals.roads)):
            if goals.roads[goal] == road:
                limit = min(limit, (cost[road] + goals.costs[goal]) * (1 + _SLACK_SHARE) + _SLACK)
        for link in range(links.offsets[road], links.offsets[road + 1]):
            turn = links.values[link]
            other, total = far_end[turn], cost[road] + costs[turn]
            if total < cost[other] and total + guide[other] <= limit:
                cost[other] = total
                size = push(keys, items, size, total + guide[other], other)
    return settled, order[:count]


@kernel
def _steps(turns: Turns, roads: Ints, inside: int, is_end: Bools) -> tuple[Ints, Ints, Ints]:
    """The turns that stay among the first `inside` of these roads."""
    node = np.full(len(turns.offsets), -1, np.int32)
    node[roads[:inside]] = np.arange(inside)
    offsets = np.zeros(len(roads) + 1, np.uint32)
    taken = np.empty((turns.offsets[roads + 1] - turns.offsets[roads]).sum(), np.int32)
    count = 0
    for place, road in enumerate(roads):
        for turn in range(turns.offsets[road], turns.offsets[road + 1]):
            if node[turns.target[turn]] >= 0 and not is_end[place]:
                taken[count] = turn
                count += 1
        offsets[place + 1] = count
    return offsets, taken[:count], node[turns.target[taken[:count]]].astype(np.uint32)


@kernel
def _chances(offsets: Ints, onto: Ints, costs: Floats, value: Floats) -> Floats:
    """Solve e^value[a] = Σ e^(value[b] − cost) by Gauss–Seidel sweeps. NaN if that diverges."""
    chance = np.zeros(len(onto))
    for _ in range(_ROUNDS):
        for node in range(len(value)):
            total = -np.inf
            for step in range(offsets[node], offsets[node + 1]):
                total = np.logaddexp(total, value[onto[step]] - costs[step])
            value[node] = max(value[node], total)
        for live in np.flatnonzero(np.isfinite(value)):
            for step in range(offsets[live], offsets[live + 1]):
                chance[step] = np.exp(value[onto[step]] - costs[step] - value[live])
        factor, is_solved = _sweep(offsets, onto, chance)
        value += np.log(factor)
        if is_solved:
            for node in range(len(value)):
                for step in range(offsets[node], offsets[node + 1]):
                    chance[step] *= factor[onto[step]] / factor[node]
            return chance
    return np.full(len(onto), np.nan)


@kernel
def _sweep(offsets: Ints, onto: Ints, chance: Floats) -> tuple[Floats, bool]:
    """The factor by which each node's sum was too low, and whether the sweeps have settled."""
    factor = np.ones(len(offsets) - 1)
    for _ in range(_SWEEPS):
        is_solved = True
        for node in range(len(factor)):
            total = 0.0
            for step in range(offsets[node], offsets[node + 1]):
                total += chance[step] * factor[onto[step]]
            if total > 0:
                is_solved &= total < factor[node] * (1 + _TOLERANCE)
                factor[node] = total
        if is_solved:
            break
    return factor, is_solved


@kernel
def _flow(chain: RouteDistribution) -> Floats:
    visits, waiting = np.zeros(len(chain.start)), chain.start.copy()
    while waiting.sum() > _TOLERANCE:
        for node in range(len(visits) - 1, -1, -1):
            arriving, waiting[node] = waiting[node], 0.0
            if arriving > 1e-14:
                visits[node] += arriving
                for step in range(chain.offsets[node], chain.offsets[node + 1]):
                    waiting[chain.onto[step]] += arriving * chain.chance[step]
    return visits


@kernel
def _walk(chain: RouteDistribution, starts: Ints, rng: np.random.Generator) -> tuple[Ints, Ints]:
    roads, offsets = [chain.roads[0]][:0], np.zeros(len(starts) + 1, np.int64)
    for walk, node in enumerate(starts):
        roads.append(chain.roads[node])
        while chain.offsets[node] < chain.offsets[node + 1]:
            step, left = np.int64(chain.offsets[node]), rng.random()
            while left >= chain.chance[step] and step + 1 < chain.offsets[node + 1]:
                left -= chain.chance[step]
                step += 1
            node = np.int64(chain.onto[step])
            roads.append(chain.roads[node])
        offsets[walk + 1] = len(roads)
    return np.array(roads), offsets
