"""Routes with their lines, lengths, travel times and evidence."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, pairwise

import numpy as np

from ..core.answers import Line, Stretch
from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of
from ..core.clock import period_of_stamp
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..roads.search import Ends
from ..storage.contents import Contents
from .changes.scenario import Scenario
from .legs import Itinerary
from .picking import as_lines

_EVIDENCE_LEVELS = (1, 5, 20)  #: A stretch ends where the number of trips crosses one of these.


class RouteFigures:
    """The figures of one non-empty route for each query, each computed when first needed."""

    def __init__(self, contents: Contents | Scenario, queries: Queries, routes: Ragged) -> None:
        self._network, self._observed = contents.network, contents.observed
        self._stamp, self._routes = queries.stamp, routes
        #: False where a greedy search stopped short. Such a route runs to the end of its last road.
        self.has_arrived = arrives(queries, routes)
        ends = queries.starting_on(routes.firsts).ending_on(routes.lasts).ends
        whole_m = self._network.length_m[routes.lasts]
        self._start_m = ends.start_m[:, 0]
        self._end_m = np.where(self.has_arrived, ends.end_m[:, 0], whole_m)

    @cached_property
    def lines(self) -> Ragged:
        return route_lines(self._network, self._routes, self._start_m, self._end_m)

    @cached_property
    def length_m(self) -> Floats:
        return self._network.length_along(self._routes, self._start_m, self._end_m)

    @cached_property
    def time_s(self) -> Floats:
        """NaN if the study has no speeds."""
        period = period_of_stamp(self._stamp)
        return self._observed.travel_time_s(
            self._network, self._routes, self._start_m, self._end_m, period
        )

    @cached_property
    def range_s(self) -> Floats:
        """Rows of (low, high) travel times that hold 80% of trips; NaN without speeds."""
        return self._observed.range_s(self.time_s)

    @cached_property
    def fewest_trips(self) -> Ints:
        """The number of training trips on each route's least-driven road."""
        trips = self._observed.trips[self._routes.values]
        return np.minimum.reduceat(trips, self._routes.offsets[:-1]) if len(trips) else trips

    @cached_property
    def evidence(self) -> list[list[Stretch]]:
        """Each route, cut into stretches whose roads have a similar number of training trips."""
        routes = self._routes
        trips = self._observed.trips[routes.values]
        level = np.digitize(trips, _EVIDENCE_LEVELS)
        is_start = np.diff(level, prepend=-1) != 0
        is_start[routes.offsets[:-1]] = True
        starts = np.flatnonzero(is_start)
        stretches = Ragged(routes.values, np.append(starts, len(trips)))

        # Route i has the stretches from offsets[i] up to offsets[i + 1].
        offsets = np.searchsorted(starts, routes.offsets)
        start_m, end_m = np.zeros(stretches.rows), self._network.length_m[stretches.lasts]
        start_m[offsets[:-1]] = self._start_m
        end_m[offsets[1:] - 1] = self._end_m
        lines = as_lines(route_lines(self._network, stretches, start_m, end_m))
        every = list(map(Stretch, lines, np.minimum.reduceat(trips, starts).tolist()))
        return [every[start:stop] for start, stop in pairwise(offsets)]


class ItineraryFigures:
    """The figures of some itineraries, each added up over its legs."""

    def __init__(self, contents: Contents | Scenario, itineraries: Sequence[Itinerary]) -> None:
        asked = [leg.query for each in itineraries for leg in each.legs]
        queries = Queries(
            Ends(*map(np.concatenate, zip(*(each.ends for each in asked), strict=True))),
            np.concatenate([each.stamp for each in asked]),
            np.concatenate([each.driver for each in asked]),
        )
        routes = Ragged.concatenate([route for each in itineraries for route in each.routes])
        self._legs = RouteFigures(contents, queries, routes)
        self._offsets = offsets_of(np.array([len(each.legs) for each in itineraries]))
        self.length_m: Floats = np.add.reduceat(self._legs.length_m, self._offsets[:-1])
        self.time_s: Floats = np.add.reduceat(self._legs.time_s, self._offsets[:-1])
        self.range_s = contents.observed.range_s(self.time_s)

    def lines(self) -> list[Line]:
        """A leg starts at the last vertex of the one before it."""
        by_leg = as_lines(self._legs.lines)
        return [
            by_leg[start] + [place for line in by_leg[start + 1 : stop] for place in line[1:]]
            for start, stop in pairwise(self._offsets)
        ]

    def evidence(self) -> list[list[Stretch]]:
        by_leg = self._legs.evidence
        return [list(chain(*by_leg[start:stop])) for start, stop in pairwise(self._offsets)]


def arrives(queries: Queries, routes: Ragged) -> Bools:
    """Whether each route ends on its query's destination. An empty route does not."""
    found, has_arrived = np.flatnonzero(routes.lengths), np.zeros(routes.rows, bool)
    last_road = routes.values[routes.offsets[found + 1] - 1]
    has_arrived[found] = (queries.ends.destinations[found] == last_road[:, None]).any(axis=1)
    return has_arrived


def finite_or_none(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
