"""The trips of an origin–destination table, and why some of them cannot be routed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import IntEnum, auto
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...settings import PairsSettings
from ..core.answers import PairsResult
from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..core.clock import hour_stamp
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..core.progress import Progress
from ..models.base import Queries
from ..reading import names
from ..reading.columns import find_column, ids
from ..reading.table import counted
from ..roads.search import Ends
from ..storage.contents import Contents
from ..writing.outputs import Output
from ..writing.streams import layer_of_lines
from .changes.scenario import Scenario
from .departure import departure_notes, is_midnight, read_at, read_driver
from .pair_departures import own_departures
from .pair_tables import Pairs, read_pairs
from .picking import REACH_M, is_same_place, snap_all
from .zone_places import centroid_radius_m, zone_places
from .zone_trips import places_per_zone, zone_trips
from .zones import ZonePairs


class Reason(IntEnum):
    """Why a row of the table is not routed."""

    NONE = 0
    NO_ORIGIN = auto()
    NO_DESTINATION = auto()
    UNKNOWN_ORIGIN_ZONE = auto()
    UNKNOWN_DESTINATION_ZONE = auto()
    ORIGIN_TOO_FAR = auto()
    DESTINATION_TOO_FAR = auto()
    ORIGIN_HAS_NO_STREET = auto()
    DESTINATION_HAS_NO_STREET = auto()
    SAME_PLACE = auto()
    NO_WAY = auto()
    CUT_OFF = auto()


_NO_STREET = f"has no street within {REACH_M:.0f} m on which a trip can start or end"
_REASON_TEXT = {
    Reason.NO_ORIGIN: "the origin has no position",
    Reason.NO_DESTINATION: "the destination has no position",
    Reason.UNKNOWN_ORIGIN_ZONE: "the origin is not among the zones",
    Reason.UNKNOWN_DESTINATION_ZONE: "the destination is not among the zones",
    Reason.ORIGIN_TOO_FAR: f"the origin is over {REACH_M:.0f} m from every road",
    Reason.DESTINATION_TOO_FAR: f"the destination is over {REACH_M:.0f} m from every road",
    Reason.ORIGIN_HAS_NO_STREET: f"the origin {_NO_STREET}",
    Reason.DESTINATION_HAS_NO_STREET: f"the destination {_NO_STREET}",
    Reason.SAME_PLACE: "the origin is the destination",
    Reason.NO_WAY: "no way leads there",
}


@dataclass(frozen=True)
class PairsRequest:
    """The options that `Study.flows` and `Study.predict_pairs` share."""

    pairs: Any
    zones: Any
    at: str | datetime | None
    closed: Sequence[int]
    output: Output | None
    progress: Progress
    settings: PairsSettings = field(default_factory=PairsSettings)
    scenario: Any = None  #: A layer of changes.


@dataclass
class Demand:
    """The trips of an origin–destination table. Each array has one entry for each pair of places.

    That is one for each row, unless the rows are of zones and were spread across their streets.
    """

    row: Ints  #: The table's row, from 0, in rising order.
    queries: Queries
    count: Floats
    reason: Ints  #: Why the pair is not routed, or `Reason.NONE`. Routing can add reasons.
    is_moved: Bools  #: One of the pair's ends has moved off a closed road.
    total: float  #: The table's trips.
    columns: pd.DataFrame  #: The user's table, without its geometry.
    findings: list[Finding]
    notes: list[str] = field(default_factory=list)
    only_closes: bool = True  #: Whether closures are all the changes that cut trips off.

    @property
    def routable(self) -> Ints:
        """The pairs that have not been ruled out."""
        return np.flatnonzero(self.reason == Reason.NONE)

    def rule_out(self, rows: Bools | Ints, reason: Reason) -> None:
        """Give these rows a reason, unless they have one already."""
        earlier = self.reason[rows]
        self.reason[rows] = np.where(earlier == Reason.NONE, reason, earlier)

    def apply(self, scenario: Scenario) -> None:
        """Put the ends on a scenario's open roads, and rule out the trips that are left none."""
        if scenario.is_unchanged:
            return
        self.only_closes = scenario.only_closes
        moved = scenario.move_ends(self.queries.ends)
        self.queries = replace(self.queries, ends=moved.ends)
        self.is_moved = moved.origin_moved | moved.destination_moved
        self.rule_out(moved.is_blocked, Reason.CUT_OFF)
        rows = self.routable  # The other rows may have an end on no road.
        is_collapsed = is_same_place(scenario.network, self.queries.take(rows).ends)
        self.rule_out(rows[self.is_moved[rows] & is_collapsed], Reason.CUT_OFF)
        self.notes += scenario.notes

    def unrouted_pairs(self) -> pd.DataFrame:
        """The trips that were ruled out, by the table's row (from 1) and the reason."""
        pairs = pd.DataFrame({"row": self.row + 1, "count": self.count, "reason": self.reason})
        failed = pairs[self.reason != Reason.NONE].groupby(["row", "reason"], as_index=False).sum()
        cause = "closures" if self.only_closes else "changes"
        texts = _REASON_TEXT | {Reason.CUT_OFF: f"the {cause} cut it off"}
        return failed.assign(reason=failed["reason"].map(texts))[list(pairs)]

    def result(
        self,
        lines: Ragged,
        table: pd.DataFrame,
        request: PairsRequest,
        extra_km: float | None = None,
    ) -> PairsResult:
        """Write the layer if the request has an output, and add up the trips."""
        if request.output is not None:
            request.output.write(layer_of_lines(lines, table), request.progress)
        unrouted_pairs = self.unrouted_pairs()
        total, unrouted = self.total, float(unrouted_pairs["count"].sum())
        moved = float(self.count[self.is_moved & (self.reason == Reason.NONE)].sum())
        cut_off = float(self.count[self.reason == Reason.CUT_OFF].sum())
        notes = list(self.notes)
        if len(request.closed) or request.scenario is not None:
            notes.append(_closure_note(moved, cut_off, extra_km))
        return PairsResult(
            unrouted_pairs=unrouted_pairs.to_dict("records"),
            total=total,
            routed=total - unrouted,
            unrouted=unrouted,
            moved=moved,
            cut_off=cut_off,
            extra_km=extra_km,
            notes=notes,
            findings=self.findings + _unrouted_findings(unrouted_pairs),
            _make_frame=partial(_frame, lines, table),
        )


def _unrouted_findings(unrouted_pairs: pd.DataFrame) -> list[Finding]:
    return [
        Finding(
            "Pairs",
            "Not routed",
            f"{counted(len(counts), 'row')} with {counted(round(counts.sum(), 3), 'trip')}:"
            f" {reason}",
            needs_attention=True,
        )
        for reason, counts in unrouted_pairs.groupby("reason")["count"]
    ]


def _frame(lines: Ragged, table: pd.DataFrame) -> pd.DataFrame:
    from ..writing.frames import frame_of

    return frame_of(layer_of_lines(lines, table))


def _closure_note(moved: float, cut_off: float, extra_km: float | None) -> str:
    note = (
        f"Trips with an end moved from a closed road to the nearest open one: {moved:,.10g}."
        f" Trips cut off and left out: {cut_off:,.10g}."
    )
    if extra_km is not None:
        note += f" Change in distance for the trips that remain: {extra_km:+,.1f} vehicle-km."
    return note


def read_demand(
    contents: Contents,
    request: PairsRequest,
    *,
    driver: str | None = None,
    uses_drivers: bool,
    spreads_zones: bool = True,
) -> Demand:
    """Read the table, and put its ends on the roads. `driver` is for the rows that name none.

    Without `spreads_zones`, a zone is one place, so the demand has one pair for each row.
    """
    at, driver = read_at(contents, request.at), read_driver(contents, driver)
    request.progress("Reading the pairs", 0.0)
    pairs = read_pairs(request.pairs, request.zones, request.settings)
    departures, departure_finding, notes = _departures(
        contents, pairs, at, request.settings.date_order
    )
    drivers, driver_finding, more_notes = _drivers(contents, pairs.columns, driver, uses_drivers)
    if pairs.zones is None:
        placed = _snapped(contents, pairs)
        no_origin, no_destination = Reason.NO_ORIGIN, Reason.NO_DESTINATION
        far_origin, far_destination = Reason.ORIGIN_TOO_FAR, Reason.DESTINATION_TOO_FAR
    else:
        radius_m = request.settings.zone_radius_m
        placed = _in_zones(contents, pairs.zones, pairs.counts, spreads_zones, radius_m)
        no_origin, no_destination = Reason.UNKNOWN_ORIGIN_ZONE, Reason.UNKNOWN_DESTINATION_ZONE
        far_origin, far_destination = Reason.ORIGIN_HAS_NO_STREET, Reason.DESTINATION_HAS_NO_STREET

    row, ends = placed.row, placed.ends
    demand = Demand(
        row=row,
        queries=Queries(ends, hour_stamp(departures)[row], drivers[row]),
        count=pairs.counts[row] * placed.share,
        reason=np.full(len(row), Reason.NONE, np.int8),
        is_moved=np.zeros(len(row), bool),
        total=float(pairs.counts.sum()),
        columns=pairs.columns,
        findings=[*pairs.findings, *placed.findings, departure_finding, driver_finding],
        notes=notes + more_notes,
    )
    demand.rule_out(np.isnan(pairs.origins).any(axis=1)[row], no_origin)
    demand.rule_out(ends.origins[:, 0] < 0, far_origin)
    demand.rule_out(np.isnan(pairs.destinations).any(axis=1)[row], no_destination)
    demand.rule_out(ends.destinations[:, 0] < 0, far_destination)
    if not len(demand.routable):
        raise InputError(
            f"No pair can be routed (in the first, {_REASON_TEXT[demand.reason[0]]}); check that"
            " the table fits this study, and that longitude and latitude are not swapped."
        )
    is_same = (ends.origins[:, 0] == ends.destinations[:, 0]) & (ends.start_m == ends.end_m)[:, 0]
    demand.rule_out(is_same, Reason.SAME_PLACE)
    return demand


class _Placed(NamedTuple):
    """Pairs of places on the roads, each with a share of the trips in one row of the table."""

    row: Ints
    ends: Ends
    share: Floats
    findings: list[Finding]


def _snapped(contents: Contents, pairs: Pairs) -> _Placed:
    ends = Ends(*snap_all(contents, pairs.origins), *snap_all(contents, pairs.destinations))
    return _Placed(np.arange(len(pairs.counts)), ends, np.ones(len(pairs.counts)), [])


def _in_zones(
    contents: Contents, pairs: ZonePairs, counts: Floats, spreads: bool, radius_m: float
) -> _Placed:
    shapes = pairs.zones.shapes
    if spreads and not radius_m:
        radius_m = centroid_radius_m(contents.network, pairs.layer_points)
    places = zone_places(contents, shapes, places_per_zone(len(shapes)) if spreads else 1, radius_m)
    trips = zone_trips(places, pairs.origin, pairs.destination, counts)
    # An added last row, which the place −1 picks, is on no road.
    roads, along_m = np.vstack([places.roads, [-1, -1]]), np.vstack([places.along_m, [0, 0]])
    start, end = trips.origin, trips.destination
    ends = Ends(roads[start], along_m[start], roads[end], along_m[end])
    return _Placed(trips.row, ends, trips.share, places.findings)


def _departures(
    contents: Contents, pairs: Pairs, at: np.datetime64, date_order: str
) -> tuple[Array, Finding, list[str]]:
    """Each row's own departure, or else `at`."""
    departures, notes = np.full(len(pairs.counts), at), []
    value = "No column: " + ("no hour is assumed" if np.isnat(at) else "yours applies to every row")
    if column := pairs.departure:
        own = own_departures(contents, pairs.columns, column, date_order)
        has_own = ~np.isnat(own)
        departures[has_own] = own[has_own]
        value = _describe_column(column, has_own)
        if not np.isnat(at):
            answers: dict[str, dict[str, Any]] = {
                "Use each row's own departure": {"at": None},
                "Use my departure for every row": {"departure": ""},
            }
            notes += _own_values_notes(has_own, column, "departure", answers)
        if has_own.any() and is_midnight(own[has_own]).all():
            notes.append(
                f"Every departure in the column '{column}' is at 00:00, and is routed as a night"
                " trip; if these are dates alone, add their times."
            )
    finding = Finding("Pairs", "Departure", value, setting="departure")
    return departures, finding, notes + departure_notes(contents, departures)


def _drivers(
    contents: Contents, table: pd.DataFrame, driver: str, uses_drivers: bool
) -> tuple[Array, Finding, list[str]]:
    """Each row's own driver, or else `driver`."""
    drivers, column = np.full(len(table), driver, object), find_column(table, *names.DRIVER)
    if column is None:
        value = "No column: " + ("yours applies to every row" if driver else "an average driver")
        return drivers, Finding("Pairs", "Driver", value), []
    if not uses_drivers:
        note = f"The column '{column}' is not used: flows are those of an average driver."
        return drivers, Finding("Pairs", "Driver", f"{column}, which flows do not use"), [note]
    own = ids(table[column]).to_pandas()
    has_own = (own != "").to_numpy()
    drivers[has_own] = own[has_own]
    value = _describe_column(column, has_own)
    unknown = own[has_own & ~own.isin(contents.drivers)]
    if len(unknown):
        value += (
            f". Drivers who are not in the study: {unknown.nunique():,}, such as"
            f" '{unknown.iloc[0]}', in {counted(len(unknown), 'row')}"
        )
    notes = _own_values_notes(has_own, column, "driver") if driver else []
    return drivers, Finding("Pairs", "Driver", value, len(unknown) > 0), notes


def _describe_column(column: str, has_own: Bools) -> str:
    return column if has_own.all() else f"{column}, in {has_own.sum():,} of {len(has_own):,} rows"


def _own_values_notes(
    has_own: Bools, column: str, option: str, answers: Mapping[str, Mapping[str, Any]] = {}
) -> list[str]:
    """A note that the column overrides the option in some rows. If it does in all, an error."""
    if has_own.all():
        raise QuestionError(
            f"Every row has its own {option} in the column '{column}', so the {option} that you"
            " gave would change nothing; leave it out, or remove the column.",
            answers,
        )
    if not has_own.any():
        return []
    return [
        f"The column '{column}' gives the {option} for {has_own.sum():,} of {len(has_own):,} rows;"
        f" the {option} that you gave applies to the others."
    ]
