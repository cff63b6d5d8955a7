"""Sums over all routes for many destinations at once, from one factorisation of I − M.

M holds e^(−cost) for each turn. Column d of (I − M)⁻¹ sums e^(−cost) over all walks to road d.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from ...arrays import Bools, Floats, Ints
from ...kernels import kernel, map_chunks, threads
from ...roads.network import Network

LANES = 32  #: Destinations solved together, so that the inner loops are vector instructions.
_LEAST_PIVOT = 0.05  #: Below this, loops carry most of the weight, and the sum is near diverging.
_LEAST_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.
_LEAST_WORK = 1_000_000  #: Entries times blocks that are worth a thread of their own.
_Row = int | np.uint32
_FAST = {"fastmath": {"contract", "reassoc", "nsz"}}


class Pattern(NamedTuple):
    """Where L and U have entries, row by row, with roads renumbered for little fill."""

    turns: Ints  #: The network's turns that it covers.
    place: Ints  #: The row of each road of the network that it covers.
    offsets: Ints
    diagonal: Ints  #: Row i has L's entries before `diagonal[i]`, and U's from it.
    columns: Ints
    source: Ints  #: Each turn's row,
    target: Ints  #: its column,
    entry: Ints  #: and its place among the entries.


class Pairs(NamedTuple):
    """Trips to sum over. Sorted by destination, they share solves."""

    origin: Ints
    destination: Ints
    weight: Floats
    cost: Floats  #: Of the route that was driven. Matters only with a finite `patience`.


class Sums(NamedTuple):
    use: Floats  #: The expected use of each of the pattern's turns, by all the pairs.
    #: Of e^(−cost) over each pair's routes; −inf with no way, or one too long for floating point.
    log_sum: Floats
    weight: Floats  #: What each pair counted for.


def random_walk(network: Network) -> Floats:
    """Turn chances for a walk that hardly ever stops, so that none of its sums underflows."""
    return 0.9999 / np.diff(network.turns.offsets)[network.turns.source]


def analyse(network: Network, covered: Bools | None = None) -> Pattern:
    """Find an ordering of some roads, or all, and the fill that it causes. Both serve any costs."""
    covered = np.ones(network.roads, bool) if covered is None else covered
    turns = np.flatnonzero(covered[network.turns.source] & covered[network.turns.target])
    number, size = np.cumsum(covered) - 1, int(covered.sum())
    ends = number[network.turns.source[turns]], number[network.turns.target[turns]]
    matrix = sparse.identity(size) - sparse.csr_array(
        (random_walk(network)[turns], ends), (size,) * 2
    )
    factors = splu(
        sparse.csc_matrix(matrix),
        permc_spec="MMD_AT_PLUS_A",
        diag_pivot_thresh=0,
        options={"SymmetricMode": True},
    )
    filled = sparse.csr_array(abs(factors.L) + abs(factors.U))
    filled.sort_indices()
    place = factors.perm_c.astype(np.int64)
    keys = np.repeat(np.arange(size), np.diff(filled.indptr)) * size + filled.indices
    source, target = place[ends[0]], place[ends[1]]
    diagonal = np.searchsorted(keys, np.arange(size) * (size + 1))
    entry = np.searchsorted(keys, source * size + target)
    arrays = turns, place[number], filled.indptr, diagonal, filled.indices, source, target, entry
    # Unsigned, or numba would test each index for wrapping around.
    return Pattern(*(array.astype(np.uint32) for array in arrays))


class Factors(NamedTuple):
    pattern: Pattern
    entries: Floats  #: Of L and U.
    turns: Floats  #: e^(−cost).

    def log_sums(self, origin: Ints, destination: Ints) -> Floats:
        """`Sums.log_sum` alone, at half the work, for pairs in any order."""
        order, nothing = np.argsort(destination, kind="stable"), np.zeros(len(origin))
        log_sum = np.empty(len(origin))
        log_sum[order] = self.sums(
            Pairs(origin[order], destination[order], nothing, nothing)
        ).log_sum
        return log_sum

    def sums(self, pairs: Pairs, *, patience: float = np.inf) -> Sums:
        """A pair's weight is divided by 1 + (its negative log-likelihood) / `patience`."""
        count = len(pairs.origin)
        blocks = np.append(np.flatnonzero(np.diff(pairs.destination, prepend=-1))[::LANES], count)
        total = Sums(np.zeros(len(self.turns)), np.empty(count), np.empty(count))

        def work(start: int, stop: int) -> Floats:
            own = total._replace(use=np.zeros(len(self.turns)))
            _sum_blocks(self.pattern, self.entries, pairs, blocks[start : stop + 1], patience, own)
            return own.use

        size = max(-(-(len(blocks) - 1) // threads()), _LEAST_WORK // len(self.entries), 1)
        return total._replace(use=self.turns * sum(map_chunks(work, len(blocks) - 1, size)))


def factorise(pattern: Pattern, costs: Floats, least_pivot: float = _LEAST_PIVOT) -> Factors | None:
    """None if the costs are so low that the sum diverges."""
    turns, entries = np.exp(-costs[pattern.turns].astype(float)), np.zeros(len(pattern.columns))
    entries[pattern.diagonal] = 1.0
    entries[pattern.entry] -= turns
    return Factors(pattern, entries, turns) if _eliminate(pattern, entries, least_pivot) else None


@kernel(**_FAST)
def _eliminate(pattern: Pattern, entries: Floats, least_pivot: float) -> bool:
    """Gaussian elimination in place, row by row, with no pivoting."""
    offsets, diagonal, columns = pattern.offsets, pattern.diagonal, pattern.columns
    work = np.zeros(len(diagonal))
    for row in range(len(diagonal)):
        for entry in range(offsets[row], offsets[row + 1]):
            work[columns[entry]] = entries[entry]
        for entry in range(offsets[row], diagonal[row]):
            above = columns[entry]
            factor = work[above] = work[above] / entries[diagonal[above]]
            for other in range(np.uint32(diagonal[above] + 1), offsets[above + 1]):
                work[columns[other]] -= factor * entries[other]
        for entry in range(offsets[row], offsets[row + 1]):
            entries[entry] = work[columns[entry]]
        if not work[row] > least_pivot:
            return False
    return True


@kernel(**_FAST)
def _sum_blocks(
    pattern: Pattern, entries: Floats, pairs: Pairs, blocks: Ints, patience: float, sums: Sums
) -> None:
    size = len(pattern.diagonal)
    onward, visits = np.empty((size, LANES)), np.empty((size, LANES))
    for block in range(len(blocks) - 1):
        start, stop = blocks[block], blocks[block + 1]
        onward[:] = 0.0
        live, lanes = np.zeros(size, np.bool_), np.zeros(stop - start, np.int64)
        for place in range(stop - start):
            goal = pattern.place[pairs.destination[start + place]]
            if place:
                is_new = pairs.destination[start + place] != pairs.destination[start + place - 1]
                lanes[place] = lanes[place - 1] + is_new
            onward[goal, lanes[place]], live[goal] = 1.0, True
        _solve(pattern, entries, onward, live)
        is_wanted = pairs.weight[start:stop].any()
        if is_wanted:
            visits[:] = 0.0
        for pair, lane in enumerate(lanes, start):
            origin, goal = pattern.place[pairs.origin[pair]], pattern.place[pairs.destination[pair]]
            sums.log_sum[pair], sums.weight[pair] = -np.inf, 0.0
            if onward[origin, lane] > _LEAST_SUM:
                # Dividing by the goal's own sum leaves out the walks that pass it and return.
                sums.log_sum[pair] = np.log(onward[origin, lane] / onward[goal, lane])
                surprise = max(pairs.cost[pair] + sums.log_sum[pair], 0.0)
                weight = sums.weight[pair] = pairs.weight[pair] / (1 + surprise / patience)
                visits[origin, lane] += weight / onward[origin, lane]
                visits[goal, lane] -= weight / onward[goal, lane]
                live[origin] = True
        if is_wanted:
            _solve_transposed(pattern, entries, visits, live)
            _add_use(pattern, visits, onward, sums.use)


@kernel(**_FAST)
def _add_use(pattern: Pattern, visits: Floats, onward: Floats, use: Floats) -> None:
    for turn in range(len(use)):
        before, after, total = pattern.source[turn], pattern.target[turn], 0.0
        for lane in range(onward.shape[1]):
            total += visits[before, lane] * onward[after, lane]
        use[turn] += total


@kernel(**_FAST)
def _solve(pattern: Pattern, entries: Floats, x: Floats, live: Bools) -> None:
    """x ← U⁻¹L⁻¹x. `live` marks the rows that are not zero: few are, until L is passed."""
    offsets, diagonal, columns = pattern.offsets, pattern.diagonal, pattern.columns
    for row in range(len(x)):
        for entry in range(offsets[row], diagonal[row]):
            if live[columns[entry]]:
                live[row] = True
                _subtract(x, np.uint32(row), entries[entry], columns[entry])
    for row in range(len(x) - 1, -1, -1):
        for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
            _subtract(x, np.uint32(row), entries[entry], columns[entry])
        _divide(x, row, entries[diagonal[row]])


@kernel(**_FAST)
def _solve_transposed(pattern: Pattern, entries: Floats, x: Floats, live: Bools) -> None:
    """x ← L⁻ᵀU⁻ᵀx."""
    offsets, diagonal, columns = pattern.offsets, pattern.diagonal, pattern.columns
    for row in range(len(x)):
        if live[row]:
            _divide(x, row, entries[diagonal[row]])
            for entry in range(np.uint32(diagonal[row] + 1), offsets[row + 1]):
                live[columns[entry]] = True
                _subtract(x, columns[entry], entries[entry], np.uint32(row))
    for row in range(len(x) - 1, -1, -1):
        for entry in range(offsets[row], diagonal[row]):
            _subtract(x, columns[entry], entries[entry], np.uint32(row))


@kernel(inline="always")
def _subtract(x: Floats, row: _Row, factor: float, other: _Row) -> None:
    for lane in range(x.shape[1]):
        x[row, lane] -= factor * x[other, lane]


@kernel(inline="always")
def _divide(x: Floats, row: int, divisor: float) -> None:
    factor = 1 / divisor
    for lane in range(x.shape[1]):
        x[row, lane] *= factor
