"""Loading only the trips and the roads near a change, against loading them all."""

from itertools import pairwise

import networkx as nx
import numpy as np
import pytest

from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from route_predictor_plugin.engine.analysis.periods import ALL_TIME
from route_predictor_plugin.engine.analysis.scenario import locality
from route_predictor_plugin.engine.analysis.scenario.comparison import (
    affected_share,
    compare_loadings,
    load_baseline,
)
from route_predictor_plugin.engine.analysis.scenario.trips import own_trips
from route_predictor_plugin.engine.models.choice import tiles
from route_predictor_plugin.engine.models.choice.passing import walk_sums
from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.analysis.scenario.changes import changes
from tests.engine.matching.towns import network_of
from tests.engine.studies import routes_of, study_of, turn_graph

#: Each case's change, and whether it cuts trips off.
CASES = {
    "closure": (("close", "", [(3300, 0)]), False),
    "dead end": (("close", "", [(3000, 300)]), True),
    "long detour": (("close", "", [(4000, 300)]), False),
    "one-way": (("one_way", "", [(3200, 0), (3400, 0), (3600, 0)]), False),
    "banned turn": (("ban_turn", "", [(3300, 0), (3400, 0), (3500, 0)]), False),
    "slower": (("speed", "10 average", [(3200, 0), (3600, 0)]), False),
    "quicker": (("speed", "90 average", [(3200, 0), (3600, 0)]), False),
    "new road": (("new_road", "", [(3000, 500), (3300, 200)]), False),
    "bridge": (("new_road", "", [(3200, -400), (3200, 0)]), False),
}


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    """A ladder of streets 40 km long, with short trips. A dead end leaves it at 3 km, and at 4 km
    a lane that comes back only after 8 km. One street is an island."""
    along, north = range(0, 40_001, 200), range(200, 4_001, 200)
    streets = [[(x, y) for x in along] for y in (0, 200)] + [[(x, 0), (x, 200)] for x in along]
    streets.append([(3000, y) for y in north[:4]])
    streets.append([(4000, y) for y in north] + [(4200, y) for y in north[::-1]])
    streets.append([(3000, -400), (3200, -400)])
    network = network_of([list(each) for street in streets for each in pairwise(street)], [])
    graph, rng = (
        turn_graph(network, network.length_m[network.turns.target]),
        np.random.default_rng(0),
    )
    x, y = network.junction_xy[network.tail].T
    origins = np.flatnonzero((y >= 0) & (y < 700) & ~((x > 4100) & (y > 300)))
    paths = []
    for origin in origins:
        reached = nx.single_source_dijkstra_path(graph, origin, cutoff=1000)
        choices = [path for path in reached.values() if len(path) > 3 and path[-1] in origins]
        paths += [choices[rng.integers(len(choices))]] if choices else []

    def timed(rows, **columns):
        times = [20.0 * np.arange(len(row)) for row in rows]
        departure = np.datetime64("2024-03-04T00") + rng.integers(24, size=len(rows))
        duration_s = [20.0 * len(row) for row in rows]
        columns |= {"departure": departure.astype("datetime64[s]"), "duration_s": duration_s}
        return routes_of(network, rows, times, **columns)

    routes = Routes.concatenate([timed(paths), timed(paths[::40], split="validation")])
    study = study_of(tmp_path_factory.mktemp("ladder"), network, routes)
    return study.train(models="choice", effort=0.02).contents


@pytest.fixture(scope="module")
def baseline(contents):
    """The last trip starts on the island, whose roads are the last."""
    queries = own_trips(contents, ALL_TIME)[0].queries
    queries = queries.take(np.append(np.arange(len(queries)), 0))
    queries.ends.origins[-1] = contents.network.roads - np.array([1, 2])
    return load_baseline(contents, queries, np.ones(len(queries)))


@pytest.mark.parametrize("case", CASES)
def test_the_trips_near_a_change_give_the_answer_of_all(contents, baseline, case, monkeypatch):
    (kind, value, points), cuts_off = CASES[case]
    if kind == "new_road":
        value = contents.network.classes.names[0]
    scenario = apply_changes(contents, changes((kind, value, points)))
    network = scenario.network
    traced = (network.junction_xy[network.tail] == (5000, 0)).all(axis=1)
    exact = compare_loadings(scenario, baseline, traced=traced)
    exact_share = affected_share(exact)

    districts, tried = locality.districts, []
    monkeypatch.setattr(tiles, "MAX_ROADS", 0)
    monkeypatch.setattr(
        locality, "districts", lambda *given: (tried.append(d) or d for d in districts(*given))
    )
    near = compare_loadings(scenario, baseline, traced=traced)

    assert tried
    assert len(near.reloaded) < len(exact.reloaded) / 3
    assert exact_share.max() > 0.1 or exact.is_cut_off.any() or exact.is_connected.any()
    assert exact.is_cut_off.any() or not cuts_off
    assert near.is_cut_off.tolist() == exact.is_cut_off.tolist()
    assert near.is_connected.sum() == (case == "bridge")
    assert affected_share(near) == pytest.approx(exact_share, abs=2 * locality.NEGLIGIBLE)
    for side, reference in ((near.before, exact.before), (near.after, exact.after)):
        for figure, expected in zip(side, reference, strict=True):
            np.testing.assert_allclose(figure, expected, atol=1e-6)
    assert not near.after.flow[scenario.closed].any()


def test_walk_sums_agree_with_dense_algebra(contents):
    network, model = contents.network, apply_changes(contents).choice()
    costs, turns = model.daypart_costs(0), network.turns
    roads, closed = np.zeros((2, network.roads), bool)
    roads[[10, 300]] = closed[14] = True
    steps = np.zeros((network.roads,) * 2)
    steps[turns.source, turns.target] = np.exp(-model.turn_costs - costs[turns.target])
    steps[:, closed] = steps[closed] = 0
    walks = np.linalg.inv(np.eye(network.roads) - steps)

    to_roads, from_roads = walk_sums(model.graph, costs, roads, closed, 1e-20)
    assert to_roads == pytest.approx(walks[:, roads].sum(axis=1), rel=0.05, abs=1e-17)
    assert from_roads == pytest.approx(walks[roads].sum(axis=0), rel=0.05, abs=1e-17)
