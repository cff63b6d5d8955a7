"""Sets the diversion that the model predicts beside the one that was driven."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.errors import InputError
from ...core.progress import Progress, silent
from ...models.base import Queries
from ...models.choice.model import Choice
from ...routes.routes import Routes
from ...storage.contents import Contents
from ..periods import read_period
from ..picking import road_geometries
from ..road_lists import road_mask
from ..routing import choice_model
from ..scenario.loading import load, probability
from .answers import Diversion, DiversionRoad
from .listing import counted_roads, numbered_closure
from .timeline import Timeline

NEAR_M = 600  #: The open roads within this distance of the closure are compared.
#: A road's use is taken to be as the model has it, and that weighs as much as this many trips.
_PRIOR_TRIPS = 10.0
_FEW_TRIPS = 50
#: The least r for each word.
_AGREEMENT = {0.7: "closely", 0.5: "fairly well", 0.3: "loosely", -1.0: "poorly"}


class Counts(NamedTuple):
    """The same trips on each road of the network."""

    trips: Routes
    diverted: float  #: How many would have used a closed road.
    expected: Floats  #: With all roads open.
    predicted: Floats  #: The change from `expected`, with the closure.
    seen: Ints

    @property
    def driven(self) -> Floats:
        return self.seen - self.expected


def diversion(
    contents: Contents,
    closure: int | None,
    closed_roads: Sequence[int],
    period_text: str | None,
    progress: Progress = silent,
) -> Diversion:
    network, timeline, model = contents.network, Timeline.of(contents), choice_model(contents)
    closed, period = road_mask(network, closed_roads), read_period(contents, period_text)
    if closure is not None and not closed.any() and period.is_all:
        found = numbered_closure(contents, closure, progress)
        closed = road_mask(network, [each.road for each in found.roads])
        period = read_period(contents, found.period)
    elif closure is not None or not closed.any() or period.is_all:
        raise InputError(
            "A diversion is that of one closure; give either the number of one that was found, or"
            " both the closed roads and the period."
        )
    counts = count_trips(model, timeline, closed, period.contains(timeline.times), progress)
    near = roads_near(contents, closed)
    predicted, driven = counts.predicted[near], counts.driven[near]
    counted = counted_roads(network, near, counts.expected[near], counts.seen[near])
    changes = zip(counted, predicted.round(1).tolist(), driven.round(1).tolist(), strict=True)
    r = correlation(predicted, driven)
    training_trips = int((counts.trips.table["split"] == "train").sum())
    return Diversion(
        period=period.description,
        r=r,
        trips_diverted=round(counts.diverted, 1),
        trips=len(counts.trips),
        training_trips=training_trips,
        roads=[DiversionRoad(**vars(road), predicted=a, driven=b) for road, a, b in changes],
        notes=[
            *_agreement(r, counts, near, network.length_m),
            *_still_used(counts, closed),
            _training(training_trips, len(counts.trips)),
        ],
    )


def count_trips(
    model: Choice, timeline: Timeline, closed: Bools, is_during: Bools, progress: Progress = silent
) -> Counts:
    """Load the trips by their own end roads. One that needs a closed road is left out."""
    roads, all_open = timeline.trips.roads, np.zeros_like(closed)
    trips = timeline.trips.take(
        np.flatnonzero(is_during & ~closed[roads.firsts] & ~closed[roads.lasts])
    )
    queries = Queries.of(trips)
    after = load(model, queries, np.ones(len(trips)), closed, progress)
    if not after.has_way.any():
        raise InputError(
            "No trip of that period has a way round the closed roads; choose a longer period, or"
            " fewer roads."
        )
    before = load(model, queries, after.has_way.astype(float), all_open, progress)
    diverted = (1 - probability(after.log_sum, before.log_sum))[after.has_way].sum()
    trips = trips.take(np.flatnonzero(after.has_way))

    # The model's error on a road at other times is no part of the diversion.
    others = timeline.trips.take(np.flatnonzero(~is_during))
    usual = load(model, Queries.of(others), np.ones(len(others)), all_open, progress).flow
    ratio = (_use(others, len(closed)) + _PRIOR_TRIPS) / (usual + _PRIOR_TRIPS)
    expected, predicted = ratio * before.flow, after.flow - before.flow
    return Counts(trips, float(diverted), expected, predicted, _use(trips, len(closed)))


def roads_near(contents: Contents, closed: Bools) -> Ints:
    """The open roads within `NEAR_M` of a closed one."""
    tree = road_geometries(contents)
    near = np.unique(tree.query(tree.geometries[closed], "dwithin", NEAR_M)[1])
    return near[~closed[near]]


def correlation(predicted: Floats, driven: Floats) -> float:
    """Pearson's r; NaN if either does not vary by as much as a hundredth of a trip."""
    if not len(predicted) or min(np.ptp(predicted), np.ptp(driven)) < 0.01:
        return np.nan
    return float(np.corrcoef(predicted, driven)[0, 1])


def _use(trips: Routes, roads: int) -> Ints:
    return np.bincount(trips.roads.values, minlength=roads)


def _agreement(r: float, counts: Counts, near: Ints, length_m: Floats) -> list[str]:
    if np.isnan(r):
        return [
            "The model sends none of that period's trips over these roads, so none is diverted."
        ]
    word = next(word for least, word in _AGREEMENT.items() if r >= least)
    gaining = near[counts.predicted[near] > 0]
    predicted_km, driven_km = (
        each[gaining] @ length_m[gaining] / 1000 for each in (counts.predicted, counts.driven)
    )
    notes = [
        f"The predicted and the driven diversion agree {word}: r = {r:.2f} on the open roads within"
        f" {NEAR_M} m, where 1 is a perfect match and 0 is none.",
        f"The roads that should gain {predicted_km:,.1f} vehicle-km"
        f" {'gained' if driven_km >= 0 else 'lost'} {abs(driven_km):,.1f}.",
    ]
    if counts.diverted < _FEW_TRIPS:
        notes.append(f"Only about {counts.diverted:.0f} trips were diverted, so chance lowers r.")
    return notes


def _still_used(counts: Counts, closed: Bools) -> list[str]:
    seen, expected = counts.seen[closed].sum(), counts.expected[closed].sum()
    if seen <= expected / 2:
        return []
    return [
        "The closed roads kept over half of their trips, so they were probably open; check the"
        " roads and the period."
    ]


def _training(training_trips: int, trips: int) -> str:
    if not training_trips:
        return "The model did not train on any trip of these hours."
    return (
        f"The model trained on {training_trips:,} of these hours' {trips:,} trips, so this is not"
        " a blind test."
    )
