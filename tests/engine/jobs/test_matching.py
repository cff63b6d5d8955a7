import json
from dataclasses import asdict
from itertools import pairwise

import geopandas as gpd
import numba
import numpy as np
import pandas as pd
import pytest

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.gps import reading
from route_predictor_plugin.engine.layers.matching import fixes_layer
from route_predictor_plugin.engine.matching import matcher
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.settings import MatchSettings
from tests.engine.matching.towns import CENTRE, gps_table, grid_streets, road_layer

ROADS = road_layer(grid_streets(6))
WAYS = [[(50, a), (b, a), (b, 550)] for a in range(0, 401, 100) for b in range(200, 601, 100)]


def routes_of(study):
    return study.layer("matched").set_index("trip").sort_index()


def files_of(study):
    return {path: path.read_bytes() for path in study.folder.rglob("*") if path.is_file()}


@pytest.fixture
def study(tmp_path):
    return Study.match(ROADS, gps_table(WAYS), tmp_path / "study")


def test_every_fix_and_trip_is_accounted_for(tmp_path):
    gps = gps_table([*WAYS[:5], [(900, 0), (900, 600)], [(50, 0), (1200, 0)], [(0, 0), (20, 0)]])
    gps.loc[3, ["longitude", "latitude"]] = 0
    gps = pd.concat([gps, gps[10:12]])
    study = Study.match(ROADS, gps, tmp_path / "study")

    counts = study.contents.facts["counts"]
    reasons = study.layer("fixes")["reason"].value_counts().to_dict()
    assert counts["fixes"] == {"read": len(gps), "used": reasons.pop(""), "dropped": reasons}
    assert (reasons["no position"], reasons["repeated"]) == (1, 2)
    dropped = {"far from roads": 1, "trip too short": 1}
    assert counts["trips"] == {"read": 8, "used": 6, "dropped": dropped}


def test_the_fixes_layer_announces_the_rows_that_it_has(tmp_path):
    gps = gps_table(WAYS[:4]).assign(hired=lambda fixes: fixes.index % 30 > 1)
    gps.loc[5, "time"], gps.loc[6, "time"] = pd.NaT, pd.Timestamp("1971")
    first = gps[gps["trip"] < "trip2"]
    study = Study.match(ROADS, first, tmp_path / "study", status="hired=1").add(gps)
    assert len(study.contents.facts["counts"]["fixes"]["dropped"]) == 4
    assert fixes_layer(study.contents).rows == len(study.layer("fixes"))


def test_one_trip_matches_and_exports(tmp_path):
    study = Study.match(ROADS, gps_table([[(50, 0), (250, 0)]]), tmp_path / "study")
    study.export("matched", tmp_path / "matched.gpkg")
    (route,) = gpd.read_file(tmp_path / "matched.gpkg").itertuples()
    assert (route.trip, route.driver, route.roads) == ("trip0", "cab0", "r0,r2,r4")
    assert (route.departure, route.duration_s) == (pd.Timestamp("2024-05-06 08:00"), 20)
    assert route.length_m == pytest.approx(200, abs=6)


def test_when_nothing_matches_the_reasons_are_ranked_and_the_study_is_untouched(study):
    before = files_of(study)
    gps = gps_table([[(0, 0), (20, 0)], [(900, 0), (900, 600)], [(800, 0), (800, 600)]])
    with pytest.raises(InputError, match=r"2 far from roads, 1 trip too short.*cover the trips"):
        Study.match(ROADS, gps, study.folder, overwrite=True)
    assert files_of(study) == before


@pytest.mark.parametrize("side_streets", [0, 3], ids=["a tunnel", "a street with junctions"])
def test_a_long_gap_is_poor_only_where_the_trip_could_have_turned(tmp_path, side_streets):
    ends = [0, 600, 1400, 2200, 3000, 3800, 4400]
    sides = [[(x, 0), (x, 300)] for x in (600, 3800, *ends[2 : 2 + side_streets])]
    roads = road_layer([*([(a, 0), (b, 0)] for a, b in pairwise(ends)), *sides])
    gps = gps_table([[(0, 0), (4400, 0)]]).drop(range(12, 77))
    routes = routes_of(Study.match(roads, gps, tmp_path / "study"))
    assert routes["poor"].tolist() == [side_streets > 0]


@pytest.mark.parametrize(("road_class", "routes"), [("ferry", 1), ("primary", 2)])
def test_a_ship_may_stray_from_the_line_of_its_ferry(tmp_path, road_class, routes):
    roads = road_layer([[(0, 0), (500, 0)], [(500, 0), (3000, 0)], [(3000, 0), (3500, 0)]])
    roads["highway"] = ["primary", road_class, "primary"]
    gps = gps_table([[(0, 0), (560, 0), (1700, 500), (2940, 0), (3500, 0)]])
    matched = routes_of(Study.match(roads, gps, tmp_path / "study"))
    assert matched["poor"].tolist() == [False] * routes


def test_trips_that_break_at_a_one_way_street_put_the_mode_in_doubt(study, tmp_path):
    def is_flagged(study):
        return any(row.needs_attention and row.setting == "mode" for row in study.contents.findings)

    roads = road_layer([[(0, 0), (500, 0)], [(900, 0), (1400, 0)]], [[(900, 0), (500, 0)]])
    assert is_flagged(Study.match(roads, gps_table([[(0, 0), (1400, 0)]]), tmp_path / "against"))
    assert not is_flagged(study)


def test_the_roads_layer_has_names_and_speed_limits(tmp_path):
    roads = ROADS.assign(name="High Street", maxspeed="30")
    layer = Study.match(roads, gps_table(WAYS[:1]), tmp_path / "study").layer("roads")
    assert (set(layer["name"]), set(layer["speed_limit_kmh"])) == ({"High Street"}, {30})


def test_a_route_far_from_its_fixes_is_poor_and_stays_out_of_training(tmp_path):
    beside = gps_table([[(100, -24), (500, -24)]], name="beside", start="2024-06-01", step_s=2)
    study = Study.match(ROADS, pd.concat([gps_table(WAYS), beside]), tmp_path / "study")
    routes = routes_of(study)
    assert routes.index[routes["poor"]].tolist() == ["beside0"]
    assert "beside0" not in set(study.contents.side(routes.loc["beside0", "split"]).table["trip"])


def test_row_order_crs_threads_and_batches_do_not_change_the_routes(
    sample_files, matched_study, tmp_path, monkeypatch
):
    roads, gps = (gpd.read_file(sample_files[name], use_arrow=True) for name in ("roads", "gps"))
    monkeypatch.setattr(numba.config, "NUMBA_NUM_THREADS", 5)
    monkeypatch.setattr(matcher, "CHUNK_FIXES", 700)
    monkeypatch.setattr(reading, "BATCH_FIXES", 30_000)
    other = Study.match(
        roads.sample(frac=1, random_state=0).to_crs(3857),
        gps.sample(frac=1, random_state=1).to_crs(3034),
        tmp_path / "study",
    )
    ours, theirs = matched_study.contents.matched, other.contents.matched
    np.testing.assert_array_equal(ours.roads.values, theirs.roads.values)
    np.testing.assert_allclose(ours.entered_s, theirs.entered_s, atol=0.01)
    pd.testing.assert_frame_equal(ours.table, theirs.table, atol=0.01)


def test_held_out_trips_change_no_estimate_and_no_training_route(study, tmp_path):
    routes = routes_of(study)
    held_out = routes.index[routes["split"] != "train"]
    gps = gps_table(WAYS)
    gps = gps.mask(gps["trip"].isin(held_out), gps_table(WAYS, noise_m=15))
    other = Study.match(ROADS, gps, tmp_path / "other")
    assert len(held_out)
    assert other.contents.facts["estimates"] == study.contents.facts["estimates"]
    pd.testing.assert_frame_equal(routes_of(other).query("split == 'train'"), routes.drop(held_out))


def test_copies_of_a_trip_and_its_parts_stay_on_one_side(tmp_path):
    copies = [gps_table(WAYS, name=f"copy{n}-", start=f"2024-0{n}-01") for n in (1, 2, 3)]
    copies.append(gps_table([way[::-1] for way in WAYS], name="copy1-", start="2024-01-01 02:00"))
    routes = Study.match(ROADS, pd.concat(copies), tmp_path / "study").contents.matched.table
    sides = routes.groupby(routes["trip"].str.extract(r"-(\d+)")[0])["split"]
    assert (sides.size() == 4).all()
    assert (sides.nunique() == 1).all()
    assert routes["split"].nunique() > 1


def numbered_daily(days, first_day=1):
    """One driver, whose five trips of each day are numbered from 0."""
    tables = [
        gps_table(WAYS[:5], name="", start=f"2024-05-{day:02} 08:00", noise_m=1 + day / 20)
        for day in range(first_day, first_day + days)
    ]
    return pd.concat(tables).assign(driver="Ana")


def test_trip_numbers_that_restart_each_day_are_separate_trips(tmp_path):
    by_date = routes_of(Study.match(ROADS, numbered_daily(20), tmp_path / "date", split="date"))
    days = by_date["departure"].dt.day.groupby(by_date["split"]).agg(["min", "max"])
    assert days.T.to_dict("list") == {"train": [1, 14], "validation": [15, 16], "test": [17, 20]}
    by_trip = routes_of(Study.match(ROADS, numbered_daily(20), tmp_path / "trip"))
    assert set(by_trip["split"]) == {"train", "validation", "test"}
    assert (by_trip.groupby(by_trip["departure"].dt.hour)["split"].nunique() > 1).all()


@pytest.mark.parametrize("split", ["trip", "date"])
def test_trip_numbers_that_restart_in_added_gps_are_separate_trips(tmp_path, split):
    study = Study.match(ROADS, numbered_daily(1), tmp_path / "study", split=split)
    for day in range(2, 8):
        study.add(numbered_daily(1, day))
    routes = routes_of(study)
    assert len(routes) == 35
    assert routes[routes["departure"].dt.hour == 8]["split"].nunique() > 1


def test_a_trip_that_goes_on_in_added_gps_stays_on_its_side(study):
    study.add(gps_table([way[::-1] for way in WAYS], start="2024-05-06 08:20"))
    routes = routes_of(study)
    sides = routes["split"].groupby(routes.index.str.removesuffix(" (2)"))
    assert (sides.size() == 2).all()
    assert (sides.nunique() == 1).all()


def test_a_study_is_replaced_only_with_overwrite(study):
    before, routes = files_of(study), pd.DataFrame({"roads": ["r0,r2,r4"]})
    for make, trips in ((Study.match, gps_table(WAYS[:1])), (Study.import_routes, routes)):
        with pytest.raises(InputError, match="already holds a study"):
            make(ROADS, trips, study.folder)
        assert files_of(study) == before
    assert len(routes_of(Study.import_routes(ROADS, routes, study.folder, overwrite=True))) == 1
    assert (
        len(routes_of(Study.match(ROADS, gps_table(WAYS[:2]), study.folder, overwrite=True))) == 2
    )


def ignored(study):
    return [line for line in study.summary().report if "had no effect" in line]


@pytest.mark.parametrize(
    ("name", "value", "others"),
    [
        ("interval_s", 5, {}),
        ("driver_from", "file", {}),
        ("date", "day", {}),
        ("date_order", "day-first", {}),
        ("time_zone", "Asia/Tokyo", {"time": ""}),
    ],
)
def test_a_setting_with_nothing_to_act_on_is_named(tmp_path, name, value, others):
    gps = gps_table(WAYS[:2]).assign(day="2024-05-06")
    (line,) = ignored(Study.match(ROADS, gps, tmp_path / "study", **{name: value}, **others))
    assert f"{name} had" in line


def test_a_seed_is_refused_for_a_split_by_date(tmp_path):
    with pytest.raises(InputError, match="the seed would do nothing"):
        Study.match(ROADS, gps_table(WAYS), tmp_path / "study", split="date", seed=3)


def test_settings_that_act_or_keep_their_defaults_are_not_named(tmp_path):
    gps = gps_table(WAYS[:2])
    assert not ignored(Study.match(ROADS, gps, tmp_path / "defaults", **asdict(MatchSettings())))
    start = gps.groupby("trip")["time"].transform("min")
    gps = gps.assign(day=start.dt.strftime("%d/%m/%Y"), time=start.dt.strftime("%H:%M:%S"))
    (tmp_path / "gps").mkdir()
    gps.drop(columns="driver").to_csv(tmp_path / "gps" / "ana.csv")
    settings = {"interval_s": 5, "driver_from": "file", "date": "day", "date_order": "day-first"}
    settings |= {"time_zone": "Asia/Tokyo", "seed": 3}
    study = Study.match(ROADS, tmp_path / "gps", tmp_path / "study", **settings)
    assert not ignored(study)
    assert not ignored(study.add(gps_table(WAYS[2:3]), date=""))
    assert len(ignored(study.add(gps_table(WAYS[3:4], start="2025"), date="", interval_s=7))) == 1


@pytest.mark.parametrize(
    "setting",
    [{"join_m": 3}, {"direction": "id"}, {"area": "a.gpkg"}, {"seed": 1}, {"mode": "foot"}],
)
def test_adding_refuses_a_setting_that_it_cannot_change(study, setting):
    with pytest.raises(InputError, match=f"made with {next(iter(setting))} = "):
        study.add(gps_table(WAYS[:1], start="2025"), **setting)


def test_the_report_names_the_files_that_were_skipped(tmp_path):
    (tmp_path / "gps").mkdir()
    gps_table(WAYS[:2]).to_csv(tmp_path / "gps" / "all.csv")
    (tmp_path / "gps" / "notes.csv").write_bytes(b"nothing,useful\n1,2\n")
    report = Study.match(ROADS, tmp_path / "gps", tmp_path / "study").summary().report
    assert any(line.startswith("GPS: Skipped file: notes.csv: ") for line in report)


@pytest.mark.parametrize(
    ("fault", "step_s"), [("frozen", 1), ("frozen", 15), ("missing", 15), ("parked", 5)]
)
def test_no_speed_comes_from_frozen_or_missing_fixes(tmp_path, fault, step_s):
    """Everyone drives at 36 km/h, and has no true fix from x = 1,000 to 1,600."""
    street = road_layer([[(x, 0), (x + 200, 0)] for x in range(0, 3000, 200)])
    gps = gps_table([[(7 * n, 0), (2900, 0)] for n in range(20)], step_s=step_s, noise_m=1)
    x = to_metres(CENTRE, gps[["longitude", "latitude"]].to_numpy())[:, 0]
    is_lost = (x > 1000) & (x < 1600)
    if fault == "frozen":
        gps.loc[is_lost, ["longitude", "latitude"]] = np.nan
        gps = gps.ffill()
    elif fault == "missing":
        gps = gps[~is_lost].assign(time=gps.groupby("trip")["time"].transform("min"))
    else:
        gps = gps.assign(time=gps["time"] + pd.to_timedelta(300 * (x > 1000), "s"))[~is_lost]
    roads = Study.match(street, gps, tmp_path / "study").layer("roads").query("train_trips > 0")
    assert len(roads) == 15
    assert roads["speed_kmh"].between(34, 38).all()


def test_a_study_names_no_source(tmp_path):
    ROADS.to_file(tmp_path / "secret-roads.gpkg")
    gpd.GeoSeries([ROADS.union_all().envelope], crs=4326).to_file(tmp_path / "secret-area.gpkg")
    gps_table(WAYS[:2]).to_csv(tmp_path / "secret-gps.csv")
    roads, gps, area = (tmp_path / f"secret-{n}" for n in ("roads.gpkg", "gps.csv", "area.gpkg"))
    study = Study.match(roads, gps, tmp_path / "study", area=area)
    assert "secret" not in json.dumps(study.contents.facts)


@pytest.mark.parametrize("split", ["trip", "date", "driver"])
def test_adding_matches_only_new_trips_and_moves_no_earlier_one(tmp_path, split):
    gps = gps_table(WAYS)
    early = gps["time"] < "2024-05-06 20:00"
    study = Study.match(ROADS, gps[early], tmp_path / "study", split=split)
    before, estimates = routes_of(study), study.contents.facts["estimates"]

    after = routes_of(study.add(gps))

    assert (len(before), len(after)) == (12, 25)
    pd.testing.assert_frame_equal(after.loc[before.index], before)
    assert study.contents.facts["estimates"] == estimates
    assert study.contents.facts["counts"]["fixes"] == {
        "read": len(gps) + early.sum(),
        "used": len(gps),
        "dropped": {"already in study": early.sum()},
    }
    assert study.layer("fixes")["trip"].value_counts().to_dict() == dict(gps["trip"].value_counts())
    if split == "driver":
        assert (after.groupby("driver")["split"].nunique() == 1).all()


def test_adding_nothing_new_changes_nothing(study):
    before, gps = files_of(study), gps_table(WAYS)
    study.add(gps.sample(frac=1, random_state=0))
    study.add(gps.assign(trip="other-" + gps["trip"], driver="other"))
    study.add(gps.groupby("trip").head(6))
    assert files_of(study) == before


def test_a_new_trip_with_an_old_id_is_added_under_a_free_one(study):
    for month in (6, 7):
        study.add(gps_table(WAYS[5:6], start=f"2024-0{month}-01"))
    assert {"trip0", "trip0 (2)", "trip0 (3)"} < set(routes_of(study).index)


def test_adding_uses_the_stored_fields_unless_told_otherwise(tmp_path):
    first, second, third = (gps_table(WAYS[:1], name=f"t{n}", start=f"202{n}") for n in (1, 2, 3))
    study = Study.match(ROADS, first.assign(pilot="ann"), tmp_path / "study", driver="pilot")
    study.add(second.assign(pilot="bo")).add(third.assign(crew="cy"), driver="crew")
    assert study.contents.drivers == ["ann", "bo", "cy"]


def test_added_gps_keeps_its_own_crs(tmp_path):
    first, second = (gps_table(WAYS[:1], name=f"t{n}", start=f"202{n}") for n in (1, 2))
    points = gpd.points_from_xy(first.pop("longitude"), first.pop("latitude"), crs=4326)
    first = gpd.GeoDataFrame(first, geometry=points.to_crs(3857))
    study = Study.match(ROADS, first, tmp_path / "study", gps_crs="EPSG:3857").add(second)
    assert len(routes_of(study)) == 2


def test_a_database_address_is_refused_without_repeating_its_password(tmp_path):
    for address in ("PG:dbname=gps password=secret", "postgresql://ann:secret@localhost/gps"):
        for sources in ((ROADS, address), (address, gps_table(WAYS))):
            with pytest.raises(InputError, match=r"\.vrt") as refusal:
                Study.match(*sources, tmp_path / "study")
            assert "secret" not in str(refusal.value)


def test_gps_that_cannot_be_added_leaves_the_study_as_it_was(study):
    before = files_of(study)
    with pytest.raises(InputError, match="1 far from roads"):
        study.add(gps_table([[(900, 0), (900, 600)]], start="2025"))
    with pytest.raises(InputError, match="made with split = trip"):
        study.add(gps_table(WAYS, start="2025"), split="date")
    assert files_of(study) == before


def test_gps_from_elsewhere_is_refused_before_it_is_matched(study):
    gps, stages = gps_table(WAYS[:2], start="2025"), set()
    swapped = gps.rename(columns={"longitude": "latitude", "latitude": "longitude"})
    abroad = gps.assign(longitude=gps["longitude"] + 1)
    for source, cause in ((abroad, "another city"), (swapped, "seem swapped")):
        with pytest.raises(InputError, match=cause):
            study.add(source, progress=lambda stage, _: stages.add(stage))
    assert stages == {"Reading GPS", "Cleaning GPS"}


@pytest.mark.parametrize(("last_start", "is_doubted"), [("12:00", True), ("12:59:55", False)])
def test_hours_from_1_to_12_are_doubted_unless_a_fix_is_later(last_start, is_doubted):
    starts = [*(f"{hour}:00" for hour in range(1, 12)), last_start]
    trips = [gps_table([[(0, 0), (400, 0)]], each, f"2024-05-06 {each}") for each in starts]
    [hours] = (
        each for each in Study.inspect(gps=pd.concat(trips)).findings if each.item == "Hours"
    )
    assert hours.needs_attention == is_doubted
