"""The likelihood of driven routes under the weights of the cost terms, and its gradient."""

from functools import cached_property

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Ints
from ...roads.network import Network
from .driven import Driven
from .factors import Factors
from .features import Terms
from .prices import Prices
from .solving import Pairs
from .tiles import Tiles

PATIENCE = 15.0  #: A trip this many nats from likely counts half, so that detours count less.
_START_PER_M = 0.008
_START_TURNS = np.array([0.3, 1.0, 1.5, 2.5, 1.0, 1.5, 2.5, 5.0])  #: In the order of TURN_KINDS.


def softened(surprise: Floats) -> Floats:
    """The loss whose gradient weighs each trip by 1 / (1 + surprise / PATIENCE)."""
    return PATIENCE * np.log1p(surprise / PATIENCE)


class Likelihood:
    """The weights are one vector: road terms, turn terms, then each daypart's terms."""

    def __init__(
        self,
        network: Network,
        road: list[Terms],
        turn: list[Terms],
        timed: list[Terms],
        dayparts: int,
    ) -> None:
        self.network, self.dayparts = network, dayparts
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

    def start(self, tiles: Tiles) -> Floats:
        """Weights of zero, but with all roads made dearer until the sum over routes converges."""
        weights = np.zeros(sum(self.sizes))
        while not tiles.converge(self.prices(weights).whole(self.network)[-1:]):
            weights[0] += 0.5
        return weights

    def prices(self, weights: Floats) -> Prices:
        road, turn, timed = np.split(weights, self._cuts)
        shifts = timed.reshape(self.dayparts, self._timed.shape[1]) @ self._timed.T
        shifts = np.vstack([shifts, np.zeros(self.network.roads)])
        roads = _START_PER_M * self.network.length_m * np.exp(self._road @ road + shifts)
        return Prices(roads, np.logaddexp(0, self._turn_start + self._turn @ turn))

    def gradient(self, weights: Floats, driven: Driven, counts: Floats) -> Floats | None:
        """Of the softened loss of some routes; None if the costs diverge."""
        prices, network = self.prices(weights), self.network
        costs = prices.whole(network)
        cost, counted = driven.cost(costs), np.empty(len(driven))
        excess = np.zeros_like(costs)  # Observed minus expected use of each turn.

        def subtract_expected(factors: Factors, rows: Ints) -> None:
            pairs = Pairs(driven.origin[rows], driven.destination[rows], counts[rows], cost[rows])
            sums = factors.sums(pairs, patience=PATIENCE)
            excess[driven.daypart[rows[0]], factors.pattern.turns] = -sums.use
            counted[rows] = sums.weight

        if not driven.with_factors(costs, subtract_expected):
            return None
        owners = driven.turns.owners
        cells = driven.daypart[owners] * costs.shape[1] + driven.turns.values
        np.add.at(excess.reshape(-1), cells, counted[owners])
        entering = [np.bincount(network.turns.target, row, network.roads) for row in excess]
        by_road, by_turn = prices.roads * entering, excess.sum(0)
        by_turn *= -np.expm1(-prices.turns)  # The slope of softplus, from its value.
        timed = (by_road[:-1] @ self._timed).ravel()
        return np.concatenate([by_road.sum(0) @ self._road, by_turn @ self._turn, timed])
