"""Writes a layer in the format that its file's extension names."""

import io
from pathlib import Path
from typing import Any

import pandas as pd

from .errors import InputError
from .formats import geopackage, shapefile
from .saving import check_output, replacing, scratch, write_csv

EXTENSIONS = (".gpkg", ".shp", ".geojson", ".gpx", ".parquet", ".fgb", ".csv")
_SYNONYMS = {".json": ".geojson", ".geoparquet": ".parquet"}
_STREAMED = {
    ".geojson": {"driver": "GeoJSON", "COORDINATE_PRECISION": "8"},
    # Its index would reorder the rows, and refuses those with no geometry.
    ".fgb": {"driver": "FlatGeobuf", "SPATIAL_INDEX": "NO"},
}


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
        with scratch(path) as draft:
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
