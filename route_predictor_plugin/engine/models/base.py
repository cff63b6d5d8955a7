"""The one interface that every model meets."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ...settings import TrainSettings
from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..core.clock import hour_stamp
from ..core.kernels import map_chunks
from ..core.progress import Progress, silent
from ..roads.network import Network
from ..roads.search import Costs, Ends, find_routes
from ..routes.observed import Observed
from ..routes.routes import Routes

MOST_QUERIES = 64  #: In one chunk.
_ROADS_PER_CHUNK = 1_500_000  #: Bounds the memory of the searches that run side by side.


@dataclass(frozen=True)
class Queries:
    """Requests for routes."""

    ends: Ends
    stamp: Ints  #: The hour of departure; see `clock.hour_stamp`.
    driver: Array  #: Text; "" if unknown.
    #: The first and last road of each shortest path, where that is already known.
    shortest_ends: Ints | None = None

    @classmethod
    def of(cls, routes: Routes) -> "Queries":
        """Ask for driven routes by their first and last road, their departure and their driver."""
        table, none = routes.table, np.full(len(routes), -1)
        given = routes.roads.firsts, table["start_m"], routes.roads.lasts, table["end_m"]
        ends = Ends(*(np.column_stack([column, none]) for column in given))
        return cls(ends, hour_stamp(table["departure"]), table["driver"].to_numpy(object))

    def __len__(self) -> int:
        return len(self.stamp)

    def take(self, rows: slice | Ints) -> "Queries":
        ends = Ends(*(each[rows] for each in self.ends))
        known = None if self.shortest_ends is None else self.shortest_ends[rows]
        return Queries(ends, self.stamp[rows], self.driver[rows], known)

    def knowing(self, shortest: Ragged) -> "Queries":
        """The same queries, with their shortest paths, of which none is empty."""
        return replace(self, shortest_ends=np.column_stack([shortest.firsts, shortest.lasts]))

    def starting_on(self, roads: Ints) -> "Queries":
        """The same queries, each held to one of its origins."""
        origins, start_m = _only(roads, self.ends.origins, self.ends.start_m)
        return replace(self, ends=self.ends._replace(origins=origins, start_m=start_m))

    def ending_on(self, roads: Ints) -> "Queries":
        """The same queries, each held to one of its destinations."""
        destinations, end_m = _only(roads, self.ends.destinations, self.ends.end_m)
        return replace(self, ends=self.ends._replace(destinations=destinations, end_m=end_m))


def _only(chosen: Ints, roads: Ints, along_m: Floats) -> tuple[Ints, Floats]:
    kept = np.where((roads[:, 1] == chosen)[:, None], [1, 0], [0, 1])
    return np.column_stack([chosen, np.full(len(chosen), -1)]), np.take_along_axis(along_m, kept, 1)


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


@dataclass(frozen=True)
class Weights:
    """What training makes and a study stores. `facts` is JSON, and can hold `notes` and `curve`."""

    arrays: dict[str, Array] = field(default_factory=dict)
    facts: dict[str, Any] = field(default_factory=dict)


class Model(ABC):
    """A way to price turns. Made from its weights, whether fresh from `fit` or from a study."""

    probability_means = "This model gives no probability."

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        self.network, self.observed, self.weights = network, observed, weights

    @property
    def chunk_size(self) -> int:
        """How many searches run side by side."""
        return min(max(_ROADS_PER_CHUNK // self.network.roads, 1), MOST_QUERIES)

    @classmethod
    def fit(cls, training: Training) -> Weights:
        return Weights()

    @abstractmethod
    def costs(self, queries: Queries) -> Costs:
        """The costs of first roads, turns and last roads."""

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        """Of one non-empty route for each query; NaN if the model gives none."""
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
        shut = np.zeros(self.network.roads, bool) if closed is None else closed
        chunks = map_chunks(
            lambda start, stop: self.search(queries.take(slice(start, stop)), shut),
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


def additive_costs(network: Network, ends: Ends, turns: Floats, roads: Floats) -> Costs:
    """Charge the two end roads, whose whole costs are in `roads`, for the part that is driven."""
    table, length_m = np.atleast_2d(roads), network.length_m
    row = np.arange(len(ends.origins))[:, None] % len(table)
    first = table[row, ends.origins] * (1 - ends.start_m / length_m[ends.origins])
    last = table[row, ends.destinations] * (ends.end_m / length_m[ends.destinations] - 1)
    return Costs(turns, first, last)


def priced_along(network: Network, costs: Costs, routes: Ragged) -> Floats:
    """The cost of each route's turns, where route i answers query i."""
    turns, taken = network.turns, network.turns_along(routes)
    if not callable(costs.turns):
        table = np.atleast_2d(costs.turns)
        return taken.sums(table[taken.owners % len(table), taken.values])
    roads = turns.source[taken.values]
    places = turns.leaving(roads).offsets[:-1] + taken.values - turns.offsets[roads]
    return taken.sums(costs.turns(taken.owners, roads)[places])
