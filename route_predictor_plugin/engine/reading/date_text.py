"""Parses dates and times that are written as text, other than plain ISO 8601.

Each text is split into its date, time of day and zone, and pandas parses the distinct values of
each part. Millions of texts share a few dates, so it costs little to try several date formats.
"""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Bools, Floats

# The patterns are for text in upper case, with single spaces.
_COMPACT_TIME = r"^((?:19|20)\d{6})[T_ -]?([0-2]\d)([0-5]\d)([0-5]\d)(\D.*)?$"  # 20240715083000
_YEAR_LAST = r"^([A-Z ]+ \d\d?) (\d\d?:\d\d.*) (\d{4})$"  # MON JUL 15 08:30:00 +0100 2024
_PARTS = (
    r"^(?:(?:MON|TUE|WED|THU|FRI|SAT|SUN)[A-Z]*,? )?"
    r"(?:(?P<date>[^:]{6,}?)(?:[T_, ]+|$))?"
    r"(?:(?P<time>\d{1,3}[:.][0-5]?\d)(?:[:.](?P<second>[0-6]?\d(?:[.,]\d+)?))?"
    r" ?(?P<am_pm>[AP]?)\.?M?\.? ?(?P<zone>[-+ZUG].*)?)?$"
)
# The formats are for dates whose separators have become spaces.
_UNAMBIGUOUS = ("%Y %m %d", "%Y %b %d", "%d %b %Y", "%d %b %y", "%b %d %Y", "%b %d %y")
_DAY_FIRST = ("%d %m %Y", "%d %m %y", *_UNAMBIGUOUS)
_MONTH_FIRST = ("%m %d %Y", "%m %d %y", *_UNAMBIGUOUS)
_HALF_DAY_S = 43_200


def parse_dates(cells: pa.Array) -> tuple[Floats, Floats, Bools]:
    """Seconds since 1970 with the day first, with the month first, and whether a zone is stated.

    NaN marks a text that cannot be read that way. A time with no date falls on 1 January 1970.
    """
    text = pc.replace_substring_regex(pc.utf8_upper(cells), r"[\s\x{a0}\x{202f}]+", " ")
    text = pc.replace_substring_regex(text, _COMPACT_TIME, r"\1 \2:\3:\4\5")
    text = pc.replace_substring_regex(text, _YEAR_LAST, r"\1 \3 \2")
    parts = pc.extract_regex(text, _PARTS).flatten()
    date, time, second, am_pm, zone = (part.fill_null("") for part in parts)
    time_s = _parse_distinct(time, _time_s)
    time_s = np.where(_equals(am_pm, ""), time_s, time_s % _HALF_DAY_S)
    time_s[_equals(am_pm, "P")] += _HALF_DAY_S
    time_s += _parse_distinct(second, lambda texts: texts.str.replace(",", ".").to_numpy(float))
    time_s -= _parse_distinct(zone, _offset_s)
    time_s[_equals(date, "") & _equals(time, "")] = np.nan
    return (
        time_s + _parse_distinct(date, partial(_midnight_s, formats=_DAY_FIRST)),
        time_s + _parse_distinct(date, _month_first_midnight_s),
        ~_equals(zone, ""),
    )


def _equals(texts: pa.Array, value: str) -> Bools:
    return pc.equal(texts, value).to_numpy(zero_copy_only=False)


def _parse_distinct(texts: pa.Array, parse: Callable[[pd.Series], Floats]) -> Floats:
    """Parse each distinct text once. An empty text gives 0."""
    encoded = pc.dictionary_encode(texts)
    is_given = ~_equals(encoded.dictionary, "")
    seconds = np.zeros(len(is_given))
    if is_given.any():
        seconds[is_given] = parse(encoded.dictionary.filter(is_given).to_pandas())
    return seconds[encoded.indices.to_numpy()]


def _month_first_midnight_s(dates: pd.Series) -> Floats:
    seconds = _midnight_s(dates, _MONTH_FIRST)
    is_dotted = dates.str.match(r"\d+\.").to_numpy()  # Nobody writes the month first with dots.
    if is_dotted.any():
        seconds[is_dotted] = _midnight_s(dates[is_dotted], _DAY_FIRST)
    return seconds


def _midnight_s(dates: pd.Series, formats: Sequence[str]) -> Floats:
    """Each date's midnight in seconds since 1970, by the first format that fits it."""
    dates = dates.str.replace(r"^((?:19|20)\d\d)(\d\d)(\d\d)$", r"\1 \2 \3", regex=True)
    dates = dates.str.replace(r"([A-Z]{3})[A-Z]+", r"\1", regex=True)  # SEPT, SEPTEMBER
    dates = dates.str.replace(r"[-/., ]+", " ", regex=True).str.strip()
    seconds = np.full(len(dates), np.nan)
    for date_format in formats:
        unread = np.isnan(seconds)
        if not unread.any():
            break
        seconds[unread] = _since_1970_s(
            pd.to_datetime(dates[unread], format=date_format, errors="coerce", utc=True)
        )
    return seconds


def _time_s(times: pd.Series) -> Floats:
    """Hours and minutes as seconds. They are read as durations, since they may pass 24:00."""
    times = times.str.replace(".", ":") + ":00"
    return (pd.to_timedelta(times, errors="coerce") / pd.Timedelta(seconds=1)).to_numpy()


def _offset_s(zones: pd.Series) -> Floats:
    """How far ahead of UTC each zone is, such as Z, GMT+1 or -05:30."""
    midnights = "1970-01-01T00:00" + zones.str.replace(r"^(Z|UTC|GMT) ?", "", regex=True)
    return -_since_1970_s(pd.to_datetime(midnights, format="ISO8601", errors="coerce", utc=True))


def _since_1970_s(instants: pd.Series) -> Floats:
    return (instants - pd.Timestamp(0, unit="s", tz="UTC")).dt.total_seconds().to_numpy()
