"""From lists of the user's road ids to routes. An id may stand for several directed roads."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Ints, Ragged, grouped
from ..core.kernels import kernel
from .network import Network, Turns

_STEP, _ROAD, _PARENT = range(3)  #: The columns of the search's queue.


class _Features(NamedTuple):
    """A feature is all the roads that share one of the user's ids."""

    of_road: Ints  #: Each road's feature.
    roads: Ragged  #: Each feature's roads.
    rank: Ints  #: Each road's index among those of its feature.
    opposite: Ints


def follow_ids(network: Network, feature_of_road: Ints, named: Ragged) -> Ragged:
    """For each list of features, the connected route of fewest roads that runs through them.

    The first and the last feature are driven to their ends. A list that no route fits gives none.
    """
    roads = grouped(feature_of_road, 0)
    rank = np.empty(network.roads, np.int64)
    rank[roads.values] = np.arange(network.roads) - roads.offsets[roads.owners]
    # Drop a feature that repeats the one before it.
    is_new = np.diff(named.values, prepend=-1) != 0
    is_new[named.offsets[:-1][named.lengths > 0]] = True
    named = named.keep(is_new)
    states = named.sums(roads.lengths[named.values].astype(float)).astype(np.int64)
    features = _Features(feature_of_road, roads, rank, network.opposite)
    # The search uses at most one road per state, and extending the two ends at most as many again.
    routes, offsets = np.empty(2 * states.sum(), np.int32), np.zeros(named.rows + 1, np.int64)
    _follow_all(named, features, network.turns, int(states.max(initial=0)), Ragged(routes, offsets))
    return Ragged(routes[: offsets[-1]].copy(), offsets)


@kernel
def _follow_all(
    named: Ragged, features: _Features, turns: Turns, queue_size: int, out: Ragged
) -> None:
    queue = np.empty((queue_size, 3), np.int64)
    for row in range(len(named.offsets) - 1):
        steps = named.values[named.offsets[row] : named.offsets[row + 1]]
        route, size = out.values[out.offsets[row] :], 0
        entry = _search(steps, features, turns, queue) if len(steps) else -1
        if entry >= 0:
            while entry >= 0:
                route[size], entry = queue[entry, _ROAD], queue[entry, _PARENT]
                size += 1
            # The route now runs from its end to its start. Extend that, reverse, extend the end.
            size = _extend(route, size, features, turns, True)
            for k in range(size // 2):
                route[k], route[size - 1 - k] = route[size - 1 - k], route[k]
            size = _extend(route, size, features, turns, False)
        out.offsets[row + 1] = out.offsets[row] + size


@kernel
def _search(steps: Ints, features: _Features, turns: Turns, queue: Ints) -> int:
    """Breadth-first search over states (step in the list, road of that step's feature).

    Returns the queue entry that first reaches the last step, or −1 if none does.
    """
    offsets = features.roads.offsets
    first_state = np.zeros(len(steps) + 1, np.int64)
    for step, feature in enumerate(steps):
        first_state[step + 1] = first_state[step] + offsets[feature + 1] - offsets[feature]
    size = first_state[1]
    seen = np.arange(first_state[-1]) < size
    for k in range(size):
        queue[k, _STEP], queue[k, _PARENT] = 0, -1
        queue[k, _ROAD] = features.roads.values[offsets[steps[0]] + k]
    entry = 0
    while entry < size:
        step, road = queue[entry, _STEP], queue[entry, _ROAD]
        if step == len(steps) - 1:
            return entry
        for onward in turns.target[turns.offsets[road] : turns.offsets[road + 1]]:
            reached = step + (features.of_road[onward] != steps[step])
            state = first_state[reached] + features.rank[onward]
            if features.of_road[onward] == steps[reached] and not seen[state]:
                seen[state] = True
                queue[size, _STEP], queue[size, _ROAD] = reached, onward
                queue[size, _PARENT] = entry
                size += 1
        entry += 1
    return -1


@kernel
def _extend(route: Ints, size: int, features: _Features, turns: Turns, backward: bool) -> int:
    """Append roads of the last entry's feature for as long as they connect; return the new size.

    No street is used twice. With `backward`, the route is stored from its end to its start.
    """
    feature = features.of_road[route[size - 1]]
    own = features.roads.values[
        features.roads.offsets[feature] : features.roads.offsets[feature + 1]
    ]
    grew = len(own) > 1
    while grew:
        grew = False
        for road in own:
            before, after = (road, route[size - 1]) if backward else (route[size - 1], road)
            onward = turns.target[turns.offsets[before] : turns.offsets[before + 1]]
            if not _contains(onward, after):
                continue
            so_far = route[:size]
            if not _contains(so_far, road) and not _contains(so_far, features.opposite[road]):
                route[size], grew = road, True
                size += 1
    return size


@kernel
def _contains(roads: Ints, road: int) -> bool:
    for each in roads:  # noqa: SIM110  numba has no generator expressions.
        if each == road:
            return True
    return False
