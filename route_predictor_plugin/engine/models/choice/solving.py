"""Solves with the factors of I − M for a block of destinations, one in each vector lane.

A row of a triangular factor reaches only the row's ancestors in the elimination tree. So the sums
between some roads need only those roads' ancestors, and the use of the turns needs only the
branches that the trips really enter. Short trips on a large network touch few of its rows.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import kernel
from .pattern import Pattern, Rows

LANE_STEP = 32  #: Lanes come in multiples of this, so that the inner loops have no remainder.
FAST = {"fastmath": {"contract", "reassoc", "nsz"}}
_LEAST_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.
_LEAST_USE = 1e-9  #: As a share of the lightest pair. A branch is not entered for less.


class Pairs(NamedTuple):
    """Trips to sum over."""

    origin: Ints
    destination: Ints
    weight: Floats
    cost: Floats  #: Of the route that was driven. Matters only with a finite `patience`.


class Sums(NamedTuple):
    use: Floats  #: The expected use of each of the pattern's turns, by all the pairs.
    #: Of e^(−cost) over each pair's routes; −inf with no way, or one too long for floating point.
    log_sum: Floats
    weight: Floats  #: What each pair counted for.


class Triangle(NamedTuple):
    """D on the diagonal, and to the right of it U, or the transpose of L."""

    rows: Rows
    entries: Floats


@kernel(**FAST)
def sum_block(
    pattern: Pattern,
    triangles: tuple[Triangle, Triangle],
    pairs: Pairs,
    patience: float,
    is_whole: bool,
    room: Floats,
    sums: Sums,
) -> None:
    """Pairs with one destination must stand together. `use` still lacks each turn's e^(−cost).

    With `is_whole`, every row is solved, which is quicker where the trips enter most branches.
    """
    upper, lower = triangles
    origins, goals = pattern.place[pairs.origin], pattern.place[pairs.destination]
    lanes = np.zeros(len(goals), np.int64)
    lanes[1:] = np.cumsum(goals[1:] != goals[:-1])
    size, width = len(pattern.parent), (lanes[-1] // LANE_STEP + 1) * LANE_STEP
    onward = room[0, : size * width].reshape(size, width)
    visits = room[1, : size * width].reshape(size, width)
    is_needed = np.zeros(size, np.bool_)
    for row in goals:
        _mark(pattern.parent, row, is_needed)
    above_goals = np.flatnonzero(is_needed).astype(np.uint32)
    for row in origins:
        _mark(pattern.parent, row, is_needed)
    above_ends = needed = np.flatnonzero(is_needed).astype(np.uint32)
    if is_whole:
        is_needed[:], needed = True, np.arange(size, dtype=np.uint32)

    for row in needed:
        _clear(onward, row)
    for pair, lane in enumerate(lanes):
        onward[goals[pair], lane] = 1.0
    _solve(lower, upper, onward, above_goals, needed)
    for pair, lane in enumerate(lanes):
        total = onward[origins[pair], lane]
        sums.log_sum[pair], sums.weight[pair] = -np.inf, 0.0
        if total > _LEAST_SUM:
            # Dividing by the goal's own sum leaves out the walks that pass it and return.
            sums.log_sum[pair] = np.log(total / onward[goals[pair], lane])
            surprise = max(pairs.cost[pair] + sums.log_sum[pair], 0.0)
            sums.weight[pair] = pairs.weight[pair] / (1 + surprise / patience)

    counted: Ints = np.flatnonzero(sums.weight)
    if len(counted):
        for row in needed:
            _clear(visits, row)
        for pair in counted:
            origin, goal, lane = origins[pair], goals[pair], lanes[pair]
            visits[origin, lane] += sums.weight[pair] / onward[origin, lane]
            visits[goal, lane] -= sums.weight[pair] / onward[goal, lane]
        _solve(upper, lower, visits, above_ends, needed)
        if not is_whole:
            least = _LEAST_USE * sums.weight[counted].min()
            _follow(pattern, triangles, onward, visits, is_needed, least)
        _add_use(pattern, onward, visits, is_needed, sums.use)


@kernel(**FAST)
def _follow(
    pattern: Pattern,
    triangles: tuple[Triangle, Triangle],
    onward: Floats,
    visits: Floats,
    is_needed: Bools,
    least: float,
) -> None:
    """Go down the tree from the rows that are solved, into each branch that a used road joins."""
    parent, into, source = pattern.parent, pattern.into, pattern.source
    is_solved = is_needed.copy()
    # Over a range, the compiler would take all rows to overlap, and use no vector instructions.
    for row in np.arange(len(onward), dtype=np.uint32)[::-1]:
        if is_needed[row] and not is_solved[row]:
            _clear(onward, row)
            _clear(visits, row)
            _gather(triangles[0], onward, row)
            _gather(triangles[1], visits, row)
        if is_needed[row] and _product(visits, row, onward, row) > least:
            for turn in range(into[row], into[row + 1]):
                _mark(parent, source[turn], is_needed)


@kernel(**FAST)
def _add_use(
    pattern: Pattern, onward: Floats, visits: Floats, is_solved: Bools, use: Floats
) -> None:
    for row in range(len(onward)):
        if is_solved[row]:
            for turn in range(pattern.into[row], pattern.into[row + 1]):
                if is_solved[pattern.source[turn]]:
                    use[turn] += _product(visits, pattern.source[turn], onward, np.uint32(row))


@kernel(**FAST)
def _solve(first: Triangle, second: Triangle, x: Floats, live: Ints, wanted: Ints) -> None:
    """x ← second⁻¹ D⁻¹ first⁻ᵀ x on the `wanted` rows, where the first step fills the `live`."""
    (offsets, diagonal, columns), entries = first
    for row in live:
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            factor, other = entries[entry], columns[entry]
            for lane in range(x.shape[1]):
                x[other, lane] -= factor * x[row, lane]
    for row in wanted[::-1]:
        _gather(second, x, row)


@kernel(inline="always")
def _gather(triangle: Triangle, x: Floats, row: np.uint32) -> None:
    """Finish one row from its ancestors: four at a time, which spares loads and stores of it."""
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
def _product(x: Floats, row: np.uint32, y: Floats, other: np.uint32) -> float:
    total = 0.0
    for lane in range(x.shape[1]):
        total += x[row, lane] * y[other, lane]
    return total


@kernel(inline="always")
def _mark(parent: Ints, row: np.uint32, is_marked: Bools) -> None:
    """Mark a row and its ancestors."""
    while row < len(parent) and not is_marked[row]:
        is_marked[row], row = True, parent[row]


@kernel(inline="always")
def _clear(x: Floats, row: np.uint32) -> None:
    for lane in range(x.shape[1]):
        x[row, lane] = 0.0
