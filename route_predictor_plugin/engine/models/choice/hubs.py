"""Sums over all routes for trips to very many destinations, from the factors of I − M.

With I − M = L·D·U, the sum from road o to road d is Z[o, d] = Σ U⁻¹[o, h] · L⁻¹[h, d] / D[h]. The
terms are zero except at the hubs h, the common ancestors of o and d in the elimination tree. So
this solves for a block of hubs at a time, one in each SIMD lane, where `solving` solves for a block
of destinations. The work then grows with the depth of the tree, and not with the destinations.

A turn's expected use is the derivative of Σ trips · log Z by the log of the turn's weight. It is
found exactly, by reverse-mode differentiation of the solves and then of the factorisation.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints
from ...core.kernels import kernel, map_chunks, threads
from .factors import Factors
from .pattern import Rows
from .solving import FAST_MATH, Triangle

_LANES = 64  #: The hubs in a block.
_MIN_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.


class _Pairs(NamedTuple):
    """Entries of Z, by the rows of the pattern, sorted by the later of their two rows."""

    origin: Ints
    destination: Ints
    later: Ints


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

    def __init__(self, factors: Factors, origin: Ints, destination: Ints) -> None:
        self._factors = factors
        self._tree = _Tree(factors.pattern.parent, factors.upper, factors.lower)
        self._origin = factors.pattern.row_of_road[origin]
        self._destination = factors.pattern.row_of_road[destination]
        # Dividing by the destination's own sum leaves out the walks that pass it and return.
        self._goals, self._goal = np.unique(self._destination, return_inverse=True)
        sums = self._sums(
            np.concatenate([self._origin, self._goals]),
            np.concatenate([self._destination, self._goals]),
        )
        self._total, self._own = np.split(sums, [len(origin)])
        is_solved = self._total > _MIN_SUM
        #: Each pair's log of the sum of e^(−cost) over its routes. It is −inf with no route, or
        #: on underflow.
        self.log_sum = np.full(len(origin), -np.inf)
        self.log_sum[is_solved] = np.log((self._total / self._own[self._goal])[is_solved])

    def turn_use(self, trips: Floats) -> Floats:
        """The expected use of each of the pattern's turns. Unsolved pairs must have no trips."""
        pattern = self._factors.pattern
        rows = np.flatnonzero(trips)
        arrivals = np.bincount(self._goal, trips, len(self._goals))
        goals = np.flatnonzero(arrivals)
        pairs, order = _sorted(
            np.concatenate([self._origin[rows], self._goals[goals]]),
            np.concatenate([self._destination[rows], self._goals[goals]]),
        )
        slope = np.concatenate([trips[rows] / self._total[rows], -(arrivals / self._own)[goals]])

        def work(first: int, _: int) -> Floats:
            by_upper, by_lower = _differentiate(self._tree, pairs, slope[order], first, threads())
            by_upper[pattern.lower_entries] += by_lower
            return by_upper

        gradient = np.sum(map_chunks(work, threads(), 1), axis=0)
        _differentiate_elimination(pattern.rows, self._factors.upper.entries, gradient)
        return -gradient[pattern.turn_entry] * self._factors.turn_weights

    def _sums(self, origin: Ints, destination: Ints) -> Floats:
        pairs, order = _sorted(origin, destination)
        parts = map_chunks(
            lambda first, _: _add_up(self._tree, pairs, first, threads()), threads(), 1
        )
        sums = np.empty(len(order))
        sums[order] = np.sum(parts, axis=0)
        return sums


def _sorted(origin: Ints, destination: Ints) -> tuple[_Pairs, Ints]:
    later = np.maximum(origin, destination)
    order = np.argsort(later, kind="stable")
    return _Pairs(origin[order], destination[order], later[order]), order


@kernel(**FAST_MATH)
def _add_up(tree: _Tree, pairs: _Pairs, first_block: int, step: int) -> Floats:
    """Each pair's part of Z from every `step`th block of hubs."""
    size, first_descendant = len(tree.parent), _first_descendants(tree.parent)
    sums, buffers = np.zeros(len(pairs.origin)), _buffers(2, size)
    for first_hub in range(first_block * _LANES, size, step * _LANES):
        block = _solve_block(tree, first_descendant, pairs, first_hub, buffers)
        for pair in block.pairs:
            origin, destination = pairs.origin[pair], pairs.destination[pair]
            sums[pair] += _dot(block.to_hub, origin, block.from_hub, destination)
    return sums


@kernel(**FAST_MATH)
def _differentiate(
    tree: _Tree, pairs: _Pairs, slope: Floats, first_block: int, step: int
) -> tuple[Floats, Floats]:
    """The gradient of Σ slope · Z by the entries of `tree.upper` and of `tree.lower`, from every
    `step`th block of hubs. The gradient by D is in the second."""
    size, first_descendant = len(tree.parent), _first_descendants(tree.parent)
    by_upper, by_lower = np.zeros(len(tree.upper.entries)), np.zeros(len(tree.lower.entries))
    buffers = _buffers(4, size)
    by_to_hub, by_from_hub = buffers[2], buffers[3]
    for first_hub in range(first_block * _LANES, size, step * _LANES):
        block = _solve_block(tree, first_descendant, pairs, first_hub, buffers)
        for row in block.origin_rows:
            _clear(by_to_hub, row)
        for row in block.destination_rows:
            _clear(by_from_hub, row)
        for pair in block.pairs:
            origin, destination = pairs.origin[pair], pairs.destination[pair]
            _add(by_to_hub, origin, slope[pair], block.from_hub, destination)
            _add(by_from_hub, destination, slope[pair], block.to_hub, origin)
        stop = first_hub + _LANES
        _differentiate_solve(tree.upper, block.origin_rows, stop, block.to_hub, by_to_hub, by_upper)
        _differentiate_solve(
            tree.lower, block.destination_rows, stop, block.from_hub, by_from_hub, by_lower
        )
        for hub in block.destination_rows[block.destination_rows >= first_hub]:
            pivot = tree.lower.rows.diagonal[hub]
            by_lower[pivot] -= by_from_hub[hub, hub - first_hub] / tree.lower.entries[pivot] ** 2
    return by_upper, by_lower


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
    stop = min(first_hub + _LANES, len(tree.parent))
    start = first_descendant[first_hub:stop].min()
    inside = np.arange(np.searchsorted(pairs.later, start), np.searchsorted(pairs.later, stop))
    inside = inside[np.minimum(pairs.origin[inside], pairs.destination[inside]) >= start]
    origin_rows = _with_ancestors(tree.parent, pairs.origin[inside], start, stop)
    destination_rows = _with_ancestors(tree.parent, pairs.destination[inside], start, stop)
    _solve(tree.upper, origin_rows, first_hub, False, buffers[0])
    _solve(tree.lower, destination_rows, first_hub, True, buffers[1])
    return _Block(inside, origin_rows, destination_rows, buffers[0], buffers[1])


@kernel
def _with_ancestors(parent: Ints, rows: Ints, start: int, stop: int) -> Ints:
    """These rows and their ancestors below `stop`, in order. None of them is below `start`."""
    is_marked: Bools = np.zeros(stop - start, np.bool_)
    for row in rows:
        while row < stop and not is_marked[row - start]:
            is_marked[row - start], row = True, parent[row]
    return (np.flatnonzero(is_marked) + start).astype(np.uint32)


@kernel(**FAST_MATH)
def _solve(triangle: Triangle, rows: Ints, first_hub: int, divides: bool, x: Floats) -> None:
    """Back substitution for the hubs' columns of the triangle's inverse, each divided by its
    pivot if `divides`. The columns are zero below the last hub."""
    (offsets, diagonal, columns), entries = triangle
    for row in rows[::-1]:
        _clear(x, row)
        if row >= first_hub:
            x[row, row - first_hub] = 1 / entries[diagonal[row]] if divides else 1.0
        start, stop = _entries_before(triangle.rows, row, first_hub + _LANES)
        for entry in range(start, stop - 3, 4):
            a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
            p, q, r, s = entries[entry], entries[entry + 1], entries[entry + 2], entries[entry + 3]
            for lane in range(x.shape[1]):
                x[row, lane] -= p * x[a, lane] + q * x[b, lane] + r * x[c, lane] + s * x[d, lane]
        for entry in range(stop - (stop - start) % 4, stop):
            _add(x, row, -entries[entry], x, columns[entry])


@kernel(**FAST_MATH)
def _differentiate_solve(
    triangle: Triangle, rows: Ints, stop: int, x: Floats, by_x: Floats, by_entries: Floats
) -> None:
    """The steps of `_solve` in reverse. `by_x` ends as the gradient by the right-hand side."""
    (offsets, diagonal, columns), entries = triangle
    for row in rows:
        first, last = _entries_before(triangle.rows, row, stop)
        for entry in range(first, last - 3, 4):
            a, b, c, d = columns[entry], columns[entry + 1], columns[entry + 2], columns[entry + 3]
            p = q = r = s = 0.0
            for lane in range(x.shape[1]):
                mine = by_x[row, lane]
                p, q = p + mine * x[a, lane], q + mine * x[b, lane]
                r, s = r + mine * x[c, lane], s + mine * x[d, lane]
            for offset, total in enumerate((p, q, r, s)):
                by_entries[entry + offset] -= total
        for entry in range(last - (last - first) % 4, last):
            by_entries[entry] -= _dot(by_x, row, x, columns[entry])
        for entry in range(first, last):
            _add(by_x, columns[entry], -entries[entry], by_x, row)


@kernel(inline="always")
def _entries_before(rows: Rows, row: np.uint32, column: int) -> tuple[int, int]:
    """The range of a row's entries that lie between the diagonal and a column."""
    start, stop = np.int64(rows.diagonal[row] + 1), np.int64(rows.offsets[row + 1])
    while stop > start and rows.columns[stop - 1] >= column:
        stop -= 1
    return start, stop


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
def _clear(x: Floats, row: np.uint32) -> None:
    for lane in range(x.shape[1]):
        x[row, lane] = 0.0


@kernel(inline="always")
def _add(x: Floats, row: np.uint32, factor: float, y: Floats, other: np.uint32) -> None:
    for lane in range(x.shape[1]):
        x[row, lane] += factor * y[other, lane]


@kernel(inline="always")
def _dot(x: Floats, row: np.uint32, y: Floats, other: np.uint32) -> float:
    total = 0.0
    for lane in range(x.shape[1]):
        total += x[row, lane] * y[other, lane]
    return total


@kernel
def _buffers(count, size):
    padded = np.empty(count*size*_LANES + 8)
    skipped = (64 - np.int64(padded.ctypes.data) % 64) % 64 // 8
    return padded[skipped : skipped + count*size*_LANES].reshape(count,size,_LANES)
