"""Cuts a large network into tiles, because a factorisation's time grows faster than its size.

A piece of a route that stays in one tile follows the logit model of that tile alone. So training
on pieces is exact, except that it learns nothing from choices that span two tiles.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Ints
from ...core.kernels import map_chunks
from ...roads.network import Network
from .pattern import Pattern, analyse

MAX_ROADS = 60_000  #: In one tile.


class Tiles(NamedTuple):
    of_road: Ints  #: The tile of each road.
    is_left_out: Bools  #: Whether each turn is in no pattern: it is banned, or leaves its tile.
    patterns: list[Pattern]  #: One for each tile.

    @classmethod
    def of(cls, network: Network) -> "Tiles":
        """Split every tile at the median of its longer side, until the tiles are small enough."""
        xy = (network.junction_xy[network.tail] + network.junction_xy[network.head]) / 2

        def halves(roads: Ints) -> list[Ints]:
            longer_axis = np.ptp(xy[roads], axis=0).argmax()
            return np.array_split(roads[np.argsort(xy[roads, longer_axis])], 2)

        tiles: list[Ints] = [np.arange(network.roads)]
        while len(tiles[0]) > MAX_ROADS:
            tiles = [half for roads in tiles for half in halves(roads)]
        of_road = np.empty(network.roads, np.int32)
        for tile, roads in enumerate(tiles):
            of_road[roads] = tile
        patterns = map_chunks(lambda tile, _: analyse(network, tiles[tile]), len(tiles), 1)
        is_crossing = of_road[network.turns.source] != of_road[network.turns.target]
        return cls(of_road, is_crossing | network.is_banned, patterns)
