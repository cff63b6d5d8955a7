"""Answers a click: each model's route between two places, with its figures."""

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
from ..evaluation.scoring import is_scored, scored_trips, scores, test_trip_names
from ..models import registry
from ..models.base import Model, Queries
from ..roads.drawing import route_lines
from ..roads.search import Ends
from ..storage.contents import Contents
from .closures import move_off_closed, open_directions
from .departure import departure_notes, driver_notes, format_departure, read_at, read_driver
from .held_out import HeldOut
from .picking import REACH_M, as_lines, as_place, end_points, is_same_place, snap
from .references import Comparison, compare_with_line, compare_with_nearby, compare_with_trip
from .road_lists import describe_roads, road_mask
from .road_use import alternatives, road_use
from .route_figures import RouteFigures, finite_or_none
from .routing import load_models, routes_by

_MOST_ONWARD_LINES = 200


@dataclass(frozen=True)
class ClickRequest:
    """The options of `Study.predict`."""

    at: str | datetime | None = None
    driver: str | None = None
    models: Sequence[str] | None = None
    closed: Sequence[int] = ()
    line: Sequence[Place] | None = None
    with_road_use: bool = False


@dataclass(frozen=True)
class _Click:
    """A request that has been checked and snapped to the roads."""

    query: Queries  #: One query, whose ends have moved off closed streets.
    departure: np.datetime64
    closed: Bools
    with_road_use: bool
    closure_notes: Sequence[str] = ()

    @property
    def open_query(self) -> Queries:
        return open_directions(self.query, self.closed)


def start(contents: Contents, place: Place) -> Start:
    network = contents.network
    roads, along_m = snap(contents, place, "origin")
    xy = network.point_at(roads[:, 0], along_m[:, 0])
    onward = HeldOut.of(contents).onward(xy).first(_MOST_ONWARD_LINES)
    return Start(as_place(network, xy), as_lines(route_lines(network, *onward)))


def predict(
    contents: Contents, origin: Place, destination: Place, request: ClickRequest
) -> Prediction:
    closed = road_mask(contents.network, request.closed)
    models = load_models(contents, request.models)
    departure, driver = read_at(contents, request.at), read_driver(contents, request.driver)
    ends = Ends(*snap(contents, origin, "origin"), *snap(contents, destination, "destination"))
    if is_same_place(contents.network, ends).item():
        raise NoRouteError("The origin and the destination are the same place; move one of them.")
    ends, closure_notes = _apply_closures(contents, ends, closed)
    query = Queries(ends, hour_stamp([departure]), np.array([driver], object))
    click = _Click(query, departure, closed, request.with_road_use, closure_notes)

    routes = _search(contents, click, models)
    if request.line is not None:
        comparison = compare_with_line(contents, routes, request.line, closed)
    elif closed.any():
        comparison = Comparison(
            Reference("none", "No trip was driven with these roads closed."), {}
        )
    else:
        comparison = compare_with_nearby(contents, routes, query)
    return _prediction(contents, click, routes, comparison)


def predict_trip(
    contents: Contents, trip: str, models: Sequence[str] | None, *, with_road_use: bool
) -> Prediction:
    names = contents.once("test trip names", lambda: test_trip_names(contents))
    if str(trip) not in names:
        raise InputError(f"'{trip}' is not a scored test trip; choose one from the scores layer.")
    row = np.array([names.index(str(trip))])
    driven = scored_trips(contents, "test").take(row)
    query, departure = Queries.of(driven), driven.table["departure"].to_numpy()[0]
    routes = {}
    for name, model in load_models(contents, models).items():
        if is_scored(contents, name):  # Show the very route that the scorecard counted.
            routes[name] = scores(contents, name).routes.take(row)
        else:
            routes[name] = model.routes(query)
    click = _Click(query, departure, road_mask(contents.network, ()), with_road_use)
    return _prediction(contents, click, routes, compare_with_trip(contents, routes, driven, trip))


def warm(contents: Contents) -> None:
    """Load all that a click needs, by answering one from the longest road to a road after it."""
    network = contents.network
    has_exit = np.diff(network.turns.offsets) > 0
    road = np.argmax(np.where(has_exit, network.length_m, 0), keepdims=True)
    origin = as_place(network, network.point_at(road, 0.2 * network.length_m[road]))
    start(contents, origin)
    if not has_exit.any():
        return
    following = network.turns.target[network.turns.offsets[road]]
    destination = as_place(network, network.point_at(following, network.length_m[following] / 2))
    request = ClickRequest(with_road_use="choice" in registry.trained(contents))
    # Where roads overlap, the places may snap to other roads, with no way between them.
    with suppress(NoRouteError):
        predict(contents, origin, destination, request)


def _apply_closures(contents: Contents, ends: Ends, closed: Bools) -> tuple[Ends, list[str]]:
    """The ends, moved off closed roads, and notes on what was closed and moved."""
    if not closed.any():
        return ends, []
    network, moved = contents.network, move_off_closed(contents, ends, closed)
    if moved.is_blocked.item():
        raise NoRouteError(
            f"One end lies on a closed road, with no usable road within {REACH_M:.0f} m; move it,"
            " or reopen a road."
        )
    if is_same_place(network, moved.ends).item():
        raise NoRouteError(
            "The nearest open road puts the origin and the destination in the same place; move"
            " one of them, or reopen a road."
        )
    notes = [f"Closed {describe_roads(network, closed)}."]
    for name, has_moved, old_xy, new_xy in zip(
        ("origin", "destination"),
        (moved.origin_moved.item(), moved.destination_moved.item()),
        end_points(network, ends),
        end_points(network, moved.ends),
        strict=True,
    ):
        if has_moved:
            notes.append(
                f"The {name} is on a closed road, so it moved"
                f" {np.linalg.norm(new_xy - old_xy):.0f} m to the nearest open one."
            )
    return moved.ends, notes


def _search(contents: Contents, click: _Click, models: dict[str, Model]) -> dict[str, Ragged]:
    """Each model's route, searched in parallel."""
    shortest, query = _shortest(contents, click), click.open_query
    slowest_first = list(models.values())[::-1]  # By default, they are listed from the simplest.

    def search(index: int, _stop: int) -> Ragged:
        return routes_by(slowest_first[index], query, shortest, click.closed)

    return dict(zip(models, reversed(map_chunks(search, len(models), 1)), strict=True))


def _shortest(contents: Contents, click: _Click) -> Ragged:
    """The shortest path. If there is none, raise an error that says why."""
    model = registry.load(contents, "shortest")
    route = model.routes(click.open_query, click.closed)
    if len(route.values):
        return route
    if click.closed.any() and len(model.routes(click.query).values):
        raise NoRouteError("The closures cut the origin off from the destination; reopen a road.")
    raise NoRouteError(
        "No way leads from the origin to the destination, as one of them is on an island or behind"
        " a one-way street; move it to another road."
    )


def _prediction(
    contents: Contents, click: _Click, routes: dict[str, Ragged], comparison: Comparison
) -> Prediction:
    network, query, closed = contents.network, click.query, click.closed
    notes = [
        *click.closure_notes,
        *driver_notes(contents, query.driver, (registry.load(contents, name) for name in routes)),
        *departure_notes(contents, np.array([click.departure])),
    ]
    notes += [
        f"{registry.title(name)} did not arrive; its route ends where it came nearest."
        for name, route in routes.items()
        if route.lasts.item() not in query.ends.destinations
    ]
    other_routes, used_roads = [], []
    if click.with_road_use:
        other_routes = alternatives(contents, click.open_query, closed, routes.get("choice"))
        used_roads = road_use(contents, query, closed)
    origin_xy, destination_xy = end_points(network, query.ends)
    return Prediction(
        origin=as_place(network, origin_xy),
        destination=as_place(network, destination_xy),
        at=format_departure(click.departure),
        driver=query.driver.item() or None,
        routes=_predicted_routes(contents, click, routes, comparison),
        reference=comparison.reference,
        notes=notes,
        road_use=used_roads,
        alternatives=other_routes,
    )


def _predicted_routes(
    contents: Contents, click: _Click, routes: dict[str, Ragged], comparison: Comparison
) -> list[PredictedRoute]:
    query = click.open_query
    figures = RouteFigures.of_one_query(contents, query, Ragged.concatenate(list(routes.values())))
    lines, described = as_lines(figures.lines), []
    for row, (name, route) in enumerate(routes.items()):
        model = registry.load(contents, name)
        probability = np.exp(model.log_probabilities(query, route, click.closed).item())
        low_s, high_s = figures.range_s[row].tolist()
        precision, recall = comparison.scores.get(name, (None, None))
        described.append(
            PredictedRoute(
                model=name,
                title=registry.title(name),
                line=lines[row],
                roads=route.values.tolist(),
                length_m=float(figures.length_m[row]),
                probability=finite_or_none(probability),
                probability_means=model.probability_means,
                travel_time_s=finite_or_none(figures.time_s[row]),
                travel_time_range_s=(low_s, high_s) if np.isfinite(low_s) else None,
                precision=precision,
                recall=recall,
                evidence=figures.evidence[row],
            )
        )
    return described
