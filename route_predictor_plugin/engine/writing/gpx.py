"""Writes GPX by hand, because pyogrio puts our attributes into GPX's fixed fields by position."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ...layers import Geometry
from ..core.arrays import Floats
from ..core.errors import InputError
from .encoding import attributes, by_row, joined
from .streams import Batch

#: Attributes go in GDAL's namespace, from which QGIS reads them as fields.
_OPENING = (
    b'<?xml version="1.0" encoding="UTF-8"?>\n<gpx version="1.1" creator="Route Predictor"'
    b' xmlns="http://www.topografix.com/GPX/1/1" xmlns:ogr="http://osgeo.org/gdal">\n'
)
#: Applied in order. XML cannot hold most control characters, even escaped.
_ESCAPES = {r"[\x00-\x08\x0b\x0c\x0e-\x1f]": "", "&": "&amp;", "<": "&lt;", ">": "&gt;"}
_EXPONENT_BELOW = 1e-6  #: Arrow writes smaller numbers with an exponent, which GPX forbids.


def elements(kind: Geometry | None, batch: Batch) -> pa.Array:
    """Each point's XML as a waypoint, or each line's as a track. Rows with no geometry drop out."""
    if kind == "Polygon":
        raise InputError("GPX cannot hold polygons; export a GeoPackage or another format.")
    shapes, details = batch.shapes, _details(attributes(batch.table))
    lon, lat = map(_decimal, shapes.values.reshape(-1, 2).T)  # An empty layer's may be 1-D.
    if kind == "Point":
        place = by_row(joined('lat="', lat, '" lon="', lon), shapes)
        return joined("<wpt ", place, '">', details, "</wpt>").drop_null()
    points = by_row(joined('<trkpt lat="', lat, '" lon="', lon, '"/>'), shapes)
    return joined("<trk>", details, "<trkseg>", points, "</trkseg></trk>").drop_null()


def write_gpx(batches: Iterable[pa.Array], path: Path) -> None:
    """Write batches of `elements`."""
    with path.open("wb") as file:
        file.write(_OPENING)
        for batch in batches:
            as_one_list = pa.ListArray.from_arrays([0, len(batch)], batch)
            file.write(pc.binary_join(as_one_list, "\n")[0].as_buffer())
            file.write(b"\n")
        file.write(b"</gpx>\n")


def _details(table: pa.Table) -> pa.Array:
    """Each row's name and attributes as XML."""
    values = {
        _xml_name(name): _escaped(column.combine_chunks())
        for name, column in zip(table.column_names, table.columns, strict=True)
    }
    label = next((values[name] for name in ("name", "model", "trip") if name in values), None)
    name = "" if label is None else _element("name", label)
    fields = (_element(f"ogr:{tag}", value) for tag, value in values.items())
    return joined(name, "<extensions>", *fields, "</extensions>")


def _xml_name(field: str) -> str:
    """An XML name has no spaces or symbols, and does not start with a digit."""
    return re.sub(r"^(?=\d)|[^\w]", "_", field, flags=re.ASCII)


def _element(tag: str, text: pa.Array) -> pa.Array:
    return joined(f"<{tag}>", text, f"</{tag}>").fill_null("")


def _escaped(column: pa.Array) -> pa.Array:
    if column.type != pa.string():
        return column.cast(pa.string())
    for pattern, replacement in _ESCAPES.items():
        column = pc.replace_substring_regex(column, pattern, replacement)
    return column


def _decimal(degrees: Floats) -> pa.Array:
    return pa.array(np.where(abs(degrees) < _EXPONENT_BELOW, 0.0, degrees)).cast(pa.string())
