"""Scores a click's routes against a reference: a test trip, a drawn line or nearby trips."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..core.answers import Place, Reference
from ..core.arrays import Bools, Ragged
from ..core.errors import InputError
from ..evaluation.groups import by_length
from ..evaluation.scoring import is_scored, scored_trips, scores
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..routes.overlap import overlap
from ..routes.routes import Routes
from ..storage.contents import Contents
from .held_out import HeldOut
from .picking import as_lines, end_points, road_index
from .route_figures import RouteFigures

_MOST_LINES = 40  #: Held-out trips to draw. All of them count in the scores.


class Comparison(NamedTuple):
    reference: Reference
    scores: dict[str, tuple[float, float]]  #: Precision and recall, for the models that have them.


def compare_with_trip(
    contents: Contents, routes: dict[str, Ragged], driven: Routes, trip: str
) -> Comparison:
    lines = as_lines(route_lines(contents.network, driven.roads, *driven.ends_m))
    reference = Reference("trip", f"Against held-out test trip {trip}.", lines, 1)
    return Comparison(reference, _mean_overlaps(contents, routes, driven.roads))


def compare_with_line(
    contents: Contents, routes: dict[str, Ragged], line: Sequence[Place], closed: Bools
) -> Comparison:
    from ..matching.lines import match_line

    try:
        lonlat = np.array(line, float).reshape(len(line), 2)
    except (TypeError, ValueError) as error:
        raise InputError(
            "The line cannot be read; give a list of (longitude, latitude)."
        ) from error
    roads = match_line(contents.network, road_index(contents), lonlat)
    if closed[roads].any():
        raise InputError("Your line uses a closed road; draw it around, or reopen the road.")
    driven = Ragged.from_rows([roads])
    lines = as_lines(route_lines(contents.network, driven))
    reference = Reference("line", "Against your line, matched to the roads.", lines, 1)
    return Comparison(reference, _mean_overlaps(contents, routes, driven))


def compare_with_nearby(
    contents: Contents, routes: dict[str, Ragged], query: Queries
) -> Comparison:
    """Against the held-out trips that pass both ends; with none, give the typical scores."""
    found, radius_m = HeldOut.of(contents).between(*end_points(contents.network, query.ends))
    near = f"within {radius_m:.0f} m of the origin and then of the destination"
    trips = found.roads.rows
    if trips == 0:
        return _typical_scores(contents, routes, query, f"No held-out trip passes {near}")
    if trips == 1:
        description = f"Against the one held-out trip that passes {near}."
    else:
        description = f"Mean over {trips:,} held-out trips that pass {near}."
    lines = as_lines(route_lines(contents.network, *found.first(_MOST_LINES)))
    reference = Reference("nearby", description, lines, trips, radius_m)
    return Comparison(reference, _mean_overlaps(contents, routes, found.roads))


def _typical_scores(
    contents: Contents, routes: dict[str, Ragged], query: Queries, cause: str
) -> Comparison:
    """Each model's mean scores on the test trips that are about as long as the first route."""
    test_groups = contents.once(
        "test lengths", lambda: by_length(scored_trips(contents, "test").length_m(contents.network))
    )
    first_route = next(iter(routes.values()))
    group = by_length(RouteFigures(contents, query, first_route).length_m)[0]
    similar = np.flatnonzero(test_groups == group)
    scored = [name for name in routes if is_scored(contents, name)]
    if not scored or not len(similar):
        return Comparison(Reference("none", f"{cause}, so these routes cannot be scored."), {})
    means = {}
    for name in scored:
        test = scores(contents, name).test
        precision, recall = test["precision"].to_numpy(), test["recall"].to_numpy()
        means[name] = float(precision[similar].mean()), float(recall[similar].mean())
    description = (
        f"{cause}. These are not this route's scores, but each model's mean on the"
        f" {len(similar):,} test trips of {group}."
    )
    return Comparison(Reference("typical", description, trips=len(similar)), means)


def _mean_overlaps(
    contents: Contents, routes: dict[str, Ragged], driven: Ragged
) -> dict[str, tuple[float, float]]:
    """The precision and recall of each model's one route, averaged over the driven routes."""
    means = {}
    for name, route in routes.items():
        repeated = route.take(np.zeros(driven.rows, int))
        each = overlap(repeated, driven, contents.network.length_m)
        means[name] = float(each.precision.mean()), float(each.recall.mean())
    return means
