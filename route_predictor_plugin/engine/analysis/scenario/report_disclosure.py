"""Decides which figures a public report may show, so that none reveals a trip or a driver.

A trip adds at most 1 to a road's flow, so a change of `FEWEST_TRIPS` or more is never that of one
trip. But it may be that of one driver, who goes the same way every day. So on a quiet road, which
few drivers were seen on, the change must be larger by as much as their habits could explain: all
their trips there, or the most that any quiet road loses, as those trips go somewhere.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.answers import Line, Place
from ...core.arrays import Floats
from ...storage.contents import Contents
from .answers import Option, ScenarioResult, StreetChange

FEWEST_TRIPS = 5
FEWEST_DRIVERS = 3
_ROUNDING = 1e-3  #: Of a trip. Sums over routes are not exact.


class Section(NamedTuple):
    """A street between two junctions, with the change in both directions together.

    It is rounded to `FEWEST_TRIPS`, or a line's width would give back a withheld figure.
    """

    line: tuple[Place, ...]
    change: float


class Disclosure:
    def __init__(self, contents: Contents, result: ScenarioResult) -> None:
        self._trip = result.counts.factor if result.counts else 1.0
        self.least = FEWEST_TRIPS * self._trip  #: The smallest figure shown, in the result's unit.
        self.has_few_drivers = 0 < result.demand.drivers < FEWEST_DRIVERS
        self._trips_if_quiet: Floats | None = None
        if result.demand.drivers:
            self._trips_if_quiet = _trips_if_quiet(contents)

    def is_none(self, trips: float) -> bool:
        return abs(trips) < _ROUNDING * self._trip

    def is_too_few(self, trips: float) -> bool:
        return not self.is_none(trips) and abs(trips) < self.least - _ROUNDING * self._trip

    def hides_detours(self, option: Option) -> bool:
        """Whether an option's kilometres and minutes would be those of a few trips or drivers."""
        return self.has_few_drivers or self.is_too_few(option.trips_affected)

    def sections(self, option: Option) -> list[Section]:
        """The changes that may be drawn, the largest last."""
        if self.hides_detours(option):
            return []
        change: dict[tuple[Place, ...], float] = {}
        habit: dict[tuple[Place, ...], float] = {}
        for road, explained in zip(option.changed_roads, self._by_habit(option), strict=True):
            line = _either_way(road.line)
            change[line] = change.get(line, 0.0) + road.change
            habit[line] = habit.get(line, 0.0) + explained
        shown = [
            Section(line, self.least * round(amount / self.least))
            for line, amount in change.items()
            if abs(amount) - habit[line] >= self.least - _ROUNDING * self._trip
        ]
        return sorted(shown, key=lambda section: abs(section.change))

    def _by_habit(self, option: Option) -> Floats:
        """How much of each changed road's change could be due to one or two drivers."""
        roads = option.changed_roads
        if self._trips_if_quiet is None or not roads:
            return np.zeros(len(roads))
        # The roads that an option adds follow the study's, and have had no trips.
        number = np.minimum([road.road for road in roads], len(self._trips_if_quiet))
        trips = self._trip * np.append(self._trips_if_quiet, 0.0)[number]
        is_quiet = ~np.isnan(trips)
        lost = np.minimum(trips, [-road.change for road in roads])[is_quiet].max(initial=0)
        return np.where(is_quiet, np.maximum(trips, lost), 0.0)

    def streets(
        self, streets: list[StreetChange], sections: list[Section]
    ) -> list[tuple[StreetChange, list[Section]]]:
        """The streets that may be listed, each with those of the drawn sections that it has."""
        drawn = {section.line: section for section in sections}
        found = [
            (street, [drawn[line] for line in map(_either_way, street.lines) if line in drawn])
            for street in streets
            if not self.is_too_few(street.change)
        ]
        return [(street, own) for street, own in found if own]


def _either_way(line: Line) -> tuple[Place, ...]:
    """The same key for both directions of a street."""
    places = tuple((x, y) for x, y in line)
    return min(places, places[::-1])


def _trips_if_quiet(contents: Contents) -> Floats:
    """Each road's recorded trips, or NaN where `FEWEST_DRIVERS` or more drove it."""
    routes, roads = contents.matched.roads, contents.network.roads
    driver, drivers = pd.factorize(contents.matched.table["driver"])
    road_and_driver = pd.unique(
        routes.values.astype(np.int64) * len(drivers) + driver[routes.owners]
    )
    drivers_seen = np.bincount(road_and_driver // len(drivers), minlength=roads)
    return np.where(
        drivers_seen < FEWEST_DRIVERS, np.bincount(routes.values, minlength=roads), np.nan
    )
