"""What the training trips show about each road: how many used it, and how fast they went."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ints, Ragged
from ..core.clock import PERIODS, period_of
from ..roads.network import Network
from .routes import Routes

COVERAGE = 0.8  #: The share of trips that a travel time's range should hold.
#: A road's time is shrunk towards that of its class, which weighs as much as this many trips.
_PRIOR_TRIPS = 3.0
#: A class's pace is shrunk towards the overall pace, which weighs as much as this much driving.
_PRIOR_M = 1000.0
#: A period's slowdown is shrunk towards a broader mean, which weighs as much as this much driving.
_PRIOR_S = 1800.0
#: A passage that takes longer than this pace and this wait together is a stop, not traffic.
_SLOWEST_S_PER_M, _LONGEST_WAIT_S = 1.0, 180.0
_MIN_TRIPS_FOR_RANGE = 10


class Passages(NamedTuple):
    """Roads driven from end to end, with the time that each took."""

    route: Ints
    road: Ints
    entered_s: Floats
    took_s: Floats


class Observed(NamedTuple):
    trips: Ints  #: Training trips over each road.
    time_s: Floats  #: Time to drive each road; NaN if the trips have no times.
    slowdown: Floats  #: The factor on that time, by period (see `clock`) and road class.
    #: The low and high quantile q of the scaled log error. A time t has the range t·exp(q / t^¼).
    error_quantiles: Floats

    @property
    def has_speeds(self) -> bool:
        return bool(np.isfinite(self.time_s).all())

    def travel_time_s(
        self, network: Network, routes: Ragged, start_m: Floats, end_m: Floats, period: Ints
    ) -> Floats:
        """The expected time of each route, from `start_m` on its first road to `end_m`."""
        roads, length_m = routes.values, network.length_m
        share = np.ones(len(roads))
        share[routes.offsets[1:] - 1] = end_m / length_m[routes.lasts]
        share[routes.offsets[:-1]] -= start_m / length_m[routes.firsts]
        slowdown = self.slowdown[period[routes.owners], network.classes.codes[roads]]
        return routes.sums(share * self.time_s[roads] * slowdown)

    def range_s(self, time_s: Floats) -> Floats:
        """The low and high end of each travel time's range."""
        return time_s[:, None] * np.exp(self.error_quantiles / _error_scale(time_s)[:, None])


def passages(network: Network, routes: Routes) -> Passages:
    """The timed passages. Each route's first and last road are left out, and so are long stops."""
    took_s = np.diff(routes.entered_s, append=np.float32(np.nan))
    took_s[routes.roads.offsets[:-1]] = took_s[routes.roads.offsets[1:] - 1] = np.nan
    timed = np.flatnonzero(took_s >= 0)
    longest_s = _LONGEST_WAIT_S + _SLOWEST_S_PER_M * network.length_m[routes.roads.values[timed]]
    usual = timed[took_s[timed] < longest_s]
    route, road = routes.roads.owners[usual], routes.roads.values[usual]
    return Passages(route, road, routes.entered_s[usual], took_s[usual])


def observe(network: Network, train: Routes, validation: Routes) -> Observed:
    """Speeds come from the training trips, and the width of the range from the validation ones."""
    trips = np.bincount(train.roads.values, minlength=network.roads).astype(np.int32)
    classes, names = network.classes
    slowdown = np.ones((PERIODS + 1, len(names)))
    route, road, _, took_s = passages(network, train)
    if not took_s.sum() > 0:
        return Observed(trips, np.full(network.roads, np.nan), slowdown, np.full(2, np.nan))

    count = np.bincount(road, minlength=network.roads)
    total_s = np.bincount(road, took_s, network.roads)
    driven_m = count * network.length_m
    pace = total_s.sum() / driven_m.sum()
    class_pace = (np.bincount(classes, total_s) + _PRIOR_M * pace) / (
        np.bincount(classes, driven_m) + _PRIOR_M
    )
    time_s = (total_s + _PRIOR_TRIPS * class_pace[classes] * network.length_m) / (
        count + _PRIOR_TRIPS
    )

    cell = period_of(train.table["departure"])[route] * len(names) + classes[road]
    seen_s, usual_s = (
        np.bincount(cell, amount, slowdown.size).reshape(slowdown.shape)[:PERIODS]
        for amount in (took_s, time_s[road])
    )
    overall = ((seen_s.sum(1) + _PRIOR_S) / (usual_s.sum(1) + _PRIOR_S))[:, None]
    slowdown[:PERIODS] = (seen_s + _PRIOR_S * overall) / (usual_s + _PRIOR_S)
    observed = Observed(trips, time_s, slowdown, np.full(2, np.nan))
    return observed._replace(error_quantiles=_error_quantiles(observed, network, validation))


def _error_quantiles(observed: Observed, network: Network, validation: Routes) -> Floats:
    table = validation.table
    period = period_of(table["departure"])
    expected_s = observed.travel_time_s(network, validation.roads, *validation.ends_m, period)
    taken_s = table["duration_s"].to_numpy()
    timed = (taken_s > 0) & (expected_s > 0)
    if timed.sum() < _MIN_TRIPS_FOR_RANGE:
        return observed.error_quantiles
    errors = np.log(taken_s[timed] / expected_s[timed]) * _error_scale(expected_s[timed])
    # One standard error wider, so that the coverage also holds on trips not yet seen.
    tail = (1 - COVERAGE - np.sqrt(COVERAGE * (1 - COVERAGE) / len(errors))) / 2
    return np.quantile(errors, [tail, 1 - tail])


def _error_scale(time_s: Floats) -> Floats:
    """t^¼: the relative error of a travel time t shrinks by this factor, as delays average out."""
    return np.maximum(time_s, 1.0) ** 0.25
