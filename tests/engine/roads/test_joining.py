import itertools

import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.core.errors import InputError, QuestionError
from route_predictor_plugin.engine.roads.graphs import to_networkx
from route_predictor_plugin.engine.roads.reading import read_road_layer
from route_predictor_plugin.settings import RoadSettings
from tests.engine.inputs import links, read_roads, road_layer

STEPS = range(0, 600, 100)
WAYS = [[(x, y) for x in STEPS] for y in STEPS] + [[(x, y) for y in STEPS] for x in STEPS]
BLOCKS = [pair for way in WAYS for pair in itertools.pairwise(way)]
GRID = sorted([*BLOCKS, *(pair[::-1] for pair in BLOCKS)])


def with_ids(lines):
    ends = {"u": [str(line[0]) for line in lines], "v": [str(line[-1]) for line in lines]}
    return road_layer(*map(list, lines), **ends)


def junctions_finding(layer):
    findings = read_road_layer(layer, RoadSettings()).findings
    return next(each for each in findings if each.item == "Junctions")


def test_junction_ids_on_ways_that_are_not_split_give_way_to_the_vertices():
    layer = with_ids(WAYS).assign(oneway="no")
    assert links(layer) == GRID
    assert junctions_finding(layer).needs_attention
    assert len(links(layer, junctions="ids")) == 2 * len(WAYS)


def test_a_few_unsplit_ways_are_noticed_although_the_ids_connect_everything():
    layer = with_ids([*WAYS[:2], *BLOCKS[10:]]).assign(oneway="no")
    assert nx.is_strongly_connected(to_networkx(read_roads(layer, junctions="ids")[0]))
    assert links(layer) == GRID


def test_lines_that_connect_only_where_they_cross_are_joined_there():
    layer = road_layer(*[[way[0], way[-1]] for way in WAYS])
    assert links(layer, junctions="crossings") == GRID
    overshooting = [np.array([way[0], way[-1]]) for way in WAYS]
    for line in overshooting:
        line += np.sign(line[1] - line[0]) * [[-30], [30]]
    layer = road_layer(*[line.tolist() for line in overshooting])
    assert nx.is_strongly_connected(to_networkx(read_roads(layer)[0]))
    assert junctions_finding(layer).value.startswith("Wherever lines cross")


def test_a_bridge_is_not_joined_at_crossings():
    layer = road_layer([(-50, 0), (50, 0)], [(0, -50), (0, 50)], bridge=["yes", None])
    assert len(links(layer, junctions="crossings")) == 4


def test_a_network_of_islands_is_asked_about_and_each_answer_works():
    blocks = np.array(BLOCKS, float)
    middles = blocks.mean(axis=1, keepdims=True)
    layer = road_layer(*(middles + 0.98 * (blocks - middles)).tolist())
    with pytest.raises(QuestionError, match="60 islands") as question:
        read_roads(layer)
    parts = [
        nx.number_weakly_connected_components(to_networkx(read_roads(layer, **settings)[0]))
        for settings in question.value.answers.values()
    ]
    assert parts[0] <= 3
    assert parts[1] == 60


def test_junction_ids_that_are_asked_for_must_be_there():
    with pytest.raises(InputError, match="no junction ids"):
        read_roads(road_layer(*WAYS), junctions="ids")


def test_a_graph_that_cannot_be_driven_as_drawn_is_two_way():
    assert links(with_ids(BLOCKS)) == GRID
    assert links(with_ids(BLOCKS), direction_values="=forward") == sorted(BLOCKS)


def test_a_guessed_direction_field_that_cuts_the_network_apart_is_asked_about():
    layer = road_layer(*WAYS, dir=[1] * len(WAYS))
    with pytest.raises(QuestionError, match="cannot reach each other") as question:
        read_roads(layer)
    assert links(layer, **question.value.answers["Ignore dir"]) == GRID
    assert links(layer, **question.value.answers["Use dir"]) == sorted(BLOCKS)


def test_openstreetmaps_ways_are_not_joined_where_they_only_cross():
    lines = [[(-30, k), (530, k)] for k in STEPS] + [[(k, -30), (k, 530)] for k in STEPS]
    layer = road_layer(*lines, highway="primary", osm_id=range(len(lines)))
    assert len(links(layer)) == 2 * len(lines)
    assert len(links(layer, junctions="crossings")) > len(GRID)
    assert len(links(layer.drop(columns="osm_id"))) > len(GRID)
