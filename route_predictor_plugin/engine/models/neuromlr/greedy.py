"""NeuroMLR's greedy search: always take the most probable next road (its Algorithm 2)."""

import numpy as np

from ...core.arrays import Bools, Ragged, grouped
from ...roads.network import Network
from ...roads.search import Ends, Pricer, road_within

_DELTA = 2.0  #: Give up at this many times the nearest approach so far,
_SLACK_M = 500.0  #: plus this, or the rule would fire while circling the destination's block.


def greedy_routes(network: Network, ends: Ends, price: Pricer, closed: Bools) -> Ragged:
    """From each first origin to each first destination, all queries in step.

    A route that does not arrive is cut at its nearest approach.
    """
    turns, xy = network.turns, network.junction_xy
    query = np.arange(len(ends.origins))
    road, goal = ends.origins[:, 0], ends.destinations[:, 0]
    barred = np.tile(closed, (len(query), 1))
    nearest_m, kept = np.full(len(query), np.inf), np.ones(len(query), int)
    steps = []
    while len(query):
        steps.append((query, road))
        barred[query, road] = True
        arrived = road == goal[query] if len(steps) > 1 else road_within(ends) >= 0
        away_m = np.hypot(*(xy[network.head[road]] - xy[network.tail[goal[query]]]).T)
        kept[query[arrived | (away_m < nearest_m[query])]] = len(steps)
        nearest_m[query] = np.minimum(nearest_m[query], away_m)
        options = turns.offsets[road + 1] - turns.offsets[road]
        going = ~arrived & (away_m <= _DELTA * nearest_m[query] + _SLACK_M) & (options > 0)
        query, road, options = query[going], road[going], options[going]
        if len(query):
            owner, onto = np.repeat(query, options), turns.target[turns.leaving(road).values]
            cost = np.where(barred[owner, onto], np.inf, price(query, road))
            best = np.lexsort((cost, owner))[np.cumsum(options) - options]
            best = best[np.isfinite(cost[best])]
            query, road = owner[best], onto[best]
    owners, roads = (np.concatenate(column) for column in zip(*steps, strict=True))
    walks = grouped(owners, len(kept))
    return Ragged.from_rows([roads[walks.row(each)[: kept[each]]] for each in range(len(kept))])
