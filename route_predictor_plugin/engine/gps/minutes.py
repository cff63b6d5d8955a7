"""Restores the order and the spacing of fixes whose times were cut to the minute."""

import numpy as np

from ..core.arrays import Floats, Ints

_IN_ORDER_SHARE = 0.9  #: Rows keep the order of travel if so many of the minutes follow in order.


def spread_over_minutes(time_s: Floats, track: Ints, row_order: Floats, lonlat: Floats) -> int:
    """Spread the fixes of each minute evenly over it, and count them. This changes `time_s`.

    It applies to tracks that have only whole minutes, with several places in some of them.
    """
    is_timed = ~np.isnan(time_s)
    has_seconds = np.bincount(track, is_timed & (time_s != np.floor(time_s / 60) * 60)) > 0
    rows = np.flatnonzero(is_timed & ~has_seconds[track])
    rows = rows[np.lexsort((row_order[rows], track[rows]))]
    rows = rows[_is_in_order(time_s[rows], track[rows])]
    rows = rows[np.lexsort((time_s[rows], track[rows]))]
    same_track = np.diff(track[rows]) == 0
    same_minute = same_track & (np.diff(time_s[rows]) == 0)
    moves = same_minute & (np.abs(np.diff(lonlat[rows], axis=0)).sum(axis=1) > 0)
    # If each track has only one time, that is the start of a trip.
    if not moves.any() or same_minute[same_track].all():
        return 0
    rows = rows[np.isin(track[rows], track[rows[1:][moves]])]
    time_s[rows] += _seconds(time_s[rows], track[rows], lonlat[rows])
    return len(rows)


def _is_in_order(time_s: Floats, track: Ints) -> Ints:
    """For each fix, in row order, whether its track runs oldest first or newest first."""
    step_s, owner = np.diff(time_s) * (np.diff(track) == 0), track[1:]
    tracks = track.max(initial=0) + 1
    later, earlier = (np.bincount(owner, each, tracks) for each in (step_s > 0, step_s < 0))
    # One step may go the other way, as when the clocks go back.
    return (np.maximum(later, earlier) + 1 >= _IN_ORDER_SHARE * (later + earlier))[track]


def _seconds(minute_s: Floats, track: Ints, lonlat: Floats) -> Floats:
    """The second of each fix. They are sorted by track, by minute and by row."""
    starts = np.flatnonzero(np.append(True, (np.diff(track) != 0) | (np.diff(minute_s) != 0)))
    sizes = np.diff(starts, append=len(track))
    lasts, owner = starts + sizes - 1, track[starts]
    follows = np.append(False, (np.diff(owner) == 0) & (np.diff(minute_s[starts]) == 60))
    is_followed = np.roll(follows, -1)

    # Within a minute, the rows run in the direction that joins it better to the minute before.
    forward, backward = (
        np.nan_to_num(np.hypot(*(lonlat[begin] - lonlat[np.roll(end, 1)]).T)) * follows
        for begin, end in ((starts, lasts), (lasts, starts))
    )
    gain = np.bincount(owner, forward - backward)
    is_backward = np.where(gain == 0, gain.sum(), gain)[track] > 0
    size = sizes.repeat(sizes)
    rank = np.arange(len(track)) - starts.repeat(sizes)
    rank = np.where(is_backward, size - 1 - rank, rank)

    # A trip fills only the end of its first minute, and only the start of its last.
    is_first, is_last = is_followed & ~follows, follows & ~is_followed
    beside = np.select([is_first, is_last], [np.roll(sizes, -1), np.roll(sizes, 1)])
    slots = np.maximum(sizes, beside)
    return (rank + ((slots - sizes) * is_first).repeat(sizes)) * 60 / slots.repeat(sizes)
