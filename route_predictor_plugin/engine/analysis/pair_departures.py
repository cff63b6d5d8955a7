"""Finds and reads the column of departures in an origin–destination table."""

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from ..core.arrays import Array
from ..core.errors import InputError
from ..reading import names
from ..reading.columns import chosen_field, find_column, texts
from ..reading.table import Table
from ..reading.times import read_departures, stated_offset_s
from ..storage.contents import Contents
from .departure import parse_departures

_SAMPLE_ROWS = 1000
_LOOKS_LIKE_A_TIME = r"\d:\d\d|\d{9}"
_TIME_ALONE = r"^\d\d?:\d\d"
_DATE_AND_TIME = r"[-/. ]\w+[-/., ]+\d+,?[ T]+([01]?\d|2[0-3]):\d\d|^\d{9}"


def departure_column(rows: pd.DataFrame, table: Table, given: str | None) -> str | None:
    """The column of departures, if there is one.

    A vague name such as "time" may mean minutes of travel, so it counts only if it holds times.
    """
    if column := chosen_field(table, given, *names.START):
        return column
    column = find_column(rows, *names.DEPARTURE, *names.DATE) if given is None else None
    if column is None:
        return None
    cells = texts(rows[column].dropna()[:_SAMPLE_ROWS])
    return column if pc.any(pc.match_substring_regex(cells, _LOOKS_LIKE_A_TIME)).as_py() else None


def own_departures(contents: Contents, rows: pd.DataFrame, column: str, date_order: str) -> Array:
    """Each row's departure on the city's clock; NaT for an empty cell.

    A cell with only a time of day takes its date from the table's date column, if there is one.
    """
    cells = texts(rows[column])
    if (date := find_column(rows, *names.DATE)) and date != column:
        days = pc.replace_substring_regex(texts(rows[date]), r"[ T]00:00:00.*", "")
        dated = pc.utf8_trim_whitespace(pc.binary_join_element_wise(days, cells, " "))
        cells = pc.if_else(pc.match_substring_regex(cells, _TIME_ALONE), dated, cells)
    distinct = pc.dictionary_encode(cells)
    cells = distinct.dictionary

    departures = np.full(len(cells), np.datetime64("NaT", "s"))
    has_date = np.asarray(pc.match_substring_regex(cells, _DATE_AND_TIME))
    if has_date.any():
        zone = contents.facts["settings"].get("time_zone")
        departures[has_date] = read_departures(
            cells.filter(has_date),
            contents.network.centre,
            zone,
            field=column,
            date_order=date_order,
        )
    is_other = np.isnat(departures)  # Empty, unreadable, or such as "weekend 08:30".
    departures[is_other] = parse_departures(contents, cells.filter(is_other).to_pandas())
    if stated_offset_s(column) is not None and not np.isnat(departures[is_other]).all():
        raise InputError(
            f"The column '{column}' names a time zone, and without dates its times cannot be put on"
            " the city's clock; add the dates, or take the zone out of its name."
        )
    return departures[distinct.indices.to_numpy()]
