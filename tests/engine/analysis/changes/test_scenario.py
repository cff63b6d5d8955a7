from dataclasses import replace

import networkx as nx
import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from route_predictor_plugin.engine.analysis.picking import end_points
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.models.choice.changed import time_power
from route_predictor_plugin.engine.models.choice.costs import LearnedCosts
from route_predictor_plugin.engine.roads.drawing import road_lines
from tests.engine.analysis.changes.drawing import changes, untrained
from tests.engine.analysis.conftest import NORTH, SOUTH
from tests.engine.analysis.test_flows import pairs_of
from tests.engine.analysis.test_prediction import EAST, ON_SOUTH, WEST
from tests.engine.matching.towns import grid_streets
from tests.engine.studies import place, random_town, route_through, routes_of, study_of

SHORT_CUT = changes(("new_road", [(600, 0), (1800, 0)]))
CRAWL = changes(("speed", SOUTH[2:5], "5"))
NO_RIGHT_TURN = changes(("ban_turn", [(700, 0), (800, 0), (850, -60)]))


def by_model(answer):
    return {route.model: route for route in answer.routes}


def test_closed_roads_are_a_scenario_of_closures(fork):
    layer = changes(("close", shapely.Point(1000, -240)))
    closed = fork.find_roads([[ON_SOUTH]]).roads
    answer = fork.predict(WEST, EAST, scenario=layer, spread=True)
    assert answer == fork.predict(WEST, EAST, closed=closed, spread=True)
    for plain, route in zip(fork.predict(WEST, EAST).routes, answer.routes, strict=True):
        assert plain.before is None
        assert (route.before.line, route.before.travel_time_s) == (plain.line, plain.travel_time_s)


def test_every_model_follows_a_banned_turn(fork):
    north = route_through(fork.contents.network, *NORTH)
    answer = fork.predict(WEST, EAST, scenario=NO_RIGHT_TURN)
    assert [route.roads for route in answer.routes] == [north] * 3
    assert by_model(answer)["br2"].before.roads != north
    assert by_model(fork.predict(WEST, EAST))["br2"].roads != north


def test_neuromlr_follows_a_banned_turn(trained_study):
    network, names = trained_study.contents.network, ["neuromlr", "neuromlr-greedy"]
    trip = trained_study.predict_trip(trained_study.summary().test_trips[0], models=names)
    roads = trained_study.predict(trip.origin, trip.destination, models=names).routes[0].roads
    roads = np.array(roads[1:-1])
    step = np.abs(network.turn_angle_deg[network.turn_between(roads[:-1], roads[1:])]).argmax()
    turn = roads[step : step + 2]
    line = {"type": "LineString", "coordinates": road_lines(network, turn).values.tolist()}
    ban = {"features": [{"properties": {"change": "ban_turn"}, "geometry": line}]}
    answer = trained_study.predict(trip.origin, trip.destination, models=names, scenario=ban)
    assert len(answer.routes) == 2
    assert tuple(turn) in nx.utils.pairwise(answer.routes[0].before.roads)
    assert not any(tuple(turn) in nx.utils.pairwise(route.roads) for route in answer.routes)


@pytest.mark.parametrize(("layer", "length_m"), [(SHORT_CUT, 2200), (CRAWL, 2531)])
def test_route_choice_leaves_its_habit_and_br2_says_that_it_cannot(fork, layer, length_m):
    answer = fork.predict(WEST, EAST, scenario=layer, spread=True)
    choice = by_model(answer)["choice"]
    assert (round(choice.before.length_m), round(choice.length_m)) == (2650, length_m)
    assert list(by_model(answer)) == ["shortest", "choice"]
    assert answer.cannot_follow["br2"] in answer.notes
    assert any(note.startswith("Route choice assumes") for note in answer.notes)
    with pytest.raises(InputError, match="BR² cannot follow"):
        fork.predict(WEST, EAST, scenario=layer, models="br2")

    south = route_through(fork.contents.network, *SOUTH)[2]
    assert {each.road: each.change for each in answer.road_use}[south] < -0.5
    pairs = fork.predict_pairs(pairs_of((WEST, EAST, 1)), scenario=layer)
    assert pairs.layer["length_m"].tolist() == [route.length_m for route in answer.routes]
    assert answer.cannot_follow["br2"] in pairs.notes


def test_cutting_roads_changes_no_route_time_or_probability(trained_study):
    contents = trained_study.contents
    network, busy = contents.network, np.argsort(-contents.observed.trips)[:12]
    places = network.to_lonlat(network.point_at(busy, 0.4 * network.length_m[busy]))
    drawn = [{"type": "LineString", "coordinates": [places[i], places[i + 6]]} for i in range(6)]
    features = [{"properties": {"change": "new_road"}, "geometry": each} for each in drawn]
    caught = trained_study.check_changes({"features": features})
    features = [each for each, row in zip(features, caught, strict=True) if not row.problem]
    before, study = apply_changes(contents, {"features": features}).before, apply_changes(contents)
    assert len(before.extension.later_pieces) > 4

    queries = Queries.between_places(network, contents.side("validation").sample(20))
    moved = replace(queries, ends=before.move_ends(queries.ends).ends)
    assert np.allclose(end_points(before.network, moved.ends), end_points(network, queries.ends))
    routes, log_probability = study.choice().routes_and_log_probabilities(queries, study.closed)
    pieces, of_pieces = before.choice().routes_and_log_probabilities(moved, before.closed)
    assert of_pieces == pytest.approx(log_probability, abs=0.02)
    for row in range(len(queries)):
        assert [*dict.fromkeys(before.study_road[pieces.row(row)])] == routes.row(row).tolist()
    kept = ~before.is_added
    assert (before.observed.time_s / before.network.length_m)[kept] == pytest.approx(
        (contents.observed.time_s / network.length_m)[before.study_road[kept]]
    )


@pytest.mark.parametrize("seed", range(4))
def test_random_new_roads_make_a_sound_network_that_keeps_its_bans(tmp_path, seed):
    rng, town = np.random.default_rng(seed), random_town(seed)
    town = town.with_bans(rng.choice(len(town.turns.target), 60))
    study = study_of(tmp_path, town, routes_of(town, [[0]]))
    layer = changes(*(("new_road", rng.uniform(0, 500, (2, 2)).tolist()) for _ in range(8)))
    layer = layer[[not each.problem for each in study.check_changes(layer)]]
    scenario = apply_changes(study.contents, layer)
    network, paired = scenario.network, np.flatnonzero(scenario.network.opposite >= 0)
    assert np.allclose(network.shapes.firsts, network.junction_xy[network.tail])
    assert np.allclose(network.shapes.lasts, network.junction_xy[network.head])
    assert (network.opposite[network.opposite[paired]] == paired).all()
    assert (network.tail[network.opposite[paired]] == network.head[paired]).all()
    kept = ~scenario.is_added
    pieces_m = np.bincount(scenario.study_road[kept], network.length_m[kept])
    assert pieces_m == pytest.approx(town.length_m)

    def bans(of, number):
        ends = of.turns.source[of.banned_turns], of.turns.target[of.banned_turns]
        is_at_junction = of.head[ends[0]] < town.junctions
        return set(zip(*(number[each[is_at_junction]] for each in ends), strict=True))

    new_u_turns = {(-1, -1)}
    assert (
        bans(network, scenario.study_road) | new_u_turns
        == bans(town, np.arange(town.roads)) | new_u_turns
    )
    added = np.flatnonzero(scenario.is_added)
    assert network.is_banned[network.turn_between(added, network.opposite[added])].all()


def test_added_and_quicker_roads_cannot_make_the_sum_over_routes_diverge(tmp_path):
    study = untrained(tmp_path, grid_streets(4))
    layer = changes(
        ("speed", shapely.box(-9, -9, 409, 409), "200 average"),
        ("new_road", [(0, 0), (100, 100)]),
    )
    scenario = apply_changes(study.contents, layer)
    network, model = scenario.network, scenario.road_use_model()
    assert any("circling a loop" in note for note in scenario.notes)
    costs = model.costs(Queries.of(study.contents.matched)).turns[0]
    matrix = np.zeros((network.roads, network.roads))
    matrix[network.turns.source, network.turns.target] = np.exp(-costs)
    assert np.abs(np.linalg.eigvals(matrix)).max() < 1


def test_the_power_of_time_is_recovered_from_costs_that_follow_it(trained_study):
    network, observed = trained_study.contents.network, trained_study.contents.observed
    roads = network.length_m * (observed.time_s / network.length_m) ** 0.55
    costs = LearnedCosts(0.6 * roads[None], 0.4 * roads[network.turns.source])
    assert time_power(network, observed, costs, np.ones(len(costs.turns))) == pytest.approx(0.55)


def test_a_scenario_is_cached_by_its_content_and_leaves_the_study_alone(fork):
    plain = fork.predict(WEST, EAST, spread=True)
    scenario = apply_changes(fork.contents, SHORT_CUT)
    assert apply_changes(fork.contents, SHORT_CUT.copy()) is scenario
    assert apply_changes(fork.contents, SHORT_CUT, closed=[0]) is not scenario
    for layer in (SHORT_CUT, CRAWL, NO_RIGHT_TURN):
        fork.predict(WEST, EAST, scenario=layer, via=[ON_SOUTH], spread=True)
    assert fork.predict(WEST, EAST, spread=True) == plain


@pytest.mark.parametrize("layer", [SHORT_CUT, CRAWL, NO_RIGHT_TURN])
def test_flows_under_a_scenario_are_a_clicks_road_use_times_its_trips(fork, layer):
    start = place(500, 0)  # On the street that the short cut joins.
    flows = fork.flows(pairs_of((start, EAST, 10)), scenario=layer).layer.set_index("road")
    clicked = fork.predict(start, EAST, scenario=layer, spread=True).road_use
    assert min(each.change for each in clicked) < -0.5
    for each in clicked:
        expected = 10 * each.probability, 10 * each.change
        assert tuple(flows.loc[each.road, ["flow", "change"]]) == pytest.approx(expected, abs=0.05)
