"""The candidate states at one fix: on a nearby road, unmoved, or off the network."""

import math
from typing import Any

from ..core.arrays import Array
from ..core.kernels import kernel
from ..roads.snapping import places_near
from .graph import Graph
from .hmm import Hmm, distance_m, emission, progress_m
from .workspace import NEW_ROUTE, OFF_ROAD, STAYED, Search


@kernel(_nrt=False)
def add_roads_nearby(
    graph: Graph, hmm: Hmm, search: Search, previous: int, restart_cost: float
) -> None:
    """Add a candidate for each direction of each nearby road.

    Each starts with the cost of a new route from the state `previous`. The search may lower it.
    """
    step = search.step[0]
    step.search += 1
    step.candidates, step.best = 0, math.inf
    for each in range(places_near(graph.grid, step.x, step.y, hmm.radius_m, search.places)):
        place = search.places[each]
        fit_cost, length_m = emission(hmm, place.distance_m), graph.roads[place.road].length_m
        number, along_m = place.road, min(place.along_m, length_m)
        for _ in range(2 if graph.roads[number].opposite >= 0 else 1):
            if _is_needed(graph, graph.roads[number], along_m, length_m, step):
                mark, candidate = search.marks[number], search.candidates[step.candidates]
                candidate.next = mark.candidate if mark.search == step.search else -1
                mark.search, mark.cost, mark.candidate = step.search, math.inf, step.candidates
                step.candidates += 1
                candidate.road, candidate.along_m = number, along_m
                candidate.x, candidate.y, candidate.distance_m = place.x, place.y, place.distance_m
                candidate.is_outlier = False
                candidate.previous, candidate.label = previous, NEW_ROUTE
                candidate.cost = restart_cost + (1 + step.weight) / 2 * fit_cost
                candidate.arrival = step.weight * fit_cost
                candidate.arrival -= step.per_m * progress_m(step, place.x, place.y)
                step.best = min(step.best, candidate.cost)
            number, along_m = graph.roads[number].opposite, length_m - along_m


@kernel(_nrt=False, forceinline=True)
def _is_needed(graph: Graph, road: Any, along_m: float, length_m: float, step: Any) -> bool:
    """Whether to make a candidate here. At a road's ends, another road's candidate may serve.

    The end of a road is needed if some onward road leads away from the fix, or if none leads on.
    """
    if along_m <= 0:
        return not road.has_way_in  # Otherwise the end of the previous road is the same point.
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
def add_standing(hmm: Hmm, search: Search, states: Array) -> None:
    """Add a candidate that stays at each previous state, taking the fix for noise or an outlier."""
    step = search.step[0]
    for each in range(step.first_state, step.last_state):
        away_m = distance_m(step, states[each].x, states[each].y)
        if states[each].road < 0 or (states[each].is_outlier and away_m > hmm.radius_m):
            continue
        search.candidates[step.candidates] = states[each]
        candidate = search.candidates[step.candidates]
        step.candidates += 1
        candidate.previous, candidate.label = each, STAYED
        candidate.distance_m, candidate.is_outlier = away_m, away_m > hmm.radius_m
        candidate.cost += (
            hmm.outlier if candidate.is_outlier else step.weight * emission(hmm, away_m)
        )


@kernel(_nrt=False)
def charge_for_drift(hmm: Hmm, search: Search, states: Array) -> None:
    """Add the cost of the change in GPS error since the previous fix.

    Errors change slowly, so a road that the fixes run beside is likelier than one that they cross.
    """
    step = search.step[0]
    step.best = math.inf
    for each in range(step.candidates):
        candidate = search.candidates[each]
        if candidate.label != NEW_ROUTE and not candidate.is_outlier:
            before, drift_m = states[candidate.previous], candidate.distance_m
            if not before.is_outlier:
                east_m = step.x - step.moved_m * step.dx - before.x
                north_m = step.y - step.moved_m * step.dy - before.y
                shared = east_m * (step.x - candidate.x) + north_m * (step.y - candidate.y)
                drift_m -= shared / (candidate.distance_m + 1e-6)
            candidate.cost += step.drift * emission(hmm, drift_m)
        step.best = min(step.best, candidate.cost)


@kernel(_nrt=False)
def add_off_road(hmm: Hmm, search: Search, previous: int, cost: float) -> None:
    step = search.step[0]
    candidate = search.candidates[step.candidates]
    step.candidates += 1
    candidate.road, candidate.previous, candidate.label = OFF_ROAD, previous, STAYED
    candidate.cost = cost + (1 + step.weight) / 2 * hmm.off_road
