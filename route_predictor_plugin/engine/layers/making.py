"""Makes a study's layers by name. Those that need a model import it only when they are made."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ...layers import CLOSURES, STUDY_LAYERS
from ..analysis.periods import Period, read_period
from ..analysis.summary import unmet_need
from ..core.arrays import Ints
from ..core.errors import InputError
from ..core.progress import Progress, silent
from ..core.serialising import to_plain
from ..roads.drawing import most_vertices, road_lines, route_lines
from ..routes.routes import Routes
from ..storage.contents import Contents
from ..writing.streams import Batch, Layer, layer_of_lines, line_layer
from .matching import fixes_layer, matched_layer, problems_layer, roads_layer


def make_layer(
    contents: Contents, name: str, progress: Progress = silent, period: str | None = None
) -> Layer:
    period_makers: dict[str, Callable[[Contents, Period], Layer]] = {
        "matched": matched_layer,
        "roads": roads_layer,
        "network": _network_layer,
        "turns": _turns_layer,
        "closures": partial(_closures_layer, progress=progress),
    }
    makers: dict[str, Callable[[Contents], Layer]] = {
        "fixes": fixes_layer,
        "problems": problems_layer,
        "scores": partial(_scores_layer, progress=progress),
        "unusual": partial(_unusual_layer, progress=progress),
        "costs": _costs_layer,
    }
    if name not in STUDY_LAYERS:
        raise InputError(f"There is no layer '{name}'; choose from {', '.join(STUDY_LAYERS)}.")
    if problem := unmet_need(contents, STUDY_LAYERS[name]):
        raise InputError(problem)
    chosen = read_period(contents, period)
    progress("Making the layer", 0.0)
    if name in period_makers:
        return period_makers[name](contents, chosen)
    if not chosen.is_all:
        raise InputError(
            f"The layer {name} is the same in every period; leave the period out, or choose from"
            f" {', '.join(period_makers)}."
        )
    return makers[name](contents)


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
    from ..evaluation.scorecard import all_place_scores
    from ..evaluation.scoring import MEASURES, best_model, scored_trips, scores, test_trip_names

    from_places = all_place_scores(contents, progress)
    best = best_model(contents, from_places, from_places=True)
    scored = {name: scores(contents, name, progress) for name in from_places}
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


def _network_layer(contents: Contents, period: Period) -> Layer:
    from .routable import network_layer

    return network_layer(contents, period)


def _turns_layer(contents: Contents, period: Period) -> Layer:
    from .routable import turns_layer

    return turns_layer(contents, period)


def _costs_layer(contents: Contents) -> Layer:
    """Each road's cost per metre, as a factor on the median of its class. Below 1 is sought out."""
    from ..analysis.routing import choice_model

    network, trips = contents.network, contents.observed.trips
    rate = pd.Series(choice_model(contents).daypart_costs(-1) / network.length_m)
    factor = rate / rate.groupby(network.classes.codes).transform("median")
    table = network.table[["id", "class"]].assign(factor=factor, trips=trips)
    return layer_of_lines(road_lines(network, np.arange(network.roads)), table)


def _closures_layer(contents: Contents, period: Period, progress: Progress) -> Layer:
    from ..analysis.gps_closures.listing import find_closures
    from .answers import answer_layer

    found = find_closures(contents, period, progress)
    return replace(answer_layer(CLOSURES, [to_plain(found)]), notes=tuple(found.notes))
