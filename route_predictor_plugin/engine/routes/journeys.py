"""From matched routes to journeys from A to B, which models learn from and are scored on."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints, Ragged, offsets_of, spans
from ..core.kernels import kernel
from ..roads.network import Network
from .routes import SIDES, Routes

MIN_ROADS = 3  #: With fewer, the two given end roads are the whole route.
_ROUND_TRIP = 2.0  #: A round trip gets this many times farther from its start than its end is,
_ROUND_TRIP_M = 300.0  #: and at least this far.


class Journeys(NamedTuple):
    """Each journey is `size` roads of a matched route, from its `first`."""

    route: Ints
    first: Ints
    size: Ints
    side: Ints  #: A place in `SIDES`.

    def routes(self, network: Network, matched: Routes, side: str | None = None) -> Routes:
        """The journeys of one side, where training ones lose their loops; or all, as driven."""
        chosen = self.side == SIDES.index(side) if side else slice(None)
        route, first, count, _ = (array[chosen] for array in self)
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
        for place, road in enumerate(roads):
            away_m = np.hypot(head_xy[road, 0] - x, head_xy[road, 1] - y)
            if away_m > farthest_m:
                farthest, farthest_m = place, away_m
        if farthest_m > max(_ROUND_TRIP * away_m, _ROUND_TRIP_M):
            counts[route] = farthest + 1
    return counts


@kernel
def _outside_loops(routes: Ragged, roads: int) -> Bools:
    """Mark what is left of each route when it skips from a road's first use to its last."""
    kept = np.zeros(len(routes.values), np.bool_)
    last_use = np.zeros(roads, np.int64)
    for route in range(len(routes.offsets) - 1):
        place, stop = routes.offsets[route], routes.offsets[route + 1]
        for each in range(place, stop):
            last_use[routes.values[each]] = each
        while place < stop:
            kept[place] = True
            place = last_use[routes.values[place]] + 1
    return kept
