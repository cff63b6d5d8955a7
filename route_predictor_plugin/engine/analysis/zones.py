"""Reads a layer of zones, and finds the field by which a table names them."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import shapely

from ...settings import ZoneSettings
from ..core.arrays import Array, Floats, Ints, grouped
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..reading import names
from ..reading.columns import chosen_field, coded, find_column, ids, numbers, read_rows, texts
from ..reading.geometry import crs_of, to_lonlat
from ..reading.opening import open_table
from ..reading.table import WGS84, Table, arrow_column, counted, file_findings, listed

_ZONE_WORD = re.compile(r"(?i)zon|taz")
_ID_NAMES = (
    *("zone_id", "zone", "zone_no", "taz", "taz_id", "zone_code", "code", "id", "geoid"),
    *("location_id", "station_id", "no", "name"),
)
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


class Zones(NamedTuple):
    ids: list[str]
    #: Each zone's geometry in longitude and latitude; None if the layer lacks it, or its position.
    shapes: Array
    findings: list[Finding]


class ZonePairs(NamedTuple):
    """The zones that a table names, and each row's two, as indices into them."""

    zones: Zones
    origin: Ints
    destination: Ints
    layer_points: Floats  #: Of all the layer's zones that are points, named or not.


def read_zones(source: Any, settings: ZoneSettings) -> Zones:
    """Every zone of a layer, in the layer's order."""
    table, rows, features = _open(source, settings)
    field = chosen_field(table, settings.zone_id) or _likeliest_id(rows, table, settings.zone_id)
    cells = ids(rows[field]) if field else texts(pa.array(np.arange(len(rows)) + 1))
    if unnamed := pc.sum(pc.equal(cells, "")).as_py():
        raise InputError(
            f"The field {field} of {table.name} is empty in {counted(unnamed, 'row')}; give every"
            " zone an id, or name another field as zone_id."
        )
    named = cells.unique()
    join = _join(field or "", cells, named)
    shapes, findings = _shapes(features, table, cells, join, settings)
    value = f"{field or 'No field, so the row number'}: {counted(len(named), 'zone')}"
    findings.append(Finding("Zones", "Zone id", value, setting="zone_id"))
    return Zones(named.to_pylist(), shapes, findings)


def join_zones(
    origins: pd.Series, destinations: pd.Series, source: Any, settings: ZoneSettings
) -> ZonePairs:
    """Look up a table's two columns of zone ids in the zone layer."""
    table, rows, features = _open(source, settings)
    codes, named = coded(pa.concat_arrays([texts(origins), texts(destinations)]))
    join = _chosen_join(rows, table, named, settings.zone_id)
    shapes, findings = _shapes(features, table, ids(rows[join.field]), join, settings)
    # In the layer's order, so that the order of the table's rows does not change any result.
    order = np.argsort(join.feature, kind="stable")
    zones = Zones(named.take(order).to_pylist(), shapes[order], findings + _findings(join, named))
    origin, destination = np.split(np.argsort(order)[codes], 2)
    points = shapely.get_coordinates(features[shapely.get_dimensions(features) == 0])
    return ZonePairs(zones, origin, destination, points)


def _open(source: Any, settings: ZoneSettings) -> tuple[Table, pd.DataFrame, Array]:
    """The layer, its rows, and their geometries in degrees."""
    table = open_table(
        source,
        settings.zones_layer,
        ("Polygon", "Point"),
        encoding=settings.zones_encoding,
        encoding_setting="zones_encoding",
        layer_setting="zones_layer",
    )
    rows = read_rows(table, crs=settings.pairs_crs, crs_setting="pairs_crs")
    return table, rows, geometries_of(rows, table, settings.pairs_crs, "pairs_crs")


def _likeliest_id(rows: pd.DataFrame, table: Table, given: str | None) -> str | None:
    """The field that names the zones, where there is no table to join them to."""
    if given == "":
        return None
    fields = list(_id_fields(rows, table))
    named_for_zones = [name for name in fields if _ZONE_WORD.search(name)]
    return find_column(fields, *_ID_NAMES) or next(iter(named_for_zones), None)


def _shapes(
    features: Array, table: Table, cells: pa.Array, join: _Join, settings: ZoneSettings
) -> tuple[Array, list[Finding]]:
    """The geometry of each joined zone. Features that share an id make one zone."""
    shapes = features[join.feature]
    shapes[join.feature < 0] = None
    codes, distinct = coded(cells)
    parts = grouped(codes, len(distinct)).take(codes[join.feature])
    for zone in np.flatnonzero((parts.lengths > 1) & (join.feature >= 0)).tolist():
        shapes[zone] = shapely.union_all(shapely.make_valid(features[parts.row(zone)]))
    shapes[shapely.is_empty(shapes)] = None
    findings = file_findings("Zones", table, is_crs_given=bool(settings.pairs_crs))
    if unplaced := int((shapely.is_missing(shapes) & (join.feature >= 0)).sum()):
        findings.append(Finding("Zones", "Zones with no position", f"{unplaced:,}", True))
    if join.repeated:
        value = f"{join.repeated:,}: the features of each are taken together"
        findings.append(Finding("Zones", "Zones with several features", value, True))
    return shapes, findings


def geometries_of(rows: Any, table: Table, given_crs: str | None, crs_setting: str) -> Array:
    """Each row's geometry in degrees, or else a point from its coordinates, or else None."""
    if table.has_geometry:
        return rows.geometry.to_crs(WGS84).to_numpy()
    axes = [find_column(rows, *names.X), find_column(rows, *names.Y)]
    if not all(axes):
        raise InputError(
            f"{table.name} has no geometry; give a layer that has one, or the columns longitude"
            " and latitude."
        )
    xy = np.column_stack([numbers(rows[axis], thousands=False) for axis in axes])
    are_degrees = not (np.abs(xy) > 360).any()
    crs = crs_of(table, given_crs or (WGS84 if are_degrees else None), crs_setting)
    lonlat = to_lonlat(crs, xy)
    points = shapely.points(lonlat)
    points[~np.isfinite(lonlat).all(axis=1)] = None
    return points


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
    return findings
