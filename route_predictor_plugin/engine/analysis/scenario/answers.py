"""What `Study.scenario` answers. Trips and flows are in the unit that `DemandSummary` names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ...core.answers import Line, WithLayer
from ...core.findings import Finding
from ..changes.caught import CaughtChange
from .counts import CountFit


@dataclass(frozen=True)
class DemandSummary:
    """The trips that every option is tried on."""

    description: str  #: A sentence with the source, the number, the period and the dates.
    unit: str  #: Of every count and flow, such as "recorded trips over 24 days". It fits a legend.
    trips: float  #: Those that have a route on today's network.
    period: str  #: Empty for a table of pairs.
    first_date: str | None  #: Such as "2008-05-17". None unless they are the study's timed trips.
    last_date: str | None
    days: int | None  #: The dates on which at least one of the trips set out.
    is_recorded: bool  #: They are the study's own trips.
    drivers: int  #: Of the study's own trips; 0 if unknown.


@dataclass(frozen=True)
class ClassChange:
    """The traffic on all roads of one class."""

    name: str
    before_km: float  #: In vehicle-km.
    after_km: float
    extra_km: float
    extra_minutes: float | None  #: In vehicle-minutes. None if the study has no travel times.


@dataclass(frozen=True)
class StreetChange:
    """The flow on a street, both directions together, at the section where it changes most."""

    name: str  #: A street with no name gets a label from its class, its course and a road's id.
    road_class: str
    before: float
    after: float
    change: float
    percent: float | None  #: `change` as a percentage of `before`. None if it had no traffic.
    length_m: float  #: Of the stretch along which the flow changes that way.
    extent: tuple[float, float, float, float]  #: Of that stretch: west, south, east, north.
    lines: list[Line]  #: Its roads.


@dataclass(frozen=True)
class RoadChange:
    """The flow on one directed road."""

    road: int  #: The study's number for it. The roads that an option adds follow the study's.
    id: str
    name: str
    road_class: str
    before: float
    after: float
    change: float
    line: Line


@dataclass(frozen=True)
class Option:
    """What one layer of changes does. The same trips count before and after."""

    name: str
    changes: list[CaughtChange]  #: What each of its features caught, but for the empty ones.
    description: str  #: The changes in plain words, with no ids.
    restricts: bool  #: It closes, bans or slows something. If not, every route of today is left.
    #: The expected number of trips that change route, meet a changed speed, or have an end moved.
    trips_affected: float
    trips_cut_off: float  #: They have no route left, and count in no other figure.
    trips_moved: float  #: The affected trips with an end moved off a closed road.
    moved_km: float  #: How far those ends moved in all, in straight lines. It is not in `extra_km`.
    extra_km: float  #: In vehicle-km.
    extra_minutes: float | None  #: In vehicle-minutes. None if the study has no travel times.
    extra_km_per_trip: float | None  #: For each affected trip. None if there is none.
    extra_minutes_per_trip: float | None
    classes: list[ClassChange]  #: The classes with any traffic, the largest gain first.
    gains: list[StreetChange]  #: The streets that gain most, the largest gain first.
    losses: list[StreetChange]  #: The streets that lose most, the largest loss first.
    notes: list[str]  #: What was assumed for this option alone.
    #: The notes that have a figure about some trips, and the number of those trips.
    _trips_in_note: dict[str, float] = field(repr=False, compare=False)
    _list_roads: Callable[[], list[RoadChange]] = field(repr=False, compare=False)

    @property
    def changed_roads(self) -> list[RoadChange]:
        """The roads whose change would show on a map, the largest last."""
        return self._list_roads()

    def trips_behind(self, note: str) -> float:
        """The trips whose figure one of the `notes` gives; 0 if it gives none."""
        return self._trips_in_note.get(note, 0.0)


@dataclass(frozen=True)
class ScenarioResult(WithLayer):
    """One or more options, on the same demand. The four figures are those of the first.

    `layer` has a row for each option and each road with any traffic.
    """

    trips_affected: float
    trips_cut_off: float
    extra_km: float
    extra_minutes: float | None
    options: list[Option]
    demand: DemandSummary
    largest_change: float  #: On any road in any option, as a positive number: the maps' scale.
    counts: CountFit | None  #: The fit to the traffic counts, or None without counts.
    #: The rows of a table that have no route today, or that the first option cuts off.
    unrouted_pairs: list[dict[str, Any]]
    notes: list[str]  #: What was assumed for all options.
    findings: list[Finding]  #: What was made of the pairs, the zones and the counts.
