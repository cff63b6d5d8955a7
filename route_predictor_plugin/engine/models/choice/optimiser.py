"""Minimises the penalised loss by Adam, on batches of destinations."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np

from ...core.arrays import Floats, grouped
from .features import DAYPARTS
from .likelihood import Likelihood
from .pieces import Pieces

_SHARED_STEPS, _STEPS_PER_SHRINKAGE = 30, 25
_DESTINATIONS_PER_STEP = 512
_TYPICAL_TURNS = 35  #: A piece with this many turns has weight 1.
_MAX_WEIGHT = 2.0  #: Of a piece with very few turns.
_BETA_1, _BETA_2 = 0.8, 0.97  #: Adam's decay rates.


class Sampler:
    """Draws each step's batch. The unit is a destination in one daypart, with all its pieces,
    because they share one solve. Busier destinations are drawn more often."""

    def __init__(self, pieces: Pieces, rng: np.random.Generator) -> None:
        keys = pieces.destination.astype(np.int64) * (len(DAYPARTS) + 1) + pieces.daypart
        distinct, group = np.unique(keys, return_inverse=True)
        self._pieces, self._groups = pieces, grouped(group, len(distinct))
        # Scale the probabilities to add up to the batch size, with none above 1.
        batch_size = _DESTINATIONS_PER_STEP * len(pieces.tiles.patterns) ** 0.5
        self._probability = np.sqrt(self._groups.lengths)
        for _ in range(10):
            scaled = self._probability * batch_size / self._probability.sum()
            self._probability = np.minimum(scaled, 1)
        self._accumulated = rng.random(len(distinct))

    def draw(self) -> tuple[Pieces, Floats]:
        """A batch, and the weight of each piece in it."""
        # Systematic sampling: less variance than independent draws.
        self._accumulated += self._probability
        drawn = np.flatnonzero(self._accumulated >= 1)
        self._accumulated[drawn] -= 1
        rows = self._groups.take(drawn)
        batch = self._pieces.take(rows.values)
        # The scores count each trip once, but the likelihood counts each turn. Weighting long
        # trips down brings the two closer.
        length_weight = np.minimum((batch.turns.lengths / _TYPICAL_TURNS) ** -0.5, _MAX_WEIGHT)
        return batch, length_weight / self._probability[drawn][rows.owners]


@dataclass(frozen=True)
class _Adam:
    """The optimiser's state. It is immutable, so that several runs can start from one state."""

    weights: Floats
    last_convergent: Floats  #: The latest weights whose sums over routes are known to converge.
    first_moment: Floats
    second_moment: Floats
    steps: int = 0

    def step(self, gradient: Floats, rates: Floats) -> "_Adam":
        first = _BETA_1 * self.first_moment + (1 - _BETA_1) * gradient
        second = _BETA_2 * self.second_moment + (1 - _BETA_2) * gradient**2
        steps = self.steps + 1
        bias_correction = np.sqrt(1 - _BETA_2**steps) / (1 - _BETA_1**steps)
        change = rates * first / (np.sqrt(second) + 1e-9) * bias_correction
        return _Adam(self.weights - change, self.weights, first, second, steps)

    def backtrack(self) -> "_Adam":
        """Undo half of the last step, and drop the momentum."""
        halfway = (self.weights + self.last_convergent) / 2
        return replace(self, weights=halfway, first_moment=np.zeros_like(halfway))


def optimise(
    likelihood: Likelihood,
    sampler: Sampler,
    shrinkages: tuple[float, ...],
    progress: Callable[..., None],
) -> Iterator[tuple[float, Floats]]:
    """Yield each shrinkage with its fitted weights. Shrinkage matters little in the first steps,
    so all runs share those; each then goes on alone, with a rate that falls to zero."""
    rates = np.repeat([each.rate for each in likelihood.terms], likelihood.sizes)
    penalties = np.concatenate(
        [np.broadcast_to(each.penalty, each.matrix.shape[1]) for each in likelihood.terms]
    )
    is_local = np.repeat([each.is_local for each in likelihood.terms], likelihood.sizes)
    total_steps, steps_done = _SHARED_STEPS + _STEPS_PER_SHRINKAGE * len(shrinkages), count()

    def run(state: _Adam, shrinkage: float, rate_factors: Floats) -> _Adam:
        penalty = penalties * np.where(is_local, shrinkage, 1)
        for factor in rate_factors:
            progress(next(steps_done) / total_steps)
            gradient = likelihood.gradient(state.weights, *sampler.draw())
            if gradient is None:
                state = state.backtrack()
            else:
                state = state.step(gradient + penalty * state.weights, rates * factor)
        return state

    initial = np.zeros(sum(likelihood.sizes))
    start = _Adam(initial, initial, np.zeros_like(initial), np.zeros_like(initial))
    shared = run(start, shrinkages[0], np.ones(_SHARED_STEPS))
    decay = np.linspace(1, 0, _STEPS_PER_SHRINKAGE, endpoint=False)
    for shrinkage in shrinkages:
        yield shrinkage, run(shared, shrinkage, decay).last_convergent
