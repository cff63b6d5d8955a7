import networkx as nx
import numpy as np
import pytest
import shapely

from route_predictor_plugin.engine import InputError
from route_predictor_plugin.engine.core.errors import NoRouteError
from route_predictor_plugin.engine.roads.projection import to_degrees, to_metres
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.analysis.conftest import NORTH, SOUTH
from tests.engine.analysis.test_flows import pairs_of
from tests.engine.analysis.test_prediction import EAST, ON_NORTH, ON_SOUTH, WEST
from tests.engine.matching.towns import CENTRE, grid_streets, network_of
from tests.engine.studies import place, random_town, routes_of, study_of, turn_graph

PAIRS = 6


def town_study(folder, seed, models):
    """A random town, trained on shortest paths, and its graph of turns."""
    network, rng = random_town(seed), np.random.default_rng(seed)
    graph = turn_graph(network, network.length_m[network.turns.target])
    ends = rng.integers(network.roads, size=(80, 2)).tolist()
    paths = [nx.dijkstra_path(graph, a, b) for a, b in ends if a != b and nx.has_path(graph, a, b)]
    routes = [routes_of(network, paths[5:]), routes_of(network, paths[:5], split="validation")]
    study = study_of(folder, network, Routes.concatenate(routes))
    return study.train(models=models, effort=0.02), graph


@pytest.fixture(scope="module", params=[1, 2, 3])
def town(request, tmp_path_factory):
    models = "choice,br2,neuromlr" if request.param == 1 else "choice"
    return town_study(tmp_path_factory.mktemp("town"), request.param, models)


def directions(network, road):
    return {int(road), int(network.opposite[road])} - {-1}


def random_case(network, seed):
    """Pairs between the middles of distinct streets, closed streets, and closed directions."""
    rng = np.random.default_rng(seed)
    streets = np.flatnonzero(network.opposite < np.arange(network.roads))
    ends = np.array([rng.choice(streets, 2, replace=False) for _ in range(PAIRS)])
    middles = network.point_at(ends.ravel(), network.length_m[ends.ravel()] / 2)
    places = to_degrees(CENTRE, middles).reshape(PAIRS, 2, 2)
    pairs = pairs_of(*((a, b, rng.integers(1, 9)) for a, b in places))
    closed = set(rng.choice(network.roads, 4).tolist())
    for street in rng.choice(streets, rng.integers(1, 14)):
        closed |= directions(network, street)
    return pairs, ends, closed


def has_way(graph, origins, destinations):
    return any(nx.has_path(graph, a, b) for a in origins for b in destinations)


def per_road(result, column, network):
    return np.bincount(result.layer["road"], result.layer[column], network.roads)


def in_metres(*places):
    return shapely.points(to_metres(CENTRE, np.array(places)))


def lines_of(network):
    return shapely.linestrings(network.shapes.values, indices=network.shapes.owners)


@pytest.mark.parametrize("seed", range(6))
def test_each_trip_is_routed_moved_or_cut_off_as_networkx_finds(town, seed):
    study, graph = town
    network = study.contents.network
    pairs, ends, closed = random_case(network, seed)
    result = study.flows(pairs, closed=sorted(closed))
    reasons = {each["row"] - 1: each["reason"] for each in result.unrouted_pairs}
    assert result.routed + result.unrouted == result.total == pairs["count"].sum()
    assert result.unrouted == pairs["count"][list(reasons)].sum()
    routes = study.predict_pairs(pairs, closed=sorted(closed), models="shortest")
    assert routes.unrouted_pairs == result.unrouted_pairs
    assert (routes.moved, routes.cut_off) == (result.moved, result.cut_off)

    open_graph, moved = graph.subgraph(set(graph) - closed), 0
    for row, (origin, destination) in enumerate(ends):
        origins, destinations = directions(network, origin), directions(network, destination)
        if origins <= closed or destinations <= closed:
            moved += 0 if row in reasons else pairs["count"][row]
        elif has_way(open_graph, origins - closed, destinations - closed):
            assert row not in reasons
        elif has_way(graph, origins, destinations):
            assert reasons[row] == "the closures cut it off"
        else:
            assert reasons[row] == "no way leads there"
    assert result.moved == moved


@pytest.mark.parametrize("seed", range(6))
def test_before_and_after_hold_the_same_trips_and_none_uses_a_closed_road(town, seed):
    study, graph = town
    network, models = study.contents.network, study.summary().models
    if "neuromlr" in models:
        models.append("neuromlr-greedy")
    pairs, _, closed = random_case(network, seed)
    result = study.flows(pairs, closed=sorted(closed))
    after, change = (per_road(result, column, network) for column in ("flow", "change"))
    assert not after[list(closed)].any()
    assert result.extra_km == pytest.approx(change @ network.length_m / 1000, abs=0.01)

    # Each routed trip, clicked by itself, must add up to the same flows on both sides.
    unrouted = [each["row"] - 1 for each in result.unrouted_pairs]
    clicked_after, clicked_change = np.zeros(network.roads), np.zeros(network.roads)
    is_end_road = np.zeros(network.roads, bool)
    for row, (*lonlat, count) in enumerate(pairs.to_numpy()):
        options = {"closed": sorted(closed), "models": models, "spread": True}
        if row in unrouted:
            with pytest.raises(NoRouteError):
                study.predict(lonlat[:2], lonlat[2:], **options)
            continue
        answer = study.predict(lonlat[:2], lonlat[2:], **options)
        for route in answer.routes:
            assert not closed & set(route.roads)
            assert nx.is_path(graph, route.roads)
        for each in answer.road_use:
            clicked_after[each.road] += count * each.probability
            clicked_change[each.road] += count * each.change
        for end in in_metres(answer.origin, answer.destination, lonlat[:2], lonlat[2:]):
            is_end_road |= shapely.dwithin(lines_of(network), end, 0.01)
    assert after == pytest.approx(clicked_after, abs=0.02 * result.routed)
    assert change == pytest.approx(clicked_change, abs=0.02 * result.routed)

    # As many trips leave a junction as reach it, except where trips start or end.
    end_junctions = np.union1d(network.tail[is_end_road], network.head[is_end_road])
    for flow in (after, after - change):
        balance = np.bincount(network.head, flow, network.junctions)
        balance -= np.bincount(network.tail, flow, network.junctions)
        assert np.delete(balance, end_junctions) == pytest.approx(0, abs=0.01)


def test_an_end_on_a_closed_road_moves_in_every_answer(fork):
    north = fork.find_roads([[ON_NORTH]]).roads
    near_the_fork, junction = place(840, 40), in_metres(place(800, 0))[0]
    answer = fork.predict(near_the_fork, EAST, closed=north)
    assert in_metres(answer.origin)[0].distance(junction) < 0.01
    assert answer.notes[0].startswith("Closed 1 street section (in both directions), 0.57 km")
    assert "origin is on a closed road, so it moved 57 m" in answer.notes[1]

    pairs = pairs_of((near_the_fork, EAST, 3), (WEST, EAST, 10))
    routes = fork.predict_pairs(pairs, closed=north, models="shortest")
    assert routes.layer.geometry[0].coords[0] == answer.origin
    for result in (routes, fork.flows(pairs, closed=north)):
        assert (result.routed, result.moved, result.cut_off) == (13, 3, 0)
        assert result.notes[0] == answer.notes[0]
        assert "nearest open one: 3." in result.notes[1]
    assert fork.flows(pairs).extra_km is None


def test_an_end_does_not_move_to_a_street_that_the_closure_strands(tmp_path):
    avenue = [[(0, -100), (100, -100)], [(100, -100), (300, -100)]]
    cul_de_sac = [(100, -100), (100, -150)]
    links = [[(0, 0), (0, -100)], [(300, 0), (300, -100)]]
    network = network_of([*avenue, cul_de_sac, *links, *grid_streets(3)])
    study = study_of(tmp_path, network, routes_of(network, [[0]]))
    answer = study.predict(place(80, -100), place(150, 300), closed=[0, 1, 2, 3])
    assert to_metres(CENTRE, np.array([answer.origin]))[0] == pytest.approx((0, -100), abs=0.01)
    with pytest.raises(NoRouteError, match="closures cut"):
        study.predict(place(100, -140), place(150, 300), closed=[0, 1, 2, 3])


def test_a_trip_is_cut_off_when_every_road_near_it_is_closed(fork):
    everything = range(fork.contents.network.roads)
    assert fork.flows(pairs_of((WEST, EAST, 4)), closed=everything).cut_off == 4
    assert fork.predict_pairs(pairs_of((WEST, EAST, 4)), closed=everything).cut_off == 4
    with pytest.raises(NoRouteError, match="no usable road within"):
        fork.predict(WEST, EAST, closed=everything)


def test_options_that_contradict_a_closure_are_refused(fork):
    south = fork.find_roads([[ON_SOUTH]]).roads
    with pytest.raises(InputError, match="No trip can pass through closed roads"):
        fork.flows(pairs_of((WEST, EAST, 1)), closed=south, through=south)
    with pytest.raises(InputError, match="line uses a closed road"):
        fork.predict(WEST, EAST, closed=south, line=[place(*point) for point in SOUTH])
    answer = fork.predict(WEST, EAST, closed=south, line=[place(*point) for point in NORTH])
    assert [route.recall for route in answer.routes] == [1, 1, 1]
    for closed in ("12", [1.5], [-1], fork.find_roads([[ON_SOUTH]])):
        with pytest.raises(InputError, match="road"):
            fork.predict(WEST, EAST, closed=closed)
