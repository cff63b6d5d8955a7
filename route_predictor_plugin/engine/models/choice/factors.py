"""A sparse LU factorisation of I − M, and from it the sums over all routes for many trips.

Entry (o, d) of (I − M)⁻¹ is the sum of e^(−cost) over all walks from road o to road d.

This solver is written by hand because training is almost all solving. It reuses one symbolic
factorisation, solves for a block of destinations in SIMD lanes, and skips the rows that no trip
needs. That makes it many times as fast as scipy's `splu`.
"""

import math
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.errors import InputError
from ...core.kernels import kernel, map_chunks, threads
from ...roads.network import Network
from .lanes import FAST_MATH, LANES, aligned
from .pattern import Pattern, Rows
from .solving import Pairs, Sums, Triangle, solve, solve_block

#: Training steps back from a pivot below this: loops then carry most of the sum's weight.
SAFE_PIVOT = 0.05
_MIN_WORK_PER_CHUNK = 1_000_000  #: In entries × blocks. Less is not worth a thread.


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
    upper: Triangle
    lower: Triangle  #: Transposed.
    turn_weights: Floats  #: e^(−cost) for each of the pattern's turns.

    def log_sums(self, origin: Ints, destination: Ints) -> Floats:
        """`Sums.log_sum` alone. With weights of zero, the solve for expected use is skipped."""
        zeros = np.zeros(len(origin))
        return self.sums(Pairs(origin, destination, zeros, zeros)).log_sum

    def sums(self, pairs: Pairs, *, loss_scale: float = np.inf) -> Sums:
        """With a finite `loss_scale`, each pair's weight is divided by
        1 + negative log-likelihood / `loss_scale`, as the robust loss of training needs."""
        pattern = self.pattern
        size, entries = len(pattern.parent), len(pattern.rows.columns)
        # Sorted by row, the destinations of a block share most of their ancestors in the tree.
        order = np.argsort(pattern.row_of_road[pairs.destination], kind="stable")
        first_of_destination = np.flatnonzero(np.diff(pairs.destination[order], prepend=-1))
        blocks = np.split(order, first_of_destination[::LANES])[1:]
        log_sum, weight = np.empty((2, len(order)))

        def solve_blocks(first: int, last: int) -> Floats:
            use = np.zeros(len(self.turn_weights))
            buffers = aligned(2 * size * LANES).reshape(2, size, LANES)
            for rows in blocks[first:last]:
                result = Sums(use, np.empty(len(rows)), np.empty(len(rows)))
                block = pairs.take(rows)
                solve_block(pattern, self.upper, self.lower, block, loss_scale, buffers, result)
                log_sum[rows], weight[rows] = result.log_sum, result.weight
            return use

        per_chunk = max(math.ceil(len(blocks) / threads()), _MIN_WORK_PER_CHUNK // entries, 1)
        uses = map_chunks(solve_blocks, len(blocks), per_chunk)
        return Sums(self.turn_weights * sum(uses), log_sum, weight)

    def walks(self, roads: Ints) -> tuple[Floats, Floats]:
        """These roads' columns of (I − M)⁻¹, and their rows: the sums over the walks from every
        road to them, and from them to every road. Both are the pattern's rows × `roads`, and
        then columns of zeros up to a multiple of `LANES`."""
        every_row = np.arange(len(self.pattern.parent), dtype=np.uint32)
        width = math.ceil(len(roads) / LANES) * LANES
        to_roads, from_roads = np.zeros((2, len(every_row), width))
        ones = self.pattern.row_of_road[roads], np.arange(len(roads))
        to_roads[ones] = from_roads[ones] = 1.0
        solve(self.lower, self.upper, to_roads, every_row, every_row)
        solve(self.upper, self.lower, from_roads, every_row, every_row)
        return to_roads, from_roads


def factorise(pattern: Pattern, costs: Floats, min_pivot: float = 0.0) -> Factors | None:
    """None if a pivot is not above `min_pivot`. At 0 or less, the sums diverge."""
    turn_weights, rows = np.exp(-costs[pattern.turns].astype(float)), pattern.rows
    entries = np.zeros(len(rows.columns))
    entries[rows.diagonal] = 1.0
    entries[pattern.turn_entry] -= turn_weights
    if not _eliminate(rows, entries, min_pivot):
        return None
    lower = Triangle(pattern.lower_transposed, entries.take(pattern.lower_entries))
    return Factors(pattern, Triangle(rows, entries), lower, turn_weights)


def factorise_open(network: Network, pattern: Pattern, costs: Floats, closed: Bools) -> Factors:
    """For a trained model, whose sums must converge, and with no turn into a closed road."""
    factors = factorise(pattern, np.where(closed[network.turns.target], np.inf, costs))
    if factors is None:
        raise DivergenceError
    return factors


@kernel(**FAST_MATH)
def _eliminate(rows: Rows, entries: Floats, min_pivot: float) -> bool:
    """Gaussian elimination in place, row by row, with no pivoting. False at a small pivot."""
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
        if not pivot > min_pivot:
            return False
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            entries[entry] = work[columns[entry]] / pivot
    return True
