"""Opens a path or a data frame as a `Table`. A file's format follows its extension."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..core.errors import InputError
from .sheets import open_csv, open_plt, open_spreadsheet
from .table import BATCH_ROWS, GEOMETRY, Bounds, Table, arrow_column, explaining_errors

CSV = (".csv", ".tsv", ".txt")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".geoparquet", ".pq")
_COMPRESSED = (".gz", ".bz2", ".zst")
_EXTENSION_NAME = "ARROW:extension:name"
_WKT_FIELDS = ("wkt", "geometry", "geom", "the_geom", "wkt_geom")


def extension(path: Path) -> str:
    """The extension that tells the format, in lower case: `.csv` for `trips.CSV.gz`."""
    return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()


def has_layers(path: Path) -> bool:
    """Whether the file's format can hold several layers or sheets."""
    return extension(path) not in (*CSV, *PARQUET, ".plt")


def local_path(source: str | os.PathLike[str]) -> Path:
    """The absolute path. A leading `~` folder is the home folder, but `~old.csv` is a name."""
    if str(source).lower().startswith(("pg:", "postgres:", "postgresql:")):
        # The message leaves the address out, as it may hold a password.
        raise InputError(
            "A database cannot be named by its address; pick its layer in QGIS, or give an OGR"
            " .vrt file that points to it."
        )
    path = Path(source)
    return (path.expanduser() if path.parts[:1] == ("~",) else path).absolute()


def open_table(source: Any, layer: str | None = None, kinds: Sequence[str] = ()) -> Table:
    """Open a path or a data frame, reading only what is needed to list its fields.

    In a file with several layers and no `layer` named, `kinds` are the geometry types to look for,
    in order of preference.
    """
    if isinstance(source, pd.DataFrame):
        if layer:
            raise _no_layers("The table", layer)
        return _open_frame(source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A {type(source).__name__} cannot be read; give a path or a data frame.")
    path = local_path(source)
    with explaining_errors(path.name):
        if not path.exists():
            raise InputError(f"There is no file {path}; check its name and folder.")
        kind = extension(path)
        # QGIS, like GDAL, names the one layer of such a file after the file.
        if layer and not has_layers(path) and not path.name.startswith(f"{layer}."):
            raise _no_layers(path.name, layer)
        if kind in CSV:
            return _with_wkt(open_csv(path))
        if kind in SPREADSHEETS:
            return _with_wkt(open_spreadsheet(path, layer))
        if kind in PARQUET:
            return _open_parquet(path)
        if kind == ".plt":
            return open_plt(path)
        from .gis_files import open_layer  # GDAL takes a while to load.

        return open_layer(path, layer, kinds)


def _no_layers(name: str, layer: str) -> InputError:
    return InputError(f"{name} has no layers, so none is called '{layer}'; leave the name out.")


def _with_wkt(table: Table) -> Table:
    """Take a column with a name such as WKT, if there is one, as the geometry."""
    column = next((field for field in table.fields if field.lower() in _WKT_FIELDS), None)
    return _with_geometry(table, column, None) if column else table


def _with_geometry(table: Table, column: str, crs: Any) -> Table:
    """Make one of a table's columns its geometry."""

    def read(wanted: list[str], bounds: Bounds | None) -> Iterator[pa.Table]:
        for batch in table.read([*wanted, column], bounds):
            yield batch.select(wanted).append_column(GEOMETRY, arrow_column(batch[column]))

    fields = [field for field in table.fields if field != column]
    return replace(table, fields=fields, read=read, has_geometry=True, crs=crs)


def _open_parquet(path: Path) -> Table:
    def read(wanted: list[str], _: Bounds | None) -> Iterator[pa.Table]:
        with pq.ParquetFile(path) as file:
            yield from map(pa.table, file.iter_batches(BATCH_ROWS, columns=wanted))

    with pq.ParquetFile(path) as file:
        schema = file.schema_arrow
        table = Table(path.name, schema.names, read, row_count=file.metadata.num_rows)
    if b"geo" not in (schema.metadata or {}):
        return table
    geo = json.loads(schema.metadata[b"geo"])
    column = geo["columns"][geo["primary_column"]]
    if column["encoding"] != "WKB":
        table = _geoarrow_as_wkb(table, geo["primary_column"], column["encoding"])
    # GeoParquet says that a CRS left out is WGS 84, and that a null one is unknown.
    return _with_geometry(table, geo["primary_column"], column.get("crs", "OGC:CRS84"))


def _geoarrow_as_wkb(table: Table, column: str, encoding: str) -> Table:
    """Convert a column of GeoArrow coordinate lists to WKB, batch by batch."""
    import geopandas

    def read(wanted: list[str], bounds: Bounds | None) -> Iterator[pa.Table]:
        for batch in table.read(wanted, bounds):
            cells = arrow_column(batch[column])
            field = pa.field(column, cells.type, True, {_EXTENSION_NAME: f"geoarrow.{encoding}"})
            frame = geopandas.GeoDataFrame.from_arrow(pa.table([cells], schema=pa.schema([field])))
            wkb = pa.array(frame.geometry.to_wkb(), pa.binary())
            yield batch.drop_columns(column).append_column(column, wkb)

    return replace(table, read=read)


def _open_frame(frame: pd.DataFrame) -> Table:
    """Named levels of the index count as fields."""
    levels = [name for name in frame.index.names if name and name not in frame.columns]
    frame = (frame.reset_index(levels) if levels else frame).rename(columns=str)
    geometry = getattr(frame, "active_geometry_name", None)

    def read(wanted: list[str], _: Bounds | None) -> Iterator[pa.Table]:
        for start in range(0, len(frame), BATCH_ROWS):
            rows = frame.iloc[start : start + BATCH_ROWS]
            columns = {field: rows[field] for field in wanted}
            if geometry in columns:
                columns[geometry] = rows.geometry.to_wkb()
            yield pa.table({field: arrow_column(column) for field, column in columns.items()})

    table = Table("The table", list(frame.columns), read, row_count=len(frame))
    return _with_geometry(table, geometry, frame.crs) if geometry else table
