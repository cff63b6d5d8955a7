"""Answers a click: each model's route, scored against the best reference there is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from ..core.answers import Place, PredictedRoute, Prediction, Reference, Start
from ..core.arrays import Bools, Ragged
from ..core.clock import hour_stamp
from ..core.errors import InputError, NoRouteError
from ..core.kernels import map_chunks
from ..evaluation.groups import by_length
from ..evaluation.scoring import is_scored, scored_trips, scores, test_trip_names
from ..models import registry
from ..models.base import Model, Queries
from ..roads.drawing import route_lines
from ..roads.search import Ends
from ..routes.overlap import overlap
from ..storage.contents import Contents
from .closures import move_off_closed, open_directions
from .departure import departure_notes, driver_notes, format_departure, read_at, read_driver
from .picking import (
    REACH_M,
    as_lines,
    describe_roads,
    end_points,
    is_same_place,
    place_on,
    road_index,
    road_mask,
    snap,
)
from .references import HeldOut, Stretches
from .road_use import alternatives, road_use
from .route_figures import RouteFigures, known
from .routing import load_models, routes_by

_MOST_LINES = 40  #: Held-out trips to draw. All of them count in the scores.

Readout = dict[str, tuple[float, float]]  #: Each model's precision and recall.


@dataclass(frozen=True)
class Request:
    at: str | datetime | None
    driver: str | None
    models: Sequence[str] | None
    closed: Sequence[int]
    spread: bool


def start(contents: Contents, place: Place) -> Start:
    roads, along_m = snap(contents, place, "origin")
    onward = HeldOut.of(contents).onward(contents.network.point_at(roads[:, 0], along_m[:, 0]))
    lines = route_lines(contents.network, *onward.first(5 * _MOST_LINES))
    return Start(place_on(contents, roads, along_m), as_lines(lines))


def predict(
    contents: Contents,
    origin: Place,
    destination: Place,
    request: Request,
    line: Sequence[Place] | None,
) -> Prediction:
    network, closed = contents.network, road_mask(contents, request.closed)
    models = load_models(contents, request.models)
    departure, driver = read_at(contents, request.at), read_driver(contents, request.driver)
    ends = Ends(*snap(contents, origin, "origin"), *snap(contents, destination, "destination"))
    if is_same_place(network, ends)[0]:
        raise NoRouteError("The origin and the destination are the same place; move one of them.")
    notes: list[str] = []
    if closed.any():
        ends, notes = _apply_closures(contents, ends, closed)
    query = Queries(ends, hour_stamp([departure]), np.array([driver], object))
    routes = _search(contents, query, models, closed)
    if line is not None:
        reference, readout = _own_line(contents, routes, line, closed)
    elif closed.any():
        reference, readout = Reference("none", "No trip was driven with these roads closed."), {}
    else:
        found, radius_m = HeldOut.of(contents).between(*end_points(network, ends))
        reference, readout = _nearby(contents, query, routes, found, radius_m)
    return _prediction(
        contents, query, departure, routes, closed, reference, readout, request.spread, notes
    )


def _apply_closures(contents: Contents, ends: Ends, closed: Bools) -> tuple[Ends, list[str]]:
    """The ends, moved off closed roads, and notes on what was closed and moved."""
    network, moved = contents.network, move_off_closed(contents, ends, closed)
    if moved.is_blocked[0]:
        raise NoRouteError(
            f"One end lies on a closed road, with no usable road within {REACH_M:.0f} m; move it,"
            " or reopen a road."
        )
    if is_same_place(network, moved.ends)[0]:
        raise NoRouteError(
            "The nearest open road puts the origin and the destination in the same place; move"
            " one of them, or reopen a road."
        )
    notes = [f"Closed {describe_roads(network, closed)}."]
    for name, has_moved, old_xy, new_xy in zip(
        ("origin", "destination"),
        (moved.origin_moved, moved.destination_moved),
        end_points(network, ends),
        end_points(network, moved.ends),
        strict=True,
    ):
        if has_moved[0]:
            notes.append(
                f"The {name} is on a closed road, so it moved"
                f" {np.linalg.norm(new_xy - old_xy):.0f} m to the nearest open one."
            )
    return moved.ends, notes


def predict_trip(
    contents: Contents, trip: str, models: Sequence[str] | None, spread: bool
) -> Prediction:
    names = contents.once("test trip names", lambda: test_trip_names(contents))
    if str(trip) not in names:
        raise InputError(f"'{trip}' is not a scored test trip; choose one from the scores layer.")
    row = np.array([names.index(str(trip))])
    driven = scored_trips(contents, "test").take(row)
    query, departure = Queries.of(driven), driven.table["departure"].to_numpy()[0]
    routes = {
        name: scores(contents, name).routes.take(row)
        if is_scored(contents, name)
        else model.routes(query)
        for name, model in load_models(contents, models).items()
    }
    lines = as_lines(RouteFigures(contents, query, driven.roads).lines)
    reference = Reference("trip", f"Against held-out test trip {trip}.", lines, 1)
    readout, closed = _readout(contents, routes, driven.roads), road_mask(contents, ())
    return _prediction(contents, query, departure, routes, closed, reference, readout, spread, [])


def warm(contents: Contents) -> None:
    """Load all that a click needs, by answering one from the longest road onto a next one."""
    network = contents.network
    road = np.array([np.argmax(network.length_m * (np.diff(network.turns.offsets) > 0))])
    onward = network.turns.target[network.turns.leaving(road).values]
    origin = place_on(contents, road, 0.2 * network.length_m[road])
    start(contents, origin)
    request = Request(None, None, None, (), "choice" in registry.trained(contents))
    # On an odd network, the places may snap to other roads, with no way between them.
    with suppress(NoRouteError):
        if len(onward):
            destination = place_on(contents, onward, 0.5 * network.length_m[onward])
            predict(contents, origin, destination, request, None)


def _search(
    contents: Contents, query: Queries, models: dict[str, Model], closed: Bools
) -> dict[str, Ragged]:
    """Each model's route, searched in parallel."""
    shortest = _shortest(contents, query, closed)
    query = open_directions(query, closed)
    slowest_first = list(models.values())[::-1]  # By default, they are listed from the simplest.
    routes = map_chunks(
        lambda index, _: routes_by(slowest_first[index], query, shortest, closed), len(models), 1
    )
    return dict(zip(models, routes[::-1], strict=True))


def _shortest(contents: Contents, query: Queries, closed: Bools) -> Ragged:
    """The shortest path, or the reason why there is none."""
    shortest = registry.load(contents, "shortest")
    route = shortest.routes(open_directions(query, closed), closed)
    if len(route.values):
        return route
    if closed.any() and len(shortest.routes(query).values):
        raise NoRouteError("The closures cut the origin off from the destination; reopen a road.")
    raise NoRouteError(
        "No way leads from the origin to the destination, as one of them is on an island or behind"
        " a one-way street; move it to another road."
    )


def _readout(contents: Contents, routes: dict[str, Ragged], driven: Ragged) -> Readout:
    readout = {}
    for name, route in routes.items():
        each = overlap(route.take(np.zeros(driven.rows, int)), driven, contents.network.length_m)
        readout[name] = float(each.precision.mean()), float(each.recall.mean())
    return readout


def _own_line(
    contents: Contents, routes: dict[str, Ragged], line: Sequence[Place], closed: Bools
) -> tuple[Reference, Readout]:
    from ..matching.lines import match_line

    driven = Ragged.from_rows(
        [match_line(contents.network, road_index(contents), np.array(line, float))]
    )
    if closed[driven.values].any():
        raise InputError("Your line uses a closed road; draw it around, or reopen the road.")
    lines = as_lines(route_lines(contents.network, driven))
    reference = Reference("line", "Against your line, matched to the roads.", lines, 1)
    return reference, _readout(contents, routes, driven)


def _nearby(
    contents: Contents, query: Queries, routes: dict[str, Ragged], found: Stretches, radius_m: float
) -> tuple[Reference, Readout]:
    near = f"within {radius_m:.0f} m of the origin and then of the destination"
    if trips := found.roads.rows:
        lines = as_lines(route_lines(contents.network, *found.first(_MOST_LINES)))
        which = (
            "the one held-out trip that passes"
            if trips == 1
            else f"{trips:,} held-out trips that pass"
        )
        description = f"{'Against' if trips == 1 else 'Mean over'} {which} {near}."
        reference = Reference("nearby", description, lines, trips, radius_m)
        return reference, _readout(contents, routes, found.roads)

    test, nobody = scored_trips(contents, "test"), f"No held-out trip passes {near}"
    groups = contents.once("test lengths", lambda: by_length(test.length_m(contents.network)))
    group = by_length(RouteFigures(contents, query, next(iter(routes.values()))).length_m)[0]
    alike = np.flatnonzero(groups == group)
    readout = {
        name: tuple(
            scores(contents, name).test[each].to_numpy()[alike].mean()
            for each in ("precision", "recall")
        )
        for name in routes
        if len(alike) and is_scored(contents, name)
    }
    if not readout:
        return Reference("none", f"{nobody}, so these routes cannot be scored."), {}
    description = (
        f"{nobody}. These are not this route's scores, but each model's mean on the"
        f" {len(alike):,} test trips of {group}."
    )
    return Reference("typical", description, [], len(alike)), readout


def _prediction(
    contents: Contents,
    query: Queries,
    departure: np.datetime64,
    routes: dict[str, Ragged],
    closed: Bools,
    reference: Reference,
    readout: Readout,
    spread: bool,
    notes: list[str],
) -> Prediction:
    ends, driver = query.ends, query.driver[0]
    notes = notes + driver_notes(contents, query.driver)
    notes += departure_notes(contents, np.array([departure]))
    notes += [
        f"{registry.title(name)} did not arrive; its route ends at its nearest approach."
        for name, route in routes.items()
        if route.lasts[0] not in ends.destinations
    ]
    open_query = open_directions(query, closed)
    described = _routes(contents, open_query, routes, closed, readout)
    others = alternatives(contents, open_query, closed) if spread else []
    return Prediction(
        origin=place_on(contents, ends.origins, ends.start_m),
        destination=place_on(contents, ends.destinations, ends.end_m),
        at=format_departure(departure),
        driver=driver or None,
        routes=described,
        reference=reference,
        notes=notes,
        road_use=road_use(contents, query, closed) if spread else [],
        alternatives=others,
    )


def _routes(
    contents: Contents, query: Queries, routes: dict[str, Ragged], closed: Bools, readout: Readout
) -> list[PredictedRoute]:
    asked = query.take(np.zeros(len(routes), int))
    answered = RouteFigures(contents, asked, Ragged.concatenate(list(routes.values())))
    lines, described = as_lines(answered.lines), []
    for row, (name, route) in enumerate(routes.items()):
        model, (low_s, high_s) = registry.load(contents, name), answered.range_s[row].tolist()
        precision, recall = map(float, readout[name]) if name in readout else (None, None)
        described.append(
            PredictedRoute(
                model=name,
                title=registry.title(name),
                line=lines[row],
                roads=route.values.tolist(),
                length_m=float(answered.length_m[row]),
                probability=known(np.exp(model.log_probabilities(query, route, closed)[0])),
                probability_means=model.probability_means,
                travel_time_s=known(answered.time_s[row]),
                travel_time_range_s=(low_s, high_s) if np.isfinite(low_s) else None,
                precision=precision,
                recall=recall,
                evidence=answered.evidence[row],
            )
        )
    return described
