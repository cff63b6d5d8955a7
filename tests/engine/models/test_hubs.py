import numpy as np
import pytest

from route_predictor_plugin.engine.models.choice import hubs
from route_predictor_plugin.engine.models.choice.factors import factorise
from route_predictor_plugin.engine.models.choice.pattern import analyse
from tests.engine.studies import random_town


@pytest.mark.parametrize(("seed", "pairs", "rows_per_share"), [(0, 5, 10**6), (1, 300, 100)])
def test_sums_and_use_agree_with_a_dense_inverse(seed, pairs, rows_per_share, monkeypatch):
    """With few rows to a share, the blocks are split over threads and rounds."""
    monkeypatch.setattr(hubs, "_MIN_ROWS_PER_THREAD", rows_per_share)
    monkeypatch.setattr(hubs, "_ROWS_PER_ROUND", rows_per_share)
    network, rng = random_town(seed, blocks=9), np.random.default_rng(seed)
    _, source, target = network.turns
    costs = np.where(rng.random(len(source)) < 0.05, np.inf, rng.uniform(1.5, 3, len(source)))
    steps = np.zeros((network.roads,) * 2)
    steps[source, target] = np.exp(-costs)
    origin, destination = np.transpose([rng.permutation(network.roads)[:2] for _ in range(pairs)])
    pattern = analyse(network)

    sums = hubs.HubSums(factorise(pattern, costs), origin, destination)
    trips = rng.integers(0, 5, pairs) * np.isfinite(sums.log_sum)

    walks = np.linalg.inv(np.eye(network.roads) - steps)
    total = walks[origin, destination] / walks[destination, destination]
    assert np.exp(sums.log_sum) == pytest.approx(total, rel=1e-6, abs=1e-15)
    use = np.zeros(len(source))
    for o, d, count in zip(origin, destination, trips, strict=True):
        if count:
            # The walks from o, less those that pass d before they take the turn.
            arriving = walks[o, source] / walks[o, d] - walks[d, source] / walks[d, d]
            use += count * arriving * steps[source, target] * walks[target, d]
    assert use.max() > 1
    assert sums.turn_use(trips.astype(float)) == pytest.approx(use[pattern.turns], abs=1e-6)
