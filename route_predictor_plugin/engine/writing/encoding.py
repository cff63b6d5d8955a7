"""A batch's attributes and shapes as Arrow columns, with no Python object for each row."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Array, Ints, Ragged
from .streams import Batch

WKB_COLUMN = "geometry"
_VERTEX_BYTES = 16
_WKB_HEADER = np.dtype([("is_little_endian", "u1"), ("type", "<u4"), ("vertices", "<u4")])


def attributes(table: pd.DataFrame) -> pa.Table:
    """NaN becomes null, and all text gets one type, which a batch with none cannot tell."""
    columns = [pa.array(column, from_pandas=True) for _, column in table.items()]
    is_text = (pa.types.is_null, pa.types.is_large_string, pa.types.is_dictionary)
    return pa.table(
        [
            each.cast(pa.string()) if any(test(each.type) for test in is_text) else each
            for each in columns
        ],
        list(table.columns),
    )


def with_wkb(kind: str, batch: Batch) -> pa.Table:
    return attributes(batch.table).append_column(WKB_COLUMN, _wkb(kind, batch.shapes))


def _wkb(kind: str, shapes: Ragged) -> pa.Array:
    """Each shape as well-known binary."""
    header = np.empty(shapes.rows, _WKB_HEADER)
    header["is_little_endian"], header["vertices"] = 1, shapes.lengths
    header["type"] = 1 if kind == "Point" else 2
    size = 5 if kind == "Point" else _WKB_HEADER.itemsize  # A point has no count of vertices.
    heads = header.view(np.uint8).reshape(-1, _WKB_HEADER.itemsize)[:, :size]
    cells = (
        _binary(heads, size * np.arange(shapes.rows + 1)),
        _binary(np.asarray(shapes.values, "<f8"), _VERTEX_BYTES * shapes.offsets),
    )
    return pc.binary_join_element_wise(*cells, b"")


def wkt(lines: Ragged) -> pa.Array:
    """Each line as well-known text."""
    lon, lat = (pa.array(axis).cast(pa.string()) for axis in lines.values.T)
    return joined("LINESTRING (", by_row(joined(lon, " ", lat), lines, ", "), ")")


def joined(*parts: Any) -> pa.Array:
    """Columns and constants of text, end to end in each row; null where any of them is."""
    return pc.binary_join_element_wise(*parts, "")


def by_row(text: pa.Array, shapes: Ragged, separator: str = "") -> pa.Array:
    """Join the text of each shape's vertices; null where there are none."""
    offsets, is_empty = shapes.offsets.astype(np.int32), pa.array(shapes.lengths == 0)
    return pc.binary_join(pa.ListArray.from_arrays(offsets, text, mask=is_empty), separator)


def _binary(content: Array, offsets: Ints) -> pa.Array:
    """Cells that are spans of an array's bytes; null where a span is empty."""
    is_valid = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = is_valid, offsets.astype(np.int32), content.ravel()
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, list(map(pa.py_buffer, buffers)))
