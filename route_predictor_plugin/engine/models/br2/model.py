"""Routes from estimated behaviour frequencies. The models differ in whose counts they mix."""

from abc import abstractmethod
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import svds

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.clock import hour_stamp
from ...roads.network import Network
from ...roads.search import Costs
from ...routes.observed import Observed
from ..base import Model, Queries, Training, Weights, priced_along
from .behaviours import (
    REACH,
    Behaviours,
    Weighing,
    count_behaviours,
    hour_of,
    hour_weights,
    surprises,
    time_differences,
)
from .walk import all_mixes, one_mix

_SMOOTHINGS = (1e-7, 1e-5, 1e-6, 1e-8)
_RESTARTS = (0.1, 0.5)
_TUNING_TRIPS = 1000
_MAX_SOLVED_DRIVERS = 8000
_ITERATED_TUNING_TRIPS = 100  #: With more drivers, each trip costs a solve.
_FACTORS = 30
_BATCH_ROADS = 256


class Frequencies(Model):
    """A turn's probability is its smoothed share of the estimated frequencies at its junction."""

    probability_means = (
        "The chance that this driver, at this hour, takes each of these turns in a row, wherever"
        " the trip is going. It is tiny for any long route."
    )

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        self.table = Behaviours(*(weights.arrays[name] for name in Behaviours._fields))
        self.drivers = {name: place for place, name in enumerate(weights.facts["drivers"])}
        self.smoothing = weights.facts.get("smoothing", _SMOOTHINGS[0])
        turns = network.turns_from
        self._turn_items = turns._replace(values=np.int32(network.roads) + turns.values)
        self._mix_of = lru_cache(256)(self._mix_for_driver)

    @cached_property
    def counts(self) -> sparse.csr_array:
        return self.table.matrix(len(self.drivers))

    @cached_property
    def hours(self) -> Floats:
        return hour_weights(np.empty(0))

    @abstractmethod
    def mix(self, start: Floats) -> Floats:
        """How much each driver's counts weigh, for a driver or a blend of them."""

    @classmethod
    def candidates(cls, table: Behaviours, drivers: int) -> list[Weights]:
        """What to add to the counts: one entry for each setting that validation chooses among."""
        return [Weights()]

    @classmethod
    def fit(cls, training: Training) -> Weights:
        network, trips = training.network, training.train.table
        driver, names = pd.factorize(trips["driver"], sort=True)
        hour = hour_of(hour_stamp(trips["departure"]))
        table = count_behaviours(network, training.train.roads, hour, driver)
        histogram = time_differences(table)
        facts: dict[str, Any] = {"drivers": list(names), "time_differences": histogram}
        missing = {"drivers": len(names) == 1, "times of day": trips["departure"].isna().all()}
        facts["notes"] = [f"Trained without {what}." for what, lacks in missing.items() if lacks]

        most = _TUNING_TRIPS if len(names) <= _MAX_SOLVED_DRIVERS else _ITERATED_TUNING_TRIPS
        some, trials = training.validation.sample(most), []
        for added in cls.candidates(table, len(names)):
            arrays, known = table._asdict() | added.arrays, facts | added.facts
            model = cls(network, training.observed, Weights(arrays, known))
            for smoothing in _SMOOTHINGS:
                model.smoothing = smoothing
                fit = model.log_probability(Queries.of(some), some.roads).sum() if len(some) else 0
                trials.append((fit, Weights(arrays, known | {"smoothing": smoothing})))
        return max(trials, key=lambda trial: trial[0])[1]

    def costs(self, queries: Queries) -> Costs:
        network, origins = self.network, queries.ends.origins.ravel()
        mixes = np.array([self._mix_of(self.drivers.get(name, -1)) for name in queries.driver])
        weighing = Weighing(mixes, self.hours[hour_of(queries.stamp)], self.smoothing)

        def price(query: Ints, road: Ints, rivals: Ragged = self._turn_items) -> Floats:
            return surprises(self.table, weighing, rivals, *np.array([query, road], np.int32))

        # The first road competes with all the roads that leave its junction.
        first = price(np.arange(len(origins)) // 2, network.tail[origins], network.leaving)
        rivals = network.leaving.take(network.tail[origins])
        is_origin = rivals.values == (origins % network.roads)[rivals.owners]
        return Costs(price, first[is_origin].reshape(-1, 2), batch_roads=_BATCH_ROADS)

    def log_probability(
        self, queries: Queries, routes: Ragged, closed: Bools | None = None
    ) -> Floats:
        costs = self.costs(queries)
        first = np.where(queries.ends.origins == routes.firsts[:, None], costs.first, np.inf)
        return -first.min(1) - priced_along(self.network, costs, routes)

    def _mix_for_driver(self, driver: int) -> Floats:
        """An unknown driver gets the mean driver."""
        count = len(self.drivers)
        start = np.full(count, 1 / count) if driver < 0 else (np.arange(count) == driver) * 1.0
        return self.mix(start).astype(np.float32)


class WithoutTemporalDependency(Frequencies):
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
        fitted = self.weights.facts["time_differences"].get("fitted", [])
        return hour_weights(np.array(fitted[13 : 13 + REACH]))


class Pooled(Frequencies):
    """The counts of all drivers at all hours."""

    probability_means = (
        "The chance that any driver takes each of these turns in a row, wherever the trip is going."
    )

    @cached_property
    def hours(self) -> Floats:
        return hour_weights(np.ones(12))

    def mix(self, start: Floats) -> Floats:
        return np.full(len(start), 1 / self._total)

    @cached_property
    def _total(self) -> float:
        return float(self.table.frequency.sum(dtype=float))


class MaP2R(Frequencies):
    """The least-squares factorisation of the counts, which projects them on 30 driver factors."""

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


class ItemBased(Frequencies):
    """A behaviour scores the sum of the driver's own, each weighted by its cosine similarity."""

    def __init__(self, network: Network, observed: Observed, weights: Weights) -> None:
        super().__init__(network, observed, weights)
        self._own = self.table.matrix(len(self.drivers))
        norms = np.sqrt(np.add.reduceat(self.table.frequency**2, self.table.offsets[:-1]))
        unit = self.table.frequency / np.repeat(norms, np.diff(self.table.offsets))
        self.table = self.table._replace(frequency=unit)
        self._totals = self.counts.sum(0)

    def mix(self, start: Floats) -> Floats:
        mix = self.counts.T @ (self._own @ start.astype(np.float32))
        return mix / (mix @ self._totals)
