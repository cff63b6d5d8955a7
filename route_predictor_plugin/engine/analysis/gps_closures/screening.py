"""Picks the roads worth testing, in a time that grows only in step with the trips.

The routes of the trips with the nearest ends, on other days, give a rough chance that a trip uses
each road. A road is picked if a run of trips kept off it against those chances (Page's CUSUM).
"""

import numpy as np
from scipy.spatial import KDTree

from ...core.arrays import Floats, Ints, Ragged
from ...core.kernels import kernel, threads
from .evidence import GAIN_IF_USED, gain_if_avoided, threshold
from .timeline import Timeline

_SIMILAR_TRIPS = 6

#: A test takes time in step with the roads and the trips. This much of it is a few seconds.
_TEST_BUDGET = 800_000_000


def roads_to_test(timeline: Timeline) -> Ints:
    """All roads with half the evidence needed. While the budget lasts, those with a fifth too."""
    evidence, needed = _rough_evidence(timeline), threshold(timeline)
    affordable = _TEST_BUDGET // (timeline.network.roads + len(timeline.trips))
    count = np.clip(affordable, (evidence > needed / 2).sum(), (evidence > needed / 5).sum())
    return np.argsort(-evidence, kind="stable")[:count]


def _rough_evidence(timeline: Timeline) -> Floats:
    """For each road, roughly the most evidence of a closure that any run of hours holds."""
    routes, similar = timeline.through_roads, _similar_trips(timeline)
    shape = timeline.network.roads, _SIMILAR_TRIPS + 1
    counts = np.zeros((*shape, 2), np.int32)
    _scan(routes, similar, np.zeros(counts.shape, np.float32), counts)
    share = counts[..., 1] / (counts.sum(axis=-1) + 1)
    gains = np.stack([gain_if_avoided(share), np.full(shape, GAIN_IF_USED)], -1, dtype=np.float32)
    return _scan(routes, similar, gains, counts)


def _similar_trips(timeline: Timeline) -> Ints:
    """Trips on odd days are compared with those on even days, and the reverse. −1 is no trip."""
    network, roads = timeline.network, timeline.trips.roads
    ends = np.hstack([network.shapes.lasts[roads.firsts], network.shapes.firsts[roads.lasts]])
    is_odd = timeline.days % 2 == 1
    similar = np.empty((roads.rows, _SIMILAR_TRIPS), np.int32)
    for is_asked in (is_odd, ~is_odd):
        others = np.flatnonzero(~is_asked)
        tree = KDTree(ends[others], balanced_tree=False)
        _, nearest = tree.query(ends[is_asked], _SIMILAR_TRIPS, eps=0.5, workers=threads())
        similar[is_asked] = np.append(others, -1)[nearest]
    return similar


@kernel
def _scan(routes: Ragged, similar: Ints, gains: Floats, counts: Ints) -> Floats:
    """Count the trips, and return the peak of each road's CUSUM. `gains` and `counts` are indexed
    by the road, the number of similar trips that used it, and whether the trip itself did."""
    roads = len(gains)
    score, peak = np.zeros(roads), np.zeros(roads)
    votes, last_user = np.zeros(roads, np.int32), np.full(roads, -1, np.int32)
    for trip in range(len(similar)):
        last_user[_route(routes, trip)] = trip
        for other in similar[trip]:
            for road in _route(routes, other):
                votes[road] = min(votes[road] + 1, _SIMILAR_TRIPS)
        for other in similar[trip]:
            for road in _route(routes, other):
                if votes[road] > 0:
                    cell = road, votes[road], int(last_user[road] == trip)
                    counts[cell] += 1
                    score[road] = max(score[road] + gains[cell], 0.0)
                    peak[road], votes[road] = max(peak[road], score[road]), 0
    return peak


@kernel(inline="always")
def _route(routes: Ragged, trip: int) -> Ints:
    if trip < 0:
        return routes.values[:0]
    return routes.values[routes.offsets[trip] : routes.offsets[trip + 1]]
