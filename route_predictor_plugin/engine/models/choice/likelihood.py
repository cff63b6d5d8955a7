"""The likelihood of driven routes under the weights of the cost terms, and its gradient."""

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Ints
from ...roads.network import Network
from .costs import LearnedCosts
from .factors import Factors
from .features import Terms
from .pieces import Pieces
from .solving import Pairs

#: A trip with this negative log-likelihood gets half weight, so that detours count less.
ROBUST_LOSS_SCALE = 15.0


def robust_loss(neg_log_likelihood: Floats) -> Floats:
    """Its gradient is the likelihood's, with each trip weighted by
    1 / (1 + neg_log_likelihood / ROBUST_LOSS_SCALE)."""
    return ROBUST_LOSS_SCALE * np.log1p(neg_log_likelihood / ROBUST_LOSS_SCALE)


class Likelihood:
    """The weights are one vector: road terms, turn terms, then each daypart's terms. With all of
    them zero, the costs are `start`."""

    def __init__(
        self,
        network: Network,
        start: LearnedCosts,
        road: list[Terms],
        turn: list[Terms],
        daypart: list[Terms],
        dayparts: int,
    ) -> None:
        self.network, self.dayparts = network, dayparts
        self.terms = [*road, *turn, *daypart * dayparts]
        self.sizes = [each.matrix.shape[1] for each in self.terms]  #: The weights in each.
        self._road, self._turn, self._daypart = (
            sparse.csr_array(sparse.hstack([each.matrix for each in group]))
            for group in (road, turn, daypart)
        )
        self._group_ends = np.cumsum([self._road.shape[1], self._turn.shape[1]])
        self._start_roads = start.roads
        self._turn_offset = np.log(np.expm1(start.turns))  # The inverse of softplus.

    def costs(self, weights: Floats) -> LearnedCosts:
        road, turn, daypart = np.split(weights, self._group_ends)
        shifts = daypart.reshape(self.dayparts, self._daypart.shape[1]) @ self._daypart.T
        shifts = np.vstack([shifts, np.zeros(self.network.roads)])  # No shift at an unknown time.
        roads = self._start_roads * np.exp(self._road @ road + shifts)
        return LearnedCosts(roads, np.logaddexp(0, self._turn_offset + self._turn @ turn))

    def attribute_effects(self, weights: Floats) -> dict[str, float]:
        """The weights that have labels, which are those of the roads' attributes."""
        starts = np.cumsum(self.sizes) - self.sizes
        return {
            label: float(weights[start + place])
            for terms, start in zip(self.terms, starts, strict=True)
            for place, label in enumerate(terms.labels)
        }

    def gradient(self, weights: Floats, pieces: Pieces, counts: Floats) -> Floats | None:
        """The gradient of Σ count · robust loss over the pieces; None if the sums diverge.

        With respect to a turn's cost, it is the turn's observed use minus its expected use.
        """
        learned, network = self.costs(weights), self.network
        costs = learned.combined(network)
        driven_cost, robust_counts = pieces.cost(costs), np.empty(len(pieces))
        by_cost = np.zeros_like(costs)

        def subtract_expected_use(factors: Factors, rows: Ints) -> None:
            ends = pieces.origin[rows], pieces.destination[rows]
            pairs = Pairs(*ends, counts[rows], driven_cost[rows])
            sums = factors.sums(pairs, loss_scale=ROBUST_LOSS_SCALE)
            by_cost[pieces.daypart[rows[0]], factors.pattern.turns] = -sums.use
            robust_counts[rows] = sums.weight

        if not pieces.for_each_group(costs, subtract_expected_use):
            return None
        piece = pieces.turns.owners
        observed_cells = pieces.daypart[piece] * costs.shape[1] + pieces.turns.values
        np.add.at(by_cost.reshape(-1), observed_cells, robust_counts[piece])

        # The chain rule. The derivative of exp is its value; that of softplus is 1 − e^(−value).
        entering = [np.bincount(network.turns.target, row, network.roads) for row in by_cost]
        by_road = learned.roads * entering
        by_turn = by_cost.sum(0) * -np.expm1(-learned.turns)
        by_daypart = (by_road[:-1] @ self._daypart).ravel()
        return np.concatenate([by_road.sum(0) @ self._road, by_turn @ self._turn, by_daypart])
