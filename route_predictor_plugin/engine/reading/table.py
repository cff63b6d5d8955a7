"""A source of rows, whatever its format."""

import csv
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa

from ..core.errors import InputError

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

    def batches(
        self, fields: Sequence[str | None], bounds: Bounds | None = None
    ) -> Iterator[pa.Table]:
        """The rows, with these fields and any geometry. No batch is empty."""
        with explaining_errors(self.name):
            batches = self.read([field for field in dict.fromkeys(fields) if field], bounds)
            yield from (batch for batch in batches if batch.num_rows)


@contextmanager
def explaining_errors(name: str) -> Iterator[None]:
    """Raise a library's failure to read the file `name` as an `InputError`."""
    try:
        yield
    except UnicodeError as error:
        raise InputError(f"{name} is not UTF-8 text; save it again as UTF-8.") from error
    except (OSError, RuntimeError, csv.Error, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].partition(";")[0].rstrip(". ")[:200]
        raise InputError(
            f"{name} could not be read ({cause}); check that it is whole, or save it again."
        ) from error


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


def listed(names: Sequence[Any], most: int = 12) -> str:
    """Names joined by commas for a message, cut short after `most`."""
    shown = ", ".join(str(name)[:60] for name in names[:most])
    return f"{shown} and {len(names) - most:,} more" if len(names) > most else shown or "none"
