"""Opens an OpenStreetMap file as a `Table` of ways."""

import os
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from ..core.errors import InputError
from ..reading.opening import local_path
from ..reading.table import FEATURE_ID, GEOMETRY, WGS84, Bounds, Table, explaining_errors

if TYPE_CHECKING:
    from .osm_files import Extract

_ENDINGS = (".osm", ".osm.gz", ".osm.bz2", ".pbf")
_HEAD_BYTES = 1000


@dataclass(frozen=True, kw_only=True)
class OsmTable(Table):
    #: All that the file has in a box. It is read once, for both the ways and the restrictions.
    extract: Callable[[Bounds | None], "Extract"]


def is_osm_file(source: Any) -> bool:
    """Whether this is the path of an OpenStreetMap file. Overpass gives its files no extension."""
    if not isinstance(source, str | os.PathLike):
        return False
    path = local_path(source)
    with explaining_errors(path.name):
        if not path.is_file():
            return False
        if path.suffix.lower() in ("", ".xml"):
            with path.open("rb") as file:
                return b"<osm " in file.read(_HEAD_BYTES)
    return path.name.lower().endswith(_ENDINGS)


def open_osm(source: Any, keys: Sequence[str], layer: str | None = None) -> OsmTable:
    """The roads and ferries, with the fields `osm_id`, `highway` and one for each tag in `keys`."""
    path = local_path(source)
    if layer and layer.lower() != "lines":  # GDAL's and QGIS's name for the ways.
        raise InputError(
            f"The roads of {path.name} are not in '{layer}'; choose its layer 'lines'."
        )

    @lru_cache(maxsize=1)
    def extract(bounds: Bounds | None) -> "Extract":
        from .osm_files import read_extract

        with explaining_errors(path.name):
            try:
                return read_extract(path, bounds)
            except InputError:
                raise
            except (EOFError, zlib.error, ValueError) as error:  # Cut short, or a bad number.
                raise OSError(error) from error

    def read(wanted: list[str], bounds: Bounds | None) -> Iterator[pa.Table]:
        ways = extract(bounds).ways
        ids, tags = pa.array(list(ways), pa.int64()), [way.tags for way in ways.values()]
        columns = {key: pa.array([each.get(key, "") for each in tags], "string") for key in wanted}
        if "osm_id" in wanted:
            columns["osm_id"] = ids.cast(pa.string())
        lines = pa.array([way.wkb for way in ways.values()], pa.binary())
        yield pa.table(columns | {FEATURE_ID: ids, GEOMETRY: lines})

    fields = list(dict.fromkeys(("osm_id", "highway", "oneway", *keys)))
    return OsmTable(path.name, fields, read, has_geometry=True, crs=WGS84, extract=extract)
