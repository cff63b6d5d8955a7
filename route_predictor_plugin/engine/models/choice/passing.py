"""An upper bound on the sum of e^(−cost) over a trip's routes that pass any of some roads.

With Z(a, b) that sum over all walks from road a to road b, the routes from o to d through the roads
t have at most Σ Z(o, t) · Z(t, d), and so at most Σ Z(o, t) · Σ Z(t, d). Each factor is found for
all trips at once, by spreading out from those roads. That needs no factorisation, and stays near.
"""

import numpy as np

from ...core.arrays import Bools, Floats
from ...core.kernels import kernel
from .corridor import Links, TurnGraph

_TOLERANCE = 1e-3  #: A road passes on no less than this share of its sum.


def walk_sums(
    graph: TurnGraph, road_costs: Floats, roads: Bools, closed: Bools, least: float
) -> tuple[Floats, Floats]:
    """For each road, the sum over the walks from it to these roads, and from them to it. A walk
    passes no closed road in between. Sums well below `least` may come out as 0."""
    weight, is_open = np.exp(-road_costs.astype(float)), (~closed).astype(float)
    return (
        _spread(graph.back, roads, weight, is_open, least),
        _spread(graph.onward, roads, np.ones(len(weight)), weight * is_open, least),
    )


@kernel
def _spread(links: Links, seeds: Bools, leaving: Floats, entering: Floats, least: float) -> Floats:
    """Push 1 from each seed along the links, until no road has more than a trifle to pass on. A
    step multiplies by its turn's e^(−cost), and by `leaving` and `entering` of its two roads."""
    total, pending, is_due = np.zeros(len(seeds)), seeds.astype(np.float64), seeds.copy()
    due = list(np.flatnonzero(seeds))
    while due:
        roads, due = due, due[:0]
        for road in roads:
            amount, pending[road], is_due[road] = pending[road], 0.0, False
            total[road] += amount
            for turn in range(links.offsets[road], links.offsets[road + 1]):
                other = np.int64(links.far_end[turn])
                step = leaving[road] * np.exp(-links.costs[turn]) * entering[other]
                pending[other] += amount * step
                if not is_due[other] and pending[other] > max(least, _TOLERANCE * total[other]):
                    is_due[other] = True
                    due.append(other)
    return total + pending
