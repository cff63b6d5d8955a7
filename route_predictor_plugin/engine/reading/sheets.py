"""Text files and spreadsheets, as people save them. Every cell is read as text."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.csv

from ..core.errors import InputError
from .layout import HEAD_ROWS, TableLayout, commonest, data_rows, field_names, find_layout
from .table import BATCH_ROWS, Bounds, Table, listed, needs_converting

MAX_ROW_BYTES = 16 * 2**20
_SEPARATORS = "\t;|,"  #: The earlier wins a tie. Commas also occur in decimals and lists.
_SPACES = " "  #: As a separator, it stands for any run of spaces and tabs.
#: How much of a file decides its layout. The csv module refuses cells of 131,072 characters.
_HEAD_CHARACTERS = 120_000
_TIME_OF_DAY = re.compile(r"\d\d?:\d\d\S*")
_NMEA_SENTENCE = re.compile(r"^\$G[A-Z]{4},", re.MULTILINE)
_PLT_FIELDS = ["latitude", "longitude", "zero", "altitude", "days", "date", "time_utc"]
_PLT_HEADER_LINES = 6
_SPREADSHEET_DIGITS = 15  #: A spreadsheet keeps no more digits of a number.


class TextFile(NamedTuple):
    name: str
    open: Callable[[], AbstractContextManager[Any]]  #: Gives its bytes, decompressed.
    encoding: str | None = None  #: None is UTF-8.

    @property
    def codec(self) -> str:
        """Python's name for the encoding."""
        return codecs.lookup(self.encoding or "utf-8").name.removesuffix("-sig")


class _Head(NamedTuple):
    """The first rows of a text file."""

    rows: list[list[str]]
    start_lines: list[int]  #: The number of lines before each row. A quoted cell may span lines.


def open_text(file: TextFile, columns: Sequence[str]) -> Table:
    """Open delimited text, finding its separator and its header from the first rows."""
    with file.open() as stream, io.TextIOWrapper(stream, file.codec) as text:
        head = text.read(_HEAD_CHARACTERS)
    is_whole = len(head) < _HEAD_CHARACTERS
    if "\0" in head.partition("\n")[0]:
        raise UnicodeError("A line of text holds no NUL.")
    if _NMEA_SENTENCE.search(head[:1000]):
        raise needs_converting(file.name)
    separator, (rows, start_lines) = _separated(head.removeprefix("\ufeff"))
    layout = find_layout(rows, file.name, columns)
    data = [row for row in rows[layout.first_data_row :] if any(row)]
    if not data and is_whole:
        return Table(file.name, layout.fields, lambda *_: iter(()))
    if separator == _SPACES and layout.has_header and not columns and data:
        header = next(row for row in reversed(rows[: layout.first_data_row]) if any(row))
        layout = layout._replace(fields=_spaced_fields(layout.fields, len(header), data, file.name))
    return _delimited(file, layout, separator, start_lines[layout.first_data_row])


def open_plt(file: TextFile) -> Table:
    """A GeoLife track."""
    return _delimited(file, TableLayout(_PLT_FIELDS, 0, True, Counter()), ",", _PLT_HEADER_LINES)


def open_spreadsheet(path: Path, sheet: str | None, columns: Sequence[str]) -> Table:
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
    longest = max(sheets, key=lambda each: each.height)
    rows = [list(map(_cell_text, row)) for row in longest.to_python()]
    fields, first, has_header, skipped = find_layout(rows[:HEAD_ROWS], path.name, columns)
    cells = [pa.array([row[i] for row in rows[first:]], pa.string()) for i in range(len(fields))]
    body = data_rows(pa.table(cells, fields), skipped)
    return Table(
        path.name,
        fields,
        lambda wanted, _: iter([body.select(wanted)]),
        has_header=has_header,
        may_have_decimal_commas=False,
        skipped=skipped,
        chosen_sheet=longest.name if sum(each.height > 0 for each in sheets) > 1 else None,
    )


def _cell_text(cell: Any) -> str:
    if isinstance(cell, float) and abs(cell) >= 10**_SPREADSHEET_DIGITS:
        return f"{cell:.{_SPREADSHEET_DIGITS}E}"  # So that it is not taken for an exact id.
    return str(int(cell) if isinstance(cell, float) and cell.is_integer() else cell).strip()


def _separated(head: str) -> tuple[str, _Head]:
    """The separator that gives the most regular rows, and those rows."""
    # A separator that the text lacks leaves each line whole. Trying the first one covers that case.
    tried = [each for each in _SEPARATORS if each == _SEPARATORS[0] or each in head]
    splits = {separator: _split(head, separator) for separator in tried}
    separator = max(splits, key=lambda each: _regularity(splits[each].rows))
    # Spaces also occur inside cells, so they separate only where nothing else does.
    lines = head.split("\n", HEAD_ROWS)[:HEAD_ROWS]
    to_beat = 2 * _regularity(splits[separator].rows)
    if to_beat >= len(lines):
        return separator, splits[separator]
    spaced = _split(_single_spaced(lines), _SPACES)
    first_row = next((row for row in spaced.rows if any(row) and row != ["#"]), [])
    if len(first_row) > 1 and _regularity(spaced.rows) > to_beat:
        return _SPACES, spaced
    return separator, splits[separator]


def _single_spaced(lines: list[str]) -> str:
    """A remark is cut to its #, as its words could pass for a row's cells."""
    return "".join(["#\n" if line[:1] == "#" else " ".join(line.split()) + "\n" for line in lines])


def _split(head: str, separator: str) -> _Head:
    reader = csv.reader(io.StringIO(head), delimiter=separator)
    rows, lines = [], [0]
    for row in islice(reader, HEAD_ROWS):
        rows.append([cell.strip() for cell in row])
        lines.append(reader.line_num)
    return _Head(rows, lines)


def _regularity(rows: list[list[str]]) -> int:
    """How many rows have the commonest number of cells. Rows of one cell do not count."""
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return max(widths.values(), default=0)


def _spaced_fields(fields: list[str], named: int, data: list[list[str]], name: str) -> list[str]:
    """Among spaces, one name may stand over both a date and its time. No other may be missing."""
    width = commonest([len(row) for row in data])
    if named == width:
        return fields
    time = next((i for i, cell in enumerate(data[0]) if _TIME_OF_DAY.fullmatch(cell)), 0)
    if named + 1 == width and time > 0:
        return field_names([*fields[: time - 1], "date", *fields[time - 1 : named]], width)
    raise InputError(
        f"{name} has {named} names above {width} columns that spaces separate; name each column,"
        " in order, in the setting columns."
    )


def _delimited(file: TextFile, layout: TableLayout, separator: str, skipped_lines: int) -> Table:
    fields = layout.fields

    def read(wanted: list[str], _: Bounds | None) -> Iterator[pa.Table]:
        skipped = Counter(layout.skipped)
        bad_rows: list[Any] = []
        remarks: list[Any] = []

        def on_wrong_width(row: Any) -> str:
            if not row.text.strip(f'{separator} "'):
                return "skip"
            if row.actual_columns == 1 or row.text.startswith("#"):
                remarks.append(row.number)
                return "skip"
            bad_rows.append(row)
            return "error"

        parsing = pa.csv.ParseOptions(
            delimiter=separator, newlines_in_values=True, invalid_row_handler=on_wrong_width
        )
        converting = pa.csv.ConvertOptions(
            column_types=dict.fromkeys(fields, pa.binary()),
            include_columns=list(dict.fromkeys([fields[0], *wanted])),  # The first may say "Total".
        )
        try:
            for batch in _parsed(file, fields, skipped_lines, parsing, converting):
                yield data_rows(_as_text(batch), skipped).select(wanted)
        except pa.ArrowInvalid as error:
            if bad_rows:
                raise InputError(
                    f"The row '{bad_rows[0].text[:60]}' of {file.name} has"
                    f" {bad_rows[0].actual_columns} cells in place of {len(fields)}; mend or"
                    " remove it."
                ) from error
            raise InputError(
                f"{file.name} is cut short, or has a row over the limit of"
                f" {MAX_ROW_BYTES // 2**20} MB; check that it is whole, and close any open quote."
            ) from error
        skipped["that are remarks, or have only one cell"] = len(remarks)
        table.skipped.clear()
        table.skipped.update(+skipped)

    table = Table(
        file.name,
        fields,
        read,
        has_header=layout.has_header,
        may_have_decimal_commas=separator != ",",
    )
    return table


def _parsed(
    file: TextFile, fields: list[str], skipped_lines: int, parsing: Any, converting: Any
) -> Iterator[pa.Table]:
    """Batches of cells, as UTF-8 bytes."""
    reading = pa.csv.ReadOptions(column_names=fields, block_size=MAX_ROW_BYTES)
    with file.open() as stream:
        if parsing.delimiter == _SPACES:  # Arrow cannot take a run of spaces as one separator.
            lines = islice(io.TextIOWrapper(stream, file.codec), skipped_lines, None)
            while some := list(islice(lines, BATCH_ROWS)):
                text = pa.py_buffer(_single_spaced(some).encode())
                yield pa.csv.read_csv(text, reading, parsing, converting)
        else:
            reading.skip_rows, reading.encoding = skipped_lines, file.codec
            with pa.csv.open_csv(stream, reading, parsing, converting) as reader:
                yield from map(pa.table, reader)


def _as_text(rows: pa.Table) -> pa.Table:
    """Bytes as UTF-8 text. Arrow's CSV reader would raise the same error as for a bad row."""
    try:
        return rows.cast(pa.schema(dict.fromkeys(rows.column_names, pa.string())))
    except pa.ArrowInvalid as error:
        raise UnicodeError(error) from error
