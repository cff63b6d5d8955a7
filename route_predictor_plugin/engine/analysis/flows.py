"""Loads an origin–destination table onto the roads, by the route-choice model."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..core.answers import PairsResult
from ..core.errors import InputError
from ..roads.drawing import road_lines
from ..storage.contents import Contents
from .demand import PairsRequest, Reason, read_demand
from .road_lists import describe_roads, road_mask
from .routing import choice_model, evidence_notes
from .scenario.loading import load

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
    after = load(model, demand.open_queries(rows, closed), count, closed, progress, traced=traced)
    table = pd.DataFrame({"flow": after.flow})
    extra_km = None
    if closed.any():
        # Trips that are cut off count 0 here too, so that before and after have the same trips.
        no_roads = np.zeros_like(closed)
        before = load(
            model,
            demand.queries.take(rows),
            np.where(after.has_way, count, 0.0),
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
