"""Writes CSV, and escapes text that a spreadsheet would run as a formula."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .encoding import attributes

#: A spreadsheet runs a cell that starts like a formula, unless the cell is a plain number.
_FORMULA_START = r"^([\t\r]|[\s\p{Z}]*[-=+@])"
_NUMBER = r"^[-+]?[\d.]+$"


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    write_delimited([attributes(frame)], path)


def write_delimited(tables: Iterable[pa.Table], path: Path) -> None:
    """Write tables with the same columns, one after another, under one header."""
    with path.open("wb") as file:
        for number, table in enumerate(tables):
            names = _escape_formulas(pa.array(table.column_names)).to_pylist()
            columns = [_escape_formulas(column) for column in table.columns]
            options = pa.csv.WriteOptions(include_header=number == 0)
            pa.csv.write_csv(pa.table(columns, names), file, options)


def _escape_formulas(column: pa.Array) -> pa.Array:
    """Put an apostrophe before each cell that a spreadsheet would run."""
    if column.type != pa.string():
        return column
    is_formula = pc.match_substring_regex(column, _FORMULA_START)
    if not pc.any(is_formula).as_py():
        return column
    is_formula = pc.and_not(is_formula, pc.match_substring_regex(column, _NUMBER))
    return pc.if_else(is_formula, pc.binary_replace_slice(column, 0, 0, "'"), column)
