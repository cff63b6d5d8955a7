"""Fits the costs by penalised likelihood, and tunes them on the validation trips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import count

import numpy as np
import pandas as pd

from ...core.arrays import Floats, grouped
from ...roads.network import Network
from ..base import Training, Weights
from .convergence import convergent_factor, make_convergent
from .costs import LearnedCosts
from .drivers import DriverPieces, fit_driver_effects
from .factors import SAFE_PIVOT
from .features import DAYPARTS, daypart_terms, road_terms, street_smoothing, turn_terms
from .likelihood import Likelihood, robust_loss
from .pieces import Pieces
from .similar_trips import TrainingTrips
from .tiles import Tiles
from .typical import ASSUMED, TypicalCosts, typical_costs

_SHARED_STEPS, _STEPS_PER_SHRINKAGE = 30, 25
_SHRINKAGES = (1.0, 0.3, 4.0)  #: Factors on the local terms' penalties: the default, less, more.
_TEMPERATURES = (1.0, 0.95, 0.9, 0.85, 0.8)  #: Factors on all costs; see `_calibrate`.
_DESTINATIONS_PER_STEP = 512
_VALIDATION_TRIPS = 1000
#: With fewer validation trips, a choice made on them would follow chance; the defaults are kept.
_MIN_VALIDATION_TRIPS = 100
_FEW_TRIPS = 100  #: Below this, the notes say that the costs are mostly the typical ones.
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


@dataclass(frozen=True)
class _Fit:
    costs: LearnedCosts
    driver_effects: Floats  #: Drivers × classes.
    drivers: list[str] = field(default_factory=list)
    attribute_effects: dict[str, float] = field(default_factory=dict)
    shrinkage: float = 1.0
    temperature: float = 1.0


def train(training: Training, *, local: bool, typical: TypicalCosts | None = None) -> Weights:
    """Without `local`, costs depend only on classes, attributes and kinds of turn. `typical`
    replaces the typical costs of the study's mode."""
    network, routes = training.network, training.train
    start = (typical or typical_costs(training.mode)).on(network)
    # No pivot is below 1 − the spectral radius, so training can take its first step.
    start = start.scaled(convergent_factor(network, start, 1 - SAFE_PIVOT))
    if len(routes):
        fit = _fit(training, start, local)
    else:
        fit = _Fit(start._replace(roads=start.roads[None]), _no_driver_effects(network))
    costs, driver_effects, notes = make_convergent(network, fit.costs, fit.driver_effects)

    arrays = {"roads": costs.roads, "turns": costs.turns, "tastes": driver_effects}
    arrays = {name: each.astype(np.float32) for name, each in arrays.items()}
    kept_routes = routes.roads if local else routes.roads.take(np.arange(0))
    facts = {
        "attribute_effects": fit.attribute_effects,
        "drivers": fit.drivers if driver_effects.any() else [],
        "mode": training.mode,
        "notes": notes + _evidence_notes(training, local),
        "shrinkage": fit.shrinkage,
        "temperature": fit.temperature,
    }
    return Weights(arrays | TrainingTrips.of(network, kept_routes)._asdict(), facts)


def _fit(training: Training, start: LearnedCosts, local: bool) -> _Fit:
    network, train_routes = training.network, training.train
    likelihood = _likelihood(training, start, local)
    validation_routes, tiles = training.validation.sample(_VALIDATION_TRIPS), Tiles.of(network)
    pieces = Pieces.of(network, tiles, train_routes, likelihood.dayparts)
    validation = Pieces.of(network, tiles, validation_routes, likelihood.dayparts)
    can_tune = len(validation_routes) >= _MIN_VALIDATION_TRIPS

    sampler = Sampler(pieces, np.random.default_rng(training.settings.seed))
    shrinkages = _SHRINKAGES if local and can_tune else (1.0,)
    fits = optimise(likelihood, sampler, shrinkages, training.progress)
    shrinkage, weights = _best_on_validation(likelihood, fits, validation)
    costs = likelihood.costs(weights)

    drivers = pd.Index(sorted(train_routes.table["driver"].unique()))
    driver_effects = _no_driver_effects(network)
    if local and can_tune and len(drivers) > 1:
        driver = drivers.get_indexer(train_routes.table["driver"])
        validation_driver = drivers.get_indexer(validation_routes.table["driver"])
        driver_effects = fit_driver_effects(
            network,
            costs,
            DriverPieces(pieces, driver[pieces.route]),
            DriverPieces(validation, validation_driver[validation.route]),
        )
    temperature = _calibrate(network, costs, validation) if can_tune else 1.0
    effects = likelihood.attribute_effects(weights)
    return _Fit(
        costs.scaled(temperature), driver_effects, list(drivers), effects, shrinkage, temperature
    )


def _no_driver_effects(network: Network) -> Floats:
    return np.zeros((0, len(network.classes.names)))


def _has_times(training: Training) -> bool:
    return bool(training.train.table["departure"].notna().any())


def _evidence_notes(training: Training, local: bool) -> list[str]:
    trips, notes = len(training.train), []
    start = "typical ones, from taxis in two other cities"
    if training.mode in ASSUMED:
        start = f"assumed ones for the mode {training.mode}, which were not fitted to any trips"
    if not trips:
        return [f"No local evidence: the costs are {start}. Add GPS to learn this place's own."]
    if trips < _FEW_TRIPS:
        notes.append(
            f"Little local evidence: with {trips} training trip{'s' if trips > 1 else ''}, the"
            f" costs stay close to {start}. More GPS will improve them."
        )
    if local and not _has_times(training):
        notes.append("Trained without times of day.")
    if local and training.train.table["driver"].nunique() == 1:
        notes.append("Trained without drivers.")
    return notes


def _likelihood(training: Training, start: LearnedCosts, local: bool) -> Likelihood:
    network, streets = training.network, street_smoothing(training.network)
    trips = np.bincount(training.train.roads.values, minlength=network.roads)
    road, turn = road_terms(network, trips, streets, training.mode), turn_terms(network)
    if not local:
        road = [each for each in road if not each.is_local]
        turn = [each for each in turn if not each.is_local]
    dayparts = len(DAYPARTS) if local and _has_times(training) else 0
    return Likelihood(network, start, road, turn, daypart_terms(network, streets), dayparts)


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


def _best_on_validation(
    likelihood: Likelihood, fits: Iterator[tuple[float, Floats]], validation: Pieces
) -> tuple[float, Floats]:
    """Stop at the first fit that beats the default: if less shrinkage is better, more is worse."""

    def loss(weights: Floats) -> float:
        costs = likelihood.costs(weights).combined(likelihood.network)
        return float(robust_loss(validation.neg_log_likelihood_by_piece(costs)).sum())

    default_shrinkage, default_weights = next(fits)
    default_loss = loss(default_weights)
    for shrinkage, weights in fits:
        if loss(weights) < default_loss:
            return shrinkage, weights
    return default_shrinkage, default_weights


def _calibrate(network: Network, costs: LearnedCosts, validation: Pieces) -> float:
    """Temperature scaling: the factor on all costs that makes the validation trips likeliest.

    It is needed because the robust loss discounts detours, which makes the fit overconfident.
    """
    best, best_loss = 1.0, np.inf
    for factor in _TEMPERATURES:
        scaled = costs.scaled(factor).combined(network)
        loss = float(validation.neg_log_likelihood_by_piece(scaled).sum())
        if loss >= best_loss:
            break
        best, best_loss = factor, loss
    return best
