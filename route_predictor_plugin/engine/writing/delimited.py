"""Writes CSV in which no text can become a formula."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from .encoding import attributes, wkt
from .streams import Batch

#: What a spreadsheet would run: a cell that opens with one of these, and is no plain number.
_FORMULA, _NUMBER = r"^([\t\r]|[\s\p{Z}]*[-=+@])", r"^[-+]?[\d.]+$"


def with_text_geometry(kind: str, batch: Batch) -> pa.Table:
    """Points get a longitude and a latitude, and lines well-known text."""
    table, shapes = attributes(batch.table), batch.shapes
    if kind != "Point":
        return table.append_column("WKT", wkt(shapes))
    vertex = pa.array(shapes.offsets[:-1], mask=shapes.lengths == 0)
    for name, axis in zip(("longitude", "latitude"), shapes.values.T, strict=True):
        table = table.append_column(name, pa.array(np.ascontiguousarray(axis)).take(vertex))
    return table


def write_delimited(tables: Iterable[pa.Table], path: Path) -> None:
    with path.open("wb") as file:
        for table in tables:
            names = _defused(pa.array(table.column_names)).to_pylist()
            cells = [_defused(each) if each.type == pa.string() else each for each in table.columns]
            options = pa.csv.WriteOptions(include_header=not file.tell())
            pa.csv.write_csv(pa.table(cells, names), file, options)


def _defused(text: pa.Array) -> pa.Array:
    is_risky = pc.match_substring_regex(text, _FORMULA)
    if not pc.any(is_risky).as_py():
        return text
    is_risky = pc.and_not(is_risky, pc.match_substring_regex(text, _NUMBER))
    return pc.if_else(is_risky, pc.binary_replace_slice(text, 0, 0, "'"), text)
