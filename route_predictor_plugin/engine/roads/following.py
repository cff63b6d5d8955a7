"""From lists of the user's road ids to routes. An id may stand for several directed roads."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Ints, Ragged, grouped
from ..core.kernels import kernel
from .network import Network, Turns


class _Features(NamedTuple):
    of_road: Ints
    roads: Ragged
    rank: Ints  #: Each road's place among those of its feature.
    opposite: Ints


def follow_ids(network: Network, feature_of_road: Ints, named: Ragged) -> Ragged:
    """For each list of features, the connected route of fewest roads that runs through them.

    The first and the last feature are driven to their ends. A list that no route fits gives none.
    """
    roads = grouped(feature_of_road, 0)
    rank = np.empty(network.roads, np.int64)
    rank[roads.values] = np.arange(network.roads) - roads.offsets[roads.owners]
    is_new = np.diff(named.values, prepend=-1) != 0
    is_new[named.offsets[:-1][named.lengths > 0]] = True
    named = named.keep(is_new)
    states = named.sums(roads.lengths[named.values]).astype(np.int64)
    features = _Features(feature_of_road, roads, rank, network.opposite)
    # A route through k roads of one feature leaves room to lengthen its ends by the others.
    routes, offsets = np.empty(2 * states.sum(), np.int32), np.zeros(named.rows + 1, np.int64)
    _follow_all(named, features, network.turns, int(states.max(initial=0)), Ragged(routes, offsets))
    return Ragged(routes[: offsets[-1]].copy(), offsets)


@kernel
def _follow_all(named: Ragged, features: _Features, turns: Turns, most: int, out: Ragged) -> None:
    queue = np.empty((most, 3), np.int64)  # Step in the list, road, and the entry it came from.
    for row in range(len(named.offsets) - 1):
        steps = named.values[named.offsets[row] : named.offsets[row + 1]]
        route, size = out.values[out.offsets[row] :], 0
        entry = _search(steps, features, turns, queue) if len(steps) else -1
        if entry >= 0:
            while entry >= 0:
                route[size], entry = queue[entry, 1], queue[entry, 2]
                size += 1
            size = _lengthen(route, size, features, turns, True)
            for k in range(size // 2):
                route[k], route[size - 1 - k] = route[size - 1 - k], route[k]
            size = _lengthen(route, size, features, turns, False)
        out.offsets[row + 1] = out.offsets[row] + size


@kernel
def _search(steps: Ints, features: _Features, turns: Turns, queue: Ints) -> int:
    """Breadth first, from the first feature's roads to the last's. Returns its entry, or −1."""
    offsets = features.roads.offsets
    first_state = np.zeros(len(steps) + 1, np.int64)
    for step, feature in enumerate(steps):
        first_state[step + 1] = first_state[step] + offsets[feature + 1] - offsets[feature]
    size = first_state[1]
    seen = np.arange(first_state[-1]) < size
    for k in range(size):
        queue[k, 0], queue[k, 1], queue[k, 2] = 0, features.roads.values[offsets[steps[0]] + k], -1
    entry = 0
    while entry < size:
        step, road = queue[entry, 0], queue[entry, 1]
        if step == len(steps) - 1:
            return entry
        for onward in turns.target[turns.offsets[road] : turns.offsets[road + 1]]:
            reached = step + (features.of_road[onward] != steps[step])
            state = first_state[reached] + features.rank[onward]
            if features.of_road[onward] == steps[reached] and not seen[state]:
                seen[state] = True
                queue[size, 0], queue[size, 1], queue[size, 2] = reached, onward, entry
                size += 1
        entry += 1
    return -1


@kernel
def _lengthen(route: Ints, size: int, features: _Features, turns: Turns, backward: bool) -> int:
    """Carry on from the route's last entry, while its feature does and meets no road again."""
    feature = features.of_road[route[size - 1]]
    own = features.roads.values[
        features.roads.offsets[feature] : features.roads.offsets[feature + 1]
    ]
    grew = len(own) > 1
    while grew:
        grew = False
        for road in own:
            before, after = (road, route[size - 1]) if backward else (route[size - 1], road)
            if not _holds(turns.target[turns.offsets[before] : turns.offsets[before + 1]], after):
                continue
            if not _holds(route[:size], road) and not _holds(route[:size], features.opposite[road]):
                route[size], grew = road, True
                size += 1
    return size


@kernel
def _holds(roads: Ints, road: int) -> bool:
    for each in roads:  # noqa: SIM110  numba has no generator expressions.
        if each == road:
            return True
    return False
