import networkx as nx
import numpy as np
import pandas as pd
import pyogrio
import pytest
import shapely

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.roads.drawing import route_lines
from route_predictor_plugin.engine.roads.graphs import to_networkx
from route_predictor_plugin.engine.sample import files
from route_predictor_plugin.engine.sample.city import City, is_rush_hour
from tests.engine.inputs import Read, read_roads


@pytest.fixture(scope="module")
def city():
    return City()


def share_using(city, roads, trips):
    routes = city.routes()
    return (routes.sums(np.asarray(roads)[routes.values]) > 0)[np.asarray(trips)].mean()


def test_every_road_can_be_reached_and_some_are_one_way(city):
    assert 2000 < city.network.roads < 3000
    assert nx.is_strongly_connected(to_networkx(city.network))
    assert 30 < (city.network.opposite < 0).sum() < 500


def test_true_routes_are_connected_and_the_fixes_lie_along_them(city):
    routes, network = city.routes(), city.network
    assert np.array_equal(routes.firsts, city.trips["origin"])
    assert np.array_equal(routes.lasts, city.trips["destination"])
    within = np.diff(routes.owners) == 0
    assert (network.head[routes.values[:-1]] == network.tail[routes.values[1:]])[within].all()
    lines, fixes = route_lines(network, routes), city.fixes(0, 50)
    shapes = shapely.linestrings(lines.values, indices=lines.owners)[fixes["trip"] - 1]
    away = shapely.distance(shapes, shapely.points(fixes["longitude"], fixes["latitude"]))
    assert np.quantile(away, 0.99) < 0.0002  # About 20 m.


def test_the_habit_and_the_jam_show_in_the_routes(city):
    avoids = city.trips["driver"].map(city.habits) == "avoids the ring road"
    ring = city.network.table["class"] == "trunk"
    assert share_using(city, ring, avoids) < share_using(city, ring, ~avoids) / 2
    rush = is_rush_hour(city.trips["departure"])
    assert share_using(city, city.jammed, rush) < share_using(city, city.jammed, ~rush) / 3


def test_the_files_hold_the_city_and_say_that_it_is_simulated(city, sample_files):
    network, _ = read_roads(sample_files["roads"])
    assert np.array_equal(network.shapes.values, city.network.shapes.values)
    assert Read(sample_files["gps"]).trips["key"].nunique() == len(city.trips)
    for path in sample_files.values():
        assert "Simulated" in pyogrio.read_info(path)["layer_metadata"]["DESCRIPTION"]


def test_a_seed_fixes_the_city():
    pd.testing.assert_frame_equal(City(0.1, 3).fixes(0, 20), City(0.1, 3).fixes(0, 20))
    assert not City(0.1, 3).trips.equals(City(0.1, 4).trips)


def test_writing_twice_is_fine_but_other_files_are_safe(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "_PARQUET_ABOVE_SCALE", 0)
    monkeypatch.setattr(files, "_BATCH_TRIPS", 400)
    paths = Study.sample(tmp_path, scale=0.1)
    assert pd.read_parquet(paths["gps"])["trip"].nunique() == len(City(0.1).trips)
    assert Study.sample(tmp_path, scale=0.1) == paths
    with pytest.raises(InputError):
        Study.sample(tmp_path, scale=0.1, seed=1)
    paths["roads"].write_text("hers")
    with pytest.raises(InputError):
        Study.sample(tmp_path, scale=0.1)
    assert paths["roads"].read_text() == "hers"
    with pytest.raises(InputError, match="scale is 0"):
        Study.sample(tmp_path, scale=0)
