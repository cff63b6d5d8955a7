"""The tables behind a GPS source: one file or data frame, or a folder of files."""

import os
from pathlib import Path
from typing import Any

from ...settings import GpsSettings
from ..core.errors import InputError
from ..reading.opening import (
    CSV,
    PARQUET,
    SPREADSHEETS,
    TO_CONVERT,
    extension,
    has_layers,
    local_path,
    open_table,
    takes_columns,
    takes_encoding,
)
from ..reading.table import Table
from .scanning import Origin

_RIDES = (".gpx", ".plt")  #: Formats that hold one ride in each file.
_LAYERS = (".shp", ".gpkg", ".geojson", ".fgb", ".kml", ".kmz")
_EXTENSIONS = (*_RIDES, *CSV, *PARQUET, *SPREADSHEETS, *_LAYERS, *TO_CONVERT)


def gps_files(source: Any, settings: GpsSettings) -> list[tuple[Any, Origin]]:
    """The GPS files in a folder and its subfolders. Any other source is returned alone."""
    if not isinstance(source, str | os.PathLike):
        return [(source, Origin())]
    root = local_path(source)
    if not root.is_dir() or root.suffix.lower() == ".gdb":
        is_ride = extension(root) in _RIDES
        return [(root, Origin(name=root.stem if is_ride else "", is_ride=is_ride))]
    inside = {path: Path(*path.parts[len(root.parts) :]) for path in sorted(root.rglob("*"))}
    files = [
        (path, _origin(relative, settings.driver_from))
        for path, relative in inside.items()
        if extension(path) in _EXTENSIONS
        and path.is_file()
        and not any(part.startswith((".", "~$")) for part in relative.parts)
    ]
    if not files:
        raise InputError(
            f"The folder {root} holds no GPS files; choose one with GPX, CSV or the like."
        )
    return files


def open_gps_table(source: Any, settings: GpsSettings, origin: Origin) -> Table:
    """In a folder, each setting applies to the files whose format can take it."""
    is_alone = not origin.is_in_folder
    return open_table(
        source,
        settings.gps_layer if is_alone or has_layers(source) else None,
        ("Point", "LineString"),
        encoding=settings.encoding if is_alone or takes_encoding(source) else None,
        layer_setting="gps_layer",
        columns=settings.columns if is_alone or takes_columns(source) else None,
    )


def _origin(path: Path, driver_from: str) -> Origin:
    name = path.with_suffix("").as_posix()
    subfolder = path.parts[0] if len(path.parts) > 1 else ""
    drivers = {"subfolder": subfolder, "file": name, "nobody": ""}
    return Origin(name, drivers[driver_from], extension(path) in _RIDES, is_in_folder=True)
