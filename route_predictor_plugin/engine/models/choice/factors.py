"""Sums over all routes for many destinations at once, from one factorisation of I − M.

M holds e^(−cost) for each turn. Column d of (I − M)⁻¹ sums e^(−cost) over all walks to road d.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.kernels import kernel, map_chunks, threads
from ...core.progress import Progress, silent
from .pattern import Pattern, Rows
from .solving import FAST, LANE_STEP, Pairs, Sums, Triangle, sum_block

_LANES_PER_ENTRY = 6  #: Of a mean row. More lanes share its indices, but overflow the cache.
_MOST_CELLS = 17_000_000  #: Roads times lanes: a large network gets fewer, to bound the memory.
#: Training steps back from a pivot below this: loops then carry most of the sum's weight.
SAFE_PIVOT = 0.05
FEW_ROWS = 60_000  #: On so small a network, one block of trips uses most of the roads.
_MOST_BLOCKS = 256  #: Between two reports of progress.
_LEAST_WORK = 1_000_000  #: Entries times blocks that are worth a thread of their own.


class DivergenceError(InputError):
    """The sum over all routes is infinite. Only a model that was stored without the check in
    `convergence` can raise this."""

    def __init__(self) -> None:
        super().__init__(
            "The route-choice model makes circling a loop so cheap that these routes have no"
            " probabilities; train route choice again, which corrects its costs."
        )


class Factors(NamedTuple):
    """I − M = L·D·U, where L and U have ones on the diagonal."""

    pattern: Pattern
    triangles: tuple[Triangle, Triangle]  #: Of U, and of L's transpose.
    turns: Floats  #: e^(−cost).

    def log_sums(self, origin: Ints, destination: Ints, progress: Progress = silent) -> Floats:
        """`Sums.log_sum` alone, at a fraction of the work."""
        nothing = np.zeros(len(origin))
        return self.sums(Pairs(origin, destination, nothing, nothing), progress).log_sum

    def sums(self, pairs: Pairs, progress: Progress = silent, *, patience: float = np.inf) -> Sums:
        """A pair's weight is divided by 1 + (its negative log-likelihood) / `patience`."""
        pattern, count, size = self.pattern, len(pairs.origin), len(self.pattern.parent)
        cells = min(_LANES_PER_ENTRY * len(pattern.rows.columns), _MOST_CELLS)
        lanes = max(cells // size // LANE_STEP, 1) * LANE_STEP
        # Destinations that are close in the tree share most of their ancestors.
        order = np.argsort(pattern.place[pairs.destination], kind="stable")
        starts = np.flatnonzero(np.diff(pairs.destination[order], prepend=-1))[::lanes]
        blocks = np.split(order, starts)[1:]
        log_sum, weight = np.empty((2, count))
        is_loading = bool(pairs.weight.any())
        is_whole = is_loading and size <= FEW_ROWS

        def work(first: int, last: int) -> Floats:
            use, room = np.zeros(len(self.turns)), _aligned(2 * size * lanes).reshape(2, -1)
            for rows in blocks[first:last]:
                block = Pairs(*(each[rows] for each in pairs))
                own = Sums(use, np.empty(len(rows)), np.empty(len(rows)))
                sum_block(pattern, self.triangles, block, patience, is_whole, room, own)
                log_sum[rows], weight[rows] = own.log_sum, own.weight
            return use

        each = max(-(-len(blocks) // threads()), _LEAST_WORK // len(pattern.rows.columns), 1)
        stage = "Loading the roads" if is_loading else "Summing over all routes"
        uses = map_chunks(
            work, len(blocks), min(each, _MOST_BLOCKS), stage=stage, progress=progress
        )
        return Sums(self.turns * sum(uses), log_sum, weight)


def factorise(pattern: Pattern, costs: Floats, least_pivot: float = 0.0) -> Factors | None:
    """None if the costs are so low that the sum diverges."""
    turns, rows = np.exp(-costs[pattern.turns].astype(float)), pattern.rows
    entries = np.zeros(len(rows.columns))
    entries[rows.diagonal] = 1.0
    entries[pattern.entry] -= turns
    if not _eliminate(rows, entries, least_pivot):
        return None
    lower = Triangle(pattern.flipped, entries.take(pattern.flip))
    return Factors(pattern, (Triangle(rows, entries), lower), turns)


def _aligned(cells: int) -> Floats:
    """Room that starts on a cache line, so that no vector of lanes straddles two."""
    room = np.empty(cells + 8)
    return room[-room.ctypes.data % 64 // 8 :][:cells]


@kernel(**FAST)
def _eliminate(rows: Rows, entries: Floats, least_pivot: float) -> bool:
    """Gaussian elimination in place, row by row, with no pivoting."""
    offsets, diagonal, columns = rows
    work = np.zeros(len(diagonal))
    for row in range(len(diagonal)):
        for entry in range(offsets[row], offsets[row + 1]):
            work[columns[entry]] = entries[entry]
        for entry in range(offsets[row], diagonal[row]):
            above = columns[entry]
            factor = work[above]
            entries[entry] = factor / entries[diagonal[above]]
            for other in range(np.uint32(diagonal[above] + 1), offsets[above + 1]):
                work[columns[other]] -= factor * entries[other]
        pivot = entries[diagonal[row]] = work[row]
        if not pivot > least_pivot:
            return False
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            entries[entry] = work[columns[entry]] / pivot
    return True
