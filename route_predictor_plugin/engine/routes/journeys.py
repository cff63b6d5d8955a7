"""Journeys: the stretches of matched routes that models learn from and are scored on.

A journey leads from A to B. It is a whole route, or one half of a round trip.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of, spans
from ..core.kernels import kernel
from ..roads.network import Network
from .routes import SIDES, Routes

MIN_ROADS = 3  #: A model is given the first and last road, so with fewer it predicts nothing.
#: A route is a round trip if its farthest point is this many times as far from its start as its
#: end is, and at least this many metres.
_ROUND_TRIP_RATIO, _ROUND_TRIP_M = 2.0, 300.0


class Journeys(NamedTuple):
    """Each journey is `size` roads of a matched `route`, starting at its road number `first`."""

    route: Ints
    first: Ints
    size: Ints
    side: Ints  #: An index into `SIDES`.

    def routes(self, network: Network, matched: Routes, side: str | None = None) -> Routes:
        """The journeys of one side of the split, or all. Asking for "train" also cuts out loops."""
        chosen = self.side == SIDES.index(side) if side else slice(None)
        route, first, count = self.route[chosen], self.first[chosen], self.size[chosen]
        start = matched.roads.offsets[route] + first
        positions = spans(start, count)
        roads = Ragged(matched.roads.values[positions], offsets_of(count))
        table = matched.table.iloc[route].reset_index(drop=True)
        began_s = _last_known_s(matched, route, start)
        ends_early = first + count < matched.roads.lengths[route]
        ended_s = table["duration_s"].to_numpy().copy()
        ended_s[ends_early] = matched.entered_s[(start + count)[ends_early]]
        table = table.assign(
            departure=table["departure"] + pd.to_timedelta(began_s.round().astype(int), "s"),
            duration_s=ended_s - np.where(first > 0, matched.entered_s[start], 0),
            start_m=np.where(first > 0, 0.0, table["start_m"]),
            end_m=np.where(ends_early, network.length_m[roads.lasts], table["end_m"]),
            cut_start=table["cut_start"] & (first == 0),
            cut_end=table["cut_end"] & ~ends_early,
        )
        entered_s = matched.entered_s[positions] - np.repeat(began_s, count)
        if side != "train":
            return Routes(roads, entered_s, table)
        kept = _outside_loops(roads, network.roads)
        return Routes(roads.keep(kept), entered_s[kept], table)


def _last_known_s(matched: Routes, route: Ints, position: Ints) -> Floats:
    """When each route entered the road at `position`, or else the last timed road before it."""
    position, first = position.copy(), matched.roads.offsets[route]
    while (is_unknown := np.isnan(matched.entered_s[position]) & (position > first)).any():
        position[is_unknown] -= 1
    return np.nan_to_num(matched.entered_s[position])


def find_journeys(network: Network, matched: Routes, *, split_round_trips: bool) -> Journeys:
    """Leave out poor matches, and split each round trip at its farthest point."""
    roads = matched.roads
    turning = roads.lengths
    if split_round_trips:
        xy = network.junction_xy
        turning = _turning_points(roads, xy[network.tail], xy[network.head])
    route = np.repeat(np.arange(roads.rows), 2)
    first = np.column_stack([np.zeros_like(turning), turning]).ravel()
    count = np.column_stack([turning, roads.lengths - turning]).ravel()
    side = pd.Index(SIDES).get_indexer(matched.table["split"])[route]
    good = (count >= MIN_ROADS) & ~matched.table["poor"].to_numpy()[route]
    return Journeys(*(array[good].astype(np.int32) for array in (route, first, count, side)))


@kernel
def _turning_points(routes: Ragged, tail_xy: Floats, head_xy: Floats) -> Ints:
    """How many roads lead to each round trip's farthest point; for other routes, all of them."""
    counts = np.diff(routes.offsets)
    for route in range(len(counts)):
        roads = routes.values[routes.offsets[route] : routes.offsets[route + 1]]
        x, y = tail_xy[roads[0]]
        farthest, farthest_m, away_m = 0, 0.0, 0.0
        for position, road in enumerate(roads):
            away_m = np.hypot(head_xy[road, 0] - x, head_xy[road, 1] - y)
            if away_m > farthest_m:
                farthest, farthest_m = position, away_m
        if farthest_m > max(_ROUND_TRIP_RATIO * away_m, _ROUND_TRIP_M):
            counts[route] = farthest + 1
    return counts


@kernel
def _outside_loops(routes: Ragged, roads: int) -> Bools:
    """Mark the roads to keep. Where a route uses a road twice, the loop between is cut out."""
    kept = np.zeros(len(routes.values), np.bool_)
    last_use = np.zeros(roads, np.int64)
    for route in range(len(routes.offsets) - 1):
        position, stop = routes.offsets[route], routes.offsets[route + 1]
        for each in range(position, stop):
            last_use[routes.values[each]] = each
        while position < stop:
            kept[position] = True
            position = last_use[routes.values[position]] + 1
    return kept
