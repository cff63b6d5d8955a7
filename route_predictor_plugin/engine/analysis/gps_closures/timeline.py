"""The journeys that have dates, in order of time."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...core.arrays import Array, Ints, Ragged, grouped
from ...core.clock import period_of
from ...core.errors import InputError
from ...roads.network import Network
from ...routes.routes import Routes
from ...storage.contents import Contents


@dataclass(frozen=True, eq=False)
class Timeline:
    network: Network
    trips: Routes
    times: Array  #: When each trip was half way, in ascending order (datetime64[s]).

    @classmethod
    def of(cls, contents: Contents) -> "Timeline":
        network = contents.network
        timeline = contents.once(
            "timeline",
            lambda: cls.of_routes(network, contents.journeys.routes(network, contents.matched)),
        )
        if not len(timeline.times):
            raise InputError(
                "This study has no trips with dates, so it cannot show a closure; add GPS with"
                " dates and times."
            )
        return timeline

    @classmethod
    def of_routes(cls, network: Network, routes: Routes) -> "Timeline":
        half_s = (routes.table["duration_s"].fillna(0) / 2).to_numpy().astype("timedelta64[s]")
        times = routes.table["departure"].to_numpy("datetime64[s]") + half_s
        dated = np.flatnonzero(~np.isnat(times))
        order = dated[np.argsort(times[dated], kind="stable")]
        return cls(network, routes.take(order), times[order])

    @cached_property
    def periods(self) -> Ints:
        """Each trip's hour and kind of day; see `clock.PERIODS`."""
        return period_of(self.times)

    @cached_property
    def days(self) -> Ints:
        """Each trip's day, numbered from 0 among the days with trips."""
        return np.unique(self.times.astype("datetime64[D]"), return_inverse=True)[1]

    @cached_property
    def through_roads(self) -> Ragged:
        """Each trip's roads but for its first and last, which it could not have avoided."""
        roads = self.trips.roads
        is_inner = np.ones(len(roads.values), bool)
        is_inner[roads.offsets[:-1]] = is_inner[roads.offsets[1:] - 1] = False
        return roads.keep(is_inner)

    @cached_property
    def through_trips(self) -> Ragged:
        """The trips that drove through each road."""
        passes = grouped(self.through_roads.values, self.network.roads)
        return passes._replace(values=self.through_roads.owners[passes.values])

    def users(self, road: int, run: range) -> int:
        """How many of a run of trips drove through a road."""
        first, stop = np.searchsorted(self.through_trips.row(road), [run.start, run.stop])
        return int(stop - first)

    def span(self, run: range) -> Array:
        """The minute of a run's first trip, and the minute after its last."""
        return self.times[[run[0], run[-1]]].astype("datetime64[m]") + np.array([0, 1], "m8[m]")
