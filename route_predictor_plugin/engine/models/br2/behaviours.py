"""How often each driver used each road and each turn, by hour of departure."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Ints, Ragged, offsets_of
from ...core.clock import UNKNOWN_HOUR
from ...core.kernels import kernel
from ...roads.network import Network

HOURS = 25  #: The hours of the day, then one for an unknown time.
_UNKNOWN_TIME = 24
NEARBY_HOURS = 3  #: Temporal dependency adds this many hours on each side of a departure.


class Behaviours(NamedTuple):
    """The sparse counts. A behaviour is an item used at an hour; the items are the roads, then the
    turns. An entry is one driver's frequency of one behaviour. The fields are stored by name."""

    first: Ints  #: Item i has behaviours `first[i]` up to `first[i + 1]`.
    hour: Ints  #: Of each behaviour.
    offsets: Ints  #: Behaviour b has entries `offsets[b]` up to `offsets[b + 1]`.
    driver: Ints  #: Of each entry, in ascending order within a behaviour.
    frequency: Floats  #: Of each entry.

    def matrix(self, drivers: int) -> sparse.csr_array:
        """Behaviours × drivers."""
        return sparse.csr_array(
            (self.frequency, self.driver, self.offsets), (len(self.hour), drivers)
        )


def hour_of(stamp: Ints) -> Ints:
    return np.where(stamp == UNKNOWN_HOUR, _UNKNOWN_TIME, stamp % 24)


def count_behaviours(network: Network, routes: Ragged, hour: Ints, driver: Ints) -> Behaviours:
    """`hour` and `driver` have one value per route."""
    turns = network.turns_along(routes)
    uses = routes, Ragged(turns.values + np.int32(network.roads), turns.offsets)
    items = network.roads + len(network.turns.target)
    trips = np.lexsort((driver, hour))
    road_uses, turn_uses = (np.bincount(each.values, minlength=items) for each in uses)
    starts = offsets_of(road_uses + turn_uses)
    return Behaviours(*_count_runs(_trips_by_item(uses, trips, starts), hour[trips], driver[trips]))


@kernel
def _trips_by_item(uses: tuple[Ragged, Ragged], trips: Ints, starts: Ints) -> Ragged:
    """A counting sort: for each item, the places in `trips` of those that used it."""
    users, filled = np.empty(starts[-1], np.int32), starts.copy()
    for items in uses:
        for place, trip in enumerate(trips):
            for item in items.values[items.offsets[trip] : items.offsets[trip + 1]]:
                users[filled[item]] = place
                filled[item] += 1
    return Ragged(users, starts)


@kernel
def _count_runs(users: Ragged, hour: Ints, driver: Ints) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    """The fields of `Behaviours`. Each item's users are sorted by hour and then by driver, so each
    run of equal hours is a behaviour, and each run of equal drivers within it is an entry."""
    capacity = len(users.values)
    first = np.zeros(len(users.offsets), np.int32)
    hours, offsets = np.empty(capacity, np.uint8), np.empty(capacity + 1, np.int32)
    drivers, frequency = np.empty(capacity, np.int32), np.zeros(capacity, np.float32)
    behaviours = entries = 0
    for item in range(len(first) - 1):
        for trip in users.values[users.offsets[item] : users.offsets[item + 1]]:
            is_new = behaviours == first[item] or hour[trip] != hours[behaviours - 1]
            if is_new:
                hours[behaviours], offsets[behaviours] = hour[trip], entries
                behaviours += 1
            if is_new or driver[trip] != drivers[entries - 1]:
                drivers[entries] = driver[trip]
                entries += 1
            frequency[entries - 1] += 1
        first[item + 1] = behaviours
    offsets[behaviours] = entries
    return (
        first,
        hours[:behaviours],
        offsets[: behaviours + 1],
        drivers[:entries],
        frequency[:entries],
    )


class QueryWeights(NamedTuple):
    """A query's estimate of an item's frequency is a weighted sum of the counts."""

    drivers: Floats  #: Queries × drivers.
    hours: Floats  #: Queries × `HOURS`.
    smoothing: float  #: The paper's α, which is added to every estimate.


@kernel
def neg_log_shares(
    table: Behaviours, weights: QueryWeights, alternatives: Ragged, query: Ints, rows: Ints
) -> Floats:
    """For each i, −log of each item's share of the estimates in row `rows[i]` of `alternatives`,
    for query `query[i]`. The results are end to end."""
    result = np.empty((alternatives.offsets[rows + 1] - alternatives.offsets[rows]).sum())
    filled = 0
    for pair, row in enumerate(rows):
        items = alternatives.values[alternatives.offsets[row] : alternatives.offsets[row + 1]]
        estimates, total = result[filled : filled + len(items)], 0.0
        for place, item in enumerate(items):
            estimates[place] = _estimate(table, weights, query[pair], item) + weights.smoothing
            total += estimates[place]
        for place in range(len(estimates)):
            estimates[place] = np.log(total / estimates[place])
        filled += len(items)
    return result


@kernel(fastmath=True)
def _estimate(table: Behaviours, weights: QueryWeights, query: int, item: int) -> float:
    """An item's frequency for one query: the counts, weighted by driver and by hour."""
    estimate = 0.0
    for behaviour in range(table.first[item], table.first[item + 1]):
        weight = weights.hours[query, table.hour[behaviour]]
        if weight > 0:
            total = np.float32(0)
            start, stop = table.offsets[behaviour], table.offsets[behaviour + 1]
            for entry in range(np.uint32(start), np.uint32(stop)):
                driver = np.uint32(table.driver[entry])
                total += table.frequency[entry] * weights.drivers[query, driver]
            estimate += weight * max(total, 0)
    return estimate


def time_differences(table: Behaviours) -> dict[str, list[float]]:
    """The histogram of the k hours between two uses of one road or turn, scaled to a peak of 1,
    and the curve a·e^(b|k|) fitted to it. Empty if there are no times."""
    totals = np.add.reduceat(table.frequency, table.offsets[:-1]).astype(float)
    by_hour = sparse.csr_array((totals, table.hour, table.first), (len(table.first) - 1, HOURS))
    products = (by_hour.T @ by_hour).toarray()[:24, :24]
    pairs = np.array([np.trace(np.roll(products, apart, 1)) for apart in range(13)]) / 2
    pairs[0] -= totals[table.hour != _UNKNOWN_TIME].sum() / 2  # A use makes no pair with itself.
    pairs[12] /= 2  # +12 and −12 hours are the same shift, so these pairs were counted twice.
    if pairs.max() <= 0:
        return {}
    pairs /= pairs.max()
    slope, level = np.polyfit(
        np.arange(NEARBY_HOURS + 1), np.log(np.maximum(pairs[: NEARBY_HOURS + 1], 1e-3)), 1
    )
    hours = np.arange(-12, 13)
    fitted = np.minimum(np.exp(level + slope * np.abs(hours)), 1)
    return {
        "hours": hours.tolist(),
        "observed": pairs[np.abs(hours)].tolist(),
        "fitted": fitted.tolist(),
    }


def hour_weights(nearby: Floats) -> Floats:
    """`HOURS` × `HOURS`: how much a behaviour at one hour counts for a departure at another.

    `nearby` has the weights at 1, 2, … hours apart. An unknown time has weight 1 with every hour.
    """
    apart = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12)
    weights = np.ones((HOURS, HOURS))
    weights[:24, :24] = np.concatenate([[1], nearby, np.zeros(12 - len(nearby))])[apart]
    return weights
