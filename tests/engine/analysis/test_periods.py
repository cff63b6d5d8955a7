"""Which trips a period holds, and how long it is."""

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.periods import Period
from route_predictor_plugin.period_text import parse_period
from tests.engine.matching.towns import network_of
from tests.engine.studies import routes_of, study_of

#: From a Thursday noon to a Monday noon, with no trip on the Sunday.
DEPARTURES = ["2024-03-07 12:00", "2024-03-08 07:00", "2024-03-09 01:00", "2024-03-11 11:59"]


def study_with(folder, **columns):
    network = network_of(one_way=[[(x, 0), (x + 100, 0)] for x in (0, 100, 200)])
    return study_of(folder, network, routes_of(network, [[0, 1, 2]] * 4, **columns))


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    departures = np.array(DEPARTURES, "datetime64[s]")
    return study_with(
        tmp_path_factory.mktemp("periods") / "study",
        departure=departures,
        split=["train", "test", "train", "train"],
    )


def test_a_range_holds_its_start_and_not_its_end_and_a_night_belongs_to_its_evening():
    times = pd.date_range("2024-03-04", "2024-03-18", freq="10min")
    day, hour = times.dayofweek, times.hour
    expected = {
        "Mon-Fri 7-10": (day < 5) & (hour >= 7) & (hour < 10),
        "2024-03-05..2024-03-06": times.day.isin([5, 6]),
        "22:00-02:00": (hour >= 22) | (hour < 2),
        "Fri 22:00-02:00": ((day == 4) & (hour >= 22)) | ((day == 5) & (hour < 2)),
        "2024-03-05T23:00..2024-03-06T00:00": (times.day == 5) & (hour == 23),
        "since 2024-03-16 8-9, 17-18": (times.day >= 16) & hour.isin([8, 17]),
        "until 2024-03-04": times.day == 4,
    }
    for text, is_inside in expected.items():
        assert Period(parse_period(text)).contains(times.to_numpy()).tolist() == is_inside.tolist()


def test_a_trip_with_no_time_is_only_in_all_time():
    unknown = np.array(["NaT"], "datetime64[s]")
    assert Period().contains(unknown).all()
    assert not Period(parse_period("22-2")).contains(unknown).any()


def test_a_periods_hours_are_those_that_the_gps_covers(study):
    assert (study.period().trips, study.period().hours) == (4, 12 + 24 + 24 + 12)
    mornings = study.period("weekdays 7-13")
    assert (mornings.trips, mornings.hours, mornings.days) == (3, 1 + 6 + 5, 3)


@pytest.mark.parametrize(
    ("period", "cause"),
    [
        ("2023-03-07", "the trips are from 2024-03-07 to 2024-03-11"),
        ("2024-03-07..2024-03-08 weekend", "on those dates are only on Thursday, Friday"),
        ("weekend 7-10", "none in those hours"),
        ("soon", "'soon' is no date"),
    ],
)
def test_a_period_with_no_trips_is_refused_with_its_cause(study, period, cause):
    with pytest.raises(InputError, match=cause):
        study.period(period)


def test_a_study_without_times_has_only_all_time(tmp_path):
    study = study_with(tmp_path / "study")
    assert (study.period().trips, study.period().hours) == (4, None)
    with pytest.raises(InputError, match="no trips with times"):
        study.period("weekend")


def test_a_layer_takes_the_period_or_refuses_it(study):
    assert study.layer("matched", period="Fri")["trip"].tolist() == ["1"]
    assert study.layer("roads", period="weekdays")["trips"].tolist() == [3] * 3
    assert study.layer("roads", period="weekdays")["train_trips"].tolist() == [2] * 3
    assert study.layer("roads", period="Fri")["train_trips"].tolist() == [0] * 3
    with pytest.raises(InputError, match="same in every period"):
        study.layer("problems", period="Fri")
