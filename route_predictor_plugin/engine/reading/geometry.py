"""Geometry columns, and conversion from their CRS to longitude and latitude."""

from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS, Transformer
from pyproj.exceptions import ProjError

from ..core.arrays import Array, Floats, Ints
from ..core.errors import InputError
from .table import WGS84, Bounds, Table, arrow_column, is_text

_POINT_TYPES = (1, 1001, 2**31 + 1)  #: WKB codes of Point, and of Point Z in ISO and in EWKB.
_WKB_HEADER_BYTES = 5  #: The byte order, then the type code.
_XY_BYTES = 16
_HEX_WKB = "^0[01][0-9A-Fa-f]{40}"  #: As PostGIS writes a geometry to text.


def shapes_of(column: Any) -> Array:
    """WKB, its hexadecimal text or WKT as shapely's geometries; None for what is not one."""
    column = arrow_column(column)
    parse = shapely.from_wkb
    if is_text(column) and not pc.any(pc.match_substring_regex(column[:100], _HEX_WKB)).as_py():
        parse, column = shapely.from_wkt, pc.replace_substring(column, "\xa0", " ")
    with np.errstate(invalid="ignore"):
        return parse(column.to_numpy(zero_copy_only=False), on_invalid="ignore")


def wkb_types(wkb: pa.Array) -> Ints:
    """Each row's WKB type code, read as little-endian; 0 for an empty cell."""
    starts, sizes, content = _cells(wkb)
    types = np.zeros(len(wkb), np.uint32)
    has_header = sizes >= _WKB_HEADER_BYTES
    if has_header.any():
        types[has_header] = _windows(content, 4)[starts[has_header] + 1].view("<u4")[:, 0]
    return types


def plain_points(column: pa.Array) -> Floats | None:
    """The (x, y) of a WKB column that holds only points; None for any other column.

    It reads the bytes directly, which is over ten times as fast as making shapely's points.
    """
    if is_text(column) or not np.isin(wkb_types(column), _POINT_TYPES).all():
        return None
    starts, sizes, content = _cells(column)
    if sizes.min() < _WKB_HEADER_BYTES + _XY_BYTES:
        return None
    return _windows(content, _XY_BYTES)[starts + _WKB_HEADER_BYTES].view("<f8")


def _cells(wkb: pa.Array) -> tuple[Ints, Ints, Array]:
    """Each cell's start and size in the column's buffer, and that buffer as bytes."""
    wkb = wkb.cast(pa.large_binary())
    _, offsets, content = wkb.buffers()
    edges = np.frombuffer(offsets, np.int64)[wkb.offset : wkb.offset + len(wkb) + 1]
    return edges[:-1], np.diff(edges), np.frombuffer(content or b"", np.uint8)


def _windows(content: Array, size: int) -> Array:
    """A view whose row i holds the `size` bytes from position i."""
    return np.lib.stride_tricks.sliding_window_view(content, size)


def crs_of(table: Table, given: str | None, setting: str) -> CRS:
    """The CRS that the user gave, or else the table's own. It is never guessed."""
    remedy = f"give it as {setting}, such as EPSG:4326"
    if not given and not table.crs:
        raise InputError(f"{table.name} has no coordinate system (CRS); {remedy}.")
    try:
        crs = CRS.from_user_input(given or table.crs)
    except ProjError as error:
        raise InputError(f"The CRS '{str(given)[:60]}' is not known; {remedy}.") from error
    if not (crs.is_geographic or crs.is_projected) or crs.name.startswith("Undefined"):
        raise InputError(f"{table.name} has no CRS that places it on the Earth; {remedy}.")
    return crs


@lru_cache(maxsize=8)
def _transformer(source: CRS | str, target: CRS | str) -> Transformer:
    return Transformer.from_crs(source, target, always_xy=True)


def to_lonlat(crs: CRS, xy: Floats) -> Floats:
    """Rows of (x, y) as (longitude, latitude); NaN for a point that is out of range."""
    lon, lat = xy[:, 0], xy[:, 1]
    if not crs.equals(WGS84, ignore_axis_order=True):
        lon, lat = _transformer(crs, WGS84).transform(lon, lat)
    lonlat = np.column_stack([np.where(lon > 180, lon - 360, lon), lat])
    lonlat[~((np.abs(lon) <= 360) & (np.abs(lat) <= 90))] = np.nan
    return lonlat


def bounds_in(crs: CRS, extent: Bounds) -> Bounds | None:
    """The box in `crs` around an extent in degrees; None if the CRS does not cover it."""
    try:
        west, south, east, north = _transformer(WGS84, crs).transform_bounds(*extent)
    except ProjError:
        return None
    is_box = np.isfinite([west, south, east, north]).all() and west <= east
    return (west, south, east, north) if is_box else None
