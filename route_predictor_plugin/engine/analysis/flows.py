"""Loads an origin–destination table onto the roads, by the route-choice model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.arrays import Bools, Floats
from ..core.errors import InputError
from ..core.progress import Progress
from ..models.base import Queries, additive_costs
from ..models.choice.features import daypart
from ..models.choice.model import Choice
from ..roads.drawing import road_lines
from ..roads.search import Ends, road_within
from ..storage.contents import Contents
from .demand import PairsRequest, Reason, read_demand
from .road_lists import describe_roads, road_mask
from .routing import choice_model, evidence_notes

#: A road is left out of the layer if its figures are all below this share of the mean count.
_LEAST_SHOWN = 1e-4


def flows(contents: Contents, request: PairsRequest, through: Sequence[int]) -> PairsResult:
    model, network, progress = choice_model(contents), contents.network, request.progress
    closed, traced = road_mask(network, request.closed), road_mask(network, through)
    if (closed & traced).any():
        raise InputError(
            f"No trip can pass through closed roads, and you chose both for"
            f" {describe_roads(network, closed & traced)}; reopen them, or trace other roads."
        )
    demand = read_demand(contents, request, uses_drivers=False)
    demand.notes += evidence_notes(contents)
    demand.close(contents, closed)

    rows = demand.routable
    count = demand.count[rows]
    after = _load(model, demand.open_queries(rows, closed), count, closed, traced, progress)
    table = pd.DataFrame({"flow": after.flow})
    extra_km = None
    if closed.any():
        # Trips that are cut off count 0 here too, so that before and after have the same trips.
        no_roads = np.zeros_like(closed)
        before = _load(
            model,
            demand.queries.take(rows),
            np.where(after.has_way, count, 0.0),
            no_roads,
            no_roads,
            lambda stage, fraction: progress(f"{stage}, all open", fraction),
        )
        table["change"] = after.flow - before.flow
        extra_km = float((table["change"] * network.length_m).sum() / 1000)
        demand.rule_out(rows[before.has_way & ~after.has_way], Reason.CUT_OFF)
    demand.rule_out(rows[~after.has_way], Reason.NO_WAY)
    if traced.any():
        table["flow_through"] = after.flow_through
        demand.notes.append(f"Traced the trips through {describe_roads(network, traced)}.")

    roads = np.flatnonzero(table.abs().max(axis=1) > _LEAST_SHOWN * demand.count.mean())
    table = pd.concat([network.table[["id", "class"]], table], axis=1).iloc[roads]
    return demand.result(road_lines(network, roads), table.assign(road=roads), request, extra_km)


class _Loaded(NamedTuple):
    flow: Floats  #: Trips on each road.
    flow_through: Floats  #: The part of that flow that also uses a traced road.
    has_way: Bools  #: For each pair, whether any route joins its ends.


def _load(
    model: Choice, queries: Queries, count: Floats, closed: Bools, traced: Bools, progress: Progress
) -> _Loaded:
    """Load the pairs one daypart at a time, since each daypart has its own costs."""
    flow, flow_through = np.zeros(len(closed)), np.zeros(len(closed))
    has_way = np.zeros(len(count), bool)
    parts = daypart(queries.stamp)
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        progress("Preparing the network", 0.0)
        loading = _Loading(model, queries.take(rows).ends, count[rows], part, closed, progress)
        has_way[rows] = loading.has_way
        part_flow = loading.flow()
        flow += part_flow
        if traced.any():
            flow_through += np.maximum(part_flow - loading.flow_avoiding(traced), 0)
    return _Loaded(flow, flow_through, has_way)


class _Loading:
    """The logit loading of one daypart's pairs, whose end roads are all open.

    A pair can leave and arrive in either direction of a street, so it has up to four variants,
    each with one first and one last road. Its trips are shared among them by the logit formula.
    """

    def __init__(
        self, model: Choice, ends: Ends, count: Floats, part: int, closed: Bools, progress: Progress
    ) -> None:
        self._model, self._part, self._closed, self._progress = model, part, closed, progress
        self._bulk = model.bulk(part, closed)

        only_road = road_within(ends)
        is_on_one_road = only_road >= 0
        self._one_road_flow = np.bincount(
            only_road[is_on_one_road], count[is_on_one_road], len(closed)
        )

        is_variant = (ends.origins[:, :, None] >= 0) & (ends.destinations[:, None, :] >= 0)
        is_variant[is_on_one_road] = False
        pair, start, end = np.nonzero(is_variant)
        self._first, self._last = ends.origins[pair, start], ends.destinations[pair, end]
        self._log_sum = self._bulk.log_sums(self._first, self._last, progress)

        costs = additive_costs(model.network, ends, np.empty(0), model.daypart_costs(part))
        first_cost, last_cost = np.asarray(costs.first), np.asarray(costs.last)
        utility = self._log_sum - first_cost[pair, start] - last_cost[pair, end]
        pair_log_sum = np.full(len(count), -np.inf)
        np.logaddexp.at(pair_log_sum, pair, utility)
        self.has_way = np.isfinite(pair_log_sum) | is_on_one_road
        self._trips = count[pair] * _probability(utility, pair_log_sum[pair])

    def flow(self) -> Floats:
        use = self._bulk.road_use(self._first, self._last, self._trips, self._progress)
        return use + self._one_road_flow

    def flow_avoiding(self, roads: Bools) -> Floats:
        """The flow of the trips that use none of these roads.

        In a logit model, removing routes leaves the odds among the others unchanged. So those
        trips share out as if the roads were closed.
        """
        bulk = self._model.bulk(self._part, self._closed | roads)
        log_sum = bulk.log_sums(self._first, self._last, self._progress)
        trips = self._trips * _probability(log_sum, self._log_sum)
        use = bulk.road_use(self._first, self._last, trips, self._progress)
        return use + np.where(roads, 0.0, self._one_road_flow)


def _probability(log_part: Floats, log_whole: Floats) -> Floats:
    """part / whole, from their logarithms; 0 where both are 0."""
    return np.exp(log_part - np.nan_to_num(log_whole, neginf=0.0))
