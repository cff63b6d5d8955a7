"""The sample city and all that is true of it, for the sample files and for tests.

    city = City()  # The city of `write_sample`'s defaults.
    city.routes()  # What each trip really drove, as road numbers of `city.network`.
    city.habits, city.jammed, city.tolled, is_rush_hour(city.trips["departure"])

A study that was matched to the whole of the sample's roads numbers them as `city.network` does.
"""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from ...settings import RoadSettings
from ..core.arrays import Bools, Floats, Ints, Ragged, spans
from ..core.clock import period_of
from ..core.kernels import map_chunks
from ..roads.network import TURN_KINDS
from ..roads.projection import to_degrees
from ..roads.reading import read_network
from .driving import Costs, choose_routes
from .streets import RING_ROAD, make_streets

HABITS = ("none", "avoids the ring road", "avoids left turns")
RUSH_HOURS = (7, 8, 17, 18)  #: On working days.
INTERVAL_S, NOISE_M = 8, 5.0
_FIRST_DAY, _DAYS = np.datetime64("2024-03-04T00:00:00"), 14
_DRIVERS, _TRIPS_A_DAY = 30, 7
_JAM_FACTOR, _JAM_REACH_M, _TOLL_S = 5.0, 200.0, 90.0
#: What a second on each class of road feels like, and what each kind of turn does.
_DISLIKE = {RING_ROAD: 0.9, "tertiary": 1.1, "residential": 1.3, "living_street": 1.6}
_TURN_S = {"slight left": 4, "left": 14, "sharp left": 25, "slight right": 2, "right": 6}
_TURN_S |= {"sharp right": 15, "U-turn": 120}
_CHOICE_NOISE = 0.35
_SPIKE_SHARE, _SPIKE_M = 0.0005, 2000.0


def is_rush_hour(departures: Any) -> Bools:
    return np.isin(period_of(departures), RUSH_HOURS)


class City:
    """At scale 1, about 2,500 roads, 30 drivers and 3,000 trips. All grow in step with `scale`."""

    def __init__(self, scale: float = 1.0, seed: int = 0) -> None:
        self._seed = seed
        rng = np.random.default_rng(seed)
        #: The road layer: one row per street.
        self.streets = make_streets(scale, rng)
        attributes = ("name", "maxspeed", "toll")
        self.network = read_network(self.streets, RoadSettings(attributes=attributes))[0]
        drivers = max(round(_DRIVERS * scale), 10)
        habit = np.array([1, 0, 0, 2, 0])[np.arange(drivers) % 5]
        #: Each driver's habit: one of `HABITS`.
        self.habits = {f"driver {n + 1:02}": HABITS[k] for n, k in enumerate(habit)}
        #: One row per trip: `trip`, `driver`, `departure`, and its `origin` and `destination` road.
        self.trips = self._plan_trips(rng)
        self._minds = 2 * habit.repeat(_DAYS * _TRIPS_A_DAY) + is_rush_hour(self.trips["departure"])
        self._lucks = rng.integers(2**31, size=len(self.trips))
        self._costs = self._make_costs(rng)

    @cached_property
    def jammed(self) -> Bools:
        """The roads that are slow in the rush hour: the Old Bridge and its avenue near it."""
        table, xy = self.network.table, self.network.shapes.firsts + self.network.shapes.lasts
        bridge = np.flatnonzero(table["name"] == "Old Bridge")[0]
        is_near = np.hypot(*(xy - xy[bridge]).T) / 2 < _JAM_REACH_M
        return is_near & (table["class"] == table["class"][bridge]).to_numpy()

    @cached_property
    def tolled(self) -> Bools:
        """The two directions of the bridge that has a toll."""
        return (self.network.table["toll"] == "yes").to_numpy()

    def routes(self, start: int = 0, stop: int | None = None) -> Ragged:
        """The true route of each trip, or of those from `start` up to `stop`."""
        ends = (self.trips[end].to_numpy(np.int64) for end in ("origin", "destination"))
        columns = [column[start:stop] for column in (*ends, self._minds, self._lucks)]
        turns = self.network.turns

        def choose(first: int, last: int) -> Ragged:
            return choose_routes(turns, self._costs, *(column[first:last] for column in columns))

        return Ragged.concatenate(map_chunks(choose, len(columns[0]), 2000))

    def fixes(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """Those trips' GPS: `trip`, `driver`, `time`, `longitude` and `latitude`."""
        rng = np.random.default_rng([self._seed, start])
        routes, trips = self.routes(start, stop), self.trips.iloc[start:stop]
        roads, network = routes.values, self.network
        took_s = self._driving_s[self._minds[start:stop][routes.owners] % 2, roads]
        took_s = took_s * rng.lognormal(0, 0.15, len(roads))
        took_s *= rng.lognormal(0, 0.08, routes.rows)[routes.owners]
        # All the trips laid end to end on one clock. Each starts and ends part-way along a road.
        left_s = np.cumsum(took_s)
        first, last = routes.offsets[:-1], routes.offsets[1:] - 1
        begin_s, end_s = left_s[first] - 0.6 * took_s[first], left_s[last] - 0.4 * took_s[last]
        counts = np.ceil((end_s - begin_s) / INTERVAL_S).astype(np.int64) + 1
        trip = np.repeat(np.arange(routes.rows), counts)
        after_s = INTERVAL_S * spans(0 * counts, counts)
        now_s = np.minimum(begin_s[trip] + after_s, end_s[trip])
        step = np.searchsorted(left_s, now_s)
        along_m = (1 - (left_s[step] - now_s) / took_s[step]) * network.length_m[roads[step]]
        error_m = np.where(rng.random(len(trip)) < _SPIKE_SHARE, _SPIKE_M, NOISE_M)
        xy = (
            network.point_at(roads[step], along_m)
            + rng.normal(size=(len(trip), 2)) * error_m[:, None]
        )
        lonlat = to_degrees(network.centre, xy).round(6)
        fixes = trips[["trip", "driver"]].iloc[trip].reset_index(drop=True)
        time = trips["departure"].to_numpy()[trip] + after_s.astype("timedelta64[s]")
        return fixes.assign(time=time, longitude=lonlat[:, 0], latitude=lonlat[:, 1])

    @cached_property
    def _driving_s(self) -> Floats:
        """The time to drive each road: out of the rush hour, then in it."""
        free_s = self.network.length_m / (0.8 * self.network.table["maxspeed"].to_numpy() / 3.6)
        return np.stack([free_s, free_s * np.where(self.jammed, _JAM_FACTOR, 1.1)])

    def _make_costs(self, rng: np.random.Generator) -> Costs:
        network, classes = self.network, self.network.table["class"]
        felt_s = self._driving_s * classes.map(_DISLIKE).fillna(1.0).to_numpy()
        road = np.tile(felt_s + _TOLL_S * self.tolled, (len(HABITS), 1, 1))
        road[1][:, classes == RING_ROAD] *= 4
        turn = np.tile([float(_TURN_S.get(kind, 0)) for kind in TURN_KINDS], (len(HABITS), 2, 1))
        turn[2][:, [TURN_KINDS.index("left"), TURN_KINDS.index("sharp left")]] += 90
        noise = rng.lognormal(0, _CHOICE_NOISE, 100_003)
        least_per_m = float((felt_s[0] / network.length_m).min())
        by_mind = (costs.reshape(2 * len(HABITS), -1) for costs in (road, turn))
        head_xy = network.shapes.lasts
        return Costs(next(by_mind), next(by_mind), network.turn_kind, noise, head_xy, least_per_m)

    def _plan_trips(self, rng: np.random.Generator) -> pd.DataFrame:
        """Each driver sets out in several different half hours of each day."""
        drivers, hours = len(self.habits), np.arange(12, 46) / 2
        appeal = np.log(np.where(np.isin(hours // 1, RUSH_HOURS), 3.0, 1.0))
        luck = appeal + rng.gumbel(size=(drivers, _DAYS, len(hours)))
        chosen = np.sort(np.argsort(-luck)[..., :_TRIPS_A_DAY])
        seconds = (np.arange(_DAYS)[:, None] * 24 + hours[chosen]).ravel() * 3600
        seconds += rng.integers(600, size=len(seconds))
        origin, destination = self._plan_ends(len(seconds), rng)
        return pd.DataFrame(
            {
                "trip": np.arange(len(seconds)) + 1,
                "driver": np.repeat(list(self.habits), _DAYS * _TRIPS_A_DAY),
                "departure": _FIRST_DAY + seconds.astype("timedelta64[s]"),
                "origin": origin,
                "destination": destination,
            }
        )

    def _plan_ends(self, trips: int, rng: np.random.Generator) -> tuple[Ints, Ints]:
        """Ends a few kilometres apart, of which some are at the town's busy places."""
        xy = (self.network.shapes.firsts + self.network.shapes.lasts) / 2
        streets = np.flatnonzero(self.network.table["class"].isin(("residential", "tertiary")))
        busy = rng.choice(streets, max(len(streets) // 150, 8), replace=False)
        nearest = [(roads, KDTree(xy[roads])) for roads in (streets, busy)]
        reach_m = min(float(np.ptp(xy, axis=0).min()), 4500.0)
        ends = np.zeros((2, trips), np.int64)
        while (
            open_ := np.flatnonzero(np.hypot(*(xy[ends[0]] - xy[ends[1]]).T) < reach_m / 4)
        ).size:
            start = xy[rng.choice(streets, len(open_))]
            way = rng.uniform(0.3, 1, len(open_)) * np.exp(2j * np.pi * rng.random(len(open_)))
            aims = start, start + reach_m * np.column_stack([way.real, way.imag])
            for end, aim in zip(ends, aims, strict=True):
                anywhere, at_busy = (roads[tree.query(aim)[1]] for roads, tree in nearest)
                end[open_] = np.where(rng.random(len(open_)) < 0.4, at_busy, anywhere)
            # An aim far out of town would crowd the trips onto its edge.
            ends[:, open_[nearest[0][1].query(aims[1])[0] > 200]] = 0
        return ends[0], ends[1]
