"""How many trips each row of an origin–destination table stands for."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import PairsSettings
from ..core.arrays import Floats
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..reading import names
from ..reading.columns import chosen_field, find_column, numbers, texts
from ..reading.table import Table, arrow_column, counted, is_text, listed

_SAMPLE_ROWS = 1000
_COUNT_WORD = re.compile(r"(?i)(?<![a-z])(count|trips|flow|demand|volume)(?![a-z])")
#: Names of numeric columns that are not counts: ids, row numbers, measures, and our own fields.
_NOT_A_COUNT = re.compile(
    r"(?i)(^|[\W_])(f?id|oid|objectid|no|row|index|leng(th)?|dist(ance)?|area|fewest)($|[\W_])"
    r"|^column 1$|_(m|s|kmh)$|(^|_)(part|roads)$"
)
_MARKS = {"point": ".", "comma": ","}
#: Matches a number that makes sense only if {0} is the decimal mark and {1} separates thousands.
#: With a point as {0}: 1.5, 1.2345, 0.125, 1234.567, 1,200.5 and 1,200,000.
_UNAMBIGUOUS = (
    r"[{0}](\d\d?|\d{{4,}})$|^[-+]?(0?|\d{{4,}})[{0}]\d+$|[{1}]\d{{3}}([{0}]\d+|[{1}]\d{{3}})$"
)


def read_counts(
    rows: pd.DataFrame,
    table: Table,
    ends: Sequence[str],
    departure: str | None,
    settings: PairsSettings,
) -> tuple[Floats, list[Finding]]:
    """Each row's number of trips, which is 1 if the table has no column of counts.

    `ends` and `departure` name the columns that already have another role.
    """
    column = chosen_field(table, settings.count, *names.COUNT)
    others = numeric_columns(rows, [*ends, column, departure])
    if column is None and settings.count is None:
        _ask_if_one_may_count(others, table)
    counts: Floats
    if column is None:
        counts, value, empty = np.ones(len(rows)), "No column: each row is one trip", 0
    else:
        cells = arrow_column(rows[column])
        coordinates = [arrow_column(rows[name]) for name in ends] if len(ends) == 4 else []
        counts = counts_of(cells, table, settings, coordinates)
        if np.isnan(counts).any():
            row = np.isnan(counts).argmax()
            raise InputError(
                f"Row {row + 1} has the {column} '{cells[row]}'; give a number from 0 up."
            )
        value = f"{column}: {counted(float(counts.sum()), 'trip')} in {counted(len(rows), 'row')}"
        empty = pc.sum(pc.equal(texts(cells), "")).as_py()
    is_doubtful = bool(others) and column is None and settings.count is None
    if others:
        value += f". Numbers that were not used: {listed(others, 6)}"
    findings = [Finding("Pairs", "Count", value, is_doubtful, "count")]
    if empty:
        findings.append(Finding("Pairs", "Empty counts", f"{empty:,}, taken as 0", True))
    return counts, findings


def counts_of(
    cells: pa.Array, table: Table, settings: PairsSettings, coordinates: Sequence[pa.Array] = ()
) -> Floats:
    """Parse cells as counts: 0 for an empty cell, NaN for a negative or unreadable one."""
    mark = _MARKS.get(settings.decimal_mark)
    if mark is None and is_text(cells):
        mark = _decimal_mark(texts(cells).unique(), table, coordinates)
    counts = np.where(pc.equal(texts(cells), ""), 0.0, numbers(cells, decimal_mark=mark))
    return np.where(counts >= 0, counts, np.nan)


def _decimal_mark(cells: pa.Array, table: Table, coordinates: Sequence[pa.Array]) -> str | None:
    """The decimal mark of counts such as 1.200 or 1,200; None if no count is that ambiguous.

    The other counts decide first, then the coordinates, then the file's format. Otherwise, ask.
    """
    ambiguous = cells.filter(pc.match_substring_regex(cells, r"^[1-9]\d{0,2}([.,]\d{3})+$"))
    if not len(ambiguous):
        return None
    if stated := stated_decimal_mark(cells):
        return stated
    for mark in ",.":
        if any(is_text(each) and _has(each, rf"^[^.,]*[{mark}]\d+\s*$") for each in coordinates):
            return mark
    if not table.may_have_decimal_commas and not _has(ambiguous, ","):
        return "."
    raise QuestionError(
        f"In the count '{ambiguous[0]}' the mark could set off decimals or thousands; set"
        " decimal_mark to point or comma.",
        {
            "Decimal points: 1,200.5": {"decimal_mark": "point"},
            "Decimal commas: 1.200,5": {"decimal_mark": "comma"},
        },
    )


def stated_decimal_mark(cells: pa.Array) -> str | None:
    """The decimal mark, if any of these numbers makes sense with only one of the two."""
    for mark, other in (".,", ",."):
        if _has(cells, _UNAMBIGUOUS.format(mark, other)):
            return mark
    return None


def _has(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def numeric_columns(rows: pd.DataFrame, used: Sequence[str | None]) -> list[str]:
    """The columns that have no other role, and could hold counts."""
    roles = (*names.DRIVER, *names.TRIP, *names.DEPARTURE, *names.DATE)
    found = []
    for name in rows:
        if name in used or _NOT_A_COUNT.search(name) or find_column([name], *roles):
            continue
        cells = texts(rows[name][:_SAMPLE_ROWS])
        filled = cells.filter(pc.not_equal(cells, ""))
        if pc.all(pc.match_substring_regex(filled, r"^\d[\d.,\s]*$")).as_py():
            found.append(name)
    return found


def _ask_if_one_may_count(numeric: list[str], table: Table) -> None:
    likely = numeric if len(numeric) == 1 else list(filter(_COUNT_WORD.search, numeric))
    if likely:
        raise QuestionError(
            f"{table.name} may have each row's trips in {listed(likely)}; set count to the column"
            ' that has them, or to "" if each row is one trip.',
            {name: {"count": name} for name in likely} | {"Each row is one trip": {"count": ""}},
        )
