"""The arrays that one thread matches in.

They are allocated once and never cleared, so a search costs the same on a network of any size.
"""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats, Ints
from ..roads.snapping import PLACE
from .graph import Graph

OFF_ROAD = -1  #: The road of a state that is off the network.
_MOST_PLACES = 32  #: The most points on nearby roads that are considered for one fix.
MOST_STATES = 24  #: The most states that are kept for one fix.
#: Values of a state's `label` when no path leads to it: it starts a route, or it has not moved.
NEW_ROUTE, STAYED = -1, -2

#: A state of the model: where the vehicle may be at one fix, and the cheapest way there.
#:   cost         of the whole trip up to this state
#:   arrival      the part of the step's cost that depends only on this place
#:   previous     the state at the fix before
#:   first, last  `History.trail[first:last]` lists the roads entered since then, latest first
#:   label        while it is a candidate, the last label of the path to it
#:   next         while it is a candidate, another candidate on the same road, or −1
#:   is_outlier   whether it takes its fix for an outlier
_STATE = np.dtype(
    [(name, "f8") for name in ("cost", "arrival", "x", "y", "along_m", "distance_m")]
    + [(name, "i4") for name in ("road", "previous", "label", "next", "first", "last")]
    + [("is_outlier", "?")],
    align=True,
)
#: A label of the A* search: a path from a `state` to the end of a `road`. It extends the label
#: `parent`, and may go on for another `left_m`.
_LABEL = np.dtype(
    [("cost", "f8"), ("left_m", "f4"), ("road", "i4"), ("parent", "i4"), ("state", "i4")]
)
#: For each road, the least `cost` of entering it and its first `candidate`. Both are valid only
#: if `search` is the number of the current search.
_MARK = np.dtype([("search", "i8"), ("cost", "f8"), ("candidate", "i8")])
#: The step from one fix to the next.
#:   x ... beam               its geometry and the weights of its costs: see `hmm.begin_step`
#:   best                     the least cost of any candidate so far
#:   stop                     the heap key at which the search can end
#:   search                   the number of the current search
#:   candidates ... trail     how many entries of each array are in use
#:   first_state, last_state  the range of `History.states` that belongs to the fix before
_STEP = np.dtype(
    [(name, "f8") for name in ("x", "y", "dx", "dy", "moved_m", "took_s")]
    + [(name, "f8") for name in ("per_m", "weight", "drift", "leaving", "beam", "best", "stop")]
    + [(name, "i8") for name in ("search", "candidates", "labels", "queued", "trail")]
    + [(name, "i8") for name in ("first_state", "last_state")]
)


class Search(NamedTuple):
    """Working memory for one fix."""

    step: Array  #: One record.
    places: Array
    candidates: Array
    marks: Array
    labels: Array
    keys: Floats  #: With `items`, the heap of labels.
    items: Ints


class History(NamedTuple):
    """The states of one trip, kept for the backward pass."""

    states: Array
    trail: Ints


def new_search(graph: Graph) -> Search:
    labels = 2 * len(graph.turns) + 1000  # Pages that are never written take no memory.
    return Search(
        np.zeros(1, _STEP),
        np.empty(_MOST_PLACES, PLACE),
        np.empty(2 * _MOST_PLACES + MOST_STATES + 1, _STATE),
        np.zeros(len(graph.roads), _MARK),
        np.empty(labels, _LABEL),
        np.empty(labels),
        np.empty(labels, np.int32),
    )


def new_history(size: int) -> History:
    return History(np.empty(size, _STATE), np.empty(4 * size, np.int32))
