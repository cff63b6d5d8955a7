"""Opens a path or a data frame as a `Table`. A file's format follows its extension."""

import json
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from ...paths import full_path
from ..core.errors import InputError
from .archives import datasets, members, open_member
from .kml_tracks import open_kml_tracks
from .sheets import TextFile, open_plt, open_spreadsheet, open_text
from .table import (
    BATCH_ROWS,
    GEOMETRY,
    WGS84,
    Bounds,
    Table,
    WhichLayerError,
    arrow_column,
    explaining_errors,
    is_text,
    needs_converting,
)

CSV = (".csv", ".tsv", ".txt", ".dat", ".prn")
SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
PARQUET = (".parquet", ".geoparquet", ".pq")
#: Formats of GPS receivers that are not read.
TO_CONVERT = (".tcx", ".fit", ".nmea", ".nma", ".nme")
_COMPRESSED = (".gz", ".bz2", ".zst")
_EXTENSION_NAME = "ARROW:extension:name"
_GEOMETRY_NAME = re.compile(r"geom|wk[tb]|^shape$", re.IGNORECASE)
_WKT_OR_HEX = r"^[^\d(]+\(|^[0-9A-Fa-f]{42}"
_SAMPLE_ROWS = 200


def extension(path: Path) -> str:
    """The extension that tells the format, in lower case: `.csv` for `trips.CSV.gz`."""
    return (path.with_suffix("") if path.suffix in _COMPRESSED else path).suffix.lower()


def has_layers(path: Path) -> bool:
    """Whether the file's format can hold several layers or sheets."""
    return extension(path) not in (*CSV, *PARQUET, ".plt")


def takes_encoding(path: Path) -> bool:
    """Whether the file's format may leave its encoding unsaid."""
    return extension(path) in (*CSV, ".shp", ".zip") or path.is_dir()


def takes_columns(path: Path) -> bool:
    """Whether the file's format may leave its columns unnamed."""
    return extension(path) in (*CSV, *SPREADSHEETS) or bool(_texts_in_zip(path))


def split_names(setting: str | None) -> list[str]:
    """The names in a setting such as "driver, time, x, y"."""
    return [name.strip() for name in setting.split(",")] if setting else []


def local_path(source: str | os.PathLike[str]) -> Path:
    """`full_path` for an input, which refuses a database's address."""
    if str(source).lower().startswith(("pg:", "postgres:", "postgresql:")):
        # The message leaves the address out, as it may hold a password.
        raise InputError(
            "A database cannot be named by its address; pick its layer in QGIS, or give an OGR"
            " .vrt file that points to it."
        )
    return full_path(source)


def open_table(
    source: Any,
    layer: str | None = None,
    kinds: Sequence[str] = (),
    *,
    encoding: str | None = None,
    encoding_setting: str = "encoding",
    layer_setting: str | None = None,
    columns: str | None = None,
) -> Table:
    """Open a path or a data frame, reading only what is needed to list its fields.

    In a file with several layers and no `layer` named, `kinds` are the geometry types to look for,
    in order of preference. `encoding` is that of a text file or a shapefile. Messages call the two
    `layer_setting` and `encoding_setting`. `columns` names the columns of a text file or a sheet,
    with commas.
    """
    if not isinstance(source, str | os.PathLike | pd.DataFrame):
        raise InputError(f"A {type(source).__name__} cannot be read; give a path or a data frame.")
    path = None if isinstance(source, pd.DataFrame) else local_path(source)
    name = path.name if path else "The table"
    with explaining_errors(name, encoding_setting):
        if path and not path.exists():
            raise InputError(f"There is no file {path}; check its name and folder.")
        if encoding and not (path and takes_encoding(path)):
            raise InputError(f"{name} needs no encoding; leave {encoding_setting} out.")
        if encoding:
            _check_encoding(encoding, encoding_setting)
        if columns and not (path and takes_columns(path)):
            raise InputError(f"{name} names its own columns; leave the setting columns out.")
        # QGIS, like GDAL, names the one layer of a plain table after the file.
        if layer and not (path and (has_layers(path) or name.startswith(f"{layer}."))):
            raise _no_layers(name, layer)
        names = split_names(columns)
        table = (
            _open_file(path, layer, layer_setting, kinds, encoding, names)
            if path
            else _open_frame(source)
        )
        table = replace(table, encoding_setting=encoding_setting)
        return table if table.has_geometry else _with_geometry_column(table)


def _check_encoding(encoding: str, setting: str) -> None:
    try:
        "a".encode(encoding)
    except LookupError as error:
        raise InputError(
            f"'{encoding}' is not an encoding; set {setting} to one such as cp1252 or utf-16."
        ) from error


def _open_file(
    path: Path,
    layer: str | None,
    layer_setting: str | None,
    kinds: Sequence[str],
    encoding: str | None,
    columns: Sequence[str],
) -> Table:
    kind, text = extension(path), TextFile(path.name, partial(pa.input_stream, path), encoding)
    if kind in CSV:
        return open_text(text, columns)
    if kind in SPREADSHEETS:
        return open_spreadsheet(path, layer, columns)
    if kind in PARQUET:
        return _open_parquet(path)
    if kind == ".plt":
        return open_plt(text)
    if kind == ".omx":
        raise InputError(f"{path.name} is in a format that is not read; export its matrix as CSV.")
    if kind in TO_CONVERT:
        raise needs_converting(path.name)
    if kind in (".kml", ".kmz") and "Point" in kinds and (tracks := open_kml_tracks(path, layer)):
        return tracks
    if in_zip := _texts_in_zip(path):
        if not layer and len(in_zip) == 1:
            [layer] = in_zip
        if layer not in in_zip:
            raise WhichLayerError(path.name, [*in_zip], layer_setting)
        return open_text(text._replace(open=partial(open_member, path, in_zip[layer])), columns)
    from .gis_files import open_layer  # GDAL takes a while to load.

    return open_layer(path, layer, kinds, encoding and text.codec.replace("_", "-"), layer_setting)


def _texts_in_zip(path: Path) -> dict[str, PurePosixPath]:
    """The text files of a zip that holds no GIS layer, by their paths without the extension."""
    if path.suffix.lower() != ".zip" or not zipfile.is_zipfile(path) or datasets(path):
        return {}
    files = [file for file in members(path) if file.suffix.lower() in CSV]
    return {str(file.with_suffix("")): file for file in files if file.stem.lower() != "readme"}


def _no_layers(name: str, layer: str) -> InputError:
    return InputError(f"{name} has no layers, so none is called '{layer}'; leave the name out.")


def _with_geometry_column(table: Table) -> Table:
    """Take a column of WKT or WKB as the geometry, if it has a name such as `geom`, or none."""
    names = [name for name in table.fields if _GEOMETRY_NAME.search(name) or not table.has_header]
    batch = next(table.batches(names), None) if names else None
    if batch is None:
        return table
    import shapely

    from .geometry import shapes_of

    for name in names:
        cells = arrow_column(batch[name]).drop_null()[:_SAMPLE_ROWS]
        if is_text(cells):
            cells = cells.filter(pc.match_substring_regex(cells, _WKT_OR_HEX))
        elif cells.type not in (pa.binary(), pa.large_binary()):
            continue
        shapes = shapes_of(cells)
        xy = shapely.get_coordinates(shapes)
        if not len(xy):
            continue
        if (srid := shapely.get_srid(shapes).max()) > 0:
            return _with_geometry(table, name, f"EPSG:{srid}")
        if (np.median(np.abs(xy), axis=0) <= (180, 90)).all():
            return replace(_with_geometry(table, name, WGS84), is_crs_assumed=True)
        return _with_geometry(table, name, None)
    return table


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
