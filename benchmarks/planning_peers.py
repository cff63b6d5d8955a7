"""Matrices, routes and flows beside AequilibraE's, on the same network and in the same run.

Both sides have their network prepared, and use all cores. AequilibraE routes on our observed times,
with the settings that do best on the validation trips.
"""

import subprocess
import tempfile
from itertools import product
from pathlib import Path
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.routing import choice_model
from route_predictor_plugin.engine.analysis.scenario.loading import load
from route_predictor_plugin.engine.core.arrays import Floats, Ragged, offsets_of
from route_predictor_plugin.engine.core.kernels import threads
from route_predictor_plugin.engine.core.progress import silent
from route_predictor_plugin.engine.evaluation.scoring import scored_trips
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.routes.overlap import overlap
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.engine.storage.contents import Contents

from . import peer_aequilibrae
from .cities import Cities, with_models
from .peer_aequilibrae import timed

ZONES = 1000
_REPEATS = 3
#: The factors on a used link's cost, and the logit's costs of a minute, that are tried.
_PENALTIES, _COSTS_PER_MINUTE = (1.05, 1.1, 1.2), (0.1, 0.5, 3.0)
_TUNING_TRIPS = 1000

Figures = dict[str, dict[str, float]]


def against_aequilibrae(cities: Cities, city: str, python: str) -> dict[str, Figures]:
    """`python` is an interpreter that has AequilibraE."""
    study = with_models(cities.matched(city), ["choice"])
    return {"matrices": matrices(study, python), **routes_and_flows(study.contents, python)}


def zone_layers(contents: Contents) -> tuple[Any, dict[str, gpd.GeoDataFrame]]:
    """Random junctions, and as zones: their points, and the areas nearest to each."""
    network = contents.network
    through = np.intersect1d(network.tail, network.head)
    junctions = np.random.default_rng(0).choice(through, min(ZONES, len(through)), replace=False)
    points = shapely.points(network.junction_xy[junctions])
    cells = shapely.voronoi_polygons(shapely.multipoints(points), ordered=True)
    areas = shapely.intersection(shapely.get_parts(cells), shapely.buffer(points, 2000))
    return junctions, {
        name: gpd.GeoDataFrame(geometry=shapely.transform(shapes, network.to_lonlat), crs=4326)
        for name, shapes in (("points", points), ("polygons", areas))
    }


def matrices(study: Study, python: str) -> Figures:
    """Time and length between the zones. Ours also places the zones, and counts observed trips."""
    junctions, layers = zone_layers(study.contents)
    study.matrix(layers["points"])
    figures = {
        f"ours, {name}": timed(lambda zones=zones: study.matrix(zones), _REPEATS)  # type: ignore[misc]
        for name, zones in layers.items()
    }
    answer = _ask(python, "skims", study.contents, 1.0, junctions=junctions, repeats=_REPEATS)
    theirs = _clocks(answer)
    for each in figures.values():
        each |= {f"times as fast, by {name}": theirs[name] / each[name] for name in theirs}
    return figures | {"AequilibraE": theirs}


def routes_and_flows(contents: Contents, python: str) -> dict[str, Figures]:
    """Both sides get each scored test trip's first and last road, which count for neither."""
    tuning = _with_distinct_ends(contents, contents.side("validation").sample(_TUNING_TRIPS))
    tried = {
        settings: _their_figures(contents, python, tuning, *settings, repeats=1)
        for settings in product(_PENALTIES, _COSTS_PER_MINUTE)
    }
    trips = _with_distinct_ends(contents, scored_trips(contents, "test"))
    for_routes = max(tried, key=lambda settings: tried[settings]["F1"])
    for_flows = min(tried, key=lambda settings: tried[settings]["RMSE"])
    their_routes = _their_figures(contents, python, trips, *for_routes, repeats=_REPEATS)
    their_flows = _their_figures(contents, python, trips, *for_flows, repeats=_REPEATS)
    del their_routes["RMSE"], their_flows["F1"]

    model, queries, ones = choice_model(contents), Queries.of(trips), np.ones(len(trips))
    closed = np.zeros(contents.network.roads, bool)
    flow = load(model, queries, ones, closed, silent).flow
    flow -= np.bincount(np.append(trips.roads.firsts, trips.roads.lasts), minlength=len(flow))
    our_routes = {"F1": _f1(contents, model.routes(queries), trips)}
    our_routes |= timed(lambda: model.routes(queries), _REPEATS)
    our_flows = {"RMSE": _rmse(flow, trips)}
    our_flows |= timed(lambda: load(model, queries, ones, closed, silent), _REPEATS)
    return {
        f"routes of {len(trips):,} trips": {"ours": our_routes, "AequilibraE": their_routes},
        f"flows of {len(trips):,} trips": {"ours": our_flows, "AequilibraE": their_flows},
    }


def _with_distinct_ends(contents: Contents, trips: Routes) -> Routes:
    network, roads = contents.network, trips.roads
    return trips.take(np.flatnonzero(network.head[roads.firsts] != network.tail[roads.lasts]))


def _their_figures(
    contents: Contents, python: str, trips: Routes, penalty: float, per_minute: float, repeats: int
) -> dict[str, float]:
    """Five routes for each pair. The likeliest is its prediction, and all share its trips."""
    network = contents.network
    ends = np.column_stack([network.head[trips.roads.firsts], network.tail[trips.roads.lasts]])
    asked = {"ends": ends, "penalty": penalty, "repeats": repeats}
    answer = _ask(python, "routes", contents, per_minute, **asked)
    routes = Ragged(answer["roads"].astype(np.int32), offsets_of(answer["lengths"]))
    return {
        "F1": _f1(contents, routes, trips),
        "RMSE": _rmse(answer["flow"], trips),
        **_clocks(answer),
        "penalty": penalty,
        "cost of a minute": per_minute,
    }


def _f1(contents: Contents, routes: Ragged, trips: Routes) -> float:
    scores = overlap(routes, trips.roads, contents.network.length_m, ends=False)
    return 100 * float(scores.f1.mean())


def _rmse(flow: Floats, trips: Routes) -> float:
    roads = trips.roads
    inner = np.delete(roads.values, np.append(roads.offsets[:-1], roads.offsets[1:] - 1))
    return float(np.sqrt(np.mean((flow - np.bincount(inner, minlength=len(flow))) ** 2)))


def _clocks(answer: dict[str, Any]) -> dict[str, float]:
    return {name: float(answer[name]) for name in ("wall_s", "cpu_s")}


def _ask(
    python: str, job: str, contents: Contents, cost_per_minute: float, **given: Any
) -> dict[str, Any]:
    network, cost = contents.network, contents.observed.time_s * cost_per_minute / 60
    given |= {"tail": network.tail, "head": network.head, "length_m": network.length_m}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(Path(folder, "given.npz"), cost=cost, cores=threads(), **given)
        subprocess.run([python, "-I", peer_aequilibrae.__file__, job, folder], check=True)
        with np.load(Path(folder, "answer.npz")) as answer:
            return dict(answer)
