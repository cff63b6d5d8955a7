"""Finds the held-out trips that pass a place, or pass one place and then another."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Bools, Floats, Ints, Ragged, grouped, offsets_of, spans
from ..storage.contents import Contents
from .picking import road_index

_RADII_M = (50.0, 100.0, 150.0)  #: Search radii, tried in turn until one finds a trip.
_MOST_NEARBY_ROADS = 200


class RouteParts(NamedTuple):
    """Parts of routes, each from `start_m` on its first road to `end_m` on its last."""

    roads: Ragged
    start_m: Floats
    end_m: Floats

    def first(self, most: int) -> "RouteParts":
        rows = np.arange(min(most, self.roads.rows))
        return RouteParts(self.roads.take(rows), self.start_m[rows], self.end_m[rows])


class _Passes(NamedTuple):
    """Points on held-out routes."""

    route: Ints
    position: Ints  #: The index of the point's road in the routes' flat array of roads.
    along_m: Floats

    def take(self, rows: Ints | Bools) -> "_Passes":
        return _Passes(self.route[rows], self.position[rows], self.along_m[rows])

    def first_of_each_route(self) -> "_Passes":
        _, first = np.unique(self.route, return_index=True)
        return self.take(first)


class HeldOut:
    """The validation and test routes, indexed by road. No training trip is among them."""

    def __init__(self, contents: Contents) -> None:
        sides = [contents.side("test"), contents.side("validation")]
        self._index = road_index(contents)
        self._routes = Ragged.concatenate([side.roads for side in sides])
        self._end_m = np.concatenate([side.table["end_m"] for side in sides])
        self._route_at = self._routes.owners
        self._positions_of_road = grouped(self._routes.values, contents.network.roads)

    @staticmethod
    def of(contents: Contents) -> "HeldOut":
        return contents.once("held out", lambda: HeldOut(contents))

    def onward(self, xy: Floats) -> RouteParts:
        """The rest of each trip that passes a place."""
        start = self._passes(xy, min(_RADII_M)).first_of_each_route()
        last_position = self._routes.offsets[start.route + 1] - 1
        return self._cut(start, _Passes(start.route, last_position, self._end_m[start.route]))

    def between(self, origin_xy: Floats, destination_xy: Floats) -> tuple[RouteParts, float]:
        """The part of each trip from one place to the other, and the radius that found them."""
        for radius_m in _RADII_M:
            start = self._passes(origin_xy, radius_m).first_of_each_route()
            start_position = np.full(self._routes.rows, np.inf)
            start_position[start.route] = start.position
            end = self._passes(destination_xy, radius_m)
            end = end.take(end.position >= start_position[end.route]).first_of_each_route()
            found = self._cut(start.take(np.isin(start.route, end.route)), end)
            if found.roads.rows:
                break
        return found, radius_m

    def _passes(self, xy: Floats, radius_m: float) -> _Passes:
        """Every point at which a route passes a place, the nearest first."""
        near = self._index.nearest(xy, radius_m, _MOST_NEARBY_ROADS)
        is_road = near.road >= 0
        positions = self._positions_of_road.take(near.road[is_road])
        along_m = near.along_m[is_road][positions.owners]
        return _Passes(self._route_at[positions.values], positions.values, along_m)

    def _cut(self, start: _Passes, end: _Passes) -> RouteParts:
        """The part of each route from `start` to `end`. It is dropped if `end` comes first."""
        is_forward = (end.position > start.position) | (end.along_m > start.along_m)
        start, end = start.take(is_forward), end.take(is_forward)
        lengths = end.position - start.position + 1
        roads = Ragged(self._routes.values[spans(start.position, lengths)], offsets_of(lengths))
        return RouteParts(roads, start.along_m, end.along_m)
