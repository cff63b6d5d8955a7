"""Where the vehicle may be at one fix: on a road nearby, where it was, or off the network."""

import math
from typing import Any

from ..core.arrays import Array
from ..core.kernels import kernel
from ..roads.snapping import places_near
from .graph import Graph
from .model import Model, distance_m, emission, progress_m
from .workspace import ANEW, OFF_ROAD, UNMOVED, Search


@kernel(_nrt=False)
def add_roads_nearby(
    graph: Graph, model: Model, search: Search, previous: int, anew: float
) -> None:
    """Each starts at the cost of beginning a route `anew`, which bounds the search for a way."""
    step = search.step[0]
    step.search += 1
    step.candidates, step.best = 0, math.inf
    for each in range(places_near(graph.grid, step.x, step.y, model.radius_m, search.places)):
        place = search.places[each]
        misfit, length_m = emission(model, place.distance_m), graph.roads[place.road].length_m
        number, along_m = place.road, min(place.along_m, length_m)
        for _ in range(2 if graph.roads[number].opposite >= 0 else 1):
            if _is_needed(graph, graph.roads[number], along_m, length_m, step):
                mark, candidate = search.marks[number], search.candidates[step.candidates]
                candidate.next = mark.candidate if mark.search == step.search else -1
                mark.search, mark.cost, mark.candidate = step.search, math.inf, step.candidates
                step.candidates += 1
                candidate.road, candidate.along_m = number, along_m
                candidate.x, candidate.y, candidate.distance_m = place.x, place.y, place.distance_m
                candidate.ignores = False
                candidate.previous, candidate.label = previous, ANEW
                candidate.cost = anew + (1 + step.weight) / 2 * misfit
                candidate.arrival = step.weight * misfit
                candidate.arrival -= step.per_m * progress_m(step, place.x, place.y)
                step.best = min(step.best, candidate.cost)
            number, along_m = graph.roads[number].opposite, length_m - along_m


@kernel(_nrt=False, forceinline=True)
def _is_needed(graph: Graph, road: Any, along_m: float, length_m: float, step: Any) -> bool:
    """Whether a route can be at its nearest to the fix here, and no other candidate says so."""
    if along_m <= 0:
        return not road.has_way_in  # The end of the road before stands for the same place.
    if along_m < length_m:
        return True
    ways_on = 0
    for each in range(road.first_turn, road.last_turn):
        if graph.turns[each].road != road.opposite:
            onward = graph.roads[graph.turns[each].road]
            if (step.x - road.x) * onward.dx + (step.y - road.y) * onward.dy <= 1.0:
                return True
            ways_on += 1
    return ways_on == 0


@kernel(_nrt=False)
def add_standing(model: Model, search: Search, states: Array) -> None:
    """Each state may stay where it is, if its fix is noise or an outlier."""
    step = search.step[0]
    for each in range(step.first_state, step.last_state):
        away_m = distance_m(step, states[each].x, states[each].y)
        if states[each].road < 0 or (states[each].ignores and away_m > model.radius_m):
            continue
        search.candidates[step.candidates] = states[each]
        candidate = search.candidates[step.candidates]
        step.candidates += 1
        candidate.previous, candidate.label = each, UNMOVED
        candidate.distance_m, candidate.ignores = away_m, away_m > model.radius_m
        candidate.cost += (
            model.outlier if candidate.ignores else step.weight * emission(model, away_m)
        )


@kernel(_nrt=False)
def charge_for_drift(model: Model, search: Search, states: Array) -> None:
    """Errors change slowly, so a road that the fixes run beside is likelier than one they cross."""
    step = search.step[0]
    step.best = math.inf
    for each in range(step.candidates):
        candidate = search.candidates[each]
        if candidate.label != ANEW and not candidate.ignores:
            before, drift_m = states[candidate.previous], candidate.distance_m
            if not before.ignores:
                east_m = step.x - step.moved_m * step.dx - before.x
                north_m = step.y - step.moved_m * step.dy - before.y
                shared = east_m * (step.x - candidate.x) + north_m * (step.y - candidate.y)
                drift_m -= shared / (candidate.distance_m + 1e-6)
            candidate.cost += step.drift * emission(model, drift_m)
        step.best = min(step.best, candidate.cost)


@kernel(_nrt=False)
def add_off_road(model: Model, search: Search, previous: int, cost: float) -> None:
    step = search.step[0]
    candidate = search.candidates[step.candidates]
    step.candidates += 1
    candidate.road, candidate.previous, candidate.label = OFF_ROAD, previous, UNMOVED
    candidate.cost = cost + (1 + step.weight) / 2 * model.off_road
