"""Triangular solves with the factors of I − M, for a block of destinations at once.

The right-hand sides are rows × lanes, with one SIMD lane for each destination. There are two
solves. The first gives `onward`: the sum of e^(−cost) over the walks from each road to the
destination. The second, transposed, gives `visits`: the like sum from the origins to each road,
scaled for each pair. A turn a → b is then expected visits[a] · e^(−cost) · onward[b] times.

A row of a triangular factor has entries only at the row's ancestors in the elimination tree. So a
log-sum needs only the ancestors of its two ends.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats, Ints
from ...core.kernels import kernel
from .lanes import FAST_MATH, LANES, add_product, load, repeated, store, sum_of
from .pattern import Pattern, Rows

MIN_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.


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
    buffers: Floats,
    sums: Sums,
) -> None:
    """Fill `sums.log_sum` and `sums.weight`, and add to `sums.use`, which the caller must then
    multiply by each turn's e^(−cost). Pairs with the same destination must be adjacent, and there
    are at most `LANES` destinations. `buffers` is 2 × rows × `LANES`."""
    origins, goals = pattern.row_of_road[pairs.origin], pattern.row_of_road[pairs.destination]
    lanes = np.zeros(len(goals), np.int64)
    lanes[1:] = np.cumsum(goals[1:] != goals[:-1])
    size, onward, visits = len(pattern.parent), buffers[0], buffers[1]
    goal_ancestors = ancestors(pattern.parent, goals)
    end_ancestors = needed = ancestors(pattern.parent, np.concatenate((goals, origins)))
    if pairs.weight.any():
        needed = np.arange(size, dtype=np.uint32)

    for row in needed:
        clear(onward, row)
    for pair, lane in enumerate(lanes):
        onward[goals[pair], lane] = 1.0
    solve(lower, upper, onward, goal_ancestors, needed)
    for pair, lane in enumerate(lanes):
        total = onward[origins[pair], lane]
        sums.log_sum[pair], sums.weight[pair] = -np.inf, 0.0
        if total > MIN_SUM:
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
        for row in range(size):
            for turn in range(pattern.turn_offsets[row], pattern.turn_offsets[row + 1]):
                sums.use[turn] += dot(visits, pattern.turn_source[turn], onward, row)


@kernel(**FAST_MATH)
def solve(first: Triangle, second: Triangle, x: Floats, nonzero: Ints, wanted: Ints) -> None:
    """x ← second⁻¹ D⁻¹ first⁻ᵀ x, on the `wanted` rows only. `nonzero` lists the rows in which x
    starts non-zero, and their ancestors: forward substitution can fill no others. The width of x
    is a multiple of `LANES`."""
    offsets, diagonal, _ = first.rows
    for row in nonzero:
        _subtract_from_rows(first, diagonal[row] + 1, offsets[row + 1], x, row)
    offsets, diagonal, _ = second.rows
    for row in wanted[::-1]:
        pivot = second.entries[diagonal[row]]
        back_substitute(second, diagonal[row] + 1, offsets[row + 1], x, row, 1 / pivot)


@kernel(inline="always")
def _subtract_from_rows(triangle: Triangle, start: int, stop: int, x: Floats, row: int) -> None:
    """x[column] −= entry · x[row], for the triangle's entries from `start` up to `stop`."""
    for lane in range(0, x.shape[1], LANES):
        vector = load(x, row, lane)
        for entry in range(np.uint32(start), np.uint32(stop)):
            factor, other = repeated(-triangle.entries[entry]), triangle.rows.columns[entry]
            store(x, other, lane, add_product(load(x, other, lane), factor, vector))


@kernel(inline="always")
def back_substitute(
    triangle: Triangle, start: int, stop: int, x: Floats, row: int, scale: float
) -> None:
    """x[row] ← scale · x[row] − Σ entry · x[column], over the entries from `start` up to `stop`."""
    for lane in range(0, x.shape[1], LANES):
        total = add_product(repeated(0.0), repeated(scale), load(x, row, lane))
        for entry in range(np.uint32(start), np.uint32(stop)):
            factor, other = repeated(-triangle.entries[entry]), triangle.rows.columns[entry]
            total = add_product(total, factor, load(x, other, lane))
        store(x, row, lane, total)


@kernel(inline="always")
def dot(x: Floats, row: int, y: Floats, other: int) -> float:
    total = repeated(0.0)
    for lane in range(0, x.shape[1], LANES):
        total = add_product(total, load(x, row, lane), load(y, other, lane))
    return sum_of(total)


@kernel
def ancestors(parent: Ints, rows: Ints) -> Ints:
    """These rows and their ancestors, in order."""
    is_marked = np.zeros(len(parent), np.bool_)
    for first in rows:
        row = first
        while row < len(parent) and not is_marked[row]:
            is_marked[row], row = True, parent[row]
    return np.flatnonzero(is_marked).astype(np.uint32)


@kernel(inline="always")
def clear(x: Floats, row: np.uint32) -> None:
    for lane in range(0, x.shape[1], LANES):
        store(x, row, lane, repeated(0.0))
