import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.roads.graphs import to_networkx
from tests.engine.inputs import degrees, links, read_roads, road_layer

WEST, MIDDLE, EAST, SOUTH, NORTH = (-100, 0), (0, 0), (100, 0), (0, -100), (0, 100)


def islands(layer, **settings):
    return nx.number_weakly_connected_components(to_networkx(read_roads(layer, **settings)[0]))


def test_lines_are_split_at_shared_inner_vertices_only():
    layer = road_layer(
        [WEST, (-50, 5), MIDDLE, EAST], [SOUTH, MIDDLE, NORTH], oneway="yes", id=[1, 2]
    )
    assert links(layer) == [(WEST, MIDDLE), (SOUTH, MIDDLE), (MIDDLE, NORTH), (MIDDLE, EAST)]


def test_lines_that_cross_without_a_vertex_do_not_meet():
    assert islands(road_layer([WEST, EAST], [SOUTH, NORTH])) == 2


@pytest.mark.parametrize("field", ["layer", "bridge", "tunnel"])
@pytest.mark.parametrize("ground", [[[WEST, MIDDLE, EAST]], [[WEST, MIDDLE], [MIDDLE, EAST]]])
@pytest.mark.parametrize("other", [[[SOUTH, MIDDLE, NORTH]], [[SOUTH, MIDDLE], [MIDDLE, NORTH]]])
def test_a_shared_vertex_on_another_level_is_no_junction(field, ground, other):
    values = [None] * len(ground) + ["1" if field == "layer" else "yes"] * len(other)
    assert islands(road_layer(*ground, *other, **{field: values})) == 2


@pytest.mark.parametrize("bridges", [[[MIDDLE, NORTH]], [[MIDDLE, (-9, 99)], [(9, 99), MIDDLE]]])
def test_a_bridge_meets_the_road_on_which_it_ends(bridges):
    assert islands(road_layer([WEST, MIDDLE, EAST], *bridges, layer=[0] + [1] * len(bridges))) == 1


@pytest.mark.parametrize(("gap_m", "expected"), [(1e-7, 1), (0.004, 1), (0.3, 1), (0.8, 2)])
def test_dangling_ends_join_within_the_tolerance(gap_m, expected):
    assert islands(road_layer([WEST, MIDDLE], [(gap_m, 0), EAST])) == expected
    assert islands(road_layer([WEST, EAST], [(0, gap_m), NORTH])) == expected
    assert islands(road_layer([WEST, EAST], [(0, -gap_m), NORTH])) == expected


def test_the_tolerance_is_a_setting():
    assert islands(road_layer([WEST, EAST], [(0, 3), NORTH]), join_m=5) == 1


def test_an_end_on_a_side_cuts_both_directions_of_that_street():
    layer = road_layer([WEST, EAST], [EAST, WEST], [NORTH, (0, 0.2)], oneway="yes", id=[1, 2, 3])
    assert links(layer) == [
        (WEST, MIDDLE),
        (MIDDLE, WEST),
        (MIDDLE, EAST),
        (NORTH, MIDDLE),
        (EAST, MIDDLE),
    ]


def test_two_corners_that_miss_by_noise_meet():
    layer = road_layer([WEST, MIDDLE], [MIDDLE, SOUTH], [EAST, (0.003, 0)], [(0.003, 0), NORTH])
    assert islands(layer) == 1


def test_a_junction_beside_a_motorway_does_not_join_it():
    corner = (0, 0.3)
    assert islands(road_layer([WEST, EAST], [(-50, 90), corner], [corner, (50, 90)])) == 2


def test_a_dead_end_under_a_bridge_does_not_join_it():
    assert islands(road_layer([WEST, EAST], [(0, 0.2), NORTH], layer=[1, 0])) == 2


def test_junction_ids_alone_say_what_meets():
    assert islands(road_layer([WEST, MIDDLE], [MIDDLE, EAST], u=[1, 3], v=[2, 4])) == 2
    assert islands(road_layer([WEST, MIDDLE], [(3, 0), EAST], u=[1, 2], v=[2, 3])) == 1


def test_a_line_of_no_length_between_junction_ids_still_links_them():
    layer = road_layer([WEST, MIDDLE], [MIDDLE, MIDDLE], [MIDDLE, EAST], u=[1, 2, 3], v=[2, 3, 4])
    assert links(layer) == [(WEST, MIDDLE), (MIDDLE, EAST)]
    assert islands(layer) == 1


def test_fields_that_are_no_junction_ids_are_ignored():
    layer = road_layer(
        [WEST, MIDDLE], [MIDDLE, EAST], [(0, 900), (9, 900)], source=["a"] * 3, target="b"
    )
    assert islands(layer) == 2


@pytest.mark.parametrize("seed", range(5))
def test_a_random_tangle_gives_whole_roads_whatever_its_order(seed):
    rng = np.random.default_rng(seed)
    walks = rng.integers(6, size=(40, 1, 2)) + rng.integers(-1, 2, size=(40, 4, 2)).cumsum(axis=1)
    walks = 50.0 * walks + rng.normal(0, 0.2, walks.shape) * (rng.random((40, 4, 1)) < 0.2)
    fields = {"oneway": rng.choice(["yes", "no", "-1"], 40), "layer": rng.integers(2, size=40)}
    layer = road_layer(*walks.tolist(), id=np.arange(40), **fields)
    network, _ = read_roads(layer)
    assert network.length_m.min() > 0
    assert np.array_equal(network.junction_xy[network.tail], network.shapes.firsts)
    assert np.array_equal(network.junction_xy[network.head], network.shapes.lasts)
    for road in np.flatnonzero(network.opposite >= 0):
        assert np.array_equal(
            network.shapes.row(network.opposite[road]), network.shapes.row(road)[::-1]
        )
    shuffled, _ = read_roads(layer.sample(frac=1, random_state=seed))
    assert np.array_equal(shuffled.shapes.values, network.shapes.values)
    assert np.array_equal(shuffled.head, network.head)
    assert shuffled.table.equals(network.table)


def graph_of(kind):
    graph = kind(crs="EPSG:4326")
    for node, (x, y) in zip("abc", degrees([WEST, MIDDLE, EAST]), strict=True):
        graph.add_node(node, x=x, y=y)
    graph.add_edge("a", "b", osmid=[1, 2], highway=["primary", "trunk"])
    graph.add_edge("b", "c", osmid=2**60 + 1, highway="residential")
    return graph


def test_a_networkx_graph_is_directed_only_if_it_says_so():
    assert links(graph_of(nx.MultiDiGraph)) == [(WEST, MIDDLE), (MIDDLE, EAST)]
    assert len(links(graph_of(nx.Graph))) == 4
    table = read_roads(graph_of(nx.DiGraph))[0].table
    assert sorted(table["class"]) == ["primary", "residential"]
    assert str(2**60 + 1) in set(table["id"])


def test_a_network_survives_the_trip_through_networkx():
    layer = road_layer([WEST, (-50, 20), MIDDLE, EAST], [MIDDLE, NORTH], oneway=["no", "yes"])
    network, _ = read_roads(layer)
    graph = to_networkx(network)
    assert graph.size("length") == pytest.approx(network.length_m.sum())
    assert links(graph) == links(layer)
