"""A source of rows, whatever its format."""

import csv
import zipfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from ..core.errors import InputError, QuestionError
from ..core.findings import Finding

#: West, south, east, north.
Bounds: TypeAlias = tuple[float, float, float, float]
GEOMETRY = "<geometry>"  #: The column of a batch that holds each row's geometry, as WKB or WKT.
FEATURE_ID = "<feature id>"  #: The column with a layer's own row ids, where it has any.
BATCH_ROWS = 250_000
MAX_FEATURES = 5_000_000  #: The most roads that are read from one layer.
WGS84 = "EPSG:4326"


@dataclass(frozen=True)
class Table:
    """An open source of rows: its field names, and a function that reads it in batches."""

    name: str  #: What messages call it.
    fields: list[str]
    #: Takes the fields wanted and a box in the table's CRS. Rows outside the box may be skipped.
    read: Callable[[list[str], Bounds | None], Iterator[pa.Table]]
    has_geometry: bool = False
    crs: Any = None
    row_count: int | None = None  #: Given where the format tells it without reading the rows.
    is_crs_assumed: bool = False  #: The file states no CRS, and its coordinates fit degrees.
    has_header: bool = True  #: If not, the fields are "column 1", "column 2" and so on.
    #: False for comma-separated text, and for spreadsheets, whose numbers we write with a point.
    may_have_decimal_commas: bool = True
    chosen_sheet: str | None = None  #: Set if it was chosen among several for its length.
    #: The rows that are no data, counted by reason. It is filled when a reading reaches the end.
    skipped: Counter[str] = field(default_factory=Counter)
    encoding_setting: str = "encoding"  #: What a refusal of its text tells the user to set.

    def batches(
        self, fields: Sequence[str | None], bounds: Bounds | None = None
    ) -> Iterator[pa.Table]:
        """The rows, with these fields and any geometry. No batch is empty."""
        with explaining_errors(self.name, self.encoding_setting):
            batches = self.read(
                [name for name in dict.fromkeys(fields) if name or name in self.fields], bounds
            )
            yield from (batch for batch in batches if batch.num_rows)


def file_findings(source: Any, table: Table, *, is_crs_given: bool = False) -> list[Finding]:
    """What was guessed or skipped in the file itself. Call it after the rows have been read."""
    findings = []
    if table.chosen_sheet:
        findings.append(Finding(source, "Sheet", f"{table.chosen_sheet}, the longest", True))
    if not table.has_header:
        findings.append(Finding(source, "Header", "None: the columns are numbered"))
    if table.is_crs_assumed and not is_crs_given:
        findings.append(Finding(source, "CRS", "None stated: taken as WGS 84, which fits"))
    return findings + [
        Finding(source, f"Skipped rows {reason}", f"{count:,}", needs_attention=True)
        for reason, count in table.skipped.items()
        if count
    ]


@contextmanager
def explaining_errors(name: str, encoding_setting: str = "encoding") -> Iterator[None]:
    """Raise a library's failure to read the file `name` as an `InputError`."""
    try:
        yield
    except UnicodeError as error:
        raise QuestionError(
            f"{name} is not UTF-8 text, or not in the encoding given; set {encoding_setting} to"
            ' the one that it has, such as cp1252 for Excel\'s "CSV" or a shapefile from western'
            ' Europe or the Americas, or utf-16 for Excel\'s "Unicode Text".',
            {
                "Western European (cp1252)": {encoding_setting: "cp1252"},
                "Unicode Text (utf-16)": {encoding_setting: "utf-16"},
            },
        ) from error
    except (OSError, RuntimeError, csv.Error, zipfile.BadZipFile, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].partition(";")[0].rstrip(". ")[:200]
        raise InputError(
            f"{name} could not be read ({cause}); check that it is whole, or save it again."
        ) from error


class WhichLayerError(InputError):
    """A file has several layers, and none was named."""

    def __init__(self, name: str, layers: Sequence[str], setting: str | None) -> None:
        remedy = (
            f"name the one to read as {setting}" if setting else "save one as a file of its own"
        )
        super().__init__(f"{name} holds {len(layers)} layers ({listed(layers)}); {remedy}.")
        self.layers = layers


def too_many_roads(name: str, limit: int) -> InputError:
    return InputError(
        f"{name} has more than the limit of {limit:,} roads in this area; give a smaller area."
    )


def arrow_column(column: Any) -> pa.Array:
    """A pandas or Arrow column as one plain Arrow array."""
    if isinstance(column, pd.Series | pd.Index):
        try:
            column = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):  # Mixed values, such as OSMnx's lists of tags.
            column = pa.array(column.astype("string"), from_pandas=True)
    if isinstance(column, pa.ChunkedArray):
        column = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if isinstance(column, pa.ExtensionArray):
        return column.storage
    return column.dictionary_decode() if isinstance(column, pa.DictionaryArray) else column


def try_cast(column: pa.Array, to_type: pa.DataType) -> pa.Array | None:
    """The column as that type, or None if any cell does not fit it."""
    try:
        column[:1].cast(to_type, safe=False)  # Fail early: a failing cast of it all is slow.
        return column.cast(to_type, safe=False)
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return None


def is_text(column: pa.Array) -> bool:
    return bool(pa.types.is_string(column.type) or pa.types.is_large_string(column.type))


def counted(number: float, noun: str) -> str:
    """Such as "1 row" or "1,200 trips"."""
    return f"{number:,.10g} {noun}{'' if number == 1 else 's'}"


def needs_converting(name: str) -> InputError:
    return InputError(
        f"{name} is in a format that is not read; convert it to GPX, with GPSBabel or the program"
        " that recorded it."
    )


def listed(names: Sequence[Any], most: int = 12) -> str:
    """Names joined by commas for a message, cut short after `most`."""
    shown = ", ".join(str(name)[:60] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"
