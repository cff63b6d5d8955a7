"""Driver effects: for each driver, a factor on the cost of each main class of road."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...core.kernels import map_chunks
from ...roads.network import Network
from .costs import LearnedCosts
from .likelihood import robust_loss
from .pieces import Pieces

_MAX_CLASSES = 5
_MAX_DESTINATIONS_PER_TILE = 1024
_MIN_TRIPS_PER_DRIVER = 15  #: On average. With fewer, an effect cannot be told from chance.
_STEP = 0.25  #: Of the finite differences, in the logarithm of the factor.
_PENALTIES = (3.0, 10.0, 30.0, 100.0, 300.0, np.inf)


class DriverPieces(NamedTuple):
    pieces: Pieces
    driver: Ints  #: Each piece's driver, numbered from 0; −1 for one with no training trip.

    def keep(self, rows: Ints) -> "DriverPieces":
        return DriverPieces(self.pieces.take(rows), self.driver[rows])


def fit_driver_effects(
    network: Network, costs: LearnedCosts, train: DriverPieces, validation: DriverPieces
) -> Floats:
    """The logarithms of the factors, drivers × classes.

    A trip's loss is nearly quadratic in each effect, so one Newton step, from finite differences,
    fits all drivers at once. Validation picks each class's ridge penalty, which may be infinite.
    """
    classes, names = network.classes
    drivers = int(train.driver.max(initial=-1)) + 1
    effects = np.zeros((drivers, len(names)))
    has_enough_trips = len(train.pieces) >= _MIN_TRIPS_PER_DRIVER * drivers
    if drivers < 2 or not has_enough_trips or not len(validation.pieces):
        return effects
    # The work grows with the number of destinations, so only the commonest are used.
    common = pd.Series(train.pieces.destination).value_counts().index
    common = common[: _MAX_DESTINATIONS_PER_TILE * len(train.pieces.tiles.patterns)]
    train = train.keep(np.flatnonzero(np.isin(train.pieces.destination, common)))
    validation = validation.keep(np.flatnonzero(validation.driver >= 0))
    entered = network.turns.target[train.pieces.turns.values]
    driven_m = np.bincount(classes[entered], network.length_m[entered])
    main_classes = np.argsort(-driven_m)[:_MAX_CLASSES]

    def losses(side: DriverPieces, road_class: int, effect: float) -> Floats:
        """Each driver's loss, at the costs for an unknown time with one class's scaled."""
        roads = costs.roads[-1:] * np.exp(effect * (classes == road_class))
        turns = LearnedCosts(roads, costs.turns).combined(network)
        by_piece = robust_loss(side.pieces.neg_log_likelihood_by_piece(turns))
        return np.bincount(side.driver, by_piece, drivers)

    train_at_zero, validation_at_zero = losses(train, 0, 0.0), losses(validation, 0, 0.0)

    def derivatives(side: DriverPieces, at_zero: Floats, road_class: int) -> tuple[Floats, Floats]:
        below, above = losses(side, road_class, -_STEP), losses(side, road_class, _STEP)
        return _slope_and_curvature(below, at_zero, above)

    def fit_class(place: int, _: int) -> None:
        road_class = main_classes[place]
        slope, curvature = derivatives(train, train_at_zero, road_class)
        held_slope, held_curvature = derivatives(validation, validation_at_zero, road_class)

        def validation_loss(effect: Floats) -> float:
            return float(effect @ (held_slope + held_curvature * effect / 2))

        trials = [np.clip(-slope / (curvature + penalty), -1, 1) for penalty in _PENALTIES]
        effects[:, road_class] = min(trials, key=validation_loss)

    map_chunks(fit_class, len(main_classes), 1)
    return effects


def _slope_and_curvature(below: Floats, at_zero: Floats, above: Floats) -> tuple[Floats, Floats]:
    """Central differences of each driver's loss; zero if the sums diverged.

    The slope is taken at the effect that is best for all drivers together, so that the effects
    hold only what differs between drivers.
    """
    if not np.isfinite([below, at_zero, above]).all():
        return np.zeros_like(at_zero), np.zeros_like(at_zero)
    slope = (above - below) / (2 * _STEP)
    curvature = np.maximum(above + below - 2 * at_zero, 0) / _STEP**2
    return slope - curvature * slope.sum() / (curvature.sum() + 1e-9), curvature
