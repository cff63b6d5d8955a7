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
from ..scenario.loading import load, log_sums, probability
from .answers import Diversion, DiversionRoad
from .listing import counted_roads, numbered_closure
from .timeline import Timeline

NEAR_M = 600  #: The open roads within this distance of the closure are compared.
#: Trips that were less likely to use a closed road are left out: they would add little but noise.
_LEAST_CHANCE = 0.05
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
    trips = timeline.trips.take(np.flatnonzero(period.contains(timeline.times)))
    counts = count_trips(model, trips, closed, progress=progress)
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
    model: Choice,
    trips: Routes,
    closed: Bools,
    least_chance: float = _LEAST_CHANCE,
    progress: Progress = silent,
) -> Counts:
    """Load the trips by their own end roads. One that needs a closed road is left out.

    The trips are chosen by their ends alone, so the choice does not favour the model.
    """
    queries, all_open = Queries.of(trips), np.zeros_like(closed)
    around, every_way = (log_sums(model, queries, each, progress) for each in (closed, all_open))
    chance = np.maximum(1 - probability(around, every_way), 0)
    rows = np.flatnonzero(np.isfinite(around) & (chance >= least_chance))
    if not len(rows):
        raise InputError(
            "No trip of that period was likely to use those roads and had a way round them; choose"
            " a longer period, or other roads."
        )
    after, before = (
        load(model, queries.take(rows), np.ones(len(rows)), each, progress).flow
        for each in (closed, all_open)
    )
    chosen = trips.take(rows)
    seen = np.bincount(chosen.roads.values, minlength=len(closed))
    return Counts(chosen, float(chance[rows].sum()), before, after - before, seen)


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


def _agreement(r: float, counts: Counts, near: Ints, length_m: Floats) -> list[str]:
    if np.isnan(r):
        return [f"The open roads within {NEAR_M} m show no change to compare."]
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
    compared = (
        f"This compares the {trips:,} trips that had even a small chance of using any of the closed"
        " roads. The model trained on"
    )
    if training_trips:
        return f"{compared} {training_trips:,} of them, so it is not a blind test."
    return f"{compared} none of them."
