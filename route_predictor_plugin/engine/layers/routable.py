"""The network and its turns with route choice's costs, for routing in other programs.

A route costs the sum of its roads and its turns. The costs and times come from the training trips.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..analysis.periods import Period, departures, routes_in
from ..analysis.routing import choice_model, evidence_notes
from ..analysis.traffic.counts import road_counts, turn_counts
from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.clock import UNKNOWN_HOUR, hour_stamp, period_of_stamp
from ..models.choice.features import daypart
from ..roads.drawing import most_vertices, road_lines, route_lines
from ..roads.network import TURN_KINDS
from ..storage.contents import Contents
from ..writing.streams import Batch, Layer, layer_of_lines, line_layer

_TURN_ARM_M = 15.0  #: A turn is drawn from this far before its junction to this far after it.


class _Costs(NamedTuple):
    roads: Floats
    turns: Floats  #: Infinite where the turn is banned.


def network_layer(contents: Contents, period: Period) -> Layer:
    network = contents.network
    lines = road_lines(network, np.arange(network.roads))
    layer = layer_of_lines(lines, network_table(contents, period))
    return replace(layer, notes=tuple(evidence_notes(contents)))


def turns_layer(contents: Contents, period: Period) -> Layer:
    network, table = contents.network, turns_table(contents, period)
    roads = table[["from_road", "to_road"]].to_numpy(np.int32)
    pairs = Ragged(roads.ravel(), offsets_of(np.full(len(roads), 2)))

    def batch(rows: Ints) -> Batch:
        from_m, to_m = network.length_m[roads[rows]].T
        ends_m = np.maximum(from_m - _TURN_ARM_M, 0), np.minimum(to_m, _TURN_ARM_M)
        return Batch(table.iloc[rows], route_lines(network, pairs.take(rows), *ends_m))

    layer = line_layer(most_vertices(network, pairs), batch)
    return replace(layer, notes=tuple(evidence_notes(contents)))


def network_table(contents: Contents, period: Period) -> pd.DataFrame:
    """One row for each road."""
    network, observed = contents.network, contents.observed
    hours, shares = _shares(period_of_stamp(_stamps(contents, period)))
    slowdown = shares @ observed.slowdown[hours]
    return pd.DataFrame(
        {
            "road": np.arange(network.roads),
            "source": network.tail,
            "target": network.head,
            "cost": _costs(contents, period).roads,
            "length_m": network.length_m,
            "time_s": observed.time_s * slowdown[network.classes.codes],
            "trips": road_counts(contents, period),
            "id": network.table["id"],
            "class": network.table["class"],
            "name": network.labels["name"],
        }
    )


def turns_table(contents: Contents, period: Period) -> pd.DataFrame:
    """One row for each turn that is allowed."""
    network = contents.network
    table = pd.DataFrame(
        {
            "from_road": network.turns.source,
            "to_road": network.turns.target,
            "junction": network.head[network.turns.source],
            "kind": pd.Series(TURN_KINDS).array.take(network.turn_kind),
            "cost": _costs(contents, period).turns,
            "trips": turn_counts(contents, period),
        }
    )
    return table[~network.is_banned]


def _costs(contents: Contents, period: Period) -> _Costs:
    """The model's costs, averaged over the hours at which the period's trips depart.

    Each road also takes over the cost of its cheapest turn onward, which every route that leaves
    it must pay. Routes between two roads keep their order, and a program that knows nothing of
    turns finds better ones.
    """
    network, model = contents.network, choice_model(contents)
    parts, shares = _shares(daypart(_stamps(contents, period)))
    roads = shares @ np.array([model.daypart_costs(part) for part in parts])
    turns = np.where(network.is_banned, np.inf, model.turn_costs.astype(float))
    cheapest = np.full(network.roads, np.inf)
    np.minimum.at(cheapest, network.turns.source, turns)
    cheapest[np.isinf(cheapest)] = 0
    return _Costs(roads + cheapest, turns - cheapest[network.turns.source])


def _stamps(contents: Contents, period: Period) -> Ints:
    """The hours at which the period's trips depart. For all time, one that is unknown."""
    if period.is_all:
        return np.array([UNKNOWN_HOUR])
    return hour_stamp(departures(contents)[routes_in(contents, period)])


def _shares(values: Ints) -> tuple[Ints, Floats]:
    """The distinct values, and the share of each."""
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, counts / len(values)
