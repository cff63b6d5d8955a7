"""The memory that one thread matches in. It is made once, so no search pays for the whole map."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats, Ints
from ..roads.snapping import PLACE
from .graph import Graph

OFF_ROAD = -1  #: The road of a state that is off the network.
_MOST_PLACES = 32
MOST_STATES = 24  #: Kept for one fix.
#: In place of a label: the state begins a route, or has not moved along a road.
ANEW, UNMOVED = -1, -2

#: Where the vehicle may be at one fix, and the cheapest way there.
#: `cost` is that of the whole trip so far; `arrival` is the part that the place itself adds.
#: `previous` is the state at the fix before, and `trail[first:last]` lists the roads entered
#: since, latest first. While the state is a candidate, `label` ends that path, and `next` is
#: another candidate on its road. `ignores` says that its fix is an outlier.
_STATE = np.dtype(
    [(name, "f8") for name in ("cost", "arrival", "x", "y", "along_m", "distance_m")]
    + [(name, "i4") for name in ("road", "previous", "label", "next", "first", "last")]
    + [("ignores", "?")],
    align=True,
)
#: A path from a `state` to the end of a `road`: its cost, and how much farther it may go.
_LABEL = np.dtype(
    [("cost", "f8"), ("left_m", "f4"), ("road", "i4"), ("parent", "i4"), ("state", "i4")]
)
#: The least `cost` of entering a road, and its first `candidate`. Both hold for one `search`.
_MARK = np.dtype([("search", "i8"), ("cost", "f8"), ("candidate", "i8")])
#: The step to one fix: its terms (see `model.move_to`), the `best` cost of a candidate, the key at
#: which the search can `stop`, how full the arrays are, and the states at the fix before.
_STEP = np.dtype(
    [(name, "f8") for name in ("x", "y", "dx", "dy", "moved_m", "took_s")]
    + [(name, "f8") for name in ("per_m", "weight", "drift", "leaving", "beam", "best", "stop")]
    + [(name, "i8") for name in ("search", "candidates", "labels", "queued", "trail")]
    + [(name, "i8") for name in ("first_state", "last_state")]
)


class Search(NamedTuple):
    """What lasts for one fix."""

    step: Array  #: One record.
    places: Array
    candidates: Array
    marks: Array
    labels: Array
    keys: Floats  #: With `items`, the heap of labels.
    items: Ints


class History(NamedTuple):
    """What lasts for one trip."""

    states: Array
    trail: Ints


def new_search(graph: Graph) -> Search:
    labels = 2 * len(graph.turns) + 1000  # Only those in use take up memory.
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
