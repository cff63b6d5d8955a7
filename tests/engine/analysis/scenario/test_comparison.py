"""Random changes in random towns, against each trip's own Markov chain, solved densely."""

from dataclasses import replace

import numpy as np
import pytest

from route_predictor_plugin.engine import Study
from route_predictor_plugin.engine.analysis.changes.scenario import apply_changes
from route_predictor_plugin.engine.analysis.periods import ALL_TIME
from route_predictor_plugin.engine.analysis.scenario.comparison import (
    affected_share,
    compare_loadings,
    load_baseline,
)
from route_predictor_plugin.engine.analysis.scenario.trips import own_trips
from route_predictor_plugin.engine.models.base import Queries
from tests.engine.analysis.scenario.changes import changes, street_town
from tests.engine.analysis.test_closures import town_study
from tests.engine.analysis.test_flows import pairs_of
from tests.engine.studies import place


@pytest.fixture(scope="module")
def contents(tmp_path_factory):
    return town_study(tmp_path_factory.mktemp("town"), 2, "choice")[0].contents


def random_changes(network, kinds, rng):
    def along(road, *shares):
        at_m = np.array(shares) * network.length_m[road]
        return network.point_at(np.full(len(shares), road), at_m).tolist()

    two_way = rng.permutation(np.flatnonzero(network.opposite > np.arange(network.roads)))
    features = {
        "close": ("", along(two_way[0], 0.5)),
        "one_way": ("", along(two_way[1], 0, 0.5, 1)),
        "new_road": (network.classes.names[0], along(two_way[3], 0.4) + along(two_way[4], 0.6)),
    }
    return changes(*((kind, *features[kind]) for kind in kinds))


def dense_loading(side, queries, barred):
    """Each trip's sum of e^(−cost), and its expected use of each road."""
    network, model = side.network, side.choice()
    costs = model.costs(Queries(queries.ends, queries.stamp, np.full(len(queries), "")))
    steps = np.zeros((network.roads,) * 2)
    steps[network.turns.source, network.turns.target] = np.exp(-costs.turns[0]) * ~network.is_banned
    steps[:, barred] = 0
    totals, uses = np.zeros(len(queries)), np.zeros((len(queries), network.roads))
    for trip, (origins, start_m, destinations, end_m) in enumerate(zip(*queries.ends, strict=True)):
        for start, end in np.ndindex(2, 2):
            first, last = origins[start], destinations[end]
            if min(first, last) < 0 or barred[first] or barred[last]:
                continue
            weight = np.exp(-costs.first[trip, start] - costs.last[trip, end])
            if first == last and start_m[start] <= end_m[end]:
                totals[trip], uses[trip] = weight, weight * (np.arange(network.roads) == first)
                break
            stopping = steps.copy()
            stopping[last] = 0
            walks = np.linalg.inv(np.eye(network.roads) - stopping)
            reaching = steps[first] @ walks
            totals[trip] += weight * reaching[last]
            uses[trip] += weight * reaching * walks[:, last]
            uses[trip, first] += weight * reaching[last]
    return totals, uses / np.where(totals > 0, totals, 1)[:, None]


@pytest.mark.parametrize(
    ("seed", "kinds"),
    list(enumerate(["close", "one_way", "new_road", "close one_way new_road", "close new_road"])),
)
def test_flows_and_affected_trips_agree_with_dense_algebra(contents, seed, kinds):
    rng = np.random.default_rng(seed)
    scenario = apply_changes(contents, random_changes(contents.network, kinds.split(), rng))
    queries = own_trips(contents, ALL_TIME)[0].queries
    count = rng.uniform(0.5, 2, len(queries))
    comparison = compare_loadings(scenario, load_baseline(contents, queries, count))

    ends = comparison.queries
    real_ends = replace(queries, ends=scenario.before.move_ends(queries.ends).ends)
    sum_before, before = dense_loading(scenario.before, real_ends, scenario.is_added)
    sum_after, after = dense_loading(scenario, ends, scenario.closed)
    sum_untouched, _ = dense_loading(scenario, ends, scenario.closed | scenario.is_added)
    counts = comparison.is_counted
    assert (counts | comparison.is_moved).tolist() == ((sum_before > 0) & (sum_after > 0)).tolist()
    assert comparison.before.flow == pytest.approx((count * counts) @ before, abs=2e-3)
    assert comparison.after.flow == pytest.approx((count * counts) @ after, abs=2e-3)
    share = 1 - sum_untouched[counts] / np.maximum(sum_before, sum_after)[counts]
    share[comparison.is_moved[counts]] = 1
    assert share.max() > 0.1
    assert affected_share(comparison)[counts] == pytest.approx(share, abs=1e-3)


def test_a_trip_from_a_junction_of_a_closed_street_is_affected_only_if_it_used_it(tmp_path):
    study = Study.import_roads(street_town(), tmp_path / "study")
    closure = changes(("close", "", [(300, 0)]))
    away = [((200, 0), (100, 0)), ((400, 0), (500, 0)), ((100, 0), (200, 0)), ((500, 0), (400, 0))]
    along = ((200, 0), (500, 0))
    pairs = pairs_of(*((place(*start), place(*end), 1) for start, end in [*away, along]))
    [option] = study.scenario(closure, pairs=pairs).options
    assert (option.trips_moved, option.trips_cut_off) == (0, 0)
    assert option.trips_affected == pytest.approx(1, abs=0.02)
