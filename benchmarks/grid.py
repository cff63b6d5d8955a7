"""Route choice's training on a street grid, where its sums cost the most, beside a real city's."""

import time
from dataclasses import replace

import numpy as np
import pandas as pd

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Training
from route_predictor_plugin.engine.models.choice.corridor import EndRoads, TurnGraph
from route_predictor_plugin.engine.models.choice.costs import LearnedCosts
from route_predictor_plugin.engine.models.choice.distribution import route_distribution
from route_predictor_plugin.engine.models.choice.model import Choice
from route_predictor_plugin.engine.models.choice.typical import typical_costs
from route_predictor_plugin.engine.roads.network import Network
from route_predictor_plugin.engine.routes.observed import observe
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.settings import TrainSettings

from .cities import Cities

_SIDE, _BLOCK_M = 60, 100.0  #: 60 × 60 junctions, and 14,160 roads.
_COST_SPREAD = 0.5  #: Of the log of a road's true cost, so that there is something to learn.
_RUNS = 3


def against_city(cities: Cities, city: str) -> dict[str, float]:
    """The grid has the city's trips, with their drivers and departures, but random ends."""
    real = registry.training_of(cities.fixed(city).contents, TrainSettings())
    network, rng = _grid(), np.random.default_rng(0)
    costs = typical_costs("car").on(network)
    costs = costs._replace(roads=costs.roads * rng.lognormal(0, _COST_SPREAD, network.roads))
    train, validation = (
        _moved(network, costs, side, rng) for side in (real.train, real.validation)
    )
    observed = observe(network, train, validation)
    grid = replace(real, network=network, observed=observed, train=train, validation=validation)
    times = np.array([[_times_s(real), _times_s(grid)] for _ in range(_RUNS)]).min(0)
    figures = {}
    for unit, (real_s, grid_s) in zip(("s", "CPU s"), times.T, strict=True):
        figures |= {f"city, {unit}": real_s, f"grid, {unit}": grid_s}
        figures[f"ratio of {unit}"] = grid_s / real_s
    return figures


def _times_s(training: Training) -> tuple[float, float]:
    """By the clock, and of all the cores."""
    began_s, began_cpu_s = time.perf_counter(), time.process_time()
    Choice.fit(training)
    return time.perf_counter() - began_s, time.process_time() - began_cpu_s


def _grid() -> Network:
    """Every street is two-way."""
    junctions = np.arange(_SIDE**2).reshape(_SIDE, _SIDE)
    first = np.append(junctions[:-1], junctions[:, :-1]).astype(np.int32)
    second = np.append(junctions[1:], junctions[:, 1:]).astype(np.int32)
    tail, head = np.append(first, second), np.append(second, first)
    roads = np.arange(len(tail), dtype=np.int32)
    xy = _BLOCK_M * np.column_stack(np.divmod(junctions.ravel(), _SIDE))
    shapes = Ragged.from_rows(list(xy[np.column_stack([tail, head])]), float)
    table = pd.DataFrame({"id": roads.astype(str), "class": "residential"})
    return Network(tail, head, np.roll(roads, len(first)), shapes, (0.0, 0.0), table)


def _moved(
    network: Network, costs: LearnedCosts, trips: Routes, rng: np.random.Generator
) -> Routes:
    """The trips between random roads of the grid, on routes drawn under these costs."""
    graph, road_costs = TurnGraph.of(network, costs.turns), costs.roads.astype(np.float32)
    closed, routes = np.zeros(network.roads, bool), []
    for _ in range(len(trips)):
        origin, destination = map(EndRoads.only, rng.choice(network.roads, 2, replace=False))
        distribution = route_distribution(graph, road_costs, origin, destination, closed)
        routes.append(distribution.sample(1, rng).values)
    roads = Ragged.from_rows(routes)
    table = trips.table.assign(start_m=0.0, end_m=_BLOCK_M, duration_s=np.nan)
    return Routes(roads, np.full(len(roads.values), np.nan, np.float32), table)
