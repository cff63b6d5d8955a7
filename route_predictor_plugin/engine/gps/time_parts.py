"""Times that are split over fields for the year, month, day, hour, minute and second."""

import pyarrow as pa
import pyarrow.compute as pc

from ..reading.columns import find_column, texts
from .roles import GpsFields


def is_part_of_time(name: str) -> bool:
    parts = ("year", "month", "week", "day", "weekday", "day_of_year", "doy", "hour", "minute")
    return find_column([name], *parts) is not None


def with_time_parts(fields: GpsFields, names: list[str]) -> GpsFields | None:
    """`fields` with the parts among these names as the time; None with no hour and minute."""
    hour = find_column(names, "hour", "hours", "hr", "hh")
    minute = find_column(names, "minute", "minutes", "min")
    if not (hour and minute):
        return None
    second = find_column(names, "second", "seconds", "sec", "ss")
    return fields._replace(time=hour, minute=minute, second=second, end_time=None)


def with_date_parts(fields: GpsFields, names: list[str]) -> GpsFields:
    """`fields` with the day, month and year among these names as the date, if it has no other."""
    day, month, year = (find_column(names, name) for name in ("day", "month", "year"))
    if day and month and year and fields.date in (None, day):
        return fields._replace(date=day, month=month, year=year)
    return fields


def time_columns(rows: pa.Table, fields: GpsFields) -> tuple[pa.Array, pa.Array | None]:
    """Each row's time, and its date if that has a field of its own. Parts are joined as text."""

    def joined(separator: str, *parts: str | None) -> pa.Array:
        return pc.binary_join_element_wise(*(texts(rows[x]) for x in parts if x), separator)

    times = rows[fields.time] if fields.time else pa.nulls(len(rows), pa.float64())
    dates = rows[fields.date] if fields.date else None
    if fields.minute:
        times = joined(":", fields.time, fields.minute, fields.second)
    if fields.year:
        dates = joined("-", fields.year, fields.month, fields.date)
    return times, dates
