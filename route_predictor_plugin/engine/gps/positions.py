"""The fixes that each row of a table holds: one point, or the vertices of a line."""

import re
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from ...settings import GpsSettings
from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of, spans
from ..core.errors import InputError, QuestionError
from ..reading.columns import numbers, texts
from ..reading.geometry import crs_of, plain_points, shapes_of, to_lonlat
from ..reading.table import GEOMETRY, WGS84, Table, arrow_column
from .roles import GpsFields
from .shifts import SWAPPED, unshifted

_ORIGIN_DEG = 1e-4  #: A receiver with no position reports (0, 0), give or take reprojection.
_SCALE_IN_NAME = re.compile(r"(?:lat|lon|lng)[a-z]*_?e([5-7])$", re.IGNORECASE)


class Positions(NamedTuple):
    lonlat: Floats  #: NaN where a fix has no position.
    counts: Ints  #: The number of fixes in each row.
    is_line: Bools  #: Whether each row is a whole trip.
    measures: Floats | None = None  #: Each fix's M value.


def read_positions(
    batch: pa.Table, table: Table, fields: GpsFields, settings: GpsSettings
) -> Positions:
    """Positions in degrees, with any `gps_shift` undone."""
    if fields.x and fields.y:
        columns = [_coordinates(batch[name], name) for name in (fields.x, fields.y)]
        found = _points(np.column_stack(columns))
    elif fields.polyline:
        found = _polylines(arrow_column(batch[fields.polyline]))
    else:
        found = _geometries(arrow_column(batch[GEOMETRY]), table.name)
    crs = position_crs(table, fields, settings)
    shift = (settings.gps_shift or "").strip().lower()
    xy = found.lonlat[:, ::-1].copy() if shift == SWAPPED else found.lonlat
    lonlat = to_lonlat(crs, xy)
    misfits = xy[np.isnan(lonlat[:, 0]) & ~np.isnan(xy[:, 0] + xy[:, 1])]
    if len(misfits) > len(xy) / 2:
        x, y = misfits[0]
        if crs.is_geographic and abs(x) <= 90 and abs(y) <= 180:
            raise QuestionError(
                f"{table.name} has a latitude of {y:g}, so latitude and longitude seem swapped;"
                f" to swap them back, set gps_shift to {SWAPPED}.",
                {"Swap them back": {"gps_shift": SWAPPED}},
            )
        raise InputError(
            f"{table.name} has coordinates such as ({x:.10g}, {y:.10g}), which do not fit"
            f" {crs.name}; give their CRS as gps_crs, such as EPSG:3857."
        )
    for each in (xy, lonlat):
        lonlat[np.maximum(np.abs(each[:, 0]), np.abs(each[:, 1])) < _ORIGIN_DEG] = np.nan
    if shift not in ("", SWAPPED):
        lonlat = unshifted(lonlat, shift)
    return found._replace(lonlat=lonlat)


def position_crs(table: Table, fields: GpsFields, settings: GpsSettings) -> CRS:
    """Plain columns are taken as WGS 84 unless a CRS is given."""
    is_plain = bool(fields.x or fields.polyline)
    return crs_of(table, settings.gps_crs or (WGS84 if is_plain else None), "gps_crs")


def _coordinates(column: pa.Array, name: str) -> Floats:
    """Plain numbers, degrees with a compass letter, or scaled ones in a field like latitudeE7."""
    values = numbers(column, thousands=False)
    if np.isnan(values).mean() > 0.5:
        cells = pc.utf8_upper(texts(column))
        values = numbers(pc.utf8_trim(cells, "NSEW"), thousands=False)
        is_negative = np.asarray(pc.match_substring_regex(cells, "^[SW]|[SW]$"))
        values = np.where(is_negative, -np.abs(values), values)
    scale = _SCALE_IN_NAME.search(name)
    return values / 10 ** int(scale[1]) if scale else values


def _points(xy: Floats) -> Positions:
    return Positions(xy, np.ones(len(xy), np.int64), np.zeros(len(xy), bool))


def _geometries(column: pa.Array, name: str) -> Positions:
    if (xy := plain_points(column)) is not None:
        return _points(xy)
    shapes = shapes_of(column)
    dimensions = shapely.get_dimensions(shapes)
    if (dimensions == 2).mean() > 0.5:
        raise InputError(f"{name} holds polygons; choose a layer of points or lines for the GPS.")
    shapes[dimensions == 2] = None
    xym = shapely.get_coordinates(shapes, include_m=True)
    counts = shapely.get_num_coordinates(shapes).astype(np.int64)
    is_line = counts > 1
    # Among points, a row with no geometry is a fix with no position.
    if not is_line.any():
        filled = np.full((len(counts), 3), np.nan)
        filled[counts > 0] = xym
        xym, counts = filled, np.ones_like(counts)
    measures = xym[:, 2] if np.nan_to_num(xym[:, 2]).any() else None
    return Positions(xym[:, :2], counts, is_line, measures)


def _polylines(column: pa.Array) -> Positions:
    """Lists of [longitude, latitude], nested or as JSON. Any third number is left out."""
    if pa.types.is_nested(column.type):
        counts = pc.list_value_length(column).fill_null(0).to_numpy().astype(np.int64)
        pairs = column.flatten()
        xy = [numbers(pc.list_element(pairs, axis)) for axis in (0, 1)]
        return Positions(np.column_stack(xy), counts, counts > 0)
    cells = texts(column)
    counts = np.maximum(pc.count_substring(cells, "[").to_numpy() - 1, 0).astype(np.int64)
    lists = pc.split_pattern(cells.filter(counts > 0), ",")
    values = numbers(pc.ascii_trim(lists.flatten(), "[] \n"), thousands=False)
    rows = Ragged(values, offsets_of(pc.list_value_length(lists).to_numpy()))
    vertices = counts[counts > 0]
    # A list whose numbers do not divide evenly among its vertices is malformed, and gives no fix.
    width, left_over = np.divmod(rows.lengths, vertices)
    vertices = np.where((width > 1) & (left_over == 0), vertices, 0)
    counts[counts > 0] = vertices
    vertex = spans(np.zeros_like(vertices), vertices)
    x_at = np.repeat(rows.offsets[:-1], vertices) + np.repeat(width, vertices) * vertex
    return Positions(np.column_stack([values[x_at], values[x_at + 1]]), counts, counts > 0)
