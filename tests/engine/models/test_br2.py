from itertools import combinations, pairwise

import numpy as np
import pytest

from route_predictor_plugin.engine.core.arrays import Ragged
from route_predictor_plugin.engine.models.base import Queries
from route_predictor_plugin.engine.models.br2 import model as br2
from route_predictor_plugin.engine.models.br2.behaviours import count_behaviours, time_differences
from route_predictor_plugin.engine.models.br2.walk import all_mixes, one_mix
from tests.engine.matching.towns import grid_streets, network_of
from tests.engine.studies import route_through, routes_of, training_on

TOWN = network_of(grid_streets(3))
START, END = [(0, 0), (100, 0)], [(200, 100), (300, 100)]
NORTH = route_through(TOWN, *START, (100, 100), *END)
SOUTH = route_through(TOWN, *START, (200, 0), *END)
MONDAY = np.datetime64("2024-01-01T00:00:00")


@pytest.fixture(scope="module")
def wandering():
    """Random walks by six drivers at random hours, and their counted behaviours."""
    rng = np.random.default_rng(0)
    walks = [[rng.integers(TOWN.roads)] for _ in range(150)]
    for walk in walks:
        for _ in range(4):
            walk.append(rng.choice(np.flatnonzero(TOWN.tail == TOWN.head[walk[-1]])))
    hour, driver = rng.choice([22, 23, 0, 1, 2, 11], 150), rng.integers(6, size=150)
    return walks, hour, count_behaviours(TOWN, Ragged.from_rows(walks), hour, driver)


@pytest.mark.parametrize("restart", [0.1, 0.5])
def test_the_closed_form_equals_the_papers_iteration(wandering, restart):
    table = wandering[2]
    counts = table.matrix(6).toarray().T.astype(float)
    drivers, behaviours = counts.shape
    walk = np.block(
        [
            [np.zeros((drivers, drivers)), counts / counts.sum(1, keepdims=True)],
            [counts.T / counts.sum(0)[:, None], np.zeros((behaviours, behaviours))],
        ]
    )
    scores = identity = np.eye(drivers + behaviours)[:, drivers:]
    for _ in range(200):
        scores = (1 - restart) * walk @ scores + restart * identity

    assert all_mixes(table, 6, (restart,))[0] @ counts == pytest.approx(scores[:drivers], rel=1e-5)
    iterated = one_mix(table.matrix(6), np.eye(6)[2], restart)
    assert iterated @ counts == pytest.approx(scores[2], rel=1e-3)


def test_the_histogram_counts_every_pair_of_uses_once(wandering):
    walks, hours, table = wandering
    uses = {}
    for walk, hour in zip(walks, hours, strict=True):
        for item in [*walk, *pairwise(walk)]:
            uses.setdefault(item, []).append(hour)
    pairs = np.zeros(25)
    for a, b in (pair for each in uses.values() for pair in combinations(each, 2)):
        apart = min(abs(a - b), 24 - abs(a - b))
        pairs[12 + apart] += 0.5
        pairs[12 - apart] += 0.5
    assert time_differences(table)["observed"] == pytest.approx(pairs / pairs.max())


def trained(kind, rows, drivers, hours):
    routes = routes_of(TOWN, rows, driver=drivers, departure=MONDAY + np.array(hours, "m8[h]"))
    training = training_on(TOWN, routes)
    return kind(TOWN, training.observed, kind.fit(training))


def ask(model, driver, hour):
    query = Queries.of(
        routes_of(TOWN, [NORTH], driver=driver, departure=MONDAY + np.timedelta64(hour, "h"))
    )
    return list(model.routes(query).values), query


@pytest.mark.parametrize("kind", [br2.BR2, br2.WithoutTemporalDependency, br2.MaP2R, br2.ItemBased])
def test_each_driver_gets_the_route_of_their_own_habit(kind):
    model = trained(kind, [NORTH] * 9 + [SOUTH] * 9, ["a"] * 9 + ["b"] * 9, [8] * 18)
    assert [ask(model, driver, 8)[0] for driver in "ab"] == [NORTH, SOUTH]


def test_too_many_drivers_to_solve_for_give_the_same_probability(monkeypatch):
    data = [NORTH] * 5 + [SOUTH] * 7, list("aaabbbbccccc"), [8] * 12
    solved = trained(br2.BR2, *data)
    monkeypatch.setattr(br2, "_MAX_SOLVED_DRIVERS", 2)
    iterated = trained(br2.BR2, *data)
    assert "mixes" not in iterated.weights.arrays
    for driver in ("b", "unknown"):
        query, route = ask(solved, driver, 8)[1], Ragged.from_rows([NORTH])
        assert iterated.log_probability(query, route) == pytest.approx(
            solved.log_probability(query, route), rel=1e-3
        )


def test_temporal_dependency_reaches_three_hours_and_wraps_at_midnight():
    hours = [22, 23, 23, 23, 0] + [12] * 9
    model = trained(br2.BR2, [NORTH] * 5 + [SOUTH] * 9, "a", hours)
    north = Ragged.from_rows([NORTH])
    assert np.exp(model.log_probability(ask(model, "a", 2)[1], north)) > 0.9
    assert np.exp(model.log_probability(ask(model, "a", 4)[1], north)) < 0.1
    assert ask(model, "a", 14)[0] == SOUTH


def test_pooled_counts_give_each_turn_its_share():
    model = trained(br2.Pooled, [NORTH] * 3 + [SOUTH], list("abcd"), [1, 7, 13, 19])
    probability = np.exp(model.log_probability(ask(model, "d", 19)[1], Ragged.from_rows([NORTH])))
    assert probability == pytest.approx(0.75, abs=0.01)
