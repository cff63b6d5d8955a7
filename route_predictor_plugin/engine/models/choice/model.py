"""The route-choice model's answers."""

from functools import cached_property

import numpy as np

from ...core.arrays import Bools, Floats, Ragged
from ...core.progress import Progress, silent
from ...roads.search import Costs, find_routes, road_within
from ...routes.routes import Routes
from ..base import Model, Queries, Training, Weights, additive_costs, priced_along
from .bulk import Bulk
from .driven import Driven
from .factors import DivergenceError
from .features import daypart
from .pattern import Pattern, analyse
from .precedents import Precedents
from .prices import Prices
from .spread import EndRoads, RouteDistribution, spread
from .tiles import Tiles


class Choice(Model):
    """Every route has a probability in proportion to e^(−cost)."""

    probability_means = (
        "The share of trips between these two places that take exactly this route, out of all"
        " possible routes."
    )

    #: The last query and its spread: one click asks for it several times.
    _last: tuple[object, tuple[RouteDistribution | None, Costs]] | None = None

    @classmethod
    def fit(cls, training: Training, *, local: bool = True) -> Weights:
        from .training import train

        return train(training, local=local)

    @cached_property
    def _drivers(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self.weights.facts["drivers"]) if name}

    @cached_property
    def _precedents(self) -> Precedents:
        return Precedents(*(self.weights.arrays[name] for name in Precedents._fields))

    @cached_property
    def _pattern(self) -> Pattern:
        return analyse(self.network)

    def bulk(self, part: int, closed: Bools) -> Bulk:
        """For many trips of an average driver, in one daypart."""
        return Bulk(self.network, self._pattern, self.turn_costs(self.daypart_costs(part)), closed)

    @cached_property
    def _tiles(self) -> Tiles:
        return Tiles.of(self.network)

    def neg_log_likelihood(self, routes: Routes, progress: Progress = silent) -> Floats:
        """Each route's negative log-probability among all routes between its end roads, in nats."""
        roads = self.weights.arrays["roads"]
        driven = Driven.of(self.network, self._tiles, routes, len(roads) - 1)
        by_piece = driven.neg_log_likelihood(self.turn_costs(roads), progress, least_pivot=0.0)
        if np.isposinf(by_piece).any():
            raise DivergenceError
        return np.bincount(driven.route, by_piece, len(routes))

    def daypart_costs(self, part: int) -> Floats:
        """Each road's cost. The last row serves an unknown time, and any time if none was known."""
        roads = self.weights.arrays["roads"]
        return roads[min(part, len(roads) - 1)]

    def road_costs(self, stamp: int, driver: str) -> Floats:
        arrays, roads = self.weights.arrays, self.daypart_costs(int(daypart(np.asarray(stamp))))
        if driver not in self._drivers:
            return roads
        return roads * np.exp(arrays["tastes"][self._drivers[driver]])[self.network.classes.codes]

    def turn_costs(self, roads: Floats) -> Floats:
        return Prices(roads, self.weights.arrays["turns"]).whole(self.network)

    def costs(self, queries: Queries) -> Costs:
        roads = np.array(
            [self.road_costs(*each) for each in zip(queries.stamp, queries.driver, strict=True)]
        )
        return additive_costs(self.network, queries.ends, self.turn_costs(roads), roads)

    def distribution(self, query: Queries, closed: Bools) -> tuple[RouteDistribution | None, Costs]:
        """The distribution over one query's routes, and the costs that it follows from."""
        arrays = *query.ends, query.stamp, closed
        key, last = (query.driver[0], *(each.tobytes() for each in arrays)), self._last
        if last is None or last[0] != key:
            last = self._last = key, self._spread(query, closed)
        return last[1]

    def _spread(self, query: Queries, closed: Bools) -> tuple[RouteDistribution | None, Costs]:
        costs, ends = self.costs(query), query.ends
        turns, first, last = (np.asarray(each) for each in (costs.turns, costs.first, costs.last))
        origins, destinations = (
            EndRoads(roads[roads >= 0].astype(np.int32), cost[roads >= 0])
            for roads, cost in ((ends.origins, first), (ends.destinations, last))
        )
        return spread(self.network, turns[0], origins, destinations, closed), costs

    def road_use(self, query: Queries, closed: Bools) -> Floats:
        """The probability that one query's trip uses each road."""
        within = road_within(query.ends)[0]
        found = None if within >= 0 else self.distribution(query, closed)[0]
        if found is None:
            return (np.arange(self.network.roads) == within) * 1.0
        return found.road_use(self.network.roads)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        """The route that keeps to the likeliest roads, which overlaps real trips more than the
        single likeliest route does."""
        length_m, routes = self.network.length_m.astype(np.float32), []
        for row in range(len(queries)):
            query = queries.take(slice(row, row + 1))
            ends = query.ends.origins[0, 0], query.ends.destinations[0, 0]
            use = self._precedents.blend(self.network, self.road_use(query, closed), *ends, closed)
            # A metre of doubt weighs as a unit of cost, so roads all sure or all unused differ.
            doubt = length_m * (1 - use.astype(np.float32)) ** 2
            roads = doubt + self.road_costs(query.stamp[0], query.driver[0])
            costs = additive_costs(self.network, query.ends, self.turn_costs(roads), roads)
            routes.append(find_routes(self.network, query.ends, costs, closed))
        return Ragged.concatenate(routes)

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        shut = np.zeros(self.network.roads, bool) if closed is None else closed
        result = np.zeros(len(queries))
        for row in np.flatnonzero(routes.lengths > 1):
            query, route = queries.take(slice(row, row + 1)), routes.take(np.array([row]))
            found, costs = self.distribution(query, shut)
            first = np.where(query.ends.origins == route.firsts, costs.first, np.inf).min()
            last = np.where(query.ends.destinations == route.lasts, costs.last, np.inf).min()
            cost = first + priced_along(self.network, costs, route)[0] + last
            result[row] = -np.inf if found is None else min(-cost - found.log_sum, 0)
        return result
