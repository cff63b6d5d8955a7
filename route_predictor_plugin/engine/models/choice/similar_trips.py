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
        xy = network.junction_xy
        ends = np.concatenate([xy[network.head[origin]], xy[network.tail[destination]]])
        return _blend(self, ends.astype(np.float32), closed, use)


def _ends(network: Network, origins: Ints, destinations: Ints) -> Floats:
    junctions = network.head[origins], network.tail[destinations]
    return np.vstack([network.junction_xy[each].T for each in junctions]).astype(np.float32)


@kernel
def _blend(trips: TrainingTrips, ends: Floats, closed: Bools, use: Floats) -> Floats:
    """Trips that use a closed road are left out."""
    straight_m = np.hypot(ends[2] - ends[0], ends[3] - ends[1])
    bandwidth_m = _MIN_BANDWIDTH_M + _BANDWIDTH_SHARE * straight_m
    cutoff_m = _CUTOFF_BANDWIDTHS * bandwidth_m
    blended, total = np.float32(_MODEL_WEIGHT) * use, _MODEL_WEIGHT
    start, stop = np.searchsorted(
        trips.trip_ends[0], np.array([ends[0] - cutoff_m, ends[0] + cutoff_m])
    )
    squared = np.zeros(stop - start, np.float32)
    for axis in range(4):
        theirs, ours = trips.trip_ends[axis][start:stop], ends[axis]
        for place in range(len(squared)):
            squared[place] += (theirs[place] - ours) * (theirs[place] - ours)
    for place in range(len(squared)):
        if squared[place] < cutoff_m**2:
            trip = start + place
            roads = trips.trip_roads[trips.trip_offsets[trip] : trips.trip_offsets[trip + 1]]
            if not _any_closed(roads, closed):
                weight = np.exp(-np.sqrt(squared[place]) / bandwidth_m)
                total += weight
                for road in roads:
                    blended[road] += weight
    blended *= np.float32(1 / total)
    return blended


@kernel(inline="always")
def _any_closed(roads: Ints, closed: Bools) -> bool:
    is_closed = False
    for road in roads:
        is_closed |= closed[road]
    return is_closed
