"""Shares each trip among all its routes by the route-choice model, and adds up each road's part."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...core.progress import Progress, silent
from ...models.base import Queries, additive_costs
from ...models.choice.features import DAYPARTS
from ...models.choice.model import Choice
from ...models.choice.pattern import Pattern, analyse
from ...roads.search import Ends, road_within
from . import locality

_PARTS = len(DAYPARTS) + 1  #: The last is for trips at an unknown time.
#: A road is left out of a layer if its figures are all below this share of the mean count.
_LEAST_SHOWN = 1e-4
_ROUNDING = 1e-9  #: As a share of a flow.


class Loaded(NamedTuple):
    by_daypart: Floats  #: Trips on each road, as dayparts × roads. An end road counts in full.
    #: The part of `by_daypart` that is not driven, as it lies beyond the trips' ends.
    beyond_ends: Floats
    flow_through: Floats  #: The part of `flow` that also uses a traced road.
    #: Each trip's log of the sum of e^(−cost) over its routes; −inf where it has no route.
    log_sum: Floats

    @property
    def flow(self) -> Floats:
        return self.by_daypart.sum(axis=0)

    @property
    def driven(self) -> Floats:
        """`by_daypart`, with only the driven part of each end road."""
        return self.by_daypart - self.beyond_ends

    @property
    def has_way(self) -> Bools:
        return np.isfinite(self.log_sum)


def load(
    model: Choice,
    queries: Queries,
    count: Floats,
    closed: Bools,
    progress: Progress = silent,
    *,
    traced: Bools | None = None,
) -> Loaded:
    """Load the trips of an average driver, each at the costs of its own daypart.

    On a large network, trips that lie close together are loaded on a district that holds all but
    a negligible share of each.
    """
    for district in locality.districts(model.network, queries):
        pattern = analyse(model.network, np.flatnonzero(district))
        loaded = _load_on(pattern, model, queries, count, closed, progress, traced)
        outside = ~district & ~closed
        # Of a route that leaves the district, this counts only the cost up to its first exit and
        # from its last return.
        if not locality.may_pass(model, queries, loaded.log_sum, outside, closed | outside).any():
            return loaded
    return _load_on(None, model, queries, count, closed, progress, traced)


def log_sums(model: Choice, queries: Queries, closed: Bools, progress: Progress = silent) -> Floats:
    """`Loaded.log_sum` alone, which takes less time."""
    return load(model, queries, np.zeros(len(queries)), closed, progress).log_sum


def shown_roads(flows: pd.DataFrame, count: Floats) -> Ints:
    """The roads that belong in a layer, from a table of their flows and from the trips' counts."""
    least = _LEAST_SHOWN * count.sum() / max(len(count), 1)
    return np.flatnonzero(np.abs(flows.to_numpy()).max(axis=1) > least)


def probability(log_part: Floats, log_whole: Floats) -> Floats:
    """part / whole, from their logarithms; 0 where both are 0."""
    return np.exp(log_part - np.nan_to_num(log_whole, neginf=0.0))


def remainder(whole: Floats, part: Floats) -> Floats:
    """whole − part, and exactly 0 where they differ only by rounding."""
    return np.where(whole - part > _ROUNDING * whole, whole - part, 0.0)


def _load_on(
    pattern: Pattern | None,
    model: Choice,
    queries: Queries,
    count: Floats,
    closed: Bools,
    progress: Progress,
    traced: Bools | None,
) -> Loaded:
    by_daypart, beyond_ends = np.zeros((2, _PARTS, len(closed)))
    flow_through, log_sum = np.zeros(len(closed)), np.empty(len(count))
    for part, rows in locality.by_daypart(queries):
        ends = queries.take(rows).ends
        choices = _Choices(model, pattern, ends, part, closed, progress)
        log_sum[rows] = choices.log_sum
        by_daypart[part] = choices.flow(count[rows])
        beyond_ends[part] = choices.beyond_ends(count[rows])
        if traced is not None and traced.any():
            # In a logit model, removing routes leaves the odds among the others unchanged. So
            # the trips that avoid the traced roads share out as if those were closed.
            others = _Choices(model, pattern, ends, part, closed | traced, progress)
            avoiding = others.flow(count[rows] * probability(others.log_sum, choices.log_sum))
            flow_through += remainder(by_daypart[part], avoiding)
    return Loaded(by_daypart, beyond_ends, flow_through, log_sum)


class _Choices:
    """The routes of one daypart's trips.

    A trip can leave and arrive in either direction of a street, so it has up to four variants,
    each with one first and one last road. It is shared among them by the logit formula. A trip
    whose destination lies ahead on its own road is direct: it just drives there.
    """

    def __init__(
        self,
        model: Choice,
        pattern: Pattern | None,
        ends: Ends,
        part: int,
        closed: Bools,
        progress: Progress,
    ) -> None:
        only_road = road_within(ends)[:, None]
        leaves = np.where(only_road >= 0, ends.origins == only_road, ends.origins >= 0)
        arrives = np.where(only_road >= 0, ends.destinations == only_road, ends.destinations >= 0)
        trip, start, end = np.nonzero(leaves[:, :, None] & arrives[:, None, :])
        first, last = ends.origins[trip, start], ends.destinations[trip, end]
        is_direct = only_road[trip, 0] >= 0
        bulk = model.bulk(part, closed, pattern)
        self._solved = bulk.solve(first[~is_direct], last[~is_direct], progress)

        costs = additive_costs(model.network, ends, np.empty(0), model.daypart_costs(part))
        utility = -np.asarray(costs.first)[trip, start] - np.asarray(costs.last)[trip, end]
        utility[~is_direct] += self._solved.log_sum
        utility[closed[first]] = -np.inf
        self.log_sum = np.full(len(only_road), -np.inf)
        np.logaddexp.at(self.log_sum, trip, utility)

        self._trip, self._share = trip, probability(utility, self.log_sum[trip])
        self._first, self._last, self._is_direct = first, last, is_direct
        self._roads, length_m = model.network.roads, model.network.length_m
        self._before_start = ends.start_m[trip, start] / length_m[first]
        self._after_end = 1 - ends.end_m[trip, end] / length_m[last]

    def flow(self, count: Floats) -> Floats:
        trips, is_direct = count[self._trip] * self._share, self._is_direct
        direct = np.bincount(self._first[is_direct], trips[is_direct], self._roads)
        return direct + self._solved.road_use(trips[~is_direct])

    def beyond_ends(self, count: Floats) -> Floats:
        trips = count[self._trip] * self._share
        on_first = np.bincount(self._first, trips * self._before_start, self._roads)
        return on_first + np.bincount(self._last, trips * self._after_end, self._roads)
