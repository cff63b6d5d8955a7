"""The one interface that every model meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from ...settings import TrainSettings
from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..core.clock import hour_stamp
from ..core.kernels import map_chunks
from ..core.progress import Progress, silent
from ..roads.extension import Extension
from ..roads.network import Network
from ..roads.search import Costs, Ends, find_routes
from ..routes.observed import Observed
from ..routes.routes import Routes

MAX_CHUNK_SIZE = 64  #: The most queries that are searched together.
#: The most roads × queries in a chunk. Each search holds arrays as long as the network.
_ROADS_PER_CHUNK = 1_500_000
TRAINING_PER_VALIDATION_TRIP = 7  #: The split is 70% to 10%.


@dataclass(frozen=True)
class Queries:
    """Requests for routes, each from an origin to a destination."""

    ends: Ends
    stamp: Ints  #: The hour of departure; see `clock.hour_stamp`.
    driver: Array  #: Text; "" if unknown.

    @classmethod
    def of(cls, routes: Routes) -> "Queries":
        """Ask for driven routes by their first and last road, their departure and their driver."""
        table, (start_m, end_m) = routes.table, routes.ends_m
        origins, destinations = _alone(routes.roads.firsts), _alone(routes.roads.lasts)
        ends = Ends(origins, _alone(start_m), destinations, _alone(end_m))
        return cls(ends, hour_stamp(table["departure"]), table["driver"].to_numpy(object))

    @classmethod
    def between_places(cls, network: Network, routes: Routes) -> "Queries":
        """Ask for driven routes as a click does: from the middle of the first road to the middle
        of the last, with either direction allowed on a two-way street."""
        origins, destinations = (
            np.column_stack([roads, network.opposite[roads]])
            for roads in (routes.roads.firsts, routes.roads.lasts)
        )
        half_m = network.length_m / 2
        ends = Ends(origins, half_m[origins], destinations, half_m[destinations])
        return replace(cls.of(routes), ends=ends)

    def __len__(self) -> int:
        return len(self.stamp)

    def take(self, rows: slice | Ints) -> "Queries":
        origins, start_m, destinations, end_m = self.ends
        ends = Ends(origins[rows], start_m[rows], destinations[rows], end_m[rows])
        return Queries(ends, self.stamp[rows], self.driver[rows])

    def starting_on(self, roads: Ints) -> "Queries":
        """The same queries, each with only the given one of its two origin roads."""
        start_m = _position_on(roads, self.ends.origins, self.ends.start_m)
        return replace(self, ends=self.ends._replace(origins=_alone(roads), start_m=start_m))

    def ending_on(self, roads: Ints) -> "Queries":
        """The same queries, each with only the given one of its two destination roads."""
        end_m = _position_on(roads, self.ends.destinations, self.ends.end_m)
        return replace(self, ends=self.ends._replace(destinations=_alone(roads), end_m=end_m))


def _alone(values: Array) -> Array:
    """The two columns of an `Ends` field, where −1 says that there is no second road."""
    return np.column_stack([values, np.full(len(values), -1)])


def _position_on(chosen: Ints, roads: Ints, along_m: Floats) -> Floats:
    """`along_m` for `_alone(chosen)`, where each chosen road is one of its row of `roads`."""
    return _alone(np.where(roads[:, 1] == chosen, along_m[:, 1], along_m[:, 0]))


@dataclass(frozen=True)
class Training:
    """All that a model may learn from. The test trips are not here."""

    network: Network
    observed: Observed
    train: Routes
    validation: Routes
    settings: TrainSettings
    #: Called with the fraction done, and optionally with words to add to the stage's name.
    progress: Callable[..., None]
    mode: str = "car"  #: Who travels: the study's `mode` setting.

    def sample(self, trips: int) -> "Training":
        """The same with fewer training trips, and with validation trips in the split's ratio."""
        validation = self.validation.sample(trips // TRAINING_PER_VALIDATION_TRIP)
        return replace(self, train=self.train.sample(trips), validation=validation)


@dataclass(frozen=True)
class Weights:
    """What training makes and a study stores. `facts` is JSON, and can hold `notes` and `curve`."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Model(ABC):
    """Gives each turn a cost. Unless it has its own `search`, it predicts the cheapest route.

    A model is made from `Weights`, whether they are fresh from `fit` or read from a study.
    """

    uses_driver = False  #: Whether a query's driver can change the answer.
    #: Whether a route stays the answer when the query allows only that route's two end roads.
    keeps_route_for_own_ends = False
    #: Whether it can follow a scenario's added roads and new speeds. Every model follows closures
    #: and banned turns.
    follows_new_costs = False
    #: Shown to the user beside the probability of a route.
    probability_means = "This model gives no probability."

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        self.network, self.observed, self.weights = network, observed, weights

    @property
    def chunk_size(self) -> int:
        """How many queries `search` gets at a time."""
        return min(max(_ROADS_PER_CHUNK // self.network.roads, 1), MAX_CHUNK_SIZE)

    @classmethod
    def fit(cls, training: Training) -> Weights:
        return Weights()

    def extended(self, extension: Extension, observed: Observed) -> Self:
        """This model on a network with added roads. Only asked of one that `follows_new_costs`."""
        return type(self)(extension.network, observed, self.weights)

    def changed(self, network: Network, observed: Observed, time_factor: Floats) -> Self:
        """This model on the same roads, with the bans of `network` and the times of `observed`.

        `time_factor` has each road's new time over its old one.
        """
        model = copy(self)
        model.network, model.observed = network, observed
        return model

    @abstractmethod
    def costs(self, queries: Queries) -> Costs:
        """The costs of first roads, turns and last roads."""

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        """The log-probability of one non-empty route for each query; NaN if the model has none."""
        return np.full(len(queries), np.nan)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        """The routes of one chunk of queries."""
        return find_routes(self.network, queries.ends, self.costs(queries), closed)

    def routes(
        self,
        queries: Queries,
        closed: Bools | None = None,
        *,
        stage: str = "",
        progress: Progress = silent,
    ) -> Ragged:
        """A route for each query, on all cores; empty where no way leads there."""
        is_closed = np.zeros(self.network.roads, bool) if closed is None else closed
        chunks = map_chunks(
            lambda start, stop: self.search(queries.take(slice(start, stop)), is_closed),
            len(queries),
            self.chunk_size,
            stage=stage,
            progress=progress,
        )
        return Ragged.concatenate([Ragged.from_rows([]), *chunks])

    def log_probabilities(self, queries: Queries, routes: Ragged, closed: Bools) -> Floats:
        """`log_probability` for any number of routes, on all cores."""

        def work(start: int, stop: int) -> Floats:
            rows = np.arange(start, stop)
            return self.log_probability(queries.take(rows), routes.take(rows), closed)

        return np.concatenate([[], *map_chunks(work, len(queries), self.chunk_size)])

    def routes_and_log_probabilities(
        self, queries: Queries, closed: Bools, *, stage: str = "", progress: Progress = silent
    ) -> tuple[Ragged, Floats]:
        """`routes`, and the log-probability of each; NaN where there is no route."""
        routes = self.routes(queries, closed, stage=stage, progress=progress)
        found = np.flatnonzero(routes.lengths)
        log_probability = np.full(len(queries), np.nan)
        log_probability[found] = self.log_probabilities(
            queries.take(found), routes.take(found), closed
        )
        return routes, log_probability


def additive_costs(network: Network, ends: Ends, turns: Floats, roads: Floats) -> Costs:
    """The `Costs` of a model in which a road's cost is spread evenly along it.

    `turns` has each turn's cost, including the whole of the road that it enters, and `roads` has
    each road's. Both have one row for all queries, or one for each. The first road is charged from
    the origin onwards, and the part of the last road beyond the destination is refunded.
    """
    table, length_m = np.atleast_2d(roads), network.length_m
    row = np.arange(len(ends.origins))[:, None] % len(table)
    first = table[row, ends.origins] * (1 - ends.start_m / length_m[ends.origins])
    last = table[row, ends.destinations] * (ends.end_m / length_m[ends.destinations] - 1)
    return Costs(turns, first, last)


def obeying_bans(network: Network, turns: Ragged, costs: Floats) -> Floats:
    """Give banned turns no probability, and scale the others at each junction to sum to 1.

    Each row of `turns` has all the turns that leave one road. The last axis of `costs` has their
    negative log-probabilities.
    """
    if not len(network.banned_turns):
        return costs
    is_banned, has_turns = network.is_banned[turns.values], turns.lengths > 0
    starts, lengths = turns.offsets[:-1][has_turns], turns.lengths[has_turns]
    log_allowed = np.logaddexp.reduceat(np.where(is_banned, -np.inf, -costs), starts, axis=-1)
    return np.where(is_banned, np.inf, costs + np.repeat(log_allowed, lengths, axis=-1))


def turn_costs_along(network: Network, costs: Costs, routes: Ragged) -> Floats:
    """The total cost of each route's turns, where route i answers query i."""
    turns, taken = network.turns, network.turns_along(routes)
    if not callable(costs.turns):
        table = np.atleast_2d(costs.turns)
        return taken.sums(table[taken.owners % len(table), taken.values])
    # A cost function gives all the turns that leave each road; pick out the one that was taken.
    roads = turns.source[taken.values]
    places = turns.leaving(roads).offsets[:-1] + taken.values - turns.offsets[roads]
    return taken.sums(costs.turns(taken.owners, roads)[places])
