"""What a study answers. Places are (longitude, latitude), and scores run from 0 to 1."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, TypeAlias

import pandas as pd

from .findings import Finding

Place: TypeAlias = tuple[float, float]
Line: TypeAlias = list[Place]


@dataclass(frozen=True)
class Summary:
    """What a study holds."""

    folder: str
    version: str  #: Changes whenever the routes do.
    network: str  #: Changes whenever the roads do. Road numbers stay valid until then.
    roads: int
    extent: tuple[float, float, float, float]  #: West, south, east, north.
    routes: dict[str, int]  #: The usable routes in "train", "validation" and "test".
    drivers: list[str]
    road_classes: list[str]  #: The commonest first. Empty if the roads have none.
    has_times: bool
    is_anonymised: bool  #: The ends of the trips were cut off, by the setting `anonymise_m`.
    models: list[str]  #: The models that can answer now.
    skipped: list[str]  #: A sentence for each model that the last training had too few trips for.
    training_notes: list[str]  #: Sentences on what the trained models' data lacked, such as times.
    layers: list[str]  #: The layers that can be exported now.
    test_trips: list[str]  #: The test trips that are scored, for `Study.predict_trip`.
    findings: list[Finding]  #: What was read, used and dropped, with what needs attention first.
    report: list[str]  #: The same, as lines of text.
    counts: dict[str, Any]  #: The figures behind the report.


@dataclass(frozen=True)
class Stretch:
    """A piece of a route, and the number of training trips on its least-driven road."""

    line: Line
    trips: int


@dataclass(frozen=True)
class RouteBefore:
    """A model's route between the same places without a scenario's changes."""

    line: Line
    roads: list[int]
    length_m: float
    travel_time_s: float | None


@dataclass(frozen=True)
class PredictedRoute:
    """One model's route. A figure is None where the model or the study cannot give it."""

    model: str  #: The name by which to ask for the model.
    title: str  #: The name to show.
    line: Line
    roads: list[int]
    length_m: float
    probability: float | None
    probability_means: str  #: A sentence, since each model defines its probability differently.
    travel_time_s: float | None
    travel_time_range_s: tuple[float, float] | None  #: Holds 80% of trips.
    #: Precision and recall are by length, against `Prediction.reference`. If that has the kind
    #: "expected", they equal the expected values below.
    precision: float
    recall: float
    expected_precision: float  #: The estimate for an unseen real trip between these places.
    expected_recall: float
    evidence: list[Stretch]  #: The route, in stretches with similar numbers of training trips.
    before: RouteBefore | None = None  #: None with no scenario, or if no way led there before.


@dataclass(frozen=True)
class Reference:
    """What precision and recall were measured against.

    "trip" is one held-out trip; "nearby", the held-out trips that pass both markers; "line", the
    user's own line. "expected" means that there is no real route, or too few nearby trips, so the
    expected scores are reported. `lines` then still has those few trips.
    """

    kind: Literal["trip", "nearby", "line", "expected"]
    description: str
    lines: list[Line] = field(default_factory=list)
    trips: int = 0
    radius_m: float | None = None
    #: Each model's precision and recall against the `trips`, even if the kind is "expected".
    scores: dict[str, tuple[float, float]] = field(default_factory=dict)


@dataclass(frozen=True)
class RoadUse:
    """The probability that a trip uses a road, and how much the scenario changed it."""

    road: int
    line: Line
    probability: float
    change: float


@dataclass(frozen=True)
class Alternative:
    """One of the main distinct routes, with the share of trips whose route is most like it."""

    line: Line
    length_m: float
    travel_time_s: float | None
    share: float


@dataclass(frozen=True)
class Prediction:
    """Each model's route between two places."""

    origin: Place  #: Snapped to the nearest open road, as is the destination.
    destination: Place
    #: On the city's clock: "08:30" for a working day, "weekend 08:30", or a date in ISO 8601.
    at: str | None
    driver: str | None
    routes: list[PredictedRoute]
    reference: Reference
    notes: list[str]  #: What was closed, moved or assumed, in sentences to show with the routes.
    #: This and `alternatives` are empty unless the prediction was made with `spread`.
    road_use: list[RoadUse] = field(default_factory=list)
    alternatives: list[Alternative] = field(default_factory=list)
    via: list[Place] = field(default_factory=list)  #: The stops, snapped as the ends are.
    #: The recommended model: the best on the validation trips, or else route choice.
    best: str = ""
    #: The models that have no route as they cannot follow the scenario, each with the reason.
    cannot_follow: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Start:
    """A first click, snapped to the road, and where held-out trips go from there."""

    place: Place
    onward: list[Line]


@dataclass(frozen=True)
class Roads:
    """Roads picked on the map, to close or to trace."""

    roads: list[int]
    lines: list[Line]  #: One for each road, in its driving direction.
    description: str  #: What was picked, and which features picked nothing.
    missed: list[int]  #: The features that picked nothing, numbered from 1.


@dataclass(frozen=True)
class WithLayer:
    """An answer with a large layer, which is made only when it is asked for."""

    #: Builds `layer`, which is slow and often not needed.
    _make_frame: Callable[[], pd.DataFrame] = field(repr=False, compare=False, kw_only=True)

    @property
    def layer(self) -> pd.DataFrame:
        """A GeoDataFrame in WGS 84."""
        return self._frame

    @cached_property
    def _frame(self) -> pd.DataFrame:
        """Cached under a private name, because `to_json` writes every public attribute."""
        return self._make_frame()


@dataclass(frozen=True)
class PairsResult(WithLayer):
    """The answer for a table of origins and destinations. routed + unrouted = total.

    Its `layer` has one row per route, or per road for flows.
    """

    unrouted_pairs: list[dict[str, Any]]  #: Each has `row` (from 1), `count` and `reason`.
    total: float  #: In trips, as are the next four.
    routed: float
    unrouted: float
    moved: float  #: Routed, after an end moved from a closed road to the nearest open one.
    cut_off: float  #: Unrouted because of the closures, and left out of `change` too.
    #: The vehicle-km that the closures add: the sum of `change` × length. Only for flows.
    extra_km: float | None
    notes: list[str]  #: What was closed, moved or assumed, in sentences to show with the layer.
    findings: list[Finding]  #: What was made of the table and the zones.


@dataclass(frozen=True)
class Difference:
    """A model's mean F1 minus the best model's, on the same trips from two places."""

    f1: float
    interval: tuple[float, float]
    is_tie: bool  #: The interval includes 0. False when there are too few trips for a verdict.
    #: How the model compares with the best one.
    result: Literal["better", "worse", "tie", "too few trips"]


@dataclass(frozen=True)
class ModelScores:
    """Means over the test trips, by length and with the end roads, unless named otherwise.

    A model is given each trip's first and last directed road, as in the papers, unless a figure
    is "from two places": then it is asked as by a click, mid-road and in either direction.
    """

    title: str
    precision: float
    recall: float
    f1: float
    intervals: dict[str, tuple[float, float]]  #: 95%, for precision, recall and f1.
    from_places: dict[str, float]  #: precision, recall and f1, from two places.
    from_places_intervals: dict[str, tuple[float, float]]
    by_count: dict[str, float]  #: precision, recall and f1.
    without_ends: dict[str, float]  #: precision, recall and f1.
    validation_f1: float | None  #: From two places.
    arrived: float  #: The share of routes that reach the destination.
    distance_left_m: float  #: From the end of a route to its destination.
    against_best: Difference | None
    groups: dict[str, list[float | None]]  #: F1 from two places in each of `Scorecard.groups`.
    training_s: float
    device: str
    curve: list[dict[str, float]]  #: Each has `step`, and the loss on `train` and `validation`.
    notes: list[str]  #: Sentences on what the training data lacked, such as times or drivers.
    #: Route choice's costs. Each has `group`, `label`, `value`, `unit` and `typical` (or None).
    learned: list[dict[str, Any]]


@dataclass(frozen=True)
class Scorecard:
    """Every model's scores on the test trips."""

    models: dict[str, ModelScores]
    best: str  #: The model with the highest F1 on the validation trips, from two places.
    verdict: str
    test_trips: int
    #: For "length", "popularity" and "novelty": each group's label, and its number of trips.
    groups: dict[str, dict[str, int]]
    #: For each share from "0.2" to "1.0": the fraction of repeated origin–destination pairs whose
    #: commonest route takes at most that share of their trips. Empty if no pair repeats.
    majority_route: dict[str, float]
    #: BR²'s histogram: `hours` from −12 to 12, `observed` and `fitted`. Empty without times.
    time_differences: dict[str, list[float]]
    #: Route choice's `f1` on the validation trips, from two places, by its training `trips`.
    learning_curve: list[dict[str, float]]
    skipped: list[str]  #: As in `Summary`.


@dataclass(frozen=True)
class Exported:
    notes: list[str]  #: What a reader of the layer should know. Most layers have none.
