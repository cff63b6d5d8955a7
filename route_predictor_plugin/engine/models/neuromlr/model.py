"""NeuroMLR's answers, with its two searches and the variants of its ablations."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import torch

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...roads.network import Network
from ...roads.search import Costs, Pricer, find_routes
from ...routes.observed import Observed
from ..base import MAX_CHUNK_SIZE, Model, Queries, ShortestEnds, Training, Weights, turn_costs_along
from ..devices import torch_threads
from ..shortest import Shortest
from .bulk import MAX_TURNS, BulkScorer
from .greedy import greedy_routes
from .junctions import Junctions
from .net import Decisions, Variant, make_scorer
from .traffic import Traffic

#: Roads to score in one call to torch. That is about as much work as the call's overhead.
_BATCH_ROADS = 128
_MIN_GPU_QUERIES = 4  #: Fewer queries, such as a click, are answered on the CPU.


class NeuroMLR(Model):
    """The most likely route, by Dijkstra's search."""

    probability_means = (
        "The chance that a driver on this first road, heading for this destination, takes exactly"
        " these turns."
    )
    # Chunks of queries already run on all cores, so torch itself gets one thread.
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
    def fit(cls, training: Training, **options: bool) -> Weights:
        from .training import train

        return train(training, Variant(**options))

    def costs(self, queries: Queries) -> Costs:
        return Costs(self.cost_function(queries), batch_roads=_BATCH_ROADS)

    def cost_function(self, queries: Queries) -> Pricer:
        """Gives the negative log-probabilities of the turns that leave some roads, on the CPU."""
        network, near, far = self.network, self.junctions.near, self.junctions.far
        ends, traffic_row = self._inputs(queries)

        def turn_costs(query: Ints, road: Ints) -> Floats:
            turns = network.turns.leaving(road)
            junctions = np.column_stack([near[road], network.head[road], ends[query]])
            onto = far[network.turns.target[turns.values]]
            arrays = junctions, traffic_row[query], turns.owners.astype(np.int64), onto
            with torch.inference_mode():
                decisions = Decisions(*map(torch.from_numpy, arrays))
                return self.scorer(self.tables, decisions, len(self.traffic.vectors)).numpy()

        return turn_costs

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        return -turn_costs_along(self.network, self.costs(queries.ending_on(routes.lasts)), routes)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        # NeuroMLR takes a single destination road: the one by which the shortest path arrives.
        queries = queries.ending_on(self._shortest_path_ends(queries, closed).last)
        costs = None
        if len(queries) >= _MIN_GPU_QUERIES:
            # A GPU that is full or too old raises RuntimeError. The CPU finds the same routes.
            with suppress(RuntimeError):
                if self.bulk is not None:
                    costs = Costs(
                        self.bulk.costs(*self._inputs(queries), len(self.traffic.vectors))
                    )
        return find_routes(self.network, queries.ends, costs or self.costs(queries), closed)

    @cached_property
    def bulk(self) -> BulkScorer | None:
        """The scorer on a CUDA GPU, if that helps. MPS cannot be called from several threads."""
        wants_cpu = self.weights.facts.get("settings", {}).get("device") == "cpu"
        is_too_large = len(self.network.turns.target) > MAX_TURNS
        if wants_cpu or is_too_large or not torch.cuda.is_available():
            return None
        return BulkScorer(self.network, self.junctions, self.scorer, self.tables, "cuda")

    def _inputs(self, queries: Queries) -> tuple[Ints, Ints]:
        """Each query's two destination junctions, and its row of traffic."""
        goal = queries.ends.destinations[:, 0]
        ends = np.column_stack([self.junctions.near[goal], self.junctions.far[goal]])
        return ends, self.traffic.rows(queries.stamp)

    def _shortest_path_ends(self, queries: Queries, closed: Bools) -> ShortestEnds:
        """The end roads of each query's shortest path. A query with one road at each end needs no
        search."""
        if known := queries.shortest_ends(closed):
            return known
        ends = queries.ends
        first, last = ends.origins[:, 0].copy(), ends.destinations[:, 0].copy()
        undecided = np.flatnonzero((ends.origins[:, 1] >= 0) | (ends.destinations[:, 1] >= 0))
        if len(undecided):
            paths = self._shortest.routes(queries.take(undecided), closed)
            found = np.flatnonzero(paths.lengths)
            paths = paths.take(found)
            first[undecided[found]], last[undecided[found]] = paths.firsts, paths.lasts
        return ShortestEnds(first, last, closed)


class Greedy(NeuroMLR):
    """The same weights, always taking the most probable next road."""

    # A greedy search needs little memory, so its chunks need not shrink on a large network.
    chunk_size = MAX_CHUNK_SIZE

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        shortest = self._shortest_path_ends(queries, closed)
        queries = queries.starting_on(shortest.first).ending_on(shortest.last)
        return greedy_routes(self.network, queries.ends, self.cost_function(queries), closed)
