"""Loads an origin–destination table onto the roads, by the route-choice model."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.arrays import Bools, Floats, Ints
from ..core.progress import Progress
from ..models.base import Queries, additive_costs
from ..models.choice.features import daypart
from ..models.choice.model import Choice
from ..roads.drawing import road_lines
from ..roads.search import Ends, road_within
from ..storage.contents import Contents
from ..writing.frames import line_frame
from .demand import NO_WAY, read_demand
from .picking import road_mask
from .road_use import choice_model

_LEAST_SHOWN = 1e-4  #: As a share of the mean count of a pair.


class Loading:
    """Trips of one daypart, each shared among its ways to start and end, with some roads closed."""

    def __init__(
        self, model: Choice, ends: Ends, count: Floats, part: int, closed: Bools, progress: Progress
    ) -> None:
        self._model, self._part, self._closed, self._progress = model, part, closed, progress
        self._bulk, self._count, self._within = model.bulk(part, closed), count, road_within(ends)
        is_way = (ends.origins[:, :, None] >= 0) & (ends.destinations[:, None] >= 0)
        pair, start, end = np.nonzero(is_way & (self._within < 0)[:, None, None])
        self._ways = ends.origins[pair, start], ends.destinations[pair, end]
        costs = additive_costs(model.network, ends, np.empty(0), model.daypart_costs(part))
        self._log_sum = self._bulk.log_sums(*self._ways, progress)
        value = (
            self._log_sum - np.asarray(costs.first)[pair, start] - np.asarray(costs.last)[pair, end]
        )
        total = np.full(len(count), -np.inf)
        np.logaddexp.at(total, pair, value)
        self.is_routed = np.isfinite(total) | ((self._within >= 0) & ~closed[self._within])
        self._trips = count[pair] * np.exp(value - np.where(np.isfinite(total), total, 0)[pair])

    def flow(self) -> Floats:
        use = self._bulk.road_use(*self._ways, self._trips, self._progress)
        return use + self._short(self._closed)

    def flow_avoiding(self, roads: Bools) -> Floats:
        """Of those trips that keep off some roads: they choose as if the roads were closed."""
        bulk = self._model.bulk(self._part, self._closed | roads)
        log_sum = bulk.log_sums(*self._ways, self._progress)
        trips = self._trips * np.exp(log_sum - np.nan_to_num(self._log_sum, neginf=0.0))
        return bulk.road_use(*self._ways, trips, self._progress) + self._short(self._closed | roads)

    def _short(self, closed: Bools) -> Floats:
        """The trips that never leave one road."""
        return np.bincount(self._within + 1, self._count, len(closed) + 1)[1:] * ~closed


def load(
    model: Choice,
    queries: Queries,
    count: Floats,
    closed: Bools,
    through: Bools,
    progress: Progress,
) -> tuple[Floats, Floats, Bools]:
    """Each road's flow, the part of it that also uses `through`, and which pairs have a way."""
    flow, passing = np.zeros(len(closed)), np.zeros(len(closed))
    parts: Ints = daypart(queries.stamp)
    is_routed = np.zeros(len(count), bool)
    for part in np.unique(parts):
        rows = np.flatnonzero(parts == part)
        progress("Preparing the network", 0.0)
        loading = Loading(model, queries.take(rows).ends, count[rows], part, closed, progress)
        is_routed[rows], own = loading.is_routed, loading.flow()
        flow += own
        if through.any():
            passing += np.maximum(own - loading.flow_avoiding(through), 0)
    return flow, passing, is_routed


def flows(
    contents: Contents,
    pairs: Any,
    zones: Any,
    closed: Sequence[int],
    through: Sequence[int],
    progress: Progress,
) -> PairsResult:
    model, network = choice_model(contents), contents.network
    shut, chosen, none = (road_mask(contents, roads) for roads in (closed, through, ()))
    progress("Reading the pairs", 0.0)
    demand = read_demand(contents, pairs, zones)
    rows = np.flatnonzero(demand.problem == "")
    asked = demand.queries.take(rows), demand.count[rows]
    flow, passing, is_routed = load(model, *asked, shut, chosen, progress)
    columns = {"flow": flow}
    if shut.any():
        before, _, was_routed = load(
            model, *asked, none, none, lambda stage, done: progress(f"{stage}, all open", done)
        )
        columns["change"] = flow - before
        demand.rule_out_closed(shut)
        demand.rule_out(rows[was_routed & ~is_routed], "the closures cut it off")
    if chosen.any():
        columns["flow_through"] = passing
    demand.rule_out(rows[~is_routed], NO_WAY)
    table = pd.DataFrame(columns)
    roads = np.flatnonzero(table.abs().max(axis=1) > _LEAST_SHOWN * demand.count.mean())
    table = pd.concat([network.table[["id", "class"]], table], axis=1).iloc[roads]
    return demand.result(line_frame(road_lines(network, roads), table.assign(road=roads)))
