import numpy as np
import pytest

from route_predictor_plugin.engine.core.clock import period_of
from route_predictor_plugin.engine.routes.observed import observe
from tests.engine.matching.towns import network_of
from tests.engine.studies import routes_of

STREET = network_of(one_way=[[(x, 0), (x + 100, 0)] for x in range(0, 600, 100)])
MONDAY = np.datetime64("2024-01-01T00:00:00")


def trips(hours, seconds_per_road):
    entered = [np.arange(6) * each for each in seconds_per_road]
    departure = MONDAY + 3600 * np.array(hours)
    duration_s = 6 * np.array(seconds_per_road)
    return routes_of(
        STREET, [range(6)] * len(hours), entered, departure=departure, duration_s=duration_s
    )


def expected_s(observed, routes):
    ends = routes.ends_m
    return observed.travel_time_s(STREET, routes.roads, *ends, period_of(routes.table["departure"]))


def test_travel_time_follows_the_hour_of_departure():
    train = trips([8] * 2000 + [14] * 2000, [20.0] * 2000 + [10.0] * 2000)
    observed = observe(STREET, train, train)
    assert expected_s(observed, trips([8, 14], [0, 0])) == pytest.approx([120, 60], rel=0.02)


def test_the_range_holds_four_trips_in_five():
    rng = np.random.default_rng(0)
    train, validation, test = (trips([8] * 2000, rng.lognormal(2.5, 0.3, 2000)) for _ in range(3))
    observed = observe(STREET, train, validation)
    low, high = observed.range_s(expected_s(observed, test)).T
    assert test.table["duration_s"].between(low, high).mean() == pytest.approx(0.81, abs=0.025)


def test_periods_tell_weekends_from_working_days():
    times = np.array(["2024-01-05T23:30", "2024-01-06T00:10", "2024-01-08T07:00", "NaT"], "M8[s]")
    assert list(period_of(times)) == [23, 24, 7, 48]
