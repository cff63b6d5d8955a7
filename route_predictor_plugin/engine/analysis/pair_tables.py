"""Reads an origin–destination table: its places, as lines, coordinates or zones, and its counts."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ...settings import PairsSettings
from ..core.arrays import Floats
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..reading.columns import chosen_field, find_column, numbers, read_rows
from ..reading.geometry import crs_of, to_lonlat
from ..reading.opening import open_table, split_names
from ..reading.table import WGS84, Table, file_findings, listed
from .pair_counts import read_counts
from .pair_departures import departure_column
from .pair_matrix import matrix_as_pairs
from .zones import ZonePairs, join_zones

MAX_PAIRS = 5_000_000
#: A column's name joins a word for its end to a word for its kind: from_lon, x_dest, origin_taz.
_ORIGIN = ("origin", "from", "orig", "o", "start", "source", "pickup", "pu", "1")
_DESTINATION = ("destination", "to", "dest", "d", "end", "target", "dropoff", "do", "2")
_X = ("lon", "longitude", "lng", "long", "x", "easting", "x_coord")
_Y = ("lat", "latitude", "y", "northing", "y_coord")
_ZONE = ("", "zone", "id", "taz", "code", "zone_id", "zone_no", "location_id", "station_id", "name")


@dataclass(frozen=True)
class Pairs:
    """Each array, and `columns`, has one row for each pair."""

    #: Longitude and latitude; NaN where the row has no such place. For a zone, a point inside it.
    origins: Floats
    destinations: Floats
    zones: ZonePairs | None
    counts: Floats
    columns: pd.DataFrame  #: The user's table as it was read, without the geometry.
    departure: str | None  #: The name of the column of departures.
    findings: list[Finding]


def read_pairs(source: Any, zones: Any, settings: PairsSettings) -> Pairs:
    table = open_table(
        source,
        settings.pairs_layer,
        ("LineString",),
        encoding=settings.encoding,
        layer_setting="pairs_layer",
        columns=settings.columns,
    )
    if zones is None:
        _refuse_zone_settings(settings)
    ends = _end_columns(table, settings, has_zones=zones is not None)
    rows = read_rows(table, crs=settings.pairs_crs, crs_setting="pairs_crs", max_rows=MAX_PAIRS)
    findings = file_findings("Pairs", table, is_crs_given=bool(settings.pairs_crs))
    columns = pd.DataFrame(rows[table.fields])

    if not ends and (matrix := matrix_as_pairs(columns, table, settings, MAX_PAIRS)):
        if zones is None:
            raise InputError(f"{table.name} is a matrix of zones; give the layer of zones too.")
        departure = None
        columns, ends = matrix.pairs, ["origin", "destination"]
        counts, count_findings = matrix.pairs["count"].to_numpy(), matrix.findings
    else:
        _check_has_ends(table, rows, ends, has_zones=zones is not None)
        departure = departure_column(columns, table, settings.departure)
        counts, count_findings = read_counts(columns, table, ends, departure, settings)
        shown = ", ".join(ends) or "The first and last point of each line"
        findings.append(Finding("Pairs", "Origin and destination", shown, setting="ends"))

    place_findings: list[Finding] = []
    joined = None
    if zones is not None:
        joined = join_zones(columns[ends[0]], columns[ends[1]], zones, settings)
        # Unlike get_x, bounds gives NaN for a zone with no shape.
        inside = shapely.bounds(shapely.point_on_surface(joined.zones.shapes))[:, :2]
        places = inside[joined.origin], inside[joined.destination]
        place_findings = joined.zones.findings
    elif ends:
        places, place_findings = _coordinates(columns, table, ends, settings)
    else:
        places = _line_ends(rows)
    findings += count_findings + place_findings
    return Pairs(*places, joined, counts, columns, departure, findings)


def _refuse_zone_settings(settings: PairsSettings) -> None:
    for name in ("zone_id", "zone_radius_m", "zones_layer", "zones_encoding"):
        if getattr(settings, name):
            raise InputError(f"{name} is set, but there are no zones; give them, or leave it out.")


def _end_columns(table: Table, settings: PairsSettings, *, has_zones: bool) -> list[str]:
    """Two columns of zones or four of coordinates, the origin's first; none if any is missing."""
    kinds = (_ZONE,) if has_zones else (_X, _Y)
    if given := split_names(settings.ends):
        if len(given) != 2 * len(kinds):
            raise InputError(
                f"ends names {len(given)} columns; name two with a layer of zones, or else"
                " four: the origin's x and y, then the destination's."
            )
        return [str(chosen_field(table, name)) for name in given]
    found = [_end_column(table, end, kind) for end in (_ORIGIN, _DESTINATION) for kind in kinds]
    return [name for name in found if name] if all(found) else []


def _end_column(table: Table, ends: Sequence[str], kinds: Sequence[str]) -> str | None:
    names = [name for end in ends for kind in kinds for name in (end + kind, kind + end)]
    return find_column(table.fields, *(name for name in names if not name.isdigit()))


def _check_has_ends(table: Table, rows: Any, ends: list[str], *, has_zones: bool) -> None:
    has_lines = table.has_geometry and (shapely.get_dimensions(rows.geometry) == 1).any()
    if ends or (has_lines and not has_zones):
        return
    if not table.has_header:
        usual = (
            ["origin", "destination"] if has_zones else ["from_lon", "from_lat", "to_lon", "to_lat"]
        )
        names = [*usual, "count"][: max(len(table.fields), len(usual))]
        fits = len(names) == len(table.fields)
        raise QuestionError(
            f"{table.name} has no header; name its {len(table.fields)} columns, in order, in the"
            f" setting columns, such as {','.join(names)}.",
            {", ".join(names): {"columns": ",".join(names)}} if fits else {},
        )
    if has_zones:
        raise InputError(
            f"The table names no zones among its columns ({listed(table.fields)}); name the"
            " origin's and the destination's as ends, or leave the zones out."
        )
    raise InputError(
        f"The table has no origins and destinations among its columns ({listed(table.fields)});"
        " give it lines, or four columns of coordinates, or two of zones with a zone layer, and"
        " name the columns as ends."
    )


def _coordinates(
    columns: pd.DataFrame, table: Table, ends: list[str], settings: PairsSettings
) -> tuple[tuple[Floats, Floats], list[Finding]]:
    """The ends in degrees. Values too large for degrees are taken to be in the table's own CRS."""
    xy = np.column_stack([numbers(columns[name], thousands=False) for name in ends]).reshape(-1, 2)
    too_large = xy[(np.abs(xy) > 360).any(axis=1)]
    are_degrees = len(too_large) <= np.isfinite(xy).all(axis=1).sum() / 2
    has_projection = table.crs is not None and crs_of(table, None, "pairs_crs").is_projected
    if not (are_degrees or settings.pairs_crs or has_projection):
        x, y = too_large[0]
        raise QuestionError(
            f"{table.name} has coordinates such as ({x:.10g}, {y:.10g}), which are not degrees;"
            " give their CRS as pairs_crs, such as EPSG:3857."
        )
    crs = crs_of(table, settings.pairs_crs or (WGS84 if are_degrees else None), "pairs_crs")
    lonlat = to_lonlat(crs, xy)
    return (lonlat[0::2], lonlat[1::2]), [Finding("Pairs", "CRS", crs.name, setting="pairs_crs")]


def _line_ends(lines: Any) -> tuple[Floats, Floats]:
    vertices, row = shapely.get_coordinates(lines.geometry, return_index=True)
    by_row, rows = pd.DataFrame(vertices).groupby(row), range(len(lines))
    first, last = (end.reindex(rows).to_numpy() for end in (by_row.first(), by_row.last()))
    return to_lonlat(lines.crs, first), to_lonlat(lines.crs, last)
