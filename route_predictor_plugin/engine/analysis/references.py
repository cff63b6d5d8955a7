"""Scores a click's routes against a reference: a test trip, a drawn line or nearby trips.

With no reference, the expected scores are reported instead.
"""

from collections.abc import Sequence

import numpy as np

from ..core.answers import Place, Reference
from ..core.arrays import Ragged
from ..core.errors import InputError
from ..evaluation.expected import MIN_NEARBY_TRIPS
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..roads.network import Network
from ..roads.snapping import RoadIndex
from ..routes.overlap import overlap
from ..routes.routes import Routes
from ..storage.contents import Contents
from .changes.scenario import Scenario
from .held_out import HeldOut
from .picking import as_lines, end_points, road_index

_EXPECTED = "Expected scores: how closely each route should match a real trip."
_MOST_LINES = 40  #: Held-out trips to draw. All of them count in the scores.


def without_reference(cause: str) -> Reference:
    """The reference for expected scores. `cause` says why there is no real route to compare."""
    return Reference("expected", f"{_EXPECTED} {cause}")


def compare_with_trip(
    contents: Contents, routes: dict[str, Ragged], driven: Routes, trip: str
) -> Reference:
    lines = as_lines(route_lines(contents.network, driven.roads, *driven.ends_m))
    scores = _mean_overlaps(contents.network, routes, driven.roads)
    return Reference("trip", f"Against held-out test trip {trip}.", lines, 1, scores=scores)


def compare_with_line(
    scenario: Scenario, routes: dict[str, Ragged], line: Sequence[Place]
) -> Reference:
    from ..matching.lines import match_line

    try:
        lonlat = np.array(line, float).reshape(len(line), 2)
    except (TypeError, ValueError) as error:
        raise InputError(
            "The line cannot be read; give a list of (longitude, latitude)."
        ) from error
    network = scenario.network
    index = road_index(scenario.contents) if scenario.extension.is_empty else RoadIndex(network)
    roads = match_line(network, index, lonlat)
    if scenario.closed[roads].any():
        raise InputError("Your line uses a closed road; draw it around, or reopen the road.")
    driven = Ragged.from_rows([roads])
    lines = as_lines(route_lines(network, driven))
    scores = _mean_overlaps(network, routes, driven)
    return Reference("line", "Against your line, matched to the roads.", lines, 1, scores=scores)


def compare_with_nearby(contents: Contents, routes: dict[str, Ragged], query: Queries) -> Reference:
    """Score against the held-out trips that pass both ends. If few do, expected scores are used."""
    found, radius_m = HeldOut.of(contents).between(*end_points(contents.network, query.ends))
    trips = found.roads.rows
    if trips == 0:
        return without_reference("No held-out trip passes both ends.")
    lines = as_lines(route_lines(contents.network, *found.first(_MOST_LINES)))
    scores = _mean_overlaps(contents.network, routes, found.roads)
    if trips < MIN_NEARBY_TRIPS:
        few = "One held-out trip passes" if trips == 1 else f"{trips} held-out trips pass"
        description = f"{_EXPECTED} {few} both ends, too few to rely on."
        return Reference("expected", description, lines, trips, radius_m, scores)
    description = (
        f"Measured against {trips:,} held-out trips that pass within {radius_m:.0f} m of the"
        " origin and then of the destination."
    )
    return Reference("nearby", description, lines, trips, radius_m, scores)


def _mean_overlaps(
    network: Network, routes: dict[str, Ragged], driven: Ragged
) -> dict[str, tuple[float, float]]:
    """The precision and recall of each model's one route, averaged over the driven routes."""
    means = {}
    for name, route in routes.items():
        repeated = route.take(np.zeros(driven.rows, int))
        each = overlap(repeated, driven, network.length_m)
        means[name] = float(each.precision.mean()), float(each.recall.mean())
    return means
