"""Measures whether a reading of the fields makes the fixes move as vehicles do."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints
from .cleaning import M_PER_DEGREE, NOISE_M

TOP_SPEED_MPS = 60.0
#: Two steps are a reversal if the straight line across both is below this share of their length.
_REVERSAL_RATIO = 0.5
_LONGEST_STEP_M = 1000.0  #: Longer steps count as this long in the mean.
#: Mixed vehicles are suspected above these shares of jumps, or of reversals.
_MANY_JUMPS, _MANY_REVERSALS = 0.02, 0.35


class Movement(NamedTuple):
    """The steps from each fix to the next in its track."""

    jumps: float  #: The share of steps that are too fast for any vehicle.
    reversals: float  #: The share of steps that turn back: its upper quartile over the tracks.
    step_m: float  #: Their mean length.
    speed_mps: float  #: The median speed of the longer half of them.

    @property
    def seems_mixed(self) -> bool:
        """Whether the tracks seem to hop between vehicles."""
        return self.jumps > _MANY_JUMPS or self.reversals > _MANY_REVERSALS

    def improves_on(self, mixed: "Movement") -> bool:
        """Whether these tracks are plausible, and much better than the `mixed` ones.

        Splitting a track at random also leaves fewer jumps, but it makes the steps longer.
        """
        if self.reversals > _MANY_REVERSALS or not self.step_m < mixed.step_m:
            return False
        if mixed.jumps > _MANY_JUMPS:
            return self.jumps < mixed.jumps / 4
        return self.reversals < mixed.reversals / 2


def movement(lonlat: Floats, time_s: Floats, track: Ints) -> Movement:
    """All NaN if most tracks have only one or two fixes."""
    rows = np.flatnonzero(~np.isnan(time_s + lonlat[:, 0]))
    rows = rows[np.lexsort((time_s[rows], track[rows]))]
    time_s, track, (lon, lat) = time_s[rows], track[rows], lonlat[rows].T
    is_step = np.diff(track) == 0
    is_pair = is_step[1:] & is_step[:-1]
    if is_pair.sum() <= len(rows) / 3:
        return Movement(np.nan, np.nan, np.nan, np.nan)
    east_m = np.diff(lon) * np.cos(np.radians(lat[1:])) * M_PER_DEGREE
    north_m = np.diff(lat) * M_PER_DEGREE
    step_m, step_s = np.hypot(east_m, north_m), np.diff(time_s)
    if (time_s % 60 == 0).all():  # The times may have been cut to the minute.
        step_s = np.maximum(step_s, 60)

    across_m = np.hypot(east_m[1:] + east_m[:-1], north_m[1:] + north_m[:-1])
    turns_back = np.minimum(step_m[1:], step_m[:-1]) > NOISE_M
    turns_back &= across_m < _REVERSAL_RATIO * (step_m[1:] + step_m[:-1])
    owner = np.unique(track[2:][is_pair], return_inverse=True)[1]
    reversals = np.bincount(owner, turns_back[is_pair]) / np.bincount(owner)

    step_m, step_s = step_m[is_step], step_s[is_step]
    speed_mps = (step_m / np.maximum(step_s, 1e-3))[step_m >= np.median(step_m)]
    return Movement(
        float(np.mean(step_m > NOISE_M + TOP_SPEED_MPS * step_s)),
        float(np.quantile(reversals, 0.75, method="higher")),
        float(np.minimum(step_m, _LONGEST_STEP_M).mean()),
        float(np.median(speed_mps)),
    )
