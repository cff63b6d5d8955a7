"""Fits a layer to what a shapefile can hold."""

import re
from collections.abc import Iterator, Sequence
from itertools import count

import pyarrow as pa
import pyarrow.compute as pc

from ..core.errors import InputError
from .encoding import joined
from .streams import Layer

#: The files that may stand beside a .shp.
SIDECARS = (".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")
#: The limit stops what `_check_size` cannot foresee: GDAL widens a field to its longest text.
OPTIONS = {"ENCODING": "UTF-8", "2GB_LIMIT": "YES"}
_MOST_BYTES = 2**31
#: The widths that GDAL first gives to fields.
_FIELD_BYTES = {"string": 80, "double": 24, "int64": 18, "int32": 9}
_RECORD_BYTES, _VERTEX_BYTES = {"Point": 12, "LineString": 56}, 16
_NAME_BYTES, _TEXT_BYTES = 10, 254
_CUT = "..."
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
    """The layer's tables as a shapefile takes them. Refuses at once a layer that cannot fit."""
    for table in map(_fitted, tables):
        _check_size(layer, table.schema)
        yield table


def _fitted(table: pa.Table) -> pa.Table:
    short = _short_names(table.column_names)
    return pa.table({short[name]: _field(table[name]) for name in table.column_names})


def _field(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_timestamp(column.type):  # A Date field would lose the time of day.
        # Not pc.strftime, which needs a time zone database that Windows lacks.
        text = column.cast(pa.timestamp("s"), safe=False).cast(pa.string())
        return pc.replace_substring(text, " ", "T")
    if column.type != pa.string():
        return column
    # Cut text is marked, or a list of roads would seem to be whole. A letter has up to 4 bytes.
    room = _TEXT_BYTES - len(_CUT)
    starts = (pc.utf8_slice_codeunits(column, 0, letters) for letters in (room, room // 4))
    cut = joined(pc.if_else(pc.string_is_ascii(column), *starts), _CUT)
    return pc.if_else(pc.greater(pc.binary_length(column), _TEXT_BYTES), cut, column)


def _check_size(layer: Layer, fields: pa.Schema) -> None:
    """Refuse a layer whose shapes or whose attributes would pass the limit of a file."""
    shapes = layer.rows * _RECORD_BYTES[layer.kind] + layer.vertices * _VERTEX_BYTES
    table = layer.rows * sum(_FIELD_BYTES.get(str(kind), 1) for kind in fields.types)
    if max(shapes, table) >= _MOST_BYTES:
        raise InputError(
            f"These {layer.rows:,} rows need {max(shapes, table) / 2**30:.1f} GB, and a shapefile"
            " holds 2 GB at most; export a GeoPackage or Parquet."
        )


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Distinct names that can still be read."""
    short = {name: name for name in names if len(name.encode()) <= _NAME_BYTES}
    for name in (name for name in names if name not in short):
        stem = name
        for word, abbreviation in _SHORT_WORDS.items():
            stem = re.sub(rf"(?<![a-z]){word}", abbreviation, stem)
        taken = {each.lower() for each in short.values()}
        for number in count(1):
            ending = f"_{number}" if number > 1 else ""
            short[name] = (
                stem.encode()[: _NAME_BYTES - len(ending)].decode(errors="ignore") + ending
            )
            if short[name].lower() not in taken:
                break
    return short
