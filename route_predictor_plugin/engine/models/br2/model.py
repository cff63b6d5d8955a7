"""Routes from estimated behaviour frequencies.

The models differ in how they weight each driver's counts (`mix`) and each hour's (`hours`).
"""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, lru_cache, partial
from typing import cast

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import svds

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.clock import hour_stamp
from ...roads.network import Network
from ...roads.search import Costs, TurnCostFunction
from ...routes.observed import Observed
from ...routes.routes import Routes
from ..base import Model, Queries, Training, Weights, obeying_bans, turn_costs_along
from .behaviours import (
    HOURS,
    NEARBY_HOURS,
    Behaviours,
    QueryWeights,
    count_behaviours,
    hour_of,
    hour_weights,
    neg_log_shares,
    time_differences,
)
from .walk import all_mixes, one_mix

_SMOOTHINGS = (1e-7, 1e-5, 1e-6, 1e-8)  #: The paper's α. The first wins a tie on validation.
_RESTARTS = (0.1, 0.5)  #: The paper's c.
#: With more drivers, the drivers × drivers inverse is too large, and each query solves for its row.
_MAX_SOLVED_DRIVERS = 8000
_TUNING_TRIPS = 1000
_ITERATED_TUNING_TRIPS = 100  #: Above `_MAX_SOLVED_DRIVERS`, where each trip needs a solve.
_FACTORS = 30  #: Of MaP2R's matrix factorisation.
_BATCH_ROADS = 256
_CACHED_MIXES = 256


class FrequencyModel(Model):
    """A turn's probability is its smoothed share of the estimated frequencies at its junction."""

    uses_driver = True
    keeps_route_for_own_ends = True
    probability_means = (
        "The chance that this driver, at this hour, takes each of these turns in a row, wherever"
        " the trip is going. It is tiny for any long route."
    )

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        self.table = Behaviours(*(weights.arrays[name] for name in Behaviours._fields))
        self.drivers = {name: place for place, name in enumerate(weights.facts["drivers"])}
        turns = network.turns_from
        self._turn_items = turns._replace(values=np.int32(network.roads) + turns.values)
        self._cached_mix = lru_cache(_CACHED_MIXES)(self._mix_for_driver)

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.table.matrix(len(self.drivers))

    @cached_property
    def hours(self) -> Floats:
        """The `hour_weights` of this model. By default, only the departure's own hour counts."""
        return hour_weights(np.empty(0))

    @abstractmethod
    def mix(self, start: Floats) -> Floats:
        """The weight of each driver's counts, given the probability that each is the one asking."""

    @classmethod
    def candidates(cls, table: Behaviours, drivers: int) -> list[Weights]:
        """The arrays and facts that the model needs besides the counts: one `Weights` for each
        value of its hyperparameter. Validation chooses among them."""
        return [Weights()]

    @classmethod
    def fit(cls, training: Training) -> Weights:
        network, trips = training.network, training.train.table
        driver, names = pd.factorize(trips["driver"], sort=True)
        hour = hour_of(hour_stamp(trips["departure"]))
        table = count_behaviours(network, training.train.roads, hour, driver)
        notes = []
        if len(names) == 1:
            notes.append("Trained without drivers.")
        if trips["departure"].isna().all():
            notes.append("Trained without times of day.")
        histogram = time_differences(table)
        shared = {"drivers": list(names), "time_differences": histogram, "notes": notes}

        is_solved = len(names) <= _MAX_SOLVED_DRIVERS
        tuning = training.validation.sample(_TUNING_TRIPS if is_solved else _ITERATED_TUNING_TRIPS)
        trials, log_likelihoods = [], []
        for candidate in cls.candidates(table, len(names)):
            arrays, facts = table._asdict() | candidate.arrays, shared | candidate.facts
            model = cls(network, training.observed, Weights(arrays, facts))
            for smoothing in _SMOOTHINGS:
                trials.append(Weights(arrays, facts | {"smoothing": smoothing}))
                log_likelihoods.append(model._log_likelihood(tuning, smoothing))
        return trials[np.argmax(log_likelihoods)]

    def costs(self, queries: Queries) -> Costs:
        network, costs = self.network, self._costs(queries, self.weights.facts["smoothing"])
        if not len(network.banned_turns):
            return costs

        def turn_costs(query: Ints, road: Ints) -> Floats:
            unbound = cast(TurnCostFunction, costs.turns)(query, road)
            return obeying_bans(network, network.turns.leaving(road), unbound)

        return replace(costs, turns=turn_costs)

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        return -self._route_costs(queries, routes, self.costs(queries))

    def _log_likelihood(self, routes: Routes, smoothing: float) -> float:
        """It ignores bans, so that it stays finite where a driver broke one."""
        if not len(routes):
            return 0.0
        queries = Queries.of(routes)
        costs = self._costs(queries, smoothing)
        return -float(self._route_costs(queries, routes.roads, costs).sum())

    def _route_costs(self, queries: Queries, routes: Ragged, costs: Costs) -> Floats:
        first = np.where(queries.ends.origins == routes.firsts[:, None], costs.first, np.inf)
        return first.min(1) + turn_costs_along(self.network, costs, routes)

    def _costs(self, queries: Queries, smoothing: float) -> Costs:
        network = self.network
        mixes = np.array([self._cached_mix(self.drivers.get(name)) for name in queries.driver])
        weights = QueryWeights(mixes, self.hours[hour_of(queries.stamp)], smoothing)

        def costs_among(alternatives: Ragged, query: Ints, rows: Ints) -> Floats:
            indices = query.astype(np.int32), rows.astype(np.int32)
            return neg_log_shares(self.table, weights, alternatives, *indices)

        # A first road's alternatives are all the roads that leave its junction. Where a query has
        # no second origin (−1), road 0 stands in, and the search ignores its cost.
        origins = np.maximum(queries.ends.origins, 0).ravel()
        query, junction = np.arange(len(queries)).repeat(2), network.tail[origins]
        leaving = network.leaving.take(junction)
        is_origin = leaving.values == origins[leaving.owners]
        first = costs_among(network.leaving, query, junction)[is_origin].reshape(-1, 2)
        return Costs(partial(costs_among, self._turn_items), first, batch_roads=_BATCH_ROADS)

    def _mix_for_driver(self, driver: int | None) -> Floats:
        """An unknown driver is equally likely to be any of the known ones."""
        count = len(self.drivers)
        if driver is None:
            start = np.full(count, 1 / count)
        else:
            start = np.zeros(count)
            start[driver] = 1.0
        return self.mix(start).astype(np.float32)


class WithoutTemporalDependency(FrequencyModel):
    """The random walk, on the behaviours of the departure's own hour."""

    @classmethod
    def candidates(cls, table: Behaviours, drivers: int) -> list[Weights]:
        if drivers > _MAX_SOLVED_DRIVERS:
            return [Weights({}, {"restart": restart}) for restart in _RESTARTS]
        solved = zip(all_mixes(table, drivers, _RESTARTS), _RESTARTS, strict=True)
        return [Weights({"mixes": mixes}, {"restart": restart}) for mixes, restart in solved]

    def mix(self, start: Floats) -> Floats:
        if "mixes" not in self.weights.arrays:
            return one_mix(self.counts, start, self.weights.facts["restart"])
        rows = np.flatnonzero(start)
        return start[rows].astype(np.float32) @ self.weights.arrays["mixes"][rows]


class BR2(WithoutTemporalDependency):
    """The random walk, with nearby hours added by the curve fitted to the time differences."""

    @cached_property
    def hours(self) -> Floats:
        histogram = self.weights.facts["time_differences"]
        if not histogram:
            return hour_weights(np.empty(0))
        apart, fitted = np.array(histogram["hours"]), np.array(histogram["fitted"])
        return hour_weights(fitted[(apart >= 1) & (apart <= NEARBY_HOURS)])


class Pooled(FrequencyModel):
    """The counts of all drivers at all hours."""

    uses_driver = False
    probability_means = (
        "The chance that any driver takes each of these turns in a row, wherever the trip is going."
    )

    @cached_property
    def hours(self) -> Floats:
        return np.ones((HOURS, HOURS))

    def mix(self, start: Floats) -> Floats:
        return np.full(len(start), 1 / self._total)

    @cached_property
    def _total(self) -> float:
        return float(self.table.frequency.sum(dtype=float))


class MaP2R(FrequencyModel):
    """Matrix factorisation: a truncated SVD of the counts, with `_FACTORS` factors per driver."""

    @classmethod
    def candidates(cls, table: Behaviours, drivers: int) -> list[Weights]:
        factors = np.eye(drivers)
        if drivers > _FACTORS and len(table.hour) > _FACTORS:
            factors = svds(table.matrix(drivers), _FACTORS, random_state=0)[2]
        totals = np.bincount(table.driver, table.frequency)
        return [Weights({"factors": factors, "totals": totals})]

    def mix(self, start: Floats) -> Floats:
        factors, totals = self.weights.arrays["factors"], self.weights.arrays["totals"]
        return factors.T @ (factors @ (start / totals))


class ItemBased(FrequencyModel):
    """Item-based collaborative filtering. A behaviour's score is the sum of the driver's own
    frequencies, each weighted by the cosine similarity of the two behaviours."""

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        self._raw_counts = self.table.matrix(len(self.drivers))
        # With each behaviour's counts scaled to unit length, a dot product is a cosine.
        norms = np.sqrt(np.add.reduceat(self.table.frequency**2, self.table.offsets[:-1]))
        unit = self.table.frequency / np.repeat(norms, np.diff(self.table.offsets))
        self.table = self.table._replace(frequency=unit)
        self._totals = self.counts.sum(0)

    def mix(self, start: Floats) -> Floats:
        mix = self.counts.T @ (self._raw_counts @ start.astype(np.float32))
        return mix / (mix @ self._totals)
