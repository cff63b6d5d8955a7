"""Skims: expected totals, such as travel time, over all routes between each pair of many places.

Let z be the sum of e^(−cost) over a pair's routes. If each road's cost rises by ε times its
amount, z falls by the share ε · expected total. So a skim is one more sum over all routes, with
slightly higher costs. Unlike a solve for the derivative itself, such a sum needs only the rows
that are ancestors of the places in the elimination tree.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.kernels import kernel
from ...roads.network import Network
from .corridor import Links
from .expectations import OneToAll, Places, RouteCosts, along_one_road
from .factors import factorise_open
from .lanes import FAST_MATH, LANES, aligned
from .pattern import Pattern
from .solving import MIN_SUM, Triangle, ancestors, clear, solve
from .tiles import MAX_ROADS

#: Destinations that are solved together. More are quicker, but take memory for every road.
_BLOCK, _BLOCK_ON_LARGE_NETWORK = 4 * LANES, LANES
#: ε, for amounts in seconds or metres. A total is then off by a few parts in a million at most.
_STEP = 1e-10


class _System(NamedTuple):
    """I − M for one set of road costs, factorised."""

    upper: Triangle
    lower: Triangle
    road_costs: Floats
    #: e^(−cost) from each origin to the end of each of its roads; 0 where it has no second one.
    origin_weights: Floats


class Skims:
    """The expected totals from some origins. `amounts` has a row of values for the roads for each
    kind of total. It can be asked from several threads at once."""

    def __init__(
        self,
        network: Network,
        pattern: Pattern,
        costs: RouteCosts,
        turn_costs: Floats,
        amounts: Floats,
        origins: Places,
    ) -> None:
        self._pattern, self._costs, self._amounts, self._origins = pattern, costs, amounts, origins
        #: How many destinations to ask for at a time.
        self.block_size = _BLOCK if network.roads <= MAX_ROADS else _BLOCK_ON_LARGE_NETWORK
        self._systems = []
        for amount in (np.zeros(network.roads), *amounts):
            road_costs = costs.roads.astype(float) + _STEP * amount
            combined = turn_costs + road_costs[network.turns.target]
            factors = factorise_open(network, pattern, combined, costs.closed)
            weights = np.exp(-road_costs[origins.roads] * (1 - origins.behind))
            weights[origins.roads < 0] = 0
            self._systems.append(_System(factors.upper, factors.lower, road_costs, weights))
        roads = np.where(origins.roads >= 0, origins.roads, origins.roads[:, :1])
        self._origin_rows = pattern.row_of_road[roads]
        self._needed = ancestors(pattern.parent, self._origin_rows.ravel())

    def to(self, destinations: Places) -> Floats:
        """The totals, as kinds × origins × destinations; NaN where there is no route."""
        count = len(destinations.roads)
        sums = np.empty((len(self._systems), len(self._origin_rows), count))
        width = LANES * max(math.ceil(count / LANES), 1)
        onward = aligned(len(self._pattern.parent) * width).reshape(-1, width)
        for system, out in zip(self._systems, sums, strict=True):
            back = self._costs.graph.back
            _solve_onward(self._pattern, system, back, destinations, self._needed, onward)
            _sum_directions(onward, self._origin_rows, system.origin_weights, out)
        totals = _differentiate(sums)
        origin, destination, direct = along_one_road(self._amounts, self._origins, destinations)
        totals[:, origin, destination] = direct
        is_solved = ~np.isnan(totals[0])

        # A sum that is too small means either no route, or a very long one.
        for column in np.flatnonzero(~is_solved.all(axis=0)):
            place = destinations.take(slice(column, column + 1))
            routes = OneToAll(self._costs, place, is_destination=True)
            far = np.flatnonzero(~is_solved[:, column] & routes.has_route(self._origins))
            if len(far):
                totals[:, far, column] = routes.expected(self._amounts, self._origins.take(far))
        return totals


@kernel(**FAST_MATH)
def _solve_onward(
    pattern: Pattern,
    system: _System,
    back: Links,
    destinations: Places,
    needed: Ints,
    onward: Floats,
) -> None:
    """Fill the `needed` rows of `onward` with the sum of e^(−cost) from the end of that road to
    each destination. The right-hand side holds the last turn of each route."""
    rows, lanes, weights = [], [], []
    for lane, end in np.ndindex(destinations.roads.shape):
        road = destinations.roads[lane, end]
        if road >= 0:
            last_cost = system.road_costs[road] * destinations.behind[lane, end]
            for turn in range(back.offsets[road], back.offsets[road + 1]):
                rows.append(pattern.row_of_road[back.far_end[turn]])
                lanes.append(lane)
                weights.append(np.exp(-last_cost - back.costs[turn]))
    nonzero = ancestors(pattern.parent, np.array(rows))
    for row in np.concatenate((needed, nonzero)):
        clear(onward, row)
    for entry, row in enumerate(rows):
        onward[row, lanes[entry]] += weights[entry]
    solve(system.lower, system.upper, onward, nonzero, needed)


@kernel(**FAST_MATH)
def _sum_directions(onward: Floats, rows: Ints, weights: Floats, sums: Floats) -> None:
    for origin in range(len(rows)):
        first, second = rows[origin]
        for lane in range(sums.shape[1]):
            sums[origin, lane] = (
                weights[origin, 0] * onward[first, lane] + weights[origin, 1] * onward[second, lane]
            )


@kernel
def _differentiate(sums: Floats) -> Floats:
    """Turn the sums at raised costs, which follow the usual ones, into totals, in place."""
    for kind, origin in np.ndindex(len(sums) - 1, sums.shape[1]):
        usual, raised = sums[0, origin], sums[kind + 1, origin]
        for lane in range(len(usual)):
            total = (1 - raised[lane] / usual[lane]) / _STEP
            raised[lane] = total if usual[lane] > MIN_SUM else np.nan
    return sums[1:]
