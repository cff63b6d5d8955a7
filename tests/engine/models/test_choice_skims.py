import itertools

import numpy as np
import pytest

from route_predictor_plugin.engine.analysis.picking import both_directions
from route_predictor_plugin.engine.models.choice.corridor import TurnGraph
from route_predictor_plugin.engine.models.choice.expectations import OneToAll, Places, RouteCosts
from route_predictor_plugin.engine.models.choice.pattern import analyse
from route_predictor_plugin.engine.models.choice.skims import Skims
from tests.engine.matching.towns import network_of
from tests.engine.studies import random_town, turn_graph


def by_each_solver(network, road_costs, turn_costs, closed, amounts, places):
    costs = RouteCosts(TurnGraph.of(network, turn_costs), road_costs, closed)
    each = [places.take(slice(row, row + 1)) for row in range(len(places.roads))]
    yield Skims(network, analyse(network), costs, turn_costs, amounts, places).to(places)
    for is_destination, axis in ((True, 2), (False, 1)):
        routes = (OneToAll(costs, one, is_destination=is_destination) for one in each)
        yield np.stack([one.expected(amounts, places) for one in routes], axis)


def by_dense_algebra(network, road_costs, turn_costs, closed, amount, places):
    """Sums over the walks between each first and last road, and over the roads that they pass."""
    turn = np.zeros((network.roads, network.roads))
    for a, b, cost in turn_graph(network, turn_costs).edges(data="weight"):
        turn[a, b] = 0 if closed[b] else np.exp(-cost)
    step, weight = turn * np.exp(-road_costs.astype(float)), np.eye(network.roads)
    walks = np.zeros_like(step)
    for _ in range(200):  # The series keeps exact zeros, which an inverse would not.
        walks, weight = walks + weight, weight @ step
    sums, totals = walks @ turn, (walks @ step * amount) @ walks @ turn
    ends = [
        [(road, behind) for road, behind in zip(*row, strict=True) if road >= 0]
        for row in zip(*places, strict=True)
    ]
    expected = np.full((len(ends), len(ends)), np.nan)
    for origin, destination in np.ndindex(expected.shape):
        whole = total = 0.0
        for (a, start), (b, end) in itertools.product(ends[origin], ends[destination]):
            if a == b and end >= start:
                whole, total = 1.0, amount[a] * (end - start)
                break
            at_ends = np.exp(-road_costs[a] * (1 - start) - road_costs[b] * end)
            on_ends = amount[a] * (1 - start) + amount[b] * end
            whole += at_ends * sums[a, b]
            total += at_ends * (totals[a, b] + sums[a, b] * on_ends)
        if whole > 0:
            expected[origin, destination] = total / whole
    return expected


@pytest.mark.parametrize("seed", range(3))
def test_expected_totals_agree_with_dense_algebra(seed):
    network, rng = random_town(seed, blocks=4), np.random.default_rng(seed)
    road_costs = rng.uniform(0.5, 2, network.roads).astype(np.float32)
    turn_costs = rng.uniform(0.8, 3, len(network.turns.target)).astype(np.float32)
    closed, amount = rng.random(network.roads) < 0.2, rng.uniform(5, 50, network.roads)
    roads = rng.choice(np.flatnonzero(~closed), 12).repeat(2)  # Two places share each road.
    both, along_m = both_directions(network, roads, network.length_m[roads] * rng.random(24))
    places = Places.on(network, np.where(closed[both], -1, both), along_m)
    given = network, road_costs, turn_costs, closed
    expected = by_dense_algebra(*given, amount, places)
    for totals in by_each_solver(*given, amount[None], places):
        assert totals[0] == pytest.approx(expected, rel=1e-3, abs=1e-3, nan_ok=True)


def test_a_trip_too_long_for_its_sum_has_its_length_and_one_with_no_way_has_none():
    """Each of 300 links has a straight way of 1 km, and one of 1.25 km that costs as much."""
    links = [(1000 * n, 1000 * n + 1000) for n in range(300)]
    straight = [[(a, 0), (b, 0)] for a, b in links]
    network = network_of([], straight + [[(a, 0), (a + 500, 375), (b, 0)] for a, b in links])
    is_straight = network.length_m < 1001
    x = network.junction_xy[network.tail, 0]
    roads = np.array([np.flatnonzero(is_straight & (x == at))[0] for at in (0, 2000, 299_000)])
    places = Places.on(network, *both_directions(network, roads, np.full(3, 500.0)))
    costs = np.full(network.roads, 15, np.float32), np.zeros(len(network.turns.target), np.float32)
    expected = [
        [0, 1000 + 1125, 1000 + 298 * 1125],
        [np.nan, 0, 1000 + 296 * 1125],
        [np.nan, np.nan, 0],
    ]
    closed = np.zeros(network.roads, bool)
    for totals in by_each_solver(network, *costs, closed, network.length_m[None], places):
        assert totals[0] == pytest.approx(np.array(expected), rel=1e-4, nan_ok=True)
