"""Sums over all routes for many destinations at once, from one factorisation of I − M.

M holds e^(−cost) for each turn. Column d of (I − M)⁻¹ sums e^(−cost) over all walks to road d.
"""

from typing import NamedTuple

import numpy as np

from ...arrays import Floats, Ints
from ...kernels import kernel, map_chunks, threads
from .pattern import Pattern, Rows

#: Destinations are solved together, in lanes, so that the inner loops are vector instructions.
_LANE_STEP, _MOST_LANES = 16, 64
_MOST_CELLS = 16_000_000  #: Roads times lanes: a large network gets fewer, to bound the memory.
_LEAST_PIVOT = 0.05  #: Below this, loops carry most of the weight, and the sum is near diverging.
_LEAST_SUM = 1e-250  #: Below this, a sum may have lost terms to underflow.
_LEAST_WORK = 1_000_000  #: Entries times blocks that are worth a thread of their own.
_FAST = {"fastmath": {"contract", "reassoc", "nsz"}}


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


class Factors(NamedTuple):
    """I − M = L·D·U, where L and U have ones on the diagonal."""

    pattern: Pattern
    entries: Floats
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
        size, count = len(self.pattern.rows.diagonal), len(pairs.origin)
        lanes = min(max(_MOST_CELLS // size // _LANE_STEP, 1) * _LANE_STEP, _MOST_LANES)
        blocks = np.append(np.flatnonzero(np.diff(pairs.destination, prepend=-1))[::lanes], count)
        flipped = self.entries[self.pattern.flip] if pairs.weight.any() else np.empty(0)
        total = Sums(np.zeros(len(self.turns)), np.empty(count), np.empty(count))

        def work(first: int, last: int) -> Floats:
            use, room = np.zeros(len(self.turns)), np.empty((2, size * lanes))
            for start, stop in zip(blocks[first:last], blocks[first + 1 :], strict=False):
                own = Sums(use, total.log_sum[start:stop], total.weight[start:stop])
                block = Pairs(*(each[start:stop] for each in pairs))
                _sum_block(self, flipped, block, patience, room, own)
            return use

        each = max(-(-(len(blocks) - 1) // threads()), _LEAST_WORK // len(self.entries), 1)
        return total._replace(use=self.turns * sum(map_chunks(work, len(blocks) - 1, each)))


def factorise(pattern: Pattern, costs: Floats, least_pivot: float = _LEAST_PIVOT) -> Factors | None:
    """None if the costs are so low that the sum diverges."""
    turns, entries = np.exp(-costs[pattern.turns].astype(float)), np.zeros(len(pattern.flip))
    entries[pattern.rows.diagonal] = 1.0
    entries[pattern.entry] -= turns
    converges = _eliminate(pattern.rows, entries, least_pivot)
    return Factors(pattern, entries, turns) if converges else None


@kernel(**_FAST)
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


@kernel(**_FAST)
def _sum_block(
    factors: Factors, flipped: Floats, pairs: Pairs, patience: float, room: Floats, sums: Sums
) -> None:
    """`flipped` has the entries of the transposed factors, or none if no use is wanted."""
    pattern, entries, _ = factors
    origins, goals = pattern.place[pairs.origin], pattern.place[pairs.destination]
    lanes = np.zeros(len(goals), np.int64)
    lanes[1:] = np.cumsum(goals[1:] != goals[:-1])
    shape = len(pattern.rows.diagonal), (lanes[-1] // _LANE_STEP + 1) * _LANE_STEP
    cells = shape[0] * shape[1]
    onward, visits = room[0, :cells].reshape(shape), room[1, :cells].reshape(shape)
    onward.fill(0.0)
    if len(flipped):
        visits.fill(0.0)
    for pair, lane in enumerate(lanes):
        onward[goals[pair], lane] = 1.0
    _solve(pattern.rows, entries, onward, goals)
    for pair, lane in enumerate(lanes):
        origin, goal = origins[pair], goals[pair]
        sums.log_sum[pair], sums.weight[pair] = -np.inf, 0.0
        if onward[origin, lane] > _LEAST_SUM:
            # Dividing by the goal's own sum leaves out the walks that pass it and return.
            sums.log_sum[pair] = np.log(onward[origin, lane] / onward[goal, lane])
            surprise = max(pairs.cost[pair] + sums.log_sum[pair], 0.0)
            weight = sums.weight[pair] = pairs.weight[pair] / (1 + surprise / patience)
            if len(flipped):
                visits[origin, lane] += weight / onward[origin, lane]
                visits[goal, lane] -= weight / onward[goal, lane]
    if len(flipped):
        _solve(pattern.flipped, flipped, visits, np.concatenate((origins, goals)))
        _add_use(pattern, visits, onward, sums.use)


@kernel(**_FAST)
def _add_use(pattern: Pattern, visits: Floats, onward: Floats, use: Floats) -> None:
    for turn in range(len(use)):
        before, after, total = pattern.source[turn], pattern.target[turn], 0.0
        for lane in range(onward.shape[1]):
            total += visits[before, lane] * onward[after, lane]
        use[turn] += total


@kernel(**_FAST)
def _solve(rows: Rows, entries: Floats, x: Floats, seeds: Ints) -> None:
    """x ← U⁻¹D⁻¹L⁻¹x, where only the rows `seeds` are not zero. Few more are until L is passed."""
    offsets, diagonal, columns = rows
    live, taken = np.zeros(len(x), np.bool_), np.empty(len(x) + 3, np.uint32)
    live[seeds] = True
    for turn in range(2 * len(x)):
        is_lower = turn < len(x)
        row = np.uint32(turn if is_lower else 2 * len(x) - 1 - turn)
        start = offsets[row] if is_lower else np.uint32(diagonal[row] + 1)
        count = 0
        for entry in range(start, diagonal[row] if is_lower else offsets[row + 1]):
            taken[np.uint32(count)] = entry
            count += live[columns[entry]]
        if live[row] and not is_lower:
            factor = 1 / entries[diagonal[row]]
            for lane in range(x.shape[1]):
                x[row, lane] *= factor
        live[row] |= count > 0
        # Four rows at a time, which spares most of the loads and stores of this one.
        for place in range(0, count - 3, 4):
            a, b, c, d = taken[place], taken[place + 1], taken[place + 2], taken[place + 3]
            fa, fb, fc, fd = entries[a], entries[b], entries[c], entries[d]
            a, b, c, d = columns[a], columns[b], columns[c], columns[d]
            for lane in range(x.shape[1]):
                x[row, lane] -= (
                    fa * x[a, lane] + fb * x[b, lane] + fc * x[c, lane] + fd * x[d, lane]
                )
        for place in range(count - count % 4, count):
            factor, other = entries[taken[place]], columns[taken[place]]
            for lane in range(x.shape[1]):
                x[row, lane] -= factor * x[other, lane]
