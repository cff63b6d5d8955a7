"""CSV files and spreadsheets, as people save them. Every cell is read as text."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..core.errors import InputError
from .table import Bounds, Table, listed

MAX_ROW_BYTES = 16 * 2**20
_SEPARATORS = "\t;|,"  # A comma is last, as it also stands in decimals and lists.
_HEAD_CHARACTERS, _HEAD_ROWS = 120_000, 200  # The csv module refuses a cell of 131,072.
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTALS = pa.array(["Total", "TOTAL", "total", "Totals", "Total:", "Grand Total"])
_PLT_FIELDS = ["latitude", "longitude", "zero", "altitude", "days", "date", "time_utc"]
_PLT_HEADER_LINES = 6


def open_csv(path: Path) -> Table:
    """Find the separator and the header from the first rows."""
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig", "replace") as file:
        head = file.read(_HEAD_CHARACTERS)
    if "\0" in head:
        raise InputError(f"{path.name} is not UTF-8 text; save it again as UTF-8.")
    splits = {separator: _split(head, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda each: _regularity(splits[each][0]))
    rows, lines = splits[separator]
    header = _header_row(rows, path.name)
    width = _commonest([len(row) for row in rows[header + 1 :] if any(row)] or [0])
    fields = _field_names(rows[header], width)
    header += _has_units_row(rows, header)
    if not any(map(any, rows[header + 1 :])) and len(head) < _HEAD_CHARACTERS:
        return Table(path.name, fields, lambda *_: iter(()))
    return _delimited(path, fields, separator, lines[header])


def open_plt(path: Path) -> Table:
    """A GeoLife track."""
    return _delimited(path, _PLT_FIELDS, ",", _PLT_HEADER_LINES)


def open_spreadsheet(path: Path, sheet: str | None) -> Table:
    """The named sheet, or else the one with the most rows."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        book = CalamineWorkbook.from_path(str(path))
        if sheet and sheet not in book.sheet_names:
            raise InputError(
                f"{path.name} has no sheet '{sheet}'; choose among {listed(book.sheet_names)}."
            )
        with warnings.catch_warnings():
            # Either default serves, and calamine has no such argument before 0.12.
            warnings.filterwarnings("ignore", "The default load_merged_cells")
            sheets = list(map(book.get_sheet_by_name, [sheet] if sheet else book.sheet_names))
    except CalamineError as error:
        raise OSError(error) from error
    rows = [list(map(_cell_text, row)) for row in max(sheets, key=lambda s: s.height).to_python()]
    header = _header_row(rows[:_HEAD_ROWS], path.name)
    fields = _field_names(rows[header], 0)
    body = rows[header + 1 + _has_units_row(rows, header) :]
    cells = pa.table(
        {name: pa.array([row[i] for row in body], pa.string()) for i, name in enumerate(fields)}
    )
    return Table(path.name, fields, lambda wanted, _: iter([_data_rows(cells).select(wanted)]))


def _delimited(path: Path, fields: list[str], separator: str, skipped_lines: int) -> Table:
    def read(wanted: list[str], _: Bounds | None) -> Iterator[pa.Table]:
        ragged: list[Any] = []

        def judge(row: Any) -> str:
            is_remark = row.actual_columns == 1 or row.text.startswith("#")
            if is_remark or not row.text.strip(f'{separator} "'):
                return "skip"
            ragged.append(row)
            return "error"

        columns = list(dict.fromkeys([fields[0], *wanted]))
        options = (
            pa.csv.ReadOptions(
                column_names=fields, skip_rows=skipped_lines, block_size=MAX_ROW_BYTES
            ),
            pa.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=judge
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.string()),
                include_columns=columns,
                check_utf8=False,
            ),
        )
        try:
            with pa.input_stream(path) as file, pa.csv.open_csv(file, *options) as reader:
                for batch in reader:
                    rows = _data_rows(pa.table(batch)).select(wanted)
                    rows.validate(full=True)  # Only the columns that are used need be UTF-8.
                    yield rows
        except pa.ArrowInvalid as error:
            if ragged:
                raise InputError(
                    f"The row '{ragged[0].text[:60]}' of {path.name} has"
                    f" {ragged[0].actual_columns} cells in place of {len(fields)}; mend or"
                    " remove it."
                ) from error
            if "straddl" in str(error):
                raise InputError(
                    f"{path.name} has a row over the limit of {MAX_ROW_BYTES // 2**20} MB; close"
                    " any open quote, or split the row."
                ) from error
            raise

    return Table(path.name, fields, read)


def _split(head: str, separator: str) -> tuple[list[list[str]], list[int]]:
    """The first rows, and the line on which each ends."""
    reader = csv.reader(io.StringIO(head), delimiter=separator)
    rows, lines = [], []
    for row in islice(reader, _HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        lines.append(reader.line_num)
    return rows, lines


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of cells, beyond one."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _commonest(counts: Sequence[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def _header_row(rows: list[list[str]], name: str) -> int:
    """The first row that is about as full as the data, which a title is not."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty; choose a file with a header and rows.")
    usual = _commonest([count for count in filled if count])
    least = max(min(usual, 2), usual - 1)
    for place, row in enumerate(rows):
        is_last_title = filled[place] < usual and _is_header(rows[place + 1 : place + 3], usual)
        if filled[place] >= least and not is_last_title:
            if _is_header([row], least):
                return place
            if filled[place] >= usual:
                break
    raise InputError(f"{name} has no header; add a first row that names each column.")


def _is_header(rows: list[list[str]], least: int) -> bool:
    """Whether any of these rows has enough cells, none of them a number other than a year."""
    return any(
        sum(map(bool, row)) >= least
        and not any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row)
        for row in rows
    )


def _has_units_row(rows: list[list[str]], header: int) -> bool:
    """Whether the row under the header has only words, none of them where the data has words."""
    if len(rows) < header + 3:
        return False
    units, data = rows[header + 1 : header + 3]
    return (
        any(units)
        and all(
            not unit or unit[0] in "([" or (re.search(r"\d", cell) and not re.search(r"\d", unit))
            for unit, cell in zip(units, data, strict=False)
        )
        and not re.search(r"\d\d", "".join(units))
    )


def _field_names(header: list[str], width: int) -> list[str]:
    names: list[str] = []
    for place, cell in enumerate(header + [""] * (width - len(header)), 1):
        names.append(cell if cell and cell not in names else f"{cell or 'column'} {place}")
    return names


def _data_rows(rows: pa.Table) -> pa.Table:
    """Leave out empty rows, a row of totals, and the header where joined files repeat it."""
    is_total = pc.is_in(rows.column(0), _TOTALS)
    if pc.any(is_total).as_py():
        rows = rows.filter(pc.invert(is_total))
    kept = pa.scalar(False)
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        kept = pc.or_(kept, pc.and_(pc.not_equal(column, ""), pc.not_equal(column, name)))
        if pc.all(kept).as_py():
            return rows
    return rows.filter(kept)


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
