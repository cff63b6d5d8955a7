"""A road layer's features: their lines in longitude and latitude, and their tags."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from pyproj import CRS

from ...settings import RoadSettings
from ..core.arrays import Array, Bools, Floats
from ..core.errors import InputError
from ..reading.columns import chosen_field, find_column, ids, texts
from ..reading.geometry import bounds_in, crs_of, shapes_of, to_lonlat
from ..reading.opening import open_table
from ..reading.table import FEATURE_ID, GEOMETRY, MAX_FEATURES, Bounds, Table, too_many_roads
from .rules import TAGS, first_values

_OSM_TAGS = "other_tags"
_IDS = (
    *("road_id", "edge_id", "link_id", "segment_id", "id"),
    *("osm_id", "way_id", "gid", "objectid", "osmid"),
)
_CLASSES = ("highway", "fclass", "road_class", "class", "road_type", "func_class", "frc", "type")
_DIRECTIONS = ("oneway", "is_oneway", "dir_travel", "travel_dir", "traf_dir")
_JUNCTIONS = (
    ("u", "v"),
    ("source", "target"),
    ("from_node", "to_node"),
    ("from_node_id", "to_node_id"),
    ("start_node", "end_node"),
    ("fnode", "tnode"),
    ("f_jnctid", "t_jnctid"),
    ("ref_in_id", "nref_in_id"),
)
_COMPASS = {"e", "s", "w", "ne", "nw", "se", "sw", "nb", "eb", "sb", "wb", "north", "east"}
_LINE_TYPES = (1, 2, 5, 7)  # Lines, rings, multi-lines and collections, in shapely's numbers.


class RoadFields(NamedTuple):
    """The layer's field for each role, or None. `tail` and `head` hold junction ids."""

    road_id: str | None
    road_class: str | None
    direction: str | None
    tail: str | None
    head: str | None


class Features(NamedTuple):
    shapes: Array  #: Shapely geometries in longitude and latitude, or None.
    #: All as text: `id`, `class`, `direction`, `tail`, `head` and the rules' `TAGS`.
    tags: pd.DataFrame
    attributes: pd.DataFrame  #: Those that the user named, as text.


def open_roads(source: Any, settings: RoadSettings) -> Table:
    """The table behind a path, a GeoDataFrame or a networkx graph."""
    if not isinstance(source, str | os.PathLike | pd.DataFrame) and hasattr(source, "edges"):
        from .graphs import from_networkx

        source = from_networkx(source)
    table = open_table(source, settings.roads_layer, ("LineString", "Curve"))
    if not table.has_geometry:
        raise InputError(f"{table.name} has no geometry; choose a line layer for the roads.")
    return table


def road_fields(table: Table, settings: RoadSettings) -> RoadFields:
    """Take the fields that the user named, and recognise the others."""
    # In an undirected OSMnx graph, u and v are in any order, but `from` and `to` follow the line.
    pairs = (("from", "to"), *_JUNCTIONS) if find_column(table.fields, "u") else _JUNCTIONS
    found = ([find_column(table.fields, name) for name in pair] for pair in pairs)
    tail, head = next(filter(all, found), (None, None))
    direction = chosen_field(table, settings.direction, *_DIRECTIONS)
    if direction is None and settings.direction is None:
        direction = _plain_direction(table)
    return RoadFields(
        chosen_field(table, settings.road_id, *_IDS),
        chosen_field(table, settings.road_class, *_CLASSES),
        direction,
        tail,
        head,
    )


def _plain_direction(table: Table) -> str | None:
    """The field called "direction" or "dir", unless it holds compass points or bearings."""
    field = find_column(table.fields, "direction", "dir")
    batch = next(table.batches([field]), None) if field else None
    if batch is None:
        return None
    values = {value.lower() for value in texts(batch[field]).unique().to_pylist()}
    return None if values & _COMPASS or len(values) > len(_COMPASS) else field


def road_columns(table: Table, settings: RoadSettings) -> list[str]:
    """Every field that is read."""
    named = _tag_fields(table) | _attribute_fields(table, settings)
    fields = [*road_fields(table, settings), *named.values(), _OSM_TAGS]
    return [field for field in table.fields if field in fields]


def _tag_fields(table: Table) -> dict[str, str | None]:
    return {tag: find_column(table.fields, tag) for tag in TAGS}


def _attribute_fields(table: Table, settings: RoadSettings) -> dict[str, str | None]:
    if _OSM_TAGS in table.fields:  # An attribute with no field may be among the packed tags.
        return {name: find_column(table.fields, name) for name in settings.attributes}
    return {name: chosen_field(table, name) for name in settings.attributes}


def is_raw_osm(table: Table) -> bool:
    """Whether the table holds every kind of OpenStreetMap way, not only roads."""
    return _OSM_TAGS in table.fields and "highway" in table.fields


def read_features(table: Table, settings: RoadSettings, extent: Bounds | None) -> Features | None:
    """The features that reach into the extent, with any that have no line; None if none does."""
    if extent is None and (table.row_count or 0) > MAX_FEATURES:
        raise too_many_roads(table.name, MAX_FEATURES)
    parts, count = [], 0
    for part in feature_batches(table, settings, extent):
        parts.append(part)
        count += len(part.shapes)
        if count > MAX_FEATURES:
            raise too_many_roads(table.name, MAX_FEATURES)
    if not count:
        return None
    shapes, tags, attributes = zip(*parts, strict=True)
    tables = (pd.concat(frames, ignore_index=True) for frames in (tags, attributes))
    return Features(np.concatenate(shapes), *tables)


def feature_batches(
    table: Table, settings: RoadSettings, extent: Bounds | None
) -> Iterator[Features]:
    """`read_features` batch by batch, with no limit."""
    crs = crs_of(table, settings.roads_crs, "roads_crs")
    fields = road_fields(table, settings)
    tags = _tag_fields(table) | {"class": fields.road_class, "direction": fields.direction}
    others = {"id": fields.road_id, "tail": fields.tail, "head": fields.head}
    attributes = _attribute_fields(table, settings)
    # A missing field is looked for in `other_tags` under its own name, but for these ("": never).
    keys = {"class": "", "direction": "oneway" if settings.direction is None else ""}
    wanted = road_columns(table, settings)
    first_row = 0
    for batch in table.batches(wanted, bounds_in(crs, extent) if extent else None):
        if FEATURE_ID not in batch.column_names:
            batch = batch.append_column(FEATURE_ID, [np.arange(len(batch)) + first_row])
        first_row += len(batch)
        shapes = _lines_in_degrees(shapes_of(batch[GEOMETRY]), crs, table.name)
        if extent:
            inside = _overlap(shapely.bounds(shapes), extent)
            batch, shapes = batch.filter(inside), shapes[inside]
        columns = {name: _cells(batch, field, keys.get(name, name)) for name, field in tags.items()}
        columns = {name: first_values(column) for name, column in columns.items()}
        columns |= {name: _ids(batch, field) for name, field in others.items()}
        columns["id"] = columns["id"].mask(columns["id"] == "", _cells(batch, FEATURE_ID, ""))
        named = {name: _cells(batch, field, name) for name, field in attributes.items()}
        yield Features(shapes, pd.DataFrame(columns), pd.DataFrame(named, range(len(batch))))


def _ids(batch: pa.Table, field: str | None) -> pd.Series:
    return (ids(batch[field]) if field else pa.repeat("", len(batch))).to_pandas()


def _cells(batch: pa.Table, field: str | None, osm_key: str) -> pd.Series:
    """A field as text, or else a tag from the field in which GDAL packs OpenStreetMap's."""
    if field:
        return texts(batch[field]).to_pandas()
    if not osm_key or _OSM_TAGS not in batch.column_names:
        return pa.repeat("", len(batch)).to_pandas()
    pattern = f'"{re.escape(osm_key)}" ?(?:=>|:) ?"(?P<value>[^"]*)"'
    return texts(pc.struct_field(pc.extract_regex(texts(batch[_OSM_TAGS]), pattern), 0)).to_pandas()


def _lines_in_degrees(shapes: Array, crs: CRS, name: str) -> Array:
    types = shapely.get_type_id(shapes)
    is_line = np.isin(types, _LINE_TYPES)
    if (types >= 0).any() and not is_line.any():
        kind = shapes[types >= 0][0].geom_type.lower().removeprefix("multi")
        raise InputError(f"{name} holds {kind}s, not lines; choose a line layer for the roads.")

    shapes[~is_line] = None

    def convert(xy: Floats) -> Floats:
        lonlat = to_lonlat(crs, xy)
        if len(xy) and np.isnan(lonlat).mean() > 0.5:
            raise InputError(
                f"The coordinates of {name} do not fit its CRS, {crs.name}; give the right one"
                " as roads_crs."
            )
        return lonlat

    with np.errstate(invalid="ignore"):
        return shapely.transform(shapes, convert)


def _overlap(bounds: Floats, extent: Bounds) -> Bools:
    """Whether each box overlaps the extent. NaN does, so that features with no line get counted."""
    return ~((bounds[:, :2] > extent[2:]) | (bounds[:, 2:] < extent[:2])).any(axis=1)
