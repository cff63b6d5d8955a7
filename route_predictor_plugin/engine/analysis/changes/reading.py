"""Reads a layer of changes, from a file, a GeoDataFrame or a GeoJSON feature collection."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd
import shapely

from ...core.errors import InputError, QuestionError
from ...reading.columns import find_column, read_rows, texts
from ...reading.opening import open_table
from ...reading.table import Table, WhichLayerError, arrow_column, is_text, listed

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
_KIND_FIELDS = ("change", "changes")
_NO_VALUE = ("0", "NULL")  #: What a numeric field, or QGIS's clipboard, makes of an empty cell.


class Change(NamedTuple):
    """One feature. It is hashable, so a scenario can be cached by its content."""

    row: int  #: From 1.
    kind: str  #: One of `KINDS`; or the text as typed, if it is none of them; or "" if blank.
    value: str
    geometry: Any  #: In longitude and latitude; None if the feature has none.


class Changes(NamedTuple):
    features: tuple[Change, ...] = ()
    layers_note: str = ""  #: Which rows are in which layer, for a file with several.


def read_changes(source: Any) -> Changes:
    if isinstance(source, Mapping):
        return Changes(_features(*_read_collection(source)))
    try:
        return Changes(_features(*_read_layer(open_table(source))))
    except WhichLayerError as error:
        return _read_layers({name: open_table(source, name) for name in error.layers}, error)
    except QuestionError as error:  # It asks for an encoding, and a scenario has no such setting.
        raise InputError(
            "The changes are not UTF-8 text; save them as UTF-8, or as a GeoPackage."
        ) from error


def _features(table: pd.DataFrame, geometries: list[Any], first_row: int = 1) -> tuple[Change, ...]:
    kind_field = find_column(table, *_KIND_FIELDS) or _field_of_kinds(table)
    kinds = [_kind_of(text) for text in _cells(table, kind_field)]
    # With no kinds, the layer is any layer of things to close, whose fields mean nothing here.
    values = _cells(table, find_column(table, "value", "values") if kind_field else None)
    rows = enumerate(zip(kinds, values, geometries, strict=True), start=first_row)
    return tuple(
        Change(row, kind, "" if value in _NO_VALUE and kind != SPEED else value, geometry)
        for row, (kind, value, geometry) in rows
    )


def _read_layers(tables: Mapping[str, Table], error: WhichLayerError) -> Changes:
    """QGIS keeps points, lines and polygons in separate layers, so those make one scenario. Two
    layers with the same kind of geometry are more likely two options."""
    chosen = [name for name, table in tables.items() if _holds_changes(table)]
    if not chosen:
        raise error
    features: tuple[Change, ...] = ()
    rows: list[str] = []
    layer_of_dimension: dict[int, str] = {}
    for name in chosen:
        own = _features(*_read_layer(tables[name]), first_row=len(features) + 1)
        for dimension in set(shapely.get_dimensions([each.geometry for each in own])) - {-1}:
            if (other := layer_of_dimension.setdefault(dimension, name)) != name:
                raise InputError(
                    f"The layers '{other}' and '{name}' of {tables[name].name} may be two options;"
                    " save each as a file of its own, or merge them into one layer."
                )
        features += own
        rows.append(f"{_span(own)} in '{name}'")
    if len(features) > MAX_CHANGES:
        raise _too_many(len(features))
    note = f"The file's layers of changes have {', '.join(rows)}."
    if unread := [name for name in tables if name not in chosen]:
        note += f" Not read, as they are empty or have no text field 'change': {listed(unread)}."
    return Changes(features, note)


def _holds_changes(table: Table) -> bool:
    """A scenario's result has a field `change` too, but of numbers."""
    field = find_column(table.fields, *_KIND_FIELDS)
    batch = next(table.batches([field]), None) if field and table.has_geometry else None
    return batch is not None and is_text(arrow_column(batch[field]))


def _span(features: Sequence[Change]) -> str:
    first, last = features[0].row, features[-1].row
    return f"row {first}" if first == last else f"rows {first} to {last}"


def _too_many(count: int) -> InputError:
    return InputError(f"There are {count:,} changes; give at most {MAX_CHANGES:,}.")


def _read_layer(table: Table) -> tuple[pd.DataFrame, list[Any]]:
    if not table.has_geometry:
        raise InputError(
            f"{table.name} has no geometry; give the changes as a layer of points, lines or"
            " polygons, or with a column of WKT."
        )
    if next(table.batches([]), None) is None:
        return pd.DataFrame(), []
    if not table.crs:
        raise InputError(
            f"{table.name} has no coordinate system (CRS); set it in QGIS, and save the changes as"
            " a GeoPackage."
        )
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
        raise _too_many(len(features))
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
