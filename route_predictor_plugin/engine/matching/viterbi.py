"""Viterbi decoding with beam pruning: the most probable sequence of states for each trip."""

import math
from typing import Any, NamedTuple

from ..core.arrays import Array, Bools, Floats, Ints
from ..core.kernels import kernel
from .candidates import add_off_road, add_roads_nearby, add_standing, charge_for_drift
from .graph import Graph
from .hmm import Hmm, begin_step, distance_m
from .transitions import connect
from .workspace import MOST_STATES, NEW_ROUTE, OFF_ROAD, History, Search

#: Values of `Paths.position` for a fix that is not on a route. FAR: no road is near. OFF_ROUTE:
#: one is, but no route passes there. TOO_CLOSE: it is within `spacing_m` of the last decoded fix.
FAR, OFF_ROUTE, TOO_CLOSE = -1, -2, -3


class ProjectedFixes(NamedTuple):
    """Trip i is fixes `offsets[i]` up to `offsets[i + 1]`."""

    xy: Floats
    time_s: Floats
    offsets: Ints


class Paths(NamedTuple):
    """The routes, end to end, and each fix's place on them."""

    roads: Ints
    is_first: Bools  #: Marks each route's first road.
    position: Ints  #: For each fix: a position in `roads`, or FAR, OFF_ROUTE or TOO_CLOSE.
    along_m: Floats
    snapped: Floats


@kernel(_nrt=False)
def decode(
    graph: Graph, hmm: Hmm, fixes: ProjectedFixes, search: Search, history: History, paths: Paths
) -> int:
    """Decode all trips, filling `paths.roads` backwards from its end.

    Returns the position at which the routes begin, or −1 if `history` or `paths` is too small.
    """
    step, begin = search.step[0], len(paths.roads)
    for trip in range(len(fixes.offsets) - 2, -1, -1):
        first, last = fixes.offsets[trip], fixes.offsets[trip + 1] - 1
        step.first_state, step.last_state, step.trail, step.took_s = 0, 1, 0, 0.0
        history.states[0].road, history.states[0].cost = OFF_ROAD, 0.0
        for fix in range(first, last + 1):
            x, y, before = fixes.xy[fix, 0], fixes.xy[fix, 1], max(fix - 1, first)
            if fix == first:
                step.x, step.y = x, y
            moved_m, waited_s = distance_m(step, x, y), fixes.time_s[fix] - fixes.time_s[before]
            if math.isnan(waited_s):
                hop_m = math.hypot(x - fixes.xy[before, 0], y - fixes.xy[before, 1])
                waited_s = hop_m / hmm.usual_speed_mps
            step.took_s += waited_s
            if moved_m < hmm.spacing_m and first < fix < last:
                paths.position[fix] = TOO_CLOSE
                continue
            begin_step(hmm, step, x, y, moved_m, max(waited_s, 0.0))
            off, off_cost = _cheapest_off_road(step, history.states, step.leaving)
            off_cost += hmm.off_road_per_m * moved_m
            joining = step.leaving if fix > first else 0.0
            add_roads_nearby(graph, hmm, search, off, off_cost + joining)
            paths.position[fix] = OFF_ROUTE if step.candidates else FAR
            connect(graph, hmm, search, history.states)
            add_standing(hmm, search, history.states)
            charge_for_drift(hmm, search, history.states)
            add_off_road(hmm, search, off, off_cost)
            if not _keep_best(search, history):
                return -1
            step.took_s = 0.0
        final, _ = _cheapest_off_road(step, history.states, 0.0)
        begin = _trace_back(history, final, first, last, paths, begin)
        if begin < 0:
            return -1
    return begin


@kernel(_nrt=False)
def _cheapest_off_road(step: Any, states: Array, leaving: float) -> tuple[int, float]:
    """The state from which it costs least to be off the network next, and that cost."""
    best, least = step.first_state, math.inf
    for each in range(step.first_state, step.last_state):
        cost = states[each].cost + (leaving if states[each].road >= 0 else 0.0)
        if cost < least:
            best, least = each, cost
    return best, least


@kernel(_nrt=False)
def _keep_best(search: Search, history: History) -> bool:
    """Keep the best candidates as states, and always the off-road one. False if history is full."""
    step, states = search.step[0], history.states
    first = last = step.last_state
    if first + MOST_STATES > len(states):
        return False
    for each in range(step.candidates):
        candidate = search.candidates[each]
        if candidate.cost > step.best + step.beam and candidate.road >= 0:
            continue
        if last - first < MOST_STATES:
            states[last] = candidate
            last += 1
            continue
        worst = first
        for other in range(first + 1, last):
            if states[other].cost > states[worst].cost:
                worst = other
        if candidate.cost < states[worst].cost or candidate.road < 0:
            states[worst] = candidate
    for each in range(first, last):
        if step.trail + step.labels + 1 > len(history.trail):
            return False
        state = states[each]
        state.first, label = step.trail, state.label
        if label == NEW_ROUTE:
            history.trail[step.trail] = state.road
            step.trail += 1
        while label >= 0 and search.labels[label].parent >= 0:
            history.trail[step.trail] = search.labels[label].road
            step.trail += 1
            label = search.labels[label].parent
        state.last = step.trail
    step.first_state, step.last_state = first, last
    return True


@kernel(_nrt=False)
def _trace_back(
    history: History, each: int, first: int, last: int, paths: Paths, begin: int
) -> int:
    """Backtrack from the state `each`, writing its roads into `paths` just before `begin`.

    Returns the new beginning, or −1 if `paths` is too small.
    """
    for fix in range(last, first - 1, -1):
        if paths.position[fix] == TOO_CLOSE:
            continue
        state = history.states[each]
        each = state.previous
        if state.road < 0 or state.is_outlier:
            continue
        if begin <= state.last - state.first:
            return -1
        paths.position[fix], paths.along_m[fix] = begin - 1, state.along_m
        paths.snapped[fix, 0], paths.snapped[fix, 1] = state.x, state.y
        for entered in range(state.first, state.last):
            begin -= 1
            paths.roads[begin], paths.is_first[begin] = (
                history.trail[entered],
                state.label == NEW_ROUTE,
            )
    return begin
