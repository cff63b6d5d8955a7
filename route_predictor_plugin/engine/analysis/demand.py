"""Reads a table of origins and destinations: lines, coordinates or zones, with counts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import shapely

from ..core.answers import PairsResult
from ..core.arrays import Array, Bools, Floats
from ..core.clock import UNKNOWN_HOUR, hour_stamp
from ..core.errors import InputError
from ..models.base import Queries
from ..reading.columns import find_column, numbers, read_table, texts
from ..roads.search import Ends
from ..storage.contents import Contents
from .departure import departures
from .picking import REACH_M, snap_all

MAX_PAIRS = 5_000_000
NO_WAY = "no way leads there"
_ENDS = {
    "origin": ("origin", "from", "orig", "o", "start", "source"),
    "destination": ("destination", "to", "dest", "d", "end", "target"),
}
_AXES = ("lon", "longitude", "lng", "long", "x"), ("lat", "latitude", "y")
_COUNTS = ("count", "trips", "flow", "demand", "volume", "weight", "total", "n")
_ZONE_IDS = ("zone", "zone_id", "taz", "id", "code", "name")


@dataclass(frozen=True)
class Demand:
    queries: Queries
    count: Floats
    problem: Array  #: Why each row cannot be routed, or "". Routing adds to it.

    def rule_out(self, rows: Bools | Array, reason: str) -> None:
        fresh = np.zeros(len(self.count), bool)
        fresh[rows] = True
        self.problem[fresh & (self.problem == "")] = reason

    def rule_out_closed(self, closed: Bools) -> None:
        for end, roads in zip(_ENDS, self.queries.ends[::2], strict=True):
            self.rule_out((closed[roads] | (roads < 0)).all(1), f"the {end} is on a closed road")

    def result(self, layer: pd.DataFrame) -> PairsResult:
        failed = np.flatnonzero(self.problem != "")
        listed = {"row": failed + 1, "count": self.count[failed], "reason": self.problem[failed]}
        total, unrouted = float(self.count.sum()), float(self.count[failed].sum())
        return PairsResult(
            layer, pd.DataFrame(listed).to_dict("records"), total, total - unrouted, unrouted
        )


def read_demand(contents: Contents, pairs: Any, zones: Any) -> Demand:
    table = read_table(pairs)
    if not 0 < len(table) <= MAX_PAIRS:
        raise InputError(
            f"The origin–destination table has {len(table):,} rows; give from 1 to {MAX_PAIRS:,}."
        )
    places = _places(table, zones)
    ends = Ends(*snap_all(contents, places[0]), *snap_all(contents, places[1]))
    driver = find_column(table, "driver")
    drivers = (
        np.asarray(texts(table[driver]), object) if driver else np.full(len(table), "", object)
    )
    queries = Queries(ends, _stamps(contents, table), drivers)
    demand = Demand(queries, _counts(table), np.full(len(table), "", object))
    for end, lonlat, roads in zip(_ENDS, places, ends[::2], strict=True):
        missing = "is not among the zones" if zones is not None else "has no position"
        demand.rule_out(np.isnan(lonlat).any(1), f"the {end} {missing}")
        demand.rule_out(roads[:, 0] < 0, f"the {end} is over {REACH_M:.0f} m from every road")
    if (demand.problem != "").all():
        raise InputError(
            f"No pair can be routed (in the first, {demand.problem[0]}); check that the table fits"
            " this study, and that longitude and latitude are not swapped."
        )
    demand.rule_out((places[0] == places[1]).all(1), "the origin is the destination")
    return demand


def _places(table: pd.DataFrame, zones: Any) -> list[Floats]:
    if zones is not None:
        columns = [
            _column(table, words, ("", "zone", "id", "taz", "code")) for words in _ENDS.values()
        ]
        if not all(columns):
            raise InputError(
                "The table names no zones; give it the columns origin and destination."
            )
        return _zone_centres(
            read_table(zones), [pd.Index(texts(table[each]), dtype="str") for each in columns]
        )
    axes = [[_column(table, words, axis) for axis in _AXES] for words in _ENDS.values()]
    if all(map(all, axes)):
        return [
            np.column_stack([numbers(table[each], thousands=False) for each in end]) for end in axes
        ]
    if (
        hasattr(table, "crs")
        and (shapely.get_dimensions(shapes := _shapes(table, "pairs")) == 1).any()
    ):
        vertices, row = shapely.get_coordinates(shapes, return_index=True)
        by_row = pd.DataFrame(vertices).groupby(row)
        return [
            end.reindex(range(len(table))).to_numpy() for end in (by_row.first(), by_row.last())
        ]
    raise InputError(
        "The table has no origins and destinations; give it lines, or the columns from_lon,"
        " from_lat, to_lon and to_lat, or the columns origin and destination with a zone layer."
    )


def _column(table: pd.DataFrame, words: tuple[str, ...], kinds: tuple[str, ...]) -> str | None:
    return find_column(table, *(name for a in words for b in kinds for name in (a + b, b + a)))


def _shapes(layer: pd.DataFrame, what: str) -> Array:
    if getattr(layer, "crs", None) is None:
        raise InputError(f"The layer of {what} has no geometry or no CRS; give it both.")
    return layer.geometry.to_crs(4326).to_numpy()


def _zone_centres(zones: pd.DataFrame, named: list[pd.Index]) -> list[Floats]:
    """A point inside each named zone. The ids are in the field that has the most of the names."""
    points = shapely.point_on_surface(_shapes(zones, "zones"))
    centres = pd.DataFrame(shapely.bounds(points)[:, :2])
    fields = list(zones.columns.drop(zones.active_geometry_name))
    fields.sort(key=lambda field: field != find_column(zones, *_ZONE_IDS))
    ids = [pd.Index(texts(zones[field]), dtype="str") for field in fields]
    ids = [each for each in ids if each.is_unique]
    if not ids:
        raise InputError("No field of the zones tells them apart; give each zone its own id.")
    centres.index = max(ids, key=lambda each: sum(names.isin(each).sum() for names in named))
    return [centres.reindex(names).to_numpy() for names in named]


def _counts(table: pd.DataFrame) -> Floats:
    column = find_column(table, *_COUNTS)
    if column is None:
        return np.ones(len(table))
    counts = np.where(np.asarray(texts(table[column])) == "", 0.0, numbers(table[column]))
    for row in np.flatnonzero(~np.isfinite(counts) | (counts < 0))[:1]:
        raise InputError(
            f"Row {row + 1} has the {column} '{table[column].iloc[row]}'; give a number from 0 up."
        )
    return counts


def _stamps(contents: Contents, table: pd.DataFrame) -> Array:
    column = find_column(table, "departure", "at")
    if column is None:
        return np.full(len(table), UNKNOWN_HOUR)
    return hour_stamp(departures(contents, table[column]))
