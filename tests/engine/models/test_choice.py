from collections import Counter
from dataclasses import replace
from itertools import groupby

import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.core.clock import hour_stamp
from route_predictor_plugin.engine.core.errors import InputError
from route_predictor_plugin.engine.models import registry
from route_predictor_plugin.engine.models.base import Queries, Weights
from route_predictor_plugin.engine.models.choice import factors, features, tiles
from route_predictor_plugin.engine.models.choice import training as fitting
from route_predictor_plugin.engine.models.choice.bulk import BulkSums
from route_predictor_plugin.engine.models.choice.convergence import make_convergent
from route_predictor_plugin.engine.models.choice.corridor import EndRoads, TurnGraph
from route_predictor_plugin.engine.models.choice.costs import LearnedCosts
from route_predictor_plugin.engine.models.choice.distribution import route_distribution
from route_predictor_plugin.engine.models.choice.factors import factorise
from route_predictor_plugin.engine.models.choice.likelihood import Likelihood, robust_loss
from route_predictor_plugin.engine.models.choice.model import Choice
from route_predictor_plugin.engine.models.choice.pattern import analyse
from route_predictor_plugin.engine.models.choice.pieces import Pieces
from route_predictor_plugin.engine.models.choice.solving import Pairs
from route_predictor_plugin.engine.roads.network import U_TURN
from route_predictor_plugin.engine.sample.city import City
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import (
    copy_of,
    random_town,
    route_through,
    routes_of,
    training_on,
    turn_graph,
)


def enumerate_walks(graph, origin, destination, limit):
    """Every walk that ends on first reaching the destination and costs under the limit."""
    to_go = nx.shortest_path_length(graph, target=destination, weight="weight")
    walks, stack = {}, [((origin,), 0.0)]
    while stack:
        walk, cost = stack.pop()
        if walk[-1] == destination:
            walks[walk] = np.exp(-cost)
        else:
            onward = [((*walk, b), cost + edge["weight"]) for b, edge in graph[walk[-1]].items()]
            stack += [(w, c) for w, c in onward if c + to_go.get(w[-1], np.inf) < limit]
    return walks


def chain_of(network, costs, origin, destination):
    ends = EndRoads.only(origin), EndRoads.only(destination)
    free, closed = np.zeros(network.roads, np.float32), np.zeros(network.roads, bool)
    return route_distribution(TurnGraph.of(network, costs), free, *ends, closed)


def bulk_of(network, costs, closed):
    free = np.zeros(network.roads, np.float32)
    graph = TurnGraph.of(network, costs)
    return BulkSums(network, analyse(network), graph, LearnedCosts(free, costs), closed)


@pytest.fixture(scope="module")
def small():
    network = network_of(grid_streets(2))
    costs = np.random.default_rng(0).uniform(1.5, 3.5, len(network.turns.target))
    origin, destination = (
        route_through(network, *ends)[0] for ends in ([(0, 0), (100, 0)], [(100, 200), (200, 200)])
    )
    walks = enumerate_walks(turn_graph(network, costs), origin, destination, 38)
    return network, costs, origin, destination, walks


def test_sums_and_expected_use_agree_with_enumeration(small):
    network, costs, origin, destination, walks = small
    total = sum(walks.values())
    turn_use, road_use = np.zeros(len(costs)), np.zeros(network.roads)
    for walk, weight in walks.items():
        np.add.at(
            turn_use, network.turn_between(np.array(walk[:-1]), np.array(walk[1:])), weight / total
        )
        np.add.at(road_use, list(walk), weight / total)

    pair = Pairs(np.array([origin]), np.array([destination]), np.ones(1), np.zeros(1))
    pattern = analyse(network)
    sums = factorise(pattern, costs).sums(pair)
    chain = chain_of(network, costs, origin, destination)

    assert [sums.log_sum[0], chain.log_sum] == pytest.approx([np.log(total)] * 2, abs=1e-4)
    assert sums.use == pytest.approx(turn_use[pattern.turns], abs=2e-4)
    assert chain.road_use(network.roads) == pytest.approx(np.minimum(road_use, 1), abs=2e-4)


def test_sampled_routes_come_as_often_as_enumeration_says(small):
    network, costs, origin, destination, walks = small
    chain = chain_of(network, costs, origin, destination)
    sampled = chain.sample(20_000, np.random.default_rng(0))
    counts = Counter(tuple(sampled.row(row)) for row in range(sampled.rows))
    for walk, weight in Counter(walks).most_common(5):
        assert counts[walk] / sampled.rows == pytest.approx(weight / sum(walks.values()), abs=0.01)


def test_the_gradient_agrees_with_differences_of_the_enumerated_likelihood():
    network, rng = network_of(grid_streets(2, 300)), np.random.default_rng(1)
    points = [(0, 0), (300, 0), (300, 300), (600, 300), (600, 600)]
    rows = [route_through(network, *points), route_through(network, *points[:0:-1])]
    times = np.array(["2024-01-01T08:00", "2024-01-01T12:00"], "M8[s]")
    pieces = Pieces.of(
        network, tiles.Tiles.of(network), routes_of(network, rows, departure=times), 4
    )
    streets = features.street_smoothing(network)
    terms = (
        features.road_terms(network, np.arange(network.roads), streets),
        features.turn_terms(network),
    )
    start = LearnedCosts(0.008 * network.length_m, np.where(network.turn_kind == U_TURN, 5, 1.0))
    likelihood = Likelihood(network, start, *terms, features.daypart_terms(network, streets), 4)
    weights = rng.normal(0, 0.1, sum(likelihood.sizes))

    def loss(weights):
        total = 0
        for route, part in zip(rows, pieces.daypart, strict=True):
            graph = turn_graph(network, likelihood.costs(weights).combined(network)[part])
            walks = enumerate_walks(graph, route[0], route[-1], 45)
            total += robust_loss(np.log(sum(walks.values()) / walks[tuple(route)]))
        return total

    gradient = likelihood.gradient(weights, pieces, np.ones(2))
    for direction in rng.normal(0, 1e-5, (4, len(weights))):
        difference = (loss(weights + direction) - loss(weights - direction)) / 2
        assert gradient @ direction == pytest.approx(difference, rel=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_many_destinations_at_once_agree_with_a_dense_inverse(seed):
    network, rng = random_town(seed), np.random.default_rng(seed)
    costs, closed = rng.uniform(1.5, 3, len(network.turns.target)), rng.random(network.roads) < 0.05
    steps = np.zeros((network.roads,) * 2)
    steps[network.turns.source, network.turns.target] = np.exp(-costs)
    steps[closed], steps[:, closed] = 0, 0
    walks = np.linalg.inv(np.eye(network.roads) - steps)
    origin, destination = rng.integers(network.roads, size=(2, 300))
    origin, destination = origin[origin != destination], destination[origin != destination]
    log_sums = bulk_of(network, costs, closed).solve(origin, destination).log_sum
    expected = walks[origin, destination] / walks[destination, destination]
    assert np.exp(log_sums) == pytest.approx(expected, rel=1e-6, abs=1e-15)


@pytest.mark.parametrize("seed", range(4))
def test_the_use_by_trips_to_several_blocks_of_destinations_agrees_with_a_dense_inverse(seed):
    network, rng = random_town(seed, 12), np.random.default_rng(seed)
    turns, costs = network.turns, rng.uniform(1.2, 9, len(network.turns.target))
    steps = np.zeros((network.roads,) * 2)
    steps[turns.source, turns.target] = np.exp(-costs)
    walks = np.linalg.inv(np.eye(network.roads) - steps)
    origin, goal = np.nonzero((walks > 1e-7) & ~np.eye(network.roads, dtype=bool))
    chosen = rng.choice(len(origin), 80)
    origin, goal, weight = origin[chosen], goal[chosen], rng.uniform(0.1, 10, 80)
    visits = walks[origin] / walks[origin, goal, None] - walks[goal] / walks[goal, goal, None]
    expected = np.exp(-costs) * (
        weight @ (visits[:, turns.source] * walks.T[goal][:, turns.target])
    )

    pattern = analyse(network)
    use = factorise(pattern, costs).sums(Pairs(origin, goal, weight, 0 * weight)).use

    assert use == pytest.approx(expected[pattern.turns], abs=1e-8)


@pytest.mark.parametrize("seed", range(3))
def test_on_tiles_each_piece_of_a_route_competes_with_the_routes_inside_its_tile(seed, monkeypatch):
    monkeypatch.setattr(tiles, "MAX_ROADS", 40)
    network, rng = random_town(seed), np.random.default_rng(seed)
    costs, cut = rng.uniform(1.5, 3, len(network.turns.target)), tiles.Tiles.of(network)
    graph = turn_graph(network, costs)
    paths = nx.shortest_path(graph, max(nx.strongly_connected_components(graph), key=len).pop())
    rows = [path for path in paths.values() if len(path) > 2]
    steps = np.exp(-nx.to_numpy_array(graph, nonedge=np.inf))
    walks = np.linalg.inv(np.eye(network.roads) - steps * np.equal.outer(cut.of_road, cut.of_road))
    expected = np.zeros(len(rows))
    for row, path in enumerate(rows):
        for _, roads in groupby(path, cut.of_road.__getitem__):
            piece = list(roads)
            total = walks[piece[0], piece[-1]] / walks[piece[-1], piece[-1]]
            expected[row] -= np.log(steps[piece[:-1], piece[1:]].prod() / total)

    pieces = Pieces.of(network, cut, routes_of(network, rows), 0)

    assert len(cut.patterns) == 4
    assert len(pieces) > len(rows)
    found = np.bincount(pieces.route, pieces.neg_log_likelihood_by_piece(costs[None]), len(rows))
    assert found == pytest.approx(expected, abs=1e-6)


def test_training_on_tiles_still_finds_the_sample_citys_routes(
    matched_study, tmp_path, monkeypatch
):
    monkeypatch.setattr(tiles, "MAX_ROADS", 1000)
    scores = copy_of(matched_study, tmp_path).train(models="choice").evaluate().models
    assert scores["choice"].f1 > scores["shortest"].f1 + 0.1


def test_costs_too_low_to_sum_are_noticed():
    network = network_of(grid_streets(3))
    assert factorise(analyse(network), np.full(len(network.turns.target), 0.5)) is None


def spectral_radius(network, road_costs, turn_costs):
    graph = turn_graph(network, road_costs[network.turns.target] + turn_costs)
    return np.abs(np.linalg.eigvals(np.exp(-nx.to_numpy_array(graph, nonedge=np.inf)))).max()


@pytest.mark.parametrize(
    ("cheapest_daypart", "effect", "expected"),
    [(2.0, -0.1, []), (0.5, 0.0, ["All costs were raised"]), (2.0, -1.0, ["The differences"])],
)
def test_the_check_changes_only_costs_that_diverge_and_says_so(cheapest_daypart, effect, expected):
    network = network_of(grid_streets(3))
    roads = np.outer([2.0, cheapest_daypart, 2.0], np.ones(network.roads))
    fitted = LearnedCosts(roads, np.full(len(network.turns.target), 0.1))
    costs, effects, notes = make_convergent(network, fitted, np.array([[0.2], [effect]]))

    radii = [
        spectral_radius(network, daypart * np.exp(driver), costs.turns)
        for daypart in costs.roads
        for driver in effects
    ]
    assert max(radii) < 1
    assert len(notes) == len(expected)
    assert all(map(str.startswith, notes, expected))
    if expected:
        assert max(radii) > 0.85
    else:
        assert np.array_equal(costs.roads, roads)
        assert effects.tolist() == [[0.2], [effect]]


@pytest.fixture
def corner_to_corner():
    network = network_of(grid_streets(4))
    points = [(x, 0) for x in range(0, 500, 100)] + [(400, y) for y in range(100, 500, 100)]
    return training_on(network, routes_of(network, [route_through(network, *points)] * 20))


def test_costs_that_converge_on_each_tile_but_not_on_the_whole_are_corrected_in_training(
    corner_to_corner, monkeypatch
):
    network, routes = corner_to_corner.network, corner_to_corner.train
    monkeypatch.setattr(tiles, "MAX_ROADS", 10)
    flat = LearnedCosts(np.ones((1, network.roads)), np.zeros(len(network.turns.target)))
    patterns = tiles.Tiles.of(network).patterns
    assert all(factorise(each, flat.combined(network)[0], factors.SAFE_PIVOT) for each in patterns)
    assert spectral_radius(network, flat.roads[0], flat.turns) > 1
    monkeypatch.setattr(Likelihood, "costs", lambda *_: flat)
    monkeypatch.setattr(fitting, "_TEMPERATURES", (1.0,))

    weights = Choice.fit(corner_to_corner)

    assert weights.facts["notes"][0].startswith("All costs were raised by")
    model, closed = (
        Choice(network, corner_to_corner.observed, weights),
        np.zeros(network.roads, bool),
    )
    ends = routes.roads.firsts[:1], routes.roads.lasts[:1]
    use = model.road_use(Queries.of(routes).take([0]), closed)
    assert use == pytest.approx(
        np.minimum(model.bulk(0, closed).solve(*ends).road_use(np.ones(1)), 1), abs=0.01
    )


def test_a_distribution_depends_on_its_arguments_alone(corner_to_corner):
    network, routes = corner_to_corner.network, corner_to_corner.train
    model = Choice(network, corner_to_corner.observed, Choice.fit(corner_to_corner))
    query, closed = Queries.of(routes).take([0]), np.zeros(network.roads, bool)
    before, middle = model.road_use(query, closed), routes.roads.row(0)[3]
    closed[middle] = True
    assert before[middle] > 0.5
    assert model.road_use(query, closed)[middle] == 0
    assert np.array_equal(model.road_use(query, np.zeros_like(closed)), before)


def test_a_stored_model_whose_costs_diverge_asks_to_be_trained_again(corner_to_corner):
    network, routes = corner_to_corner.network, corner_to_corner.train
    weights = Choice.fit(corner_to_corner)
    cheap = {name: np.full_like(weights.arrays[name], 0.2) for name in ("roads", "turns")}
    model = Choice(
        network, corner_to_corner.observed, Weights(weights.arrays | cheap, weights.facts)
    )
    for ask in (
        lambda: model.routes(Queries.of(routes).take([0])),
        lambda: model.bulk(0, np.zeros(network.roads, bool)),
        lambda: model.neg_log_likelihood(routes),
    ):
        with pytest.raises(InputError, match="train route choice again"):
            ask()


def test_a_trip_of_300_km_neither_underflows_nor_overflows():
    """At each of 1,000 junctions the road forks into two, so the sum has a closed form."""
    forks = [[(x, 0), (x + 150, y), (x + 300, 0)] for x in range(0, 300_000, 300) for y in (9, -9)]
    network = network_of(one_way=[*forks, [(-9, 0), (0, 0)], [(300_000, 0), (300_009, 0)]])
    costs = np.where(network.turns.target % 2, 4.0, 3.0)
    bulk = bulk_of(network, costs, np.zeros(network.roads, bool))
    ends = np.array([2000]), np.array([2001])
    assert bulk.solve(*ends).log_sum[0] == pytest.approx(1000 * np.logaddexp(-3, -4) - 4)
    use = bulk.solve(*ends).road_use(np.array([10.0]))
    assert use[:2000:2] == pytest.approx(10 / (1 + np.exp(-1)), rel=1e-5)
    assert use[2000:] == pytest.approx(10, rel=1e-5)


def test_trips_too_long_for_floating_point_still_teach():
    step = 10_000
    forks = [
        [(x, 0), (x + step / 2, y), (x + step, 0)]
        for x in range(0, 30 * step, step)
        for y in (900, -900)
    ]
    network = network_of(one_way=forks, classes=["primary", "secondary"] * 30)
    routes = routes_of(network, [range(1, 60, 2)] * 30)
    training = training_on(network, routes)
    model, query = (
        Choice(network, training.observed, Choice.fit(training)),
        Queries.of(routes).take([0]),
    )
    assert model.road_use(query, np.zeros(60, bool))[1::2].min() > 0.6


@pytest.fixture(scope="module")
def city():
    return City()


def use_of(study, roads, rows, **changes):
    """The expected metres on some roads, over some test trips asked with another driver or hour."""
    model, network = registry.load(study.contents, "choice"), study.contents.network
    queries = Queries.of(study.contents.side("test")).take(rows)
    queries = replace(
        queries, **{name: np.full(len(rows), value) for name, value in changes.items()}
    )
    uses = [
        model.road_use(queries.take([row]), np.zeros(network.roads, bool))
        for row in range(len(rows))
    ]
    return np.sum(uses, 0) @ (network.length_m * roads)


def test_the_sample_citys_rush_hour_detour_is_recovered(trained_study, city):
    calm, rush = hour_stamp(np.array(["2024-04-02T12:00", "2024-04-02T08:00"], "M8[s]"))
    use = [use_of(trained_study, city.jammed, np.arange(300), stamp=each) for each in (calm, rush)]
    assert use[1] < 0.7 * use[0]


def test_the_sample_citys_drivers_who_avoid_the_ring_road_are_recovered(trained_study, city):
    ring = (city.network.table["class"] == "trunk").to_numpy()
    use = {"none": [], "avoids the ring road": [], "avoids left turns": []}
    for driver, habit in list(city.habits.items())[:10]:
        use[habit].append(use_of(trained_study, ring, np.arange(80), driver=driver))
    assert max(use["avoids the ring road"]) < 0.6 * min(use["none"])


def test_a_named_attribute_is_weighed_and_listed(city):
    trips = city.trips.assign(split="train")[["driver", "departure"]]
    true = city.routes()
    rows = np.flatnonzero(true.lengths > 2)
    routes = routes_of(
        city.network, [true.row(row) for row in rows], **trips.iloc[rows].reset_index(drop=True)
    )
    training = training_on(city.network, routes)
    model = Choice(city.network, training.observed, Choice.fit(training, local=False))
    learned = {row.label: row.value for row in model.learned()}
    [toll] = [value for label, value in learned.items() if "toll yes" in label]
    assert toll > 1.5
    assert learned["Left"] > learned["Right"]


@pytest.mark.parametrize(("trips", "validation"), [(0, 0), (0, 5), (1, 0), (3, 1), (20, 0)])
def test_any_number_of_trips_gives_a_model_that_says_how_little_it_saw(
    corner_to_corner, trips, validation
):
    network, routes = corner_to_corner.network, corner_to_corner.train
    sides = {"train": routes.sample(trips), "validation": routes.sample(validation)}
    weights = Choice.fit(replace(corner_to_corner, **sides))
    model = Choice(network, corner_to_corner.observed, weights)
    route = model.routes(Queries.of(routes).take([0])).row(0)
    assert route.tolist() == routes.roads.row(0).tolist()  # The only route with a single turn.
    assert weights.facts["notes"][0].startswith("Little local" if trips else "No local")
