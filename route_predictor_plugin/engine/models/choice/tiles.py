"""Cuts a large network into tiles, because a factorisation's cost grows faster than its size.

Given that it stays in a tile, a piece of a logit route is a logit route on that tile. So the
pieces' likelihood is exact, and loses only the choices that span two tiles.
"""

from itertools import product
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import map_chunks
from ...roads.network import Network
from .factors import SAFE_PIVOT, factorise
from .pattern import Pattern, analyse

MOST_ROADS = 60_000


class Tiles(NamedTuple):
    of_road: Ints
    is_crossing: Bools  #: For each turn.
    patterns: list[Pattern]

    @classmethod
    def of(cls, network: Network) -> "Tiles":
        """Halve the longer side until every tile is small enough."""
        xy = network.junction_xy[network.tail] + network.junction_xy[network.head]
        tiles = [np.arange(network.roads)]
        while len(tiles[0]) > MOST_ROADS:
            along = (roads[np.argsort(xy[roads, np.ptp(xy[roads], 0).argmax()])] for roads in tiles)
            tiles = [half for roads in along for half in np.array_split(roads, 2)]
        of_road = np.empty(network.roads, np.int32)
        for tile, roads in enumerate(tiles):
            of_road[roads] = tile
        patterns = map_chunks(lambda tile, _: analyse(network, tiles[tile]), len(tiles), 1)
        return cls(
            of_road, of_road[network.turns.source] != of_road[network.turns.target], patterns
        )

    def converge(self, costs: Floats) -> bool:
        """Whether the sums over routes do on every tile, for each row of turn costs."""
        trials = list(product(self.patterns, costs))
        return all(
            map_chunks(lambda trial, _: bool(factorise(*trials[trial], SAFE_PIVOT)), len(trials), 1)
        )
