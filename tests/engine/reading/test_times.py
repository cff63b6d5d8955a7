import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.reading.times import TimeReader
from tests.engine.inputs import START, START_S, Read, as_points, drive, east

FIXES = drive(east(5))
SECONDS = START_S + 10 * np.arange(5)
CLOCK = FIXES["time"].dt
UTC = (FIXES["time"] - pd.Timedelta(hours=1)).dt


@pytest.mark.parametrize(
    "times",
    [
        *map(
            CLOCK.strftime,
            [
                "%Y-%m-%d %H:%M:%S",
                "%Y-%m-%dT%H:%M:%S.000+01:00",
                "%Y-%m-%d %H:%M:%S +0100",
                "%Y/%m/%d %H:%M:%S+01",
                "%d/%m/%Y %H:%M:%S",
                "%d.%m.%y %H:%M:%S,0",
                "%m/%d/%Y %I:%M:%S %p",
                "%d-%b-%Y %H:%M:%S",
                "%B %d, %Y, %H:%M:%S",
                "%a, %d %b %Y %H:%M:%S +0100",
                "%A %d. %B %Y %H.%M.%S GMT+1",
                "%b %d %y %I:%M:%S a.m.",
                "%Y%m%dT%H%M%S",
                "%Y%m%d%H%M%S",
            ],
        ),
        UTC.strftime("%Y-%m-%dT%H:%M:%SZ"),
        UTC.strftime("%Y-%m-%d %H:%M:%S UTC"),
        UTC.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        (FIXES["time"] + pd.Timedelta(hours=4.5)).dt.strftime("%d/%m/%Y %H:%M:%S+05:30"),
        SECONDS,
        SECONDS * 1000,
        SECONDS * 10**9,
        SECONDS.astype(str),
        [f"{second},0" for second in SECONDS],
        (FIXES["time"] - pd.Timestamp("1899-12-30")) / pd.Timedelta(days=1),
    ],
    ids=lambda times: str(times[0]),
)
def test_each_spelling_gives_the_same_instants(times):
    read = Read(FIXES.assign(time=times))
    assert read.used["time_s"].tolist() == SECONDS.tolist()
    assert read.trips["departure"].tolist() == [START]


@pytest.mark.parametrize("date", ["15/07/2024", 20240715, START.date(), START.normalize()])
@pytest.mark.parametrize(
    "times", [CLOCK.strftime("%H:%M:%S"), CLOCK.time, CLOCK.strftime("%H%M%S")]
)
def test_the_date_may_stand_in_a_field_of_its_own(date, times):
    assert Read(FIXES.assign(Date=date, time=times)).used["time_s"].tolist() == SECONDS.tolist()


def test_fractions_and_afternoons_are_kept():
    times = [f"7/15/2024 12:00:0{second}.25 PM" for second in range(0, 10, 2)]
    assert Read(FIXES.assign(time=times)).used["time_s"][0] == START_S + 3.5 * 3600 + 0.25


def test_an_ambiguous_date_is_asked_about_unless_another_row_settles_it():
    fixes = FIXES.assign(time=CLOCK.strftime("01/02/2024 %H:%M:%S"))
    with pytest.raises(InputError, match=r"'01/02/2024 08:30:00'.*date_order"):
        Read(fixes)
    assert Read(fixes, date_order="day-first").trips["departure"][0].month == 2
    assert Read(fixes, date_order="month-first").trips["departure"][0].month == 1
    later = pd.concat([fixes, FIXES.assign(time=CLOCK.strftime("01/13/2024 %H:%M:%S"))])
    assert Read(later).trips["departure"].dt.day.tolist() == [2, 13]
    with pytest.raises(InputError, match="cannot be read day-first"):
        Read(later, date_order="day-first")


def test_hours_are_local_in_summer_and_in_winter():
    half_a_year_s = 182 * 86_400
    fixes = pd.concat([FIXES.assign(time=SECONDS), FIXES.assign(time=SECONDS + half_a_year_s)])
    assert Read(fixes).trips["departure"].dt.hour.tolist() == [8, 7]
    assert Read(fixes, time_zone="asia/tokyo").trips["departure"].dt.hour.tolist() == [16, 16]
    with pytest.raises(InputError, match="'Porto' is not known"):
        Read(fixes, time_zone="Porto")


@pytest.mark.parametrize("start", ["2024-10-27 00:50", "2024-10-27 01:50", "2024-03-31 00:50"])
@pytest.mark.parametrize("step", [1, -1])
def test_a_trip_stays_whole_while_the_clocks_change(start, step):
    instants = pd.date_range(start, periods=20, freq="min", tz="UTC")
    fixes = drive(east(20)).assign(time=instants.tz_convert("Europe/Lisbon").tz_localize(None))
    read = Read(fixes[::step], mode="foot")
    assert read.used["time_s"].tolist() == instants.as_unit("s").asi8.tolist()


def test_a_shapefile_date_field_is_named_and_the_rows_keep_their_order(tmp_path):
    fixes = drive(east(5, step=-100), trip=1).assign(time=START.date())
    as_points(fixes).to_file(tmp_path / "g.shp", use_arrow=True)
    read = Read(tmp_path / "g.shp")
    assert "dates with no time" in read.found["Time"]
    assert read.used["lon"].tolist() == fixes["lon"].round(6).tolist()
    assert read.trips["departure"].isna().all()


@pytest.mark.parametrize("times", [[0, 10, 20, 30, 40], [f"0:00:{s}0" for s in range(5)]])
def test_seconds_from_the_start_order_the_fixes_but_give_no_hour(times):
    read = Read(FIXES.assign(time=times)[::-1])
    assert read.used["time_s"].tolist() == [0, 10, 20, 30, 40]
    assert read.trips["departure"].isna().all()
    assert "ignore the time of day" in read.found["Time"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("12:05 AM", 300),
        ("12:05 pm", 43_500),
        ("1:05:00,5 PM", 47_100.5),
        ("100:00:01", 360_001),
        ("00:00 -05:30", 19_800),
        ("2 Sept 1970", 244 * 86_400),
    ],
)
def test_each_part_of_a_time_adds_its_seconds(text, seconds):
    assert TimeReader("auto").read(pd.Series([text]), "time").day_first.tolist() == [seconds]


@pytest.mark.parametrize("text", ["30/02/2024 08:30", "8:75", "30:05.123", "Jul 2024", "8:30 CET"])
def test_what_is_only_nearly_a_time_is_refused(text):
    with pytest.raises(InputError, match="is not a time"):
        TimeReader("auto").read(pd.Series([text]), "time")
