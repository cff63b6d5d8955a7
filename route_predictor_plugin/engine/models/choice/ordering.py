"""An order in which to eliminate the roads that keeps the factors of I − M sparse.

Junctions are merged into ever larger clusters, and each merge eliminates the roads between its two
clusters. That links every other road of the one with every other road of the other: this is the
fill. The next merge is the one with the least fill for each road that it eliminates (minimum mean
local fill; Rothberg and Eisenstat, 1998). Clusters then stay compact, so that a street grid takes
an eighth of the arithmetic that a minimum-degree order needs.
"""

from heapq import heappop, heappush

import numpy as np

from ...core.arrays import Ints, Ragged, grouped
from ...core.kernels import kernel


def elimination_order(tail: Ints, head: Ints) -> Ints:
    """The roads with these junctions at their ends, as positions in the two arrays."""
    loops, links = np.flatnonzero(tail == head), np.flatnonzero(tail != head)
    junctions, ends = np.unique(np.column_stack([tail, head])[links].ravel(), return_inverse=True)
    ends_at_junction = grouped(ends, len(junctions))
    return np.concatenate([loops, links[_merge_clusters(ends, ends_at_junction)]])


@kernel
def _merge_clusters(cluster: Ints, ends_at_junction: Ragged) -> Ints:
    """Road r has the ends 2r (its tail) and 2r + 1, so the far end of end e is e ^ 1.

    `cluster` starts as each end's junction, and is overwritten. A merge makes a cluster with a new
    number. A cluster's border lists its ends of the roads that are not yet eliminated.
    """
    values, offsets = ends_at_junction
    junctions = len(offsets) - 1
    borders = [values[offsets[each] : offsets[each + 1]] for each in range(junctions)]
    is_merged, shared = np.zeros(2 * junctions, np.bool_), np.zeros(2 * junctions, np.int64)
    merges = [(0.0, 0, 0) for _ in range(0)]  # Empty, but numba can tell the type.
    for junction in range(junctions):
        _offer_merges(junction, borders, cluster, shared, merges)
    order, eliminated = np.empty(len(cluster) // 2, np.int64), 0
    while merges:
        _, first, second = heappop(merges)
        if is_merged[first] or is_merged[second]:
            continue
        is_merged[first] = is_merged[second] = True
        border, kept = np.concatenate((borders[first], borders[second])), 0
        for end in border:
            if not is_merged[cluster[end ^ 1]]:
                border[kept], cluster[end] = end, len(borders)
                kept += 1
            elif end % 2 == 0:
                order[eliminated] = end // 2
                eliminated += 1
        borders.append(border[:kept])
        _offer_merges(len(borders) - 1, borders, cluster, shared, merges)
    return order


@kernel
def _offer_merges(
    newest: int,
    borders: list[Ints],
    cluster: Ints,
    shared: Ints,
    merges: list[tuple[float, int, int]],
) -> None:
    """Add to the heap a merge with each neighbour of a lower number. `shared` is all zeros before
    and after; in between, it counts the roads shared with each neighbour."""
    border = borders[newest]
    for end in border:
        shared[cluster[end ^ 1]] += 1
    for end in border:
        other = cluster[end ^ 1]
        roads, shared[other] = shared[other], 0
        if roads and other < newest:
            fill = (len(border) - roads) * (len(borders[other]) - roads)
            heappush(merges, (fill / roads, other, newest))
