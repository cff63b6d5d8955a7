"""Loads an origin–destination table onto the roads, by the route-choice model."""

from collections.abc import Sequence

import pandas as pd

from ..core.answers import PairsResult
from ..core.errors import InputError
from ..roads.drawing import road_lines
from ..storage.contents import Contents
from .changes.scenario import apply_changes
from .demand import PairsRequest, Reason, read_demand
from .road_lists import describe_roads, road_mask
from .routing import evidence_notes
from .scenario.comparison import compare_loadings, connected_notes, load_baseline, record_outcomes
from .scenario.loading import load, shown_roads


def flows(contents: Contents, request: PairsRequest, through: Sequence[int]) -> PairsResult:
    scenario, progress = apply_changes(contents, request.scenario, request.closed), request.progress
    model, network = scenario.choice(), scenario.network
    # A traced street is traced in the direction that a scenario adds to it, too.
    street_road = scenario.extension.street_road
    traced = road_mask(contents.network, through)[street_road] & (street_road >= 0)
    is_open_other_way = (traced & ~scenario.closed)[network.opposite] & (network.opposite >= 0)
    is_blocked = traced & scenario.closed & ~is_open_other_way
    if is_blocked.any():
        raise InputError(
            f"No trip can pass through closed roads, and you chose both for"
            f" {describe_roads(network, is_blocked)}; reopen them, or trace other roads."
        )
    demand = read_demand(contents, request, uses_drivers=False)
    demand.notes += evidence_notes(contents) + scenario.notes

    rows = demand.routable
    queries, count = demand.queries.take(rows), demand.count[rows]
    if scenario.is_unchanged:
        loaded = load(model, queries, count, scenario.closed, progress, traced=traced)
        table, extra_km = pd.DataFrame({"flow": loaded.flow}), None
        demand.rule_out(rows[~loaded.has_way], Reason.NO_WAY)
    else:
        baseline = load_baseline(contents, queries, count, progress)
        comparison = compare_loadings(scenario, baseline, progress, traced=traced)
        loaded, extra_km = comparison.after, float(comparison.change @ network.length_m) / 1000
        table = pd.DataFrame({"flow": loaded.flow, "change": comparison.change})
        record_outcomes(demand, comparison)
        demand.notes += connected_notes(comparison)
    if traced.any():
        table["flow_through"] = loaded.flow_through
        demand.notes.append(f"Traced the trips through {describe_roads(network, traced)}.")

    roads = shown_roads(table, demand.count)
    table = pd.concat([network.table[["id", "class"]], table], axis=1).iloc[roads]
    return demand.result(road_lines(network, roads), table.assign(road=roads), request, extra_km)
