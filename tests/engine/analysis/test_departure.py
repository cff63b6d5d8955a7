from datetime import date, datetime, time

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.departure import read_at
from route_predictor_plugin.engine.core.clock import hour_stamp, period_of
from route_predictor_plugin.engine.models.neuromlr.traffic import Traffic
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.analysis.conftest import NORTH, SOUTH
from tests.engine.analysis.test_flows import pairs_of, total_at
from tests.engine.analysis.test_prediction import EAST, ON_NORTH, WEST
from tests.engine.studies import route_through, routes_of, study_of


@pytest.fixture(scope="module")
def commute(fork, tmp_path_factory):
    """On a Monday, Ann drives the north way at 8:00, and Bob the south way, faster, at 13:00."""
    network, parts = fork.contents.network, []
    for way, driver, hour, road_s in ((NORTH, "Ann", 8, 80), (SOUTH, "Bob", 13, 40)):
        rows = [route_through(network, *way)] * 100
        columns = {"driver": driver, "departure": np.datetime64(f"2024-03-18T{hour:02}:10:00")}
        entered_s = [np.arange(6) * road_s] * len(rows)
        parts.append(routes_of(network, rows, entered_s, duration_s=6.0 * road_s, **columns))
    folder = tmp_path_factory.mktemp("commute")
    return study_of(folder, network, Routes.concatenate(parts)).train(models="choice,br2")


@pytest.mark.parametrize(
    ("at", "expected", "period"),
    [
        ("8:30", "08:30", 8),
        (time(0, 30), "00:30", 0),
        ("Friday 8:30 PM", "20:30", 20),
        ("weekend 08:30", "weekend 08:30", 24 + 8),
        ("Sunday, 08:30", "weekend 08:30", 24 + 8),
        ("2024-03-17 00:00", "2024-03-17T00:00:00", 24),
        ("18.03.2024 08:30", "2024-03-18T08:30:00", 8),
        ("3/18/24 8:30 AM", "2024-03-18T08:30:00", 8),
        ("2024-03-18T09:30+02:00", "2024-03-18T08:30:00", 8),
        (datetime(2024, 3, 18, 8, 30), "2024-03-18T08:30:00", 8),
    ],
)
def test_a_departure_comes_back_in_a_form_that_gives_the_same_answer(commute, at, expected, period):
    answer = commute.predict(WEST, EAST, at=at)
    assert (answer.at, period_of(read_at(commute.contents, at))) == (expected, period)
    assert commute.predict(WEST, EAST, at=answer.at) == answer


@pytest.mark.parametrize(
    "at",
    ["8", 0, "0830", "8.30", "25:00", "08:61", "soon", "Sunday", "holiday 08:30", "08:30+01:00"],
)
def test_a_strange_departure_is_refused(commute, at):
    with pytest.raises(InputError, match="cannot be read as a departure"):
        commute.predict(WEST, EAST, at=at)


@pytest.mark.parametrize(
    ("at", "message"),
    [
        ("2024-03-18", "no time of day"),
        ("20240318", "no time of day"),
        (date(2024, 3, 18), "no time of day"),
        ("2024-03-18 25:00", "cannot be read"),
        ("01/02/2024 8:30", "year first"),
    ],
)
def test_a_doubtful_date_is_refused(commute, at, message):
    with pytest.raises(InputError, match=message):
        commute.predict(WEST, EAST, at=at)


@pytest.mark.parametrize(("at", "period"), [("08:30", 7), ("00:30", 23), ("Sat 00:30", 24 + 23)])
def test_neuromlr_sees_the_typical_traffic_of_the_hour_before(commute, at, period):
    observed = hour_stamp(np.arange("1980-01-01", "2100-01-01", dtype="datetime64[h]"))
    stamp = hour_stamp([read_at(commute.contents, at)])
    assert Traffic(observed, np.empty(0)).rows(stamp) == [len(observed) + period]


def test_the_notes_say_what_a_time_means_and_when_no_trip_set_out(commute):
    [meaning] = commute.predict(WEST, EAST, at="08:30").notes
    assert "working day" in meaning
    assert commute.predict(WEST, EAST, at="2024-03-19T08:30").notes == []
    assert "working day between 2:00 and 3:00" in commute.predict(WEST, EAST, at="2:30").notes[1]
    [weekend] = commute.flows(pairs_of((WEST, EAST, 1)), at="Sunday 08:30").notes
    assert weekend.startswith("No training trip set out on a weekend,")


def test_a_departure_changes_the_flows_of_the_rows_that_have_none(commute):
    def north(pairs, **options):
        return total_at(commute, commute.flows(pairs, **options), ON_NORTH)

    pair = pairs_of((WEST, EAST, 100))
    morning, midday = north(pair, at="08:30"), north(pair, at="13:30")
    assert morning > midday + 10
    pairs = pd.concat([pair, pair]).assign(departure=["Monday 13:30", ""])
    assert north(pairs, at="08:30") == pytest.approx(morning + midday, abs=0.1)
    assert "for 1 of 2 rows" in commute.flows(pairs, at="08:30").notes[0]
    with pytest.raises(InputError, match="Every row has its own departure"):
        commute.flows(pairs[:1], at="08:30")


def test_a_column_of_timestamps_is_read_and_one_of_midnights_is_questioned(commute):
    pair = pairs_of((WEST, EAST, 100))
    typed = commute.flows(pair.assign(departure=pd.Timestamp("2024-03-18T07:30Z")))
    assert typed.layer.equals(commute.flows(pair, at="08:30").layer)
    assert "dates alone" in commute.flows(pair.assign(departure=pd.Timestamp(2024, 3, 18))).notes[0]


def test_pairs_take_the_departure_and_the_driver_of_a_click(commute):
    pair = pairs_of((WEST, EAST, 1))
    for options in ({}, {"at": "08:30"}, {"driver": "Ann"}, {"at": "08:30", "driver": "Ann"}):
        row = commute.predict_pairs(pair, models="choice", **options).layer.iloc[0]
        [route] = commute.predict(WEST, EAST, models="choice", **options).routes
        assert row["travel_time_s"] == pytest.approx(route.travel_time_s)
        assert row["probability"] == pytest.approx(route.probability)
    ann, bob = (commute.predict_pairs(pair, models="br2", driver=each) for each in ("Ann", "Bob"))
    assert ann.layer["length_m"][0] < bob.layer["length_m"][0]


def test_drivers_that_change_nothing_are_named_or_refused(commute):
    pairs = pairs_of((WEST, EAST, 1), (WEST, EAST, 1)).assign(Driver=["Cy", "Di"])
    assert "'Driver' is not used" in commute.flows(pairs).notes[0]
    assert "driver Cy or by 1 more" in commute.predict_pairs(pairs).notes[0]
    assert "changes nothing" in commute.predict_pairs(pairs, models="shortest").notes[0]
    assert (
        "changes nothing" in commute.predict(WEST, EAST, models="shortest", driver="Ann").notes[0]
    )
    with pytest.raises(InputError, match="Every row has its own driver"):
        commute.predict_pairs(pairs, driver="Ann")


@pytest.mark.parametrize("option", [{"at": "08:30"}, {"driver": "Ann"}])
def test_a_study_without_times_or_drivers_refuses_them(fork, option):
    with pytest.raises(InputError, match="would change nothing"):
        fork.predict(WEST, EAST, **option)
    with pytest.raises(InputError, match="would change nothing"):
        fork.predict_pairs(pairs_of((WEST, EAST, 1)), **option)
