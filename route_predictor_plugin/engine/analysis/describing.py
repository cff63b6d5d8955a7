"""Routes with their lines, lengths, travel times and evidence."""

from functools import cached_property

import numpy as np

from ..answers import Stretch
from ..arrays import Floats, Ints, Ragged
from ..clock import period_of_stamp
from ..models.base import Queries
from ..roads.drawing import route_lines
from ..storage.contents import Contents
from .picking import as_lines

_EVIDENCE_LEVELS = (1, 5, 20)  #: A stretch ends where the number of trips crosses one of these.


class Answered:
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

    def evidence(self, row: int) -> list[Stretch]:
        roads = self.routes.row(row)
        trips = self._observed.trips[roads]
        starts = np.flatnonzero(np.diff(np.digitize(trips, _EVIDENCE_LEVELS), prepend=-1))
        stretches = Ragged(roads, np.append(starts, len(roads)))
        start_m, end_m = np.zeros(stretches.rows), self._network.length_m[stretches.lasts]
        start_m[0], end_m[-1] = self._start_m[row], self._end_m[row]
        lines = as_lines(route_lines(self._network, stretches, start_m, end_m))
        fewest = np.minimum.reduceat(trips, starts).tolist()
        return [Stretch(line, count) for line, count in zip(lines, fewest, strict=True)]


def known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
