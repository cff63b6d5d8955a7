"""Transitions: one multi-source A* search, from all the previous states to all the candidates.

That works because a transition's cost adds up along its route: each metre driven costs `per_m`,
and each metre of progress in the direction that the fixes moved earns the same back.
"""

import math

from ..core.arrays import Array
from ..core.kernels import kernel
from ..roads.heap import pop, push
from .graph import MID_STREET_U_TURN_COST, Graph
from .hmm import Hmm, distance_m, progress_m
from .workspace import Search

#: Routes consist of whole roads, so a U-turn in mid-street adds the rest of the road, undriven.
#: It is allowed only where that rest is shorter than this.
_MOST_UNDRIVEN_M = 400.0


@kernel(_nrt=False)
def connect(graph: Graph, hmm: Hmm, search: Search, states: Array) -> None:
    """Lower each candidate's cost to that of its best route, by A* towards the fix."""
    step = search.step[0]
    step.labels = step.queued = 0
    _set_stop(search)
    for each in range(step.first_state, step.last_state):
        state = states[each]
        if state.road < 0:
            continue
        road = graph.roads[state.road]
        away_m = distance_m(step, state.x, state.y)
        left_m = hmm.stretch * away_m + 4 * hmm.noise_m
        if state.is_outlier:  # After an outlier the direction is unknown: allow only a direct way.
            cost = state.cost - step.per_m * away_m
        else:
            cost = state.cost + step.per_m * progress_m(step, state.x, state.y)
            left_m += hmm.stretch * hmm.usual_speed_mps * step.took_s
        here = _drive(graph, search, state.road, state.along_m, cost, left_m, -1, each)
        back_m, cost = road.length_m - state.along_m, cost + MID_STREET_U_TURN_COST
        if road.opposite >= 0 and back_m < _MOST_UNDRIVEN_M:
            _drive(graph, search, road.opposite, back_m, cost, left_m, here, each)

    while step.queued and search.keys[0] < step.stop:
        parent = int(search.items[0])
        step.queued = pop(search.keys, search.items, step.queued)
        label = search.labels[parent]
        road = graph.roads[label.road]
        if step.labels + road.last_turn - road.first_turn > len(search.labels):
            break
        for each in range(road.first_turn, road.last_turn):
            turn = graph.turns[each]
            mark, cost = search.marks[turn.road], label.cost + turn.cost
            if mark.search != step.search:
                mark.search, mark.candidate = step.search, -1
            elif cost >= mark.cost:
                continue
            mark.cost = cost
            _drive(graph, search, turn.road, 0.0, cost, label.left_m, parent, label.state)


@kernel(_nrt=False, forceinline=True)
def _drive(
    graph: Graph,
    search: Search,
    number: int,
    from_m: float,
    cost: float,
    left_m: float,
    parent: int,
    state: int,
) -> int:
    """Extend a path along a road: relax the candidates on it, and queue its end.

    Returns the number of the new label.
    """
    step, road, mark = search.step[0], graph.roads[number], search.marks[number]
    per_m, made = step.per_m + road.cost_per_m, step.labels
    step.labels += 1
    label = search.labels[made]
    label.road, label.parent, label.state = number, parent, state
    label.cost = cost + per_m * (road.length_m - from_m)
    label.left_m = left_m - (road.length_m - from_m)

    each = mark.candidate if mark.search == step.search else -1
    while each >= 0:
        candidate = search.candidates[each]
        ahead_m = candidate.along_m - from_m
        total = cost + per_m * ahead_m + candidate.arrival
        if 0 <= ahead_m <= left_m and total < candidate.cost:
            candidate.cost, candidate.label, candidate.previous = total, made, state
            step.best = min(step.best, total)
            _set_stop(search)
        each = candidate.next

    key = label.cost + step.per_m * distance_m(step, road.x, road.y)
    if key < step.stop and label.left_m >= 0:
        step.queued = push(search.keys, search.items, step.queued, key, made)
    return made


@kernel(_nrt=False)
def _set_stop(search: Search) -> None:
    """Set the heap key beyond which no path can improve a candidate that is within the beam."""
    step = search.step[0]
    step.stop = -math.inf
    for each in range(step.candidates):
        candidate = search.candidates[each]
        least = candidate.arrival - step.per_m * candidate.distance_m
        step.stop = max(step.stop, min(candidate.cost, step.best + step.beam) - least)
