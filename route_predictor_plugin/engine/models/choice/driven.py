"""Driven routes, cut into pieces whose sums over all routes can be taken together."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Ints, Ragged, grouped
from ...core.clock import hour_stamp
from ...core.kernels import map_chunks
from ...core.progress import Progress, silent
from ...roads.network import Network
from ...routes.routes import Routes
from .factors import SAFE_PIVOT, Factors, factorise
from .features import daypart
from .tiles import Tiles

_STAGE = "Weighing each trip against all routes"
_PIECE_M = 25_000.0  #: Far below the length at which a sum underflows.


@dataclass(frozen=True)
class Driven:
    tiles: Tiles
    origin: Ints
    destination: Ints
    turns: Ragged
    daypart: Ints
    route: Ints  #: The row of the `Routes` that each piece came from.

    @classmethod
    def of(cls, network: Network, tiles: Tiles, routes: Routes, dayparts: int) -> "Driven":
        turns = network.turns_along(routes.roads)
        pieces = np.ceil(routes.length_m(network) / _PIECE_M).clip(1, turns.lengths).astype(int)
        route = np.repeat(np.arange(len(routes)), pieces)
        share = (np.arange(len(route)) - (np.cumsum(pieces) - pieces)[route]) / pieces[route]
        starts = turns.offsets[route] + (share * turns.lengths[route]).round().astype(int)
        crossings = np.flatnonzero(tiles.is_crossing[turns.values])
        cuts = np.unique(np.concatenate([starts, crossings, crossings + 1, turns.offsets[-1:]]))
        inside = np.flatnonzero(~tiles.is_crossing[turns.values[cuts[:-1]]])
        route = np.searchsorted(turns.offsets, cuts[inside], "right") - 1
        turns = Ragged(turns.values, cuts).take(inside)
        ends = network.turns.source[turns.firsts], network.turns.target[turns.lasts]
        part = np.minimum(daypart(hour_stamp(routes.table["departure"])), dayparts)
        return cls(tiles, *ends, turns, part[route], route)

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Ints) -> "Driven":
        ends = self.origin[rows], self.destination[rows]
        return Driven(
            self.tiles, *ends, self.turns.take(rows), self.daypart[rows], self.route[rows]
        )

    def cost(self, costs: Floats) -> Floats:
        """Of each piece. `costs` has a row of turn costs for each daypart, or one for all."""
        row = self.daypart[self.turns.owners] if len(costs) > 1 else 0
        return self.turns.sums(costs[row, self.turns.values])

    def with_factors(
        self,
        costs: Floats,
        work: Callable[[Factors, Ints], None],
        progress: Progress = silent,
        least_pivot: float = SAFE_PIVOT,
    ) -> bool:
        """Call `work` on the pieces of each tile and row of costs; false if any sum diverges."""
        patterns = self.tiles.patterns
        keys = self.daypart % len(costs) * len(patterns) + self.tiles.of_road[self.origin]
        groups = grouped(keys, len(costs) * len(patterns))
        present = np.flatnonzero(groups.lengths).tolist()

        def one(place: int, _: int) -> bool:
            part, tile = divmod(present[place], len(patterns))
            if factors := factorise(patterns[tile], costs[part], least_pivot):
                work(factors, groups.row(present[place]))
            return factors is not None

        return all(map_chunks(one, len(present), 1, stage=_STAGE, progress=progress))

    def neg_log_likelihood(
        self, costs: Floats, progress: Progress = silent, least_pivot: float = SAFE_PIVOT
    ) -> Floats:
        """Each piece's negative log-likelihood; all infinite if the costs diverge."""
        total = self.cost(costs)

        def add_log_sums(factors: Factors, rows: Ints) -> None:
            total[rows] += factors.log_sums(self.origin[rows], self.destination[rows])

        if not self.with_factors(costs, add_log_sums, progress, least_pivot):
            return np.full(len(self), np.inf)
        return np.maximum(total, 0)
