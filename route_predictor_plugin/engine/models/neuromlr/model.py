"""NeuroMLR's answers, with its two searches and the variants of its ablations."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import torch

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...roads.network import Network
from ...roads.search import Costs, Pricer, find_routes
from ...routes.observed import Observed
from ..base import MOST_QUERIES, Model, Queries, Training, Weights, priced_along
from ..devices import torch_threads
from ..shortest import Shortest
from .bulk import MOST_TURNS, BulkPricer
from .greedy import greedy_routes
from .junctions import Junctions
from .net import Decisions, Variant, make_scorer
from .traffic import Traffic

_BATCH_ROADS = 128  #: About as much work as the overhead of one call to torch.
_BULK_QUERIES = 4  #: Fewer, such as a click, never wake the GPU.


class NeuroMLR(Model):
    """The most likely route, by Dijkstra's search."""

    probability_means = (
        "The chance that a driver on this first road, heading for this destination, takes exactly"
        " these turns."
    )
    # The chunks fill the cores, and each call to torch is too small to share out.
    routes = torch_threads(1)(Model.routes)
    log_probabilities = torch_threads(1)(Model.log_probabilities)

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        arrays = weights.arrays
        self._shortest = Shortest(network, observed, Weights())
        self.junctions = Junctions.of(network)
        self.traffic = Traffic(arrays["stamps"], arrays["vectors"])
        self.scorer = make_scorer(Variant(**weights.facts["variant"])).requires_grad_(False)
        state = {name: torch.tensor(arrays[f"scorer.{name}"]) for name in self.scorer.state_dict()}
        self.scorer.load_state_dict(state)
        self.tables = self.scorer.tables(
            torch.tensor(arrays["junctions"]), torch.tensor(arrays["vectors"])
        )

    @classmethod
    def fit(cls, training: Training, **switches: bool) -> Weights:
        from .training import train

        return train(training, Variant(**switches))

    def costs(self, queries: Queries) -> Costs:
        return Costs(self.pricer(queries), batch_roads=_BATCH_ROADS)

    def pricer(self, queries: Queries) -> Pricer:
        network, near, far = self.network, self.junctions.near, self.junctions.far
        ends, hour = self._inputs(queries)

        def price(query: Ints, road: Ints) -> Floats:
            turns = network.turns.leaving(road)
            junctions = np.column_stack([near[road], network.head[road], ends[query]])
            onto = far[network.turns.target[turns.values]]
            arrays = junctions, hour[query], turns.owners.astype(np.int64), onto
            with torch.inference_mode():
                decisions = Decisions(*map(torch.from_numpy, arrays))
                return self.scorer(self.tables, decisions, len(self.traffic.vectors)).numpy()

        return price

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        aimed = queries.ending_on(routes.lasts)
        return -priced_along(self.network, self.costs(aimed), routes)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        aimed = self._aimed(queries, closed)
        costs = None
        if len(queries) >= _BULK_QUERIES:
            # A GPU that is full or too old raises RuntimeError. The CPU finds the same routes.
            with suppress(RuntimeError):
                if self.bulk is not None:
                    costs = Costs(self.bulk.costs(*self._inputs(aimed), len(self.traffic.vectors)))
        return find_routes(self.network, aimed.ends, costs or self.costs(aimed), closed)

    @cached_property
    def bulk(self) -> BulkPricer | None:
        """Only on CUDA, as MPS may not be called from several threads."""
        wants_cpu = self.weights.facts.get("settings", {}).get("device") == "cpu"
        is_too_large = len(self.network.turns.target) > MOST_TURNS
        if wants_cpu or is_too_large or not torch.cuda.is_available():
            return None
        return BulkPricer(self.network, self.junctions, self.scorer, self.tables, "cuda")

    def _inputs(self, queries: Queries) -> tuple[Ints, Ints]:
        """Each query's two destination junctions, and its row of traffic."""
        goal = queries.ends.destinations[:, 0]
        ends = np.column_stack([self.junctions.near[goal], self.junctions.far[goal]])
        return ends, self.traffic.rows(queries.stamp)

    def _aimed(self, queries: Queries, closed: Bools) -> Queries:
        """The network needs one last road: the one by which the shortest path arrives."""
        return queries.ending_on(self._guide(queries, closed)[1])

    def _guide(self, queries: Queries, closed: Bools) -> tuple[Ints, Ints]:
        """The first and last road of the shortest path, for queries that leave a choice."""
        if queries.shortest_ends is not None:
            return queries.shortest_ends[:, 0], queries.shortest_ends[:, 1]
        ends = queries.ends
        first, last = ends.origins[:, 0].copy(), ends.destinations[:, 0].copy()
        undecided = np.flatnonzero((ends.origins[:, 1] >= 0) | (ends.destinations[:, 1] >= 0))
        if len(undecided):
            paths = self._shortest.routes(queries.take(undecided), closed)
            found = np.flatnonzero(paths.lengths)
            paths = paths.take(found)
            first[undecided[found]], last[undecided[found]] = paths.firsts, paths.lasts
        return first, last


class Greedy(NeuroMLR):
    """The same weights, always taking the most probable next road."""

    chunk_size = MOST_QUERIES  # It keeps little for each query, and all take their steps together.

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        first, last = self._guide(queries, closed)
        aimed = queries.starting_on(first).ending_on(last)
        return greedy_routes(self.network, aimed.ends, self.pricer(aimed), closed)
