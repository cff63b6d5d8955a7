"""Snaps a click's places to the open roads, and checks that a way leads through them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..core.answers import Place
from ..core.arrays import Bools
from ..core.clock import hour_stamp
from ..core.errors import NoRouteError
from ..models.base import Queries
from ..roads.search import Ends
from .changes.ends import open_directions
from .changes.scenario import Scenario
from .legs import Leg, plan_legs
from .picking import REACH_M, end_points, is_same_place, snap

#: These models choose the direction at each stop by their own costs, so that their routes stay
#: the shortest and the quickest. For the other models, route choice's costs choose it.
_SELF_GUIDED = ("shortest", "quickest")


@dataclass(frozen=True)
class TripPlan:
    scenario: Scenario
    asked: Queries  #: A query from each place to the next, on the study's own roads.
    stages: Queries  #: The same on the scenario's roads, with the places off closed streets.
    departure: np.datetime64
    #: With the direction at each stop chosen by route choice's costs. Empty if there is no way.
    legs: Sequence[Leg]
    moved_notes: Sequence[str] = ()

    @property
    def has_stops(self) -> bool:
        return len(self.stages) > 1

    def legs_for(self, model: str) -> Sequence[Leg]:
        if self.has_stops and model in _SELF_GUIDED:
            return plan_legs(self.scenario.model(model), self.stages, self.scenario.closed)
        return self.legs

    @cached_property
    def before(self) -> "TripPlan":
        """The trip through the places as they were given, without the scenario's changes."""
        if self.scenario.is_unchanged:
            return self
        before = self.scenario.before
        stages = replace(self.asked, ends=before.move_ends(self.asked.ends).ends)
        return TripPlan(before, self.asked, stages, self.departure, _likeliest_legs(before, stages))


def plan_trip(
    scenario: Scenario, places: Sequence[Place], departure: np.datetime64, driver: str
) -> TripPlan:
    """`places` are the origin, the stops and the destination."""
    contents, count = scenario.contents, len(places) - 1
    names = ["the origin", *(f"stop {number}" for number in range(1, count)), "the destination"]
    snapped = [snap(contents, place, name) for place, name in zip(places, names, strict=True)]
    roads, along_m = map(np.concatenate, zip(*snapped, strict=True))
    ends = Ends(roads[:-1], along_m[:-1], roads[1:], along_m[1:])
    if pair := _first_pair(names, is_same_place(contents.network, ends)):
        raise NoRouteError(
            f"{pair[0].capitalize()} and {pair[1]} are the same place; move one of them."
        )
    asked = Queries(ends, hour_stamp([departure] * count), np.full(count, driver, object))
    ends, notes = _move_ends(scenario, ends, names)
    stages = replace(asked, ends=ends)
    plan = TripPlan(scenario, asked, stages, departure, _likeliest_legs(scenario, stages), notes)
    if not plan.legs:
        raise _no_way(plan, names)
    return plan


def _likeliest_legs(scenario: Scenario, stages: Queries) -> list[Leg]:
    """Plan the legs by route choice's costs.

    With no stops, planning only checks that a way exists, which the shortest path does fastest.
    """
    guide = scenario.road_use_model() if len(stages) > 1 else scenario.model("shortest")
    return plan_legs(guide, stages, scenario.closed)


def _first_pair(names: Sequence[str], is_marked: Bools) -> Sequence[str]:
    """The names of the start and end of the first stage that is marked; empty if none is."""
    stage = int(is_marked.argmax())
    return names[stage : stage + 2] if is_marked.any() else []


def _move_ends(scenario: Scenario, ends: Ends, names: Sequence[str]) -> tuple[Ends, list[str]]:
    """The ends on the scenario's open roads, and a note for each that moved."""
    if scenario.is_unchanged:
        return ends, []
    network, moved = scenario.network, scenario.move_ends(ends)
    if pair := _first_pair(names, moved.is_blocked):
        raise NoRouteError(
            f"Either {pair[0]} or {pair[1]} lies on a closed road, with no usable road within"
            f" {REACH_M:.0f} m; move it, or reopen a road."
        )
    if pair := _first_pair(names, is_same_place(network, moved.ends)):
        raise NoRouteError(
            f"The nearest open road puts {pair[0]} and {pair[1]} in the same place; move one of"
            " them, or reopen a road."
        )
    starts_m, ends_m = np.linalg.norm(
        np.subtract(end_points(network, moved.ends), end_points(scenario.contents.network, ends)),
        axis=2,
    )
    has_moved = moved.origin_moved[0], *moved.destination_moved
    notes = [
        f"{name.capitalize()} is on a closed road, so it moved {moved_m:.0f} m to the nearest open"
        " one."
        for name, is_moved, moved_m in zip(names, has_moved, (starts_m[0], *ends_m), strict=True)
        if is_moved
    ]
    return moved.ends, notes


def _no_way(plan: TripPlan, names: Sequence[str]) -> NoRouteError:
    scenario, stages = plan.scenario, plan.stages
    shortest, closed = scenario.model("shortest"), scenario.closed
    has_no_way = shortest.routes(open_directions(stages, closed), closed).lengths == 0
    start, end = _first_pair(names, has_no_way) or (names[0], "the destination by these stops")
    if plan.before.legs:
        if scenario.only_closes:
            return NoRouteError(f"The closures cut {start} off from {end}; reopen a road.")
        return NoRouteError(f"The changes cut {start} off from {end}; undo one of them.")
    return NoRouteError(
        f"No way leads from {start} to {end}, as one of them is on an island or behind a one-way"
        " street; move it to another road."
    )
