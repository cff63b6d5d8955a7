"""The route-choice model's answers."""

from dataclasses import dataclass, field
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.progress import Progress, silent
from ...roads.network import Network
from ...roads.search import Costs, find_routes, road_within
from ...routes.observed import Observed
from ...routes.routes import Routes
from ..base import Model, Queries, Training, Weights, additive_costs, turn_costs_along
from . import tiles
from .bulk import BulkSums
from .costs import LearnedCosts
from .distribution import EndRoads, RouteDistribution, route_distribution
from .factors import DivergenceError
from .features import daypart
from .pattern import Pattern, analyse
from .pieces import Pieces
from .preferences import LearnedCost, attribute_rows, driver_rows, road_and_turn_rows
from .similar_trips import TrainingTrips
from .typical import typical_costs

#: One click needs its distribution several times, with and without its closures.
_CACHED_DISTRIBUTIONS = 4


@dataclass(frozen=True)
class _Request:
    """One query and its closed roads, hashable by value so that `lru_cache` can take them."""

    key: tuple[str | bytes, ...]
    query: Queries = field(compare=False)
    closed: Bools = field(compare=False)


class Choice(Model):
    """Every route has a probability in proportion to e^(−cost)."""

    uses_driver = True
    probability_means = (
        "The share of trips between these two places that take exactly this route, out of all"
        " possible routes."
    )

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        arrays = weights.arrays
        self._costs = LearnedCosts(arrays["roads"], arrays["turns"])
        self._driver_effects = arrays["tastes"]
        self._driver_row = {name: row for row, name in enumerate(weights.facts["drivers"]) if name}
        self._trips = TrainingTrips(*(arrays[name] for name in TrainingTrips._fields))
        self._length_m = network.length_m.astype(np.float32)
        self._cached_distribution = lru_cache(_CACHED_DISTRIBUTIONS)(self._distribution)

    @classmethod
    def fit(cls, training: Training, *, local: bool = True) -> Weights:
        from .training import train

        return train(training, local=local)

    def learned(self) -> list[LearnedCost]:
        """What turns, classes of road and attributes cost, and how much drivers differ."""
        network, facts = self.network, self.weights.facts
        costs = LearnedCosts(self._costs.roads[-1], self._costs.turns)
        typical = typical_costs(facts.get("mode", "car")).on(network)
        return [
            *road_and_turn_rows(network, self.observed.trips, costs, typical),
            *attribute_rows(facts.get("attribute_effects", {})),
            *driver_rows(network, self._driver_effects),
        ]

    def daypart_costs(self, part: int) -> Floats:
        """Each road's cost in one daypart. A model trained without times has one row for all."""
        return self._costs.roads[min(part, len(self._costs.roads) - 1)]

    def road_costs(self, stamp: int, driver: str) -> Floats:
        """Each road's cost at an hour of departure, for a driver who may be unknown."""
        roads = self.daypart_costs(int(daypart(np.asarray(stamp))))
        if driver not in self._driver_row:
            return roads
        factors = np.exp(self._driver_effects[self._driver_row[driver]])
        return roads * factors[self.network.classes.codes]

    def turn_costs(self, roads: Floats) -> Floats:
        """The cost of each turn plus that of the road it enters, given the roads' costs."""
        return self._costs._replace(roads=roads).combined(self.network)

    def costs(self, queries: Queries) -> Costs:
        roads = np.array(list(map(self.road_costs, queries.stamp, queries.driver)))
        return additive_costs(self.network, queries.ends, self.turn_costs(roads), roads)

    def distribution(self, query: Queries, closed: Bools) -> tuple[RouteDistribution | None, Costs]:
        """The distribution over one query's routes (None if it has none), and its costs."""
        key = query.driver[0], *(each.tobytes() for each in (*query.ends, query.stamp, closed))
        return self._cached_distribution(_Request(key, query, closed))

    def road_use(self, query: Queries, closed: Bools) -> Floats:
        """The probability that one query's trip uses each road."""
        use, only_road = np.zeros(self.network.roads), road_within(query.ends)[0]
        if only_road >= 0:
            use[only_road] = 1.0
            return use
        distribution, _ = self.distribution(query, closed)
        return use if distribution is None else distribution.road_use(self.network.roads)

    def road_uses(self, queries: Queries, closed: Bools) -> sparse.csr_array:
        """`road_use` for any number of queries, as queries × roads."""
        rows = [
            sparse.csr_array(self.road_use(queries.take(slice(row, row + 1)), closed)[None])
            for row in range(len(queries))
        ]
        return sparse.vstack([sparse.csr_array((0, self.network.roads)), *rows], format="csr")

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        """For each query, the route that minimises Σ length · (1 − probability of use)².

        That route overlaps real trips more than the single likeliest route does.
        """
        routes = []
        for row in range(len(queries)):
            query = queries.take(slice(row, row + 1))
            ends = query.ends.origins[0, 0], query.ends.destinations[0, 0]
            use = self._trips.blend(self.network, self.road_use(query, closed), *ends, closed)
            roads = self._length_m * (1 - use.astype(np.float32)) ** 2
            # The learned cost breaks ties between roads of equal probability.
            roads = roads + self.road_costs(query.stamp[0], query.driver[0])
            costs = additive_costs(self.network, query.ends, self.turn_costs(roads), roads)
            routes.append(find_routes(self.network, query.ends, costs, closed))
        return Ragged.concatenate(routes)

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        is_closed = np.zeros(self.network.roads, bool) if closed is None else closed
        result = np.zeros(len(queries))  # A route of one road is certain.
        for row in np.flatnonzero(routes.lengths > 1):
            query, route = queries.take(slice(row, row + 1)), routes.take(np.array([row]))
            distribution, costs = self.distribution(query, is_closed)
            first = np.where(query.ends.origins == route.firsts, costs.first, np.inf).min()
            last = np.where(query.ends.destinations == route.lasts, costs.last, np.inf).min()
            cost = first + turn_costs_along(self.network, costs, route)[0] + last
            result[row] = -np.inf if distribution is None else min(-cost - distribution.log_sum, 0)
        return result

    def bulk(self, part: int, closed: Bools) -> BulkSums:
        """The log-sums and road use of many trips by an average driver, in one daypart."""
        costs = self.turn_costs(self.daypart_costs(part))
        return BulkSums(self.network, self._whole_pattern, costs, closed)

    def neg_log_likelihood(self, routes: Routes, progress: Progress = silent) -> Floats:
        """Each route's negative log-probability among all routes between its end roads, in nats."""
        pieces = Pieces.of(self.network, self._tiles, routes, len(self._costs.roads) - 1)
        costs = self._costs.combined(self.network)
        by_piece = pieces.neg_log_likelihood_by_piece(costs, progress, min_pivot=0.0)
        if np.isposinf(by_piece).any():
            raise DivergenceError
        return np.bincount(pieces.route, by_piece, len(routes))

    @cached_property
    def _tiles(self) -> tiles.Tiles:
        return tiles.Tiles.of(self.network)

    @cached_property
    def _whole_pattern(self) -> Pattern:
        if self.network.roads <= tiles.MAX_ROADS:
            return self._tiles.patterns[0]
        return analyse(self.network)

    def _distribution(self, request: _Request) -> tuple[RouteDistribution | None, Costs]:
        costs, ends = self.costs(request.query), request.query.ends
        origins = _end_roads(ends.origins, np.asarray(costs.first))
        destinations = _end_roads(ends.destinations, np.asarray(costs.last))
        turns = np.asarray(costs.turns)[0]
        return route_distribution(self.network, turns, origins, destinations, request.closed), costs


def _end_roads(roads: Ints, costs: Floats) -> EndRoads:
    exists = roads >= 0
    return EndRoads(roads[exists].astype(np.int32), costs[exists])
