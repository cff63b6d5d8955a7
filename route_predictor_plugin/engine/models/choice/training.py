"""Fits the costs by penalised likelihood, and tunes them on the validation trips."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ...core.arrays import Floats
from ...roads.network import Network
from ..base import Training, Weights
from .convergence import convergent_factor, make_convergent
from .costs import LearnedCosts
from .drivers import DriverPieces, fit_driver_effects
from .factors import SAFE_PIVOT
from .features import DAYPARTS, daypart_terms, road_terms, street_smoothing, turn_terms
from .likelihood import Likelihood, robust_loss
from .optimiser import Sampler, optimise
from .pieces import Pieces
from .similar_trips import TrainingTrips
from .tiles import Tiles
from .typical import ASSUMED, FEW_TRIPS, TypicalCosts, typical_costs

_SHRINKAGES = (1.0, 0.3, 4.0)  #: Factors on the local terms' penalties: the default, less, more.
_TEMPERATURES = (1.0, 0.95, 0.9, 0.85, 0.8)  #: Factors on all costs; see `_calibrate`.
_VALIDATION_TRIPS = 1000
#: With fewer validation trips, a choice made on them would follow chance; the defaults are kept.
_MIN_VALIDATION_TRIPS = 100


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
    if trips < FEW_TRIPS:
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
