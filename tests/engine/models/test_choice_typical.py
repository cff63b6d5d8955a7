from dataclasses import replace

import numpy as np
import pytest

from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.models.choice.model import Choice
from route_predictor_plugin.engine.models.choice.typical import TURN_GROUPS, turn_groups
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import route_through, routes_of, training_on

DIRECT, NORTH, SOUTH = 1, 2, 3


def three_ways(classes):
    """Between two stubs: a direct way of 1 km, and one on each side that is 3% longer."""
    sides = [[(0, 0), (500, y), (1000, 0)] for y in (120, -120)]
    lines = [[(-50, 0), (0, 0)], [(0, 0), (1000, 0)], *sides, [(1000, 0), (1050, 0)]]
    return network_of(one_way=lines, classes=[classes[0], *classes, classes[0]])


def fitted(network, way, trips, mode="car"):
    routes = routes_of(network, [[0, way, 4]] * max(trips, 1))
    training = replace(training_on(network, routes.sample(trips)), mode=mode)
    return Choice(network, training.observed, Choice.fit(training)), Queries.of(routes).take([0])


@pytest.mark.parametrize(
    ("mode", "classes", "way"),
    [
        ("car", ["residential", "primary", "cycleway"], NORTH),
        ("taxi", ["Local Road", "Minor Road", "A Road"], SOUTH),
        ("bicycle", ["residential", "primary", "cycleway"], SOUTH),
        ("foot", ["residential", "primary", "cycleway"], DIRECT),
        ("car", ["ulica", "droga", "aleja"], DIRECT),
    ],
)
def test_with_no_trips_each_mode_takes_the_way_that_suits_it(mode, classes, way):
    model, query = fitted(three_ways(classes), DIRECT, 0, mode)
    assert model.routes(query).values[1] == way
    assert ("assumed" in model.weights.facts["notes"][0]) == (mode in ("bicycle", "foot"))


def test_costs_move_from_the_typical_ones_as_far_as_the_trips_justify():
    network, shares = three_ways(["residential", "primary", "service"]), []
    for trips in (0, 1, 10, 200):
        model, query = fitted(network, DIRECT, trips)
        shares.append(model.road_use(query, np.zeros(network.roads, bool))[DIRECT])
    assert shares == sorted(shares)
    assert shares[0] < 0.25
    assert shares[1] < 0.9  # One trip leaves doubt.
    assert shares[-1] > 0.95


def test_a_corner_with_no_other_way_on_is_not_a_plain_turn():
    network = network_of(grid_streets(2))
    ways = {
        "only way on": [(100, 0), (0, 0), (0, 100)],
        "plain": [(0, 0), (100, 0), (100, 100)],
        "straight on": [(0, 0), (100, 0), (200, 0)],
        "U-turn": [(100, 0), (0, 0), (100, 0)],
    }
    for name, points in ways.items():
        [turn] = network.turn_between(*np.array(route_through(network, *points))[:, None])
        assert TURN_GROUPS[turn_groups(network)[turn]] == name


def test_with_no_trips_the_learned_costs_are_the_typical_ones():
    network = network_of(grid_streets(4))
    training = training_on(network, routes_of(network, [[0]]).sample(0))
    rows = Choice(network, training.observed, Choice.fit(training)).learned()
    assert [row.label for row in rows] == ["Straight on", "Left", "Right", "U-turn"]
    assert [row.value for row in rows] == pytest.approx([row.typical for row in rows])
