"""Searches all roads and hours for closures."""

import heapq
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Ints
from ...core.kernels import map_chunks
from ...core.progress import Progress, silent
from ...models.choice.model import Choice
from ...models.choice.solving import LANE_MULTIPLE
from .chances import ChanceSolver
from .evidence import BAND_FLOORS, Prospects, Shortfall, shortfall, threshold, worst_shortfall
from .screening import rough_evidence
from .timeline import Timeline

#: The evidence for a road next to a closure, whose hours are then given: odds of 20 to 1.
_NEIGHBOUR_EVIDENCE = np.log(20)
#: A trip with this chance of using a closed road counts as diverted by the closure.
_DIVERTED_CHANCE = 0.1
SCREEN=.5
K=3000

class Avoided(NamedTuple):
    """Connected roads that the trips avoided in the same hours."""

    run: range
    roads: dict[int, Shortfall]  #: The first is the road by which the closure was found.


class _Search:
    def __init__(self, model: Choice, timeline: Timeline, progress: Progress) -> None:
        self._timeline, self._progress = timeline, progress
        self._solver = ChanceSolver(model, timeline, progress)
        self._threshold = threshold(timeline, K)
        self._prospects: dict[int, Prospects] = {}
        self._is_diverted = np.zeros(len(timeline.trips), bool)

    def run(self) -> list[Avoided]:
        queue = self._suspects()
        heapq.heapify(queue)
        closures = []
        while queue:
            rank, road = heapq.heappop(queue)
            worst = worst_shortfall(self._undiverted(self._prospects[road]))
            if worst.evidence < self._threshold:
                continue
            if _rank(worst) == rank:
                closures.append(self._grow(road, worst))
                self._set_aside(closures[-1])
            heapq.heappush(queue, (_rank(worst), road))
        return closures

    def _suspects(self) -> list[tuple[float, int]]:
        roads = np.flatnonzero(rough_evidence(self._timeline) > 7)
        roads = roads[np.argsort(self._solver.row_of_road[roads])]

        def test(start: int, stop: int) -> list[tuple[float, int]]:
            suspects, block = [], roads[start:stop]
            for road, prospects in zip(block.tolist(), self._solver.prospects(block), strict=True):
                worst = worst_shortfall(prospects)
                if worst.evidence >= self._threshold:
                    self._prospects[road] = prospects
                    suspects.append((_rank(worst), road))
            return suspects

        blocks = map_chunks(
            test, len(roads), LANE_MULTIPLE, stage="Testing the roads", progress=self._progress
        )
        return [each for block in blocks for each in block]

    def _undiverted(self, prospects: Prospects) -> Prospects:
        return prospects.take(~self._is_diverted[prospects.trips])

    def _grow(self, seed: int, worst: Shortfall) -> Avoided:
        roads, tested, added = {seed: worst}, {seed}, [seed]
        while added:
            nearby = [road for road in self._touching(added).tolist() if road not in tested]
            tested.update(nearby)
            added = []
            for road, prospects in zip(nearby, self._solver.prospects(np.array(nearby, int))):
                found = shortfall(self._undiverted(prospects), worst.run)
                if found.evidence >= _NEIGHBOUR_EVIDENCE:
                    roads[road] = found
                    self._prospects.setdefault(road, prospects)
                    added.append(road)
        return Avoided(worst.run, roads)

    def _touching(self, roads: list[int]) -> Ints:
        network = self._timeline.network
        junctions = np.concatenate([network.tail[roads], network.head[roads]])
        return np.flatnonzero(np.isin(network.tail, junctions) | np.isin(network.head, junctions))

    def _set_aside(self, closure: Avoided) -> None:
        run = closure.run
        for road in closure.roads:
            prospects = self._prospects[road]
            during = prospects.during(run)
            self._is_diverted[during.trips[BAND_FLOORS[during.band] >= _DIVERTED_CHANCE]] = True
            is_outside = (prospects.trips < run.start) | (prospects.trips >= run.stop)
            self._prospects[road] = prospects.take(is_outside)


def _rank(found: Shortfall) -> float:
    return found.seen * 2.5 - min(found.modelled, found.expected)
