"""Fits a layer to what a shapefile can hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import InputError
from .encoding import joined
from .streams import Layer

#: The files that may accompany a .shp. An index left from an old file would hide new features.
SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")
#: 2GB_LIMIT catches what `_check_size` underestimates: GDAL widens a field to its longest text.
OPTIONS = {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"}
_MAX_FILE_BYTES = 2**31
_MAX_NAME_BYTES = 10
_MAX_TEXT_BYTES = 254
_MAX_CHARACTER_BYTES = 4  #: In UTF-8.
#: GDAL's initial width for a field of each Arrow type.
_FIELD_BYTES = {"string": 80, "double": 24, "int64": 18, "int32": 9}
#: The size of a shape's record without its vertices.
_RECORD_BYTES: dict[str | None, int] = {"Point": 12, "LineString": 56, "Polygon": 56}
_VERTEX_BYTES = 16
_ELLIPSIS = "..."
_SHORT_WORDS = {
    "probability": "prob",
    "precision": "prec",
    "travel_time": "time",
    "departure": "depart",
    "duration": "dur",
    "distance": "dist",
    "through": "thru",
    "snapped": "snap",
    "high": "hi",
    "low": "lo",
}


def fitted(layer: Layer, tables: Iterator[pa.Table]) -> Iterator[pa.Table]:
    """Shorten the tables' field names and text. A layer that is too large fails on the first."""
    for table in tables:
        short = _short_names(table.column_names)
        result = pa.table({short[name]: _field(table[name]) for name in table.column_names})
        _check_size(layer, result.schema)
        yield result


def _field(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):  # A Date field would lose the time of day.
        # Not pc.strftime, which needs a time zone database that Windows lacks.
        text = column.cast(pa.timestamp("s"), safe=False).cast(pa.string())
        return pc.replace_substring(text, " ", "T")
    return _truncated(column) if column.type == pa.string() else column


def _truncated(text: pa.ChunkedArray) -> pa.ChunkedArray:
    """Cut long text and end it with an ellipsis, so that a cut list of roads is seen to be cut."""
    room = _MAX_TEXT_BYTES - len(_ELLIPSIS)
    start = pc.if_else(
        pc.string_is_ascii(text),
        pc.utf8_slice_codeunits(text, 0, room),
        pc.utf8_slice_codeunits(text, 0, room // _MAX_CHARACTER_BYTES),
    )
    is_long = pc.greater(pc.binary_length(text), _MAX_TEXT_BYTES)
    return pc.if_else(is_long, joined(start, _ELLIPSIS), text)


def _check_size(layer: Layer, fields: pa.Schema) -> None:
    """Refuse a layer whose .shp or .dbf would be too large."""
    shapes = layer.rows * _RECORD_BYTES[layer.kind] + layer.vertices * _VERTEX_BYTES
    table = layer.rows * sum(_FIELD_BYTES.get(str(kind), 1) for kind in fields.types)
    if max(shapes, table) >= _MAX_FILE_BYTES:
        raise InputError(
            f"These {layer.rows:,} rows need {max(shapes, table) / 2**30:.1f} GB, and a shapefile"
            " holds 2 GB at most; export a GeoPackage or Parquet."
        )


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Map each field name to a distinct one that fits: abbreviated, then cut, then numbered."""
    short = {name: name for name in names if len(name.encode()) <= _MAX_NAME_BYTES}
    for name in names:
        if name in short:
            continue
        stem = name
        for word, abbreviation in _SHORT_WORDS.items():
            stem = re.sub(rf"(?<![a-z]){word}", abbreviation, stem)
        taken = {each.lower() for each in short.values()}
        for number in count(1):
            ending = f"_{number}" if number > 1 else ""
            start = stem.encode()[: _MAX_NAME_BYTES - len(ending)].decode(errors="ignore")
            short[name] = start + ending
            if short[name].lower() not in taken:
                break
    return short
