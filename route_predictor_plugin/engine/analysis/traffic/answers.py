"""What the observed trips show. No figure here comes from a model."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ...core.answers import Line, Place, WithLayer

if TYPE_CHECKING:
    from ..periods import PeriodTrips


@dataclass(frozen=True)
class RankedRoad:
    name: str  #: Such as "High Street, northbound".
    road: int
    trips: int
    speed_kmh: float | None  #: None if too few passages are timed.
    line: Line


@dataclass(frozen=True)
class Traffic(WithLayer):
    """The trips and speed on each road in a period, and perhaps their change from another."""

    trips: int
    roads: int  #: Those that either period's trips use. `layer` has a row for each.
    period: "PeriodTrips"
    compared: "PeriodTrips | None"
    #: The GPS is far denser on some of the two periods' dates, so the change per hour misleads.
    is_uneven: bool
    largest: dict[str, float]  #: The largest absolute value of each figure in the layer.
    busiest: list[RankedRoad]  #: In the period, with one road for each street.
    slowest: list[RankedRoad]
    notes: list[str]


@dataclass(frozen=True)
class Direction:
    """One direction of a street, or one side of a dual carriageway."""

    towards: str  #: A point of the compass.
    road: int
    id: str
    trips: int
    is_chosen: bool
    line: Line


@dataclass(frozen=True)
class TreeRoad:
    """A road, and how many of the chosen road's trips use it too."""

    road: int
    id: str
    trips: int
    share: float
    before: int  #: The trips that use it before they first reach the chosen road.
    after: int  #: And those that use it from then on.
    line: Line


@dataclass(frozen=True)
class TripEnds:
    """The trips that start, or that end, in one square of a grid."""

    end: str  #: "origin" or "destination".
    where: str  #: Such as "High Street, 1.2 km north".
    trips: int
    share: float
    place: Place  #: Their mean.


@dataclass(frozen=True)
class Hour:
    hour: int  #: Of the trips' departure, from 0 to 23.
    trips: int
    speed_kmh: float | None
    timed: int  #: The passages behind the speed.


@dataclass(frozen=True)
class RoadTrips:
    """The observed trips that used a road."""

    name: str  #: Such as "High Street, northbound".
    period: str
    trips: int
    speed_kmh: float | None
    timed: int
    directions: list[Direction]
    tree: list[TreeRoad]
    ends: list[TripEnds]  #: The largest first.
    hours: list[Hour]  #: Empty if the trips have no times.
    notes: list[str]


@dataclass(frozen=True)
class Arm:
    """A street that meets a junction, with both of its directions or carriageways."""

    name: str  #: Such as "North", or "High Street (north)".
    bearing_deg: float  #: Away from the junction, clockwise from north.
    roads_in: list[int]
    roads_out: list[int]
    ids: list[str]


@dataclass(frozen=True)
class Movement:
    from_arm: str
    to_arm: str
    turn: str  #: "left", "straight on", "right" or "U-turn".
    trips: int
    share: float  #: Of all the movements from that arm.
    line: Line  #: An arrow of a diagram, and not the roads that were driven.


@dataclass(frozen=True)
class JunctionTurns:
    """The observed turning movements at a junction."""

    name: str
    period: str
    trips: int  #: Those that pass through. One that comes twice can make two movements.
    place: Place
    arms: list[Arm]  #: Clockwise from north.
    movements: list[Movement]  #: Only those that some trip made.
    outline: Line  #: Around all that was taken as the junction.
    notes: list[str]
