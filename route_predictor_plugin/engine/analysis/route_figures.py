"""Routes with their lines, lengths, travel times and evidence."""

from functools import cached_property
from itertools import pairwise

import numpy as np

from ..core.answers import Stretch
from ..core.arrays import Floats, Ints, Ragged
from ..core.clock import period_of_stamp
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..storage.contents import Contents
from .picking import as_lines

_EVIDENCE_LEVELS = (1, 5, 20)  #: A stretch ends where the number of trips crosses one of these.


class RouteFigures:
    """One non-empty route for each query."""

    def __init__(self, contents: Contents, queries: Queries, routes: Ragged) -> None:
        self._network, self._observed = contents.network, contents.observed
        self._stamp, self.routes = queries.stamp, routes
        self._start_m = queries.starting_on(routes.firsts).ends.start_m[:, 0]
        ends = queries.ending_on(routes.lasts).ends
        # A greedy search may stop short.
        arrived = (queries.ends.destinations == routes.lasts[:, None]).any(1)
        self._end_m = np.where(arrived, ends.end_m[:, 0], self._network.length_m[routes.lasts])

    @cached_property
    def lines(self) -> Ragged:
        return route_lines(self._network, self.routes, self._start_m, self._end_m)

    @cached_property
    def length_m(self) -> Floats:
        return self._network.length_along(self.routes, self._start_m, self._end_m)

    @cached_property
    def time_s(self) -> Floats:
        """NaN without speeds, as is `range_s`."""
        period = period_of_stamp(self._stamp)
        return self._observed.travel_time_s(
            self._network, self.routes, self._start_m, self._end_m, period
        )

    @cached_property
    def range_s(self) -> Floats:
        return self._observed.range_s(self.time_s)

    @cached_property
    def fewest_trips(self) -> Ints:
        """The training trips over each route's least-driven road."""
        trips = self._observed.trips[self.routes.values]
        return np.minimum.reduceat(trips, self.routes.offsets[:-1]) if len(trips) else trips

    @cached_property
    def evidence(self) -> list[list[Stretch]]:
        """Each route in stretches that about as many training trips took."""
        routes, trips = self.routes, self._observed.trips[self.routes.values]
        is_start = np.diff(np.digitize(trips, _EVIDENCE_LEVELS), prepend=-1) != 0
        is_start[routes.offsets[:-1]] = True
        starts = np.flatnonzero(is_start)
        stretches = Ragged(routes.values, np.append(starts, len(trips)))
        first = np.searchsorted(starts, routes.offsets)
        start_m, end_m = np.zeros(stretches.rows), self._network.length_m[stretches.lasts]
        start_m[first[:-1]], end_m[first[1:] - 1] = self._start_m, self._end_m
        lines = as_lines(route_lines(self._network, stretches, start_m, end_m))
        every = list(map(Stretch, lines, np.minimum.reduceat(trips, starts).tolist()))
        return [every[start:stop] for start, stop in pairwise(first)]


def known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
