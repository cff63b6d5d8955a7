"""NeuroMLR's answers, with its two searches and the variants of its ablations."""

from contextlib import suppress
from functools import cached_property

import numpy as np
import torch

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...roads.network import Network
from ...roads.search import Costs, TurnCostFunction, find_routes
from ...routes.observed import Observed
from ..base import MAX_CHUNK_SIZE, Model, Queries, Training, Weights, obeying_bans, turn_costs_along
from ..devices import torch_threads
from .bulk import MAX_TURNS, BulkScorer
from .greedy import greedy_routes
from .junctions import Junctions
from .net import Decisions, Variant, make_scorer
from .traffic import Traffic

#: Roads to score in one call to torch. That is about as much work as the call's overhead.
_BATCH_ROADS = 128
_MIN_GPU_SEARCHES = 4  #: Fewer, such as those of a click, run on the CPU.
#: The probability of a route's turns does not say on which side of a street it starts or ends. So
#: the sides are also charged, in nats per metre: the start for the straight distance that it
#: leaves, and the end for the length of its route. Both rates were chosen on validation trips.
_START_COST_PER_M, _END_COST_PER_M = 0.01, 0.002


class NeuroMLR(Model):
    """The most likely route, by Dijkstra's search."""

    keeps_route_for_own_ends = True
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
        self.junctions = Junctions.of(network)
        self.traffic = Traffic(arrays["stamps"], arrays["vectors"])
        self.scorer = make_scorer(Variant(**weights.facts["variant"])).requires_grad_(False)
        state = {name: torch.tensor(arrays[f"scorer.{name}"]) for name in self.scorer.state_dict()}
        self.scorer.load_state_dict(state)
        self.tables = self.scorer.tables(torch.tensor(arrays["junctions"]))

    @classmethod
    def fit(cls, training: Training, **options: bool) -> Weights:
        from .training import train

        return train(training, Variant(**options))

    def costs(self, queries: Queries) -> Costs:
        first = self._start_costs(queries)
        return Costs(self.cost_function(queries), first, batch_roads=_BATCH_ROADS)

    def cost_function(self, queries: Queries) -> TurnCostFunction:
        """Gives the negative log-probabilities of the turns that leave some roads, on the CPU."""
        network, near, far = self.network, self.junctions.near, self.junctions.far
        ends, traffic = self._inputs(queries)

        def turn_costs(query: Ints, road: Ints) -> Floats:
            turns = network.turns.leaving(road)
            junctions = np.column_stack([near[road], network.head[road], ends[query]])
            onto = far[network.turns.target[turns.values]]
            arrays = junctions, traffic[query], turns.owners.astype(np.int64), onto
            with torch.inference_mode():
                decisions = Decisions(*map(torch.from_numpy, arrays))
                costs = self.scorer(self.tables, decisions).numpy()
            return obeying_bans(network, turns, costs)

        return turn_costs

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        return -turn_costs_along(self.network, self.costs(queries.ending_on(routes.lasts)), routes)

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        """NeuroMLR heads for a single directed road, so it tries both of a two-way street."""
        owner, side = np.nonzero(queries.ends.destinations >= 0)
        trials = queries.take(owner).ending_on(queries.ends.destinations[owner, side])
        routes = self._search_to_one_road(trials, closed)
        return routes.take(self._best_trials(trials, routes, owner))

    def _search_to_one_road(self, queries: Queries, closed: Bools) -> Ragged:
        costs = None
        if len(queries) >= _MIN_GPU_SEARCHES:
            # A GPU that is full or too old raises RuntimeError. The CPU finds the same routes.
            with suppress(RuntimeError):
                if self.bulk is not None:
                    table = self.bulk.costs(*self._inputs(queries))
                    table = obeying_bans(self.network, self.network.turns_from, table)
                    costs = Costs(table, self._start_costs(queries))
        return find_routes(self.network, queries.ends, costs or self.costs(queries), closed)

    def _best_trials(self, trials: Queries, routes: Ragged, owner: Ints) -> Ints:
        """For each owner, its trial with the cheapest route; one that arrives, if any does."""
        trial_counts = np.bincount(owner)
        cost, is_astray = np.zeros(len(trials)), routes.lengths == 0
        rows = np.flatnonzero((trial_counts[owner] > 1) & ~is_astray)
        if len(rows):
            found = routes.take(rows)
            asked = trials.take(rows).starting_on(found.firsts)
            start_m, end_m = asked.ends.start_m[:, 0], asked.ends.end_m[:, 0]
            length_m = self.network.length_along(found, start_m, end_m)
            cost[rows] = turn_costs_along(self.network, self.costs(asked), found)
            cost[rows] += _END_COST_PER_M * length_m
            # A negative length is a route that stopped on its first road, past the destination.
            is_astray[rows] = (found.lasts != asked.ends.destinations[:, 0]) | (length_m < 0)
        cost[routes.lengths == 0] = np.inf
        return np.lexsort((cost, is_astray, owner))[np.cumsum(trial_counts) - trial_counts]

    def _start_costs(self, queries: Queries) -> Floats:
        network, ends = self.network, queries.ends
        goal_xy = network.junction_xy[network.tail[ends.destinations[:, :1]]]
        away_m = np.linalg.norm(network.junction_xy[network.head[ends.origins]] - goal_xy, axis=2)
        return _START_COST_PER_M * (network.length_m[ends.origins] - ends.start_m + away_m)

    @cached_property
    def bulk(self) -> BulkScorer | None:
        """The scorer on a CUDA GPU, if that helps. MPS cannot be called from several threads."""
        wants_cpu = self.weights.facts.get("settings", {}).get("device") == "cpu"
        is_too_large = len(self.network.turns.target) > MAX_TURNS
        if wants_cpu or is_too_large or not torch.cuda.is_available():
            return None
        return BulkScorer(self.network, self.junctions, self.scorer, self.tables, "cuda")

    def _inputs(self, queries: Queries) -> tuple[Ints, Floats]:
        """Each query's two destination junctions, and its traffic vector."""
        goal = queries.ends.destinations[:, 0]
        ends = np.column_stack([self.junctions.near[goal], self.junctions.far[goal]])
        return ends, self.traffic.vectors[self.traffic.rows(queries.stamp)]


class Greedy(NeuroMLR):
    """The same weights, always taking the most probable next road."""

    # A greedy search needs little memory, so its chunks need not shrink on a large network.
    chunk_size = MAX_CHUNK_SIZE

    def search(self, queries: Queries, closed: Bools) -> Ragged:
        """Try each direction of the origin's street with each of the destination's."""
        origins, destinations = queries.ends.origins, queries.ends.destinations
        owner, start, end = np.nonzero((origins >= 0)[:, :, None] & (destinations >= 0)[:, None])
        trials = queries.take(owner).starting_on(origins[owner, start])
        trials = trials.ending_on(destinations[owner, end])
        routes = greedy_routes(self.network, trials.ends, self.cost_function(trials), closed)
        return routes.take(self._best_trials(trials, routes, owner))
