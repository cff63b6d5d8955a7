"""The held-out trips that a click can be scored against."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints, Ragged, grouped, offsets_of, spans
from ..roads.snapping import Candidates
from ..storage.contents import Contents
from .picking import road_index

RADII_M = (50.0, 100.0, 150.0)  #: The first that finds a trip is used.
_NEARBY_ROADS = 200


class Stretches(NamedTuple):
    roads: Ragged
    start_m: Floats
    end_m: Floats

    def first(self, most: int) -> "Stretches":
        rows = np.arange(min(most, self.roads.rows))
        return Stretches(self.roads.take(rows), self.start_m[rows], self.end_m[rows])


class _Passes(NamedTuple):
    """Where held-out routes come near a place."""

    position: Ints
    along_m: Floats
    distance_m: Floats


class HeldOut:
    """The validation and test journeys, indexed by road. No training trip is among them."""

    def __init__(self, contents: Contents) -> None:
        sides = [contents.side("test"), contents.side("validation")]
        self._index = road_index(contents)
        self._routes = Ragged.concatenate([side.roads for side in sides])
        self._end_m = np.concatenate([side.table["end_m"] for side in sides])
        self._owners = self._routes.owners
        self._by_road = grouped(self._routes.values, contents.network.roads)

    @staticmethod
    def of(contents: Contents) -> "HeldOut":
        return contents.once("held out", lambda: HeldOut(contents))

    def onward(self, xy: Floats) -> Stretches:
        """The rest of each trip that passes a place."""
        start = self._nearest_passes(self._passes(xy, RADII_M[0]))
        route = self._owners[start.position]
        end = _Passes(self._routes.offsets[route + 1] - 1, self._end_m[route], start.distance_m)
        return self._cut(start, end)

    def between(self, origin_xy: Floats, destination_xy: Floats) -> tuple[Stretches, float]:
        """The trips that pass one place and later the other, cut to there; and the radius."""
        for radius_m in RADII_M:
            start = self._nearest_passes(self._passes(origin_xy, radius_m))
            end = self._passes(destination_xy, radius_m)
            started = np.full(self._routes.rows, len(self._owners))
            started[self._owners[start.position]] = start.position
            is_later = end.position >= started[self._owners[end.position]]
            end = self._nearest_passes(_Passes(*(each[is_later] for each in end)))
            arrives = np.isin(self._owners[start.position], self._owners[end.position])
            found = self._cut(_Passes(*(each[arrives] for each in start)), end)
            if found.roads.rows:
                break
        return found, radius_m

    def _passes(self, xy: Floats, radius_m: float) -> _Passes:
        near = self._index.nearest(xy, radius_m, _NEARBY_ROADS)
        near = Candidates(*(each[near.road >= 0] for each in near))
        uses = self._by_road.take(near.road)
        return _Passes(uses.values, near.along_m[uses.owners], near.distance_m[uses.owners])

    def _nearest_passes(self, passes: _Passes) -> _Passes:
        """One for each route, in the routes' order. Passes come nearest first."""
        _, nearest = np.unique(self._owners[passes.position], return_index=True)
        return _Passes(*(each[nearest] for each in passes))

    def _cut(self, start: _Passes, end: _Passes) -> Stretches:
        goes_on = (end.position > start.position) | (end.along_m > start.along_m)
        counts = (end.position - start.position + 1)[goes_on]
        roads = Ragged(
            self._routes.values[spans(start.position[goes_on], counts)], offsets_of(counts)
        )
        return Stretches(roads, start.along_m[goes_on], end.along_m[goes_on])
