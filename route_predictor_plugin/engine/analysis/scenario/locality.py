"""On a large network: which trips a few roads concern, and which roads a few trips concern."""

from collections.abc import Iterator

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...models.base import Queries, additive_costs
from ...models.choice import tiles
from ...models.choice.features import daypart
from ...models.choice.model import Choice
from ...models.choice.passing import walk_sums
from ...roads.network import Network
from ..picking import end_points

NEGLIGIBLE = 1e-7  #: As a share of one trip.
_SAFETY = 1e-3  #: Walks are followed until they weigh this much less than what is negligible.
_MARGIN_M = 1000.0  #: A first district's margin is this plus the longest trip, in a straight line.
_LARGEST_SHARE = 0.5  #: Of the roads. A larger district saves too little.


def is_large(network: Network) -> bool:
    """Whether it pays to leave trips and roads out."""
    return network.roads > tiles.MAX_ROADS


def by_daypart(queries: Queries) -> Iterator[tuple[int, Ints]]:
    parts = daypart(queries.stamp)
    for part in np.unique(parts):
        yield part, np.flatnonzero(parts == part)


def may_pass(
    model: Choice, queries: Queries, log_sum: Floats, roads: Bools, closed: Bools
) -> Bools:
    """False for each trip whose routes through these roads are negligible beside its `log_sum`. If
    that is −inf, any route counts."""
    result = np.zeros(len(queries), bool)
    for part, rows in by_daypart(queries):
        ends, road_costs = queries.take(rows).ends, model.daypart_costs(part)
        negligible = NEGLIGIBLE * np.exp(log_sum[rows])
        least = _SAFETY * negligible.min() / max(int(roads.sum()), 1)
        to_roads, from_roads = walk_sums(model.graph, road_costs, roads, closed, least)
        costs = additive_costs(model.network, ends, np.empty(0), road_costs)
        there = np.exp(-np.asarray(costs.first)) * to_roads[ends.origins]
        onward = np.exp(-np.asarray(costs.last)) * from_roads[ends.destinations]
        bound = there.sum(1, where=ends.origins >= 0) * onward.sum(1, where=ends.destinations >= 0)
        has_underflow = (negligible == 0) & np.isfinite(log_sum[rows])
        result[rows] = (bound > negligible) | has_underflow
    return result


def districts(network: Network, queries: Queries) -> Iterator[Bools]:
    """The roads around all these trips' ends, with an ever wider margin, while they are few."""
    import shapely

    if not is_large(network):
        return
    origins, destinations = queries.ends.origins, queries.ends.destinations
    rows = np.flatnonzero((origins[:, 0] >= 0) & (destinations[:, 0] >= 0))
    if not len(rows):
        return
    end_roads, ends = np.append(origins, destinations), end_points(network, queries.take(rows).ends)
    hull = shapely.LineString(np.vstack(ends)).convex_hull
    margin_m = _MARGIN_M + np.linalg.norm(np.subtract(*ends), axis=1).max()
    while True:
        is_inside = shapely.contains_xy(hull.buffer(margin_m), network.junction_xy)
        district = is_inside[network.tail] | is_inside[network.head]
        district[end_roads[end_roads >= 0]] = True
        if district.mean() > _LARGEST_SHARE:
            return
        yield district
        margin_m *= 2
