"""Training trips with nearly the same ends as a query. They know what costs alone cannot."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import kernel
from ...roads.network import Network

#: A precedent's weight falls by e when its ends move by this share of the distance between them,
_REACH_SHARE = 0.035
_REACH_M = 10.0  #: plus this.
_FARTHEST = 4.0  #: In reaches.
_MODEL_WEIGHT = 3.0  #: The model's own probabilities count as this many exact precedents.


class Precedents(NamedTuple):
    trip_ends: Floats  #: The x and y of each origin, then of each destination; sorted by the first.
    trip_roads: Ints
    trip_offsets: Ints

    @classmethod
    def of(cls, network: Network, routes: Ragged) -> "Precedents":
        ends = _ends(network, routes.firsts, routes.lasts)
        order = np.argsort(ends[0], kind="stable")
        return cls(np.ascontiguousarray(ends[:, order]), *routes.take(order))

    def blend(
        self, network: Network, use: Floats, origin: int, destination: int, closed: Bools
    ) -> Floats:
        """Mix each road's probability of use with its use by the precedents that are still open."""
        ends = _ends(network, np.array([origin]), np.array([destination]))[:, 0]
        reach_m = _REACH_M + _REACH_SHARE * float(np.hypot(*(ends[2:] - ends[:2])))
        total = _MODEL_WEIGHT * use
        return total / (_MODEL_WEIGHT + _add_near(self, ends, reach_m, closed, total))


def _ends(network: Network, origins: Ints, destinations: Ints) -> Floats:
    junctions = network.head[origins], network.tail[destinations]
    return np.vstack([network.junction_xy[each].T for each in junctions]).astype(np.float32)


@kernel
def _add_near(trips: Precedents, ends: Floats, reach_m: float, closed: Bools, use: Floats) -> float:
    """Add the weight of each near trip to its roads, and return the sum of the weights."""
    total, limit_m = 0.0, _FARTHEST * reach_m
    start, stop = np.searchsorted(
        trips.trip_ends[0], np.array([ends[0] - limit_m, ends[0] + limit_m])
    )
    for trip in range(start, stop):
        squared = 0.0
        for axis in range(4):
            squared += (trips.trip_ends[axis, trip] - ends[axis]) ** 2
        if squared < limit_m**2:
            roads = trips.trip_roads[trips.trip_offsets[trip] : trips.trip_offsets[trip + 1]]
            if not closed[roads].any():
                weight = np.exp(-np.sqrt(squared) / reach_m)
                use[roads] += weight
                total += weight
    return total
