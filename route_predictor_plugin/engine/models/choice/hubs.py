"""Sums over all routes for trips to very many destinations, from the factors of I − M.

With I − M = L·D·U, the sum from road o to road d is Z[o, d] = Σ U⁻¹[o, h] · L⁻¹[h, d] / D[h]. The
terms are zero except at the hubs h, the common ancestors of o and d in the elimination tree. So
this solves for a block of hubs at a time, one in each SIMD lane, where `solving` solves for a block
of destinations. The work then grows with the depth of the tree, and not with the destinations.
For a few hundred pairs, `solving` is several times as fast.

A turn's expected use is the derivative of Σ trips · log Z by the log of the turn's weight. It is
found exactly, by reverse-mode differentiation of the solves and then of the factorisation.
"""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import kernel, map_chunks, threads
from ...core.progress import Progress, silent
from .factors import Factors
from .lanes import FAST_MATH, LANES, add_product, aligned, load, repeated, store, sum_of
from .pattern import Rows
from .solving import MIN_SUM, Triangle, back_substitute, clear, dot

_MAX_CELLS = 250_000_000  #: In all threads' buffers together. It limits the threads, down to two.
_MIN_ROWS_PER_THREAD = 2_000
_ROWS_PER_ROUND = 50_000  #: Progress is reported after each round.


class _Pairs(NamedTuple):
    """Entries of Z, by the rows of the pattern, sorted by the later of their two rows."""

    origin: Ints
    destination: Ints
    later: Ints

    def take(self, rows: Ints) -> "_Pairs":
        return _Pairs(self.origin[rows], self.destination[rows], self.later[rows])


class _Tree(NamedTuple):
    parent: Ints
    upper: Triangle
    lower: Triangle


class _Block(NamedTuple):
    """The solution for one block of hubs. Rows that no pair needs hold old values."""

    pairs: Ints  #: Those that can have a hub in the block.
    origin_rows: Ints  #: Their origins and the origins' ancestors, up to the block's last hub.
    destination_rows: Ints
    to_hub: Floats  #: U⁻¹[row, hub]
    from_hub: Floats  #: L⁻¹[hub, row] / D[hub]


class HubSums:
    """Pairs of roads under one factorisation."""

    def __init__(
        self, factors: Factors, origin: Ints, destination: Ints, progress: Progress = silent
    ) -> None:
        self._factors, self._progress = factors, progress
        self._tree = _Tree(factors.pattern.parent, factors.upper, factors.lower)
        # Dividing by the destination's own sum leaves out the walks that pass it and return. So
        # each distinct destination is paired with itself, after the pairs that were asked for.
        goals, self._goal = np.unique(destination, return_inverse=True)
        first, last = (
            factors.pattern.row_of_road[np.append(roads, goals)] for roads in (origin, destination)
        )
        later = np.maximum(first, last)
        self._order = np.argsort(later, kind="stable")
        self._pairs = _Pairs(first, last, later).take(self._order)

        self._sums = np.empty(len(later))
        self._sums[self._order] = self._over_blocks(
            partial(_add_up, self._tree, self._pairs), len(later), 2, "Summing over all routes"
        )
        total, own = np.split(self._sums, [len(origin)])
        is_solved = total > MIN_SUM
        #: Each pair's log of the sum of e^(−cost) over its routes. It is −inf with no route, or
        #: on underflow.
        self.log_sum = np.full(len(origin), -np.inf)
        self.log_sum[is_solved] = np.log((total / own[self._goal])[is_solved])

    def turn_use(self, trips: Floats) -> Floats:
        """The expected use of each of the pattern's turns. Unsolved pairs must have no trips."""
        pattern = self._factors.pattern
        weight = np.append(trips, -np.bincount(self._goal, trips))[self._order]
        rows = np.flatnonzero(weight)
        if not len(rows):
            return np.zeros(len(pattern.turns))
        slope = weight[rows] / self._sums[self._order[rows]]
        differentiate = partial(_differentiate, self._tree, self._pairs.take(rows), slope)
        entries = len(self._tree.upper.entries), len(self._tree.lower.entries)
        by_both = self._over_blocks(differentiate, sum(entries), 4, "Loading the roads")
        gradient, by_lower = np.split(by_both, entries[:1])
        gradient[pattern.lower_entries] += by_lower
        _differentiate_elimination(pattern.rows, self._factors.upper.entries, gradient)
        return -gradient[pattern.turn_entry] * self._factors.turn_weights

    def _over_blocks(
        self, work: Callable[[Ints, Floats, Floats], None], length: int, buffers: int, stage: str
    ) -> Floats:
        """The total of this length, to which `work(first hubs, buffers, total)` adds for all
        blocks. The blocks near the root take longest, so they are dealt out in turn: to each
        thread, in each of some rounds."""
        size = len(self._tree.parent)
        workers = min(threads(), max(_MAX_CELLS // (buffers * size * LANES + length), 2))
        workers = min(workers, math.ceil(size / _MIN_ROWS_PER_THREAD))
        rounds = math.ceil(size / _ROWS_PER_ROUND)
        memory = aligned(workers * buffers * size * LANES).reshape(workers, buffers, size, LANES)
        totals = np.zeros((workers, length))

        def work_share(share: int, _: int, done: int) -> None:
            first_hubs = np.arange((done * workers + share) * LANES, size, rounds * workers * LANES)
            work(first_hubs, memory[share], totals[share])

        for done in range(rounds):
            self._progress(stage, done / rounds)
            map_chunks(partial(work_share, done=done), workers, 1)
        return totals.sum(axis=0)


@kernel(**FAST_MATH)
def _add_up(tree: _Tree, pairs: _Pairs, first_hubs: Ints, buffers: Floats, sums: Floats) -> None:
    """Add each pair's part of Z from the blocks that start at these hubs."""
    first_descendant = _first_descendants(tree.parent)
    for first_hub in first_hubs:
        block = _solve_block(tree, first_descendant, pairs, first_hub, buffers)
        for pair in block.pairs:
            origin, destination = pairs.origin[pair], pairs.destination[pair]
            sums[pair] += dot(block.to_hub, origin, block.from_hub, destination)


@kernel(**FAST_MATH)
def _differentiate(
    tree: _Tree, pairs: _Pairs, slope: Floats, first_hubs: Ints, buffers: Floats, gradient: Floats
) -> None:
    """Add the gradient of Σ slope · Z by the entries of `tree.upper` and then of `tree.lower`, from
    the blocks that start at these hubs. The gradient by D is with the second."""
    first_descendant = _first_descendants(tree.parent)
    by_upper, by_lower = gradient[: len(tree.upper.entries)], gradient[len(tree.upper.entries) :]
    by_to_hub, by_from_hub = buffers[2], buffers[3]
    for first_hub in first_hubs:
        block = _solve_block(tree, first_descendant, pairs, first_hub, buffers)
        for row in block.origin_rows:
            clear(by_to_hub, row)
        for row in block.destination_rows:
            clear(by_from_hub, row)
        for pair in block.pairs:
            origin, destination = pairs.origin[pair], pairs.destination[pair]
            _add(by_to_hub, origin, slope[pair], block.from_hub, destination)
            _add(by_from_hub, destination, slope[pair], block.to_hub, origin)
        stop = first_hub + LANES
        _differentiate_solve(tree.upper, block.origin_rows, stop, block.to_hub, by_to_hub, by_upper)
        _differentiate_solve(
            tree.lower, block.destination_rows, stop, block.from_hub, by_from_hub, by_lower
        )
        for hub in block.destination_rows[block.destination_rows >= first_hub]:
            pivot = tree.lower.rows.diagonal[hub]
            by_lower[pivot] -= by_from_hub[hub, hub - first_hub] / tree.lower.entries[pivot] ** 2


@kernel
def _first_descendants(parent: Ints) -> Ints:
    """The rows are in postorder, so a row's subtree runs from this row up to itself."""
    first = np.arange(len(parent) + 1)
    for row, above in enumerate(parent):
        first[above] = min(first[above], first[row])
    return first[:-1]


@kernel(**FAST_MATH)
def _solve_block(
    tree: _Tree, first_descendant: Ints, pairs: _Pairs, first_hub: int, buffers: Floats
) -> _Block:
    stop = min(first_hub + LANES, len(tree.parent))
    start = int(first_descendant[first_hub:stop].min())
    first, last = np.searchsorted(pairs.later, start), np.searchsorted(pairs.later, stop)
    inside, count = np.empty(last - first, np.uint32), 0
    is_origin, is_destination = np.zeros((2, stop - start), np.bool_)
    for pair in range(first, last):
        origin, destination = pairs.origin[pair], pairs.destination[pair]
        if min(origin, destination) >= start:
            inside[count], count = pair, count + 1
            is_origin[origin - start] = is_destination[destination - start] = True
    origin_rows = _with_ancestors(tree.parent, is_origin, start)
    destination_rows = _with_ancestors(tree.parent, is_destination, start)
    _solve(tree.upper, origin_rows, first_hub, False, buffers[0])
    _solve(tree.lower, destination_rows, first_hub, True, buffers[1])
    return _Block(inside[:count], origin_rows, destination_rows, buffers[0], buffers[1])


@kernel
def _with_ancestors(parent: Ints, is_marked: Bools, start: int) -> Ints:
    """`is_marked` is for the rows from `start` on. Return those rows and their ancestors in it."""
    for row in range(len(is_marked)):
        above = parent[start + row] - start
        if above < len(is_marked):
            is_marked[above] |= is_marked[row]
    return (np.flatnonzero(is_marked) + start).astype(np.uint32)


@kernel(**FAST_MATH)
def _solve(triangle: Triangle, rows: Ints, first_hub: int, divides: bool, x: Floats) -> None:
    """Back substitution for the hubs' columns of the triangle's inverse, each divided by its
    pivot if `divides`. They are zero past the last hub."""
    diagonal, entries = triangle.rows.diagonal, triangle.entries
    for row in rows[::-1]:
        clear(x, row)
        if row >= first_hub:
            x[row, row - first_hub] = 1 / entries[diagonal[row]] if divides else 1.0
        start, stop = _entries_before(triangle.rows, row, first_hub + LANES)
        back_substitute(triangle, start, stop, x, row, 1.0)


@kernel(**FAST_MATH)
def _differentiate_solve(
    triangle: Triangle, rows: Ints, stop: int, x: Floats, by_x: Floats, by_entries: Floats
) -> None:
    """The steps of `_solve` in reverse. `by_x` ends as the gradient by the right-hand side."""
    columns, entries = triangle.rows.columns, triangle.entries
    for row in rows:
        first, last = _entries_before(triangle.rows, row, stop)
        by_row = load(by_x, row, 0)
        for entry in range(np.uint32(first), np.uint32(last)):
            factor, other = repeated(-entries[entry]), columns[entry]
            by_entries[entry] -= sum_of(add_product(repeated(0.0), by_row, load(x, other, 0)))
            store(by_x, other, 0, add_product(load(by_x, other, 0), factor, by_row))


@kernel(inline="always")
def _entries_before(rows: Rows, row: np.uint32, column: int) -> tuple[int, int]:
    """The range of a row's entries that lie between the diagonal and a column."""
    start, stop = np.int64(rows.diagonal[row] + 1), np.int64(rows.offsets[row + 1])
    while stop > start and rows.columns[stop - 1] >= column:
        stop -= 1
    return int(start), int(stop)


@kernel(**FAST_MATH)
def _differentiate_elimination(rows: Rows, entries: Floats, gradient: Floats) -> None:
    """The steps of Gaussian elimination in reverse. In place, the gradient by the entries of L, D
    and U becomes the gradient by those of I − M."""
    offsets, diagonal, columns = rows
    work = np.zeros(len(diagonal))
    for row in range(len(diagonal) - 1, -1, -1):
        pivot = entries[diagonal[row]]
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            work[columns[entry]] = gradient[entry] = gradient[entry] / pivot
            gradient[diagonal[row]] -= gradient[entry] * entries[entry]
        work[row] = gradient[diagonal[row]]
        for entry in range(np.int64(diagonal[row]) - 1, np.int64(offsets[row]) - 1, -1):
            above = columns[entry]
            above_pivot = entries[diagonal[above]]
            factor, by_factor = entries[entry] * above_pivot, gradient[entry] / above_pivot
            gradient[diagonal[above]] -= by_factor * entries[entry]
            for other in range(np.uint32(diagonal[above] + 1), offsets[above + 1]):
                by_factor -= work[columns[other]] * entries[other]
                gradient[other] -= factor * work[columns[other]]
            work[above] = gradient[entry] = by_factor


@kernel(inline="always")
def _add(x: Floats, row: np.uint32, factor: float, y: Floats, other: np.uint32) -> None:
    store(x, row, 0, add_product(load(x, row, 0), repeated(factor), load(y, other, 0)))
