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


def write_geoparquet(kind: Geometry, tables: Iterator[pa.Table], path: Path) -> None:
    """Write tables from `with_wkb`, as one row group each."""
    column = {
        "encoding": "WKB",
        "geometry_types": [STORED_TYPE[kind]],
        "crs": pyproj.CRS(WGS84).to_json_dict(),
    }
    geo = {"version": "1.0.0", "primary_column": WKB_COLUMN, "columns": {WKB_COLUMN: column}}
    first = next(tables)
    schema = first.schema.with_metadata({"geo": json.dumps(geo)})
    fields = [name for name in schema.names if name != WKB_COLUMN]
    with pq.ParquetWriter(path, schema, use_dictionary=fields, write_statistics=fields) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
