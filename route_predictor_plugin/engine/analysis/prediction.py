"""Answers a click: each model's route, scored against the best reference there is."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import numpy as np
import pandas as pd

from ..core.answers import Place, PredictedRoute, Prediction, Reference, Start
from ..core.arrays import Bools, Ragged
from ..core.clock import hour_stamp
from ..core.errors import InputError, NoRouteError
from ..core.kernels import map_chunks
from ..evaluation.groups import by_length
from ..evaluation.scoring import is_scored, scored_trips, scores, test_trip_names
from ..models import registry
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..roads.search import Ends
from ..routes.overlap import overlap
from ..storage.contents import Contents
from .departure import clock_time, missing_context
from .picking import as_lines, place_on, road_index, road_mask, snap
from .references import HeldOut, Stretches
from .road_use import alternatives, road_use
from .route_figures import Answered, known

_MOST_LINES = 40  #: Held-out trips to draw. All of them count in the scores.
_SAME_PLACE_M = 1.0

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
    ends = Ends(*snap(contents, origin, "origin"), *snap(contents, destination, "destination"))
    xy = [network.point_at(roads[:, 0], along_m[:, 0]) for roads, along_m in (ends[:2], ends[2:])]
    if np.hypot(*(xy[1] - xy[0])[0]) < _SAME_PLACE_M:
        raise NoRouteError("The origin and the destination are the same place; move one of them.")
    at = clock_time(contents, request.at)
    driver = "" if request.driver is None else str(request.driver)
    query = Queries(ends, hour_stamp([np.datetime64(at or "NaT", "s")]), np.array([driver], object))
    routes = _search(contents, query, chosen_models(contents, request.models), closed)
    if line is not None:
        reference, readout = _own_line(contents, routes, line)
    elif closed.any():
        reference, readout = Reference("none", "No trip was driven with these roads closed."), {}
    else:
        reference, readout = _nearby(contents, query, routes, *HeldOut.of(contents).between(*xy))
    return _prediction(contents, query, at, routes, closed, reference, readout, request.spread)


def predict_trip(
    contents: Contents, trip: str, models: Sequence[str] | None, spread: bool
) -> Prediction:
    names = contents.once("test trip names", lambda: test_trip_names(contents))
    if str(trip) not in names:
        raise InputError(f"'{trip}' is not a scored test trip; choose one from the scores layer.")
    row = np.array([names.index(str(trip))])
    driven = scored_trips(contents, "test").take(row)
    query, facts = Queries.of(driven), driven.table.iloc[0]
    routes = {
        name: scores(contents, name).routes.take(row)
        if is_scored(contents, name)
        else registry.load(contents, name).routes(query)
        for name in chosen_models(contents, models)
    }
    lines = as_lines(Answered(contents, query, driven.roads).lines)
    reference = Reference("trip", f"Against held-out test trip {trip}.", lines, 1)
    at = None if pd.isna(facts["departure"]) else facts["departure"].to_pydatetime()
    readout, closed = _readout(contents, routes, driven.roads), road_mask(contents, ())
    return _prediction(contents, query, at, routes, closed, reference, readout, spread)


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


def chosen_models(contents: Contents, names: Sequence[str] | None) -> list[str]:
    if isinstance(names, str):
        names = names.split(",")
    return [name.strip().lower() for name in names] if names else registry.trained(contents)


def _search(
    contents: Contents, query: Queries, names: list[str], closed: Bools
) -> dict[str, Ragged]:
    """The models side by side. Later ones tend to be slower, so they start first."""
    found = {"shortest": _shortest(contents, query, closed)}
    query = query.knowing(found["shortest"])
    others = [name for name in reversed(names) if name not in found]
    models = [registry.load(contents, name) for name in others]
    routes = map_chunks(lambda place, _: models[place].routes(query, closed), len(models), 1)
    found |= zip(others, routes, strict=True)
    return {name: found[name] for name in names}


def _shortest(contents: Contents, query: Queries, closed: Bools) -> Ragged:
    """The shortest path, or the reason why there is none."""
    for what, roads in (("origin", query.ends.origins), ("destination", query.ends.destinations)):
        if closed[roads[roads >= 0]].all():
            raise NoRouteError(f"The {what} lies on a closed road; move it, or reopen the road.")
    shortest = registry.load(contents, "shortest")
    if len((route := shortest.routes(query, closed)).values):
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
    contents: Contents, routes: dict[str, Ragged], line: Sequence[Place]
) -> tuple[Reference, Readout]:
    from ..matching.lines import match_line

    driven = Ragged.from_rows(
        [match_line(contents.network, road_index(contents), np.array(line, float))]
    )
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
    group = by_length(Answered(contents, query, next(iter(routes.values()))).length_m)[0]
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
    at: datetime | None,
    routes: dict[str, Ragged],
    closed: Bools,
    reference: Reference,
    readout: Readout,
    spread: bool,
) -> Prediction:
    ends, driver = query.ends, query.driver[0]
    notes = missing_context(contents, query.stamp[0], driver)
    notes += [
        f"{registry.title(name)} did not arrive; its route ends at its nearest approach."
        for name, route in routes.items()
        if route.lasts[0] not in ends.destinations
    ]
    can_spread = spread and "choice" in registry.trained(contents)
    if spread and not can_spread:
        notes.append("Where drivers go needs the route-choice model; train it first.")
    described = _routes(contents, query, routes, closed, readout)
    # Before the road use, which goes on to the spread without the closures.
    others = alternatives(contents, query, closed) if can_spread else []
    return Prediction(
        origin=place_on(contents, ends.origins, ends.start_m),
        destination=place_on(contents, ends.destinations, ends.end_m),
        at=at.isoformat() if at else None,
        driver=driver or None,
        routes=described,
        reference=reference,
        notes=notes,
        road_use=road_use(contents, query, closed) if can_spread else [],
        alternatives=others,
    )


def _routes(
    contents: Contents, query: Queries, routes: dict[str, Ragged], closed: Bools, readout: Readout
) -> list[PredictedRoute]:
    asked = query.take(np.zeros(len(routes), int))
    answered = Answered(contents, asked, Ragged.concatenate(list(routes.values())))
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
