"""Finds the field by which a table names its zones, and a point inside each zone."""

import re
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...settings import PairsSettings
from ..core.arrays import Floats, Ints
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..reading import names
from ..reading.columns import chosen_field, coded, find_column, ids, numbers, read_rows, texts
from ..reading.geometry import crs_of, to_lonlat
from ..reading.opening import open_table
from ..reading.table import WGS84, Table, arrow_column, file_findings, listed
from ..roads.projection import to_degrees, to_metres
from ..storage.contents import Contents
from .picking import REACH_M, road_geometries, snap_all

_ZONE_WORD = re.compile(r"(?i)zon|taz")
#: A second field makes the join ambiguous if it matches at least this fraction of the number of
#: zones that the best field matches. The lower one applies if only its name says "zone".
_RIVAL_SHARE, _NAMED_RIVAL_SHARE = 0.9, 0.5


class _Join(NamedTuple):
    """The result of looking up the table's zone ids in one field of the zone layer."""

    field: str
    feature: Ints  #: For each id, the first feature that has it, or −1.
    repeated: int  #: How many ids belong to several features.
    loose: int  #: How many ids were found only after `_normalised`.

    @property
    def found(self) -> int:
        return int((self.feature >= 0).sum())


def zone_places(
    origins: pd.Series,
    destinations: pd.Series,
    source: Any,
    settings: PairsSettings,
    contents: Contents | None,
) -> tuple[tuple[Floats, Floats], list[Finding]]:
    """Each row's two places in degrees; NaN for a zone that the layer lacks."""
    table = open_table(
        source,
        settings.zones_layer,
        ("Polygon", "Point"),
        encoding=settings.zones_encoding,
        encoding_setting="zones_encoding",
        layer_setting="zones_layer",
    )
    zones = read_rows(table, crs=settings.pairs_crs, crs_setting="pairs_crs")
    if table.has_geometry:  # Sort by area, so that a zone's largest feature is found first.
        zones = zones.iloc[np.argsort(-shapely.area(zones.geometry.to_numpy()), kind="stable")]
    codes, named = coded(pa.concat_arrays([texts(origins), texts(destinations)]))
    join = _chosen_join(zones, table, named, settings.zone_id)
    lonlat = _points(zones, table, settings.pairs_crs)[join.feature]
    unplaced = int((np.isnan(lonlat[:, 0]) & (join.feature >= 0)).sum())
    lonlat[join.feature < 0] = np.nan
    findings = file_findings("Zones", table, is_crs_given=bool(settings.pairs_crs))
    if contents is not None and table.has_geometry:
        shapes = zones.geometry.iloc[join.feature]
        if moved := _move_onto_roads(lonlat, shapes, contents):
            value = (
                f"{moved:,} with no road within {REACH_M:.0f} m of the middle: their trips"
                " start and end at the nearest road inside them"
            )
            findings.append(Finding("Zones", "Large zones", value))
    places = lonlat[codes[: len(origins)]], lonlat[codes[len(origins) :]]
    if unplaced:
        findings.append(Finding("Zones", "Zones with no position", f"{unplaced:,}", True))
    return places, findings + _findings(join, named)


def _points(zones: Any, table: Table, given_crs: str | None) -> Floats:
    if table.has_geometry:
        points = shapely.point_on_surface(zones.geometry.to_crs(WGS84).to_numpy())
        return shapely.bounds(points)[:, :2]  # Unlike get_x, NaN for an empty zone.
    axes = [find_column(zones, *names.X), find_column(zones, *names.Y)]
    if not all(axes):
        raise InputError(
            f"{table.name} has no geometry; give the zones as polygons, as points, or with the"
            " columns longitude and latitude."
        )
    xy = np.column_stack([numbers(zones[axis], thousands=False) for axis in axes])
    are_degrees = not (np.abs(xy) > 360).any()
    return to_lonlat(crs_of(table, given_crs or (WGS84 if are_degrees else None), "pairs_crs"), xy)


def _move_onto_roads(lonlat: Floats, shapes: Any, contents: Contents) -> int:
    """Move each point that no road is near to the nearest road in its zone, and count them."""
    is_far = (snap_all(contents, lonlat)[0][:, 0] < 0) & ~np.isnan(lonlat[:, 0])
    centre, moved = contents.network.centre, 0
    for row, zone in zip(np.flatnonzero(is_far), shapes[is_far].to_crs(WGS84), strict=True):
        area = shapely.make_valid(shapely.transform(zone, partial(to_metres, centre)))
        roads = road_geometries(contents)
        inside = roads.geometries[roads.query(area, "intersects")]
        if len(inside):
            parts = shapely.geometrycollections(shapely.intersection(inside, area))
            link = shapely.shortest_line(shapely.points(to_metres(centre, lonlat[[row]])), parts)
            lonlat[row] = to_degrees(centre, shapely.get_coordinates(link))[1]
            moved += 1
    return moved


def _chosen_join(zones: pd.DataFrame, table: Table, named: pa.Array, given: str | None) -> _Join:
    """The field that holds most of the named zones. If another does about as well, ask."""
    if field := chosen_field(table, given):
        joins = [_join(field, ids(zones[field]), named)]
    else:
        joins = [_join(name, cells, named) for name, cells in _id_fields(zones, table).items()]
    most = max((join.found for join in joins), default=0)
    if not most:
        where = (
            f"The field {field} of {table.name} holds none"
            if field
            else f"No field of {table.name} tells its zones apart and holds any"
        )
        raise InputError(
            f"{where} of the table's zones, such as '{named[0]}'; give each zone the id that the"
            " table uses, and name that field as zone_id."
        )
    # Join on a row number, such as fid, only if no other field matches as many zones.
    if any(join.found == most and join.field not in names.ROW_NUMBER for join in joins):
        joins = [join for join in joins if join.field not in names.ROW_NUMBER]
    best = max(joins, key=lambda join: (join.found, bool(_ZONE_WORD.search(join.field))))
    rivals = [join.field for join in joins if _is_rival(join, best)]
    if rivals:
        fields = [best.field, *rivals]
        raise QuestionError(
            f"The table's zones fit the fields {listed(fields)} of {table.name}, which give"
            " different places; set zone_id to the one that the table uses.",
            {name: {"zone_id": name} for name in fields},
        )
    return best


def _id_fields(zones: pd.DataFrame, table: Table) -> dict[str, pa.Array]:
    """The fields that could be ids, as text: those in which most values are distinct."""
    fields = {}
    for name in table.fields:
        column = arrow_column(zones[name])
        if pa.types.is_binary(column.type) or pa.types.is_large_binary(column.type):
            continue
        try:
            cells = ids(column)
        except InputError:  # Numbers with an exponent, such as large areas, cannot be ids.
            continue
        filled = cells.filter(pc.not_equal(cells, ""))
        if len(filled.unique()) > len(filled) / 2:
            fields[name] = cells
    return fields


def _join(field: str, cells: pa.Array, named: pa.Array) -> _Join:
    """Match ids exactly, or else normalised: 7 finds 007, as spreadsheets drop leading zeros."""
    exact = _index_in(named, cells)
    feature = exact
    if len(_normalised(cells).unique()) == len(cells.unique()):
        feature = np.where(exact >= 0, exact, _index_in(_normalised(named), _normalised(cells)))
    is_repeated = cells.to_pandas().duplicated(keep=False).to_numpy()
    repeated = int(is_repeated[feature[feature >= 0]].sum())
    return _Join(field, feature, repeated, int((feature != exact).sum()))


def _index_in(named: pa.Array, cells: pa.Array) -> Ints:
    """Where each name first occurs; -1 if it does not, or is empty."""
    return np.where(pc.equal(named, ""), -1, pc.index_in(named, cells).fill_null(-1))


def _normalised(cells: pa.Array) -> pa.Array:
    """In lower case, and with each whole number in its shortest form: 7 for 007, 7.00 or 7e0."""
    values = numbers(cells, decimal_mark=".")
    is_whole = values % 1 == 0
    return pc.if_else(is_whole, texts(pa.array(values)), pc.utf8_lower(cells))


def _is_rival(join: _Join, best: _Join) -> bool:
    is_better_named = _ZONE_WORD.search(join.field) and not _ZONE_WORD.search(best.field)
    share = _NAMED_RIVAL_SHARE if is_better_named else _RIVAL_SHARE
    differs = (join.feature >= 0) & (join.feature != best.feature)
    return join.found >= share * best.found and bool(differs.any())


def _findings(join: _Join, named: pa.Array) -> list[Finding]:
    found = f"{join.field}, which holds {join.found:,} of the table's {len(named):,} zones"
    unknown = [name or "(empty)" for name in named.filter(join.feature < 0).to_pylist()]
    if unknown:
        found += f". Not found: {listed(unknown, 5)}"
    findings = [Finding("Zones", "Zone id", found, bool(unknown), "zone_id")]
    if join.loose:
        value = f"{join.loose:,} differ from the table's in case, or in how a number is written"
        findings.append(Finding("Zones", "Ids spelled otherwise", value, True))
    if join.repeated:
        value = f"{join.repeated:,}: the largest feature stands for each"
        findings.append(Finding("Zones", "Zones with several features", value, True))
    return findings
