"""From the most probable paths to routes: their ends, their times, and the fate of each fix."""

import math
from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Bools, Floats, Ints, Ragged, offsets_of, spans
from ..core.kernels import kernel
from ..gps.trips import Fate
from .hmm import Hmm
from .viterbi import FAR, TOO_CLOSE, Paths, ProjectedFixes

_TUNNEL_M = 2000.0  #: A stretch with no fork leaves no doubt of the way, if it is this long.
_CUT_M = 150.0  #: A route counts as cut at an end if its trip went on this far beyond it.
#: A step is a jump if it is longer than the speeds before and after it explain. The test allows for
#: this many times the noise, and for accelerating by the mode's usual speed in this many seconds.
_JUMP_NOISES, _SPEEDING_UP_S = 8.0, 12.0
#: A step is a silence if it takes this many times as long as those around it, and this much more.
_SILENCE_FACTOR, _SILENCE_S = 3.0, 60.0

#: The measures of a route.
#:   first_fix, last_fix  its first and last fix, counted within its `trip`
#:   fixes, outliers      how many decoded fixes lie on it, and how many between them do not
#:   fit_m                the mean distance from those fixes to it
#:   longest_m            the longest distance along it between two of them, less any long stretch
#:                        with no fork, such as a tunnel
#:   straight_m           the length of the polyline through them
_ROUTE = np.dtype(
    [(name, "i8") for name in ("trip", "first_fix", "last_fix", "fixes", "outliers")]
    + [(name, "f8") for name in ("start_m", "end_m", "length_m", "duration_s")]
    + [(name, "f8") for name in ("fit_m", "longest_m", "straight_m")]
    + [("cut_start", "?"), ("cut_end", "?")],
    align=True,
)


class Matches(NamedTuple):
    """The routes of some trips, and what became of each fix."""

    roads: Ragged
    entered_s: Floats
    routes: Array  #: One record per route.
    fate: Ints
    road: Ints  #: With `along_m`, where each fix lies; −1 if it was not used.
    along_m: Floats


def assemble(
    length_m: Floats, ends_at_fork: Bools, hmm: Hmm, fixes: ProjectedFixes, paths: Paths
) -> Matches:
    """Measure and time the decoded routes, changing `paths` in place.

    A route shorter than `spacing_m` is left out, and its fixes are dropped.
    """
    roads = Ragged(paths.roads, np.append(np.flatnonzero(paths.is_first), len(paths.roads)))
    routes = np.zeros(roads.rows, _ROUTE)
    placed = np.flatnonzero(paths.position >= 0)
    bounds = np.searchsorted(paths.position[placed], roads.offsets)
    first, last = placed[bounds[:-1]], placed[bounds[1:] - 1]
    routes["first_fix"], routes["last_fix"] = first, last
    entered_s = np.zeros(len(paths.roads), np.float32)
    _measure_routes(length_m, ends_at_fork, fixes, paths, routes, entered_s)
    entered_s[_untimed_entries(length_m, hmm, fixes, paths, roads)] = np.nan

    trip = routes["trip"] = np.searchsorted(fixes.offsets, first, "right") - 1
    routes["first_fix"] -= fixes.offsets[trip]
    routes["last_fix"] -= fixes.offsets[trip]
    routes["duration_s"] = fixes.time_s[last] - fixes.time_s[first]
    routes["start_m"], routes["end_m"] = paths.along_m[first], paths.along_m[last]
    travelled_m = offsets_of(np.hypot(*np.diff(fixes.xy, axis=0).T).round())
    routes["cut_start"] = travelled_m[first] - travelled_m[fixes.offsets[trip]] > _CUT_M
    routes["cut_end"] = travelled_m[fixes.offsets[trip + 1] - 1] - travelled_m[last] > _CUT_M

    is_route = routes["length_m"] >= hmm.spacing_m
    is_used = paths.position >= 0
    is_used[is_used] = is_route[roads.owners[paths.position[is_used]]]
    fate = np.where(paths.position == FAR, Fate.FAR_FROM_ROADS, Fate.NO_ROUTE).astype(np.uint8)
    fate[is_used] = Fate.USED
    road = np.full(len(fate), -1, np.int32)
    road[is_used] = paths.roads[paths.position[is_used]]

    kept = _trim_ends(length_m, hmm.noise_m, roads, routes) & is_route[roads.owners]
    roads = roads.keep(kept).take(np.flatnonzero(is_route))
    entered_s = entered_s[kept]
    entered_s[roads.offsets[:-1]] = 0
    along_m = np.where(is_used, paths.along_m, 0).astype(np.float32)
    return Matches(roads, entered_s, routes[is_route], fate, road, along_m)


def _untimed_entries(
    length_m: Floats, hmm: Hmm, fixes: ProjectedFixes, paths: Paths, roads: Ragged
) -> Ints:
    """The positions in `roads` whose time of entry is unknown, as fixes were frozen or missing.

    In a tunnel a receiver repeats its last position, or gives none. Repeated positions end in a
    jump. Missing ones show as a jump if times come from `interval_s`, and else as a silence.
    """
    placed = np.flatnonzero(paths.position >= 0)
    position = paths.position[placed]
    route = roads.owners[position]
    entry_m = np.cumsum(length_m[roads.values], dtype=float) - length_m[roads.values]
    at_m = entry_m[position] + paths.along_m[placed]
    step_m = np.diff(at_m)
    step_s = np.where(np.diff(route) == 0, np.diff(fixes.time_s[placed]), np.nan)
    step_s[step_s <= 0] = np.nan

    noise_m = _JUMP_NOISES * hmm.noise_m
    top_mps = _mean_of_neighbours(step_m / step_s) + hmm.usual_speed_mps * step_s / _SPEEDING_UP_S
    is_jump = step_m > top_mps * step_s + noise_m
    is_silence = step_s > _SILENCE_FACTOR * _mean_of_neighbours(step_s) + _SILENCE_S
    steps = np.flatnonzero(is_jump | (is_silence & (step_m > noise_m)))

    # Start just behind each step, where any frozen fixes lie. If the step stays on one road, take
    # the next road's entry, so that this road gets no passage time either.
    first = np.searchsorted(entry_m, at_m[steps] - hmm.spacing_m)
    first = np.maximum(first, roads.offsets[route[steps]])
    stop = np.maximum(position[steps + 1], position[steps] + 1) + 1
    stop = np.minimum(stop, roads.offsets[route[steps] + 1])
    return spans(first, stop - first)


def _mean_of_neighbours(values: Floats) -> Floats:
    """The mean of the values before and after each one, or the one of them that is not NaN."""
    padded = np.pad(values, 1, constant_values=np.nan)
    before, after = padded[:-2], padded[2:]
    return (np.fmin(before, after) + np.fmax(before, after)) / 2


def _trim_ends(length_m: Floats, noise_m: float, roads: Ragged, routes: Array) -> Array:
    """Mark the roads to keep: an end road that a route barely touches may be noise."""
    kept = np.ones(len(roads.values), bool)
    first, last = roads.offsets[:-1], roads.offsets[1:] - 1
    first_m, last_m = length_m[roads.firsts], length_m[roads.lasts]
    drop_first = (first_m - routes["start_m"] < np.minimum(noise_m, first_m / 2)) & (last > first)
    drop_last = (routes["end_m"] < np.minimum(noise_m, last_m / 2)) & (last > first + drop_first)
    kept[first[drop_first]] = kept[last[drop_last]] = False
    routes["start_m"][drop_first] = 0
    routes["end_m"][drop_last] = length_m[roads.values[last[drop_last] - 1]]
    return kept


@kernel(_nrt=False)
def _measure_routes(
    length_m: Floats,
    ends_at_fork: Bools,
    fixes: ProjectedFixes,
    paths: Paths,
    routes: Array,
    entered_s: Floats,
) -> None:
    """Follow each route from fix to fix, and measure it."""
    for each in range(len(routes)):
        route, placed = routes[each], 0
        before = route.first_fix
        for fix in range(route.first_fix, route.last_fix + 1):
            if paths.position[fix] < 0:
                if paths.position[fix] != TOO_CLOSE:
                    route.outliers += 1
                continue
            leg_m = paths.along_m[fix] - paths.along_m[before]
            stretch_m, forkless_m = -paths.along_m[before], 0.0
            for position in range(paths.position[before], paths.position[fix]):
                road = paths.roads[position]
                leg_m, stretch_m = leg_m + length_m[road], stretch_m + length_m[road]
                if ends_at_fork[road]:
                    stretch_m, forkless_m = 0.0, max(forkless_m, stretch_m)
            forkless_m = max(forkless_m, stretch_m + paths.along_m[fix])
            start_s = fixes.time_s[route.first_fix]
            _time_leg(length_m, fixes, paths, before, fix, leg_m, start_s, entered_s)
            route.length_m += leg_m
            route.longest_m = max(
                route.longest_m, leg_m - (forkless_m if forkless_m > _TUNNEL_M else 0.0)
            )
            route.straight_m += _distance_m(paths.snapped, before, paths.snapped, fix)
            route.fit_m += _distance_m(fixes.xy, fix, paths.snapped, fix)
            before, placed = fix, placed + 1
        route.fit_m /= placed
        route.fixes = placed
    for fix in range(len(paths.position)):
        if paths.position[fix] == TOO_CLOSE:  # Still unplaced: copy the result of the fix before.
            paths.position[fix] = paths.position[fix - 1]
            paths.along_m[fix] = paths.along_m[fix - 1]


@kernel(_nrt=False)
def _time_leg(
    length_m: Floats,
    fixes: ProjectedFixes,
    paths: Paths,
    first: int,
    last: int,
    leg_m: float,
    start_s: float,
    entered_s: Floats,
) -> None:
    """Interpolate the time of entering each road between two decoded fixes.

    The TOO_CLOSE fixes between them are projected onto the leg, so that they help to time it.
    """
    position, road_start_m = paths.position[first], -paths.along_m[first]
    east_m = paths.snapped[last, 0] - paths.snapped[first, 0]
    north_m = paths.snapped[last, 1] - paths.snapped[first, 1]
    chord_m = math.sqrt(east_m**2 + north_m**2) + 1e-9
    done_m, done_s, is_near_first = 0.0, fixes.time_s[first], True
    for fix in range(first + 1, last + 1):
        if fix == last:
            driven_m = leg_m
        elif is_near_first and paths.position[fix] == TOO_CLOSE:
            ahead_m = (fixes.xy[fix, 0] - paths.snapped[first, 0]) * east_m / chord_m
            ahead_m += (fixes.xy[fix, 1] - paths.snapped[first, 1]) * north_m / chord_m
            driven_m = min(max(ahead_m, done_m), leg_m)
        else:
            is_near_first = False
            continue
        while position < paths.position[last]:
            road_end_m = road_start_m + length_m[paths.roads[position]]
            if road_end_m >= driven_m and fix < last:
                break
            position, road_start_m = position + 1, road_end_m
            share = min(max(road_end_m - done_m, 0.0) / (driven_m - done_m + 1e-9), 1.0)
            entered_s[position] = done_s + share * (fixes.time_s[fix] - done_s) - start_s
        if fix < last:
            paths.position[fix], paths.along_m[fix] = position, driven_m - road_start_m
        done_m, done_s = driven_m, fixes.time_s[fix]


@kernel(_nrt=False)
def _distance_m(points: Floats, one: int, others: Floats, other: int) -> float:
    return math.hypot(points[one, 0] - others[other, 0], points[one, 1] - others[other, 1])
