"""Fits the costs by penalised likelihood, and tunes them on the validation trips."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ...core.arrays import Floats, grouped
from ...roads.network import Network
from ..base import Training, Weights
from .convergence import make_convergent
from .driven import Driven
from .features import DAYPARTS, along_streets, daypart_terms, road_terms, turn_terms
from .likelihood import Likelihood, softened
from .precedents import Precedents
from .prices import Prices
from .tastes import fit_tastes
from .tiles import Tiles
from .words import preferences

_SHARED_STEPS, _BRANCH_STEPS = 30, 25
_SHRINKAGES = (1.0, 0.4, 4.0)
_TEMPERATURES = (1.0, 0.95, 0.9, 0.85, 0.8)
_DESTINATIONS_PER_STEP = 512
_VALIDATION_TRIPS = 1000


class _Sampler:
    """Draws destinations, the busier ones more often, with all their trips of one daypart."""

    def __init__(self, driven: Driven, rng: np.random.Generator) -> None:
        keys = driven.destination.astype(np.int64) * (len(DAYPARTS) + 1) + driven.daypart
        distinct, group = np.unique(keys, return_inverse=True)
        self._driven, self._groups = driven, grouped(group, len(distinct))
        self._chance = np.sqrt(self._groups.lengths)
        wanted = _DESTINATIONS_PER_STEP * len(driven.tiles.patterns) ** 0.5
        for _ in range(10):
            self._chance = np.minimum(self._chance * wanted / self._chance.sum(), 1)
        self._credit = rng.random(len(distinct))

    def draw(self) -> tuple[Driven, Floats]:
        """Some routes, and how many each stands for. Taking turns is steadier than luck."""
        self._credit += self._chance
        due = np.flatnonzero(self._credit >= 1)
        self._credit[due] -= 1
        rows = self._groups.take(due)
        some = self._driven.take(rows.values)
        # A long trip makes more choices, and would otherwise outweigh a short one in every score.
        return some, (some.turns.lengths / 35) ** -0.5 / self._chance[due][rows.owners]


@dataclass(frozen=True)
class _Adam:
    weights: Floats
    safe: Floats  #: The last weights whose sum over routes converged.
    mean: Floats
    square: Floats
    steps: int = 0

    def moved(self, gradient: Floats | None, rates: Floats) -> "_Adam":
        if gradient is None:
            return replace(self, weights=(self.weights + self.safe) / 2, mean=0 * self.mean)
        mean, square = 0.8 * self.mean + 0.2 * gradient, 0.97 * self.square + 0.03 * gradient**2
        steps = self.steps + 1
        step = rates * mean / (np.sqrt(square) + 1e-9) * np.sqrt(1 - 0.97**steps) / (1 - 0.8**steps)
        return _Adam(self.weights - step, self.weights, mean, square, steps)


def train(training: Training, *, local: bool) -> Weights:
    """Without `local`, costs depend only on classes, attributes and kinds of turn."""
    network, streets = training.network, along_streets(training.network)
    is_timed = local and training.train.table["departure"].notna().any()
    dayparts = len(DAYPARTS) if is_timed else 0
    groups = road_terms(network, training.observed.trips, streets), turn_terms(network)
    road, turn = ([each for each in group if local or not each.is_local] for group in groups)
    likelihood = Likelihood(network, road, turn, daypart_terms(network, streets), dayparts)
    sides = training.train, training.validation.sample(_VALIDATION_TRIPS)
    tiles = Tiles.of(network)
    driven, checked = (Driven.of(network, tiles, side, dayparts) for side in sides)

    sampler = _Sampler(driven, np.random.default_rng(training.settings.seed))
    shrinkages = _SHRINKAGES if local else _SHRINKAGES[:1]
    fits, losses = [], []
    start = likelihood.start(tiles)
    for fit in _descend(likelihood, start, sampler, shrinkages, training.progress):
        fits.append(fit)
        losses.append(
            softened(checked.neg_log_likelihood(likelihood.prices(fit).whole(network))).sum()
        )
        if losses[-1] < losses[0]:
            break  # If less shrinkage is better, more will be worse.
    best = int(np.argmin(losses))
    prices = likelihood.prices(fits[best])

    drivers = pd.Index(sorted(set(sides[0].table["driver"].unique()) if local else [""]))
    driver, checked_driver = (drivers.get_indexer(side.table["driver"]) for side in sides)
    tastes = np.zeros((0, len(network.classes.names)))
    if len(drivers) > 1:
        known = driver[driven.route], checked_driver[checked.route]
        tastes = fit_tastes(network, prices, (driven, checked), known)
    temperature = _calibrate(network, prices, checked)

    prices, tastes, corrections = make_convergent(network, prices.scaled(temperature), tastes)
    named = zip(likelihood.terms, np.split(fits[best], np.cumsum(likelihood.sizes)), strict=False)
    effects = {
        label: weight
        for terms, weights in named
        for label, weight in zip(terms.labels, weights, strict=False)
    }
    notes = corrections + preferences(network, training.observed.trips, prices, effects, tastes)
    if local and not is_timed:
        notes.append("Trained without times of day.")
    if local and len(drivers) == 1:
        notes.append("Trained without drivers.")
    arrays = {"roads": prices.roads, "turns": prices.turns, "tastes": tastes}
    arrays = {name: each.astype(np.float32) for name, each in arrays.items()}
    precedents = training.train.roads.take(np.arange(len(training.train) * local))
    facts = {"drivers": list(drivers) if tastes.any() else [], "notes": notes}
    tuned = {"shrinkage": shrinkages[best], "temperature": temperature}
    return Weights(arrays | Precedents.of(network, precedents)._asdict(), facts | tuned)


def _descend(
    likelihood: Likelihood,
    start: Floats,
    sampler: _Sampler,
    shrinkages: tuple[float, ...],
    progress: Callable[..., None],
) -> Iterator[Floats]:
    """The weights for each shrinkage. They share the first steps, which all would take alike."""
    rates, penalties, is_local = (
        np.repeat([getattr(each, name) for each in likelihood.terms], likelihood.sizes)
        for name in ("rate", "penalty", "is_local")
    )
    total = _SHARED_STEPS + _BRANCH_STEPS * len(shrinkages)
    done = iter(range(total))

    def run(state: _Adam, shrinkage: float, paces: Floats) -> _Adam:
        penalty = penalties * np.where(is_local, shrinkage, 1)
        for pace in paces:
            progress(next(done) / total)
            gradient = likelihood.gradient(state.weights, *sampler.draw())
            if gradient is not None:
                gradient += penalty * state.weights
            state = state.moved(gradient, rates * pace)
        return state

    shared = run(_Adam(start, start, 0 * start, 0 * start), shrinkages[0], np.ones(_SHARED_STEPS))
    fading = np.linspace(1, 0, _BRANCH_STEPS, endpoint=False)
    return (run(shared, shrinkage, fading).safe for shrinkage in shrinkages)


def _calibrate(network: Network, prices: Prices, checked: Driven) -> float:
    """The factor on all costs that makes the validation trips likeliest.

    Softening the loss makes the fit too sure of itself.
    """
    best, least = 1.0, np.inf
    for factor in _TEMPERATURES:
        loss = checked.neg_log_likelihood(prices.scaled(factor).whole(network)).sum()
        if loss >= least:
            break
        best, least = factor, loss
    return best
