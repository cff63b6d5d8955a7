"""The route-choice model's answers."""

from collections.abc import Callable
from functools import cached_property, lru_cache
from typing import NamedTuple, Self, TypeAlias, TypeVar

import numpy as np
from scipy import sparse

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import map_chunks
from ...core.progress import Progress, silent
from ...roads.extension import Extension
from ...roads.network import Network
from ...roads.search import Costs, road_within
from ...routes.observed import Observed
from ...routes.routes import Routes
from ..base import Model, Queries, Training, Weights, additive_costs
from . import tiles
from .bulk import BulkSums
from .central_route import central_route
from .changed import (
    NEW_ROAD_FACTOR,
    convergent_costs,
    count_turns,
    extended_costs,
    extended_trips,
    time_power,
)
from .corridor import EndRoads, TurnGraph
from .costs import LearnedCosts
from .distribution import RouteDistribution, route_distribution
from .factors import DivergenceError
from .features import daypart
from .pattern import Pattern, analyse
from .pieces import Pieces
from .preferences import LearnedCost, attribute_rows, driver_rows, road_and_turn_rows
from .similar_trips import TrainingTrips
from .typical import typical_costs

Result = TypeVar("Result")
#: The roads on which a trip can start, or end, each with the distance along it in metres.
_Places: TypeAlias = tuple[tuple[int, float], ...]

#: A click needs the solution of each of its legs several times, with and without its closures.
_CACHED_SOLUTIONS = 32


class _Request(NamedTuple):
    """All that one query's solution depends on. It is hashable, so `lru_cache` can take it."""

    part: int  #: The daypart.
    driver: str
    origins: _Places
    destinations: _Places
    closed: bytes


class _Solution(NamedTuple):
    """All that the model says about one query."""

    route: Ints  #: Empty if no way leads there.
    log_probability: float  #: Of `route`.
    used_roads: Ints
    use: Floats  #: The probability of using each of `used_roads`.
    distribution: RouteDistribution | None  #: None if there is no route, or it has only one road.


class Choice(Model):
    """Every route has a probability in proportion to e^(−cost)."""

    uses_driver = True
    follows_new_costs = True
    probability_means = (
        "The share of trips between these two places that take exactly this route, out of all"
        " possible routes."
    )

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        arrays = weights.arrays
        self._costs = LearnedCosts(arrays["roads"].astype(np.float32), arrays["turns"])
        self._driver_effects = arrays["tastes"]
        self._driver_row = {name: row for row, name in enumerate(weights.facts["drivers"]) if name}
        self._trips = TrainingTrips(*(arrays[name] for name in TrainingTrips._fields))
        self._length_m = network.length_m.astype(np.float32)
        self._cached_solution = lru_cache(_CACHED_SOLUTIONS)(self._solve)
        #: Sentences on how a scenario's changes were given costs.
        self.assumptions: list[str] = []
        self._is_added = np.zeros(network.roads, bool)
        self._before: Choice | None = None  #: The model that this one is `changed` from.

    @classmethod
    def fit(cls, training: Training, *, local: bool = True) -> Weights:
        from .training import train

        return train(training, local=local)

    def extended(self, extension: Extension, observed: Observed) -> Self:
        costs = extended_costs(extension, self._costs, self.observed.trips, self._turn_trips)
        trips = extended_trips(extension, self._trips)
        model = self._with_costs(extension.network, observed, costs, trips, extension.is_added)
        model._is_added = extension.is_added
        if (extension.street_road < 0).any():
            model.assumptions.append(
                f"Route choice assumes that a new road costs {NEW_ROAD_FACTOR:.0%} of the mean of"
                " its class, which best gave the traffic of real streets that it had not seen."
            )
        if (extension.street_road[extension.is_added] >= 0).any():
            model.assumptions.append(
                "Route choice assumes that a reversed street costs what it did the other way."
            )
        return model

    def changed(self, network: Network, observed: Observed, time_factor: Floats) -> Self:
        costs, assumptions = self._costs, list(self.assumptions)
        if (time_factor != 1).any():
            power = time_power(self.network, self.observed, costs, self._turn_trips)
            factor = (time_factor**power).astype(np.float32)
            costs = LearnedCosts(costs.roads * factor, costs.turns * factor[network.turns.source])
            assumptions.append(
                "Route choice assumes that a road's cost follows its time to the power"
                f" {power:.2f}: twice the time is {2**power:.2f} times the cost."
            )
        model = self._with_costs(network, observed, costs, self._trips, time_factor < 1)
        model.assumptions[:0], model._before = assumptions, self
        return model

    def _with_costs(
        self,
        network: Network,
        observed: Observed,
        costs: LearnedCosts,
        trips: TrainingTrips,
        is_cheaper: Bools,
    ) -> Self:
        costs, penalty = convergent_costs(network, costs, self._driver_effects, is_cheaper)
        arrays = self.weights.arrays | costs._asdict() | trips._asdict()
        model = type(self)(network, observed, Weights(arrays, self.weights.facts))
        if penalty:
            model.assumptions.append(
                "The added or quicker roads made circling a loop so cheap that routes had no"
                " probabilities, so route choice charges a little more for entering them."
            )
        return model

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

    @property
    def turn_costs(self) -> Floats:
        """Each turn's cost, without that of the road that it enters."""
        return self._costs.turns

    def daypart_costs(self, part: int) -> Floats:
        """Each road's cost in one daypart. A model trained without times has one row for all."""
        return self._costs.roads[min(part, len(self._costs.roads) - 1)]

    def _road_costs(self, part: int, driver: str) -> Floats:
        """Each road's cost in one daypart, for a driver who may be unknown."""
        roads = self.daypart_costs(part)
        if driver not in self._driver_row:
            return roads
        factors = np.exp(self._driver_effects[self._driver_row[driver]])
        return roads * factors.take(self.network.classes.codes)

    def costs(self, queries: Queries) -> Costs:
        roads = np.array(list(map(self._road_costs, daypart(queries.stamp), queries.driver)))
        turns = LearnedCosts(roads, self._costs.turns).combined(self.network)
        return additive_costs(self.network, queries.ends, turns, roads)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        return Ragged.from_rows([each.route for each in self._solutions(queries, closed)])

    def routes_and_log_probabilities(
        self, queries: Queries, closed: Bools, *, stage: str = "", progress: Progress = silent
    ) -> tuple[Ragged, Floats]:
        answers = self._map_solutions(
            lambda each: (each.route, each.log_probability), queries, closed, stage, progress
        )
        routes = Ragged.from_rows([route for route, _ in answers])
        return routes, np.array([log_probability for _, log_probability in answers])

    def road_uses(self, queries: Queries, closed: Bools) -> sparse.csr_array:
        """The probability that each query's trip uses each road, as queries × roads."""
        rows = self._map_solutions(lambda each: (each.used_roads, each.use), queries, closed)
        columns = Ragged.from_rows([roads for roads, _ in rows])
        values = np.concatenate([[], *(use for _, use in rows)])
        return sparse.csr_array((values, *columns), (len(queries), self.network.roads))

    def road_use(self, query: Queries, closed: Bools) -> Floats:
        """`road_uses` for one query, as a dense array."""
        return self.road_uses(query, closed).toarray()[0]

    def sample(self, query: Queries, closed: Bools, count: int, rng: np.random.Generator) -> Ragged:
        """Random routes for one query, each drawn with its probability; none if it has no route
        with a turn."""
        distribution = self._solutions(query, closed)[0].distribution
        return Ragged.from_rows([]) if distribution is None else distribution.sample(count, rng)

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        is_closed = np.zeros(self.network.roads, bool) if closed is None else closed
        result = np.where(routes.lengths > 1, -np.inf, 0.0)  # A route of one road is certain.
        for row, request in enumerate(_requests(queries, is_closed)):
            if result[row] < 0 and (distribution := self._cached_solution(request).distribution):
                cost = self._route_cost(routes.row(row), *self._costs_and_ends(request))
                result[row] = min(-cost - distribution.log_sum, 0)
        return result

    def bulk(self, part: int, closed: Bools, pattern: Pattern | None = None) -> BulkSums:
        """The log-sums and road use of many trips by an average driver, in one daypart. With a
        `pattern`, routes keep to its roads."""
        costs = self._costs._replace(roads=self.daypart_costs(part))
        return BulkSums(self.network, pattern or self.whole_pattern, self.graph, costs, closed)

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
    def _turn_trips(self) -> Floats:
        return count_turns(self.network, self._trips)

    @cached_property
    def whole_pattern(self) -> Pattern:
        if self._before is not None and self._before.network is self.network:
            return self._before.whole_pattern
        if self.network.roads <= tiles.MAX_ROADS:
            return self._tiles.patterns[0]
        return analyse(self.network)

    @cached_property
    def graph(self) -> TurnGraph:
        return TurnGraph.of(self.network, self._costs.turns)

    def _map_solutions(
        self,
        pick: Callable[[_Solution], Result],
        queries: Queries,
        closed: Bools,
        stage: str = "",
        progress: Progress = silent,
    ) -> list[Result]:
        """Solve any number of queries on all cores, and keep only what `pick` takes from each."""

        def work(start: int, stop: int) -> list[Result]:
            return list(map(pick, self._solutions(queries.take(slice(start, stop)), closed)))

        chunks = map_chunks(work, len(queries), self.chunk_size, stage=stage, progress=progress)
        return [each for chunk in chunks for each in chunk]

    def _solutions(self, queries: Queries, closed: Bools) -> list[_Solution]:
        solutions = []
        for request, road in zip(
            _requests(queries, closed), road_within(queries.ends), strict=True
        ):
            if road >= 0:
                route = np.array([road], np.int32)
                solutions.append(_Solution(route, 0.0, route, np.ones(1), None))
            else:
                solutions.append(self._cached_solution(request))
        return solutions

    def _costs_and_ends(self, request: _Request) -> tuple[Floats, tuple[EndRoads, EndRoads]]:
        def beyond(places: _Places, sign: int) -> EndRoads:
            """The share of each road that lies beyond its place is charged, or refunded."""
            shares = [sign * (1 - at_m / self.network.length_m[road]) for road, at_m in places]
            return EndRoads(np.array([road for road, _ in places], np.int32), np.array(shares))

        ends = beyond(request.origins, 1), beyond(request.destinations, -1)
        return self._road_costs(request.part, request.driver), ends

    def _solve(self, request: _Request) -> _Solution:
        road_costs, ends = self._costs_and_ends(request)
        closed = np.frombuffer(request.closed, bool)
        distribution = route_distribution(self.graph, road_costs, *ends, closed)
        if distribution is None:
            no_roads = np.empty(0, np.int32)
            return _Solution(no_roads, -np.inf, no_roads, np.empty(0), None)
        use = distribution.road_use(self.network.roads)
        blended = self._trips.blend(self.network, use, ends[0].roads[0], ends[1].roads[0], closed)
        if self._before is not None:
            # The similar trips were driven before the change, so they count only for the share
            # of the trips that it leaves alone.
            diverted = np.abs(use - self._before._use_without_added_roads(request)).max()
            blended += diverted * (use - blended)
        route = central_route(self.graph, self._length_m, road_costs, blended, ends, closed)
        cost = self._route_cost(route, road_costs, ends)
        used = np.flatnonzero(use > 0)
        return _Solution(route, min(-cost - distribution.log_sum, 0), used, use[used], distribution)

    def _use_without_added_roads(self, request: _Request) -> Floats:
        closed = np.frombuffer(request.closed, bool) | self._is_added
        solution = self._cached_solution(request._replace(closed=closed.tobytes()))
        use = np.zeros(self.network.roads, np.float32)
        use[solution.used_roads] = solution.use
        return use

    def _route_cost(
        self, route: Ints, road_costs: Floats, ends: tuple[EndRoads, EndRoads]
    ) -> float:
        """Infinite if the route takes a banned turn."""
        turns = self.network.turn_between(route[:-1], route[1:])
        if self.network.is_banned[turns].any():
            return np.inf
        origins, destinations = ends
        first = origins.shares[origins.roads == route[0]][0] * road_costs[route[0]]
        last = destinations.shares[destinations.roads == route[-1]][0] * road_costs[route[-1]]
        return first + (self._costs.turns[turns] + road_costs[route[1:]]).sum(dtype=float) + last


def _requests(queries: Queries, closed: Bools) -> list[_Request]:
    def places(roads: Ints, along_m: Floats) -> list[_Places]:
        rows = zip(roads.tolist(), along_m.tolist(), strict=True)
        return [tuple(each for each in zip(*row, strict=True) if each[0] >= 0) for row in rows]

    ends, closed_bytes = queries.ends, closed.tobytes()
    origins, destinations = (
        places(ends.origins, ends.start_m),
        places(ends.destinations, ends.end_m),
    )
    rows = zip(daypart(queries.stamp).tolist(), queries.driver, origins, destinations, strict=True)
    return [_Request(*row, closed_bytes) for row in rows]
