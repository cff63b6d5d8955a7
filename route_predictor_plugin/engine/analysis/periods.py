"""A period of dates, days and hours, and the study's trips in it.

A route is in a period if its departure is. A trip that broke has a route for each part, and is in
the period if any of them is.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from ...period_text import (
    DAY_MINUTES,
    DAY_NAMES,
    EVERY_DAY,
    PeriodParts,
    PeriodTextError,
    parse_period,
)
from ..core.arrays import Array, Bools, Ints
from ..core.clock import weekday_of
from ..core.errors import InputError
from ..storage.contents import Contents
from .departure import has_times


@dataclass(frozen=True)
class Period:
    parts: PeriodParts = field(default_factory=PeriodParts)

    @property
    def is_all(self) -> bool:
        return self.parts == PeriodParts()

    @property
    def description(self) -> str:
        """Such as "2024-03-18 weekdays 07:00-10:00", or "all times". It reads back as a period."""
        return self.parts.text or "all times"

    def contains(self, times: Array) -> Bools:
        """Which times (datetime64, on the city's clock) are in it. NaT is only in all time."""
        times = np.asarray(times, "datetime64[s]")
        if self.is_all:
            return np.ones(len(times), bool)
        minute = (times - times.astype("datetime64[D]")).astype(np.int64) // 60
        is_inside = np.zeros(len(times), bool)
        for start, end in self.parts.hours or [(0, DAY_MINUTES)]:
            is_inside |= (start <= minute) & (minute < end) & self._is_on_its_days(times)
            if end > DAY_MINUTES:  # The small hours belong to the evening before.
                day_before = times - np.timedelta64(1, "D")
                is_inside |= (minute < end - DAY_MINUTES) & self._is_on_its_days(day_before)
        return is_inside & ~np.isnat(times)

    def _is_on_its_days(self, times: Array) -> Bools:
        is_on_date = np.full(len(times), not self.parts.dates)
        for start, end in self.parts.dates:
            is_on_date |= (np.datetime64(start, "s") <= times) & (times < np.datetime64(end, "s"))
        return is_on_date & np.isin(weekday_of(times), list(self.parts.days))


ALL_TIME = Period()


@dataclass(frozen=True)
class PeriodTrips:
    """How much of a study lies in a period."""

    description: str
    trips: int
    #: The length of the period, counting only the time that the GPS covers. None without times.
    hours: float | None
    days: int | None  #: The dates on which the period's trips depart.
    first_date: str | None  #: Of the period's trips, in ISO 8601.
    last_date: str | None


def read_period(contents: Contents, text: str | None) -> Period:
    """The `period` option; all time if it was not given. One that holds no trip is refused."""
    try:
        period = Period(parse_period("" if text is None else str(text)))
    except PeriodTextError as error:
        raise InputError(str(error)) from None
    if period.is_all:
        return period
    if not has_times(contents):
        raise InputError("This study has no trips with times, so it has no periods; leave it out.")
    if not routes_in(contents, period).any():
        raise InputError(
            f"No trip departs in the period {period.description}: {_why_empty(contents, period)}."
        )
    return period


def routes_in(contents: Contents, period: Period) -> Bools:
    """Which of the matched routes depart in the period."""
    return period.contains(departures(contents))


def departures(contents: Contents) -> Array:
    """Each matched route's departure, as datetime64[s]."""
    return contents.matched.table["departure"].to_numpy("datetime64[s]")


def trip_numbers(contents: Contents) -> Ints:
    """A number for each matched route, which the parts of one trip share."""
    trips = contents.matched.table["trip"]
    return contents.once("trip numbers", lambda: pd.factorize(trips)[0].astype(np.int32))


def period_trips(contents: Contents, period: Period) -> PeriodTrips:
    is_inside = routes_in(contents, period)
    trips = len(np.unique(trip_numbers(contents)[is_inside]))
    dates = _dates(departures(contents)[is_inside])
    if not len(dates):
        return PeriodTrips(period.description, trips, None, None, None, None)
    hours = float(period.contains(covered_minutes(contents)).sum() / 60)
    return PeriodTrips(period.description, trips, hours, len(dates), str(dates[0]), str(dates[-1]))


def covered_minutes(contents: Contents) -> Array:
    """Every minute of the dates on which a trip departs, from the first departure to the last."""
    times = departures(contents).astype("datetime64[m]")
    minutes = (_dates(times)[:, None] + np.arange(DAY_MINUTES).astype("timedelta64[m]")).ravel()
    return minutes[(np.nanmin(times) <= minutes) & (minutes <= np.nanmax(times))]


def _dates(times: Array) -> Array:
    return np.unique(times[~np.isnat(times)].astype("datetime64[D]"))


def _why_empty(contents: Contents, period: Period) -> str:
    """Which of its dates, days and hours leaves the period with no trip, and the remedy."""
    times, parts = departures(contents), period.parts
    on_dates = times[Period(replace(parts, days=EVERY_DAY, hours=())).contains(times)]
    if not len(on_dates):
        dates = _dates(times)
        return f"the trips are from {dates[0]} to {dates[-1]}; choose dates that have trips"
    whose = "the trips on those dates" if parts.dates else "the trips"
    days = set(weekday_of(_dates(on_dates)).tolist())
    if not days & parts.days:
        names = ", ".join(DAY_NAMES[day] for day in sorted(days))
        return f"{whose} are only on {names}; choose other days"
    return "there are trips on those days, but none in those hours; choose other hours"
