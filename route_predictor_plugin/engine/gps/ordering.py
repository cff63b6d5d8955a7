"""Puts fixes in the order of travel, on one clock, whatever the order of the rows."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, grouped, offsets_of
from ..reading.times import DAY_S, FIRST_DATE_S, LAST_DATE_S, utc_of_clock
from .minutes import spread_over_minutes
from .scanning import RawFixes, Seen
from .trips import Fate

_SAME_PLACE_DEG = 0.005  #: About 500 m.


class Timing(NamedTuple):
    """How the times of a whole input are to be read."""

    is_month_first: bool
    zone: str | None  #: None if the times are absent, or only count seconds from some start.
    has_time_of_day: bool
    interval_s: float


class OrderedFixes(NamedTuple):
    """Fixes by track, then by time; by their rows where a track has no times."""

    track: Ints
    lonlat: Floats
    time_s: Floats
    status: Ints


def in_order(
    track: Ints, fixes: RawFixes, is_trip: Bools, timing: Timing, seen: Seen
) -> tuple[OrderedFixes, dict[Fate, int]]:
    """Sort fixes, with their times in UTC. `is_trip` says which tracks have a trip id.

    Also returns how many fixes were dropped for their times. Those whose times had to be filled in
    are counted in `seen`.
    """
    time_s = (fixes.month_first if timing.is_month_first else fixes.day_first).copy()
    if not timing.has_time_of_day:
        return _in_row_order(track, fixes, np.nan_to_num(time_s) // DAY_S, is_trip), {}
    is_timed = np.bincount(track, ~np.isnan(time_s), len(is_trip)) > 0
    no_time = np.isnan(time_s) & is_timed[track]
    wrong_date = (time_s < (FIRST_DATE_S if timing.zone else -FIRST_DATE_S)) | (
        time_s >= (LAST_DATE_S if timing.zone else FIRST_DATE_S)
    )
    time_s[wrong_date] = np.nan
    seen.timed_within_minute += spread_over_minutes(time_s, track, fixes.row_order, fixes.lonlat)
    seen.timed_by_interval += _space_out(time_s, track, fixes.row_order, is_trip, timing.interval_s)
    if timing.zone and (on_clock := np.flatnonzero(fixes.is_clock & ~np.isnan(time_s))).size:
        time_s[on_clock] = _utc_s(
            time_s[on_clock], track[on_clock], fixes.row_order[on_clock], timing.zone
        )
    time_s = time_s.round(3)

    rows = np.flatnonzero(~(no_time | wrong_date))
    ticks = time_s * 1000 + FIRST_DATE_S * 1000
    if not is_timed.all():
        ticks = np.where(is_timed[track], ticks, np.unique(fixes.row_order, return_inverse=True)[1])
    rows = rows[_order(track[rows], ticks[rows], fixes, rows)]
    ordered = OrderedFixes(
        track[rows], fixes.lonlat.take(rows, axis=0), time_s[rows], fixes.status[rows]
    )
    return ordered, {Fate.NO_TIME: int(no_time.sum()), Fate.WRONG_DATE: int(wrong_date.sum())}


def _in_row_order(track: Ints, fixes: RawFixes, day: Floats, is_trip: Bools) -> OrderedFixes:
    """Order fixes that have at most a date. A new date ends a trip, as a new status does.

    A trip that the user named runs over midnight if its next row carries on from the same place.
    """
    rows = np.lexsort((*fixes.lonlat.round(7).T, fixes.status, fixes.row_order, day, track))
    track, lonlat, status = track[rows], fixes.lonlat[rows], fixes.status[rows]
    days_on = np.diff(day[rows])
    runs_over_midnight = (
        is_trip[track[1:]]
        & (days_on == 1)
        & (np.diff(fixes.row_order[rows]) == 1)
        & (np.abs(np.diff(lonlat, axis=0)).max(axis=1) < _SAME_PLACE_DEG)
    )
    new_dates = offsets_of((days_on != 0) & ~runs_over_midnight).astype(np.uint32)
    # The hash of a kept status is odd, so adding an even number never makes it 0.
    status = np.where(status, status + 2 * new_dates, 0)
    return OrderedFixes(track, lonlat, np.full(len(track), np.nan), status)


def _order(track: Ints, ticks: Floats, fixes: RawFixes, rows: Ints) -> Ints:
    """Sort by track and time, and break ties by status and position, so row order never matters.

    Track and milliseconds are packed into one key, which sorts far faster than four columns.
    """
    key = (track.astype(np.uint64) << np.uint64(43)) + np.rint(ticks).astype(np.uint64)
    order = np.argsort(key, kind="stable")
    is_tie = np.diff(key[order]) == 0
    places = np.flatnonzero(np.append(is_tie, False) | np.append(False, is_tie))[: len(order)]
    tied = order[places]
    order[places] = tied[
        np.lexsort((*fixes.lonlat[rows[tied]].round(7).T, fixes.status[rows[tied]], key[tied]))
    ]
    return order


def _space_out(
    time_s: Floats, track: Ints, row_order: Floats, is_trip: Bools, step_s: float
) -> int:
    """Where every fix of a trip bears its start time, set them `step_s` apart, and count them."""
    if not is_trip.any():
        return 0
    some_time = np.full(len(is_trip), np.nan)
    some_time[track] = time_s
    has_one_time = is_trip & (np.bincount(track, time_s != some_time[track], len(is_trip)) == 0)
    rows = np.flatnonzero(has_one_time[track])
    rows = rows[np.lexsort((row_order[rows], track[rows]))]
    rank = np.arange(len(rows)) - np.searchsorted(track[rows], track[rows])
    time_s[rows] += step_s * rank
    return int(np.count_nonzero(rank))


def _utc_s(clock_s: Floats, track: Ints, row_order: Floats, zone: str) -> Floats:
    """Clock times as UTC. The hour that occurs twice each autumn is settled track by track."""
    early, late = (utc_of_clock(clock_s, zone, is_summer=each) for each in (True, False))
    early, late = np.minimum(early, late), np.maximum(early, late)
    twice = early != late
    if not twice.any():
        return early
    tracks = grouped(track, 0)
    for each in np.unique(track[twice]):
        rows = tracks.row(each)
        sure_s, unsure = early[rows[~twice[rows]]], rows[twice[rows]]
        autumn = np.round(clock_s[unsure] / 1e7)  # 116 days: one value for each change of clocks.
        for year in np.unique(autumn):
            hour = unsure[autumn == year]
            hour = hour[np.argsort(row_order[hour])]
            second = hour[_is_second_pass(early[hour], late[hour], sure_s)]
            early[second] = late[second]
    return early


def _is_second_pass(early: Floats, late: Floats, sure_s: Floats) -> Bools:
    """Which fixes of the repeated hour, in the order of their rows, follow the change of clocks.

    If their times step back once, that is the change. Otherwise they all go with the nearer of the
    track's unambiguous times, `sure_s`, before the hour or after it.
    """
    steps = np.diff(early)
    is_newest_first = (steps < 0).sum() > (steps > 0).sum()
    setbacks = np.flatnonzero(steps > 0 if is_newest_first else steps < 0)
    if len(setbacks) == 1:
        return (np.arange(len(early)) > setbacks[0]) != is_newest_first
    before_s = early.min() - sure_s[sure_s < early.min()].max(initial=-np.inf)
    after_s = sure_s[sure_s > late.max()].min(initial=np.inf) - late.max()
    return np.full(len(early), after_s < before_s)
