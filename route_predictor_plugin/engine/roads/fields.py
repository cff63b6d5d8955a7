"""Recognises a road layer's layout, and its field for each role: by name, or else by its values."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import pyarrow as pa

from ...settings import RoadSettings
from ..reading.columns import chosen_field, find_column, texts
from ..reading.table import Table
from . import classes, rules
from .layouts import LAYOUTS, OVERTURE, PLAIN, Layout

OSM_TAGS = "other_tags"  #: The field in which GDAL packs OpenStreetMap's tags.
_SHAPEFILE_LETTERS = 10
_SAMPLE_ROWS = 2000
_COMPASS = {"e", "s", "w", "ne", "nw", "se", "sw", "nb", "eb", "sb", "wb", "north", "east"}
#: In a field with such a name, "yes" means two-way.
TWO_WAY_NAME = re.compile(r"^(is.?)?(two.?way|bi.?dir|both.?(way|dir))", re.IGNORECASE)
_DIRECTION_NAME = re.compile(
    r"one.?way|einbahn|tra(ffic|vel).?dir|directionality|(rij|fahr).?richt|^sens(o|_|$)|^sentido"
    f"|{TWO_WAY_NAME.pattern}",
    re.IGNORECASE,
)
_OWN_RULE_NAME = re.compile(r"bic|bike|cycl|bus|psv|taxi|foot|cond", re.IGNORECASE)
#: A field of any name is a direction if it holds one of the first codes, and only those of the set.
_DIRECTION_SETS = (
    ({"-1"}, {"-1", "yes", "no"}),
    ({"b"}, {"b", "f", "t", "n"}),
    ({"ft", "tf"}, {"ft", "tf", "b", "n", "both", "tw"}),
    ({"forward", "backward"}, {"forward", "backward", "reverse", "both"}),
)
_KNOWN_CLASS_SHARE = 0.8  #: A field of any name holds classes if this share of its cells are known.


class RoadFields(NamedTuple):
    """The layer's layout, and its field for each role or None."""

    layout: Layout
    road_id: str | None
    road_class: str | None
    direction: str | None
    access: str | None
    road_name: str | None
    speed_limit: str | None
    tail: str | None  #: With `head`, the junction ids.
    head: str | None
    #: The field behind each other column of `Features.tags`.
    others: dict[str, str | None]
    #: The fields that look like a direction, if none has a usual name. `direction` is the first.
    likely_directions: list[str]

    @property
    def has_osm_ids(self) -> bool:
        return "osm" in (self.road_id or "").lower()


def find_field(fields: Iterable[str], *names: str) -> str | None:
    """`find_column`, which also knows each name as a shapefile cuts it."""
    cut = (name[:_SHAPEFILE_LETTERS] for name in names)
    return find_column(fields, *(name for pair in zip(names, cut, strict=True) for name in pair))


def road_fields(table: Table, settings: RoadSettings) -> RoadFields:
    """Take the fields that the user named, and recognise the others."""
    layout = _layout(table, settings)

    def field(role: str) -> str | None:
        if getattr(settings, role) is not None:
            return chosen_field(table, getattr(settings, role))
        return find_field(table.fields, *getattr(layout, role), *getattr(PLAIN, role))

    pairs = (*layout.junctions, *PLAIN.junctions)
    found = ([find_field(table.fields, name) for name in pair] for pair in pairs)
    tail, head = next(filter(all, found), (None, None))
    others = _other_fields(table, layout, settings)
    road_id, road_class, direction = field("road_id"), field("road_class"), field("direction")
    sample = _Sample(table, {road_id, tail, head, *others.values()})
    if settings.road_class is None and layout is PLAIN:
        road_class = _class_by_values(sample, road_class)
    direction = direction or others["reverse_cost"]
    likely = []
    if direction is None and settings.direction is None and OSM_TAGS not in table.fields:
        likely = _likely_directions(sample, road_class)
        direction = likely[0] if likely else None
    named = field("access"), field("road_name"), field("speed_limit")
    return RoadFields(layout, road_id, road_class, direction, *named, tail, head, others, likely)


def _layout(table: Table, settings: RoadSettings) -> Layout:
    if settings.layout != "auto":
        return LAYOUTS[settings.layout]
    for layout in LAYOUTS.values():
        if any(
            all(find_field(table.fields, name) for name in names) for names in layout.signatures
        ):
            return layout
    return PLAIN


def _other_fields(table: Table, layout: Layout, settings: RoadSettings) -> dict[str, str | None]:
    """The fields that no setting names, less those that a setting replaces."""
    others = {tag: find_field(table.fields, tag) for tag in rules.tags_for(settings.mode)}
    others |= dict.fromkeys(("drawn", "cost", "reverse_cost", "maxspeed:backward"))
    others |= {tag.key: find_field(table.fields, tag.field) for tag in layout.tags}
    if settings.access == "":
        others |= dict.fromkeys(rules.ALL_ACCESS_TAGS)
    if settings.speed_limit is None:
        others["maxspeed:backward"] = find_field(table.fields, *layout.speed_limit_backward)
    costs = {name: find_field(table.fields, name) for name in ("cost", "reverse_cost")}
    if all(costs.values()) and settings.direction in (None, costs["reverse_cost"]):
        others |= costs
    if layout is OVERTURE:
        others |= {name: find_field(table.fields, name) for name in ("connectors", "road_flags")}
    return others


class _Sample:
    """The first rows of the fields that have no role yet. They are read only if needed."""

    def __init__(self, table: Table, taken: set[str | None]) -> None:
        self._table = table
        self._fields = [field for field in table.fields if field not in {*taken, "fid"}]

    def fields_but(self, taken: str | None) -> list[str]:
        return [field for field in self._fields if field != taken]

    @cached_property
    def cells(self) -> dict[str, list[str]]:
        """Each field's filled cells, in lower case."""
        batch = next(self._table.batches(self._fields), None)
        cells: dict[str, list[str]] = {field: [] for field in self._fields}
        if batch is None:
            return cells
        for field in self._fields:
            column = batch[field][:_SAMPLE_ROWS]
            if not (pa.types.is_nested(column.type) or "binary" in str(column.type)):
                lower = (cell.lower() for cell in texts(column).to_pylist())
                cells[field] = [cell for cell in lower if cell not in rules.BLANKS]
        return cells


def _class_by_values(sample: _Sample, named: str | None) -> str | None:
    """The first field that holds known classes, starting with `named`; or else `named`."""
    others = sample.fields_but(named)
    for field in filter(None, (named, *others)) if others else ():
        cells = sample.cells.get(field, [])
        known = sum(classes.class_key(cell) in classes.NAMED for cell in cells)
        if cells and known >= _KNOWN_CLASS_SHARE * len(cells):
            return field
    return named


def _likely_directions(sample: _Sample, class_field: str | None) -> list[str]:
    """The fields whose names suggest a direction, or else those whose values do."""
    fields = [each for each in sample.fields_but(class_field) if not _OWN_RULE_NAME.search(each)]
    values = {field: set(sample.cells[field]) for field in fields}
    plain_name = find_column(fields, "direction", "dir")
    named = [
        field
        for field in fields
        if (field == plain_name or _DIRECTION_NAME.search(field))
        # Not compass points or bearings.
        and not values[field] & _COMPASS
        and len(values[field]) <= len(_COMPASS)
    ]
    return named or [
        field
        for field in fields
        if len(values[field]) > 1
        and any(values[field] & sign and values[field] <= codes for sign, codes in _DIRECTION_SETS)
    ]
