"""Writes a layer in the format that its file's extension names."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

from ...layers import Geometry
from ...paths import full_path
from ..core.errors import InputError
from ..core.progress import Progress, silent
from . import geopackage, gpx, shapefile
from .delimited import write_delimited
from .geometry import with_text_geometry, with_wkb
from .geoparquet import write_geoparquet
from .saving import check_output, explain_output_failure, move_into_place, scratch
from .streams import Batch, Layer

Encoded = TypeVar("Encoded")

EXTENSIONS = (".gpkg", ".shp", ".geojson", ".gpx", ".parquet", ".fgb", ".csv")
TABLE_EXTENSIONS = (".gpkg", ".parquet", ".csv")  #: For a table with no geometry.
_SYNONYMS = {".json": ".geojson", ".geoparquet": ".parquet"}
_DRIVERS = {
    ".gpkg": ("GPKG", {}),
    ".shp": ("ESRI Shapefile", shapefile.OPTIONS),
    ".geojson": ("GeoJSON", {"COORDINATE_PRECISION": "8"}),
    # A spatial index would reorder the rows, and cannot hold rows with no geometry.
    ".fgb": ("FlatGeobuf", {"SPATIAL_INDEX": "NO"}),
}


class Output:
    """A layer's destination. It is checked when made, so that a long job does not fail at its end.

    In a GeoPackage that exists, only the layer `name` is added or replaced.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        name: str,
        *,
        overwrite: bool = False,
        is_table: bool = False,
    ) -> None:
        path = full_path(path)
        self._format = _SYNONYMS.get(path.suffix.lower(), path.suffix.lower())
        if is_table and self._format not in TABLE_EXTENSIONS:
            raise InputError(
                f"{name.capitalize()} is a table with no geometry, which '{path.name}' cannot"
                f" hold; end the name with one of {', '.join(TABLE_EXTENSIONS)}."
            )
        if self._format not in EXTENSIONS:
            raise InputError(
                f"'{path.name}' names no format; end it with one of {', '.join(EXTENSIONS)}."
            )
        self._path, self._name, self._overwrite = path, name, overwrite
        self._sidecars: list[Path] = []
        if self._format == ".shp":
            self._path = path.with_suffix(".shp")  # GDAL's extensions are in lower case.
            self._sidecars = [path.with_suffix(suffix) for suffix in shapefile.SIDECARS]
        with explain_output_failure(path):
            if self._is_existing_geopackage():
                geopackage.check_layer(path, name, overwrite=overwrite)
            else:
                self._check_files()
        with scratch(path):  # Fails now if the folder cannot be written.
            pass

    def write(self, layer: Layer, progress: Progress = silent) -> None:
        """The layer appears whole, or not at all."""
        with scratch(self._path) as draft:
            self._write_draft(layer, draft, progress)
            if self._is_existing_geopackage():
                geopackage.copy_layer(draft, self._path, self._name, overwrite=self._overwrite)
                return
            self._check_files()
            if self._format == ".gpkg":
                geopackage.remove_journals(self._path)
            move_into_place(draft, self._path, self._sidecars)

    def _is_existing_geopackage(self) -> bool:
        return self._format == ".gpkg" and geopackage.is_geopackage(self._path)

    def _check_files(self) -> None:
        for file in (self._path, *self._sidecars):
            check_output(file, overwrite=self._overwrite)

    def _write_draft(self, layer: Layer, path: Path, progress: Progress) -> None:
        if self._format == ".csv":
            write_delimited(_encoded(layer, with_text_geometry, progress), path)
        elif self._format == ".gpx":
            gpx.write_gpx(_encoded(layer, gpx.elements, progress), path)
        elif self._format == ".parquet":
            write_geoparquet(layer.kind, _encoded(layer, with_wkb, progress), path)
        else:
            from .gdal import write_with_gdal  # GDAL takes a while to load.

            tables = _encoded(layer, with_wkb, progress)
            if self._format == ".shp":
                tables = shapefile.fitted(layer, tables)
            write_with_gdal(layer.kind, tables, path, self._name, *_DRIVERS[self._format])


def _encoded(
    layer: Layer, encode: Callable[[Geometry | None, Batch], Encoded], progress: Progress
) -> Iterator[Encoded]:
    """Yield each encoded batch. A thread prepares the next while the caller writes this one."""
    batches = ((len(batch.table), encode(layer.kind, batch)) for batch in layer.batches)
    written = 0
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, batches, None)
        while ready := pending.result():
            rows, encoded = ready
            pending = pool.submit(next, batches, None)
            progress("Writing the layer", written / max(layer.rows, 1))
            yield encoded
            written += rows
    progress("Finishing the file", 0.0)
