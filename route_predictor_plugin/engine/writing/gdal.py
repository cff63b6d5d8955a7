"""Has GDAL write a layer, and notices the failures that it keeps quiet about."""

import os
from collections.abc import Iterator, Mapping
from itertools import chain
from pathlib import Path

import pyarrow as pa
import pyogrio
from pyogrio.errors import DataLayerError, DataSourceError

from ..reading.table import WGS84
from .encoding import WKB_COLUMN

#: With SQLite's usual 2 MB, most of the time goes on paging the spatial index in and out.
_CONFIGURATION = {"OGR_SQLITE_CACHE": "256"}
_PROBE = bytes(2**16)


def write_with_gdal(
    kind: str,
    tables: Iterator[pa.Table],
    path: Path,
    name: str,
    driver: str,
    options: Mapping[str, str],
) -> None:
    """Write tables from `with_wkb` into an empty folder, such as `replacing` gives."""
    first = next(tables)
    interruptions: list[BaseException] = []

    def batches() -> Iterator[pa.RecordBatch]:
        try:
            for table in chain([first], tables):
                yield from table.to_batches()
        except BaseException as error:  # pyogrio would hide it behind an error of its own.
            interruptions.append(error)
            raise

    theirs = {option: pyogrio.get_gdal_config_option(option) for option in _CONFIGURATION}
    pyogrio.set_gdal_config_options(_CONFIGURATION)
    try:
        pyogrio.write_arrow(
            pa.RecordBatchReader.from_batches(first.schema, batches()),
            path,
            layer=name,
            driver=driver,
            geometry_name=WKB_COLUMN,
            geometry_type=kind,
            crs=WGS84,
            layer_options=dict(options),
        )
        _check_whole(path, driver)
    except (DataSourceError, DataLayerError) as error:
        raise OSError(error) from error
    except RuntimeError:
        if interruptions:
            raise interruptions[0] from None
        raise
    finally:
        pyogrio.set_gdal_config_options(theirs)


def _check_whole(path: Path, driver: str) -> None:
    """GDAL can run out of disk unawares. Then a file cannot grow, or an index is rolled back."""
    for written in path.parent.iterdir():
        size = written.stat().st_size
        with written.open("ab") as file:
            file.write(_PROBE)
        os.truncate(written, size)
    if driver == "GPKG" and not pyogrio.read_info(path)["capabilities"]["fast_spatial_filter"]:
        raise OSError("its spatial index was not saved")
