"""Finds the header and the data among the rows of a text file or a sheet, as people save them."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Bools
from ..core.errors import InputError

HEAD_ROWS = 200  #: How many rows decide the layout.
TOTAL_WORD = r"(?i)^\s*(grand |sub-?)?(totals?|sum):?\s*$"
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*")
_INTEGER = re.compile(r"\d+")
_YEAR = re.compile(r"(19|20)\d\d")
#: A cell that can be neither a name nor an id: a fraction, a date, a time or a geometry.
_MEASURE = re.compile(
    r"[-+]?\d*[.,]\d+|(\d{1,4}[-/.]\d\d?[-/.]\d{2,4}|\d\d?:\d\d:\d\d).*"
    r"|(MULTI)?(POINT|LINESTRING|POLYGON)[ ZM]*\(.*"
)
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-#%°]|id|text|no\.?|units?|count|local|utc|deg(rees)?|m|km|m?s|sec|min|h"
    r"|(trips|veh(icles)?|pcu|km|m)(/\w+)?|y{4}.*",
    re.IGNORECASE,
)


class TableLayout(NamedTuple):
    fields: list[str]
    first_data_row: int
    has_header: bool  #: False if the fields are only numbered.
    skipped: Counter[str]  #: The rows above the data that hold something, by reason.


def find_layout(rows: list[list[str]], name: str, columns: Sequence[str]) -> TableLayout:
    """`columns` are the user's names for the columns, if any were given."""
    if not any(map(any, rows)):
        raise InputError(f"{name} is empty; choose a file with a header and rows.")
    top, is_header = _top_row(rows)
    if columns:  # Then a first row of words is data, unless numbers stand below a word.
        is_header = is_header and _heads_numbers(rows[top], rows[top + 1 :])
    skipped = Counter({"above the table": sum(map(any, rows[:top]))})
    first = top + 1 if is_header else top
    data = next(filter(any, rows[first + 1 :]), None)
    if is_header and data and _is_units_row(rows[first], data):
        skipped["of units"] = 1
        first += 1
    width = commonest([len(row) for row in rows[first:] if any(row)] or [0])
    if columns and len(columns) != width:
        raise InputError(
            f"{name} has {width} columns, and the setting columns names {len(columns)}; give one"
            " name for each, in order."
        )
    header = list(columns) or (rows[top] if is_header else [])
    return TableLayout(field_names(header, width), first, bool(header), +skipped)


def commonest(counts: Sequence[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def field_names(header: list[str], width: int) -> list[str]:
    """At least `width` distinct names. An empty or repeated one gets its column's number."""
    names: list[str] = []
    for number, cell in enumerate(header + [""] * (width - len(header)), 1):
        names.append(cell if cell and cell not in names else f"{cell or 'column'} {number}")
    return names


def _top_row(rows: list[list[str]]) -> tuple[int, bool]:
    """The table's first row, below any titles, and whether it is a header.

    A header is a row of names with about as many filled cells as the data. Titles have fewer.
    """
    filled = [sum(map(bool, row)) for row in rows]
    usual = commonest([count for count in filled if count])
    least = usual - 1 if usual > 2 else usual  # One name may be missing, as over a row index.

    def could_be_header(index: int, least: int) -> bool:
        return filled[index] >= least and _are_names(rows[index], rows[index + 1 :])

    for index in range(len(rows)):
        next_two = range(index + 1, min(index + 3, len(rows)))
        if filled[index] < usual and any(could_be_header(each, usual) for each in next_two):
            continue
        if could_be_header(index, least):
            return index, True
        if filled[index] >= usual:
            break  # The data has begun.
    return next(index for index, count in enumerate(filled) if count >= min(usual, 2)), False


def _are_names(row: list[str], below: list[list[str]]) -> bool:
    """Names may be years. They may be other whole numbers if a word heads a column of numbers."""
    if any(map(_MEASURE.fullmatch, row)):
        return False
    numbers = [cell for cell in row if _NUMBER.fullmatch(cell)]
    if all(map(_YEAR.fullmatch, numbers)) and len(numbers) < sum(map(bool, row)):
        return True
    is_first_a_word = bool(row[0]) and not re.search(r"\d", row[0])
    return is_first_a_word and _all_match(_INTEGER, below, 0)


def _all_match(pattern: re.Pattern[str], rows: list[list[str]], column: int) -> bool:
    """Whether the column has filled cells, and all of them match."""
    cells = [row[column] for row in rows if len(row) > max(column, 1) and row[column]]
    return bool(cells) and all(map(pattern.fullmatch, cells))


def _heads_numbers(row: list[str], below: list[list[str]]) -> bool:
    """Whether a row of words has fractions or dates below it, or numbers in its last column."""
    has_measures = any(_all_match(_MEASURE, below, column) for column in range(len(row)))
    return has_measures or (len(row) > 2 and _all_match(_NUMBER, below, len(row) - 1))


def _is_units_row(row: list[str], data: list[str]) -> bool:
    """Whether each filled cell is a known unit, or a word where the data can have no word."""
    if not any(row) or re.search(r"\d\d", "".join(row)):
        return False
    return all(
        _UNIT.fullmatch(unit) or (_MEASURE.fullmatch(cell) and not re.search(r"\d", unit))
        for unit, cell in zip_longest(row, data, fillvalue="")
        if unit
    )


def data_rows(rows: pa.Table, skipped: Counter[str]) -> pa.Table:
    """Leave out, and count, rows of totals, empty rows, and repeats of the header."""
    is_total = _are_totals(rows)
    if is_total.any():
        skipped["of totals"] += int(is_total.sum())
        rows = rows.filter(~is_total)
    is_data = is_filled = pa.scalar(False)
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        has_text = pc.not_equal(column, "")
        is_filled = pc.or_(is_filled, has_text)
        is_data = pc.or_(is_data, pc.and_(has_text, pc.not_equal(column, name)))
        if pc.all(is_data, min_count=0).as_py():
            return rows
    filled, kept = pc.sum(is_filled).as_py(), pc.sum(is_data).as_py()
    skipped["that are empty"] += len(rows) - filled
    skipped["that repeat the header"] += filled - kept
    return rows.filter(is_data)


def _are_totals(rows: pa.Table) -> Bools:
    """The rows that begin with "Total" and do not read as data, as a driver of that name does."""
    first = rows.column(0)
    # Searching for the pattern is slow, and a column of numbers or dates can do without it.
    if not len(rows) or pc.max(first).as_py() < "A":
        return np.zeros(len(rows), bool)
    distinct = pc.unique(first)
    words = distinct.filter(pc.match_substring_regex(distinct, TOTAL_WORD))
    says_total = np.asarray(pc.is_in(first, words))
    if says_total.all() or not says_total.any():
        return np.zeros(len(rows), bool)
    is_odd = np.zeros(len(rows), bool)
    for column in rows.columns[1:]:
        is_blank = np.asarray(
            pc.or_(pc.is_in(column, words), pc.is_in(column, pa.array(["", "-"])))
        )
        if is_blank[~says_total].mean() < 0.5:
            is_odd |= is_blank
    if says_total.sum() == 1:  # Then it may be the last row, below a column of numbers.
        is_odd[-1] |= pc.all(pc.match_substring_regex(first[:-1], r"^[-+\d\s.,:/TZ]*$")).as_py()
    return says_total & is_odd
