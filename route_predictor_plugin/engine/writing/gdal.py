"""Writes a layer with GDAL, and checks for the failures that GDAL does not report."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ...layers import Geometry
from ..reading.gdal_paths import gdal_path
from ..reading.table import WGS84
from .disk import retry_while_in_use
from .geometry import STORED_TYPE, WKB_COLUMN

#: SQLite's cache, in MB. With the default 2, most of the time is spent paging the spatial index.
_CONFIGURATION = {"OGR_SQLITE_CACHE": "256"}
_PROBE = bytes(2**16)


def write_with_gdal(
    kind: Geometry | None,
    tables: Iterator[pa.Table],
    path: Path,
    name: str,
    driver: str,
    options: Mapping[str, str],
) -> None:
    """Write tables from `with_wkb` to a path in an empty folder, as `saving.scratch` gives."""
    first = next(tables)
    interruptions: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for table in chain([first], tables):
                yield from table.to_batches()
        except BaseException as error:  # pyogrio would hide it behind an error of its own.
            interruptions.append(error)
            raise

    previous = {option: pyogrio.get_gdal_config_option(option) for option in _CONFIGURATION}
    pyogrio.set_gdal_config_options(_CONFIGURATION)
    try:
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(first.schema, batches()),
            gdal_path(path),
            layer=name,
            driver=driver,
            geometry_name=kind and WKB_COLUMN,
            geometry_type=kind and STORED_TYPE[kind],
            crs=kind and WGS84,
            layer_options=dict(options),
        )
        _check_room(path.parent)
        if driver == "GPKG" and kind and not _has_spatial_index(path):
            raise OSError("its spatial index was not saved")
    except (DataSourceError, DataLayerError) as error:
        _check_room(path.parent)
        raise OSError(error) from error
    except RuntimeError:
        if interruptions:
            raise interruptions[0] from None
        raise
    finally:
        pyogrio.set_gdal_config_options(previous)


def _check_room(folder: Path) -> None:
    """Raise the system's error if a file in the folder cannot grow.

    Some GDAL drivers ignore a failed write, and the others report it without its errno.
    """
    for written in folder.iterdir():
        retry_while_in_use(partial(_grow_and_shrink, written))


def _grow_and_shrink(path: Path) -> None:
    with path.open("ab") as file:
        size = file.tell()
        file.write(_PROBE)
        file.truncate(size)


def _has_spatial_index(path: Path) -> bool:
    """GDAL silently rolls back a GeoPackage's index when the disk is full."""
    return bool(pyogrio.read_info(gdal_path(path))["capabilities"]["fast_spatial_filter"])
