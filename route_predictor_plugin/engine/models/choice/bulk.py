"""Sums over all routes for many trips at once, of any length."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.progress import Progress, silent
from ...roads.network import Network
from .corridor import EndRoads, TurnGraph
from .costs import LearnedCosts
from .distribution import RouteDistribution, route_distribution
from .factors import Factors, factorise_open
from .hubs import HubSums
from .pattern import Pattern, random_walk


class SolvedTrips(NamedTuple):
    #: Each trip's log of the sum of e^(−cost) over its routes; −inf where it has no route.
    log_sum: Floats
    roads: int
    origin: Ints
    entered: Ints  #: The road that each of the pattern's turns enters.
    sums: HubSums
    #: For each trip that was solved on its own, the roads that it may use, and the probabilities.
    exceptions: dict[int, tuple[Ints, Floats]]

    def road_use(self, count: Floats) -> Floats:
        """The expected number of trips on each road, counting their first and last roads."""
        in_bulk = np.where(np.isfinite(self.log_sum), count, 0.0)
        in_bulk[list(self.exceptions)] = 0
        use = np.bincount(self.entered, np.maximum(self.sums.turn_use(in_bulk), 0), self.roads)
        use += np.bincount(self.origin, in_bulk, self.roads)
        for trip, (roads, probability) in self.exceptions.items():
            use[roads] += count[trip] * probability
        return use


class BulkSums:
    """Trips from one road to another, all under the same turn costs and closures.

    One factorisation serves nearly all trips. The exceptions are solved one at a time: trips so
    long that their sum underflows, and trips that go round and end on their own first road.
    """

    def __init__(
        self,
        network: Network,
        pattern: Pattern,
        graph: TurnGraph,
        costs: LearnedCosts,
        closed: Bools,
    ) -> None:
        self._network, self._pattern, self._costs, self._closed = network, pattern, costs, closed
        self._graph = graph
        self.factors = self._factorise(costs.combined(network))

    def solve(self, origin: Ints, destination: Ints, progress: Progress = silent) -> SolvedTrips:
        """Sum over the routes of each trip, from its first road to its last."""
        sums = HubSums(self.factors, origin, destination, progress)
        is_open = ~self._closed[origin] & ~self._closed[destination]
        log_sum = np.where(is_open & (origin != destination), sums.log_sum, -np.inf)
        exceptions: dict[int, tuple[Ints, Floats]] = {}
        unsolved = np.flatnonzero(np.isinf(log_sum) & is_open)
        if len(unsolved):
            reach = self._reachability.log_sums(origin[unsolved], destination[unsolved])
            for trip in unsolved[np.isfinite(reach)]:
                if distribution := self._distribution(origin[trip], destination[trip]):
                    use = distribution.road_use(self._network.roads)
                    roads = np.flatnonzero(use)
                    log_sum[trip], exceptions[trip] = distribution.log_sum, (roads, use[roads])
        entered = self._network.turns.target[self._pattern.turns]
        return SolvedTrips(log_sum, self._network.roads, origin, entered, sums, exceptions)

    @cached_property
    def _reachability(self) -> Factors:
        """Factors of a random walk, whose sums do not underflow: they are 0 only with no route."""
        return self._factorise(-np.log(random_walk(self._network, self._network.turns.source)))

    def _factorise(self, costs: Floats) -> Factors:
        return factorise_open(self._network, self._pattern, costs, self._closed)

    def _distribution(self, origin: int, destination: int) -> RouteDistribution | None:
        ends = EndRoads.only(origin), EndRoads.only(destination)
        return route_distribution(self._graph, self._costs.roads, *ends, self._closed)
