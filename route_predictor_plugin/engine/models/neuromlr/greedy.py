"""NeuroMLR's greedy search: always take the most probable next road (its Algorithm 2)."""

import numpy as np

from ...core.arrays import Bools, Ragged, grouped
from ...roads.network import Network
from ...roads.search import Ends, TurnCostFunction, road_within

#: A search gives up when its distance to the destination is above Δ · its nearest approach + slack.
#: The paper has no slack, and so gives up while a route circles the destination's block.
_DELTA, _SLACK_M = 2.0, 500.0


def greedy_routes(
    network: Network, ends: Ends, turn_costs: TurnCostFunction, closed: Bools
) -> Ragged:
    """A route for each query, which has one origin road and one destination road.

    All queries take their steps together. No junction is visited twice, so a search that reaches
    the start of the destination road takes that road. A route that does not arrive is cut at its
    nearest approach to the destination.
    """
    turns, xy, count = network.turns, network.junction_xy, len(ends.origins)
    goal = ends.destinations[:, 0]
    is_visited = np.zeros((count, network.junctions), bool)
    nearest_m, route_length = np.full(count, np.inf), np.ones(count, int)
    query, road = np.arange(count), ends.origins[:, 0]  # Of the searches that are still going.
    steps = []
    while len(query):
        steps.append((query, road))
        is_visited[query, network.head[road]] = True
        # On its first road, a search has arrived only if the destination lies ahead of the origin.
        arrived = road == goal[query] if len(steps) > 1 else road_within(ends) >= 0
        away_m = np.hypot(*(xy[network.head[road]] - xy[network.tail[goal[query]]]).T)
        route_length[query[arrived | (away_m < nearest_m[query])]] = len(steps)
        nearest_m[query] = np.minimum(nearest_m[query], away_m)
        options = turns.offsets[road + 1] - turns.offsets[road]
        going = ~arrived & (away_m <= _DELTA * nearest_m[query] + _SLACK_M) & (options > 0)
        query, road, options = query[going], road[going], options[going]
        if len(query):
            owner, turn = np.repeat(query, options), turns.leaving(road).values
            onto = turns.target[turn]
            cost = np.where(is_visited[owner, network.head[onto]], np.inf, turn_costs(query, road))
            cost[onto == goal[owner]] = -1.0
            cost[closed[onto] | network.is_banned[turn]] = np.inf
            cheapest = np.lexsort((cost, owner))[np.cumsum(options) - options]
            cheapest = cheapest[np.isfinite(cost[cheapest])]
            query, road = owner[cheapest], onto[cheapest]
    owners, roads = (np.concatenate(column) for column in zip(*steps, strict=True))
    by_query = grouped(owners, count)
    return Ragged.from_rows([roads[by_query.row(row)[: route_length[row]]] for row in range(count)])
