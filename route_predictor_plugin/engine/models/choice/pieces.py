"""Driven routes, cut into pieces that lie in one tile, take no banned turn and never underflow."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...core.arrays import Floats, Ints, Ragged, grouped, spans
from ...core.clock import hour_stamp
from ...core.kernels import map_chunks
from ...core.progress import Progress, silent
from ...roads.network import Network
from ...routes.routes import Routes
from .factors import SAFE_PIVOT, Factors, factorise
from .features import daypart
from .tiles import Tiles

_STAGE = "Computing each trip's likelihood"
_PIECE_M = 25_000.0  #: Sums over routes underflow at about 90 km.


@dataclass(frozen=True)
class Pieces:
    tiles: Tiles
    origin: Ints  #: Each piece's first road.
    destination: Ints  #: Each piece's last road.
    turns: Ragged
    daypart: Ints  #: The row of road costs that applies to each piece.
    route: Ints  #: The row of the `Routes` that each piece came from.

    @classmethod
    def of(cls, network: Network, tiles: Tiles, routes: Routes, dayparts: int) -> "Pieces":
        """`dayparts` is the number that have their own costs: 0 for a model without times."""
        turns = network.turns_along(routes.roads)
        # Cut each long route into parts with equal numbers of turns.
        parts = np.ceil(routes.length_m(network) / _PIECE_M).clip(1, turns.lengths).astype(int)
        owner = np.repeat(np.arange(len(routes)), parts)
        share = spans(np.zeros_like(parts), parts) / parts[owner]
        starts = turns.offsets[owner] + (share * turns.lengths[owner]).round().astype(int)
        # Cut on both sides of each turn that is banned or leaves its tile, and drop that turn.
        dropped = np.flatnonzero(tiles.is_left_out[turns.values])
        cuts = np.unique(np.concatenate([starts, dropped, dropped + 1, turns.offsets[-1:]]))
        kept = np.flatnonzero(~tiles.is_left_out[turns.values[cuts[:-1]]])
        route = np.searchsorted(turns.offsets, cuts[kept], "right") - 1
        turns = Ragged(turns.values, cuts).take(kept)
        ends = network.turns.source[turns.firsts], network.turns.target[turns.lasts]
        cost_row = np.minimum(daypart(hour_stamp(routes.table["departure"])), dayparts)
        return cls(tiles, *ends, turns, cost_row[route], route)

    def __len__(self) -> int:
        return len(self.origin)

    def take(self, rows: Ints) -> "Pieces":
        ends = self.origin[rows], self.destination[rows]
        return Pieces(
            self.tiles, *ends, self.turns.take(rows), self.daypart[rows], self.route[rows]
        )

    def cost(self, costs: Floats) -> Floats:
        """Each piece's cost. `costs` has a row of turn costs for each daypart, or one for all."""
        row = self.daypart[self.turns.owners] if len(costs) > 1 else 0
        return self.turns.sums(costs[row, self.turns.values])

    def for_each_group(
        self,
        costs: Floats,
        work: Callable[[Factors, Ints], None],
        progress: Progress = silent,
        min_pivot: float = SAFE_PIVOT,
    ) -> bool:
        """Group the pieces by tile and row of costs, and call `work` with each group's factors
        and its pieces' numbers, on all cores. Returns False if any group's sums diverge."""
        patterns = self.tiles.patterns
        keys = self.daypart % len(costs) * len(patterns) + self.tiles.of_road[self.origin]
        groups = grouped(keys, len(costs) * len(patterns))
        present = np.flatnonzero(groups.lengths).tolist()

        def solve_group(place: int, _: int) -> bool:
            row, tile = divmod(present[place], len(patterns))
            if factors := factorise(patterns[tile], costs[row], min_pivot):
                work(factors, groups.row(present[place]))
            return factors is not None

        return all(map_chunks(solve_group, len(present), 1, stage=_STAGE, progress=progress))

    def neg_log_likelihood_by_piece(
        self, costs: Floats, progress: Progress = silent, min_pivot: float = SAFE_PIVOT
    ) -> Floats:
        """Each piece's cost plus its log-sum; all infinite if the sums diverge."""
        total = self.cost(costs)

        def add_log_sums(factors: Factors, rows: Ints) -> None:
            total[rows] += factors.log_sums(self.origin[rows], self.destination[rows])

        if not self.for_each_group(costs, add_log_sums, progress, min_pivot):
            return np.full(len(self), np.inf)
        return np.maximum(total, 0)
