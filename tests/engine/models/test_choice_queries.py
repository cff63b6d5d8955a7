from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.models.base import Queries, Weights
from route_predictor_plugin.engine.models.choice.model import Choice
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import random_town, route_through, routes_of, training_on, turn_graph


class Town:
    """Random costs, bans and closures, with queries between whole roads."""

    def __init__(self, seed):
        network, rng = random_town(seed), np.random.default_rng(seed)
        turns = network.turns
        banned = np.flatnonzero(rng.random(len(turns.target)) < 0.15).astype(np.int32)
        self.network = network = replace(network, banned_turns=banned)
        self.closed = rng.random(network.roads) < 0.04
        self.roads = rng.uniform(0.8, 2, network.roads).astype(np.float32)
        self.turns = rng.uniform(0.7, 2, len(turns.target)).astype(np.float32)
        ends = [rng.choice(np.flatnonzero(~self.closed), 2, replace=False) for _ in range(80)]
        self.origin, self.goal = np.transpose(ends)
        self.queries = Queries.of(routes_of(network, ends))
        training = training_on(network, routes_of(network, [[0]]).sample(0))
        start = Choice.fit(training)
        arrays = start.arrays | {"roads": self.roads[None], "turns": self.turns}
        self.model = Choice(network, training.observed, Weights(arrays, start.facts))

    def graph(self, road_costs):
        turns = self.network.turns
        graph = turn_graph(self.network, road_costs[turns.target].astype(float) + self.turns)
        barred = self.network.is_banned | self.closed[turns.target]
        graph.remove_edges_from(zip(turns.source[barred], turns.target[barred], strict=True))
        return graph

    def exact(self, origin, goal):
        """The sum over all routes and each road's expected visits, by a dense inverse."""
        steps = np.exp(-nx.to_numpy_array(self.graph(self.roads), nonedge=np.inf))
        steps[goal] = 0
        walks = np.linalg.inv(np.eye(len(steps)) - steps)
        return walks[origin, goal], walks[origin] * walks[:, goal] / walks[origin, goal]


@pytest.fixture(scope="module", params=range(2))
def town(request):
    return Town(request.param)


def test_routes_probabilities_and_road_use_obey_bans_and_closures(town):
    routes, log_probabilities = town.model.routes_and_log_probabilities(town.queries, town.closed)
    uses, graph = town.model.road_uses(town.queries, town.closed).toarray(), town.graph(town.roads)
    for row, (origin, goal) in enumerate(zip(town.origin, town.goal, strict=True)):
        route = routes.row(row).tolist()
        if not nx.has_path(graph, origin, goal):
            assert (route, log_probabilities[row], uses[row].sum()) == ([], -np.inf, 0)
            continue
        total, visits = town.exact(origin, goal)
        assert uses[row] == pytest.approx(np.minimum(visits, 1), abs=2e-3)
        cost = nx.path_weight(graph, route, "weight")
        assert log_probabilities[row] == pytest.approx(-cost - np.log(total), abs=2e-3)
        losses = town.graph(town.network.length_m * (1 - uses[row]) ** 2 + town.roads)
        losses.remove_nodes_from(np.flatnonzero(uses[row] == 0))
        least = nx.shortest_path_length(losses, origin, goal, "weight")
        assert nx.path_weight(losses, route, "weight") == pytest.approx(least, rel=1e-5)
    assert routes.lengths.max() > 8


def test_flows_obey_bans(town):
    graph = town.graph(town.roads)
    pairs = [each for each in zip(town.origin, town.goal, strict=True) if nx.has_path(graph, *each)]
    expected = sum(town.exact(*each)[1] for each in pairs[:20])
    flows = town.model.bulk(0, town.closed).solve(*np.transpose(pairs[:20])).road_use(np.ones(20))
    assert flows == pytest.approx(expected, abs=1e-4)


def test_a_click_gets_the_same_answer_as_its_row_of_a_table(town):
    routes, log_probabilities = town.model.routes_and_log_probabilities(town.queries, town.closed)
    for row in np.flatnonzero(routes.lengths)[::8]:
        query = town.queries.take([row])
        route = town.model.routes(query, town.closed)
        assert route.values.tolist() == routes.row(row).tolist()
        assert town.model.log_probability(query, route, town.closed)[0] == log_probabilities[row]
        samples = town.model.sample(query, town.closed, 50, np.random.default_rng(0))
        assert not town.network.is_banned[town.network.turns_along(samples).values].any()


@pytest.mark.parametrize("corners", [[(100, 0), (200, 0), (200, 100)], None])
def test_trips_that_take_a_banned_turn_are_fitted_and_scored_without_it(corners):
    network = network_of(grid_streets(3))
    banned = route_through(network, (100, 0), (200, 0), (200, 100))
    route = route_through(network, *corners or [(0, 0), (100, 0), (200, 0), (200, 100), (200, 200)])
    network = replace(network, banned_turns=network.turn_between(*np.array(banned)[:, None]))
    routes = routes_of(network, [route] * 40, driver=["a", "b"] * 20)
    training = training_on(network, routes)
    model, query = (
        Choice(network, training.observed, Choice.fit(training)),
        Queries.of(routes).take([0]),
    )

    assert np.isfinite(model.neg_log_likelihood(routes)).all()
    assert model.log_probability(query, Ragged.from_rows([route]))[0] == -np.inf
    assert not network.is_banned[network.turns_along(model.routes(query)).values].any()
