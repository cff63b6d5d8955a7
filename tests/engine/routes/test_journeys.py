import numpy as np
import pytest

from route_predictor_plugin.engine.routes.journeys import find_journeys
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import route_through, routes_of

TOWN = network_of(grid_streets(5))


def journeys(routes, side):
    return find_journeys(TOWN, routes, split_round_trips=True).routes(TOWN, routes, side)


@pytest.mark.parametrize("side", ["train", "validation", "test"])
def test_a_round_trip_is_split_at_its_farthest_point_on_every_side(side):
    xs = [0, 100, 200, 300, 400, 300, 200, 100, 0]
    route = route_through(TOWN, *[(x, 0) for x in xs])
    start = np.datetime64("2024-01-01T08:00:00")
    found = journeys(
        routes_of(
            TOWN, [route], [np.arange(8) * 10.0], split=side, departure=start, duration_s=85.0
        ),
        side,
    )
    assert [list(found.roads.row(n)) for n in range(2)] == [route[:4], route[4:]]
    assert list(found.table["duration_s"]) == [40, 45]
    assert list(found.table["departure"]) == [start, start + np.timedelta64(40, "s")]
    assert list(found.entered_s) == [0, 10, 20, 30] * 2


def test_only_training_routes_lose_their_loops():
    lap = [(100, 0), (200, 0), (200, 100), (100, 100)]
    onward = [(100, 0), (200, 0), (300, 0), (400, 0)]
    route = route_through(TOWN, (0, 0), *lap, *onward)
    routes = routes_of(TOWN, [route, route], split=["train", "test"])
    assert list(journeys(routes, "train").roads.values) == route_through(TOWN, (0, 0), *onward)
    assert list(journeys(routes, "test").roads.values) == route


def test_poor_matches_and_routes_with_no_choice_are_left_out():
    route = route_through(TOWN, (0, 0), (100, 0), (200, 0), (300, 0))
    routes = routes_of(TOWN, [route, route, route[:2]], poor=[False, True, False])
    assert list(journeys(routes, "train").table["trip"]) == ["0"]


def test_a_round_trip_that_turns_where_it_had_no_fixes_keeps_its_departure():
    route = route_through(TOWN, *[(x, 0) for x in (0, 100, 200, 300, 400, 300, 200, 100, 0)])
    start, entered_s = np.datetime64("2024-01-01T08:00:00"), [0, 10, 20, 30, np.nan, 50, 60, 70]
    routes = routes_of(TOWN, [route], [entered_s], departure=start, duration_s=85.0)
    found = journeys(routes, "train").table
    assert list(found["departure"]) == [start, start + np.timedelta64(30, "s")]
    assert found["duration_s"].isna().all()
