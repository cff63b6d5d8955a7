"""Searches all roads and hours for closures."""

from typing import NamedTuple

import numpy as np
from scipy.special import pdtrc

from ...core.arrays import Floats, Ints
from ...core.kernels import map_chunks
from ...core.progress import Progress, silent
from ...models.choice.lanes import LANES
from ...models.choice.model import Choice
from .chances import ChanceSolver
from .evidence import BAND_FLOORS, Prospects, Shortfall, shortfall, threshold, worst_shortfall
from .screening import roads_to_test
from .timeline import Timeline

#: The significance level for the roads next to a closure, whose hours are then given.
_NEIGHBOUR_LEVEL = 0.05
#: A trip with this chance of using a closed road counts as diverted by the closure.
_DIVERTED_CHANCE = 0.1
#: A closure accounts for other roads' loss of its trips within this distance. Farther away, the
#: same trips may have met a second closure.
_REACH_M = 3000.0
_SHORTEST = np.timedelta64(1, "h")  #: A shorter blockage is taken for a jam.


class Avoided(NamedTuple):
    """Connected roads that a run of trips avoided."""

    run: range
    evidence: float  #: On the first road, by which the closure was found.
    roads: Ints
    expected: Floats
    seen: Ints


class _Closure(NamedTuple):
    run: range
    evidence: float
    roads: dict[int, Prospects]
    diverted: Ints  #: The trips that might well have used one of the roads.


def search(model: Choice, timeline: Timeline, progress: Progress = silent) -> list[Avoided]:
    """The closures, in order of their start."""
    closures = _Search(model, timeline, progress).run()
    lasting = (each for each in closures if np.ptp(timeline.span(each.run)) >= _SHORTEST)
    return sorted(lasting, key=lambda each: each.run.start)


class _Search:
    """Takes one closure at a time, and sets aside the trips that it diverted.

    Left in, those trips would make other roads look closed too: the roads that lead to the
    closure, in its hours, and the roads of the diversion, in all other hours.
    """

    def __init__(self, model: Choice, timeline: Timeline, progress: Progress) -> None:
        self._timeline, self._progress = timeline, progress
        self._solver = ChanceSolver(model, timeline, progress)
        self._xy = timeline.network.shapes.firsts
        self._closures: list[_Closure] = []

    def run(self) -> list[Avoided]:
        """Each round's closures lower the threshold for the next round."""
        prospects = self._suspects()
        worst = {road: worst_shortfall(each) for road, each in prospects.items()}
        while True:
            needed = threshold(self._timeline, len(self._closures) + 1)
            passing = [road for road, each in worst.items() if each.evidence >= needed]
            if not passing:
                return [self._counted(each) for each in self._closures]
            for road in sorted(passing, key=lambda road: -worst[road].priority):
                remaining = self._remaining(road, prospects[road])
                worst[road] = worst_shortfall(remaining)
                if worst[road].evidence < needed:
                    continue
                if self._is_one_driver(remaining.during(worst[road].run)):
                    del worst[road]
                else:
                    self._closures.append(self._closure(road, prospects[road], worst[road]))

    def _suspects(self) -> dict[int, Prospects]:
        """The roads that could pass the threshold, however many closures are found."""
        self._progress("Screening the roads", 0.0)
        roads = roads_to_test(self._timeline)
        roads = roads[np.argsort(self._solver.row_of_road[roads])]
        least = threshold(self._timeline, max(len(roads), 1))

        def test(start: int, stop: int) -> list[tuple[int, Prospects]]:
            block = roads[start:stop]
            pairs = zip(block.tolist(), self._solver.prospects(block), strict=True)
            return [pair for pair in pairs if worst_shortfall(pair[1]).evidence >= least]

        stage = "Testing the roads"
        blocks = map_chunks(test, len(roads), LANES, stage=stage, progress=self._progress)
        return dict(pair for block in blocks for pair in block)

    def _remaining(self, road: int, prospects: Prospects) -> Prospects:
        """Without the trips that the closures found so far explain."""
        is_kept = np.ones(len(prospects.trips), bool)
        for closure in self._closures:
            rows = prospects.rows_during(closure.run)
            if road in closure.roads:
                is_kept[rows] = False
            elif (is_diverted := np.isin(prospects.trips[rows], closure.diverted)).any():
                is_near = (
                    np.hypot(*(self._xy[list(closure.roads)] - self._xy[road]).T).min() < _REACH_M
                )
                is_on_diversion = (
                    prospects.is_user[rows][is_diverted].mean() > prospects.is_user.mean()
                )
                if is_near or is_on_diversion:
                    is_kept[rows] &= ~is_diverted
        return prospects.take(is_kept)

    def _is_one_driver(self, prospects: Prospects) -> bool:
        """Whether one driver made most of these trips. That is a change of habit, no closure."""
        drivers = self._timeline.trips.table["driver"].to_numpy()[prospects.trips]
        names, driver = np.unique(drivers, return_inverse=True)
        chances = np.bincount(driver, BAND_FLOORS[prospects.band])
        return bool(chances[names != ""].max(initial=0) > chances.sum() / 2)

    def _closure(self, first: int, prospects: Prospects, found: Shortfall) -> _Closure:
        roads = self._grow(first, prospects, found)
        during = (each.during(found.run) for each in roads.values())
        diverted = [each.trips[BAND_FLOORS[each.band] >= _DIVERTED_CHANCE] for each in during]
        return _Closure(found.run, found.evidence, roads, np.unique(np.hstack(diverted)))

    def _counted(self, closure: _Closure) -> Avoided:
        """A road's other closures are no part of its usual use."""
        run, expected, seen = closure.run, [], []
        for road, prospects in closure.roads.items():
            is_kept = np.ones(len(prospects.trips), bool)
            for other in self._closures:
                if road in other.roads:
                    is_kept[prospects.rows_during(other.run)] = False
            is_kept[prospects.rows_during(run)] = True
            expected.append(shortfall(prospects.take(is_kept), run).expected)
            seen.append(self._timeline.users(road, run))
        roads = np.array(list(closure.roads))
        return Avoided(run, closure.evidence, roads, np.array(expected), np.array(seen))

    def _grow(self, first: int, prospects: Prospects, found: Shortfall) -> dict[int, Prospects]:
        """Spread from the first road, junction by junction, over the roads that were as empty.

        The other direction of a closed road needs no evidence, if no trip used it.
        """
        network, run = self._timeline.network, found.run
        kept_share = (self._timeline.users(first, run) + 1) / found.expected

        def is_closed(road: int, prospects: Prospects) -> bool:
            seen = self._timeline.users(road, run)
            if seen == 0 and network.opposite[road] in closed:
                return True
            other = shortfall(self._remaining(road, prospects), run)
            if other.evidence < -np.log(_NEIGHBOUR_LEVEL):
                return False
            # The Poisson probability of so many trips, on a road that kept the first one's share.
            return seen == 0 or pdtrc(seen - 1, kept_share * other.expected) > _NEIGHBOUR_LEVEL

        closed, added, nearby = {first: prospects}, [first], {first: prospects}
        while added:
            junctions = np.concatenate([network.tail[added], network.head[added]])
            touching = np.isin(network.tail, junctions) | np.isin(network.head, junctions)
            roads = np.setdiff1d(np.flatnonzero(touching), list(closed))
            new = np.setdiff1d(roads, list(nearby))
            nearby.update(zip(new.tolist(), self._solver.prospects(new), strict=True))
            added = [road for road in roads.tolist() if is_closed(road, nearby[road])]
            closed.update((road, nearby[road]) for road in added)
        return closed
