"""The predicted route: the one that minimises Σ length · (1 − probability of use)².

That route overlaps real trips more than the single likeliest route does.
"""

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import kernel
from .corridor import EndRoads, Links, TurnGraph, reach, seeds_of

_BAND_M = 15.0  #: For `reach`.
_SLACK_M = 1.0  #: The search goes on this far past the best route, against rounding.


def central_route(
    graph: TurnGraph,
    length_m: Floats,
    road_costs: Floats,
    use: Floats,
    ends: tuple[EndRoads, EndRoads],
    closed: Bools,
) -> Ints:
    """It keeps to the open roads that have some `use`; they must join the two ends."""
    losses, open_losses = _losses(length_m, road_costs, use, closed)
    starts, goals = seeds_of(graph.onward, losses, *ends)
    after = reach(graph.back, losses, open_losses, goals, starts, _BAND_M, 1e-3, _SLACK_M)
    return _descend(graph.onward, losses, after.cost, *ends)


@kernel
def _losses(
    length_m: Floats, road_costs: Floats, use: Floats, closed: Bools
) -> tuple[Floats, Floats]:
    """Each road's loss, and the same with inf where the route may not go."""
    losses, open_losses = np.empty_like(road_costs), np.empty_like(road_costs)
    for road in range(len(use)):
        # The learned cost breaks ties between roads of equal probability.
        losses[road] = length_m[road] * (1 - use[road]) ** 2 + road_costs[road]
        open_losses[road] = losses[road] if (use[road] > 0) & (not closed[road]) else np.inf
    return losses, open_losses


@kernel
def _descend(
    onward: Links, losses: Floats, after: Floats, origins: EndRoads, destinations: EndRoads
) -> Ints:
    """From the best origin, always take the turn with the least loss to the destination."""
    route, least = [np.int32(-1), np.int32(-1)], np.inf
    for end, origin in enumerate(origins.roads):
        onto, loss = _best_turn(onward, losses, after, origin)
        if loss + origins.shares[end] * losses[origin] < least:
            route[0], route[1], least = origin, onto, loss + origins.shares[end] * losses[origin]
    while route[-1] not in destinations.roads:
        route.append(_best_turn(onward, losses, after, route[-1])[0])
    return np.array(route)


@kernel(inline="always")
def _best_turn(
    onward: Links, losses: Floats, after: Floats, road: np.int32
) -> tuple[np.int32, float]:
    best, least = np.int32(-1), np.inf
    for turn in range(onward.offsets[road], onward.offsets[road + 1]):
        onto = onward.far_end[turn]
        loss = np.float64(onward.costs[turn]) + losses[onto] + after[onto]
        if loss < least:
            best, least = np.int32(onto), loss
    return best, least
