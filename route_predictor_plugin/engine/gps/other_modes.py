"""Finds stretches that cannot be the chosen mode, such as the walk to and from a car.

A track is measured in legs of at least `_LEG_S`, over which GPS noise adds little to a speed.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from ..core.kernels import kernel
from ..core.modes import Mode
from .cleaning import TrackFixes, distance_m
from .trips import Fate

_LEG_S = 15.0
_WALKING_MPS = (0.6, 2.3)
_DRIVING_MPS = 4.0  #: One leg as fast as this ends a walk.
#: Walkers keep a steady pace, while a jam stops and goes. So this share of a walk's legs must be
#: at walking speed.
_STEADY_SHARE = 0.75
#: A walk has at least this many such legs. A slow stretch that has driving on both sides, and does
#: not come back to the car, is likelier a jam, so it needs far more.
_WALK_LEGS, _THROUGH_WALK_LEGS = 10, 48
_WALK_M = 100.0  #: It gets this far from its start, unlike the noise of a receiver that stands.
#: A ride in a vehicle has this many legs that are too fast, each within `_HALT_S` of the last.
_RIDE_LEGS, _HALT_S = 4, 180.0
_USED, _OTHER_MODE = int(Fate.USED), int(Fate.OTHER_MODE)


class _Legs(NamedTuple):
    """Leg i of the trip at hand runs from the fix `ends[i]` to `ends[i + 1]`."""

    ends: Ints
    speed_mps: Floats


def set_aside_other_modes(fixes: TrackFixes, mode: Mode) -> None:
    """Drop each trip's stretches that cannot be the mode. A new trip starts after each."""
    offsets = np.append(np.flatnonzero(fixes.starts_trip), len(fixes.fate))
    longest = np.diff(offsets).max()
    _set_aside(fixes, offsets, _Legs(np.empty(longest, np.int64), np.empty(longest)), mode)


@kernel(_nrt=False)
def _set_aside(fixes: TrackFixes, offsets: Ints, legs: _Legs, mode: Mode) -> None:
    for trip in range(len(offsets) - 1):
        first, count = 0, _cut_into_legs(fixes, offsets[trip], offsets[trip + 1], legs)
        while first < count:
            if mode.is_motorised:
                stop, is_other = _walk(fixes, legs, first, count)
            else:
                stop, is_other = _ride(fixes, legs, first, count, mode.sustained_speed_mps)
            if is_other:
                after = legs.ends[stop] + 1 if stop < count else offsets[trip + 1]
                for fix in range(legs.ends[first], after):
                    if fixes.fate[fix] == _USED:
                        fixes.fate[fix] = _OTHER_MODE
                if stop < count:
                    fixes.starts_trip[after] = True
            first = max(stop, first + 1)


@kernel(_nrt=False)
def _cut_into_legs(fixes: TrackFixes, start: int, stop: int, legs: _Legs) -> int:
    """Fill `legs` from the used fixes in a range, and return their number."""
    count = -1
    for fix in range(start, stop):
        if fixes.fate[fix] != _USED:
            continue
        if count >= 0:
            took_s = fixes.time_s[fix] - fixes.time_s[legs.ends[count]]
            if not took_s >= _LEG_S:  # Also true if there are no times.
                continue
            legs.speed_mps[count] = distance_m(fixes, legs.ends[count], fix) / took_s
        count += 1
        legs.ends[count] = fix
    return count


@kernel(_nrt=False)
def _walk(fixes: TrackFixes, legs: _Legs, first: int, count: int) -> tuple[int, bool]:
    """Where the run of slow legs from `first` stops, and whether it is a walk."""
    stop, walked, first_walked, last_walked = first, 0, count, first
    away_m = reach_m = 0.0
    while stop < count and legs.speed_mps[stop] < _DRIVING_MPS:
        if _WALKING_MPS[0] <= legs.speed_mps[stop] <= _WALKING_MPS[1]:
            walked, first_walked, last_walked = walked + 1, min(first_walked, stop), stop
        stop += 1
        away_m = distance_m(fixes, legs.ends[first], legs.ends[stop])
        reach_m = max(reach_m, away_m)
    goes_through = first > 0 and stop < count and away_m > reach_m / 2
    is_long = reach_m >= _WALK_M and walked >= (_THROUGH_WALK_LEGS if goes_through else _WALK_LEGS)
    return stop, is_long and walked >= _STEADY_SHARE * (last_walked - first_walked + 1)


@kernel(_nrt=False)
def _ride(
    fixes: TrackFixes, legs: _Legs, first: int, count: int, top_mps: float
) -> tuple[int, bool]:
    """Where the run of fast legs and halts from `first` stops, and whether it is a ride."""
    stop, fast = first, 0
    for leg in range(first, count):
        if legs.speed_mps[leg] > top_mps:
            stop, fast = leg + 1, fast + 1
        elif not fast or fixes.time_s[legs.ends[leg + 1]] - fixes.time_s[legs.ends[stop]] > _HALT_S:
            break
    return stop, fast >= _RIDE_LEGS
