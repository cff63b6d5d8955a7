"""The simulated sample city with its ground truth, for the sample files and for tests.

    city = City()  # The city of `write_sample`'s defaults.
    city.routes()  # What each trip really drove, as road numbers of `city.network`.
    city.habits, city.jammed, city.tolled, is_rush_hour(city.trips["departure"])

A study that holds all of the sample's roads numbers them as `city.network` does.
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
from ..roads.reading import read_road_layer
from .driving import TrueCosts, choose_routes
from .streets import RING_ROAD, make_streets

HABITS = ("none", "avoids the ring road", "avoids left turns")
_NO_HABIT, _AVOIDS_RING_ROAD, _AVOIDS_LEFT_TURNS = range(len(HABITS))
#: Repeats for every five drivers.
_HABIT_CYCLE = (_AVOIDS_RING_ROAD, _NO_HABIT, _NO_HABIT, _AVOIDS_LEFT_TURNS, _NO_HABIT)
RUSH_HOURS = (7, 8, 17, 18)  #: On working days.
INTERVAL_S, NOISE_M = 8, 5.0
_FIRST_DAY, _DAYS = np.datetime64("2024-03-04T00:00:00"), 14
_DRIVERS, _TRIPS_A_DAY = 30, 7
_JAM_FACTOR, _JAM_REACH_M, _TOLL_S = 5.0, 200.0, 90.0
#: A road's cost is its driving time multiplied by the factor of its class.
_CLASS_FACTOR = {RING_ROAD: 0.9, "tertiary": 1.1, "residential": 1.3, "living_street": 1.6}
_TURN_S = {"slight left": 4, "left": 14, "sharp left": 25, "slight right": 2, "right": 6}
_TURN_S |= {"sharp right": 15, "U-turn": 120}
_CHOICE_NOISE = 0.35  #: The standard deviation of the log of a road's cost, from trip to trip.
_SPIKE_SHARE, _SPIKE_M = 0.0005, 2000.0  #: GPS outliers.
_BUSY_SHARE = 0.4  #: Of trip ends, the share at the city's busy places.
CLOSURE_START = np.datetime64("2024-03-12T09:30")  #: For the setting `closure_hours`.
_CLOSED_S = 1e6  #: The cost of a closed road, which any detour beats.
_COUNTED_TRIPS = 3000  #: The trips by which the busiest avenue is chosen.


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
        self.network = read_road_layer(self.streets, RoadSettings(attributes=attributes)).network
        drivers = max(round(_DRIVERS * scale), 10)
        habit = np.resize(_HABIT_CYCLE, drivers)
        #: Each driver's habit: one of `HABITS`.
        self.habits = {f"driver {n + 1:02}": HABITS[k] for n, k in enumerate(habit)}
        #: One row per trip: `trip`, `driver`, `departure`, and its `origin` and `destination` road.
        self.trips = self._plan_trips(rng)
        self._in_rush_hour = is_rush_hour(self.trips["departure"]).astype(np.int64)
        #: Each trip's row in `TrueCosts`, which has two for each habit: off-peak, then rush hour.
        #: Each closure doubles the rows.
        self._profiles = 2 * habit.repeat(_DAYS * _TRIPS_A_DAY) + self._in_rush_hour
        self._noise_offsets = rng.integers(2**31, size=len(self.trips))
        self._costs = self._make_costs(rng)

    @cached_property
    def jammed(self) -> Bools:
        """The roads that are slow in the rush hour: the Old Bridge and its avenue near it."""
        table, xy = self.network.table, self._midpoints
        bridge = np.flatnonzero(table["name"] == "Old Bridge")[0]
        is_near = np.hypot(*(xy - xy[bridge]).T) < _JAM_REACH_M
        return is_near & (table["class"] == table["class"][bridge]).to_numpy()

    @cached_property
    def tolled(self) -> Bools:
        """The two directions of the bridge that has a toll."""
        return (self.network.table["toll"] == "yes").to_numpy()

    def close(self, roads: Ints, start: np.datetime64, end: np.datetime64) -> None:
        """Close roads to the trips that depart from `start` until `end`."""
        road_s, turn_s = self._costs.road_s, self._costs.turn_s
        closed_s = road_s.copy()
        closed_s[:, roads] += _CLOSED_S
        is_during = self.trips["departure"].between(start, end, inclusive="left").to_numpy()
        self._profiles = self._profiles + len(road_s) * is_during
        self._costs = self._costs._replace(
            road_s=np.vstack([road_s, closed_s]), turn_s=np.vstack([turn_s, turn_s])
        )

    def busiest_avenue(self) -> Ints:
        """Both directions of the busiest two-way section of an avenue, bridges apart."""
        network, table = self.network, self.network.table
        use = np.bincount(self.routes(0, _COUNTED_TRIPS).values, minlength=network.roads)
        is_avenue = table["class"].isin(("primary", "secondary")) & (network.opposite >= 0)
        is_bridge = table["name"].str.contains("Bridge", na=False)
        road = np.argmax((use + use[network.opposite]) * (is_avenue & ~is_bridge).to_numpy())
        return np.array([road, network.opposite[road]])

    def routes(self, start: int = 0, stop: int | None = None) -> Ragged:
        """The true route of each trip, or of those from `start` up to `stop`."""
        ends = (self.trips[end].to_numpy(np.int64) for end in ("origin", "destination"))
        columns = [column[start:stop] for column in (*ends, self._profiles, self._noise_offsets)]
        turns = self.network.turns

        def choose(first: int, last: int) -> Ragged:
            return choose_routes(turns, self._costs, *(column[first:last] for column in columns))

        return Ragged.concatenate(map_chunks(choose, len(columns[0]), 2000))

    def fixes(self, start: int = 0, stop: int | None = None) -> pd.DataFrame:
        """The GPS of the same trips: `trip`, `driver`, `time`, `longitude` and `latitude`."""
        rng = np.random.default_rng([self._seed, start])
        routes, trips = self.routes(start, stop), self.trips.iloc[start:stop]
        roads, network = routes.values, self.network
        drive_s = self._driving_s[self._in_rush_hour[start:stop][routes.owners], roads]
        drive_s = drive_s * rng.lognormal(0, 0.15, len(roads))
        drive_s *= rng.lognormal(0, 0.08, routes.rows)[routes.owners]
        # One cumulative clock runs through all the trips, so one search finds every fix's road.
        # A trip starts 40% of the way along its first road, and ends 60% along its last.
        exit_s = np.cumsum(drive_s)
        first, last = routes.offsets[:-1], routes.offsets[1:] - 1
        begin_s, end_s = exit_s[first] - 0.6 * drive_s[first], exit_s[last] - 0.4 * drive_s[last]
        counts = np.ceil((end_s - begin_s) / INTERVAL_S).astype(np.int64) + 1
        trip = np.repeat(np.arange(routes.rows), counts)
        after_s = INTERVAL_S * spans(np.zeros_like(counts), counts)
        now_s = np.minimum(begin_s[trip] + after_s, end_s[trip])
        step = np.searchsorted(exit_s, now_s)
        along_m = (1 - (exit_s[step] - now_s) / drive_s[step]) * network.length_m[roads[step]]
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
    def _midpoints(self) -> Floats:
        midpoints: Floats = (self.network.shapes.firsts + self.network.shapes.lasts) / 2
        return midpoints

    @cached_property
    def _driving_s(self) -> Floats:
        """The time to drive each road. Row 0 is off-peak, and row 1 the rush hour."""
        free_s = self.network.length_m / (0.8 * self.network.table["maxspeed"].to_numpy() / 3.6)
        return np.stack([free_s, free_s * np.where(self.jammed, _JAM_FACTOR, 1.1)])

    def _make_costs(self, rng: np.random.Generator) -> TrueCosts:
        network, classes = self.network, self.network.table["class"]
        weighted_s = self._driving_s * classes.map(_CLASS_FACTOR).fillna(1.0).to_numpy()
        # Both are indexed by habit, then by off-peak or rush hour.
        road_s = np.tile(weighted_s + _TOLL_S * self.tolled, (len(HABITS), 1, 1))
        turn_s = np.tile([float(_TURN_S.get(kind, 0)) for kind in TURN_KINDS], (len(HABITS), 2, 1))
        road_s[_AVOIDS_RING_ROAD][:, classes == RING_ROAD] *= 4
        turn_s[_AVOIDS_LEFT_TURNS][:, np.isin(TURN_KINDS, ("left", "sharp left"))] += 90
        return TrueCosts(
            road_s=road_s.reshape(-1, network.roads),
            turn_s=turn_s.reshape(-1, len(TURN_KINDS)),
            turn_kind=network.turn_kind,
            noise=rng.lognormal(0, _CHOICE_NOISE, 100_003),
            head_xy=network.shapes.lasts,
            min_s_per_m=float((weighted_s / network.length_m).min()),
        )

    def _plan_trips(self, rng: np.random.Generator) -> pd.DataFrame:
        """Each driver sets out in `_TRIPS_A_DAY` different half hours a day, from 06:00 on."""
        drivers, hours = len(self.habits), np.arange(6, 23, 0.5)
        # Gumbel top-k: weighted sampling without replacement.
        log_weight = np.log(np.where(np.isin(np.floor(hours), RUSH_HOURS), 3.0, 1.0))
        keys = log_weight + rng.gumbel(size=(drivers, _DAYS, len(hours)))
        chosen = np.sort(np.argsort(-keys)[..., :_TRIPS_A_DAY])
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
        """Origin and destination roads a few kilometres apart, by rejection sampling."""
        xy = self._midpoints
        streets = np.flatnonzero(self.network.table["class"].isin(("residential", "tertiary")))
        busy = rng.choice(streets, max(len(streets) // 150, 8), replace=False)
        street_tree, busy_tree = KDTree(xy[streets]), KDTree(xy[busy])
        reach_m = min(float(np.ptp(xy, axis=0).min()), 4500.0)

        def road_near(points: Floats) -> Ints:
            is_busy = rng.random(len(points)) < _BUSY_SHARE
            nearest_busy = busy[busy_tree.query(points)[1]]
            return np.where(is_busy, nearest_busy, streets[street_tree.query(points)[1]])

        origin, destination = np.zeros(trips, np.int64), np.zeros(trips, np.int64)
        pending = np.arange(trips)
        while len(pending):
            start = xy[rng.choice(streets, len(pending))]
            share = rng.uniform(0.3, 1, len(pending))
            step = share * np.exp(2j * np.pi * rng.random(len(pending)))
            target = start + reach_m * np.column_stack([step.real, step.imag])
            origin[pending], destination[pending] = road_near(start), road_near(target)
            is_short = np.hypot(*(xy[origin[pending]] - xy[destination[pending]]).T) < reach_m / 4
            # Targets outside the city would crowd the trips' ends onto its edge.
            is_outside = street_tree.query(target)[0] > 200
            pending = pending[is_short | is_outside]
        return origin, destination
