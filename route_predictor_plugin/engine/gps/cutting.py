"""The second pass over the GPS: ordered tracks become cleaned, named trips."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.errors import InputError
from ..core.modes import Mode
from ..reading.times import clock_times
from .cleaning import M_PER_DEGREE, PARKED_S, Course, Runs, clean
from .ordering import Ordered
from .scanning import content_names
from .trips import LONGEST_NIGHT_STOP_S, Fate, Trips

MAX_TRIP_FIXES = 1_000_000
_ELSEWHERE_M = 1000.0  #: A trip that has stopped goes on from within this distance.


class Cut(NamedTuple):
    trips: Trips
    bounds: Floats  #: West, south, east and north of each trip's USED fixes; NaN if it has none.
    used: Ints  #: Each trip's USED fixes.


def cut_trips(fixes: Ordered, tracks: pd.DataFrame, mode: Mode, zone: str | None) -> Cut | None:
    """Leaves out the fixes of another status. `tracks` has `driver`, `name` and `is_trip`."""
    is_new_track = np.diff(fixes.track, prepend=-1) != 0
    kept = np.flatnonzero(fixes.status)
    if not len(kept):
        return None
    starts = (is_new_track | (fixes.status != np.roll(fixes.status, 1)))[kept]
    track, lonlat, time_s = fixes.track[kept], fixes.lonlat.take(kept, axis=0), fixes.time_s[kept]
    fate = np.where(np.isnan(lonlat[:, 0]), Fate.NO_POSITION, Fate.USED).astype(np.uint8)
    east_m = M_PER_DEGREE * np.cos(np.radians(lonlat[:, 1]))
    course = Course(lonlat, east_m, time_s, fate, starts)
    first = np.flatnonzero(starts)
    is_trip = tracks["is_trip"].to_numpy()[track[first]]
    usual = _usual_steps(course, track, len(tracks))[track[first]]
    clean(course, Runs(np.append(first, len(track)), is_trip, usual), mode)

    offsets = _trip_offsets(course, track, mode)
    bounds, used = _bounds(course, offsets)
    if used.max() > MAX_TRIP_FIXES:
        raise InputError(
            f"A trip has more fixes than the limit of {MAX_TRIP_FIXES:,}; name the trip and"
            " driver fields, or thin the fixes."
        )
    table = _trip_table(course, offsets, used, tracks.iloc[track[offsets[:-1]]], zone)
    return Cut(Trips(Ragged(lonlat, offsets), time_s, fate, table), bounds, used)


def _usual_steps(course: Course, track: Ints, tracks: int) -> Floats:
    steps = np.diff(course.time_s)
    if (untimed := np.isnan(steps)).any():
        east, north = np.diff(course.lonlat, axis=0)[untimed].T
        steps[untimed] = np.hypot(east * course.east_m[1:][untimed], north * M_PER_DEGREE)
    real = (steps > 0) & (track[1:] == track[:-1])
    medians = pd.Series(steps[real]).groupby(track[1:][real]).median()
    return medians.reindex(range(tracks), fill_value=0.0).to_numpy()


def _bounds(course: Course, offsets: Ints) -> tuple[Floats, Ints]:
    is_used = course.fate == Fate.USED
    lon, lat = (np.where(is_used, each, np.nan) for each in course.lonlat.T)
    sides = [end.reduceat(each, offsets[:-1]) for end in (np.fmin, np.fmax) for each in (lon, lat)]
    return np.column_stack(sides), np.add.reduceat(is_used, offsets[:-1], dtype=np.int64)


def _trip_offsets(course: Course, track: Ints, mode: Mode) -> Ints:
    """Drop the fixes of pieces that go nowhere, and leave them with a real trip beside them."""
    offsets = np.append(np.flatnonzero(course.starts), len(track))
    west, south, east, north = _bounds(course, offsets)[0].T
    across_m = M_PER_DEGREE * np.hypot((east - west) * np.cos(np.radians(south)), north - south)
    is_real: Bools = across_m > mode.stop_m
    too_short = np.repeat(~is_real, np.diff(offsets)) & (course.fate == Fate.USED)
    course.fate[too_short] = Fate.TRIP_TOO_SHORT
    owner = track[offsets[:-1]]
    is_later = pd.Series(is_real).groupby(owner).cumsum().to_numpy() > 1
    return offsets[np.append((np.diff(owner, prepend=-1) != 0) | (is_real & is_later), True)]


def _trip_table(
    course: Course, offsets: Ints, used: Ints, tracks: pd.DataFrame, zone: str | None
) -> pd.DataFrame:
    """A trip that the user did not name is named by its driver or file, and its start."""
    used_fixes = np.append(np.flatnonzero(course.fate == Fate.USED), 0)
    ends = np.cumsum(used)
    first = np.where(used > 0, used_fixes[ends - used], offsets[:-1])
    last = np.where(used > 0, used_fixes[ends - 1], offsets[:-1])
    start_s = course.time_s[first]
    tracks = tracks.reset_index(drop=True)
    key = tracks["name"]
    if not tracks["is_trip"].all():
        start = pd.Series(np.datetime_as_string(clock_times(start_s, None), timezone="UTC"))
        if (undated := (start == "NaT").to_numpy()).any():
            ends_of = course.lonlat[first[undated]], course.lonlat[last[undated]]
            start.loc[undated] = np.array(content_names(*ends_of, start_s[undated]))
        owner = key.mask(key == "", tracks["driver"])
        key = key.mask(~tracks["is_trip"], owner.mask(owner != "", owner + "@") + start)
    part = key.groupby(key).cumcount()
    trip = key.mask(part > 0, key + "#" + (part + 1).astype(str))
    departure = clock_times(start_s, zone)
    is_first_part = (part == 0) | _is_another_trip(course, first, np.roll(last, 1), zone)
    first_part = trip.where(is_first_part).ffill()
    columns = {"trip": trip, "key": key, "first_part": first_part, "driver": tracks["driver"]}
    return pd.DataFrame(columns | {"departure": departure})


def _is_another_trip(course: Course, resumed: Ints, stopped: Ints, zone: str | None) -> Bools:
    """Whether an id that comes back at fix `resumed`, after fix `stopped`, names a new trip.

    Trip numbers often restart each day. So it does after a night, and after a long pause if it
    comes back somewhere else.
    """
    resumed_s, stopped_s = course.time_s[resumed], course.time_s[stopped]
    pause_s = resumed_s - stopped_s
    day, day_before = (clock_times(each, zone).astype("M8[D]") for each in (resumed_s, stopped_s))
    east, north = (course.lonlat[resumed] - course.lonlat[stopped]).T
    is_elsewhere = np.hypot(east * course.east_m[resumed], north * M_PER_DEGREE) > _ELSEWHERE_M
    is_after_night = (day != day_before) & (pause_s > LONGEST_NIGHT_STOP_S)
    return is_after_night | (is_elsewhere & ((pause_s > PARKED_S) | np.isnan(pause_s)))
