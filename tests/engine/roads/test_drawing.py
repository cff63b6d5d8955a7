from itertools import product

import numpy as np
import pytest
import shapely
from shapely.ops import substring

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.roads import drawing
from route_predictor_plugin.engine.roads.drawing import most_vertices, route_lines
from route_predictor_plugin.engine.roads.projection import to_metres
from tests.engine.matching.towns import network_of

STREETS = [[(0, 0), (40, 0), (40, 60)], [(40, 60), (140, 60)], [(140, 60), (140, 20), (200, 20)]]


@pytest.mark.parametrize("roads", [[0], [1], [0, 1], [0, 1, 2]])
def test_a_route_is_cut_at_its_ends_and_keeps_the_vertices_between(roads):
    network = network_of(one_way=STREETS)
    whole = shapely.line_merge(shapely.MultiLineString([STREETS[road] for road in roads]), True)
    before_m = 100 * (len(roads) - 1)
    ends = [
        each
        for each in product((0, 10, 40, 100), (10, 40, 70, 100))
        if each[0] <= each[1] + before_m
    ]
    routes = Ragged.from_rows([roads] * len(ends))
    lines = route_lines(network, routes, *np.array(ends, float).T)
    assert (lines.lengths <= most_vertices(network, routes)).all()
    for row, (start_m, end_m) in enumerate(ends):
        expected = shapely.get_coordinates(substring(whole, start_m, before_m + end_m))
        expected = expected.repeat(2, axis=0) if len(expected) == 1 else expected
        assert to_metres(network.centre, lines.row(row)) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("few_roads", [0, 10])
def test_roads_are_drawn_alike_whether_few_or_all_are_projected(monkeypatch, few_roads):
    monkeypatch.setattr(drawing, "_FEW_ROADS", few_roads)
    network = network_of(one_way=STREETS)
    lines = drawing.road_lines(network, np.array([2, 1]))
    assert lines.lengths.tolist() == [3, 2]
    expected = np.array(STREETS[2] + STREETS[1])
    assert to_metres(network.centre, lines.values) == pytest.approx(expected, abs=0.01)
