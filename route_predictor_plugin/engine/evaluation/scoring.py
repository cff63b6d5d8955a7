"""Asks a model for each held-out trip, and scores its routes one by one.

There are two ways to ask. From two places is how a click asks: mid-road, in either direction. From
two roads is how the papers ask: with the trip's true first and last directed road.
"""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..core.arrays import Ragged
from ..core.progress import Progress, silent
from ..models import registry
from ..models.base import Queries
from ..roads.network import Network
from ..routes.overlap import overlap
from ..routes.routes import Routes
from ..storage.contents import Contents
from ..storage.folder import Part, Writer

MEASURES = ("precision", "recall", "f1")
#: The most trips to score on each side of the split. Above that, a seeded sample is scored.
_MAX_SCORED = {"validation": 1000, "test": 2000}


@dataclass(frozen=True)
class Scored:
    """One model's answers to the test trips of `scored_trips`, from two roads."""

    routes: Ragged
    test: pd.DataFrame  #: From `_score_routes`.


@dataclass(frozen=True)
class PlaceScores:
    """One model's answers from two places. The tables have the `MEASURES` of each trip."""

    test_routes: Ragged
    validation_routes: Ragged
    test: pd.DataFrame
    validation: pd.DataFrame


def scored_trips(contents: Contents, side: str) -> Routes:
    """The journeys that models are scored on: those with a real origin and destination."""

    def choose() -> Routes:
        routes = contents.side(side)
        is_whole = ~(routes.table["cut_start"] | routes.table["cut_end"])
        return routes.take(np.flatnonzero(is_whole)).sample(_MAX_SCORED[side])

    return contents.once(("scored trips", side), choose)


def test_trip_names(contents: Contents) -> list[str]:
    """Each scored test journey's trip id; where a trip gave several, with (1), (2) and so on."""
    trip = scored_trips(contents, "test").table["trip"]
    numbered = trip + " (" + (trip.groupby(trip).cumcount() + 1).astype(str) + ")"
    return list(trip.where(~trip.duplicated(keep=False), numbered))


def _score_routes(network: Network, predicted: Ragged, driven: Ragged) -> pd.DataFrame:
    """One row per trip: each measure in three variants, `arrived` and `distance_left_m`."""
    variants = {
        "": overlap(predicted, driven, network.length_m),
        "by_count_": overlap(predicted, driven, np.ones(network.roads)),
        "without_ends_": overlap(predicted, driven, network.length_m, ends=False),
    }
    table = {
        prefix + name: getattr(each, name) for prefix, each in variants.items() for name in MEASURES
    }
    # A query with no route counts as stopping on its first road.
    reached, found = driven.firsts.copy(), np.flatnonzero(predicted.lengths)
    reached[found] = predicted.take(found).lasts
    xy = network.junction_xy
    gap = xy[network.head[reached]] - xy[network.head[driven.lasts]]
    return pd.DataFrame(
        table | {"arrived": reached == driven.lasts, "distance_left_m": np.hypot(*gap.T)}
    )


def is_scored(contents: Contents, name: str) -> bool:
    """Whether a model's scores from two roads are stored."""
    return f"scores-{name}" in contents.parts


def scores(contents: Contents, name: str, progress: Progress = silent) -> Scored:
    """A model's stored scores. If training was stopped before scoring, they are computed now."""

    def make() -> Scored:
        if part := contents.parts.get(f"scores-{name}"):
            return Scored(Ragged(**part.arrays()), part.table("test"))
        routes = _routes_from_roads(contents, name, progress)
        driven = scored_trips(contents, "test").roads
        return Scored(routes, _score_routes(contents.network, routes, driven))

    return contents.once(("scores", name), make, registry.source_part(contents, name).version)


def has_place_scores(contents: Contents, name: str) -> bool:
    return f"places-{name}" in contents.parts


def place_scores(contents: Contents, name: str, progress: Progress = silent) -> PlaceScores:
    """As `scores`, from two places. A study of format 1 has none stored."""

    def table(routes: Ragged, side: str) -> pd.DataFrame:
        each = overlap(routes, scored_trips(contents, side).roads, contents.network.length_m)
        return pd.DataFrame({measure: getattr(each, measure) for measure in MEASURES})

    def make() -> PlaceScores:
        if part := contents.parts.get(f"places-{name}"):
            test, validation = Ragged(**part.arrays("test")), Ragged(**part.arrays("validation"))
        else:
            test, validation = _routes_from_places(contents, name, progress)
        return PlaceScores(test, validation, table(test, "test"), table(validation, "validation"))

    return contents.once(("places", name), make, registry.source_part(contents, name).version)


def best_model(contents: Contents, names: Collection[str], *, from_places: bool = False) -> str:
    """The model with the highest validation F1; route choice if there are no validation scores.

    By default it reads only stored scores, so that a click never waits: those from two places, or
    from two roads in format 1. With `from_places`, it computes those that are missing.
    """

    def summed_f1(name: str) -> float:
        if from_places or has_place_scores(contents, name):
            return place_scores(contents, name).validation["f1"].sum()
        if part := contents.parts.get(f"scores-{name}"):
            table = contents.once(
                ("validation", name), lambda: part.table("validation"), part.version
            )
            return table["f1"].sum()
        return 0.0

    f1 = {name: summed_f1(name) for name in names}
    if any(f1.values()):
        return max(f1, key=f1.__getitem__)
    return "choice" if "choice" in names else next(iter(names))


def draft_scores(writer: Writer, contents: Contents, name: str, progress: Progress) -> list[Part]:
    """The parts that hold a model's answers from two places and from two roads."""
    from_places = place_scores(contents, name, progress)
    from_roads = scores(contents, name, progress)
    source = registry.source_part(contents, name)
    places, roads = writer.draft(f"places-{name}", source), writer.draft(f"scores-{name}", source)
    places.save_arrays(from_places.test_routes._asdict(), "test")
    places.save_arrays(from_places.validation_routes._asdict(), "validation")
    roads.save_arrays(from_roads.routes._asdict())
    roads.save_table(from_roads.test, "test")
    return [places, roads]


def _routes_from_places(contents: Contents, name: str, progress: Progress) -> list[Ragged]:
    """A model's routes for the test trips, and for the validation trips."""
    test, validation = scored_trips(contents, "test"), scored_trips(contents, "validation")
    queries = Queries.between_places(contents.network, Routes.concatenate([test, validation]))
    stage = f"Scoring {registry.title(name)} from two places"
    routes = registry.load(contents, name).routes(queries, stage=stage, progress=progress)
    return [routes.take(rows) for rows in np.split(np.arange(routes.rows), [len(test)])]


def _routes_from_roads(contents: Contents, name: str, progress: Progress) -> Ragged:
    """Where the route from two places already has the true end roads, most models would find it
    again, so they search only for the other trips."""
    model, test = registry.load(contents, name), scored_trips(contents, "test")
    known = place_scores(contents, name, progress).test_routes
    needs_search = np.ones(len(test), bool)
    if model.keeps_route_for_own_ends:
        found = np.flatnonzero(known.lengths)
        ours, driven = known.take(found), test.roads.take(found)
        needs_search[found] = (ours.firsts != driven.firsts) | (ours.lasts != driven.lasts)
    queries = Queries.of(test).take(np.flatnonzero(needs_search))
    stage = f"Scoring {registry.title(name)} from two roads"
    searched = model.routes(queries, stage=stage, progress=progress)
    rows = np.arange(len(test))
    rows[needs_search] = len(test) + np.arange(len(queries))
    return Ragged.concatenate([known, searched]).take(rows)
