"""The layers that a study can export. Those that need a model import it themselves."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd

from ..core.answers import Prediction
from ..core.arrays import Ints, Ragged
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..roads.drawing import most_vertices, road_lines, route_lines
from ..routes.routes import Routes
from ..storage.contents import Contents
from ..writing.streams import Batch, Layer, layer_of_lines, line_layer
from .matching import fixes_layer, matched_layer, problems_layer, roads_layer

_ROUTE_FIGURES = ("length_m", "probability", "precision", "recall", "travel_time_s")


def make_layer(contents: Contents, name: str, progress: Progress = silent) -> Layer:
    makers: dict[str, Callable[[Contents], Layer]] = {
        "matched": matched_layer,
        "fixes": fixes_layer,
        "roads": roads_layer,
        "problems": problems_layer,
        "scores": partial(_scores_layer, progress=progress),
        "unusual": partial(_unusual_layer, progress=progress),
        "costs": _costs_layer,
    }
    if name not in makers:
        raise InputError(f"There is no layer '{name}'; choose from {', '.join(makers)}.")
    progress("Making the layer", 0.0)
    return makers[name](contents)


def routes_layer(predictions: Sequence[Prediction]) -> Layer:
    """Predicted routes. `reference` says what precision and recall were measured against."""
    routes = [(each, route) for each in predictions for route in each.routes]
    if not routes:
        raise InputError("There are no routes to export; predict some first.")
    table = pd.DataFrame({"model": [route.model for _, route in routes]})
    for name in _ROUTE_FIGURES:
        table[name] = np.array([getattr(route, name) for _, route in routes], float)
    ranges = [route.travel_time_range_s or (None, None) for _, route in routes]
    table[["time_low_s", "time_high_s"]] = np.array(ranges, float)
    table["reference"] = [each.reference.description for each, _ in routes]
    table["departure"] = [each.at or "" for each, _ in routes]
    table["driver"] = [each.driver or "" for each, _ in routes]
    return layer_of_lines(Ragged.from_rows([route.line for _, route in routes], float), table)


def spread_layer(prediction: Prediction, name: str) -> Layer:
    """A prediction's `road_use` or its `alternatives`."""
    table = pd.DataFrame([vars(each) for each in getattr(prediction, name)])
    if table.empty:
        raise InputError("Where drivers go needs the route-choice model; train it first.")
    return layer_of_lines(Ragged.from_rows(list(table.pop("line")), float), table)


def _journeys_layer(contents: Contents, routes: Routes, figures: pd.DataFrame) -> Layer:
    """One line for each row of `figures`, whose index says which route that is."""
    network = contents.network

    def batch(rows: Ints) -> Batch:
        some = routes.take(figures.index[rows].to_numpy())
        table = some.table[["trip", "driver"]].assign(
            departure=some.table["departure"].dt.as_unit("s"),
            length_m=some.length_m(network),
            **figures.iloc[rows].reset_index(drop=True),
        )
        return Batch(table, route_lines(network, some.roads, *some.ends_m))

    return line_layer(most_vertices(network, routes.roads)[figures.index], batch)


def _scores_layer(contents: Contents, progress: Progress) -> Layer:
    """Each test trip, with the scores of the best model on validation, and every model's F1."""
    from ..evaluation.scorecard import all_scores, best_on_validation
    from ..evaluation.scoring import MEASURES, scored_trips, test_trip_names

    scored = all_scores(contents, progress)
    best = best_on_validation(scored)
    figures = scored[best].test[list(MEASURES)].assign(model=best, trip=test_trip_names(contents))
    others = {f"f1_{name.replace('-', '_')}": each.test["f1"] for name, each in scored.items()}
    return _journeys_layer(contents, scored_trips(contents, "test"), figures.assign(**others))


def _unusual_layer(contents: Contents, progress: Progress) -> Layer:
    """Every journey as it was driven, the most unusual first."""
    from ..analysis.unusual import unusualness

    routes = contents.journeys.routes(contents.network, contents.matched)
    figures = unusualness(contents, routes, progress)
    figures = figures.sort_values("score", ascending=False, kind="stable")
    figures.insert(0, "rank", np.arange(len(figures)) + 1)
    return _journeys_layer(contents, routes, figures)


def _costs_layer(contents: Contents) -> Layer:
    """Each road's cost per metre, as a factor on the median of its class. Below 1 is sought out."""
    from ..analysis.road_use import choice_model

    network, trips = contents.network, contents.observed.trips
    rate = pd.Series(choice_model(contents).daypart_costs(-1) / network.length_m)
    factor = rate / rate.groupby(network.classes.codes).transform("median")
    table = network.table[["id", "class"]].assign(factor=factor, trips=trips)
    return layer_of_lines(road_lines(network, np.arange(network.roads)), table)
