"""Expected totals, such as travel time, over all routes between one place and every other.

It solves the same Bellman equation as `distribution`, in logarithms and with no factorisation. So
it suits a single place, and trips of any length. `skims` is far quicker for many places.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, offsets_of, spans
from ...core.kernels import kernel
from ...roads.network import Network
from .corridor import EndRoads, Links, Reach, Seeds, TurnGraph, reach, seeds_of
from .distribution import BAND, CORRIDOR_SHARE, CORRIDOR_SLACK, solve_bellman
from .factors import DivergenceError

_TOLERANCE = 1e-6  #: The relative change at which the expected totals have converged.
_NO_GOALS = Seeds(np.empty(0, np.int32), np.empty(0))


class Places(NamedTuple):
    """Places on open streets. Each array is (places, 2): a street's two directions."""

    roads: Ints  #: −1 where there is no second direction.
    behind: Floats  #: The share of each road that lies behind the place.

    @classmethod
    def on(cls, network: Network, roads: Ints, along_m: Floats) -> "Places":
        behind = along_m / np.maximum(network.length_m[roads], 1e-9)
        return cls(roads.astype(np.int32), behind.clip(0, 1))

    def take(self, rows: Ints | Bools | slice) -> "Places":
        return Places(self.roads[rows], self.behind[rows])


class RouteCosts(NamedTuple):
    """What decides a driver's route."""

    graph: TurnGraph
    roads: Floats  #: Each road's cost (float32).
    closed: Bools


class OneToAll:
    """All routes from one place; or with `is_destination`, all routes to it."""

    def __init__(self, costs: RouteCosts, place: Places, *, is_destination: bool) -> None:
        self._costs, self.place, self._is_destination = costs, place, is_destination
        onward, back = costs.graph
        self._outward, self._inward = (back, onward) if is_destination else (onward, back)
        is_road = place.roads >= 0
        driven = place.behind if is_destination else 1 - place.behind
        self._ends = EndRoads(place.roads[is_road], driven[is_road])
        self._cheapest = self._search(self._outward, costs.roads)

    def has_route(self, others: Places) -> Bools:
        """Whether a route with at least one turn joins the place to each of the others."""
        return (np.isfinite(self._cheapest.cost[others.roads]) & (others.roads >= 0)).any(axis=1)

    def least(self, amounts: Floats) -> Floats:
        """The least total of an amount between the place and each road's nearer end."""
        free_turns = self._outward._replace(costs=np.zeros_like(self._outward.costs))
        least = self._search(free_turns, amounts.astype(np.float32)).cost
        least[self._ends.roads] = 0
        return least

    def expected(self, amounts: Floats, others: Places) -> Floats:
        """The expected total of each row of `amounts`, which has a value for each road, between
        the place and each of the others. NaN where there is no route."""
        log_sum, totals = self._solve(amounts, self._corridor(others))
        driven = 1 - others.behind if self._is_destination else others.behind
        utility = log_sum[others.roads] - self._costs.roads[others.roads] * driven
        utility[others.roads < 0] = -np.inf
        with np.errstate(invalid="ignore"):
            probability = np.exp(utility - np.logaddexp(utility[:, :1], utility[:, 1:]))
        by_direction = totals[:, others.roads] + amounts[:, others.roads] * driven
        expected = (probability * by_direction).sum(axis=2)
        if self._is_destination:
            other, _, direct = along_one_road(amounts, others, self.place)
        else:
            _, other, direct = along_one_road(amounts, self.place, others)
        expected[:, other] = direct
        return expected

    def _search(self, links: Links, road_costs: Floats) -> Reach:
        seeds, _ = seeds_of(links, road_costs, self._ends, self._ends)
        open_costs = np.where(self._costs.closed, np.float32(np.inf), road_costs)
        band = BAND * float(road_costs.mean() / self._costs.roads.mean())
        return reach(links, road_costs, open_costs, seeds, _NO_GOALS, band, 0.0, 0.0)

    def _corridor(self, others: Places) -> Ints:
        """The roads that a likely route to any of the others can use, nearest the place first."""
        cost = self._cheapest.cost
        wanted = cost[others.roads[others.roads >= 0]]
        farthest = wanted[np.isfinite(wanted)].max(initial=0)
        roads = np.flatnonzero(cost <= farthest * (1 + CORRIDOR_SHARE) + CORRIDOR_SLACK)
        return roads[np.argsort(self._cheapest.rank[roads])]

    def _solve(self, amounts: Floats, corridor: Ints) -> tuple[Floats, Floats]:
        """The log-sum and the expected totals between the place and each road's nearer end.

        They come from a Markov chain that walks towards the place. Its first nodes are the parts
        of the place's own roads, where it stops. The others are the corridor's roads.
        """
        road_costs, inward, ends = self._costs.roads, self._inward, self._ends
        roads = np.concatenate([ends.roads, corridor])
        driven = np.concatenate([ends.shares, np.ones(len(corridor))])
        nodes = np.arange(len(roads))
        nodes_of_road = np.full((len(road_costs), 2), -1)
        nodes_of_road[ends.roads, 0] = nodes[: len(ends.roads)]
        nodes_of_road[corridor, 1] = nodes[len(ends.roads) :]

        degree = np.diff(inward.offsets.astype(int))[corridor]
        turns = spans(inward.offsets[corridor].astype(int), degree)
        reached = nodes_of_road[inward.far_end[turns]]
        turn, column = np.nonzero(reached >= 0)
        target = reached[turn, column].astype(np.uint32)
        source = nodes[len(ends.roads) :].repeat(degree)[turn]
        offsets = offsets_of(np.bincount(source, minlength=len(roads))).astype(np.uint32)
        costs = inward.costs[turns[turn]] + (road_costs[roads] * driven)[target]

        value = -np.concatenate([np.zeros(len(ends.roads)), self._cheapest.cost[corridor]])
        probability = solve_bellman(offsets, target, costs, value)
        if np.isnan(value).any():
            raise DivergenceError
        probability /= np.bincount(source, probability)[source]
        log_sum, totals = np.full(len(road_costs), -np.inf), np.zeros(amounts.shape)
        log_sum[corridor] = value[len(ends.roads) :]
        for row, amount in enumerate(amounts):
            by_node = _expected_totals(offsets, target, probability, amount[roads] * driven)
            totals[row, corridor] = by_node[len(ends.roads) :]
        return log_sum, totals


def along_one_road(
    amounts: Floats, origins: Places, destinations: Places
) -> tuple[Ints, Ints, Floats]:
    """The pairs whose destination lies ahead on the origin's own road, which is then their only
    route: each one's origin, its destination, and its total of each row of `amounts`."""
    is_shared = np.isin(origins.roads, destinations.roads) & (origins.roads >= 0)
    origin, _ = np.nonzero(is_shared)
    road, behind = origins.roads[is_shared], origins.behind[is_shared]
    driven = destinations.behind - behind[:, None, None]
    shared, destination, end = np.nonzero(
        (destinations.roads == road[:, None, None]) & (driven >= 0)
    )
    return origin[shared], destination, amounts[:, road[shared]] * driven[shared, destination, end]


@kernel
def _expected_totals(offsets: Ints, target: Ints, probability: Floats, amount: Floats) -> Floats:
    """Gauss–Seidel sweeps of total[a] = Σ probability(a → b) · (amount[b] + total[b])."""
    total, has_converged = np.zeros(len(amount)), False
    while not has_converged:
        has_converged = True
        for node in range(len(total)):
            expected = 0.0
            for step in range(offsets[node], offsets[node + 1]):
                expected += probability[step] * (amount[target[step]] + total[target[step]])
            has_converged &= not expected > total[node] * (1 + _TOLERANCE)
            total[node] = expected
    return total
