import geopandas as gpd
import pandas as pd
import pytest
from geopandas.testing import assert_geodataframe_equal

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.layers import matching
from route_predictor_plugin.engine.roads import drawing
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.engine.writing import streams
from tests.engine.matching.towns import CENTRE, gps_table, grid_streets, road_layer

MISSING, WRONG_WAY = [(400, 200), (600, 200)], [(400, 800), (600, 800)]
STREETS = [line for line in grid_streets(5, 200) if line not in (MISSING, WRONG_WAY)]
ISLAND, TRAP = [(1500, 0), (1600, 0)], [(1000, 0), (1200, 0)]
ROADS = road_layer([*STREETS, ISLAND], [WRONG_WAY[::-1], TRAP])


def in_metres(frame):
    return to_metres(CENTRE, frame.get_coordinates().to_numpy())


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    ways = [[(50, y), (950, y)] for y in [0] * 6 + [200] * 4 + [800] * 3]
    gps = gps_table(ways, noise_m=0)
    return Study.match(ROADS, gps, tmp_path_factory.mktemp("layers") / "study")


def test_a_broken_trip_has_one_line_for_each_part_with_its_own_times(study):
    first, second = study.layer("matched").query("trip == 'trip6'").itertuples()
    assert (first.part, first.cut_end, second.part, second.cut_start) == (0, True, 1, True)
    assert first.departure == pd.Timestamp("2024-05-06 14:00")
    assert second.arrival == pd.Timestamp("2024-05-06 14:01:30")
    assert first.arrival < second.departure
    assert first.length_m == pytest.approx(350, abs=1)


def test_fixes_have_their_place_on_the_road_or_their_reason(study):
    fixes = study.layer("fixes").query("trip == 'trip6'")
    used = fixes[fixes["reason"] == ""]
    assert "far from roads" in set(fixes["reason"])
    assert fixes["snap_lon"].isna().equals(fixes["reason"] != "")
    snapped = to_metres(CENTRE, used[["snap_lon", "snap_lat"]].to_numpy())
    assert snapped[:7] == pytest.approx(in_metres(used)[:7], abs=0.05)
    assert fixes["time_utc"].iloc[0] == pd.Timestamp("2024-05-06 12:00")


def test_roads_have_their_trips_and_speed_in_each_direction(study):
    roads = study.layer("roads")
    street = roads[roads["id"] == f"r{STREETS.index([(400, 0), (600, 0)])}"].sort_values("trips")
    assert street["trips"].tolist() == [0, 6]
    assert street["speed_kmh"].tolist() == pytest.approx([float("nan"), 36], abs=0.2, nan_ok=True)


def test_problems_show_islands_traps_a_missing_road_and_a_wrong_one_way(study):
    problems = study.layer("problems")
    assert problems["kind"].value_counts().to_dict() == {"island": 2, "break": 2, "one-way trap": 1}
    breaks = problems[problems["kind"] == "break"]
    assert breaks["trips"].tolist() == [4, 3]
    assert in_metres(breaks).ravel() == pytest.approx(sum(MISSING + WRONG_WAY, ()), abs=60)


def test_imported_routes_have_every_layer_but_fixes_and_take_no_gps(tmp_path):
    roads = road_layer(one_way=[[(x, 0), (x + 100, 0)] for x in (0, 100, 200)])
    routes = pd.DataFrame({"trip_id": ["a"], "roads": [["r0", "r1", "r2"]]})
    study = Study.import_routes(roads, routes, tmp_path / "study")
    assert study.layer("matched")["roads"].tolist() == ["r0,r1,r2"]
    assert study.layer("roads")["trips"].tolist() == [1, 1, 1]
    assert study.layer("problems").crs == "EPSG:4326"
    with pytest.raises(InputError, match="imported"):
        study.layer("fixes")
    with pytest.raises(InputError, match="imported"):
        study.add(gps_table([[(0, 0), (300, 0)]]))


@pytest.mark.parametrize("name", ["matched", "fixes", "roads", "problems"])
def test_a_layer_exported_in_small_batches_equals_the_whole(study, tmp_path, monkeypatch, name):
    whole, reports = study.layer(name), []
    monkeypatch.setattr(streams, "BATCH_VERTICES", len(whole) // 2)
    monkeypatch.setattr(matching, "_BATCH_FIXES", len(whole) // 4)
    monkeypatch.setattr(drawing, "_FEW_VERTICES", 0)
    study.export(name, tmp_path / "layer.parquet", progress=lambda *report: reports.append(report))
    found = gpd.read_parquet(tmp_path / "layer.parquet")
    assert_geodataframe_equal(found, whole, check_dtype=False)
    done = [fraction for stage, fraction in reports if stage == "Writing the layer"]
    assert len(done) > 2
    assert done == sorted(set(done))
