"""Corrects a query's road use with the training trips that have nearly the same two ends.

It is a kernel-weighted mean of those trips, with the model's own probabilities as the prior. That
captures habits that are particular to an origin and destination, which road costs cannot.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged
from ...core.kernels import kernel
from ...roads.network import Network

#: A trip's weight is e^(−distance / bandwidth), with the distance between its ends and the query's.
#: The bandwidth is a minimum plus a share of the straight line from origin to destination.
_MIN_BANDWIDTH_M, _BANDWIDTH_SHARE = 10.0, 0.035
_CUTOFF_BANDWIDTHS = 4.0  #: Trips that are farther away are left out.
_MODEL_WEIGHT = 3.0  #: The model counts as this many trips with exactly the query's ends.


class TrainingTrips(NamedTuple):
    """The fields are stored under these names. The trips are sorted by their origin's x."""

    trip_ends: Floats  #: 4 × trips: the x and y of the origin, then of the destination.
    trip_roads: Ints  #: With `trip_offsets`, the routes as a `Ragged`.
    trip_offsets: Ints

    @classmethod
    def of(cls, network: Network, routes: Ragged) -> "TrainingTrips":
        ends = _ends(network, routes.firsts, routes.lasts)
        order = np.argsort(ends[0], kind="stable")
        return cls(np.ascontiguousarray(ends[:, order]), *routes.take(order))

    def blend(
        self, network: Network, use: Floats, origin: int, destination: int, closed: Bools
    ) -> Floats:
        """Mix each road's probability of use with its use by the similar trips."""
        ends = _ends(network, np.array([origin]), np.array([destination]))[:, 0]
        straight_m = float(np.hypot(*(ends[2:] - ends[:2])))
        bandwidth_m = _MIN_BANDWIDTH_M + _BANDWIDTH_SHARE * straight_m
        weighted_use = _MODEL_WEIGHT * use
        trips_weight = _add_similar(self, ends, bandwidth_m, closed, weighted_use)
        return weighted_use / (_MODEL_WEIGHT + trips_weight)


def _ends(network: Network, origins: Ints, destinations: Ints) -> Floats:
    junctions = network.head[origins], network.tail[destinations]
    return np.vstack([network.junction_xy[each].T for each in junctions]).astype(np.float32)


@kernel
def _add_similar(
    trips: TrainingTrips, ends: Floats, bandwidth_m: float, closed: Bools, use: Floats
) -> float:
    """Add each similar trip's weight to `use` on its roads, and return the sum of the weights.
    Trips that use a closed road are left out."""
    total, cutoff_m = 0.0, _CUTOFF_BANDWIDTHS * bandwidth_m
    start, stop = np.searchsorted(
        trips.trip_ends[0], np.array([ends[0] - cutoff_m, ends[0] + cutoff_m])
    )
    for trip in range(start, stop):
        squared = 0.0
        for axis in range(4):
            squared += (trips.trip_ends[axis, trip] - ends[axis]) ** 2
        if squared < cutoff_m**2:
            roads = trips.trip_roads[trips.trip_offsets[trip] : trips.trip_offsets[trip + 1]]
            if not closed[roads].any():
                weight = np.exp(-np.sqrt(squared) / bandwidth_m)
                use[roads] += weight
                total += weight
    return total
