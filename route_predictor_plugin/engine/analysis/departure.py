"""Reads a query's departure, and says when no training trip has its hour or its driver."""

import re
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..core.arrays import Array, Ints
from ..core.clock import PERIODS, WEEKEND_DAY, WORKING_DAY, period_of
from ..core.errors import InputError
from ..reading.columns import texts
from ..reading.times import read_departures
from ..routes.routes import SIDES
from ..storage.contents import Contents

#: The words that may stand before a time of day, and the day that each one means.
_DAYS = {
    **dict.fromkeys(("", "working day", "weekday"), WORKING_DAY),
    **dict.fromkeys(("monday", "tuesday", "wednesday", "thursday", "friday"), WORKING_DAY),
    **dict.fromkeys(("mon", "tue", "wed", "thu", "fri"), WORKING_DAY),
    **dict.fromkeys(("weekend", "saturday", "sunday", "sat", "sun"), WEEKEND_DAY),
}
_DAY_AND_TIME = (
    rf"^(?P<day>{'|'.join(_DAYS)}),?\s*(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m)?)$"
)
#: 00:00, T0000, or a number long enough to hold a time: 20240318000000, or seconds since 1970.
_HAS_TIME = r"\d:\d\d|t\d{4}|\d{9}"
_HOUR_PAST_23 = r"[ t](?:2[4-9]|[3-9]\d|\d{3}):\d\d"
_REMEDY = "write it as 08:30, weekend 08:30 or 2024-03-18T08:30."


def read_at(contents: Contents, at: str | datetime | None) -> np.datetime64:
    """The `at` option on the city's clock; NaT if it was not given."""
    if at is None or at == "":
        return np.datetime64("NaT", "s")
    if not contents.once("has times", lambda: contents.matched.table["departure"].notna().any()):
        raise InputError(
            "This study's trips have no times of day, so a departure would change nothing;"
            " leave it out."
        )
    return parse_departures(contents, pa.array([str(at)]))[0]


def read_driver(contents: Contents, driver: str | None) -> str:
    """The `driver` option as text; "" if it was not given."""
    name = "" if driver is None else str(driver).strip()
    if name and not contents.drivers:
        raise InputError(
            "This study's trips have no drivers, so a driver would change nothing; leave it out."
        )
    return name


def parse_departures(contents: Contents, column: Any) -> Array:
    """Cells as times on the city's clock (datetime64[s]); NaT for an empty cell.

    A time with no date falls on `WORKING_DAY`, or on `WEEKEND_DAY` if the cell says so.
    """
    rows, distinct = pd.factorize(texts(column).to_pandas())
    cells = pd.Series(distinct, dtype="str")
    parts = cells.str.lower().str.extract(_DAY_AND_TIME).dropna()
    is_dated = (cells != "") & ~cells.index.isin(parts.index)

    times = np.full(len(cells), np.datetime64("NaT", "s"))
    if len(parts):
        on_day = parts["day"].map(_DAYS).astype(str) + " " + parts["time"]
        times[parts.index] = pd.to_datetime(on_day, format="mixed", errors="coerce")
    if is_dated.any():
        times[is_dated] = _parse_dated(contents, cells[is_dated])
    unread = cells[np.isnat(times) & (cells != "")]
    if len(unread):
        raise InputError(f"'{unread.iloc[0][:40]}' cannot be read as a departure; {_REMEDY}")
    return times[rows]


def _parse_dated(contents: Contents, cells: pd.Series) -> Array:
    """Dates with times, in any spelling that GPS files may use; NaT for anything else."""
    is_plausible = cells.str.contains(r"\d{4}|\d[-/.]\d+[-/.]\d")
    is_plausible &= ~cells.str.contains(_HOUR_PAST_23, flags=re.IGNORECASE)
    zone = contents.facts["settings"].get("time_zone")
    times = read_departures(pa.array(cells.where(is_plausible, "")), contents.network.centre, zone)
    is_midnight = times == times.astype("datetime64[D]")
    dates_alone = cells[is_midnight & ~cells.str.contains(_HAS_TIME, flags=re.IGNORECASE)]
    if len(dates_alone):
        raise InputError(f"The departure '{dates_alone.iloc[0]}' has no time of day; {_REMEDY}")
    return times


def format_departure(departure: np.datetime64) -> str | None:
    """A departure as text that `read_at` reads back: 08:30, weekend 08:30, or ISO 8601."""
    if np.isnat(departure):
        return None
    moment = pd.Timestamp(departure)
    day = departure.astype("datetime64[D]")
    if day == WORKING_DAY:
        return f"{moment:%H:%M}"
    if day == WEEKEND_DAY:
        return f"weekend {moment:%H:%M}"
    return moment.isoformat()


def departure_notes(contents: Contents, departures: Array) -> list[str]:
    """Say what a time with no date was taken to mean, and which hours have no training trips."""
    notes = []
    if (departures.astype("datetime64[D]") == WORKING_DAY).any():
        notes.append(
            "A time with no date means a typical working day; for Saturday or Sunday, put"
            " 'weekend' before it."
        )
    asked = np.setdiff1d(period_of(departures), [PERIODS])
    if not len(asked):
        return notes
    trained = contents.once("training periods", lambda: _training_periods(contents))
    if not len(trained):
        return [*notes, "The training trips have no times of day, so departures change nothing."]
    for is_weekend, kind_of_day in ((False, "a working day"), (True, "a weekend")):
        hours = asked[(asked >= 24) == is_weekend] % 24
        trained_hours = trained[(trained >= 24) == is_weekend] % 24
        missing = np.setdiff1d(hours, trained_hours)
        if not len(missing):
            continue
        when = f"on {kind_of_day}"
        if len(trained_hours):
            when += " " + ", or ".join(f"between {h}:00 and {h + 1}:00" for h in missing)
        notes.append(f"No training trip set out {when}, so other times stand in for it.")
    return notes


def driver_notes(contents: Contents, drivers: Array) -> list[str]:
    """Name the drivers who have no training trips."""
    named = set(drivers) - {""}
    if not named:
        return []
    known = contents.once("training drivers", lambda: set(_training_trips(contents)["driver"]))
    unknown = sorted(named - known)
    if not unknown:
        return []
    who = f"driver {unknown[0]}"
    if len(unknown) > 1:
        who += f" or by {len(unknown) - 1:,} more of the table's drivers"
    return [f"No training trip is by {who}, so an average driver stands in."]


def _training_periods(contents: Contents) -> Ints:
    return np.setdiff1d(period_of(_training_trips(contents)["departure"]), [PERIODS])


def _training_trips(contents: Contents) -> pd.DataFrame:
    journeys = contents.journeys
    return contents.matched.table.iloc[journeys.route[journeys.side == SIDES.index("train")]]
