import numpy as np
import pytest

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.matching.lines import match_line
from route_predictor_plugin.engine.roads.projection import to_degrees
from route_predictor_plugin.engine.roads.snapping import RoadIndex
from tests.engine.matching.towns import CENTRE, grid_streets, network_of

TOWN = network_of(grid_streets(4, 400), [[(1600, 0), (2600, 0)]])


def heads(line):
    roads = match_line(TOWN, RoadIndex(TOWN), to_degrees(CENTRE, np.array(line, float)))
    return TOWN.junction_xy[TOWN.head[roads]].tolist()


def test_a_roughly_traced_line_is_followed_even_round_a_detour():
    line = [(200, 12), (390, -15), (415, 380), (810, 420), (790, 10), (1000, -10)]
    assert heads(line) == [[400, 0], [400, 400], [800, 400], [800, 0], [1200, 0]]


def test_a_line_across_a_block_is_taken_as_places_to_pass():
    assert heads([(100, 0), (400, 300)]) == [[400, 0], [400, 400]]


@pytest.mark.parametrize(
    "line",
    [
        pytest.param([(5000, 0), (6000, 0)], id="far away"),
        pytest.param([(2500, 0), (1700, 0)], id="against a one-way street"),
        pytest.param([(1000, 400), (3000, 400)], id="off the map"),
        pytest.param([(100, 0)], id="a point"),
    ],
)
def test_a_line_that_fits_no_route_is_refused(line):
    with pytest.raises(InputError, match="fits no connected route"):
        heads(line)
