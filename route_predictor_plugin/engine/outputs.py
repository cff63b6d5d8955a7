"""Writes results to files: whole or not at all, and never over another without leave."""

import io
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from .errors import InputError, OutputExistsError
from .formats import geopackage, shapefile

EXTENSIONS = (".gpkg", ".shp", ".geojson", ".gpx", ".parquet", ".fgb", ".csv")
_SYNONYMS = {".json": ".geojson", ".geoparquet": ".parquet"}
_STREAMED = {
    ".geojson": {"driver": "GeoJSON", "COORDINATE_PRECISION": "8"},
    # Its index would reorder the rows, and refuses those with no geometry.
    ".fgb": {"driver": "FlatGeobuf", "SPATIAL_INDEX": "NO"},
}
#: What a spreadsheet would run: a cell that opens with one of these, and is no plain number.
_FORMULA = re.compile(r"^(?![-+]?[\d.]+$)(?=[\t\r]|\s*[-=+@])")


@contextmanager
def replacing(path: Path, *, overwrite: bool) -> Iterator[Path]:
    """A path to write to. What is written there and beside it then moves into place."""
    check_output(path, overwrite=overwrite)
    with _scratch(path) as draft:
        yield draft
        check_output(path, overwrite=overwrite)
        files = sorted(draft.parent.iterdir(), key=lambda file: file.suffix == draft.suffix)
        for file in files:
            with file.open("r+b") as written:
                os.fsync(written.fileno())
        for file in files:
            file.replace(path.with_name(file.name))


def check_output(path: Path, *, overwrite: bool) -> None:
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}; make it, or choose another.")
    if path.is_dir():
        raise InputError(f"{path} is a folder; give the name of a file.")
    if path.exists() and not overwrite:
        raise OutputExistsError(f"{path} exists already; choose another name, or overwrite it.")


@contextmanager
def _scratch(path: Path) -> Iterator[Path]:
    """The same name in a temporary folder on the same disk."""
    try:
        with TemporaryDirectory(prefix=".route-predictor-", dir=path.parent) as folder:
            yield Path(folder, path.name)
    except (OSError, sqlite3.Error) as error:
        cause = getattr(error, "strerror", None) or str(error).partition("\n")[0][:200]
        raise InputError(
            f"{path} could not be written ({cause}); free some disk space, close the file in"
            " other programs, or choose another."
        ) from error


def write_csv(frame: pd.DataFrame, path: Path) -> None:
    """Write straight to a path, such as `replacing` gives. No text can become a formula."""

    def defused(cell: object) -> object:
        return _FORMULA.sub("'", cell) if isinstance(cell, str) else cell

    table = pd.DataFrame(frame).rename(columns=defused)
    for name, column in table.items():
        if column.dtype.kind == "O":
            risky = {cell: defused(cell) for cell in column.unique() if defused(cell) is not cell}
            table[name] = column.astype(object).replace(risky) if risky else column
    table.to_csv(path, index=False)


def write_layer(frame: pd.DataFrame, path: Path, *, name: str, overwrite: bool = False) -> None:
    """Write a GeoDataFrame in WGS 84, in the format that the extension names.

    In a GeoPackage that exists, only the layer `name` is added or replaced.
    """
    kind = _SYNONYMS.get(path.suffix.lower(), path.suffix.lower())
    if kind not in EXTENSIONS:
        raise InputError(
            f"'{path.name}' names no format; end it with one of {', '.join(EXTENSIONS)}."
        )
    frame = frame.to_crs("EPSG:4326").reset_index(drop=True)
    if kind == ".gpkg" and geopackage.is_geopackage(path):
        with _scratch(path) as draft:
            _write_with_gdal(frame, draft, kind, name)
            geopackage.copy_layer(draft, path, name, overwrite=overwrite)
        return
    if kind == ".shp":
        path = path.with_suffix(kind)  # GDAL writes a shapefile's extensions in lower case.
    parts = [path.with_suffix(part) for part in shapefile.PARTS if kind == ".shp"]
    for part in parts:
        check_output(part, overwrite=overwrite)
    with replacing(path, overwrite=overwrite) as draft:
        if kind == ".csv":
            write_csv(_with_text_geometry(frame), draft)
        elif kind == ".parquet":
            frame.to_parquet(draft, index=False)
        elif kind == ".gpx":
            from .formats.gpx import write_gpx

            write_gpx(frame, draft)
        else:
            _write_with_gdal(frame, draft, kind, name)
        for part in parts:  # An index left from the old file would hide features of the new.
            if not draft.with_suffix(part.suffix).exists():
                part.unlink(missing_ok=True)


def _with_text_geometry(frame: pd.DataFrame) -> pd.DataFrame:
    shapes, table = frame.geometry, pd.DataFrame(frame.drop(columns=frame.active_geometry_name))
    if set(shapes.geom_type.dropna()) == {"Point"}:
        return table.assign(longitude=shapes.x, latitude=shapes.y)
    return table.assign(WKT=shapes.to_wkt(rounding_precision=8))


def _write_with_gdal(frame: pd.DataFrame, path: Path, kind: str, name: str) -> None:
    if kind == ".shp":
        write_features(shapefile.fitted(frame), path, driver="ESRI Shapefile", encoding="UTF-8")
    elif kind == ".gpkg":
        write_features(frame, path, layer=name, driver="GPKG")
    else:
        # Through memory, because not all of GDAL's writers notice a full disk.
        content = io.BytesIO()
        write_features(frame, content, layer=name, **_STREAMED[kind])
        path.write_bytes(content.getbuffer())


def write_features(frame: pd.DataFrame, target: Path | io.BytesIO, **options: Any) -> None:
    """Have GDAL write straight to a path, such as `replacing` gives."""
    import pyogrio
    from pyogrio.errors import DataLayerError, DataSourceError

    try:
        pyogrio.write_dataframe(frame, target, **options)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(error) from error
