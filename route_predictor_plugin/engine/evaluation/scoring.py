"""Asks a model for each held-out trip, and scores its routes one by one."""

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
    """One model's answers to the trips of `scored_trips`."""

    routes: Ragged  #: Its route for each test trip.
    test: pd.DataFrame  #: From `score_routes`, like `validation`.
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


def score_routes(network: Network, predicted: Ragged, driven: Ragged) -> pd.DataFrame:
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
    return f"scores-{name}" in contents.parts


def scores(contents: Contents, name: str, progress: Progress = silent) -> Scored:
    """A model's stored scores. If training was stopped before scoring, they are computed now."""
    part = contents.parts.get(f"scores-{name}")
    source = part or registry.weights_part(contents, name)

    def make() -> Scored:
        if part is None:
            return _score(contents, name, progress)
        return Scored(Ragged(**part.arrays()), part.table("test"), part.table("validation"))

    return contents.once(("scores", name), make, source.version if source else "")


def draft_scores(writer: Writer, contents: Contents, name: str, progress: Progress) -> Part:
    scored = _score(contents, name, progress)
    part = writer.draft(
        f"scores-{name}", registry.weights_part(contents, name) or contents.parts["routes"]
    )
    part.save_arrays(scored.routes._asdict())
    part.save_table(scored.test, "test")
    part.save_table(scored.validation, "validation")
    return part


def _score(contents: Contents, name: str, progress: Progress) -> Scored:
    test = scored_trips(contents, "test")
    both = Routes.concatenate([test, scored_trips(contents, "validation")])
    stage = f"Scoring {registry.title(name)}"
    routes = registry.load(contents, name).routes(Queries.of(both), stage=stage, progress=progress)
    table = score_routes(contents.network, routes, both.roads)
    validation = table[len(test) :].reset_index(drop=True)
    return Scored(routes.take(np.arange(len(test))), table[: len(test)], validation)
