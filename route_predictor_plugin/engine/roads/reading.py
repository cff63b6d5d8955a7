"""Reads a road layer into a `Network`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ...settings import RoadSettings
from ..core.arrays import Bools, Ints, Ragged, offsets_of
from ..core.errors import InputError
from ..core.findings import Finding
from ..reading.columns import numbers
from ..reading.table import Bounds, Table
from . import rules
from .area import features_in_area, read_area
from .directed_roads import directed_roads
from .directions import read_directions
from .features import Features, is_raw_osm
from .fields import RoadFields, road_fields
from .findings import (
    count_bus_gates,
    count_findings,
    cut_tag_findings,
    field_findings,
    network_findings,
    setting_findings,
)
from .joining import join_lines, whole_lines
from .labels import road_labels, speed_unit
from .layouts import OVERTURE
from .network import Network
from .opening import open_roads
from .overture import cut_segments
from .projection import to_metres
from .restrictions import with_restrictions
from .topology import MAX_REACH_M, to_millimetres, without_repeats

#: Cells that count as missing values, and so do not make a numeric attribute a textual one.
_NO_NUMBER = (*rules.BLANKS, "-", "inf", "-inf", "infinity", "#n/a", "#div/0!", "#value!", "#ref!")


class RoadReading(NamedTuple):
    network: Network
    #: `features read`, `features used`, one for each reason to skip some, and `BUS_GATES`.
    counts: dict[str, int]
    findings: list[Finding]


def read_road_layer(
    source: Any, settings: RoadSettings, extent: Bounds | None = None, *, as_given: bool = False
) -> RoadReading:
    """The roads that reach into an extent in degrees, and what was made of their layer.

    `as_given` keeps duplicates, and roads that are closed to the mode: routes may name them.
    """
    table = open_roads(source, settings)
    fields = road_fields(table, settings)
    _check_attributes(fields, settings)
    area = read_area(settings.area) if settings.area else None
    features = features_in_area(table, fields, settings, area, extent)
    skipped = {"with no line": ~(shapely.length(features.shapes) >= 0)}
    if not as_given:
        skipped["not roads"] = rules.is_no_road(features.tags, is_raw_osm=is_raw_osm(table, fields))
        closed = f"closed to {rules.TRAVELLERS[settings.mode]}"
        skipped[closed] = ~rules.is_open(features.tags, settings.mode)
    usable = np.flatnonzero(~np.any(list(skipped.values()), axis=0))
    lines, feature = _lines(features, usable)
    if not lines.rows:
        raise _no_roads_error(table, settings)
    centre, lines = _in_metres(lines, table.name)
    tags, owner = features.tags.iloc[feature].reset_index(drop=True), feature
    if fields.layout is OVERTURE:
        lines, first = whole_lines(lines, feature)
        tags = tags.iloc[first]
        lines, tags, segment = cut_segments(lines, tags, settings.mode, keep_closed=as_given)
        feature, owner = feature[first][segment], np.arange(lines.rows)
    is_noded = fields.layout is OVERTURE or (fields.layout.is_from_osm and fields.has_osm_ids)
    joined = join_lines(lines, tags, owner, settings, is_noded=is_noded)
    if joined is None:
        raise _no_roads_error(table, settings)
    directions, direction_findings = read_directions(tags, fields, joined, settings)
    if not directions[joined.pieces.line].any():
        raise _no_roads_error(table, settings)
    rank = tags.groupby(["class", "id"]).ngroup().to_numpy()
    roads = directed_roads(joined.pieces, directions, rank, keep_duplicates=as_given)

    def has_none_of(lines: Ints) -> Bools:
        return np.bincount(feature[lines], minlength=len(features.shapes)) == 0

    skipped["of no length"] = has_none_of(joined.pieces.line)
    skipped["closed both ways"] = has_none_of(np.flatnonzero(directions))
    skipped["duplicates"] = has_none_of(roads.line)
    unit = speed_unit(fields, settings.speed_limit, centre)
    network = Network(
        roads.tail,
        roads.head,
        roads.opposite,
        roads.shapes,
        centre,
        _road_table(features, feature[roads.line]),
        labels=road_labels(tags, roads, unit),
    )
    bounds = extent if area is None else area.bounds
    network, restriction_findings = with_restrictions(network, table, settings, bounds)
    counts = _counts(skipped)
    if settings.mode == "car" and not as_given:
        counts |= count_bus_gates(features.tags[skipped[closed] & ~skipped["not roads"]])
    findings = [
        *field_findings(fields, features.tags, network, unit),
        *cut_tag_findings(tags),
        *direction_findings,
        *network_findings(network, fields, joined),
        *restriction_findings,
        *count_findings(counts),
        *setting_findings(table, settings),
    ]
    return RoadReading(network, counts, findings)


def _check_attributes(fields: RoadFields, settings: RoadSettings) -> None:
    """Refuse an attribute whose name the network's own `id` or `class` column would hide."""
    for name in settings.attributes:
        is_class = name == "class" and (fields.road_class or "").lower() == name
        if name in ("id", "class") and not is_class:
            raise InputError(f"An attribute cannot be called '{name}'; rename that field.")


def _no_roads_error(table: Table, settings: RoadSettings) -> InputError:
    return InputError(
        f"{table.name} has no roads open to {rules.TRAVELLERS[settings.mode]}; check the mode and"
        " the road class field, or choose another layer."
    )


def _lines(features: Features, usable: Ints) -> tuple[Ragged, Ints]:
    """Split these features into single lines: their vertices, and each one's feature."""
    shapes = features.shapes[usable]
    is_backward = (features.tags["drawn"] == "backward").to_numpy()[usable]
    shapes[is_backward] = shapely.reverse(shapes[is_backward])
    several = shapely.get_num_geometries(shapes) > 1
    shapes[several] = shapely.line_merge(shapes[several], directed=True)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    is_line = (shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)
    counts = shapely.get_num_coordinates(parts[is_line])
    lines = Ragged(shapely.get_coordinates(parts[is_line]), offsets_of(counts))
    return lines, usable[owner[is_line]]


def _in_metres(lines: Ragged, name: str) -> tuple[tuple[float, float], Ragged]:
    """The centre of the projection, and the lines in metres around it."""
    lon, lat = np.quantile(lines.values, 0.5, axis=0, method="lower")
    # The tiny offset keeps a value such as 8.605 from rounding either way on reprojection noise.
    centre = round(float(lon) + 3.14e-8, 2), round(float(lat) + 3.14e-8, 2)
    xy = to_metres(centre, lines.values)
    if not np.abs(xy).max() < MAX_REACH_M:
        raise InputError(
            f"The roads of {name} reach beyond the limit of {MAX_REACH_M // 1000:,} km from their"
            " centre; give a smaller area."
        )
    return centre, without_repeats(Ragged(to_millimetres(xy), lines.offsets))


def _road_table(features: Features, feature: Ints) -> pd.DataFrame:
    """`Network.table`, given each road's feature."""
    table = features.tags[["id", "class"]].iloc[feature].reset_index(drop=True)
    for name, column in features.attributes.items():
        values = numbers(column, thousands=False)
        is_filled = ~column.str.lower().isin(_NO_NUMBER).to_numpy()
        if (column == "").all():
            raise InputError(f"No road has a value for '{name}'; leave that attribute out.")
        if name not in table:
            is_numeric = is_filled.any() and not np.isnan(values[is_filled]).any()
            table[name] = values[feature] if is_numeric else column.iloc[feature].array
    return table


def _counts(skipped: dict[str, Bools]) -> dict[str, int]:
    """Count each feature under the first reason that applies to it."""
    used = np.ones(len(skipped["duplicates"]), bool)
    reasons = {}
    for reason, marked in skipped.items():
        reasons[reason] = int((marked & used).sum())
        used &= ~marked
    counts = {"features read": len(used), "features used": int(used.sum())}
    return counts | {reason: count for reason, count in reasons.items() if count}
