"""What the search for closures answers, and the test of a diversion."""

from dataclasses import dataclass
from typing import Any

from ...core.answers import Line


@dataclass(frozen=True)
class CountedRoad:
    """One direction of a street, and the trips that drove through it in a closure's hours."""

    road: int
    id: str
    name: str
    road_class: str
    line: Line
    expected: float  #: How many of those hours' trips would have used it, with all roads open.
    seen: int


@dataclass(frozen=True)
class FoundClosure:
    closure: int  #: Its number in the study, from 1, in order of `start`.
    start: str  #: On the city's clock, in ISO 8601.
    end: str
    period: str  #: The same hours, as the option `period` takes them.
    streets: str  #: Their names, or else the class of the road with the most trips expected.
    length_m: float  #: A street counts once, whatever its directions.
    expected: float  #: On the road with the most trips expected.
    seen: int  #: On that road.
    evidence: float  #: The natural logarithm of the odds of closed to open.
    roads: list[CountedRoad]
    changes: list[dict[str, Any]]  #: GeoJSON features that close these roads in a scenario.


@dataclass(frozen=True)
class FoundClosures:
    count: int
    closures: list[FoundClosure]
    notes: list[str]  #: What was found, and what these trips are too few to show.


@dataclass(frozen=True)
class DiversionRoad(CountedRoad):
    predicted: float  #: The change in trips that the model predicts.
    driven: float  #: The change that was driven: `seen` − `expected`.


@dataclass(frozen=True)
class Diversion:
    period: str
    #: The correlation of `predicted` with `driven`. NaN if either is the same on every road.
    r: float
    trips_diverted: float  #: The trips that would have used a closed road, by the model.
    trips: int  #: Those that might have used one. Only they are counted on the roads.
    training_trips: int  #: How many of `trips` the model learned from.
    roads: list[DiversionRoad]  #: The open roads near the closure.
    notes: list[str]
