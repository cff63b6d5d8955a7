"""Writes GeoParquet."""

import json
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pyproj

from ...layers import Geometry
from ..reading.table import WGS84
from .geometry import STORED_TYPE, WKB_COLUMN


def write_geoparquet(kind: Geometry | None, tables: Iterator[pa.Table], path: Path) -> None:
    """Write tables from `with_wkb`, as one row group each. With no geometry it is plain Parquet."""
    first = next(tables)
    schema = first.schema.with_metadata({} if kind is None else {"geo": _geo_metadata(kind)})
    fields = [name for name in schema.names if name != WKB_COLUMN]
    with pq.ParquetWriter(path, schema, use_dictionary=fields, write_statistics=fields) as writer:
        for table in chain([first], tables):
            writer.write_table(table)


def _geo_metadata(kind: Geometry) -> str:
    column = {
        "encoding": "WKB",
        "geometry_types": [STORED_TYPE[kind]],
        "crs": pyproj.CRS(WGS84).to_json_dict(),
    }
    geo = {"version": "1.0.0", "primary_column": WKB_COLUMN, "columns": {WKB_COLUMN: column}}
    return json.dumps(geo)
