"""Symbolic factorisation of I − M: a fill-reducing order of the roads, and where the LU factors
have entries. That depends on the roads alone, so it is done once and serves for any costs."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import depth_first_order
from scipy.sparse.linalg import splu

from ...core.arrays import Floats, Ints, Ragged, grouped
from ...core.kernels import kernel
from ...roads.network import Network
from .ordering import elimination_order


class Rows(NamedTuple):
    """The structure of a CSR matrix: row i has entries `offsets[i]` up to `offsets[i + 1]`."""

    offsets: Ints
    diagonal: Ints  #: Each row's entry on the diagonal.
    columns: Ints  #: Each entry's column, in ascending order within a row.


class Pattern(NamedTuple):
    """Each road is a row. Indices are unsigned, which spares numba a test for negative ones."""

    rows: Rows  #: L and U together.
    lower_transposed: Rows  #: The transpose of L, with the diagonal.
    lower_entries: Ints  #: For each entry of `lower_transposed`, the same entry of `rows`.
    parent: Ints  #: Each row's parent in the elimination tree; for a root, the number of rows.
    row_of_road: Ints  #: Meaningless for a road that the pattern does not cover.
    turns: Ints  #: The permitted turns between the covered roads, sorted by the row they enter.
    turn_offsets: Ints  #: Turns `turn_offsets[i]` up to `turn_offsets[i + 1]` enter row i.
    turn_source: Ints  #: The row that each turn leaves.
    turn_entry: Ints  #: Each turn's entry in `rows`.


def random_walk(network: Network, source: Ints) -> Floats:
    """The probabilities of turns from these roads, for a uniform random walk that almost never
    stops. With them as M, I − M is invertible and no entry of its inverse underflows."""
    offsets = network.turns.offsets
    return 0.9999 / (offsets[source + 1] - offsets[source])


def analyse(network: Network, covered: Ints | None = None) -> Pattern:
    """The pattern of the covered roads; by default, of all."""
    covered = np.arange(network.roads) if covered is None else np.sort(covered)
    covered = covered[elimination_order(network.tail[covered], network.head[covered])]
    number, size = np.full(network.roads, -1), len(covered)
    number[covered] = np.arange(size)
    turns = network.turns.leaving(covered).values
    turns = turns[(number[network.turns.target[turns]] >= 0) & ~network.is_banned[turns]]
    source, target = number[network.turns.source[turns]], number[network.turns.target[turns]]
    walk = sparse.csc_array((random_walk(network, covered[source]), (source, target)), (size, size))
    row, filled, parent = _fill(sparse.csc_matrix(sparse.identity(size) - walk))

    by_target, turn_offsets = grouped(row[target], size)
    source, target = row[source[by_target]], row[target[by_target]]
    # With each entry's own number as its value, scipy's indexing tells where an entry went.
    filled.data = np.arange(filled.nnz, dtype=np.uint32)
    lower_transposed = sparse.csr_array(sparse.tril(filled).T)
    indices = {
        "lower_entries": lower_transposed.data,
        "parent": parent,
        "row_of_road": row[number],
        "turns": turns[by_target],
        "turn_offsets": turn_offsets,
        "turn_source": source,
        "turn_entry": filled[source, target],
    }
    unsigned = {name: each.astype(np.uint32) for name, each in indices.items()}
    return Pattern(_rows(filled), _rows(lower_transposed), **unsigned)


def _fill(matrix: sparse.csc_matrix) -> tuple[Ints, sparse.csr_array, Ints]:
    """Each row's new number, and in that numbering the entries of L and U and the elimination
    tree. The matrix is in its elimination order, and SuperLU finds the fill."""
    size = matrix.shape[0]
    options = {"SymmetricMode": True}
    factors = splu(matrix, permc_spec="NATURAL", diag_pivot_thresh=0, options=options)
    permutation, filled = factors.perm_c.copy(), factors.L.astype(bool) + factors.U.astype(bool)
    del factors  # On a large network they take much memory.
    inverse = np.argsort(permutation)
    lower = sparse.csr_array(sparse.tril((matrix + matrix.T)[inverse][:, inverse], -1))
    parent = _elimination_tree(Ragged(lower.indices, lower.indptr))
    # A postorder of the tree has the same fill, and keeps each subtree together in memory.
    tree = sparse.csr_array((np.ones(size), (parent, np.arange(size))), (size + 1, size + 1))
    postorder = depth_first_order(tree, size, return_predecessors=False)[::-1]
    renumbered, rows = np.argsort(postorder), postorder[:-1]  # The last node is the extra root.
    filled = sparse.csr_array(filled[:, rows].tocsr()[rows].sorted_indices())
    return renumbered[permutation], filled, renumbered[parent[rows]]


def _rows(matrix: sparse.csr_array) -> Rows:
    row = np.arange(matrix.shape[0], dtype=np.int32).repeat(np.diff(matrix.indptr))
    arrays = matrix.indptr, np.flatnonzero(row == matrix.indices), matrix.indices
    return Rows(*(each.astype(np.uint32) for each in arrays))


@kernel
def _elimination_tree(lower: Ragged) -> Ints:
    """Each row's parent, by Liu's algorithm. One extra node is the parent of the roots."""
    size = len(lower.offsets) - 1
    parent, ancestor = np.full(size, size), np.full(size, size)
    for row in range(size):
        for node in lower.values[lower.offsets[row] : lower.offsets[row + 1]]:
            while node < row:
                above, ancestor[node] = ancestor[node], row
                parent[node] = min(parent[node], row)
                node = above
    return parent
