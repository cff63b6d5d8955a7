"""Counts of observed trips.

Every matched route counts, poor ones too. A trip counts once on a road or at a turn, however often
it passes there and in however many parts.
"""

import numpy as np
import scipy  # Each of its parts loads when it is first used.

from ...core.arrays import Bools, Ints, Ragged
from ...storage.contents import Contents
from ..periods import Period, routes_in, trip_numbers


def passes(contents: Contents, is_chosen: Bools, period: Period) -> tuple[Ints, Ints]:
    """Each use of a chosen road in the period, in order: its route, and the road."""
    roads = contents.matched.roads
    positions = np.flatnonzero(is_chosen.take(roads.values))
    routes = np.searchsorted(roads.offsets, positions, "right") - 1
    is_inside = routes_in(contents, period)[routes]
    return routes[is_inside], roads.values[positions[is_inside]]


def road_counts(contents: Contents, period: Period) -> Ints:
    """The period's trips on each road."""
    routes = np.flatnonzero(routes_in(contents, period))
    roads = contents.matched.roads.take(routes)
    return count_trips(trip_numbers(contents)[routes], roads, contents.network.roads)


def turn_counts(contents: Contents, period: Period) -> Ints:
    """The period's trips at each of the network's turns."""
    network, routes = contents.network, np.flatnonzero(routes_in(contents, period))
    turns = network.turns_along(contents.matched.roads.take(routes))
    return count_trips(trip_numbers(contents)[routes], turns, len(network.turns.target))


def count_trips(trips: Ints, items: Ragged, size: int) -> Ints:
    """For each item below `size`, the distinct `trips` of the rows that hold it."""
    uses = np.ones(len(items.values), bool), (trips.repeat(items.lengths), items.values)
    # Conversion to CSR merges duplicate entries.
    used = scipy.sparse.coo_array(uses, (trips.max(initial=0) + 1, size)).tocsr().indices
    return np.bincount(used, minlength=size)
