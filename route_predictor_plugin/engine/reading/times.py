"""Reads times in the spellings that users bring, and moves them between UTC and a city's clock."""

from contextlib import suppress
from datetime import date
from typing import Any, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Array, Bools, Floats
from ..core.errors import InputError
from .columns import numbers, texts
from .table import arrow_column, is_text

DAY_S = 86_400
#: Real dates lie from 1980, when GPS time began, to 2100. Less is seconds from some start.
FIRST_DATE_S, LAST_DATE_S = 315_532_800, 4_102_444_800
_SPREADSHEET_1970 = 25_569  #: Spreadsheets count days, and this one is 1 January 1970.
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_COMPACT = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)[t_ -]?([0-2]\d)([0-5]\d)([0-5]\d)(\D.*)?$"
_COMPACT_DATE = r"^((?:19|20)\d\d)([01]\d)([0-3]\d)( .*)?$"
_STAMP = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +)?"
    r"(?:(?P<a>\d{1,4}|[a-z]{3,9})(?P<mark>[-/. ]) *(?P<b>\d{1,2}|[a-z]{3,9})[-/., ]+"
    r"(?P<c>\d{4}|\d{1,2})\.?(?:[t_, ]+|$))?"
    r"(?:(?P<hour>\d{1,3})[:.](?P<minute>[0-5]?\d)(?:[:.](?P<second>[0-6]?\d(?:[.,]\d+)?))?"
    r" *(?P<half>[ap]?)\.?m?\.? *(?P<utc>z|utc|gmt)? *"
    r"(?:(?P<sign>[-+])(?P<zone_hours>\d\d?):?(?P<zone_minutes>\d\d)?)?)?$"
)


class Stamps(NamedTuple):
    """Seconds since 1970, or NaN, under each reading of a date such as 01/02/2024."""

    day_first: Floats
    month_first: Floats
    is_clock: Bools  #: True where no zone was stated, so that it is the city's clock time.


class TimeReader:
    """Reads a time field batch by batch, and gathers what tells the day from the month."""

    def __init__(self, date_order: str | None) -> None:
        """`date_order` is the user's setting, or None where she has no such setting."""
        self._date_order = date_order
        self._misfits = {"day-first": 0, "month-first": 0}
        self._example = ""

    def read(self, column: Any, field: str, dates: Any = None) -> Stamps:
        """`dates` is a column of dates, for times that are only a time of day."""
        column = arrow_column(column)
        stamps = self._stamps(column, field)
        if dates is None or (np.fmax(*stamps[:2]) >= FIRST_DATE_S).any():
            return stamps
        days = self._stamps(arrow_column(dates), field)
        clock_s = _time_of_day_s(column, stamps.day_first)
        both = (each // DAY_S * DAY_S + clock_s for each in days[:2])
        is_clock = stamps.is_clock | np.isfinite(numbers(column, thousands=False))
        return Stamps(next(both), next(both), is_clock)

    @property
    def order(self) -> str:
        """How the dates read so far must be read: "auto" if it makes no difference."""
        if self._date_order in self._misfits:
            other = min(self._misfits, key=self._misfits.__getitem__)
            if self._misfits[self._date_order] and not self._misfits[other]:
                raise InputError(
                    f"Some dates cannot be read {self._date_order}; set date_order to {other}."
                )
            return self._date_order
        if len(set(self._misfits.values())) > 1:
            return min(self._misfits, key=self._misfits.__getitem__)
        if self._example:
            remedy = "set date_order to day-first or month-first, or " * bool(self._date_order)
            raise InputError(
                f"In dates such as '{self._example}' either the day or the month may be first;"
                f" {remedy}write them year first, as in 2024-02-01."
            )
        return "auto"

    def _stamps(self, column: pa.Array, field: str) -> Stamps:
        if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
            return _from_timestamps(column)
        if pa.types.is_duration(column.type):
            return _plain(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"), False)
        for kind in (pa.timestamp("ns"), pa.timestamp("ns", "UTC"), pa.float64()):
            with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
                if is_text(column) or kind == pa.float64():
                    column[:1].cast(kind, safe=False)  # A failed cast is slow on a whole column.
                    cast = column.cast(kind, safe=False)
                    if kind != pa.float64():
                        return _from_timestamps(cast)
                    if not _is_compact(values := numbers(cast)):
                        return _plain(_epoch_s(values, field), False)
        distinct = pc.dictionary_encode(texts(column))
        stamps, rows = self._from_text(distinct.dictionary, field), distinct.indices.to_numpy()
        unread = np.isnan(np.fmax(*stamps[:2])) & _mask(pc.not_equal(distinct.dictionary, ""))
        if unread.any() and unread[rows].sum() > np.isfinite(np.fmax(*stamps[:2]))[rows].sum():
            raise InputError(
                f"'{str(distinct.dictionary[unread.argmax()])[:40]}' in the field '{field}' is not"
                " a time; write times as in 2024-02-01 08:30:00, or choose another field."
            )
        return Stamps(*(each[rows] for each in stamps))

    def _from_text(self, cells: pa.Array, field: str) -> Stamps:
        text = pc.replace_substring_regex(pc.utf8_lower(cells), r"[\s\x{a0}\x{202f}]+", " ")
        text = pc.replace_substring_regex(text, _COMPACT, r"\1-\2-\3 \4:\5:\6\7")
        text = pc.replace_substring_regex(text, _COMPACT_DATE, r"\1-\2-\3\4")
        values = numbers(text, thousands=False)
        parts = pc.extract_regex(pc.if_else(np.isnan(values), text, "?"), _STAMP)
        found = dict(zip((each.name for each in parts.type), parts.flatten(), strict=True))
        day_first, month_first = _dates_s(found)
        for order, mine, other in (
            ("day-first", day_first, month_first),
            ("month-first", month_first, day_first),
        ):
            self._misfits[order] += int((np.isnan(mine) & ~np.isnan(other)).sum())
        if (differ := np.abs(day_first - month_first) > 0).any():
            self._example = self._example or str(cells[differ.argmax()])
        clock_s, is_clock = _clock_s(found)
        is_number, epoch_s = ~np.isnan(values), _epoch_s(values, field)
        both = (np.where(is_number, epoch_s, days + clock_s) for days in (day_first, month_first))
        return Stamps(next(both), next(both), is_clock & ~is_number | _is_days(values))


def read_departures(
    column: Any, centre: tuple[float, float], zone: str | None = None, day: date | None = None
) -> Array:
    """Times on the clock of `zone`, or else of the place. A bare time of day falls on `day`."""
    reader = TimeReader(None)
    stamps = reader.read(column, "departure")
    seconds = stamps.month_first if reader.order == "month-first" else stamps.day_first
    if day:
        midnight_s = (day - date(1970, 1, 1)).days * DAY_S
        seconds = seconds + midnight_s * (stamps.is_clock & (seconds < DAY_S))
    # A departure is no count of seconds, so a small number with a fraction is a spreadsheet's day.
    if np.nanmax(seconds, initial=0) < FIRST_DATE_S and (seconds % 1 > 0).any():
        return clock_times(_spreadsheet_clock_s(seconds).round(), None)
    is_zoned, plain = ~stamps.is_clock & np.isfinite(seconds), clock_times(seconds, None)
    if not is_zoned.any():
        return plain
    return np.where(is_zoned, clock_times(seconds, zone or zone_at(*centre)), plain)


def _mask(flags: pa.Array) -> Bools:
    return flags.fill_null(False).to_numpy(zero_copy_only=False)


def _plain(seconds: Floats, is_clock: bool) -> Stamps:
    return Stamps(seconds, seconds, np.full(len(seconds), is_clock))


def _from_timestamps(column: pa.Array) -> Stamps:
    instants = column.to_numpy(zero_copy_only=False).astype("datetime64[us]")
    seconds = (instants - np.datetime64(0, "us")) / np.timedelta64(1, "s")
    return _plain(seconds, getattr(column.type, "tz", None) is None)


def _is_compact(values: Floats) -> bool:
    """Whether numbers need reading as text: 20240201083000, 20240201 or a spreadsheet's days."""
    middle = np.median(values[np.isfinite(values)][:99]) if np.isfinite(values).any() else 0
    return bool(1.98e13 < middle < 2.1e13 or 1.98e7 < middle < 2.1e7 or _is_days(values))


def _is_days(values: Floats) -> bool:
    """Days as a spreadsheet counts them, which lie too close together to be seconds."""
    known = values[np.isfinite(values)]
    if len(known) < 2 or not 30_000 < known.min() < known.max() < 73_000:
        return False
    return bool(np.median(np.diff(np.unique(known))) < 0.01)


def _spreadsheet_clock_s(days: Floats) -> Floats:
    return np.round((days - _SPREADSHEET_1970) * DAY_S, 3)


def _epoch_s(values: Floats, field: str) -> Floats:
    """Numbers as seconds. Their size tells seconds from milli-, micro- and nanoseconds."""
    if _is_days(values):
        return _spreadsheet_clock_s(values)
    power = np.digitize(values, (1e11, 1e14, 1e17))
    if field.lower().rstrip(")]").endswith(("_ms", " ms", "(ms", "[ms", "millis")):
        power[values < FIRST_DATE_S] = 1
    return values / np.array([1, 1e3, 1e6, 1e9])[power]


def _time_of_day_s(column: pa.Array, seconds: Floats) -> Floats:
    """Beside a date, a number is a fraction of the day, or hhmmss, or else seconds."""
    values = numbers(column, thousands=False)
    known = values[np.isfinite(values)]
    if not len(known):
        return seconds
    if known.max() < 1:
        return np.round(values * DAY_S, 3)
    if (known % 100 < 60).all() and (known % 10_000 < 6000).all():
        return values // 10_000 * 3600 + values % 10_000 // 100 * 60 + values % 100
    return values


def _figures(part: pa.Array) -> Floats:
    """A part of a date or time as a number: 0 if it is left out, NaN if nothing matched."""
    distinct = pc.dictionary_encode(part, null_encoding="encode")
    cells = distinct.dictionary
    month = pc.index_in(pc.utf8_slice_codeunits(cells, 0, 3), pa.array(_MONTHS))
    values = np.fmax(numbers(cells, thousands=False), numbers(month) + 1)
    return np.where(_mask(pc.equal(cells, "")), 0, values)[distinct.indices.to_numpy()]


def _dates_s(found: dict[str, pa.Array]) -> tuple[Floats, Floats]:
    """Each date's midnight, with the day first and with the month first; 0 for a bare time."""
    a, b, c = (_figures(found[name]) for name in "abc")
    a_is_word, b_is_word = (_mask(pc.ascii_is_alpha(found[name])) for name in "ab")
    year = np.where(c < 100, (c + 30) % 100 + 1970, c)
    day_first, month_first = _midnight_s(year, b, a), _midnight_s(year, a, b)
    # Nobody writes the month first with dots.
    is_day_first = b_is_word | (_mask(pc.equal(found["mark"], ".")) & ~a_is_word)
    is_bare = _mask(pc.and_(pc.equal(found["a"], ""), pc.not_equal(found["hour"], "")))
    cases = [is_bare, a > 31, a_is_word, is_day_first]
    settled = [np.zeros(len(a)), _midnight_s(a, b, c), month_first, day_first]
    return np.select(cases, settled, day_first), np.select(cases, settled, month_first)


def _midnight_s(year: Floats, month: Floats, day: Floats) -> Floats:
    months = np.nan_to_num((year - 1970) * 12 + month - 1).astype(np.int64).astype("datetime64[M]")
    first, following = (
        (months + np.timedelta64(k, "M")).astype("datetime64[D]").astype(np.int64) for k in (0, 1)
    )
    is_real = (year > 999) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(is_real, (first + day - 1) * DAY_S, np.nan)


def _clock_s(found: dict[str, pa.Array]) -> tuple[Floats, Bools]:
    """The seconds from midnight, less any zone's offset, and whether no zone was stated."""
    hour, minute, second = (_figures(found[name]) for name in ("hour", "minute", "second"))
    is_am, is_pm = (_mask(pc.equal(found["half"], half)) for half in "ap")
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    offset_s = _figures(found["zone_hours"]) * 3600 + _figures(found["zone_minutes"]) * 60
    offset_s[_mask(pc.equal(found["sign"], "-"))] *= -1
    is_clock = _mask(pc.and_(pc.equal(found["utc"], ""), pc.equal(found["sign"], "")))
    return hour * 3600 + minute * 60 + second - offset_s, is_clock


def zone_at(lon: float, lat: float) -> str:
    """The time zone of a place, from a map that is stored on this machine."""
    from tzfpy import get_tz

    return get_tz(lon, lat) or "UTC"


def checked_zone(name: str) -> str:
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
    """Instants as a zone's clock shows them (datetime64[s]); NaT where there is no real date."""
    is_date = (utc_s >= FIRST_DATE_S) & (utc_s < LAST_DATE_S)
    instants = _instants(np.where(is_date, utc_s, np.nan)).tz_localize("UTC")
    return instants.tz_convert(zone or "UTC").tz_localize(None).to_numpy("datetime64[s]")


def utc_of_clock(clock_s: Floats, zone: str, *, is_summer: bool) -> Floats:
    """The instants at which a zone's clock shows these times. Each autumn it shows some twice."""
    minutes, place = np.unique(clock_s // 60 * 60, return_inverse=True)
    zoned = _instants(minutes).tz_localize(
        zone, ambiguous=np.full(len(minutes), is_summer), nonexistent=pd.Timedelta(hours=1)
    )
    return clock_s + (zoned.as_unit("s").asi8 - minutes)[place]
