"""The likelihood of driven routes under the weights of the cost terms, and its gradient."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...arrays import Floats, Ints, Ragged
from ...clock import hour_stamp
from ...kernels import map_chunks
from ...roads.network import Network
from ...routes import Routes
from .factors import Pairs, Pattern, factorise
from .features import Terms, daypart

PATIENCE = 15.0  #: A trip this many nats from likely counts half, so that detours count less.
_START_PER_M = 0.008
_START_TURNS = np.array([0.3, 1.0, 1.5, 2.5, 1.0, 1.5, 2.5, 5.0])  #: In the order of TURN_KINDS.
_PIECE_M = 25_000.0


@dataclass(frozen=True)
class Driven:
    """Routes as the likelihood needs them."""

    origin: Ints
    destination: Ints
    turns: Ragged
    daypart: Ints
    route: Ints  #: The row of the `Routes` that each came from.

    @classmethod
    def of(cls, network: Network, routes: Routes, dayparts: int) -> "Driven":
        """Cuts routes too long for floating point. A piece of a logit route is a logit route."""
        turns = network.turns_along(routes.roads)
        pieces = np.ceil(routes.length_m(network) / _PIECE_M).clip(1, turns.lengths).astype(int)
        route = np.repeat(np.arange(len(routes)), pieces)
        share = (np.arange(len(route)) - (np.cumsum(pieces) - pieces)[route]) / pieces[route]
        starts = turns.offsets[route] + (share * turns.lengths[route]).round().astype(int)
        turns = Ragged(turns.values, np.append(starts, len(turns.values)))
        ends = network.turns.source[turns.firsts], network.turns.target[turns.lasts]
        part = np.minimum(daypart(hour_stamp(routes.table["departure"])), dayparts)
        return cls(*ends, turns, part[route], route)

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Ints) -> "Driven":
        ends = self.origin[rows], self.destination[rows]
        return Driven(*ends, self.turns.take(rows), self.daypart[rows], self.route[rows])

    def surprise(self, pattern: Pattern, costs: Floats) -> Floats:
        """Each route's negative log-likelihood under one row of turn costs; inf if they diverge."""
        factors = factorise(pattern, costs)
        if factors is None:
            return np.full(len(self), np.inf)
        total = self.turns.sums(costs[self.turns.values])
        return np.maximum(total + factors.log_sums(self.origin, self.destination), 0)


def softened(surprise: Floats) -> Floats:
    """The loss whose gradient weighs each trip by 1 / (1 + surprise / PATIENCE)."""
    return PATIENCE * np.log1p(surprise / PATIENCE)


class Prices(NamedTuple):
    roads: Floats  #: A row for each daypart, then one for an unknown time.
    turns: Floats

    def row(self, network: Network, part: int) -> Floats:
        return self.roads[part, network.turns.target] + self.turns


class Likelihood:
    """The weights are one vector: road terms, turn terms, then each daypart's terms."""

    def __init__(
        self,
        network: Network,
        pattern: Pattern,
        road: list[Terms],
        turn: list[Terms],
        timed: list[Terms],
        dayparts: int,
    ) -> None:
        self.network, self.pattern, self.dayparts = network, pattern, dayparts
        self.terms = [*road, *turn, *timed * dayparts]
        self._road, self._turn, self._timed = (
            sparse.csr_array(sparse.hstack([each.matrix for each in group]))
            for group in (road, turn, timed)
        )
        self._cuts = np.cumsum([self._road.shape[1], self._turn.shape[1]])
        self._turn_start = np.log(np.expm1(_START_TURNS))[network.turn_kind]

    @cached_property
    def sizes(self) -> list[int]:
        return [each.matrix.shape[1] for each in self.terms]

    def start(self) -> Floats:
        """Weights of zero, but with all roads made dearer until the sum over routes converges."""
        weights = np.zeros(sum(self.sizes))
        while factorise(self.pattern, self.prices(weights).row(self.network, -1)) is None:
            weights[0] += 0.5
        return weights

    def prices(self, weights: Floats) -> Prices:
        road, turn, timed = np.split(weights, self._cuts)
        shifts = timed.reshape(self.dayparts, self._timed.shape[1]) @ self._timed.T
        shifts = np.vstack([shifts, np.zeros(self.network.roads)])
        roads = _START_PER_M * self.network.length_m * np.exp(self._road @ road + shifts)
        return Prices(roads, np.logaddexp(0, self._turn_start + self._turn @ turn))

    def gradient(self, weights: Floats, driven: Driven, counts: Floats) -> Floats | None:
        """Of the softened loss of routes sorted by destination; None if the costs diverge."""
        prices, target = self.prices(weights), self.network.turns.target
        parts = np.unique(driven.daypart)

        def excess_use(place: int, _: int) -> Floats | None:
            """Observed minus expected use of each turn."""
            costs = prices.row(self.network, parts[place])
            factors = factorise(self.pattern, costs)
            if factors is None:
                return None
            rows = np.flatnonzero(driven.daypart == parts[place])
            some = driven.take(rows)
            pairs = Pairs(
                some.origin,
                some.destination,
                counts[rows],
                some.turns.sums(costs[some.turns.values]),
            )
            sums = factors.sums(pairs, patience=PATIENCE)
            return (
                np.bincount(some.turns.values, sums.weight[some.turns.owners], len(costs))
                - sums.use
            )

        by_road, by_turn = np.zeros_like(prices.roads), np.zeros_like(prices.turns)
        for part, excess in zip(parts, map_chunks(excess_use, len(parts), 1), strict=True):
            if excess is None:
                return None
            by_road[part] = np.bincount(target, excess, self.network.roads) * prices.roads[part]
            by_turn += excess
        by_turn *= -np.expm1(-prices.turns)  # The slope of softplus, from its value.
        timed = (by_road[:-1] @ self._timed).ravel()
        return np.concatenate([by_road.sum(0) @ self._road, by_turn @ self._turn, timed])

    def surprise(self, prices: Prices, driven: Driven) -> Floats:
        """Each route's negative log-likelihood."""
        surprise, parts = np.empty(len(driven)), np.unique(driven.daypart)

        def fill(place: int, _: int) -> None:
            rows = np.flatnonzero(driven.daypart == parts[place])
            surprise[rows] = driven.take(rows).surprise(
                self.pattern, prices.row(self.network, parts[place])
            )

        map_chunks(fill, len(parts), 1)
        return surprise
