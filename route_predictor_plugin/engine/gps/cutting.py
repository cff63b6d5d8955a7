"""The second pass over the GPS: ordered tracks become cleaned, named trips."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...settings import MatchSettings
from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.errors import InputError
from ..core.modes import MODES, Mode
from ..reading.times import clock_times
from .cleaning import M_PER_DEGREE, PARKED_S, Runs, TrackFixes, clean
from .ordering import OrderedFixes
from .other_modes import set_aside_other_modes
from .scanning import content_names
from .trips import LONGEST_NIGHT_STOP_S, Fate, Trips

MAX_TRIP_FIXES = 1_000_000
BOX_EDGES = ["west", "south", "east", "north"]
_ELSEWHERE_M = 1000.0  #: An id that comes back this far from where it stopped may be a new trip.


class CutTrips(NamedTuple):
    trips: Trips
    #: For each trip: the number of its `used` fixes and their `BOX_EDGES`, its `driver` and
    #: `departure`, and `step_s`, the usual time between the fixes of its track.
    summary: pd.DataFrame


def cut_trips(
    ordered: OrderedFixes, tracks: pd.DataFrame, settings: MatchSettings, zone: str | None
) -> CutTrips | None:
    """Clean tracks and cut them into trips; None if no fix has the status to keep.

    `tracks` has one row per track, with `driver`, `name` and `is_trip`.
    """
    mode = MODES[settings.mode]
    is_new_track = np.diff(ordered.track, prepend=-1) != 0
    kept = np.flatnonzero(ordered.status)
    if not len(kept):
        return None
    starts_run = (is_new_track | (ordered.status != np.roll(ordered.status, 1)))[kept]
    track, lonlat, time_s = (
        ordered.track[kept],
        ordered.lonlat.take(kept, axis=0),
        ordered.time_s[kept],
    )
    fate = np.where(np.isnan(lonlat[:, 0]), Fate.NO_POSITION, Fate.USED).astype(np.uint8)
    lon_degree_m = M_PER_DEGREE * np.cos(np.radians(lonlat[:, 1]))
    fixes = TrackFixes(lonlat, lon_degree_m, time_s, fate, starts_run)
    first = np.flatnonzero(starts_run)
    is_trip = tracks["is_trip"].to_numpy()[track[first]]
    usual = _usual_steps(fixes, track, len(tracks))
    clean(fixes, Runs(np.append(first, len(track)), is_trip, usual[track[first]]), mode)
    if settings.other_modes != "keep":
        set_aside_other_modes(fixes, mode)

    offsets = _trip_offsets(fixes, track, mode)
    bounds, used = _bounds(fixes, offsets)
    if used.max() > MAX_TRIP_FIXES:
        raise InputError(
            f"A trip has more fixes than the limit of {MAX_TRIP_FIXES:,}; name the trip and"
            " driver fields, or thin the fixes."
        )
    table = _trip_table(fixes, offsets, used, tracks.iloc[track[offsets[:-1]]], zone)
    step_s = np.where(np.isnan(time_s[offsets[:-1]]), np.nan, usual[track[offsets[:-1]]])
    summary = table[["driver", "departure"]].assign(used=used, step_s=step_s)
    summary[BOX_EDGES] = bounds
    return CutTrips(Trips(Ragged(lonlat, offsets), time_s, fate, table), summary)


def _usual_steps(fixes: TrackFixes, track: Ints, tracks: int) -> Floats:
    """Each track's median step: in seconds, or in metres if it has no times."""
    steps = np.diff(fixes.time_s)
    if (untimed := np.isnan(steps)).any():
        east, north = np.diff(fixes.lonlat, axis=0)[untimed].T
        steps[untimed] = np.hypot(east * fixes.lon_degree_m[1:][untimed], north * M_PER_DEGREE)
    real = (steps > 0) & (track[1:] == track[:-1])
    medians = pd.Series(steps[real]).groupby(track[1:][real]).median()
    return medians.reindex(range(tracks), fill_value=0.0).to_numpy()


def _bounds(fixes: TrackFixes, offsets: Ints) -> tuple[Floats, Ints]:
    """The bounding box and the number of each trip's USED fixes."""
    is_used = fixes.fate == Fate.USED
    lon, lat = (np.where(is_used, each, np.nan) for each in fixes.lonlat.T)
    sides = [end.reduceat(each, offsets[:-1]) for end in (np.fmin, np.fmax) for each in (lon, lat)]
    return np.column_stack(sides), np.add.reduceat(is_used, offsets[:-1], dtype=np.int64)


def _trip_offsets(fixes: TrackFixes, track: Ints, mode: Mode) -> Ints:
    """Where each trip starts. A piece of track that spans less than `stop_m` is no trip.

    Its fixes are dropped, and are listed under a neighbouring trip of the track if there is one.
    """
    offsets = np.append(np.flatnonzero(fixes.starts_trip), len(track))
    west, south, east, north = _bounds(fixes, offsets)[0].T
    across_m = M_PER_DEGREE * np.hypot((east - west) * np.cos(np.radians(south)), north - south)
    is_real: Bools = across_m > mode.stop_m
    too_short = np.repeat(~is_real, np.diff(offsets)) & (fixes.fate == Fate.USED)
    fixes.fate[too_short] = Fate.TRIP_TOO_SHORT
    owner = track[offsets[:-1]]
    starts_track = np.diff(owner, prepend=-1) != 0
    follows_a_trip = pd.Series(is_real).groupby(owner).cumsum().to_numpy() > 1
    return offsets[np.append(starts_track | (is_real & follows_a_trip), True)]


def _trip_table(
    fixes: TrackFixes, offsets: Ints, used: Ints, tracks: pd.DataFrame, zone: str | None
) -> pd.DataFrame:
    """The table of `Trips`. A trip with no id is named by its driver or file, and its start."""
    used_fixes = np.append(np.flatnonzero(fixes.fate == Fate.USED), 0)
    ends = np.cumsum(used)
    first = np.where(used > 0, used_fixes[ends - used], offsets[:-1])
    last = np.where(used > 0, used_fixes[ends - 1], offsets[:-1])
    start_s = fixes.time_s[first]
    tracks = tracks.reset_index(drop=True)
    key = tracks["name"]
    if not tracks["is_trip"].all():
        start = pd.Series(np.datetime_as_string(clock_times(start_s, None), timezone="UTC"))
        if (undated := (start == "NaT").to_numpy()).any():
            ends_of = fixes.lonlat[first[undated]], fixes.lonlat[last[undated]]
            start.loc[undated] = np.array(content_names(*ends_of, start_s[undated]))
        owner = key.mask(key == "", tracks["driver"])
        key = key.mask(~tracks["is_trip"], owner.mask(owner != "", owner + "@") + start)
    part = key.groupby(key).cumcount()
    trip = key.mask(part > 0, key + "#" + (part + 1).astype(str))
    departure = clock_times(start_s, zone)
    is_first_part = (part == 0) | _is_another_trip(fixes, first, np.roll(last, 1), zone)
    first_part = trip.where(is_first_part).groupby(key).ffill()
    columns = {"trip": trip, "key": key, "first_part": first_part, "driver": tracks["driver"]}
    return pd.DataFrame(columns | {"departure": departure})


def _is_another_trip(fixes: TrackFixes, resumed: Ints, stopped: Ints, zone: str | None) -> Bools:
    """Whether an id that comes back at fix `resumed`, after fix `stopped`, names a new trip.

    Trip numbers often restart each day. So an id names a new trip if it comes back after a night,
    or in another place after a long pause.
    """
    resumed_s, stopped_s = fixes.time_s[resumed], fixes.time_s[stopped]
    pause_s = resumed_s - stopped_s
    day, day_before = (clock_times(each, zone).astype("M8[D]") for each in (resumed_s, stopped_s))
    east, north = (fixes.lonlat[resumed] - fixes.lonlat[stopped]).T
    is_elsewhere = np.hypot(east * fixes.lon_degree_m[resumed], north * M_PER_DEGREE) > _ELSEWHERE_M
    is_after_night = (day != day_before) & (pause_s > LONGEST_NIGHT_STOP_S)
    return is_after_night | (is_elsewhere & ((pause_s > PARKED_S) | np.isnan(pause_s)))
