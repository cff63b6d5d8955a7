"""Reads a layer of changes, from a file, a GeoDataFrame or a GeoJSON feature collection."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import pandas as pd
import shapely

from ...core.errors import InputError
from ...reading.columns import find_column, read_rows, texts
from ...reading.opening import open_table

MAX_CHANGES = 10_000
CLOSE, ONE_WAY, BAN_TURN, SPEED, NEW_ROAD = KINDS = (
    "close",
    "one_way",
    "ban_turn",
    "speed",
    "new_road",
)
#: Each kind's spellings, with only their letters.
_SPELLINGS = {
    CLOSE: ("close", "closed", "closure", "closeroad", "roadclosure"),
    ONE_WAY: ("oneway",),
    BAN_TURN: ("banturn", "turnban", "bannedturn", "noturn"),
    SPEED: ("speed", "speedlimit", "maxspeed"),
    NEW_ROAD: ("newroad", "addroad", "newlink", "newstreet"),
}
_KIND_OF_SPELLING = {each: kind for kind, spellings in _SPELLINGS.items() for each in spellings}


class Change(NamedTuple):
    """One feature. It is hashable, so a scenario can be cached by its content."""

    row: int  #: From 1.
    kind: str  #: One of `KINDS`; or the text as typed, if it is none of them; or "" if blank.
    value: str
    geometry: Any  #: In longitude and latitude; None if the feature has none.


def read_changes(source: Any) -> tuple[Change, ...]:
    read = _read_collection if isinstance(source, Mapping) else _read_layer
    table, geometries = read(source)
    kind_field = find_column(table, "change", "changes") or _field_of_kinds(table)
    kinds = [_kind_of(text) for text in _cells(table, kind_field)]
    # With no kinds, the layer is any layer of things to close, whose fields mean nothing here.
    values = _cells(table, find_column(table, "value", "values") if kind_field else None)
    rows = enumerate(zip(kinds, values, geometries, strict=True), start=1)
    return tuple(Change(row, *each) for row, each in rows)


def _read_layer(source: Any) -> tuple[pd.DataFrame, list[Any]]:
    table = open_table(source)
    if not table.has_geometry:
        raise InputError(
            f"{table.name} has no geometry; give the changes as a layer of points, lines or"
            " polygons, or with a column of WKT."
        )
    if next(table.batches([]), None) is None:
        return pd.DataFrame(), []
    frame = read_rows(table, crs_setting="the layer's CRS", max_rows=MAX_CHANGES)
    geometries = shapely.force_2d(frame.geometry.to_crs(4326).to_numpy())
    return pd.DataFrame(frame.drop(columns=frame.geometry.name)), list(geometries)


def _read_collection(collection: Mapping[str, Any]) -> tuple[pd.DataFrame, list[Any]]:
    try:
        features = collection["features"]
        properties = [dict(each.get("properties") or {}) for each in features]
        crs = collection["crs"]["properties"]["name"] if collection.get("crs") else None
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise InputError(
            "The changes cannot be read; give a file, a GeoDataFrame or a GeoJSON"
            " FeatureCollection."
        ) from error
    if len(features) > MAX_CHANGES:
        raise InputError(f"There are {len(features):,} changes; give at most {MAX_CHANGES:,}.")
    table = pd.DataFrame(properties, index=range(len(features)), dtype=object)
    geometries = [_shape(each.get("geometry")) for each in features]
    if crs is None:
        return table, geometries
    import geopandas

    from ...reading.geometry import crs_of

    known = crs_of(open_table(table), crs, "the collection's crs")
    return table, list(geopandas.GeoSeries(geometries, crs=known).to_crs(4326))


def _shape(geometry: Any) -> Any:
    """None for a geometry that is missing or malformed, as in a file."""
    try:
        return shapely.force_2d(shapely.geometry.shape(geometry))
    except (TypeError, ValueError, LookupError, AttributeError, shapely.errors.ShapelyError):
        return None


def _cells(table: pd.DataFrame, field: str | None) -> list[str]:
    return [""] * len(table) if field is None else texts(table[field]).to_pylist()


def _kind_of(text: str) -> str:
    return _KIND_OF_SPELLING.get(re.sub(r"[\W_]", "", text).casefold(), text)


def _field_of_kinds(table: pd.DataFrame) -> str | None:
    """A field of another name that holds the kinds. Without it, every feature would be closed."""
    for field in table.columns:
        kinds = {_kind_of(cell) for cell in table[field] if isinstance(cell, str)} - {""}
        if 2 * len(kinds & set(KINDS)) >= len(kinds) > 0:
            return field
    return None
