"""Hours and kinds of day, on the city's clock."""

from typing import Any

import numpy as np

from .arrays import Ints

#: Periods 0 to 23 are the hours of a working day, and 24 to 47 those of a weekend day. The period
#: numbered `PERIODS` stands for an unknown time.
PERIODS = 48
UNKNOWN_HOUR = -1

#: The dates given to a departure that has only a kind of day and a time: a Wednesday and a Sunday.
#: No trip is that old, so a model uses the typical traffic of that hour. NeuroMLR looks at the
#: hour before a departure, so each date follows a day of the same kind (Tuesday and Saturday).
WORKING_DAY = np.datetime64("1970-01-07")
WEEKEND_DAY = np.datetime64("1970-01-11")


def hour_stamp(departures: Any) -> Ints:
    """Whole hours since 1970; `UNKNOWN_HOUR` for NaT."""
    hours = np.asarray(departures).astype("datetime64[h]")
    return np.where(np.isnat(hours), UNKNOWN_HOUR, hours.astype(np.int64))


def weekday_of(times: Any) -> Ints:
    """The day of the week of each datetime64. Monday is 0."""
    days = np.asarray(times).astype("datetime64[D]").astype(np.int64)
    return (days + 3) % 7  # 1 January 1970 was a Thursday.


def period_of_stamp(stamp: Ints) -> Ints:
    hour = stamp % 24
    period = np.where(weekday_of(stamp.astype("datetime64[h]")) >= 5, 24 + hour, hour)
    return np.where(stamp == UNKNOWN_HOUR, PERIODS, period)


def period_of(departures: Any) -> Ints:
    return period_of_stamp(hour_stamp(departures))
