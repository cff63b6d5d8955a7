"""Reads a query's departure, and says when no training trip has its hour or its driver."""

import unicodedata
from collections.abc import Iterable
from datetime import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Array, Bools
from ..core.clock import PERIODS, WEEKEND_DAY, WORKING_DAY, period_of
from ..core.errors import InputError
from ..models.base import Model
from ..reading.columns import texts
from ..reading.times import read_departures
from ..routes.routes import TRAIN
from ..storage.contents import Contents

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")
_WORKING_DAYS = ("", "working day", "weekday", *_WEEKDAYS, "mon", "tue", "wed", "thu", "fri")
_WEEKEND_DAYS = ("weekend", "sat", "sun", "saturday", "sunday")
#: Each word that may precede a time of day, with the placeholder date of that kind of day.
_DATE_OF_DAY = dict.fromkeys(_WORKING_DAYS, str(WORKING_DAY))
_DATE_OF_DAY |= dict.fromkeys(_WEEKEND_DAYS, str(WEEKEND_DAY))

# These patterns are for text in lower case.
_DAY_AND_TIME = (
    rf"^(?P<day>{'|'.join(_DATE_OF_DAY)}),?\s*"
    r"(?P<time>\d\d?:\d\d(?::\d\d(?:\.\d+)?)?\s*(?:[ap]m)?)$"
)
_DATE = r"\d{4}|[-/.]\w+[-/.]\d"  #: A four-digit year, or two separators as in 18/03/24.
_TIME = r"\d:\d\d|t\d{4}|\d{9}"  #: 00:00, T0000, or a long number such as 20240318000000.
_HOUR_PAST_23 = r"[ t](?:2[4-9]|[3-9]\d|\d{3}):\d\d"
_REMEDY = "write it as 08:30, weekend 08:30 or 2024-03-18T08:30."


def has_times(contents: Contents) -> bool:
    table = contents.matched.table
    return contents.once("has times", lambda: bool(table["departure"].notna().any()))


def read_at(contents: Contents, at: str | datetime | None) -> np.datetime64:
    """The `at` option on the city's clock; NaT if it was not given."""
    if at is None or not str(at).strip():
        return np.datetime64("NaT", "s")
    if not has_times(contents):
        raise InputError(
            "This study's trips have no times of day, so a departure would change nothing;"
            " leave it out."
        )
    return _parse_texts(contents, pa.array([str(at).strip()]))[0]


def read_driver(contents: Contents, driver: str | None) -> str:
    """The `driver` option as text; "" if it was not given."""
    name = "" if driver is None else unicodedata.normalize("NFC", str(driver).strip())
    if name and not contents.drivers:
        raise InputError(
            "This study's trips have no drivers, so a driver would change nothing; leave it out."
        )
    return name


def parse_departures(contents: Contents, column: pd.Series) -> Array:
    """Cells as times on the city's clock (datetime64[s]); NaT for an empty cell.

    A time with no date falls on `WORKING_DAY`, or on `WEEKEND_DAY` if the cell says so.
    """
    if not pd.api.types.is_datetime64_any_dtype(column):
        distinct = pc.dictionary_encode(texts(column))
        return _parse_texts(contents, distinct.dictionary)[distinct.indices.to_numpy()]
    times = _on_city_clock(contents, column)
    is_unread = np.isnat(times) & column.notna().to_numpy()
    if is_unread.any():
        raise _unreadable(column.iloc[is_unread.argmax()])
    return times


def _parse_texts(contents: Contents, cells: pa.Array) -> Array:
    """Parse departures with pyarrow: pandas' string methods would add milliseconds to a click."""
    lower = pc.utf8_lower(cells)

    def matches(pattern: str) -> Bools:
        return np.asarray(pc.match_substring_regex(lower, pattern))

    times = np.full(len(cells), np.datetime64("NaT", "s"))
    is_undated = matches(_DAY_AND_TIME)
    if is_undated.any():
        parts = pc.extract_regex(lower.filter(is_undated), _DAY_AND_TIME).to_pylist()
        with_date = [f"{_DATE_OF_DAY[part['day']]} {part['time']}" for part in parts]
        times[is_undated] = pd.to_datetime(with_date, format="mixed", errors="coerce")
    is_dated = ~is_undated & matches(_DATE) & ~matches(_HOUR_PAST_23)
    if is_dated.any():
        times[is_dated] = _on_city_clock(contents, cells.filter(is_dated))

    is_unread = np.isnat(times) & np.asarray(pc.not_equal(cells, ""))
    if is_unread.any():
        raise _unreadable(cells[is_unread.argmax()])
    at_midnight = is_midnight(times)
    if at_midnight.any():
        dates_alone = cells.filter(at_midnight & ~matches(_TIME))
        if len(dates_alone):
            raise InputError(f"The departure '{dates_alone[0]}' has no time of day; {_REMEDY}")
    return times


def _on_city_clock(contents: Contents, column: pd.Series | pa.Array) -> Array:
    """Parse dates with times, in any format that GPS files may use; NaT for anything else."""
    zone = contents.facts["settings"].get("time_zone")
    return read_departures(column, contents.network.centre, zone)


def _unreadable(cell: object) -> InputError:
    return InputError(f"'{str(cell)[:40]}' cannot be read as a departure; {_REMEDY}")


def is_midnight(times: Array) -> Bools:
    return times == times.astype("datetime64[D]")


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
        notes.append("The departure is on a typical working day.")
    asked = _periods(departures)
    if not asked:
        return notes
    trained = contents.once(
        "training periods", lambda: _periods(_training_trips(contents)["departure"].to_numpy())
    )
    if not trained:
        return [*notes, "The training trips have no times of day, so departures change nothing."]
    missing = asked - trained
    for kind_of_day, periods in (("a working day", range(24)), ("a weekend", range(24, PERIODS))):
        hours = [hour for hour, period in enumerate(periods) if period in missing]
        if not hours:
            continue
        when = f"on {kind_of_day}"
        if trained.intersection(periods):
            when += " " + ", or ".join(f"between {hour}:00 and {hour + 1}:00" for hour in hours)
        notes.append(f"No training trip set out {when}, so other times stand in for it.")
    return notes


def driver_notes(contents: Contents, drivers: Array, models: Iterable[Model]) -> list[str]:
    """Say if these models ignore the driver, or name the drivers who have no training trips."""
    named = set(drivers) - {""}
    if not named:
        return []
    if not any(model.uses_driver for model in models):
        return ["None of these models tells drivers apart, so the driver changes nothing."]
    known = contents.once("training drivers", lambda: set(_training_trips(contents)["driver"]))
    unknown = sorted(named - known)
    if not unknown:
        return []
    who = f"driver {unknown[0]}"
    if len(unknown) > 1:
        who += f" or by {len(unknown) - 1:,} more of the table's drivers"
    return [f"No training trip is by {who}, so an average driver stands in."]


def _periods(departures: Array) -> set[int]:
    """The periods of the week in which these departures fall; see `clock.PERIODS`."""
    return set(np.unique(period_of(departures)).tolist()) - {PERIODS}


def _training_trips(contents: Contents) -> pd.DataFrame:
    journeys = contents.journeys
    return contents.matched.table.iloc[journeys.route[journeys.side == TRAIN]]
