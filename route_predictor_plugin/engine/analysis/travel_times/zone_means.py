"""The mean of an expected total, such as time, over the pairs of places of each pair of zones."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.batching import batch_bounds
from ...core.kernels import kernel, map_chunks
from ...core.progress import Progress
from ...models.choice.expectations import OneToAll, Places, RouteCosts
from ...models.choice.skims import Skims
from .conditions import Conditions

#: Up to this many places, solving for each alone is quicker than factorising.
_FEW_PLACES = 16


class WeightedPlaces(NamedTuple):
    """Zone z has the places from `offsets[z]` up to `offsets[z + 1]`, and may have none."""

    places: Places
    weight: Floats
    offsets: Ints


class _OneByOne(NamedTuple):
    """Answers as `Skims` does, with no factorisation."""

    costs: RouteCosts
    amounts: Floats
    origins: Places
    block_size: int = 1

    def to(self, destinations: Places) -> Floats:
        totals = np.empty((len(self.amounts), len(self.origins.roads), len(destinations.roads)))
        for column in range(len(destinations.roads)):
            place = destinations.take(slice(column, column + 1))
            routes = OneToAll(self.costs, place, is_destination=True)
            totals[:, :, column] = routes.expected(self.amounts, self.origins)
        return totals


def zone_means(
    conditions: Conditions, amounts: Floats, weighted: WeightedPlaces, progress: Progress
) -> tuple[Floats, int]:
    """The means, as kinds × origins × destinations, and the number of pairs of zones in which only
    some of the places have a route. `amounts` has a value for each road, in a row for each kind."""
    places, _, offsets = weighted
    progress("Preparing the network", 0.0)
    solver: Skims | _OneByOne = _OneByOne(conditions.costs, amounts, places)
    if len(places.roads) > _FEW_PLACES:
        model = conditions.scenario.choice()
        turn_costs = model.turn_costs
        solver = Skims(
            model.network, model.whole_pattern, conditions.costs, turn_costs, amounts, places
        )
    zones, blocks = len(offsets) - 1, batch_bounds(offsets, solver.block_size)
    means = np.empty((len(amounts), zones, zones), np.float32)

    def fill(block: int, _: int) -> int:
        first, stop = blocks[block]
        totals = solver.to(places.take(slice(offsets[first], offsets[stop])))
        return _fill_means(totals, weighted, first, stop, means)

    stage = "Summing over all routes"
    return means, sum(map_chunks(fill, len(blocks), 1, stage=stage, progress=progress))


@kernel
def _fill_means(
    totals: Floats, weighted: WeightedPlaces, first: int, stop: int, means: Floats
) -> int:
    """Fill the columns of the zones from `first` up to `stop`, whose places are the columns of
    `totals`. Return how many of those pairs of zones have a route between only some places."""
    _, weight, offsets = weighted
    partly_joined = 0
    for kind, origin in np.ndindex(means.shape[:2]):
        has_one_place = offsets[origin + 1] - offsets[origin] == 1
        for destination in range(first, stop):
            weighted_sum, counted, lacks_route = 0.0, 0.0, False
            for start in range(offsets[origin], offsets[origin + 1]):
                for end in range(offsets[destination], offsets[destination + 1]):
                    total = totals[kind, start, end - offsets[first]]
                    if np.isnan(total):
                        lacks_route = True
                    elif start != end or has_one_place:
                        weighted_sum += weight[start] * weight[end] * total
                        counted += weight[start] * weight[end]
            means[kind, origin, destination] = np.rint(10 * weighted_sum / counted) / 10
            partly_joined += kind == 0 and lacks_route and counted > 0
    return partly_joined
