import geopandas as gpd
import numpy as np
import pandas as pd
import pytest
import shapely

from route_predictor_plugin.engine.analysis.zone_places import zone_places
from route_predictor_plugin.engine.analysis.zone_trips import zone_trips
from route_predictor_plugin.engine.analysis.zones import read_zones
from route_predictor_plugin.engine.routes.routes import Routes
from route_predictor_plugin.settings import PairsSettings
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import place, road_from, route_through, routes_of, study_of


def box(west, south, east, north):
    return shapely.box(*place(west, south), *place(east, north))


WEST, EAST = box(-500, -500, 290, 1100), box(390, -500, 1100, 1100)
ZONES = gpd.GeoDataFrame({"zone": ["west", "east"]}, geometry=[WEST, EAST], crs=4326)


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """A grid of 6 × 6 blocks. To its west are a motorway, an island, and a one-way dead end.

    Ten training trips go from one street of the east zone to another.
    """
    streets = grid_streets(6)
    motorway, island = [(0, 0), (-100, 300), (0, 600)], [(-300, 0), (-300, 100)]
    classes = ["residential"] * (2 * len(streets)) + ["motorway"] * 2 + ["residential"] * 3
    network = network_of([*streets, motorway, island], [[(0, 300), (-50, 300)]], classes)
    train = [route_through(network, (600, 0), (600, 100), (600, 200), (600, 300))] * 10
    test = [route_through(network, (0, 0), (100, 0), (200, 0), (200, 100))] * 50
    routes = Routes.concatenate([routes_of(network, train), routes_of(network, test, split="test")])
    return study_of(tmp_path_factory.mktemp("town"), network, routes).train(
        models="choice", effort=0.1
    )


def xy_of(town, places):
    return town.contents.network.point_at(places.roads[:, 0], places.along_m[:, 0])


def test_a_zones_places_are_its_streets_but_for_motorways_and_traps(town):
    places = zone_places(town.contents, np.array([WEST, None]), 1000)
    middles = {tuple(np.mean(line, axis=0)) for line in grid_streets(6)}
    assert set(map(tuple, xy_of(town, places).round())) == {xy for xy in middles if xy[0] < 290}
    assert places.offsets.tolist() == [0, 39, 39]
    assert places.weight == pytest.approx(1 / 39)  # The test trips' ends have no say.


def test_streets_where_training_trips_end_get_more(town):
    places = zone_places(town.contents, np.array([EAST]), 1000)
    [first] = places.weight[
        places.roads[:, 0] == road_from(town.contents.network, (600, 0), (600, 100))
    ]
    assert first == pytest.approx(0.5 / 32 + 0.5 / 2)
    assert places.weight.sum() == pytest.approx(1)


def test_fewer_places_still_cover_the_zone(town):
    few, one = (zone_places(town.contents, np.array([WEST]), most) for most in (8, 1))
    assert few.weight == pytest.approx([1 / 8] * 8)
    assert few.weight @ xy_of(town, few) == pytest.approx([127, 300], abs=40)
    assert xy_of(town, one).round().tolist() == [[150, 300]]


def test_a_point_is_one_place_off_the_motorway_unless_it_has_a_radius(town):
    points = shapely.points([place(-100, 250), place(100, 250)])
    assert xy_of(town, zone_places(town.contents, points, 99)).round().tolist() == [
        [0, 250],
        [100, 250],
    ]
    places = zone_places(town.contents, shapely.points([place(0, 250), place(180, 250)]), 99, 75)
    assert sorted(xy_of(town, places)[places.zone == 0].round().tolist()) == [
        [0, 250],
        [50, 200],
        [50, 300],
    ]


@pytest.mark.parametrize("rows", [4, 200_000])
def test_each_place_gets_its_share_and_each_row_keeps_its_trips(town, rows):
    places, rng = zone_places(town.contents, np.array([WEST, EAST]), 1000), np.random.default_rng(0)
    origin, destination, count = np.arange(rows) % 2, np.arange(rows) // 2 % 2, rng.random(rows)
    trips = zone_trips(places, origin, destination, count)
    assert np.bincount(trips.row, trips.share) == pytest.approx(np.ones(rows))
    assert len(trips.row) <= rows + 100_000
    assert (trips.origin != trips.destination).all()
    drawn = np.bincount(trips.origin, trips.share * count[trips.row])
    assert drawn == pytest.approx(places.weight * np.bincount(origin, count)[places.zone], rel=0.05)
    arrived = np.bincount(trips.destination, trips.share * count[trips.row])
    wanted = places.weight * np.bincount(destination, count)[places.zone]
    assert np.abs(arrived - wanted).sum() < 0.1 * count.sum()


def test_flows_keep_every_trip_and_list_unrouted_ones_by_the_users_row(town):
    pairs = pd.DataFrame(
        [("west", "east", 600), ("west", "moon", 7), ("west", "west", 300), ("east", "west", 60)],
        columns=["origin", "destination", "trips"],
    )
    result = town.flows(pairs, zones=ZONES)
    assert (result.total, result.routed) == (967, pytest.approx(960))
    assert [(row["row"], row["count"]) for row in result.unrouted_pairs] == [(2, 7)]
    network, layer = town.contents.network, result.layer
    is_east = network.junction_xy[:, 0] > 350
    crossing = is_east[network.head].astype(int) - is_east[network.tail]
    assert layer["flow"].to_numpy() @ crossing[layer["road"]] == pytest.approx(600 - 60, abs=1)
    assert layer["flow"].max() < 300
    again = town.flows(pairs[::-1], zones=ZONES).layer
    assert again["flow"].to_numpy() == pytest.approx(layer["flow"].to_numpy())


def test_many_points_are_the_centres_of_areas_and_a_few_are_sites(town):
    points = [place(x, y) for x in (50, 250, 450, 650) for y in (100, 300, 500)]
    zones = gpd.GeoDataFrame({"zone": range(12)}, geometry=shapely.points(points), crs=4326)
    pairs = pd.DataFrame({"origin": [0, 0], "destination": [0, 7], "trips": [30, 100]})
    assert town.flows(pairs, zones=zones).routed == 130
    assert town.flows(pairs, zones=zones[:9]).routed == 100
    assert town.flows(pairs, zones=zones, zone_radius_m=1).routed == 100


def test_a_pair_of_zones_has_one_route_between_their_central_streets(town):
    pairs = pd.DataFrame({"origin": "west", "destination": ["east", "west"]})
    result = town.predict_pairs(pairs, zones=ZONES, models=["shortest"])
    [line] = result.layer.geometry
    assert line.coords[0] == pytest.approx(place(150, 300), abs=1e-6)
    assert result.unrouted_pairs == [
        {"row": 2, "count": 1, "reason": "the origin is the destination"}
    ]


def test_a_layer_alone_gives_every_zone_with_its_parts_together():
    parts = gpd.GeoDataFrame({"TAZ": [7, 3, 7]}, geometry=[WEST, None, EAST], crs=4326)
    zones = read_zones(parts.to_crs(3857), PairsSettings())
    assert zones.ids == ["7", "3"]
    assert zones.shapes[0].area == pytest.approx(WEST.area + EAST.area)
    assert zones.shapes[1] is None


def test_a_zone_of_several_sites_shares_its_trips_among_them(town):
    sites = np.array([shapely.MultiPoint([place(50, 0), place(550, 600), place(9000, 0)])])
    places = zone_places(town.contents, sites, 99)
    assert sorted(xy_of(town, places).round().tolist()) == [[50, 0], [550, 600]]
    assert places.weight.tolist() == [0.5, 0.5]
    assert zone_places(town.contents, sites, 1).weight.tolist() == [1]


def test_a_zone_far_larger_than_the_study_has_all_its_streets(town):
    zones = np.array([shapely.box(-180, -89, 180, 89), shapely.box(100, 0, 101, 1)])
    assert zone_places(town.contents, zones, 1000).offsets.tolist() == [0, 84, 84]
