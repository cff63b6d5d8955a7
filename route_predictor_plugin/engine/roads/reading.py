"""Reads a road layer into a `Network`."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ...settings import RoadSettings
from ..core.arrays import Array, Bools, Ints, Ragged, offsets_of
from ..core.errors import InputError
from ..core.findings import Finding
from ..reading.columns import numbers, read_table
from ..reading.table import WGS84, Bounds, Table
from . import rules
from .directing import directed_roads, share_stored_twice
from .features import (
    Features,
    RoadFields,
    feature_batches,
    is_raw_osm,
    open_roads,
    read_features,
    road_fields,
)
from .network import Network
from .projection import to_degrees, to_metres
from .topology import (
    MAX_REACH_M,
    Pieces,
    pieces_by_id,
    pieces_by_position,
    to_millimetres,
    without_repeats,
)

#: If this share of the lines is also stored reversed, each feature is taken to be one direction.
_STORED_TWICE = 0.2
_BOX_STEP_M = 10_000.0  #: A box in metres gets a vertex this often, as its sides bend in degrees.
#: Cells that count as missing values, and so do not make a numeric attribute a textual one.
_NO_NUMBER = (*rules.BLANKS, "-", "inf", "-inf", "infinity", "#n/a", "#div/0!", "#value!", "#ref!")
_TRAVELLERS = {"car": "cars", "bicycle": "bicycles", "foot": "walkers"}


class RoadReading(NamedTuple):
    network: Network
    counts: dict[str, int]
    findings: list[Finding]


def read_network(
    source: Any, settings: RoadSettings, extent: Bounds | None = None, *, as_given: bool = False
) -> tuple[Network, dict[str, int]]:
    """`read_road_layer` without the findings."""
    return read_road_layer(source, settings, extent, as_given=as_given)[:2]


def read_road_layer(
    source: Any, settings: RoadSettings, extent: Bounds | None = None, *, as_given: bool = False
) -> RoadReading:
    """The roads that reach into an extent in degrees, and counts of the features used and skipped.

    The counts are `features read`, `features used`, one for each reason to skip some, and for
    walkers `one-way features`.
    `as_given` keeps duplicates, and roads that are closed to the mode: routes may name them.
    """
    table = open_roads(source, settings)
    _check_attributes(table, settings)
    features = _features_in_area(table, settings, extent)
    skipped = {"with no line": ~(shapely.length(features.shapes) >= 0)}
    if not as_given:
        skipped["not roads"] = rules.is_no_road(features.tags, is_raw_osm=is_raw_osm(table))
        closed = f"closed to {_TRAVELLERS[settings.mode]}"
        skipped[closed] = ~rules.is_open(features.tags, settings.mode)
    usable = np.flatnonzero(~np.any(list(skipped.values()), axis=0))
    lines, feature = _lines(features.shapes[usable])
    feature = usable[feature]
    if not lines.rows:
        raise _no_roads_error(table, settings)
    centre, lines = _in_metres(lines, table.name)
    tags = features.tags.iloc[feature].reset_index(drop=True)
    pieces = _pieces(lines, tags, feature, settings.join_m)
    if not len(pieces.line):
        raise _no_roads_error(table, settings)
    fields = road_fields(table, settings)
    stated = rules.stated_directions(tags["direction"], fields.direction or "oneway")
    directions = _directions(fields, settings.mode, tags, stated, pieces)
    rank = tags.groupby(["class", "id"]).ngroup().to_numpy()
    if not directions[pieces.line].any():
        raise _no_roads_error(table, settings)
    roads = directed_roads(pieces, directions, rank, keep_duplicates=as_given)

    def has_none_of(lines: Ints) -> Bools:
        return np.bincount(feature[lines], minlength=len(features.shapes)) == 0

    skipped["of no length"] = has_none_of(pieces.line)
    skipped["closed both ways"] = has_none_of(np.flatnonzero(directions))
    skipped["duplicates"] = has_none_of(roads.line)
    road_table = _road_table(features, feature[roads.line])
    network = Network(roads.tail, roads.head, roads.opposite, roads.shapes, centre, road_table)
    counts = _counts(skipped)
    is_one_way = np.isin(stated, (rules.FORWARD, rules.BACKWARD))
    if settings.mode == "foot" and is_one_way.any():
        counts["one-way features"] = len(np.unique(feature[is_one_way]))
    findings = [
        Finding("Roads", "Road id", fields.road_id or "No field: row numbers", setting="road_id"),
        Finding("Roads", "Class", fields.road_class or "No field", setting="road_class"),
        Finding("Roads", "Direction", fields.direction or "No field", setting="direction"),
        Finding("Roads", "Features", describe_counts(counts)),
    ]
    return RoadReading(network, counts, findings)


def describe_counts(counts: dict[str, int]) -> str:
    """The counts of `read_network`, as a sentence for the report."""
    skipped = dict(counts)
    read, used = skipped.pop("features read"), skipped.pop("features used")
    one_way = skipped.pop("one-way features", 0)
    text = f"Used {used:,} of {read:,} road features"
    if skipped:
        text += "; skipped " + ", ".join(f"{count:,} {reason}" for reason, count in skipped.items())
    if one_way:
        text += f"; {one_way:,} are marked one-way, which does not bind walkers"
    return f"{text}."


def check_reach(network: Network, extent: Bounds) -> None:
    """Refuse GPS whose extent in degrees lies wholly outside that of a study's roads."""
    xy = network.shapes.values
    box = shapely.box(*xy.min(axis=0), *xy.max(axis=0)).segmentize(_BOX_STEP_M)
    roads = shapely.transform(box, partial(to_degrees, network.centre)).envelope
    if not roads.intersects(shapely.box(*extent)):
        is_swapped = roads.intersects(shapely.box(*_swapped(extent)))
        raise _far_apart_error(extent, network.centre, is_swapped, "match the GPS into a new study")


def _check_attributes(table: Table, settings: RoadSettings) -> None:
    """Refuse an attribute whose name the network's own `id` or `class` column would hide."""
    for name in settings.attributes:
        is_class = (
            name == "class" and (road_fields(table, settings).road_class or "").lower() == name
        )
        if name in ("id", "class") and not is_class:
            raise InputError(f"An attribute cannot be called '{name}'; rename that field.")


def _features_in_area(table: Table, settings: RoadSettings, extent: Bounds | None) -> Features:
    """The features in the user's area, or else in the extent. If there are none, say why."""
    area = _area(settings.area) if settings.area else None
    features = read_features(table, settings, extent if area is None else area.bounds)
    if features and area is not None:
        inside = shapely.intersects(area, features.shapes)
        features = Features(*(column[inside] for column in features))
        if not inside.any():
            features = None
        elif extent and not area.intersects(shapely.box(*extent)):
            raise InputError("The GPS lies outside the area that was given; choose another area.")
    if features and not np.isnan(shapely.bounds(features.shapes)).all():
        return features
    batches = (shapely.bounds(each.shapes) for each in feature_batches(table, settings, None))
    bounds = next((each for each in batches if not np.isnan(each).all()), None)
    if bounds is None:
        raise InputError(f"{table.name} has no lines; choose a layer that holds the roads.")
    if area is not None or extent is None:
        raise InputError(f"No road of {table.name} lies in the area given; choose another area.")
    swapped = feature_batches(table, settings, _swapped(extent))
    is_swapped = any(shapely.is_geometry(batch.shapes).any() for batch in swapped)
    remedy = "choose roads that cover the trips"
    raise _far_apart_error(extent, tuple(np.nanmedian(bounds[:, :2], axis=0)), is_swapped, remedy)


def _area(source: str) -> Any:
    layer = read_table(source)
    shapes = layer.to_crs(WGS84).geometry.make_valid() if hasattr(layer, "to_crs") else []
    area = shapely.union_all(shapes)
    if not area.area > 0:
        raise InputError(f"The area {source} holds no polygon; choose a polygon layer.")
    shapely.prepare(area)
    return area


def _swapped(extent: Bounds) -> Bounds:
    west, south, east, north = extent
    return south, west, north, east


def _far_apart_error(
    extent: Bounds, roads: Sequence[float], is_swapped: bool, remedy: str
) -> InputError:
    west, south, east, north = extent
    lon, lat = (west + east) / 2, (south + north) / 2
    places = (
        f"The GPS lies around longitude {lon:.2f}, latitude {lat:.2f} and the roads around"
        f" {roads[0]:.2f}, {roads[1]:.2f}"
    )
    if is_swapped:
        return InputError(f"{places}, so latitude and longitude seem swapped; swap them back.")
    return InputError(
        f"{places}, so they seem to be from another city; {remedy}, or check each layer's CRS."
    )


def _no_roads_error(table: Table, settings: RoadSettings) -> InputError:
    return InputError(
        f"{table.name} has no roads open to {_TRAVELLERS[settings.mode]}; check the mode and the"
        " road class field, or choose another layer."
    )


def _lines(shapes: Array) -> tuple[Ragged, Ints]:
    """Split shapes into single lines: their vertices, and the index of each one's shape."""
    shapes = shapes.copy()
    several = shapely.get_num_geometries(shapes) > 1
    shapes[several] = shapely.line_merge(shapes[several], directed=True)
    parts, owner = shapely.get_parts(shapes, return_index=True)
    is_line = (shapely.get_dimensions(parts) == 1) & ~shapely.is_empty(parts)
    counts = shapely.get_num_coordinates(parts[is_line])
    return Ragged(shapely.get_coordinates(parts[is_line]), offsets_of(counts)), owner[is_line]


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


def _pieces(lines: Ragged, tags: pd.DataFrame, feature: Ints, join_m: float) -> Pieces:
    """Connect the lines by their junction ids if they have usable ones, and else by position."""
    # A feature in several parts has junction ids for its two ends only: the parts are one line.
    starts = np.flatnonzero(np.diff(feature, prepend=-1))
    if (tags["tail"] != "").all():
        whole = Ragged(lines.values, np.append(lines.offsets[starts], lines.offsets[-1]))
        ids = tags.iloc[starts]
        if pieces := pieces_by_id(without_repeats(whole), ids["tail"], ids["head"]):
            if join_m != RoadSettings.join_m:
                raise InputError(
                    "These roads have junction ids, which alone say where they meet, so join_m"
                    " would do nothing; leave it out, or remove the fields with those ids."
                )
            return pieces._replace(line=starts[pieces.line])
    return pieces_by_position(lines, rules.levels(tags), join_m)


def _directions(
    fields: RoadFields, mode: str, tags: pd.DataFrame, stated: Ints, pieces: Pieces
) -> Ints:
    is_graph = (fields.tail or "").lower() == "u" and not fields.direction
    is_directed = is_graph or share_stored_twice(pieces) >= _STORED_TWICE
    unstated = rules.FORWARD if is_directed and (stated < 0).all() else rules.BOTH
    return rules.directions(tags, stated, mode, unstated=unstated)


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
