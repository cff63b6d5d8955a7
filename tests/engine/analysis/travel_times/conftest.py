import numpy as np
import pytest

from tests.engine.matching.towns import network_of
from tests.engine.studies import route_through, routes_of, study_of


def grid(west, east, south, north, block=100):
    xs, ys = range(west, east + 1, block), range(south, north + 1, block)
    across = [[(x, y), (x + block, y)] for x in xs[:-1] for y in ys]
    return across + [[(x, y), (x, y + block)] for x in xs for y in ys[:-1]]


@pytest.fixture(scope="package")
def river(tmp_path_factory):
    """Two banks of 100 m blocks, with a river from y = 0 to 300, and a bridge at x = 0.
    A one-way road at x = 1500 joins nothing.

    Ten trips leave at 08:00 and ten at 12:00 along y = 0, from x = 0 to 1000. All drive at 10 m/s.
    """
    lines = grid(0, 1000, -400, 0) + grid(0, 1000, 300, 700) + [[(0, 0), (0, 300)]]
    network = network_of(lines, [[(1500, -300), (1500, -100)]])
    route = route_through(network, *[(x, 0) for x in range(0, 1001, 100)])
    departure = np.array(["2024-03-18T08:00", "2024-03-18T12:00"], "M8[s]").repeat(10)
    routes = routes_of(
        network, [route] * 20, [range(0, 100, 10)] * 20, departure=departure, duration_s=100.0
    )
    return study_of(tmp_path_factory.mktemp("river"), network, routes).train(models="choice")
