"""Answers a click: each model's route from one place to another, with its figures."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

import numpy as np

from ..core.answers import Place, PredictedRoute, Prediction, Reference, RouteBefore, Start
from ..core.errors import InputError, NoRouteError
from ..core.kernels import map_chunks
from ..evaluation.expected import Expected, expected_scores
from ..evaluation.scoring import best_model, is_scored, scored_trips, scores, test_trip_names
from ..models import registry
from ..models.base import Model, Queries
from ..roads.drawing import route_lines
from ..storage.contents import Contents
from .changes.scenario import apply_changes
from .departure import departure_notes, driver_notes, format_departure, read_at, read_driver
from .held_out import HeldOut
from .legs import Itinerary, Leg
from .picking import as_lines, as_place, end_points, snap
from .references import compare_with_line, compare_with_nearby, compare_with_trip, without_reference
from .road_use import alternatives, road_use
from .route_figures import ItineraryFigures, arrives, finite_or_none
from .routing import evidence_notes, load_models
from .stops import read_stops
from .trip_plan import TripPlan, plan_trip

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
    via: Any = None
    scenario: Any = None


class _Found(NamedTuple):
    """One model's answer."""

    itinerary: Itinerary
    log_probability: float


def start(contents: Contents, place: Place) -> Start:
    network = contents.network
    roads, along_m = snap(contents, place, "the origin")
    xy = network.point_at(roads[:, 0], along_m[:, 0])
    onward = HeldOut.of(contents).onward(xy).first(_MOST_ONWARD_LINES)
    return Start(as_place(network, xy), as_lines(route_lines(network, *onward)))


def predict(
    contents: Contents, origin: Place, destination: Place, request: ClickRequest
) -> Prediction:
    scenario = apply_changes(contents, request.scenario, request.closed)
    models, cannot_follow = scenario.models(request.models)
    departure, driver = read_at(contents, request.at), read_driver(contents, request.driver)
    places = [origin, *read_stops(request.via), destination]
    plan = plan_trip(scenario, places, departure, driver)

    found = _search(plan, models)
    routes = {name: each.itinerary.whole for name, each in found.items()}
    if request.line is not None:
        reference = compare_with_line(scenario, routes, request.line)
    elif not scenario.is_unchanged:
        changes = "roads closed" if scenario.only_closes else "changes"
        reference = without_reference(f"No trip was driven with these {changes}.")
    elif plan.has_stops:
        reference = without_reference("Nearby trips are not compared with a route that has stops.")
    else:
        reference = compare_with_nearby(contents, routes, plan.stages)
    answer = _prediction(plan, found, reference, with_road_use=request.with_road_use)
    notes = [*answer.notes, *cannot_follow.values()]
    return replace(answer, notes=notes, cannot_follow=cannot_follow)


def predict_trip(
    contents: Contents, trip: str, models: Sequence[str] | None, *, with_road_use: bool
) -> Prediction:
    names = contents.once("test trip names", lambda: test_trip_names(contents))
    if str(trip) not in names:
        raise InputError(f"'{trip}' is not a scored test trip; choose one from the scores layer.")
    row = np.array([names.index(str(trip))])
    driven = scored_trips(contents, "test").take(row)
    query, departure = Queries.of(driven), driven.table["departure"].to_numpy()[0]
    unchanged = apply_changes(contents)
    closed = unchanged.closed
    plan = TripPlan(unchanged, query, query, departure, [Leg(query, closed)])
    routes, found = {}, {}
    for name, model in load_models(contents, models).items():
        if is_scored(contents, name):  # Show the very route that the scorecard counted.
            routes[name] = scores(contents, name).routes.take(row)
        else:
            routes[name] = model.routes(query)
        if not len(routes[name].values):
            raise NoRouteError(f"No way leads between the ends of trip {trip}; choose another.")
        log_probability = model.log_probabilities(query, routes[name], closed).item()
        found[name] = _Found(Itinerary(plan.legs, [routes[name]]), log_probability)
    reference = compare_with_trip(contents, routes, driven, trip)
    return _prediction(plan, found, reference, with_road_use=with_road_use)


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


def _search(plan: TripPlan, models: dict[str, Model]) -> dict[str, _Found]:
    """Each model's route, searched in parallel."""
    # The default order ends with the slowest models, and those should start first.
    slowest_first = [(model, plan.legs_for(name)) for name, model in reversed(models.items())]
    found = map_chunks(lambda index, _: _route_legs(*slowest_first[index]), len(models), 1)
    return dict(zip(models, reversed(found), strict=True))


def _route_legs(model: Model, legs: Sequence[Leg]) -> _Found:
    """Route each leg in turn, stopping after one whose route does not arrive."""
    routes, log_probability = [], 0.0
    for leg in legs:
        route, of_leg = model.routes_and_log_probabilities(*leg)
        routes.append(route)
        log_probability += of_leg.item()
        if not arrives(leg.query, route).item():
            break
    return _Found(Itinerary(legs[: len(routes)], routes), log_probability)


def _prediction(
    plan: TripPlan, found: dict[str, _Found], reference: Reference, *, with_road_use: bool
) -> Prediction:
    scenario, contents, stages = plan.scenario, plan.scenario.contents, plan.stages
    notes = [
        *evidence_notes(contents),
        *scenario.notes,
        *plan.moved_notes,
        *driver_notes(contents, stages.driver, (registry.load(contents, name) for name in found)),
        *departure_notes(contents, np.array([plan.departure])),
    ]
    notes += [
        f"{registry.title(name)} did not arrive; its route ends where it came nearest."
        for name, (itinerary, _) in found.items()
        if not arrives(itinerary.legs[-1].query, itinerary.routes[-1]).item()
    ]
    if not plan.before.legs:
        notes.append("Without the changes, no way leads there.")
    routes = _predicted_routes(plan, found, reference)
    other_routes, used_roads = [], []
    if with_road_use:
        other_routes = alternatives(plan)
        used_roads = road_use(plan)
    start_xy, end_xy = end_points(scenario.network, stages.ends)
    origin, *via, destination = (
        as_place(contents.network, xy[None]) for xy in (start_xy[0], *end_xy)
    )
    return Prediction(
        origin=origin,
        destination=destination,
        at=format_departure(plan.departure),
        driver=stages.driver[0] or None,
        routes=routes,
        reference=reference,
        notes=notes,
        road_use=used_roads,
        alternatives=other_routes,
        via=via,
        best=best_model(contents, found),
    )


def _predicted_routes(
    plan: TripPlan, found: dict[str, _Found], reference: Reference
) -> list[PredictedRoute]:
    contents, before = plan.scenario.contents, _routes_before(plan, found)
    itineraries = {name: each.itinerary for name, each in found.items()}
    figures = ItineraryFigures(plan.scenario, list(itineraries.values()))
    lines, evidence, expected = figures.lines(), figures.evidence(), _expected(plan, itineraries)
    described = []
    for row, (name, (itinerary, log_probability)) in enumerate(found.items()):
        low_s, high_s = figures.range_s[row].tolist()
        precision, recall = (expected if reference.kind == "expected" else reference.scores)[name]
        described.append(
            PredictedRoute(
                model=name,
                title=registry.title(name),
                line=lines[row],
                roads=itinerary.whole.values.tolist(),
                length_m=float(figures.length_m[row]),
                probability=finite_or_none(np.exp(log_probability)),
                probability_means=registry.load(contents, name).probability_means,
                travel_time_s=finite_or_none(figures.time_s[row]),
                travel_time_range_s=(low_s, high_s) if np.isfinite(low_s) else None,
                precision=precision,
                recall=recall,
                expected_precision=expected[name].precision,
                expected_recall=expected[name].recall,
                evidence=evidence[row],
                before=before.get(name),
            )
        )
    return described


def _routes_before(plan: TripPlan, names: Iterable[str]) -> dict[str, RouteBefore]:
    """Each model's route between the same places without the changes, if there are any."""
    before = plan.before
    if before is plan or not before.legs:
        return {}
    found = _search(before, {name: before.scenario.model(name) for name in names})
    itineraries = [each.itinerary for each in found.values()]
    figures = ItineraryFigures(before.scenario, itineraries)
    roads = [each.whole.values.tolist() for each in itineraries]
    times_s = map(finite_or_none, figures.time_s)
    described = map(RouteBefore, figures.lines(), roads, figures.length_m.tolist(), times_s)
    return dict(zip(found, described, strict=True))


def _expected(plan: TripPlan, itineraries: dict[str, Itinerary]) -> dict[str, Expected]:
    """Each model's expected precision and recall, as means over the legs, weighted by length.

    Precision is weighted by the length of the model's own route. Recall is weighted by the length
    of route choice's route, as an estimate of the real trip's.
    """
    length_m, choice = plan.scenario.network.length_m, plan.scenario.road_use_model()
    trip_m = [length_m[choice.routes(*leg).values].sum() for leg in plan.legs]
    # Models × legs. A leg that a greedy search never reached keeps its zeros.
    precision, recall, route_m = np.zeros((3, len(itineraries), len(plan.legs)))
    for index, leg in enumerate(plan.legs):
        routes = {
            name: each.routes[index] for name, each in itineraries.items() if index < len(each.legs)
        }
        expected = expected_scores(plan.scenario.contents, *leg, routes, choice)
        for row, name in enumerate(itineraries):
            if name in routes:
                precision[row, index], recall[row, index] = expected[name]
                route_m[row, index] = length_m[routes[name].values].sum()
    mean_precision = np.average(precision, axis=1, weights=route_m).tolist()
    mean_recall = np.average(recall, axis=1, weights=trip_m).tolist()
    return dict(zip(itineraries, map(Expected, mean_precision, mean_recall), strict=True))
