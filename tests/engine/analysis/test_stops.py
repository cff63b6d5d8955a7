import itertools

import geopandas as gpd
import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError, Study
from route_predictor_plugin.engine.roads.projection import to_metres
from tests.engine.analysis.conftest import NORTH, SOUTH
from tests.engine.analysis.test_prediction import (
    EAST,
    NORTH_M,
    ON_NORTH,
    ON_SOUTH,
    SOUTH_M,
    WEST,
    by_model,
)
from tests.engine.matching.towns import CENTRE, grid_streets
from tests.engine.options import layer
from tests.engine.studies import place


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    """Blocks of 200 m, and a dead end north of (400, 1000)."""
    streets = [*grid_streets(5, 200), [(400, 1000), (400, 1300)]]
    roads = layer(list(map(shapely.LineString, streets)), oneway=["no"] * len(streets))
    return Study.import_roads(roads, tmp_path_factory.mktemp("grid") / "study")


def u_turns(study, route):
    opposite = study.contents.network.opposite
    return sum(opposite[road] == following for road, following in itertools.pairwise(route.roads))


def test_a_stop_takes_every_model_its_way_with_the_figures_of_the_whole_route(fork):
    answer = fork.predict(WEST, EAST, via=[ON_NORTH], spread=True)
    direct = by_model(fork.predict(WEST, EAST))["shortest"]
    for route in answer.routes:
        assert route.roads == direct.roads
        assert route.length_m == pytest.approx(1400 + NORTH_M)
        assert route.travel_time_s == pytest.approx(direct.travel_time_s)
        assert route.travel_time_range_s == pytest.approx(direct.travel_time_range_s)
        assert route.expected_precision > 0.9
        assert to_metres(CENTRE, np.array(route.line)) == pytest.approx(
            np.array([(100, 0), *NORTH[1:3], (1000, 200), *NORTH[3:-1], (2300, 0)]), abs=0.01
        )
        assert min(each.trips for each in route.evidence) == 50
    assert answer.via == [pytest.approx(ON_NORTH)]
    assert [each.road for each in answer.road_use] == sorted(direct.roads)
    assert [each.probability for each in answer.road_use] == pytest.approx([1] * 6, abs=0.01)
    assert [(each.share, each.line) for each in answer.alternatives] == [(1, answer.routes[0].line)]


def test_legs_choose_independently(fork):
    """Out and back, with a U-turn at the stop. Eastwards, three in four trips go south."""
    answer = fork.predict(WEST, WEST, via=[EAST], models=["choice"], spread=True)
    there, back = (fork.predict(*ends, models=["choice"]) for ends in ((WEST, EAST), (EAST, WEST)))
    [route], legs = answer.routes, [*there.routes, *back.routes]
    assert route.roads == legs[0].roads + legs[1].roads
    assert route.probability == pytest.approx(legs[0].probability * legs[1].probability, abs=0.02)
    expected = sorted(each.expected_precision for each in legs)
    assert expected[0] < route.expected_precision < expected[1]
    assert sum(each.share for each in answer.alternatives) == pytest.approx(1)


@pytest.mark.parametrize(
    ("stops", "length_m", "turns_back"),
    [
        ([(400, 100)], 1000, 0),  # Round the block, though turning at the stop would save 200 m.
        ([(400, 0)], 600, 0),  # A junction on the way.
        ([(400, 4)], 600, 0),  # So near to it that the side street is not meant.
        ([(400, 200)], 1000, 0),
        ([(400, 1100)], 2800, 1),  # In a dead end, it turns at the stop.
        ([(250, 0), (350, 0)], 600, 0),
        ([(500, 200), (300, 200)], 1800, 0),
    ],
)
def test_a_route_turns_back_only_where_it_must(grid, stops, length_m, turns_back):
    answer = grid.predict(place(100, 0), place(700, 0), via=[place(*each) for each in stops])
    assert by_model(answer)["shortest"].length_m == pytest.approx(length_m, abs=0.1)
    assert [u_turns(grid, route) for route in answer.routes] == [turns_back] * 2


def test_a_stop_on_the_shortest_path_leaves_it_as_long_and_all_routes_pass_it(trained_study):
    network, rng = trained_study.contents.network, np.random.default_rng(0)
    models = [*trained_study.summary().models, "neuromlr-greedy"]
    for name in trained_study.summary().test_trips[:6]:
        trip = trained_study.predict_trip(name)
        [direct] = trained_study.predict(trip.origin, trip.destination, models="shortest").routes
        shares = np.sort(rng.uniform(0.1, 0.9, 2))
        stops = shapely.LineString(direct.line).interpolate(shares, normalized=True)
        via = shapely.get_coordinates(stops)
        answer = trained_study.predict(trip.origin, trip.destination, via=via, models=models)
        assert answer.routes[0].length_m == pytest.approx(direct.length_m, abs=0.1)
        for route in answer.routes:
            assert (network.head[route.roads[:-1]] == network.tail[route.roads[1:]]).all()
            line = shapely.LineString(to_metres(network.centre, np.array(route.line)))
            assert line.length == pytest.approx(route.length_m, abs=0.5)
            assert 0 <= route.expected_recall <= 1
            if route.model != "neuromlr-greedy":
                assert line.distance(shapely.points(to_metres(network.centre, via))).max() < 10.1


def test_closures_bind_every_leg_and_move_a_stop(fork):
    closed = fork.find_roads([[ON_SOUTH]]).roads
    answer = fork.predict(WEST, EAST, via=[place(600, 0)], closed=closed, spread=True)
    assert [each.length_m for each in answer.routes] == pytest.approx([1400 + NORTH_M] * 3)
    assert sorted(each.change for each in answer.road_use)[:2] == pytest.approx([-0.75] * 2, 0.1)
    moved = fork.predict(WEST, EAST, via=[place(850, -60)], closed=closed)
    assert moved.notes[1].startswith("Stop 1 is on a closed road")
    assert not any(set(closed) & set(route.roads) for route in moved.routes)


def test_her_line_is_compared_with_the_whole_route(fork):
    line = [place(*each) for each in SOUTH]
    answer = fork.predict(WEST, EAST, via=[ON_NORTH], line=line, models="shortest")
    assert answer.routes[0].recall == pytest.approx(1600 / (1600 + SOUTH_M))


def test_a_layer_of_points_gives_its_stops_in_order(fork):
    points = gpd.GeoDataFrame(geometry=shapely.points([ON_SOUTH, ON_NORTH]), crs=4326)
    answer = fork.predict(WEST, EAST, via=points.to_crs(3857), models="shortest")
    assert answer.via == [pytest.approx(ON_SOUTH), pytest.approx(ON_NORTH)]
    with pytest.raises(InputError, match="not a point"):
        fork.predict(WEST, EAST, via=points.set_geometry(points.to_crs(3857).buffer(9)))


@pytest.mark.parametrize(
    ("via", "message"),
    [
        ([ON_NORTH, place(0, -5000)], "Stop 2 is over 1000 m"),
        ([WEST], "The origin and stop 1 are the same place"),
        ([place(100, 900)], "No way leads from the origin to stop 1"),
        (ON_NORTH, "Stop 1 is not a place"),
        ([ON_NORTH, ON_SOUTH] * 13, "at most 25"),
    ],
)
def test_a_stop_with_no_route_gets_a_sentence(fork, via, message):
    with pytest.raises(InputError, match=message):
        fork.predict(WEST, EAST, via=via)
