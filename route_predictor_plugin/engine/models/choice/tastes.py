"""Each driver's own liking for each main class of road, as a factor on its cost."""

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...core.kernels import map_chunks
from ...roads.network import Network
from .driven import Driven
from .likelihood import softened
from .prices import Prices

_MOST_CLASSES = 5
_MOST_DESTINATIONS = 1024  #: For each tile.
_MIN_TRIPS_EACH = 15  #: With fewer trips per driver, no taste can be told from chance.
_NUDGE = 0.25
_PENALTIES = (3.0, 10.0, 30.0, 100.0, 300.0, np.inf)


def fit_tastes(
    network: Network, prices: Prices, sides: tuple[Driven, Driven], drivers: tuple[Ints, Ints]
) -> Floats:
    """Log-factors, drivers × classes. `sides` and `drivers` give training, then validation.

    Each trip's loss is nearly a parabola in each factor, so three points give every driver's best
    factor at once. Validation picks each class's shrinkage, which may leave no taste at all.
    """
    classes, names = network.classes
    tastes = np.zeros((drivers[0].max() + 1, len(names)))
    if len(tastes) < 2 or len(sides[0]) < _MIN_TRIPS_EACH * len(tastes) or not len(sides[1]):
        return tastes
    common = pd.Series(sides[0].destination).value_counts().index
    common = common[: _MOST_DESTINATIONS * len(sides[0].tiles.patterns)]
    rows = np.flatnonzero(np.isin(sides[0].destination, common)), np.flatnonzero(drivers[1] >= 0)
    sides = sides[0].take(rows[0]), sides[1].take(rows[1])
    entered = network.turns.target[sides[0].turns.values]
    main = np.argsort(-np.bincount(classes[entered], network.length_m[entered]))[:_MOST_CLASSES]

    def losses(nudged_class: int, nudge: float) -> list[Floats]:
        roads = prices.roads[-1:] * np.exp(nudge * (classes == nudged_class))
        costs = Prices(roads, prices.turns).whole(network)
        return [softened(side.neg_log_likelihood(costs)) for side in sides]

    middle = losses(0, 0.0)

    def fit(place: int, _: int) -> None:
        parabolas = [
            _parabolas(points, driver[chosen], len(tastes))
            for *points, driver, chosen in zip(
                losses(main[place], -_NUDGE),
                middle,
                losses(main[place], _NUDGE),
                drivers,
                rows,
                strict=True,
            )
        ]
        (slope, bend), (checked_slope, checked_bend) = parabolas
        trials = [np.clip(-slope / (bend + penalty), -1, 1) for penalty in _PENALTIES]
        tastes[:, main[place]] = min(
            trials, key=lambda t: t @ (checked_slope + checked_bend * t / 2)
        )

    map_chunks(fit, len(main), 1)
    return tastes


def _parabolas(points: list[Floats], driver: Ints, drivers: int) -> tuple[Floats, Floats]:
    """Each driver's slope, less what all drivers share, and bend. Flat if the costs diverged."""
    if not np.isfinite(points).all():
        return np.zeros(drivers), np.zeros(drivers)
    low, middle, high = (np.bincount(driver, point, drivers) for point in points)
    slope, bend = (high - low) / (2 * _NUDGE), np.maximum(high + low - 2 * middle, 0) / _NUDGE**2
    return slope - bend * slope.sum() / (bend.sum() + 1e-9), bend
