"""How many nearby held-out trips it takes to estimate a route's scores better than expected scores.

Few places have many validation trips nearby. So some training trips are held out as well, and the
models are trained on the rest. Each original validation trip is then a click that is left out of
the study, and both estimates are compared with its real scores. No test trip is used.
"""

from typing import Any

import numpy as np
import pandas as pd

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.held_out import HeldOut
from route_predictor_plugin.engine.analysis.picking import end_points
from route_predictor_plugin.engine.evaluation.expected import expected_scores
from route_predictor_plugin.engine.evaluation.scoring import scored_trips
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.routes.overlap import overlap
from route_predictor_plugin.engine.storage.folder import MANIFEST

from .cities import Cities, with_models

_HELD_OUT_SHARE = 0.4
_NEARBY_TRIPS = (1, 2, 5, 10, 20, 50, 100, 200)
_MODELS = ("shortest", "choice", "br2")
_DRAWS = 20


def nearby_against_expected(cities: Cities, city: str) -> dict[str, Any]:
    """For each k, over the clicks with at least k trips nearby: the root mean square error, in
    points, of the mean over k of those trips and of the expected scores."""
    contents = with_models(_with_more_held_out(cities, city), _MODELS).contents
    network, rng = contents.network, np.random.default_rng(0)
    trips = scored_trips(cities.fixed(city).contents, "validation")
    queries, closed = Queries.between_places(network, trips), np.zeros(network.roads, bool)
    errors = []
    for click in range(len(trips)):
        row = np.array([click])
        query = queries.take(row)
        nearby = HeldOut.of(contents).between(*end_points(network, query.ends))[0].roads
        routes = {name: registry.load(contents, name).routes(query) for name in _MODELS}
        for name, expected in expected_scores(contents, query, closed, routes).items():
            route = routes[name]
            real = np.ravel(overlap(route, trips.roads.take(row), network.length_m))
            repeated = route.take(np.zeros(nearby.rows, int))
            each = np.column_stack(overlap(repeated, nearby, network.length_m))
            for count in (count for count in _NEARBY_TRIPS if count <= nearby.rows):
                draws = [rng.choice(each, count, replace=False).mean(0) for _ in range(_DRAWS)]
                squares = (np.mean((estimate - real) ** 2) for estimate in (draws, expected))
                errors.append((count, click, *squares))
    squared = pd.DataFrame(errors, columns=["trips", "click", "nearby", "expected"])
    by_count = squared.groupby("trips")
    table = 100 * np.sqrt(by_count[["nearby", "expected"]].mean())
    return table.assign(clicks=by_count["click"].nunique()).rename(index=str).to_dict("index")


def _with_more_held_out(cities: Cities, city: str) -> Study:
    folder, data = cities.work / f"{city} more held out", cities.data / city
    if (folder / MANIFEST).exists():
        return Study(folder)
    routes = pd.read_parquet(data / "benchmark_routes.parquet").query("split == 'train'")
    is_held_out = np.random.default_rng(0).random(len(routes)) < _HELD_OUT_SHARE
    routes = routes.assign(split=np.where(is_held_out, "validation", "train"))
    return Study.import_routes(data / "benchmark_roads.parquet", routes, folder)
