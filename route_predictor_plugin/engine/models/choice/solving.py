"""Triangular solves with the factors of I − M, for a block of destinations at once.

The right-hand sides are rows × lanes, with one SIMD lane for each destination. There are two
solves. The first gives `onward`: the sum of e^(−cost) over the walks from each road to the
destination. The second, transposed, gives `visits`: the like sum from the origins to each road,
scaled for each pair. A turn a → b is then expected visits[a] · e^(−cost) · onward[b] times.

A row of a triangular factor has entries only at the row's ancestors in the elimination tree. So a
log-sum needs only the ancestors of its two ends, and expected use needs only the subtrees that
trips enter. On a large network, this makes a destination of short trips about 30 times cheaper.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import kernel
from .pattern import Pattern, Rows

LANE_MULTIPLE = 32  #: Blocks are a multiple of this wide, so that vector loops have no remainder.
FAST_MATH = {"fastmath": {"contract", "reassoc", "nsz"}}  #: Allows SIMD, but keeps inf and NaN.
_MIN_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.
#: A subtree is solved only if it borders a road used by this share of the smallest pair's weight.
_MIN_USE = 1e-9


class Pairs(NamedTuple):
    """Origin–destination pairs of roads."""

    origin: Ints
    destination: Ints
    weight: Floats  #: The number of trips.
    driven_cost: Floats  #: Of the route that was driven. Only the robust loss needs it.

    def take(self, rows: Ints) -> "Pairs":
        ends = self.origin[rows], self.destination[rows]
        return Pairs(*ends, self.weight[rows], self.driven_cost[rows])


class Sums(NamedTuple):
    use: Floats  #: The expected use of each of the pattern's turns, by all the pairs.
    #: Each pair's log of the sum of e^(−cost) over its routes; −inf with no route, or on underflow.
    log_sum: Floats
    weight: Floats  #: The weight with which each pair counts in `use`; 0 if its log-sum is −inf.


class Triangle(NamedTuple):
    """D on the diagonal, and to the right of it U, or the transpose of L."""

    rows: Rows
    entries: Floats


@kernel(**FAST_MATH)
def solve_block(
    pattern: Pattern,
    upper: Triangle,
    lower: Triangle,
    pairs: Pairs,
    loss_scale: float,
    all_rows: bool,
    buffers: Floats,
    sums: Sums,
) -> None:
    """Fill `sums.log_sum` and `sums.weight`, and add to `sums.use`, which the caller must then
    multiply by each turn's e^(−cost). Pairs with the same destination must be adjacent."""
    origins, goals = pattern.row_of_road[pairs.origin], pattern.row_of_road[pairs.destination]
    lanes = np.zeros(len(goals), np.int64)
    lanes[1:] = np.cumsum(goals[1:] != goals[:-1])
    size, width = len(pattern.parent), (lanes[-1] // LANE_MULTIPLE + 1) * LANE_MULTIPLE
    onward = buffers[0, : size * width].reshape(size, width)
    visits = buffers[1, : size * width].reshape(size, width)
    is_needed = np.zeros(size, np.bool_)
    for row in goals:
        mark_ancestors(pattern.parent, row, is_needed)
    goal_ancestors = np.flatnonzero(is_needed).astype(np.uint32)
    for row in origins:
        mark_ancestors(pattern.parent, row, is_needed)
    end_ancestors = needed = np.flatnonzero(is_needed).astype(np.uint32)
    if all_rows:
        is_needed[:], needed = True, np.arange(size, dtype=np.uint32)

    for row in needed:
        clear(onward, row)
    for pair, lane in enumerate(lanes):
        onward[goals[pair], lane] = 1.0
    solve(lower, upper, onward, goal_ancestors, needed)
    for pair, lane in enumerate(lanes):
        total = onward[origins[pair], lane]
        sums.log_sum[pair], sums.weight[pair] = -np.inf, 0.0
        if total > _MIN_SUM:
            # Dividing by the destination's own sum leaves out the walks that pass it and return.
            sums.log_sum[pair] = np.log(total / onward[goals[pair], lane])
            neg_log_likelihood = max(pairs.driven_cost[pair] + sums.log_sum[pair], 0.0)
            sums.weight[pair] = pairs.weight[pair] / (1 + neg_log_likelihood / loss_scale)

    counted: Ints = np.flatnonzero(sums.weight)
    if len(counted):
        for row in needed:
            clear(visits, row)
        for pair in counted:
            origin, goal, lane = origins[pair], goals[pair], lanes[pair]
            visits[origin, lane] += sums.weight[pair] / onward[origin, lane]
            visits[goal, lane] -= sums.weight[pair] / onward[goal, lane]
        solve(upper, lower, visits, end_ancestors, needed)
        if not all_rows:
            min_use = float(_MIN_USE * sums.weight[counted].min())
            _solve_used_subtrees(pattern, upper, lower, onward, visits, goals, is_needed, min_use)
        _add_use(pattern, onward, visits, is_needed, sums.use)


@kernel(**FAST_MATH)
def _solve_used_subtrees(
    pattern: Pattern,
    upper: Triangle,
    lower: Triangle,
    onward: Floats,
    visits: Floats,
    goals: Ints,
    is_needed: Bools,
    min_use: float,
) -> None:
    """Extend both solves from the root downwards. Wherever a row's expected use is above
    `min_use`, the rows that have a turn into it are needed too. So are those with a turn into a
    goal, whose own use comes out as zero because the walks end there."""
    is_solved = is_needed.copy()
    for goal in goals:
        _mark_sources(pattern, goal, is_needed)
    # An array, not a range: over a range, LLVM assumes that rows overlap, and does not vectorise.
    for row in np.arange(len(onward), dtype=np.uint32)[::-1]:
        if is_needed[row] and not is_solved[row]:
            clear(onward, row)
            clear(visits, row)
            _back_substitute(upper, onward, row)
            _back_substitute(lower, visits, row)
        if is_needed[row] and _dot(visits, row, onward, row) > min_use:
            _mark_sources(pattern, row, is_needed)


@kernel(inline="always")
def _mark_sources(pattern: Pattern, row: np.uint32, is_marked: Bools) -> None:
    """Mark the rows that have a turn into this one, and their ancestors."""
    for turn in range(pattern.turn_offsets[row], pattern.turn_offsets[row + 1]):
        mark_ancestors(pattern.parent, pattern.turn_source[turn], is_marked)


@kernel(**FAST_MATH)
def _add_use(
    pattern: Pattern, onward: Floats, visits: Floats, is_solved: Bools, use: Floats
) -> None:
    for row in range(len(onward)):
        if is_solved[row]:
            for turn in range(pattern.turn_offsets[row], pattern.turn_offsets[row + 1]):
                source = pattern.turn_source[turn]
                if is_solved[source]:
                    use[turn] += _dot(visits, source, onward, np.uint32(row))


@kernel(**FAST_MATH)
def solve(first: Triangle, second: Triangle, x: Floats, nonzero: Ints, wanted: Ints) -> None:
    """x ← second⁻¹ D⁻¹ first⁻ᵀ x, on the `wanted` rows only. `nonzero` lists the rows in which x
    starts non-zero, and their ancestors: forward substitution can fill no others."""
    (offsets, diagonal, columns), entries = first
    for row in nonzero:
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            factor, other = entries[entry], columns[entry]
            for lane in range(x.shape[1]):
                x[other, lane] -= factor * x[row, lane]
    for row in wanted[::-1]:
        _back_substitute(second, x, row)


@kernel(inline="always")
def _back_substitute(triangle: Triangle, x: Floats, row: np.uint32) -> None:
    """Solve one row from its ancestors. Unrolling by four saves loads and stores of the row."""
    (offsets, diagonal, columns), entries = triangle
    start, stop, factor = diagonal[row] + 1, offsets[row + 1], 1 / entries[diagonal[row]]
    for lane in range(x.shape[1]):
        x[row, lane] = factor * x[row, lane]
    for entry in range(start, stop - 3, 4):
        a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
        p, q, r, s = entries[entry], entries[entry + 1], entries[entry + 2], entries[entry + 3]
        for lane in range(x.shape[1]):
            x[row, lane] -= p * x[a, lane] + q * x[b, lane] + r * x[c, lane] + s * x[d, lane]
    for entry in range(stop - (stop - start) % 4, stop):
        factor, other = entries[entry], columns[entry]
        for lane in range(x.shape[1]):
            x[row, lane] -= factor * x[other, lane]


@kernel(inline="always")
def _dot(x: Floats, row: np.uint32, y: Floats, other: np.uint32) -> float:
    total = 0.0
    for lane in range(x.shape[1]):
        total += x[row, lane] * y[other, lane]
    return total


@kernel(inline="always")
def mark_ancestors(parent: Ints, row: np.uint32, is_marked: Bools) -> None:
    """Mark a row and its ancestors."""
    while row < len(parent) and not is_marked[row]:
        is_marked[row], row = True, parent[row]


@kernel(inline="always")
def clear(x: Floats, row: np.uint32) -> None:
    for lane in range(x.shape[1]):
        x[row, lane] = 0.0
