"""Sums over all routes for many trips at once, of any length."""

from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.progress import Progress, silent
from ...roads.network import Network
from .corridor import EndRoads, TurnGraph
from .costs import LearnedCosts
from .distribution import RouteDistribution, route_distribution
from .factors import DivergenceError, Factors, factorise
from .pattern import Pattern, random_walk
from .solving import Pairs


class BulkSums:
    """Trips from one road to another, all under the same turn costs and closures.

    One factorisation serves nearly all trips. The exceptions are solved one at a time: trips so
    long that their sum underflows, and trips that go round and end on their own first road.
    """

    def __init__(
        self, network: Network, pattern: Pattern, costs: LearnedCosts, closed: Bools
    ) -> None:
        self._network, self._pattern, self._costs, self._closed = network, pattern, costs, closed
        self._factors = self._factorise(costs.combined(network))

    def log_sums(self, origin: Ints, destination: Ints, progress: Progress = silent) -> Floats:
        """Each trip's log of the sum of e^(−cost) over its routes; −inf where it has no route."""
        log_sum = self._factors.log_sums(origin, destination, progress)
        log_sum[(origin == destination) | self._closed[origin]] = -np.inf
        unsolved = np.flatnonzero(np.isinf(log_sum) & ~self._closed[origin])
        if len(unsolved):
            reach = self._reachability.log_sums(origin[unsolved], destination[unsolved])
            for trip in unsolved[np.isfinite(reach)]:
                distribution = self._distribution(origin[trip], destination[trip])
                log_sum[trip] = distribution.log_sum if distribution else -np.inf
        return log_sum

    def road_use(
        self, origin: Ints, destination: Ints, count: Floats, progress: Progress = silent
    ) -> Floats:
        """The expected number of trips on each road, counting their first and last roads."""
        has_trips = count > 0
        origin, destination, count = origin[has_trips], destination[has_trips], count[has_trips]
        weight = np.where(origin == destination, 0, count)
        sums = self._factors.sums(
            Pairs(origin, destination, weight, np.zeros_like(count)), progress
        )
        roads, entered = self._network.roads, self._network.turns.target[self._pattern.turns]
        use = np.bincount(entered, np.maximum(sums.use, 0), roads)
        use += np.bincount(origin, sums.weight, roads)
        for trip in np.flatnonzero(sums.weight == 0):
            if distribution := self._distribution(origin[trip], destination[trip]):
                use += count[trip] * distribution.road_use(roads)
        return use

    @cached_property
    def _reachability(self) -> Factors:
        """Factors of a random walk, whose sums do not underflow: they are 0 only with no route."""
        return self._factorise(-np.log(random_walk(self._network, self._network.turns.source)))

    @cached_property
    def _graph(self) -> TurnGraph:
        return TurnGraph.of(self._network, self._costs.turns)

    def _factorise(self, costs: Floats) -> Factors:
        enters_closed = self._closed[self._network.turns.target]
        factors = factorise(self._pattern, np.where(enters_closed, np.inf, costs))
        if factors is None:
            raise DivergenceError
        return factors

    def _distribution(self, origin: int, destination: int) -> RouteDistribution | None:
        ends = EndRoads.only(origin), EndRoads.only(destination)
        return route_distribution(self._graph, self._costs.roads, *ends, self._closed)
