"""Reads times in the spellings that users bring, and moves them between UTC and a city's clock."""

import re
from contextlib import suppress
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Array, Bools, Floats
from ..core.errors import InputError, QuestionError
from .columns import numbers, texts
from .date_text import parse_dates
from .spreadsheet_damage import check_not_shortened, check_not_swapped
from .table import arrow_column, is_text, try_cast

DAY_S = 86_400
#: Real dates lie from 1980, when GPS time began, to 2100. Smaller times count from some start.
FIRST_DATE_S, LAST_DATE_S = 315_532_800, 4_102_444_800
_SPREADSHEET_1970 = 25_569  #: A spreadsheet's day number for 1 January 1970.
_LIKELY_DAYS = 36_525, 50_000  #: Its days from 2000 to 2036. Other numbers may be ddmmyy.
#: Text with a colon, or digits that spell a date: 20240201, 20240201083000, 20240201 083000.
_TIME_OR_COMPACT_DATE = r":|^(19|20)\d\d[01]\d[0-3]\d($| |\D?[0-2]\d[0-5]\d[0-5]\d($|\D))"
#: UTC or GMT as a word of a field's name, with any offset: time_utc, "Time (UTC-5)", GMTTime.
_ZONE_IN_NAME = re.compile(
    r"(?<![a-z])(?:date|time|stamp)*(?:utc|gmt)(?:date|time|stamp)*(?![a-z])"
    r"(?: ?(?P<sign>[-+−–]) ?(?P<hours>\d\d?)(?::?(?P<minutes>\d\d)|(?P<fraction>\.\d+))?)?"
)


class Stamps(NamedTuple):
    """Seconds since 1970, or NaN, under each reading of a date such as 01/02/2024."""

    day_first: Floats
    month_first: Floats
    is_clock: Bools  #: True where no zone was stated, so that it is the city's clock time.


class TimeReader:
    """Reads a time field batch by batch, and works out whether the day or the month comes first."""

    def __init__(self, date_order: str | None) -> None:
        """`date_order` is the user's setting, or None for an input that has no such setting."""
        self._date_order = date_order
        #: For each order, how many dates can only be read in that order.
        self._evidence = {"day-first": 0, "month-first": 0}
        self._ambiguous_date = ""

    def read(self, column: Any, field: str, dates: Any = None) -> Stamps:
        """`dates` is a column of dates, for times that are only a time of day.

        A zone in the field's name holds for the times that state none.
        """
        stamps = self._read_with_dates(arrow_column(column), field, dates)
        offset_s = stated_offset_s(field)
        if offset_s is None:
            return stamps
        shift_s = np.where(stamps.is_clock, offset_s, 0.0)
        return Stamps(
            stamps.day_first - shift_s, stamps.month_first - shift_s, np.zeros(len(shift_s), bool)
        )

    def _read_with_dates(self, column: pa.Array, field: str, dates: Any) -> Stamps:
        stamps = self._read_column(column, field)
        if dates is None or (np.fmax(stamps.day_first, stamps.month_first) >= FIRST_DATE_S).any():
            return stamps
        days = self._read_column(arrow_column(dates), "date")
        day_first, month_first = (_date_s(each) // DAY_S * DAY_S for each in days[:2])
        is_no_date = (days.day_first > 0) & (day_first < FIRST_DATE_S)
        if is_no_date.sum() > (day_first >= FIRST_DATE_S).sum():
            raise InputError(
                f"'{texts(dates)[is_no_date.argmax()]}' beside the times in '{field}' is not a"
                " date; write dates as in 2024-02-01, or leave their field out."
            )
        values = numbers(column, thousands=False)
        is_number = np.isfinite(values)
        time_s = _time_of_day_s(values) if is_number.any() else stamps.day_first
        return Stamps(day_first + time_s, month_first + time_s, stamps.is_clock | is_number)

    @property
    def order(self) -> str:
        """How the dates read so far must be read: "auto" if it makes no difference."""
        likelier = max(self._evidence, key=self._evidence.__getitem__)
        if self._date_order in self._evidence:
            if self._evidence[likelier] and not self._evidence[self._date_order]:
                raise InputError(
                    f"Some dates cannot be read {self._date_order}; set date_order to {likelier}."
                )
            return self._date_order
        if self._evidence["day-first"] != self._evidence["month-first"]:
            return likelier
        if self._ambiguous_date:
            remedy = "write them year first, as in 2024-02-01"
            if self._date_order:
                remedy = f"set date_order to day-first or month-first, or {remedy}"
            orders = self._evidence if self._date_order else ()
            raise QuestionError(
                f"In dates such as '{self._ambiguous_date}' either the day or the month may be"
                f" first; {remedy}.",
                {order.capitalize(): {"date_order": order} for order in orders},
            )
        return "auto"

    def _read_column(self, column: pa.Array, field: str) -> Stamps:
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _from_timestamps(column)
        if pa.types.is_duration(column.type):
            seconds = column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s")
            return _unambiguous(seconds, is_clock=False)
        if is_text(column):
            check_not_shortened(column, field)
            for iso_type in (pa.timestamp("ns"), pa.timestamp("ns", "UTC")):
                if (timestamps := try_cast(column, iso_type)) is not None:
                    return _from_timestamps(timestamps)
        if (floats := try_cast(column, pa.float64())) is not None:
            values = numbers(floats)
            if not _are_compact_dates(values) and not _are_day_numbers(values):
                return _unambiguous(_epoch_s(values, field), is_clock=False)
        return self._read_text(texts(column), field)

    def _read_text(self, column: pa.Array, field: str) -> Stamps:
        """Refuse a column in which most cells are not times. A few such cells become NaN."""
        encoded = pc.dictionary_encode(column)
        cells, rows = encoded.dictionary, encoded.indices.to_numpy()
        stamps = _from_text(cells, field)
        fits_day_first, fits_month_first = (
            ~np.isnan(stamps.day_first),
            ~np.isnan(stamps.month_first),
        )
        self._evidence["day-first"] += int((fits_day_first & ~fits_month_first).sum())
        self._evidence["month-first"] += int((fits_month_first & ~fits_day_first).sum())
        is_ambiguous = np.abs(stamps.day_first - stamps.month_first) > 0
        if not is_ambiguous.any() and (fits_day_first != fits_month_first).any():
            check_not_swapped(cells, field)
        if is_ambiguous.any() and not self._ambiguous_date:
            self._ambiguous_date = str(cells[is_ambiguous.argmax()])

        is_read = fits_day_first | fits_month_first
        is_unread = ~is_read & pc.not_equal(cells, "").to_numpy(zero_copy_only=False)
        if is_unread[rows].sum() > is_read[rows].sum():
            raise InputError(
                f"'{str(cells[is_unread.argmax()])[:40]}' in the field '{field}' is not a time;"
                " write times as in 2024-02-01 08:30:00, or choose another field."
            )
        return Stamps(stamps.day_first[rows], stamps.month_first[rows], stamps.is_clock[rows])


def stated_offset_s(field: str) -> float | None:
    """How far ahead of UTC a field's name says that its times are; None if it names no zone."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field).lower()
    found = _ZONE_IN_NAME.search(words)
    if found is None:
        return None
    hours = sum(float(found[part] or 0) for part in ("hours", "fraction"))
    offset_s = hours * 3600 + int(found["minutes"] or 0) * 60
    return offset_s if found["sign"] in ("+", None) else -offset_s


def read_departures(
    column: Any,
    centre: tuple[float, float],
    zone: str | None = None,
    *,
    field: str = "departure",
    dates: Any = None,
    date_order: str | None = None,
) -> Array:
    """Times on the clock of `zone`, or else of the place `centre`; NaT where there is no date."""
    reader = TimeReader(date_order)
    stamps = reader.read(column, field, dates)
    seconds = stamps.month_first if reader.order == "month-first" else stamps.day_first
    # A departure never counts from some start, so a small number with a fraction is a day number.
    if np.nanmax(seconds, initial=0) < FIRST_DATE_S and (seconds % 1 > 0).any():
        return clock_times(_day_number_s(seconds).round(), None)
    as_written = clock_times(seconds, None)
    is_zoned = ~stamps.is_clock & np.isfinite(seconds)
    if not is_zoned.any():
        return as_written
    return np.where(is_zoned, clock_times(seconds, zone or zone_at(*centre)), as_written)


def _unambiguous(seconds: Floats, *, is_clock: bool) -> Stamps:
    return Stamps(seconds, seconds, np.full(len(seconds), is_clock))


def _from_timestamps(column: pa.Array) -> Stamps:
    instants = column.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    seconds = (instants - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return _unambiguous(seconds, is_clock=getattr(column.type, "tz", None) is None)


def _from_text(cells: pa.Array, field: str) -> Stamps:
    """Each cell is a date, a time or both, or else a number."""
    may_be_number = pc.invert(pc.match_substring_regex(cells, _TIME_OR_COMPACT_DATE))
    values = np.full(len(cells), np.nan)
    values[np.asarray(may_be_number)] = numbers(cells.filter(may_be_number), thousands=False)
    is_number = ~np.isnan(values)
    are_days = _are_day_numbers(values)
    seconds = _day_number_s(values) if are_days else _epoch_s(values, field)
    day_first, month_first, has_zone = parse_dates(pc.if_else(is_number, "", cells))
    return Stamps(
        np.where(is_number, seconds, day_first),
        np.where(is_number, seconds, month_first),
        np.where(is_number, are_days, ~has_zone & ~np.isnan(np.fmax(day_first, month_first))),
    )


def _are_compact_dates(values: Floats) -> bool:
    """Whether these numbers are dates such as 20240201083000 or 20240201."""
    sample = values[np.isfinite(values)][:99]
    if not len(sample):
        return False
    middle = np.median(sample)
    return bool(1.98e13 < middle < 2.1e13 or 1.98e7 < middle < 2.1e7)


def _are_day_numbers(values: Floats) -> bool:
    """Whether these are a spreadsheet's days (1982 to 2099), too close together to be seconds."""
    known = values[np.isfinite(values)]
    if len(known) < 2 or not 30_000 < known.min() < known.max() < 73_000:
        return False
    return bool(np.median(np.diff(np.unique(known))) < 0.01)


def _date_s(values: Floats) -> Floats:
    """A field of dates holds no elapsed seconds, so its small numbers are a spreadsheet's days."""
    is_day = (values > _LIKELY_DAYS[0]) & (values < _LIKELY_DAYS[1])
    return np.where(is_day, _day_number_s(values), values)


def _day_number_s(days: Floats) -> Floats:
    return np.round((days - _SPREADSHEET_1970) * DAY_S, 3)


def _epoch_s(values: Floats, field: str) -> Floats:
    """Numbers as seconds. Their size tells seconds from milli-, micro- and nanoseconds."""
    per_second = np.array([1, 1e3, 1e6, 1e9])[np.digitize(values, (1e11, 1e14, 1e17))]
    if field.lower().rstrip(")]").endswith(("_ms", " ms", "(ms", "[ms", "millis")):
        per_second[values < FIRST_DATE_S] = 1e3  # Only the name tells the unit of elapsed time.
    return values / per_second


def _time_of_day_s(values: Floats) -> Floats:
    """Beside a date, numbers are fractions of the day, or hhmmss, or else seconds."""
    known = values[np.isfinite(values)]
    if known.max() < 1:
        return np.round(values * DAY_S, 3)
    if (known % 100 < 60).all() and (known % 10_000 < 6000).all():
        return values // 10_000 * 3600 + values % 10_000 // 100 * 60 + values % 100
    return values


def zone_at(lon: float, lat: float) -> str:
    """The time zone of a place, from a map that is stored on this machine."""
    from tzfpy import get_tz

    return get_tz(lon, lat) or "UTC"


def checked_zone(name: str) -> str:
    """The zone's name as the time zone database spells it."""
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name).key
    for known in available_timezones():
        if known.casefold() == name.strip().casefold():
            return known
    raise InputError(f"The time zone '{name}' is not known; give one such as Europe/Lisbon.")


def _instants(seconds: Floats) -> pd.DatetimeIndex:
    whole = np.floor(np.nan_to_num(seconds)).astype(np.int64).astype("datetime64[s]")
    return pd.DatetimeIndex(whole).where(~np.isnan(seconds))


def clock_times(utc_s: Floats, zone: str | None) -> Array:
    """Instants as a zone's clock shows them (datetime64[s]); NaT outside 1980 to 2099."""
    is_date = (utc_s >= FIRST_DATE_S) & (utc_s < LAST_DATE_S)
    instants = _instants(np.where(is_date, utc_s, np.nan)).tz_localize("UTC")
    return instants.tz_convert(zone or "UTC").tz_localize(None).to_numpy("datetime64[s]")


def utc_of_clock(clock_s: Floats, zone: str, *, is_summer: bool) -> Floats:
    """The instants at which a zone's clock shows these times.

    When the clocks go back an hour repeats, and `is_summer` chooses its first occurrence.
    """
    minutes, rows = np.unique(clock_s // 60 * 60, return_inverse=True)
    zoned = _instants(minutes).tz_localize(
        zone, ambiguous=np.full(len(minutes), is_summer), nonexistent=pd.Timedelta(hours=1)
    )
    return clock_s + (zoned.as_unit("s").asi8 - minutes)[rows]
