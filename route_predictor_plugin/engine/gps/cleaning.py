"""Kernels that drop spikes from a track, and find where one trip ends and the next begins."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from ..core.kernels import kernel
from ..core.modes import Mode
from .trips import Fate

M_PER_DEGREE = 111_195.0
PARKED_S = 3600.0  #: This long without a fix ends even a trip that has an id.
NOISE_M = 100.0  #: Noise alone can put two fixes this far apart.
_LONGEST_SPIKE = 10  #: In fixes. If more lie in the new place, the jump there is taken as real.
#: Where fixes have no times, the shortest step that can be a spike, and that can end a trip.
_UNTIMED_SPIKE_M, _UNTIMED_JUMP_M = 5000.0, 500.0
_USED, _REPEATED, _TOO_FAST = int(Fate.USED), int(Fate.REPEATED), int(Fate.TOO_FAST)
_STANDING = int(Fate.STANDING)


class TrackFixes(NamedTuple):
    """The fixes of several tracks, in order. The kernels write `fate` and `starts_trip`."""

    lonlat: Floats
    lon_degree_m: Floats  #: The length of a degree of longitude at each fix.
    time_s: Floats
    fate: Ints
    starts_trip: Bools


class Runs(NamedTuple):
    """Runs of consecutive fixes that share a track and a status."""

    offsets: Ints
    is_trip: Bools  #: Whether the track has a trip id.
    usual_step: Floats  #: The track's median step: in seconds, or in metres if it has no times.


@kernel
def clean(fixes: TrackFixes, runs: Runs, mode: Mode) -> None:
    """Drop each run's spikes and repeats, and cut it into trips at gaps and long stops."""
    buffer = np.empty(len(fixes.fate), np.int64)
    for run in range(len(runs.is_trip)):
        count = 0
        for fix in range(runs.offsets[run], runs.offsets[run + 1]):
            if fixes.fate[fix] == _USED:
                buffer[count] = fix
                count += 1
        if count == 0:
            continue
        usual, is_trip = runs.usual_step[run], runs.is_trip[run]
        is_timed = not np.isnan(fixes.time_s[buffer[0]])
        slack_m = NOISE_M if is_timed else max(_UNTIMED_SPIKE_M, 30 * usual)
        rows = buffer[: _drop_spikes(fixes, buffer[:count], mode.max_speed_mps, slack_m)]
        for k in range(1, len(rows)):
            step_m = distance_m(fixes, rows[k - 1], rows[k])
            step_s = fixes.time_s[rows[k]] - fixes.time_s[rows[k - 1]]
            if is_timed:
                is_gap = _is_gap(step_s, step_m, usual, is_trip, mode)
            else:
                is_gap = not is_trip and step_m > max(_UNTIMED_JUMP_M, 10 * usual)
            fixes.starts_trip[rows[k]] = is_gap
        if is_timed:
            _cut_at_stops(fixes, rows, mode)


@kernel
def distance_m(fixes: TrackFixes, one: int, other: int) -> float:
    east = abs(fixes.lonlat[one, 0] - fixes.lonlat[other, 0])
    north = fixes.lonlat[one, 1] - fixes.lonlat[other, 1]
    east_m = min(east, 360 - east) * fixes.lon_degree_m[one]
    return np.sqrt(east_m**2 + (north * M_PER_DEGREE) ** 2)


@kernel
def _speed_ratio(fixes: TrackFixes, one: int, other: int, top_mps: float, slack_m: float) -> float:
    """A step's length over the longest that the top speed allows. Above 1 it is impossible."""
    took_s = fixes.time_s[other] - fixes.time_s[one]
    return distance_m(fixes, one, other) / (slack_m + (top_mps * took_s if took_s > 0 else 0.0))


@kernel
def _drop_spikes(fixes: TrackFixes, rows: Ints, top_mps: float, slack_m: float) -> int:
    """Remove each impossible step by dropping as few fixes as it takes, before it or after it.

    Also drops repeated times. Moves the rows that are kept to the front, and returns their number.
    """
    kept, k = 1, 1
    while k < len(rows):
        behind = ahead = 0
        if _speed_ratio(fixes, rows[kept - 1], rows[k], top_mps, slack_m) > 1:
            for count in range(1, _LONGEST_SPIKE + 1):
                # Dropping all fixes up to an end of the track leaves no step to test: allow it.
                forward = backward = 0.5
                if k + count < len(rows):
                    forward = _speed_ratio(fixes, rows[kept - 1], rows[k + count], top_mps, slack_m)
                if count < kept:
                    backward = _speed_ratio(
                        fixes, rows[kept - 1 - count], rows[k], top_mps, slack_m
                    )
                if min(forward, backward) <= 1:
                    ahead, behind = (count, 0) if forward <= backward else (0, count)
                    break
        for dropped in range(ahead):
            fixes.fate[rows[k + dropped]] = _TOO_FAST
        for dropped in range(behind):
            fixes.fate[rows[kept - 1 - dropped]] = _TOO_FAST
        kept, k = kept - behind, k + ahead
        if k == len(rows):
            break
        if kept and fixes.time_s[rows[k]] == fixes.time_s[rows[kept - 1]]:
            fixes.fate[rows[k]] = _REPEATED
        else:
            rows[kept] = rows[k]
            kept += 1
        k += 1
    return kept


@kernel
def _is_gap(step_s: float, step_m: float, usual_s: float, is_trip: bool, mode: Mode) -> bool:
    """Whether a step takes long enough to end a trip.

    Time that the distance covered explains, as in a tunnel, does not count unless it is very long.
    """
    if is_trip:
        return step_s > max(PARKED_S, 4 * usual_s)
    gap_s = max(mode.gap_s, min(4 * usual_s, PARKED_S))
    return step_s > 3 * gap_s or step_s - step_m / mode.usual_speed_mps > gap_s


@kernel
def _cut_at_stops(fixes: TrackFixes, rows: Ints, mode: Mode) -> None:
    """Stay-point detection: at each long stop, a trip ends on arriving and the next begins.

    A stop begins at `first` if all fixes up to `later`, which is `stop_s` on, lie within `stop_m`.
    """
    first = later = 0
    while first < len(rows):
        while later < len(rows) and (
            fixes.time_s[rows[later]] - fixes.time_s[rows[first]] < mode.stop_s
        ):
            later += 1
        if later == len(rows):
            return
        inside = later
        while inside > first and distance_m(fixes, rows[first], rows[inside]) <= mode.stop_m:
            inside -= 1
        if inside > first:
            first += 1
            continue
        # Measure from a fix in the middle of the stop, as the first may still be approaching it.
        spot, last = rows[(first + later + 1) // 2], later
        for k in range(later + 1, len(rows)):
            if distance_m(fixes, spot, rows[k]) <= mode.stop_m:
                last = k
            elif k > last + 1:  # One fix outside is noise; two in a row end the stop.
                break
        while first + 1 < later and distance_m(fixes, spot, rows[first]) > mode.stop_m / 3:
            first += 1
        while last > later and distance_m(fixes, spot, rows[last]) > mode.stop_m / 3:
            last -= 1
        for k in range(first + 1, last):
            fixes.fate[rows[k]], fixes.starts_trip[rows[k]] = _STANDING, False
        fixes.starts_trip[rows[last]] = True
        first = last
