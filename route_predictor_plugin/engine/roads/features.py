"""A road layer's features: their lines in longitude and latitude, and their tags."""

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
from ..reading.table import FEATURE_ID, GEOMETRY, MAX_FEATURES, Bounds, Table, too_many_roads
from . import classes, overture, rules
from .access import access_tags
from .fields import OSM_TAGS, RoadFields, find_field
from .layouts import OVERTURE
from .overture_restrictions import RESTRICTION_FIELDS

_LINE_TYPES = (1, 2, 5, 7)  # Lines, rings, multi-lines and collections, in shapely's numbers.
#: Columns of tags that are read otherwise than as one code in lower case.
_ID_TAGS = ("id", "tail", "head")
_TEXT_TAGS = ("uses", "cost", "reverse_cost")
_NESTED_TAGS = ("heading_rules", "access_rules", "speed_rules", "names", "road_flags", "connectors")
#: The first item of a list, such as OSMnx gives a merged way: `['a', 'b']`, `[1, 2]` or `a;b`.
_FIRST_OF_LIST = re.compile(r"""^\[\s*(?:(['"])(.*?)\1|([^,\]]*)).*|;.*""")


class Features(NamedTuple):
    shapes: Array  #: Shapely geometries in longitude and latitude, or None.
    #: All as text: the columns of `_tag_fields`, and `highway`, the class in OpenStreetMap's terms.
    tags: pd.DataFrame
    attributes: pd.DataFrame  #: Those that the user named, as text.


def road_columns(table: Table, fields: RoadFields, settings: RoadSettings) -> list[str]:
    """Every field that a copy of the table needs, in order to be read the same."""
    signatures = fields.layout.signatures
    of_layout = (find_field(table.fields, name) for names in signatures for name in names)
    needed = {*_fields_read(table, fields, settings), *of_layout, *fields.likely_directions}
    if fields.layout is OVERTURE:
        needed.update(RESTRICTION_FIELDS)
    return [field for field in table.fields if field in needed]


def _fields_read(table: Table, fields: RoadFields, settings: RoadSettings) -> list[str]:
    named = {*_tag_fields(fields).values(), *_attribute_fields(table, settings).values(), OSM_TAGS}
    return [field for field in table.fields if field in named]


def _tag_fields(fields: RoadFields) -> dict[str, str | None]:
    """The field behind each column of tags."""
    is_by_cost = fields.direction == fields.others["reverse_cost"]
    tags = fields.others | {
        "id": fields.road_id,
        "class": fields.road_class,
        "direction": None if is_by_cost else fields.direction,
        "uses": fields.access,
        "name": fields.road_name,
        "maxspeed": fields.speed_limit,
        "tail": fields.tail,
        "head": fields.head,
    }
    if fields.layout is OVERTURE:
        for plain, nested, name in (
            ("direction", "heading_rules", "access_restrictions"),
            ("uses", "access_rules", "access_restrictions"),
            ("maxspeed", "speed_rules", "speed_limits"),
            ("name", "names", "names"),
        ):
            is_nested = find_field([tags[plain] or ""], name) is not None
            tags[plain], tags[nested] = (None, tags[plain]) if is_nested else (tags[plain], None)
    return tags


def _packed_keys(settings: RoadSettings) -> dict[str, str]:
    """The key under which a column with no field is looked for in `other_tags`."""
    keys = {tag: tag for tag in rules.tags_for(settings.mode)}
    if settings.access == "":
        keys = {tag: tag for tag in keys if tag not in rules.ALL_ACCESS_TAGS}
    for tag, key, given in (
        ("direction", "oneway", settings.direction),
        ("name", "name", settings.road_name),
        ("maxspeed", "maxspeed", settings.speed_limit),
    ):
        if given is None:
            keys[tag] = key
    return keys


def _attribute_fields(table: Table, settings: RoadSettings) -> dict[str, str | None]:
    if OSM_TAGS in table.fields:  # An attribute with no field may be among the packed tags.
        return {name: find_column(table.fields, name) for name in settings.attributes}
    return {name: chosen_field(table, name) for name in settings.attributes}


def is_raw_osm(table: Table, fields: RoadFields) -> bool:
    """Whether the rows are OpenStreetMap's ways, of which only those with a class are roads."""
    return fields.road_class == "highway" and bool({OSM_TAGS, "osm_id"} & set(table.fields))


def read_features(
    table: Table, fields: RoadFields, settings: RoadSettings, extent: Bounds | None
) -> Features | None:
    """The features that reach into the extent, with any that have no line; None if none does."""
    if extent is None and (table.row_count or 0) > MAX_FEATURES:
        raise too_many_roads(table.name, MAX_FEATURES)
    parts, count = [], 0
    for part in feature_batches(table, fields, settings, extent):
        parts.append(part)
        count += len(part.shapes)
        if count > MAX_FEATURES:
            raise too_many_roads(table.name, MAX_FEATURES)
    if not count:
        return None
    shapes, tags, attributes = zip(*parts, strict=True)
    all_tags, named = (pd.concat(frames, ignore_index=True) for frames in (tags, attributes))
    return Features(np.concatenate(shapes), _as_osm_tags(all_tags, fields, settings.mode), named)


def feature_batches(
    table: Table, fields: RoadFields, settings: RoadSettings, extent: Bounds | None
) -> Iterator[Features]:
    """`read_features` batch by batch, with no limit, and with the tags as the layer has them."""
    crs = crs_of(table, settings.roads_crs, "roads_crs")
    tags, attributes = _tag_fields(fields), _attribute_fields(table, settings)
    packed = _packed_keys(settings) if OSM_TAGS in table.fields else {}
    wanted = _fields_read(table, fields, settings)
    first_row = 0
    for batch in table.batches(wanted, bounds_in(crs, extent) if extent else None):
        if FEATURE_ID not in batch.column_names:
            batch = batch.append_column(FEATURE_ID, [np.arange(len(batch)) + first_row])
        first_row += len(batch)
        shapes = _lines_in_degrees(shapes_of(batch[GEOMETRY]), crs, table.name)
        if extent:
            inside = _overlap(shapely.bounds(shapes), extent)
            batch, shapes = batch.filter(inside), shapes[inside]
        columns = dict.fromkeys(tags, pa.repeat("", len(batch)).to_pandas())
        for tag, field in tags.items():
            if field or tag in packed:
                columns[tag] = _tag(tag, batch[field] if field else _unpacked(batch, packed[tag]))
        if packed:
            columns["cut_tags"] = _are_cut_short(batch[OSM_TAGS])
        columns["id"] = columns["id"].mask(
            columns["id"] == "", texts(batch[FEATURE_ID]).to_pandas()
        )
        named = {
            name: texts(batch[field] if field else _unpacked(batch, name)).to_pandas()
            for name, field in attributes.items()
        }
        yield Features(shapes, pd.DataFrame(columns), pd.DataFrame(named, range(len(batch))))


def _tag(tag: str, column: Any) -> pd.Series:
    if tag in _ID_TAGS:
        return ids(column).to_pandas()
    if tag in _NESTED_TAGS:
        return pd.Series(overture.json_texts(column), dtype=str)
    cells = texts(column).to_pandas()
    if tag in _TEXT_TAGS:
        return cells
    codes, values = pd.factorize(cells)
    firsts = pd.Series([_FIRST_OF_LIST.sub(r"\2\3", value) for value in values], dtype=str)
    return (firsts if tag == "name" else firsts.str.lower()).take(codes).set_axis(cells.index)


def _are_cut_short(packed: pa.Array) -> pd.Series:
    """Marks with "yes" the packed tags that stop before their last quote, as in a shapefile."""
    is_cut = pc.match_substring_regex(texts(packed), r'".*[^"}]$')
    return pc.if_else(is_cut, "yes", "").to_pandas()


def _unpacked(batch: pa.Table, key: str) -> pa.Array:
    """A tag from the field in which GDAL packs OpenStreetMap's."""
    pattern = f'"{re.escape(key)}" ?(?:=>|:) ?"(?P<value>[^"]*)"'
    return pc.struct_field(pc.extract_regex(texts(batch[OSM_TAGS]), pattern), 0)


def _as_osm_tags(tags: pd.DataFrame, fields: RoadFields, mode: str) -> pd.DataFrame:
    """Put the vendor's codes into OpenStreetMap's terms, in which the rules are written."""
    layout = fields.layout
    for tag in layout.tags:
        if tag.values is not None:
            tags[tag.key] = tags[tag.key].map(tag.values).fillna("").astype(str)
    if fields.access:
        if layout is OVERTURE and _tag_fields(fields)["access_rules"]:
            own = overture.access_tags(tags["access_rules"])
        else:
            own = access_tags(tags["uses"], fields.access, mode)
        tags = tags.assign(**{key: own[key].mask(own[key] == "", tags[key]) for key in own})
    if layout is OVERTURE:
        tags["name"] = tags["name"].mask(tags["name"] == "", overture.primary_names(tags["names"]))
    keys = {value: classes.class_key(value) for value in tags["class"].unique()}
    codes = max(layout.class_codes or [{}], key=lambda each: len(each.keys() & keys.values()))
    known = classes.NAMED | dict(codes)
    highway = {
        value: known.get(key, "no" if key and layout.lists_every_road_class else key)
        for value, key in keys.items()
    }
    tags["highway"] = tags["class"].map(highway)
    is_ferry = (tags["route"] == "ferry") | (tags["highway"] == "ferry")
    if is_ferry.any():
        tags.loc[is_ferry, ["class", "highway"]] = "ferry"
    return tags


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
