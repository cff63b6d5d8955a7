"""Reads the places and counts of an origin–destination table: lines, coordinates or zones."""

from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..core.arrays import Array, Floats
from ..core.errors import InputError
from ..reading.columns import find_column, numbers, read_table, texts

MAX_PAIRS = 5_000_000
#: A column's name joins a word for its end to a word for its kind: from_lon, x_dest, origin_taz.
_ORIGIN = ("origin", "from", "orig", "o", "start", "source")
_DESTINATION = ("destination", "to", "dest", "d", "end", "target")
_LONGITUDE = ("lon", "longitude", "lng", "long", "x")
_LATITUDE = ("lat", "latitude", "y")
_ZONE = ("", "zone", "id", "taz", "code")
_COUNTS = ("count", "trips", "flow", "demand", "volume", "weight", "total", "n")
_ZONE_IDS = ("zone", "zone_id", "taz", "id", "code", "name")


def read_places(table: pd.DataFrame, zones: Any) -> tuple[Floats, Floats]:
    """Each row's origin and destination as (longitude, latitude); NaN where it has none."""
    if zones is not None:
        return _zone_places(table, zones)
    origins, destinations = _coordinates(table, _ORIGIN), _coordinates(table, _DESTINATION)
    if origins is not None and destinations is not None:
        return origins, destinations
    if hasattr(table, "crs"):
        shapes = _shapes(table, "pairs")
        if (shapely.get_dimensions(shapes) == 1).any():
            return _line_ends(shapes)
    raise InputError(
        "The table has no origins and destinations; give it lines, or the columns from_lon,"
        " from_lat, to_lon and to_lat, or the columns origin and destination with a zone layer."
    )


def read_counts(table: pd.DataFrame) -> Floats:
    """Each row's trips: 1 if the table has no counts, and 0 for an empty cell."""
    column = find_column(table, *_COUNTS)
    if column is None:
        return np.ones(len(table))
    counts = np.where(np.asarray(texts(table[column])) == "", 0.0, numbers(table[column]))
    is_bad = ~np.isfinite(counts) | (counts < 0)
    if is_bad.any():
        row = is_bad.argmax()
        raise InputError(
            f"Row {row + 1} has the {column} '{table[column].iloc[row]}'; give a number from 0 up."
        )
    return counts


def _end_column(table: pd.DataFrame, ends: tuple[str, ...], kinds: tuple[str, ...]) -> str | None:
    names = [name for end in ends for kind in kinds for name in (end + kind, kind + end)]
    return find_column(table, *names)


def _coordinates(table: pd.DataFrame, ends: tuple[str, ...]) -> Floats | None:
    columns = _end_column(table, ends, _LONGITUDE), _end_column(table, ends, _LATITUDE)
    if None in columns:
        return None
    return np.column_stack([numbers(table[column], thousands=False) for column in columns])


def _line_ends(shapes: Array) -> tuple[Floats, Floats]:
    vertices, row = shapely.get_coordinates(shapes, return_index=True)
    by_row, rows = pd.DataFrame(vertices).groupby(row), range(len(shapes))
    return by_row.first().reindex(rows).to_numpy(), by_row.last().reindex(rows).to_numpy()


def _shapes(layer: pd.DataFrame, what: str) -> Array:
    if getattr(layer, "crs", None) is None:
        raise InputError(f"The layer of {what} has no geometry or no CRS; give it both.")
    return layer.geometry.to_crs(4326).to_numpy()


def _zone_places(table: pd.DataFrame, source: Any) -> tuple[Floats, Floats]:
    """A point inside each row's two zones."""
    columns = _end_column(table, _ORIGIN, _ZONE), _end_column(table, _DESTINATION, _ZONE)
    if None in columns:
        raise InputError(
            "The table names no zones; give it the columns origin and destination, or leave the"
            " zones out."
        )
    origins, destinations = (pd.Index(texts(table[column]), dtype="str") for column in columns)
    zones = read_table(source)
    points = shapely.point_on_surface(_shapes(zones, "zones"))
    lonlat = pd.DataFrame(shapely.bounds(points)[:, :2])  # Unlike get_x, NaN for an empty zone.
    lonlat.index = _zone_ids(zones, origins.append(destinations))
    return lonlat.reindex(origins).to_numpy(), lonlat.reindex(destinations).to_numpy()


def _zone_ids(zones: pd.DataFrame, named: pd.Index) -> pd.Index:
    """The unique field that holds most of the named zones. One with a usual name wins a tie."""
    usual = find_column(zones, *_ZONE_IDS)
    fields = sorted(zones.columns.drop(zones.active_geometry_name), key=lambda each: each != usual)
    candidates = [pd.Index(texts(zones[field]), dtype="str") for field in fields]
    unique = [ids for ids in candidates if ids.is_unique]
    if not unique:
        raise InputError("No field of the zones tells them apart; give each zone its own id.")
    return max(unique, key=lambda ids: named.isin(ids).sum())
