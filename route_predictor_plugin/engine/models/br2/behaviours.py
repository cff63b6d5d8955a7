"""How often each driver used each road and each turn, by hour of departure."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats, Ints, Ragged, offsets_of
from ...core.clock import UNKNOWN_HOUR
from ...core.kernels import kernel
from ...roads.network import Network

HOURS = 25  #: The last stands for "unknown".
REACH = 3  #: Hours on each side that temporal dependency adds.


class Behaviours(NamedTuple):
    """A behaviour is an item and an hour; the items are the roads, then the turns."""

    first: Ints  #: Item i has behaviours `first[i]` up to `first[i + 1]`.
    hour: Ints
    offsets: Ints  #: Behaviour b has entries `offsets[b]` up to `offsets[b + 1]`.
    driver: Ints
    frequency: Floats

    def matrix(self, drivers: int) -> sparse.csr_array:
        """Behaviours × drivers."""
        return sparse.csr_array(
            (self.frequency, self.driver, self.offsets), (len(self.hour), drivers)
        )


def hour_of(stamp: Ints) -> Ints:
    return np.where(stamp == UNKNOWN_HOUR, HOURS - 1, stamp % 24)


def count_behaviours(network: Network, routes: Ragged, hour: Ints, driver: Ints) -> Behaviours:
    turns = network.turns_along(routes)
    uses = routes, Ragged(turns.values + np.int32(network.roads), turns.offsets)
    items = network.roads + len(network.turns.target)
    trips = np.lexsort((driver, hour))
    starts = offsets_of(np.add(*(np.bincount(each.values, minlength=items) for each in uses)))
    return Behaviours(*_tally(_trips_by_item(uses, trips, starts), hour[trips], driver[trips]))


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
def _tally(users: Ragged, hour: Ints, driver: Ints) -> tuple[Ints, Ints, Ints, Ints, Floats]:
    room = len(users.values)
    first = np.zeros(len(users.offsets), np.int32)
    hours, offsets = np.empty(room, np.uint8), np.empty(room + 1, np.int32)
    drivers, frequency = np.empty(room, np.int32), np.zeros(room, np.float32)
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


class Weighing(NamedTuple):
    """How each query weighs the counts."""

    drivers: Floats  #: Queries × drivers.
    hours: Floats  #: Queries × `HOURS`.
    smoothing: float


@kernel
def surprises(
    table: Behaviours, weighing: Weighing, rivals: Ragged, query: Ints, rows: Ints
) -> Floats:
    """For each query and its row of rival items, −log of each one's share; end to end."""
    result = np.empty((rivals.offsets[rows + 1] - rivals.offsets[rows]).sum())
    filled = 0
    for pair, row in enumerate(rows):
        items = rivals.values[rivals.offsets[row] : rivals.offsets[row + 1]]
        own, total = result[filled : filled + len(items)], 0.0
        for place, item in enumerate(items):
            own[place] = _estimate(table, weighing, query[pair], item) + weighing.smoothing
            total += own[place]
        for place in range(len(own)):
            own[place] = np.log(total / own[place])
        filled += len(items)
    return result


@kernel(fastmath=True)
def _estimate(table: Behaviours, weighing: Weighing, query: int, item: int) -> float:
    """An item's frequency for one query: the counts, weighted by driver and by hour."""
    estimate = 0.0
    for behaviour in range(table.first[item], table.first[item + 1]):
        weight = weighing.hours[query, table.hour[behaviour]]
        if weight > 0:
            total = np.float32(0)
            start, stop = table.offsets[behaviour], table.offsets[behaviour + 1]
            for entry in range(np.uint32(start), np.uint32(stop)):
                driver = np.uint32(table.driver[entry])
                total += table.frequency[entry] * weighing.drivers[query, driver]
            estimate += weight * max(total, 0)
    return estimate


def time_differences(table: Behaviours) -> dict[str, list[float]]:
    """The histogram of hours between two uses of one road or turn, and a·e^(b|k|) fitted to it."""
    totals = np.add.reduceat(table.frequency, table.offsets[:-1]).astype(float)
    by_hour = sparse.csr_array((totals, table.hour, table.first), (len(table.first) - 1, HOURS))
    products = (by_hour.T @ by_hour).toarray()[:24, :24]
    pairs = np.array([np.trace(np.roll(products, apart, 1)) for apart in range(13)]) / 2
    pairs[0] -= totals[table.hour < 24].sum() / 2
    pairs[12] /= 2  # Twelve hours on is twelve hours back, so each such pair came up twice.
    if pairs.max() <= 0:
        return {}
    pairs /= pairs.max()
    slope, level = np.polyfit(np.arange(REACH + 1), np.log(np.maximum(pairs[: REACH + 1], 1e-3)), 1)
    hours = np.arange(-12, 13)
    fitted = np.minimum(np.exp(level + slope * np.abs(hours)), 1)
    return {
        "hours": hours.tolist(),
        "observed": pairs[np.abs(hours)].tolist(),
        "fitted": fitted.tolist(),
    }


def hour_weights(nearby: Floats) -> Floats:
    """How much each hour's behaviours count at each hour, given the weights 1, 2, … hours away."""
    apart = np.abs((np.arange(24)[:, None] - np.arange(24) + 12) % 24 - 12)
    weights = np.ones((HOURS, HOURS))
    weights[:24, :24] = np.concatenate([[1], nearby, np.zeros(12 - len(nearby))])[apart]
    return weights
