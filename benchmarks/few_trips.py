"""Fits route choice's typical costs, and scores it with few training trips or none."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import (
    TRAINING_PER_VALIDATION_TRIP,
    Model,
    Queries,
    Training,
    Weights,
)
from route_predictor_plugin.engine.models.choice import typical
from route_predictor_plugin.engine.models.choice.features import Terms
from route_predictor_plugin.engine.models.choice.likelihood import Likelihood
from route_predictor_plugin.engine.models.choice.model import Choice
from route_predictor_plugin.engine.models.choice.optimiser import Sampler, optimise
from route_predictor_plugin.engine.models.choice.pieces import Pieces
from route_predictor_plugin.engine.models.choice.tiles import Tiles
from route_predictor_plugin.engine.models.choice.training import train
from route_predictor_plugin.engine.models.shortest import Shortest
from route_predictor_plugin.engine.routes.overlap import overlap
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import Contents
from route_predictor_plugin.settings import TrainSettings

from .cities import REAL, Cities

_SIZES = (0, 1, 3, 5, 20, 100, 300)
_SAMPLES = 5  #: Of each size.
_FITTED_TRIPS = 4000  #: Of a city, for its typical costs.
#: Where the fit of the typical costs starts: no class is preferred.
_FLAT = typical.TypicalCosts((5.0,) * len(typical.ROAD_GROUPS), (0.3, 1.0, 1.5, 2.5, 5.0, 0.2))


def few_trips(cities: Cities, city: str) -> dict[str, Any]:
    """F1 on the test routes, starting from the typical costs of the other city alone."""
    [other] = set(REAL) - {city}
    contents, start = cities.fixed(city).contents, fit_typical(cities.fixed(other).contents)
    network, observed, test = contents.network, contents.observed, contents.side("test")

    def f1(model: Model) -> float:
        routes = model.routes(Queries.of(test))
        return 100 * float(overlap(routes, test.roads, network.length_m).f1.mean())

    rows = {"shortest path": {"mean": f1(Shortest(network, observed, Weights()))}}
    for size in _SIZES:
        samples = [_sample(contents, size, seed) for seed in range(_SAMPLES if size else 1)]
        fits = [train(each, local=True, typical=start) for each in samples]
        scores = [f1(Choice(network, observed, weights)) for weights in fits]
        rows[f"{size} trips"] = {"mean": np.mean(scores), "worst": min(scores), "best": max(scores)}
    costs = dict(zip(typical.ROAD_GROUPS, start.per_km, strict=True))
    costs |= dict(zip(typical.TURN_GROUPS, start.turns, strict=True))
    return {"f1": rows, f"typical costs of {other}, per km and per turn": costs}


def _sample(contents: Contents, size: int, seed: int) -> Training:
    """As `Training.sample`, with another draw for each seed."""
    rng = np.random.default_rng([size, seed])
    whole = registry.training_of(contents, TrainSettings())

    def draw(routes: Routes, count: int) -> Routes:
        return routes.take(rng.choice(len(routes), count, replace=False))

    trips = draw(whole.train, size)
    validation = draw(whole.validation, size // TRAINING_PER_VALIDATION_TRIP)
    return replace(whole, train=trips, validation=validation)


def fit_typical(contents: Contents) -> typical.TypicalCosts:
    """One weight for each group of roads and of turns, from a city's training routes."""
    network = contents.network
    roads = sparse.eye_array(len(_FLAT.per_km), format="csr")[typical.road_groups(network)]
    turns = sparse.eye_array(len(_FLAT.turns), format="csr")[typical.turn_groups(network)]
    road_terms, turn_terms = [Terms(roads, penalty=1.0)], [Terms(turns, penalty=1.0, rate=0.12)]
    likelihood = Likelihood(network, _FLAT.on(network), road_terms, turn_terms, road_terms, 0)
    pieces = Pieces.of(network, Tiles.of(network), contents.side("train").sample(_FITTED_TRIPS), 0)
    sampler = Sampler(pieces, np.random.default_rng(0))
    [(_, weights)] = optimise(likelihood, sampler, (1.0,), lambda *_: None)
    by_road, by_turn = np.split(weights, [len(_FLAT.per_km)])
    per_km = _FLAT.per_km * np.exp(by_road)
    per_turn = np.logaddexp(0, np.log(np.expm1(_FLAT.turns)) + by_turn)
    return typical.TypicalCosts(tuple(per_km.tolist()), tuple(per_turn.tolist()))
