from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.roads.drawing import route_lines
from route_predictor_plugin.engine.roads.network import TURN_KINDS
from route_predictor_plugin.engine.roads.projection import to_metres
from route_predictor_plugin.engine.roads.search import Costs, Ends, find_routes
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import random_town, route_through, turn_graph


def ends_of(origins, destinations, start_m=0.0, end_m=1.0):
    origins, destinations = (
        np.column_stack([x, np.full(len(x), -1)]) for x in (origins, destinations)
    )
    return Ends(
        origins, np.full(origins.shape, start_m), destinations, np.full(origins.shape, end_m)
    )


@pytest.mark.parametrize("batch_roads", [None, 0, 1000])
@pytest.mark.parametrize("seed", range(3))
def test_routes_cost_the_same_as_networkx_finds_however_turns_are_priced(seed, batch_roads):
    network, rng = random_town(seed, 7), np.random.default_rng(seed)
    table = rng.exponential(size=(30, len(network.turns.target))).astype(np.float32) ** 2
    closed = rng.random(network.roads) < 0.05
    banned = np.flatnonzero(rng.random(len(network.turns.target)) < 0.1 * seed)
    network = replace(network, banned_turns=banned)
    origins, destinations = rng.choice(np.flatnonzero(~closed), (2, 30), replace=False)

    def price(query, road):
        turns = network.turns.leaving(road)
        return table[query[turns.owners], turns.values]

    costs = Costs(table) if batch_roads is None else Costs(price, batch_roads=batch_roads)
    routes = find_routes(network, ends_of(origins, destinations), costs, closed)

    for query, pair in enumerate(zip(origins, destinations, strict=True)):
        graph = turn_graph(network, table[query]).subgraph(np.flatnonzero(~closed)).copy()
        graph.remove_edges_from(zip(*(side[banned] for side in network.turns[1:]), strict=True))
        route = routes.row(query)
        assert bool(len(route)) == nx.has_path(graph, *pair)
        if len(route):
            assert (route[0], route[-1]) == pair
            best = nx.dijkstra_path_length(graph, *pair)
            assert nx.path_weight(graph, route, "weight") == pytest.approx(best)


def test_a_destination_behind_the_origin_on_a_one_way_street_goes_round_the_block():
    corners = [(0, 0), (100, 0), (100, 100), (0, 100), (0, 0)]
    network = network_of(one_way=[corners[i : i + 2] for i in range(4)])
    costs, closed = Costs(np.ones(4)), np.zeros(4, bool)
    assert list(find_routes(network, ends_of([0], [0], 60, 40), costs, closed).values) == [
        0,
        1,
        2,
        3,
        0,
    ]
    assert list(find_routes(network, ends_of([0], [0], 40, 60), costs, closed).values) == [0]


def test_turns_are_named_by_their_change_of_heading():
    network = network_of(grid_streets(2))
    onward = {(200, 100): "straight on", (100, 200): "left", (100, 0): "right", (0, 100): "U-turn"}
    for end, name in onward.items():
        turn = network.turn_between(*route_through(network, (0, 100), (100, 100), end))
        assert TURN_KINDS[network.turn_kind[turn]] == name


def test_a_drawn_route_starts_and_ends_part_way_along_its_end_roads():
    network = network_of(one_way=[[(0, 0), (50, 0), (100, 0)], [(100, 0), (100, 40), (100, 100)]])
    lines = route_lines(
        network, Ragged.from_rows([[0, 1], [1]]), np.array([60, 10]), np.array([70, 20])
    )
    expected = [(60, 0), (100, 0), (100, 40), (100, 70), (100, 10), (100, 20)]
    assert list(lines.lengths) == [4, 2]
    assert to_metres(network.centre, lines.values) == pytest.approx(np.array(expected), abs=0.01)
