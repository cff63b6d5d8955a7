import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine.core.errors import InputError, QuestionError
from route_predictor_plugin.engine.gps.fields import choose_fields, gps_columns
from route_predictor_plugin.engine.reading.opening import open_table
from route_predictor_plugin.settings import MatchSettings
from tests.engine.inputs import START_S, Read, assert_same_fixes, drive, east


def fleet(apart_m=5000, step_s=10, count=40):
    """Three vehicles on the road at once, with fields that do not tell them apart."""
    fixes = pd.concat(
        [
            drive(east(count, y=apart_m * k), after_s=k * step_s // 3, step_s=step_s, wagen=f"w{k}")
            for k in range(3)
        ],
        ignore_index=True,
    )
    rng = np.random.default_rng(0)
    return fixes.assign(row=fixes.index, satellites=rng.integers(4, 12, len(fixes)), firm="a")


def attention(read):
    return [each.item for each in read.gps.findings if each.needs_attention]


def answers(source, **settings):
    with pytest.raises(QuestionError) as asked:
        Read(source, **settings)
    return list(asked.value.answers.values())


@pytest.mark.parametrize("spacing", [{}, {"apart_m": 300, "step_s": 30}], ids=["jumps", "zigzags"])
def test_the_field_that_makes_the_movement_plausible_is_the_driver(spacing):
    read = Read(fleet(**spacing))
    assert_same_fixes(read, Read(fleet(**spacing), driver="wagen"))
    assert (read.sizes, attention(read)) == ([40] * 3, ["Driver"])
    assert read.gps.settings.driver == "wagen"


def test_a_known_name_gives_way_if_its_values_leave_the_vehicles_mixed():
    assert Read(fleet().assign(vehicle="van")).found["Driver"].startswith("wagen (the values of")


def test_a_finer_field_is_no_rival_but_a_crossing_one_is_asked_about():
    fixes = fleet()
    assert Read(fixes.assign(leg=fixes.index // 20)).gps.settings.driver == "wagen"
    swapped_halfway = (fixes.index // 40 + fixes.index % 40 // 20) % 3
    fixes = fixes.assign(crew=swapped_halfway)
    assert answers(fixes) == [{"driver": "wagen"}, {"driver": "crew"}]


def test_mixed_vehicles_that_no_field_parts_are_refused():
    for fixes, settings in ((fleet().drop(columns="wagen"), {}), (fleet(), {"driver": ""})):
        with pytest.raises(InputError, match="several vehicles are mixed; name the driver"):
            Read(fixes, **settings)


def test_a_flag_on_spikes_is_not_a_vehicle():
    xy, is_spike = np.array(east(200), float), np.arange(200) % 15 == 7
    xy[is_spike] += np.random.default_rng(0).normal(0, 9000, (is_spike.sum(), 2))
    assert Read(drive(xy, quality=is_spike)).gps.settings.driver is None


def test_a_copy_of_a_layer_keeps_every_field_that_may_name_the_vehicle():
    first_rows = fleet()[:30]

    def needed(rows):
        table, settings = open_table(rows), MatchSettings()
        return gps_columns(table, choose_fields(table, settings), settings)

    assert "wagen" in needed(first_rows)
    assert "wagen" not in needed(first_rows.assign(cab=1))


def test_a_trip_field_that_numbers_the_fixes_is_passed_over():
    fixes = drive(east(9), trace_id=range(9), agent_id=6).drop(columns="time")
    assert Read(fixes.rename(columns={"lon": "x_coord", "lat": "y_coord"})).sizes == [9]


TIMES = {
    "epoch": lambda time: {"moment": START_S + 10 * time.index},
    "epoch in ms": lambda time: {"moment": 1000 * (START_S + 10 * time.index)},
    "text": lambda time: {"moment": time.dt.strftime("%d %b %Y %H:%M:%S")},
    "two fields": lambda time: {"tag": time.dt.strftime("%d.%m.%Y"), "uhr": time.dt.strftime("%X")},
    "an unknown date": lambda time: {"tag": time.dt.date, "time": time.dt.strftime("%X")},
    "beside elapsed time": lambda time: {"elapsed": 10 * time.index, "moment": time},
    "beside the start": lambda time: {"start_time": time[0], "moment": time},
    "mgmt is not GMT": lambda time: {"mgmt_time": time},
    "a stated offset": lambda time: {"Time (UTC-5)": time - pd.Timedelta(hours=6)},
}


@pytest.mark.parametrize("kind", TIMES)
def test_times_are_found_under_any_name(kind):
    fixes = drive(east(12), trip=1)
    decoys = {"osm_way": 1_200_000_000 + fixes.index // 3 * 7919, "phone": 1_555_123_456}
    renamed = fixes.drop(columns="time").assign(**decoys, **TIMES[kind](fixes["time"]))
    assert_same_fixes(Read(renamed), Read(fixes))


def test_two_times_that_disagree_are_asked_about():
    fixes = drive(east(12)).rename(columns={"time": "sent"})
    assert Read(fixes.assign(got=fixes["sent"] + pd.Timedelta("2s"))).gps.settings.time == "sent"
    hour_later = fixes.assign(got=fixes["sent"] + pd.Timedelta("1h"))
    assert answers(hour_later) == [{"time": "sent"}, {"time": "got"}]


def without_header(fixes, path, separator=","):
    fixes.to_csv(path, header=False, index=False, sep=separator)
    return path


def test_columns_with_no_header_are_found_by_their_values(tmp_path):
    beijing = fleet().assign(lon=lambda f: f["lon"] + 125)
    read = Read(without_header(beijing[["wagen", "time", "lon", "lat"]], tmp_path / "g.txt"))
    assert_same_fixes(read, Read(beijing, driver="wagen"))


def test_a_folder_of_cabs_with_no_header_is_read_with_hints(tmp_path):
    for cab in "ab":
        fixes = drive(east(12), occupied=1).assign(time=START_S + 10 * np.arange(12))
        fixes = fixes.assign(lon=fixes["lon"] - 113.8, lat=fixes["lat"] - 3.4123)
        without_header(
            fixes[["lat", "lon", "occupied", "time"]][::-1], tmp_path / f"{cab}.txt", " "
        )
    read = Read(tmp_path)
    assert (read.sizes, read.found["Unused columns"]) == ([12, 12], "column 3")
    assert "set driver_from to file" in read.found["Driver"]


def test_coordinates_that_are_on_land_either_way_round_are_asked_about(tmp_path):
    rome = drive(east(12)).assign(lon=lambda f: f["lon"] + 21.1, lat=lambda f: f["lat"] + 0.7512)
    path = without_header(rome, tmp_path / "g.csv")
    here, elsewhere = answers(path)
    assert_same_fixes(Read(path, **here), Read(rome))
    assert elsewhere == {"x": "column 3", "y": "column 2"}


def test_swapped_coordinates_can_be_swapped_back():
    fixes = drive(east(12)).assign(lon=lambda f: f["lon"] + 125)
    swapped = fixes.rename(columns={"lon": "lat", "lat": "lon"})
    assert_same_fixes(Read(swapped, **answers(swapped)[0]), Read(fixes))


@pytest.mark.parametrize(
    ("field", "free", "fare", "given"),
    [("state", "Vacant", "Hired", None), ("vacant", 1, 0, "vacant"), ("hired", "N", "Y", None)],
)
def test_the_hint_keeps_the_status_that_means_a_fare(field, free, fare, given):
    fixes = drive(east(12), **{field: [free] * 7 + [fare] * 5})
    hint = Read(fixes, status=given).found["Status"].partition("set status to ")[2]
    assert Read(fixes, status=hint).sizes == [5]


def test_ids_that_a_spreadsheet_rounded_are_refused():
    with pytest.raises(InputError, match="spreadsheet"):
        Read(drive(east(12), trip="1.37264E+18"))


def parts_of(time):
    names = ("year", "month", "day", "hour", "minute", "second")
    return {name: getattr(time.dt, name) for name in names}


def day_number_and_clock(time):
    return {"date": 45488, "time": time.dt.strftime("%H:%M:%S")}  # 15 July 2024


def date_parts_and_clock(time):
    return {"year": 2024, "month": 7, "day": 15, "time": time.dt.strftime("%H:%M:%S")}


def year_last(time):
    return {"time": time.dt.strftime("%a %b %d %H:%M:%S +0100 %Y")}


def beside_a_scheduled_start(time):
    return {"start_date": "20240715", "start_time": "08:00:00", "seen": time}


@pytest.mark.parametrize(
    "spell",
    [parts_of, date_parts_and_clock, day_number_and_clock, year_last, beside_a_scheduled_start],
)
def test_the_time_is_found_in_other_fields_and_again_by_the_settings_that_are_kept(spell):
    fixes = drive(east(20), driver="a")
    spelled = fixes.drop(columns="time").assign(**spell(fixes["time"]))
    read = Read(spelled)
    assert read.used["time_s"].tolist() == [START_S + 10 * k for k in range(20)]
    kept = read.gps.settings
    assert_same_fixes(Read(spelled, time=kept.time, date=kept.date), read)


def test_hours_and_minutes_that_were_derived_from_a_time_do_not_replace_it():
    fixes = drive(east(20))
    derived = fixes.assign(hour=8, minute=fixes["time"].dt.minute)
    assert_same_fixes(Read(derived.rename(columns={"time": "seen"})), Read(fixes))


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"time": ["30:00.0", "30:10.0"]}, "lost digits"),
        ({"time": ["1.72103E+12", "1.72104E+12"]}, "lost digits"),
        ({"time": ["5/31/2024 23:59:55", "2024-01-06 00:00:05"]}, "day and month seem swapped"),
        ({"time": ["08:30:00", "08:30:10"], "date": 150724}, "'150724' beside the times"),
    ],
)
def test_times_that_would_read_as_other_times_are_refused(fields, cause):
    with pytest.raises(InputError, match=cause):
        Read(drive(east(2)).assign(**fields))


def test_a_clock_with_no_am_or_pm_needs_attention():
    def trips(hours):
        return pd.concat([drive(east(6), after_s=3600 * (each - 8), trip=each) for each in hours])

    assert attention(Read(trips(range(1, 13)))) == ["Hours"]
    assert attention(Read(trips(range(1, 14)))) == []


def test_the_day_is_never_taken_for_the_driver():
    with pytest.raises(InputError, match="check the time field"):
        Read(fleet().rename(columns={"wagen": "day"}))


def test_degrees_may_have_compass_letters_or_be_scaled():
    fixes = drive(east(20))
    lon, lat = fixes["lon"], fixes["lat"]
    lettered = fixes.assign(lon=(-lon).astype(str) + "° W", lat="N" + lat.astype(str))
    scaled = fixes[["time"]].assign(longitudeE7=(lon * 1e7).round(), latitudeE7=(lat * 1e7).round())
    for spelled in (lettered, scaled):
        assert_same_fixes(Read(spelled), Read(fixes))


def test_rounded_positions_need_attention():
    fixes = drive(east(20))
    assert attention(Read(fixes.round({"lon": 3, "lat": 3}))) == ["Precision"]
    assert attention(Read(fixes.round({"lon": 4, "lat": 4}))) == []
