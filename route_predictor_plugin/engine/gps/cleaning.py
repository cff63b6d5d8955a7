"""Kernels that drop spikes from a track, and find where one trip ends and the next begins."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.kernels import kernel
from ..core.modes import Mode
from .trips import Fate

M_PER_DEGREE = 111_195.0
_NOISE_M = 100.0  #: Two fixes may lie this far apart with no time between them.
_LONGEST_SPIKE = 10  #: In fixes. A receiver that stays away for longer has really jumped.
PARKED_S = 3600.0  #: A silence this long ends even a trip that the user named.
_UNTIMED_SPIKE_M, _UNTIMED_JUMP_M = 5000.0, 500.0
_USED, _REPEATED, _TOO_FAST = int(Fate.USED), int(Fate.REPEATED), int(Fate.TOO_FAST)
_STANDING = int(Fate.STANDING)


class Course(NamedTuple):
    """Fixes in order. The kernels write `fate`, and mark the first fix of each trip in `starts`."""

    lonlat: Floats
    east_m: Floats  #: The length of a degree of longitude at each fix.
    time_s: Floats
    fate: Ints
    starts: Bools


class Runs(NamedTuple):
    """Stretches of one track with one status."""

    offsets: Ints
    is_trip: Bools
    usual_step: Floats  #: The track's median step: in seconds, or in metres if it has no times.


@kernel
def clean(course: Course, runs: Runs, mode: Mode) -> None:
    kept = np.empty(len(course.fate), np.int64)
    for run in range(len(runs.is_trip)):
        count = 0
        for fix in range(runs.offsets[run], runs.offsets[run + 1]):
            kept[count] = fix
            count += course.fate[fix] == _USED
        usual, is_trip = runs.usual_step[run], runs.is_trip[run]
        if count == 0:
            continue
        is_timed = not np.isnan(course.time_s[kept[0]])
        reach_m = _NOISE_M if is_timed else max(_UNTIMED_SPIKE_M, 30 * usual)
        fixes = kept[: _drop_spikes(course, kept[:count], mode.max_speed_mps, reach_m)]
        for k in range(1, len(fixes)):
            step_m = _apart_m(course, fixes[k - 1], fixes[k])
            silence_s = course.time_s[fixes[k]] - course.time_s[fixes[k - 1]]
            if is_timed:
                course.starts[fixes[k]] = _is_gap(silence_s, step_m, usual, is_trip, mode)
            else:
                course.starts[fixes[k]] = not is_trip and step_m > max(_UNTIMED_JUMP_M, 10 * usual)
        if is_timed:
            _cut_at_stops(course, fixes, mode)


@kernel
def _apart_m(course: Course, one: int, other: int) -> float:
    east = abs(course.lonlat[one, 0] - course.lonlat[other, 0])
    north = course.lonlat[one, 1] - course.lonlat[other, 1]
    east_m = min(east, 360 - east) * course.east_m[one]
    return np.sqrt(east_m**2 + (north * M_PER_DEGREE) ** 2)


@kernel
def _strain(course: Course, one: int, other: int, speed_mps: float, reach_m: float) -> float:
    """A step's length as a share of the longest possible."""
    took_s = course.time_s[other] - course.time_s[one]
    return _apart_m(course, one, other) / (reach_m + (speed_mps * took_s if took_s > 0 else 0.0))


@kernel
def _drop_spikes(course: Course, fixes: Ints, speed_mps: float, reach_m: float) -> int:
    """Mend each impossible step by dropping the fewest fixes, before it or after it.

    Moves the fixes that stay to the front, and returns their number.
    """
    size, k = 1, 1
    while k < len(fixes):
        behind = ahead = 0
        if _strain(course, fixes[size - 1], fixes[k], speed_mps, reach_m) > 1:
            for count in range(1, _LONGEST_SPIKE + 1):
                # Dropping a track's end leaves no step to judge, so it counts as a middling one.
                forward = backward = 0.5
                if k + count < len(fixes):
                    forward = _strain(course, fixes[size - 1], fixes[k + count], speed_mps, reach_m)
                if count < size:
                    backward = _strain(
                        course, fixes[size - 1 - count], fixes[k], speed_mps, reach_m
                    )
                if min(forward, backward) <= 1:
                    ahead, behind = (count, 0) if forward <= backward else (0, count)
                    break
        for dropped in range(ahead):
            course.fate[fixes[k + dropped]] = _TOO_FAST
        for dropped in range(behind):
            course.fate[fixes[size - 1 - dropped]] = _TOO_FAST
        size, k = size - behind, k + ahead
        if k == len(fixes):
            break
        if size and course.time_s[fixes[k]] == course.time_s[fixes[size - 1]]:
            course.fate[fixes[k]] = _REPEATED
        else:
            fixes[size] = fixes[k]
            size += 1
        k += 1
    return size


@kernel
def _is_gap(silence_s: float, step_m: float, usual_s: float, is_trip: bool, mode: Mode) -> bool:
    """A short silence does not end a trip if the distance covered explains it, as in a tunnel."""
    if is_trip:
        return silence_s > max(PARKED_S, 4 * usual_s)
    gap_s = max(mode.gap_s, min(4 * usual_s, PARKED_S))
    return silence_s > 3 * gap_s or silence_s - step_m / mode.usual_speed_mps > gap_s


@kernel
def _cut_at_stops(course: Course, fixes: Ints, mode: Mode) -> None:
    """At each long stop, one trip ends on arriving and the next begins on leaving."""
    first = later = 0
    while first < len(fixes):
        while later < len(fixes) and (
            course.time_s[fixes[later]] - course.time_s[fixes[first]] < mode.stop_s
        ):
            later += 1
        if later == len(fixes):
            return
        inside = later
        while inside > first and _apart_m(course, fixes[first], fixes[inside]) <= mode.stop_m:
            inside -= 1
        if inside > first:
            first += 1
            continue
        # The first fix may still be on the way in; one from the middle is at the spot itself.
        spot, last = fixes[(first + later + 1) // 2], later
        for k in range(later + 1, len(fixes)):
            if _apart_m(course, spot, fixes[k]) <= mode.stop_m:
                last = k
            elif k > last + 1:
                break
        while first + 1 < later and _apart_m(course, spot, fixes[first]) > mode.stop_m / 3:
            first += 1
        while last > later and _apart_m(course, spot, fixes[last]) > mode.stop_m / 3:
            last -= 1
        for k in range(first + 1, last):
            course.fate[fixes[k]], course.starts[fixes[k]] = _STANDING, False
        course.starts[fixes[last]] = True
        first = last
