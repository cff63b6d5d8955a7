"""Sums over all routes for many trips at once, of any length."""

from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.progress import Progress, silent
from ...roads.network import Network
from .factors import DivergenceError, Factors, factorise
from .pattern import Pattern, random_walk
from .solving import Pairs
from .spread import EndRoads, RouteDistribution, spread


class Bulk:
    """Trips from one road to another, under one row of turn costs.

    One factorisation serves nearly all. The few that are too long for it, or that go round to
    their own first road, are summed one at a time.
    """

    def __init__(self, network: Network, pattern: Pattern, costs: Floats, closed: Bools) -> None:
        self._network, self._pattern, self._costs, self._closed = network, pattern, costs, closed
        self._factors = self._factorise(costs)

    def log_sums(self, origin: Ints, destination: Ints, progress: Progress = silent) -> Floats:
        """Of e^(−cost) over each trip's routes; −inf where there is none."""
        log_sum = self._factors.log_sums(origin, destination, progress)
        log_sum[(origin == destination) | self._closed[origin]] = -np.inf
        failed = np.flatnonzero(np.isinf(log_sum) & ~self._closed[origin])
        if len(failed):
            has_way = np.isfinite(self._walks.log_sums(origin[failed], destination[failed]))
            for trip in failed[has_way]:
                found = self._spread(origin[trip], destination[trip])
                log_sum[trip] = found.log_sum if found else -np.inf
        return log_sum

    def road_use(
        self, origin: Ints, destination: Ints, count: Floats, progress: Progress = silent
    ) -> Floats:
        """The expected trips over each road, their first and last included."""
        origin, destination, count = (each[count > 0] for each in (origin, destination, count))
        sums = self._factors.sums(
            Pairs(origin, destination, count * (origin != destination), 0 * count), progress
        )
        roads, onto = self._network.roads, self._network.turns.target[self._pattern.turns]
        use = np.bincount(onto, np.maximum(sums.use, 0), roads)
        use += np.bincount(origin, sums.weight, roads)
        for trip in np.flatnonzero(sums.weight == 0):
            if found := self._spread(origin[trip], destination[trip]):
                use += count[trip] * found.road_use(roads)
        return use

    @cached_property
    def _walks(self) -> Factors:
        """Costs so low that nothing underflows: they tell a trip with no way from a long one."""
        return self._factorise(-np.log(random_walk(self._network)))

    def _factorise(self, costs: Floats) -> Factors:
        shut = np.where(self._closed[self._network.turns.target], np.inf, costs)
        factors = factorise(self._pattern, shut)
        if factors is None:
            raise DivergenceError
        return factors

    def _spread(self, origin: int, destination: int) -> RouteDistribution | None:
        doors = (
            EndRoads(np.array([road], np.int32), np.zeros(1)) for road in (origin, destination)
        )
        return spread(self._network, self._costs, next(doors), next(doors), self._closed)
