import os
import sqlite3
from contextlib import closing

import geopandas as gpd
import pytest
import shapely

from route_predictor_plugin.bridge.messages import EngineError
from route_predictor_plugin.gui.predict.keeping import add_routes
from tests.bridge.faults import full_disk

ROUTE = {"line": [(1, 2), (3, 4)], "model": "choice", "length_m": 5.0, "time_low_s": 6.0}

pytestmark = pytest.mark.usefixtures("qgis_app")


@pytest.fixture
def path(tmp_path):
    return tmp_path / "results" / "kept routes.gpkg"


def test_a_file_with_fewer_fields_and_her_own_tables_takes_more_rows(path):
    path.parent.mkdir()
    gpd.GeoDataFrame(geometry=[shapely.Point(1, 2)], crs=4326).to_file(path, layer="a table")
    earlier = {"length_m": [7.0], "model": ["br2"], "her note": ["scenic"]}
    lines = [shapely.LineString(ROUTE["line"])]
    gpd.GeoDataFrame(earlier, geometry=lines, crs=4326).to_file(path, layer="kept_routes")
    add_routes(path, [ROUTE])
    kept = gpd.read_file(path, layer="kept_routes").astype(object).fillna("")
    assert kept[["model", "length_m", "time_low_s", "her note"]].to_numpy().tolist() == [
        ["br2", 7.0, "", "scenic"],
        ["choice", 5.0, 6.0, ""],
    ]
    assert len(gpd.read_file(path, layer="a table")) == 1


def test_a_first_keep_that_fails_leaves_no_file_to_trip_the_next(path):
    with full_disk(4096), pytest.raises(EngineError):
        add_routes(path, [ROUTE])
    assert not list(path.parent.iterdir())
    add_routes(path, [ROUTE])
    assert len(gpd.read_file(path)) == 1


def test_running_out_of_room_part_of_the_way_adds_no_row(path):
    add_routes(path, [ROUTE])
    long_route = ROUTE | {"line": [(step / 1e4, 0) for step in range(20_000)]}
    with full_disk(path.stat().st_size + 500_000), pytest.raises(EngineError, match="disk"):
        add_routes(path, [long_route] * 20)
    with closing(sqlite3.connect(f"{path.as_uri()}?mode=ro", uri=True)) as file:
        assert file.execute("SELECT count(*) FROM kept_routes").fetchone() == (1,)
        assert file.execute("PRAGMA integrity_check").fetchone() == ("ok",)


def test_another_kind_of_file_in_its_place_is_left_as_it_is(path):
    path.parent.mkdir()
    path.write_text("hers")
    with pytest.raises(EngineError, match="no readable table"):
        add_routes(path, [ROUTE])
    assert path.read_text() == "hers"


def test_a_read_only_file_is_said_to_be_so(path):
    add_routes(path, [ROUTE])
    path.chmod(0o444)
    if os.access(path, os.W_OK):
        pytest.skip("This user may write to any file.")
    with pytest.raises(EngineError, match="read-only"):
        add_routes(path, [ROUTE])
