"""Converts a layer's shapes to and from shapely, and to well-known binary and text."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...layers import Geometry
from ..core.arrays import Array, Ints, Ragged, offsets_of
from .encoding import attributes
from .streams import Batch, Layer

WKB_COLUMN = "geometry"
#: The type that files declare. Most formats cannot mix polygons and multipolygons in one layer.
STORED_TYPE = {"Point": "Point", "LineString": "LineString", "Polygon": "MultiPolygon"}
_CONSTRUCTORS = {
    "Point": shapely.points,
    "LineString": shapely.linestrings,
    "Polygon": shapely.multipolygons,
}
_WKB_POINT_HEADER = np.dtype([("is_little_endian", "u1"), ("type", "<u4")])
_WKB_LINE_HEADER = np.dtype([*_WKB_POINT_HEADER.descr, ("vertices", "<u4")])
_WKB_TYPES = {"Point": 1, "LineString": 2}
_VERTEX_BYTES = 16


def layer_of_polygons(polygons: Array, table: pd.DataFrame) -> Layer:
    """A layer with a shapely Polygon, MultiPolygon or None, in WGS 84, for each row of a table."""
    parts, rows = shapely.get_parts(polygons, return_index=True)
    shapes = Ragged(parts, offsets_of(np.bincount(rows, minlength=len(table))))
    shapes = shapes.keep(~shapely.is_empty(parts))
    vertices = int(shapely.get_num_coordinates(parts).sum())
    return Layer("Polygon", len(table), vertices, iter([Batch(table, shapes)]))


def to_shapely(kind: Geometry, shapes: Ragged) -> Array:
    """A geometry for each row, or None where the row has no shape."""
    geometries = np.full(shapes.rows, None)
    if len(shapes.values):
        _CONSTRUCTORS[kind](shapes.values, indices=shapes.owners, out=geometries)
    return geometries


def with_text_geometry(kind: Geometry | None, batch: Batch) -> pa.Table:
    """The attributes, with a longitude and a latitude for points, or else a WKT column."""
    table, shapes = attributes(batch.table), batch.shapes
    if kind is None:
        return table
    if kind != "Point":
        wkt = shapely.to_wkt(to_shapely(kind, shapes), rounding_precision=-1)
        return table.append_column("WKT", pa.array(wkt, pa.string()))
    vertex = pa.array(shapes.offsets[:-1], mask=shapes.lengths == 0)
    for name, axis in zip(("longitude", "latitude"), shapes.values.T, strict=True):
        table = table.append_column(name, pa.array(np.ascontiguousarray(axis)).take(vertex))
    return table


def with_wkb(kind: Geometry | None, batch: Batch) -> pa.Table:
    """The attributes, with a column of well-known binary if the layer has a geometry."""
    if kind is None:
        return attributes(batch.table)
    if kind == "Polygon":
        wkb = pa.array(shapely.to_wkb(to_shapely(kind, batch.shapes)), pa.binary())
    else:
        wkb = _point_or_line_wkb(kind, batch.shapes)
    return attributes(batch.table).append_column(WKB_COLUMN, wkb)


def _point_or_line_wkb(kind: Geometry, shapes: Ragged) -> pa.Array:
    """Join a WKB header to each row's coordinates. A row with no vertices gives null.

    Written by hand for speed: shapely makes an object for each row, which adds 50% or more to the
    time of a Parquet export, and of a GeoPackage of lines.
    """
    headers = np.empty(shapes.rows, _WKB_POINT_HEADER if kind == "Point" else _WKB_LINE_HEADER)
    headers["is_little_endian"], headers["type"] = 1, _WKB_TYPES[kind]
    if kind == "LineString":
        headers["vertices"] = shapes.lengths
    return pc.binary_join_element_wise(
        _byte_spans(headers.view(np.uint8), headers.itemsize * np.arange(shapes.rows + 1)),
        _byte_spans(np.asarray(shapes.values, "<f8"), _VERTEX_BYTES * shapes.offsets),
        b"",
    )


def _byte_spans(content: Array, offsets: Ints) -> pa.Array:
    """Cut an array's bytes at the offsets into a binary column, with null for an empty span."""
    is_valid = np.packbits(np.diff(offsets) > 0, bitorder="little")
    buffers = is_valid, offsets.astype(np.int32), content.ravel()
    return pa.Array.from_buffers(pa.binary(), len(offsets) - 1, list(map(pa.py_buffer, buffers)))
