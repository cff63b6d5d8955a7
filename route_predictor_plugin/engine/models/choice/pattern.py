"""Where the factors of I − M have entries. That depends on the roads alone, not on their costs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order
from scipy.sparse.linalg import splu

from ...core.arrays import Floats, Ints, Ragged, grouped
from ...core.kernels import kernel
from ...roads.network import Network


class Rows(NamedTuple):
    """Row i has entries `offsets[i]` up to `offsets[i + 1]`, in the order of their columns."""

    offsets: Ints
    diagonal: Ints  #: Each row's entry on the diagonal.
    columns: Ints


class Pattern(NamedTuple):
    """The roads are renumbered for little fill. All is unsigned, or numba would test each index."""

    rows: Rows
    flipped: Rows  #: The transpose of L, with the diagonal.
    flip: Ints  #: Where each of its entries comes from.
    parent: Ints  #: Of each row in the elimination tree; for a root, the number of rows.
    place: Ints  #: The row of each road of the network that it covers.
    turns: Ints  #: The network's turns that it covers.
    into: Ints  #: Of those, `into[i]` up to `into[i + 1]` enter row i.
    source: Ints  #: The row that each leaves,
    entry: Ints  #: and its place among the entries.


def random_walk(network: Network, turns: Ints | slice = slice(None)) -> Floats:
    """Turn chances for a walk that hardly ever stops, so that none of its sums underflows."""
    return 0.9999 / np.diff(network.turns.offsets)[network.turns.source[turns]]


def analyse(network: Network, covered: Ints | None = None) -> Pattern:
    """Find an ordering of some roads, or all, and the fill that it causes."""
    covered = np.arange(network.roads) if covered is None else np.sort(covered)
    number, size = np.full(network.roads, -1), len(covered)
    number[covered] = np.arange(size)
    turns = network.turns.leaving(covered).values
    turns = turns[number[network.turns.target[turns]] >= 0]
    ends = number[network.turns.source[turns]], number[network.turns.target[turns]]
    steps = sparse.csc_array((random_walk(network, turns), ends), (size, size))
    place, filled, parent = _ordered(sparse.csc_matrix(sparse.identity(size) - steps))
    order, into = grouped(place[ends[1]], size)
    source, target = (place[each[order]] for each in ends)
    filled.data = np.arange(filled.nnz, dtype=np.uint32)
    flipped = sparse.csr_array(sparse.tril(filled).T)
    of_turns = turns[order], into, source, filled[source, target]
    indices = flipped.data, parent, place[number], *of_turns
    return Pattern(_rows(filled), _rows(flipped), *(each.astype(np.uint32) for each in indices))


def _ordered(matrix: sparse.csc_matrix) -> tuple[Ints, sparse.csr_array, Ints]:
    """Each row's new place, the entries of L and U there, and their elimination tree."""
    size = matrix.shape[0]
    options = {"SymmetricMode": True}
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options=options)
    place, filled = factors.perm_c.copy(), factors.L.astype(bool) + factors.U.astype(bool)
    del factors
    old = np.argsort(place)
    lower = sparse.csr_array(sparse.tril((matrix + matrix.T)[old][:, old], -1))
    parent = _elimination_tree(Ragged(lower.indices, lower.indptr))
    # A postorder of the tree has the same fill, and keeps each branch together in memory.
    tree = sparse.csr_array((np.ones(size), (parent, np.arange(size))), (size + 1, size + 1))
    order = depth_first_order(tree, size, return_predecessors=False)[::-1]
    new, order = np.argsort(order), order[:-1]
    filled = sparse.csr_array(filled[:, order].tocsr()[order].sorted_indices())
    return new[place], filled, new[parent[order]]


def _rows(matrix: sparse.csr_array) -> Rows:
    row = np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))
    arrays = matrix.indptr, np.flatnonzero(row == matrix.indices), matrix.indices
    return Rows(*(each.astype(np.uint32) for each in arrays))


@kernel
def _elimination_tree(lower: Ragged) -> Ints:
    """Each row's parent, by Liu's method. One more node is the parent of the roots."""
    size = len(lower.offsets) - 1
    parent, ancestor = np.full(size, size), np.full(size, size)
    for row in range(size):
        for node in lower.values[lower.offsets[row] : lower.offsets[row + 1]]:
            while node < row:
                above, ancestor[node] = ancestor[node], row
                parent[node] = min(parent[node], row)
                node = above
    return parent
