"""CSV files and spreadsheets, as people save them. Every cell is read as text."""

import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from ..core.errors import InputError
from .table import Bounds, Table, listed

MAX_ROW_BYTES = 16 * 2**20
_SEPARATORS = "\t;|,"  #: The earlier wins a tie. Commas also occur in decimals and lists.
#: How much of a file decides its layout. The csv module refuses cells of 131,072 characters.
_HEAD_CHARACTERS, _HEAD_ROWS = 120_000, 200
_NUMBER = re.compile(r"[-+]?[\d.,]+")
_YEAR = re.compile(r"(19|20)\d\d")
_TOTALS = pa.array(["Total", "TOTAL", "total", "Totals", "Total:", "Grand Total"])
_PLT_FIELDS = ["latitude", "longitude", "zero", "altitude", "days", "date", "time_utc"]
_PLT_HEADER_LINES = 6


class _Head(NamedTuple):
    """The first rows of a text file."""

    rows: list[list[str]]
    end_lines: list[int]  #: The line on which each row ends. A quoted cell may span lines.


def open_csv(path: Path) -> Table:
    """Open UTF-8 text, finding its separator and its header from the first rows."""
    with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig") as file:
        head = file.read(_HEAD_CHARACTERS)
    splits = {separator: _split(head, separator) for separator in _SEPARATORS}
    separator = max(splits, key=lambda each: _regularity(splits[each].rows))
    rows, end_lines = splits[separator]
    header = _header_row(rows, path.name)
    width = _commonest([len(row) for row in rows[header + 1 :] if any(row)] or [0])
    fields = _field_names(rows[header], width)
    first_data = _first_data_row(rows, header)
    if not any(map(any, rows[first_data:])) and len(head) < _HEAD_CHARACTERS:
        return Table(path.name, fields, lambda *_: iter(()))
    return _delimited(path, fields, separator, skipped_lines=end_lines[first_data - 1])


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
            # Passing that argument would fail before calamine 0.12, and either value suits us.
            warnings.filterwarnings("ignore", "The default load_merged_cells")
            sheets = list(map(book.get_sheet_by_name, [sheet] if sheet else book.sheet_names))
    except CalamineError as error:
        raise OSError(error) from error
    rows = [list(map(_cell_text, row)) for row in max(sheets, key=lambda s: s.height).to_python()]
    header = _header_row(rows[:_HEAD_ROWS], path.name)
    fields = _field_names(rows[header], 0)
    body = rows[_first_data_row(rows, header) :]
    cells = pa.table(
        {name: pa.array([row[i] for row in body], pa.string()) for i, name in enumerate(fields)}
    )
    return Table(path.name, fields, lambda wanted, _: iter([_data_rows(cells).select(wanted)]))


def _delimited(path: Path, fields: list[str], separator: str, skipped_lines: int) -> Table:
    def read(wanted: list[str], _: Bounds | None) -> Iterator[pa.Table]:
        bad_rows: list[Any] = []

        def on_wrong_width(row: Any) -> str:
            is_remark = row.actual_columns == 1 or row.text.startswith("#")
            if is_remark or not row.text.strip(f'{separator} "'):
                return "skip"
            bad_rows.append(row)
            return "error"

        columns = list(dict.fromkeys([fields[0], *wanted]))  # The first may say "Total".
        options = (
            pa.csv.ReadOptions(
                column_names=fields, skip_rows=skipped_lines, block_size=MAX_ROW_BYTES
            ),
            pa.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=on_wrong_width
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(fields, pa.binary()), include_columns=columns
            ),
        )
        try:
            with pa.input_stream(path) as file, pa.csv.open_csv(file, *options) as reader:
                for batch in reader:
                    yield _data_rows(_decoded(pa.table(batch))).select(wanted)
        except pa.ArrowInvalid as error:
            if bad_rows:
                raise InputError(
                    f"The row '{bad_rows[0].text[:60]}' of {path.name} has"
                    f" {bad_rows[0].actual_columns} cells in place of {len(fields)}; mend or"
                    " remove it."
                ) from error
            raise InputError(
                f"{path.name} is cut short, or has a row over the limit of"
                f" {MAX_ROW_BYTES // 2**20} MB; check that it is whole, and close any open quote."
            ) from error

    return Table(path.name, fields, read)


def _decoded(rows: pa.Table) -> pa.Table:
    """Bytes as UTF-8 text. Arrow's CSV reader would raise the same error as for a bad row."""
    try:
        return rows.cast(pa.schema(dict.fromkeys(rows.column_names, pa.string())))
    except pa.ArrowInvalid as error:
        raise UnicodeError(error) from error


def _split(head: str, separator: str) -> _Head:
    reader = csv.reader(io.StringIO(head), delimiter=separator)
    rows, lines = [], []
    for row in islice(reader, _HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        lines.append(reader.line_num)
    return _Head(rows, lines)


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of cells. Rows of one cell do not count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _commonest(counts: Sequence[int]) -> int:
    tally = Counter(counts)
    return max(tally, key=lambda count: (tally[count], count))


def _header_row(rows: list[list[str]], name: str) -> int:
    """The first row of names with about as many filled cells as the data. Titles have fewer."""
    filled = [sum(map(bool, row)) for row in rows]
    if not any(filled):
        raise InputError(f"{name} is empty; choose a file with a header and rows.")
    usual = _commonest([count for count in filled if count])
    least = usual - 1 if usual > 2 else usual  # One name may be missing, as over a row index.
    for index, row in enumerate(rows):
        is_title = filled[index] < usual and any(
            _could_be_header(below, usual) for below in rows[index + 1 : index + 3]
        )
        if is_title:
            continue
        if _could_be_header(row, least):
            return index
        if filled[index] >= usual:
            break  # The data has begun.
    raise InputError(f"{name} has no header; add a first row that names each column.")


def _could_be_header(row: list[str], least: int) -> bool:
    """Whether a row has at least `least` filled cells, and no number other than a year."""
    has_number = any(_NUMBER.fullmatch(cell) and not _YEAR.fullmatch(cell) for cell in row)
    return sum(map(bool, row)) >= least and not has_number


def _first_data_row(rows: list[list[str]], header: int) -> int:
    """The row after the header, or after the row of units if one follows the header."""
    below = rows[header + 1 : header + 3]
    return header + 2 if len(below) == 2 and _is_units_row(*below) else header + 1


def _is_units_row(row: list[str], data: list[str]) -> bool:
    """Whether each filled cell is in brackets, or is a word above a cell of data with digits."""
    if not any(row) or re.search(r"\d\d", "".join(row)):
        return False
    return all(
        unit.startswith(("(", "[")) or (re.search(r"\d", cell) and not re.search(r"\d", unit))
        for unit, cell in zip(row, data, strict=False)
        if unit
    )


def _field_names(header: list[str], width: int) -> list[str]:
    """At least `width` distinct names. An empty or repeated one gets its column's number."""
    names: list[str] = []
    for number, cell in enumerate(header + [""] * (width - len(header)), 1):
        names.append(cell if cell and cell not in names else f"{cell or 'column'} {number}")
    return names


def _data_rows(rows: pa.Table) -> pa.Table:
    """Leave out empty rows, rows of totals, and repeats of the header, as in joined files."""
    is_total = pc.is_in(rows.column(0), _TOTALS)
    if pc.any(is_total).as_py():
        rows = rows.filter(pc.invert(is_total))
    is_data = pa.scalar(False)
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        is_data = pc.or_(is_data, pc.and_(pc.not_equal(column, ""), pc.not_equal(column, name)))
        if pc.all(is_data).as_py():
            return rows
    return rows.filter(is_data)


def _cell_text(cell: Any) -> str:
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()
