from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.gps import cutting, reading, scanning
from route_predictor_plugin.engine.gps.trips import Fate
from tests.engine.inputs import Read, assert_same_fixes, degrees, drive, east, two_drivers


def joined(*parts):
    return pd.concat(parts, ignore_index=True)


@pytest.mark.parametrize("seed", range(4))
def test_the_order_of_the_rows_changes_nothing(seed):
    rng = np.random.default_rng(seed)
    fixes = drive(rng.normal(0, 60, (300, 2)).cumsum(axis=0), cab=rng.choice(["a", "b"], 300))
    fixes["time"] += pd.to_timedelta(rng.choice([0, 0, 0, 10, 20], 300), "s")
    fixes["occupied"] = rng.random(300) < 0.9
    expected = Read(fixes)
    assert expected.count(Fate.REPEATED) > 0
    for other in (fixes[::-1], fixes.sample(frac=1, random_state=seed)):
        assert_same_fixes(Read(other), expected)


def test_repeated_rows_are_dropped():
    read = Read(joined(two_drivers(), two_drivers()[:3]))
    assert (read.sizes, read.count(Fate.REPEATED)) == ([6, 5], 3)


def test_a_long_silence_ends_a_trip_unless_the_user_named_it():
    fixes = joined(drive(east(5)), drive(east(4, start=900), after_s=1500))
    assert Read(fixes).sizes == [5, 4]
    assert Read(fixes.assign(trip=1)).sizes == [9]


@pytest.mark.parametrize(
    ("stopped_h", "resumed_h", "resumed_at_m", "first_part"),
    [
        (0, 24, 400, "1#2"),
        (12, 22, 400, "1#2"),
        (0, 2, 3000, "1#2"),
        (0, 8, 400, "1"),
        (15, 17, 400, "1"),
    ],
    ids=["next day", "next morning", "elsewhere", "a long stop", "a stop over midnight"],
)
def test_an_id_that_comes_back_is_a_new_trip_or_a_later_part(
    stopped_h, resumed_h, resumed_at_m, first_part
):
    before = drive(east(5), after_s=3600 * stopped_h, trip=1)
    read = Read(
        joined(before, drive(east(4, start=resumed_at_m), after_s=3600 * resumed_h, trip=1))
    )
    assert read.trips["trip"].tolist() == ["1", "1#2"]
    assert read.trips["first_part"].tolist() == ["1", first_part]


def test_a_trip_over_midnight_is_one_trip_with_times_or_with_dates_alone():
    fixes = drive(east(12), after_s=15.5 * 3600 - 55, trip=1)
    assert fixes["time"].dt.day.nunique() == 2
    assert Read(fixes).sizes == [12]
    assert Read(fixes.assign(time=fixes["time"].dt.normalize())).sizes == [12]


def test_trip_numbers_may_restart_on_each_date_that_has_no_time_of_day():
    fixes = joined(*(drive(east(15), after_s=day * 86_400, trip=1) for day in range(3)))
    read = Read(fixes.assign(time=fixes["time"].dt.normalize()))
    assert read.sizes == [15, 15, 15]
    assert read.trips["first_part"].is_unique


def test_trip_numbers_may_restart_in_each_file_that_has_no_dates(tmp_path):
    for day in range(2):
        fixes = drive(east(5, y=day * 100), trip=1, driver="Ana").assign(time=range(0, 50, 10))
        fixes.to_csv(tmp_path / f"day{day}.csv")
    read = Read(tmp_path)
    assert (read.trips["trip"].tolist(), read.sizes) == (["day0/1", "day1/1"], [5, 5])


def test_drivers_may_number_their_trips_alike():
    assert Read(two_drivers().assign(trip=1)).trips["trip"].tolist() == ["Ana/1", "Zé/1"]


def test_a_dense_track_carries_on_through_a_tunnel():
    before, after = east(60, step=15), east(60, start=7000, step=15)
    assert Read(joined(drive(before, step_s=1), drive(after, step_s=1, after_s=460))).sizes == [120]


def test_fixes_that_are_always_minutes_apart_stay_one_trip():
    assert Read(drive(east(6, step=500), step_s=400)).sizes == [6]


@pytest.mark.parametrize("fields", [{}, {"trip": "t"}])
def test_a_long_stop_ends_a_trip_and_a_red_light_does_not(fields):
    jitter = np.random.default_rng(0).normal((500, 0), 4, (60, 2)).tolist()
    read = Read(drive([*east(5), *jitter, *east(5, start=600)], **fields))
    assert (read.sizes, read.count(Fate.STANDING)) == ([6, 6], 58)
    assert Read(drive([*east(5), *jitter[:12], *east(5, start=600)], **fields)).sizes == [22]


def test_waiting_before_a_trip_leaves_it_its_id_and_delays_its_departure():
    read = Read(drive([(0, 0)] * 60 + east(5, start=100), trip="t"))
    assert read.trips["trip"].tolist() == ["t"]
    assert str(read.trips["departure"][0]) == "2024-07-15 08:39:50"


def test_each_mode_has_its_own_limits():
    stroll = drive([*east(9, step=14), *[(126, 0)] * 36, *east(9, start=140, step=14)])
    assert (len(Read(stroll, mode="foot").sizes), len(Read(stroll, mode="car").sizes)) == (1, 2)
    stroll.loc[4, ["lon", "lat"]] = degrees([(56, 400)])[0]
    assert [Read(stroll, mode=mode).count(Fate.TOO_FAST) for mode in ("foot", "car")] == [1, 0]


def test_a_status_ends_trips_and_one_value_can_be_kept():
    fixes = drive(east(12), occupied=[1] * 4 + [0] * 3 + [1] * 5)
    assert Read(fixes).sizes == [4, 3, 5]
    assert "set status to occupied=1" in Read(fixes).found["Status"]
    assert Read(fixes, status="").sizes == [12]
    for table in (fixes, fixes.astype({"occupied": bool}), fixes.astype({"occupied": float})):
        read = Read(table, status="Occupied = 1")
        assert (read.sizes, read.gps.dropped) == ([4, 5], {Fate.OTHER_STATUS: 3})
    with pytest.raises(InputError, match="status occupied=busy; keep one of 0, 1"):
        Read(fixes, status="occupied=busy")


def test_made_trip_ids_stay_the_same_in_a_larger_file():
    first = drive(east(5), after_s=9000, cab="a")
    larger = joined(drive(east(5), cab="a"), drive(east(5), cab="0"), first)
    assert Read(first).trips["trip"].tolist() == ["a@2024-07-15T10:00:00Z"]
    assert "a@2024-07-15T10:00:00Z" in set(Read(larger).trips["trip"])


@pytest.mark.parametrize("spikes", [[0], [1], [5], [11], [4, 5, 6], [0, 1], [2, 8]])
@pytest.mark.parametrize("away_m", [2500, 900_000])
def test_spikes_are_dropped_wherever_they_fall(spikes, away_m):
    xy = np.array(east(12), float)
    xy[spikes, 1] = away_m
    read = Read(drive(xy))
    assert np.flatnonzero(read.fixes["fate"] == Fate.TOO_FAST).tolist() == spikes
    assert read.gps.extent[3] < 41.151


def test_fixes_with_no_position_time_or_real_date_are_counted():
    fixes = drive(east(12))
    fixes.loc[2, ["lon", "lat"]] = 0
    fixes.loc[3, "lat"] = np.nan
    fixes.loc[5, "time"] = pd.Timestamp("1970-01-01 00:00:07")
    fixes.loc[7, "time"] = pd.NaT
    read = Read(fixes)
    assert [read.count(fate) for fate in (Fate.NO_POSITION, Fate.WRONG_DATE, Fate.NO_TIME)] == [
        2,
        1,
        1,
    ]
    assert read.sizes == [8]


def test_the_extent_leaves_out_a_stray_trip_but_not_a_real_one_far_away():
    town = [drive(east(12), trip=trip) for trip in "abc"]
    assert Read(joined(*town, drive(east(3, y=200_000), trip="d"))).gps.extent[3] < 41.2
    assert Read(joined(*town, drive(east(30, y=200_000), trip="d"))).gps.extent[3] > 42.9


def test_trips_on_both_sides_of_the_180th_meridian_are_kept():
    longitudes = np.concatenate([start + 0.001 * np.arange(6) for start in (179.9, 179.8, -179.9)])
    fixes = drive(east(18), trip=np.repeat([1, 2, 3], 6)).assign(lon=longitudes, lat=-16.8)
    assert Read(fixes).gps.extent[::2] == pytest.approx((-179.9, 179.905))


def test_without_times_rows_keep_their_order_and_a_jump_ends_a_trip():
    fixes = drive([*east(6, step=-50), *east(5, y=3000, step=50)]).drop(columns="time")
    read = Read(fixes)
    assert read.sizes == [6, 5]
    assert read.used["lon"].tolist() == fixes["lon"].round(6).tolist()
    assert "No times" in read.found["Time"]
    assert "one driver's" in read.found["Driver"]
    assert_same_fixes(Read(fixes.assign(seq=range(11)).sample(frac=1, random_state=0)), read)


def test_fixes_that_all_bear_the_trips_start_time_keep_their_order():
    read = Read(drive(east(5, step=-100), step_s=0, trip=1))
    assert np.diff(read.used["time_s"]).tolist() == [15] * 4
    assert read.used["lon"].is_monotonic_decreasing
    assert "15 s apart" in read.found["Spacing of fixes"]


@pytest.mark.parametrize(
    ("module", "limit"), [(cutting, "MAX_TRIP_FIXES"), (scanning, "MAX_TRACK_FIXES")]
)
def test_too_many_fixes_are_refused(monkeypatch, module, limit):
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(InputError, match="more fixes than the limit of 5"):
        Read(two_drivers())


def test_a_driver_with_too_many_fixes_stops_the_reading_of_a_folder(monkeypatch, tmp_path):
    monkeypatch.setattr(scanning, "MAX_TRACK_FIXES", 5)
    monkeypatch.setattr(scanning, "_CHUNK_FIXES", 1)
    opened = Mock(wraps=reading.open_gps_table)
    monkeypatch.setattr(reading, "open_gps_table", opened)
    for day in range(4):
        drive(east(6), after_s=day * 86_400, driver="Ana").to_csv(tmp_path / f"{day}.csv")
    with pytest.raises(InputError, match="more fixes than the limit of 5"):
        Read(tmp_path)
    assert opened.call_count == 2
