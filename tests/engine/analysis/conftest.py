import itertools

import pytest

from route_predictor_plugin.engine.routes.routes import Routes
from tests.engine.matching.towns import network_of
from tests.engine.studies import route_through, routes_of, study_of

NORTH = [(0, 0), (400, 0), (800, 0), (1200, 400), (1600, 0), (2000, 0), (2400, 0)]
SOUTH = [(x, -1.2 * y) for x, y in NORTH]


@pytest.fixture(scope="package")
def fork(tmp_path_factory):
    """A street that forks and joins, and an island. Three in four trips take the longer, south way.

    The one held-out trip eastwards takes the north way. Each road takes 40 s.
    """
    lines = {(a, b) for way in (NORTH, SOUTH) for a, b in itertools.pairwise(way)}
    network = network_of([*map(list, sorted(lines)), [(0, 900), (400, 900)]])
    north, south = route_through(network, *NORTH), route_through(network, *SOUTH)
    train = [north, south, south, south] * 50
    sides = {"train": train, "test": [north]}
    parts = [
        routes_of(network, rows, [range(0, 240, 40)] * len(rows), split=side, duration_s=240.0)
        for side, rows in sides.items()
    ]
    folder = tmp_path_factory.mktemp("fork")
    return study_of(folder, network, Routes.concatenate(parts)).train(models="choice,br2")
