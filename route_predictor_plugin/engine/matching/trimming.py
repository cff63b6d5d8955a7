"""Chooses the fixes that anonymising keeps: those far from wherever a trip may start or end.

A trip's first fix need not be its start, as a receiver that has just been switched on can be off
by kilometres. So every fix that could be the real start gets its own circle, and so for the end.
"""

import numpy as np
from pyproj import Geod, Transformer

from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.kernels import kernel
from ..gps.trips import Fate, Trips

_NOISE_M = 30.0  #: A step shorter than this is ordinary GPS noise, not the return from a stray.
#: A step is a jump if it exceeds noise plus this many times its trip's upper-quartile step.
_JUMP_FACTOR = 2.0
#: Two steps are a reversal if the straight line across both is below this share of their length.
_REVERSAL_RATIO = 0.6
_FIXES_AFTER_STRAY = 2  #: This many fixes after a jump or a reversal may be strays as well.
#: While each step is below this share of the one before, the receiver may still be converging.
_CLOSING_IN_RATIO = 0.8
#: The trip's first two steps beyond noise may come from strays. If the first already ends this far
#: from the first fix, the second is trusted, or sparse trips would lose most of their fixes.
_SPARSE_M = 300.0
#: The search for strays ends once the trip has made this many ordinary steps, over this distance.
_STEADY_STEPS, _STEADY_M = 3, 500.0


def far_from_ends(trips: Trips, trim_m: float) -> Bools:
    """Mark each trip's longest run of used fixes that is `trim_m` from every possible end."""
    # Geocentric coordinates give straight-line metres anywhere on Earth.
    to_geocentric = Transformer.from_crs("EPSG:4326", "EPSG:4978", always_xy=True)
    lon, lat = trips.lonlat.values.T
    xyz = np.column_stack(to_geocentric.transform(lon, lat, np.zeros(len(lon))))
    return _far_from_ends(Ragged(xyz, trips.lonlat.offsets), trips.fate == Fate.USED, trim_m)


def far_from_first_and_last(trips: Trips, trim_m: float) -> Bools:
    """Mark the fixes that release 0.1 kept, by which its studies recognise their trips.

    They run from the first to the last used fix that is `trim_m` from both outermost ones.
    """
    lonlat = trips.lonlat.values
    used = Ragged(np.arange(len(lonlat)), trips.lonlat.offsets).keep(trips.fate == Fate.USED)
    first, stop = used.offsets[used.owners], used.offsets[used.owners + 1]
    is_far = np.ones(len(used.values), bool)
    for end in (used.values[first], used.values[stop - 1]):
        is_far &= Geod(ellps="WGS84").inv(*lonlat[used.values].T, *lonlat[end].T)[2] >= trim_m
    far_before = np.concatenate(([0], np.cumsum(is_far)))
    is_kept = np.zeros(len(lonlat), bool)
    is_kept[used.values] = (far_before[1:] > far_before[first]) & (
        far_before[:-1] < far_before[stop]
    )
    return is_kept


@kernel
def _far_from_ends(trips: Ragged, is_used: Bools, trim_m: float) -> Bools:
    xyz, is_kept = trips.values, np.zeros(len(is_used), np.bool_)
    for trip in range(len(trips.offsets) - 1):
        first, stop = trips.offsets[trip], trips.offsets[trip + 1]
        used = first + np.flatnonzero(is_used[first:stop])
        if len(used) < 2:
            continue
        steps_m = np.array([_apart_m(xyz, used[k - 1], used[k]) for k in range(1, len(used))])
        jump_m = _NOISE_M + _JUMP_FACTOR * np.quantile(steps_m, 0.75)
        # Dropped fixes count too: cleaning may have dropped the real end and kept the strays.
        starts = range(first, _last_possible_start(xyz, used, jump_m) + 1)
        ends = range(_last_possible_start(xyz, used[::-1].copy(), jump_m), stop)
        run_start = best_start = best_stop = 0
        for k, fix in enumerate(used):
            if _is_near(xyz, fix, starts, trim_m) or _is_near(xyz, fix, ends, trim_m):
                run_start = k + 1
            elif k + 1 - run_start > best_stop - best_start:
                best_start, best_stop = run_start, k + 1
        is_kept[used[best_start:best_stop]] = True
    return is_kept


@kernel
def _last_possible_start(xyz: Floats, fixes: Ints, jump_m: float) -> int:
    """The last of these fixes that may be the real start, because all before it may be strays.

    For a trip's end, pass its fixes in reverse.
    """
    latest, long_steps, before_m = 0, 0, 0.0
    for k in range(1, len(fixes)):
        step_m = _apart_m(xyz, fixes[k - 1], fixes[k])
        is_long = step_m > _NOISE_M
        if step_m > jump_m or _turns_back(xyz, fixes, k):
            latest = k + _FIXES_AFTER_STRAY
        elif k <= latest + 1 and before_m > _NOISE_M and step_m < _CLOSING_IN_RATIO * before_m:
            latest = k + 1
        elif is_long and long_steps < 2 and _apart_m(xyz, fixes[0], fixes[k - 1]) < _SPARSE_M:
            latest = max(latest, k)  # A step from a stray may look like any other.
        elif k >= latest + _STEADY_STEPS and _apart_m(xyz, fixes[latest], fixes[k]) > _STEADY_M:
            break
        long_steps, before_m = long_steps + is_long, step_m
    return fixes[min(latest, len(fixes) - 1)]


@kernel
def _turns_back(xyz: Floats, fixes: Ints, k: int) -> bool:
    """Whether the step to fix k reverses the step before it."""
    if k < 2:
        return False
    before_m = _apart_m(xyz, fixes[k - 2], fixes[k - 1])
    step_m = _apart_m(xyz, fixes[k - 1], fixes[k])
    direct_m = _apart_m(xyz, fixes[k - 2], fixes[k])
    return min(before_m, step_m) > _NOISE_M and direct_m < _REVERSAL_RATIO * (before_m + step_m)


@kernel
def _is_near(xyz: Floats, fix: int, others: range, radius_m: float) -> bool:
    for other in others:  # noqa: SIM110 (numba compiles no generator expression)
        if _apart_m(xyz, fix, other) < radius_m:
            return True
    return False


@kernel
def _apart_m(xyz: Floats, one: int, other: int) -> float:
    x, y, z = xyz[one, 0] - xyz[other, 0], xyz[one, 1] - xyz[other, 1], xyz[one, 2] - xyz[other, 2]
    return np.sqrt(x * x + y * y + z * z)
