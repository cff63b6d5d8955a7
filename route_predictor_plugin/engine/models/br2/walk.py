"""The random walk with restart between drivers and their behaviours, in closed form.

Let C be the drivers × behaviours counts, D its row sums, B its column sums, c the restart
probability, and K = C B⁻¹ Cᵀ the similarity of drivers. The walk converges to
c(1−c)(D − (1−c)²K)⁻¹ C. So a driver's scores are a weighted sum of all drivers' counts; those
weights are called the driver's mix.
"""

import numpy as np
from scipy import sparse
from scipy.linalg import cholesky, lapack
from scipy.sparse.linalg import LinearOperator, cg

from ...core.arrays import Floats
from ...core.kernels import kernel, map_chunks, threads
from .behaviours import Behaviours

_MAX_CELLS = 2**27  #: Each thread fills its own copy of K; this bounds their total size.


def all_mixes(table: Behaviours, drivers: int, restarts: tuple[float, ...]) -> list[Floats]:
    """For each restart probability, the drivers × drivers matrix whose rows are the mixes."""
    parts = min(threads(), max(_MAX_CELLS // drivers**2, 1))
    half = sum(
        map_chunks(lambda part, _: _driver_similarity(table, drivers, part, parts), parts, 1)
    )
    similarity = np.asarray(half) + np.tril(half, -1).T
    totals = np.diag(similarity.sum(1))
    inverses = (c * (1 - c) * _inverse(totals - (1 - c) ** 2 * similarity) for c in restarts)
    return [each.astype(np.float32) for each in inverses]


def _inverse(matrix: Floats) -> Floats:
    """Of a positive definite matrix. By its Cholesky factor, it takes a third of the time."""
    upper, _ = lapack.dpotri(cholesky(matrix))
    return upper + np.triu(upper, 1).T


def one_mix(counts: sparse.csr_array, start: Floats, restart: float) -> Floats:
    """The mix for a walk from `start`, by conjugate gradients. `counts` is behaviours × drivers."""
    by_driver, by_behaviour = counts.sum(0), counts.sum(1)

    def apply(mix: Floats) -> Floats:
        # With a vector of another dtype, scipy would convert the whole matrix for each product.
        shares = counts @ mix.astype(counts.dtype) / by_behaviour
        return by_driver * mix - (1 - restart) ** 2 * (counts.T @ shares)

    system = LinearOperator((len(start),) * 2, apply, dtype=float)
    mix, _ = cg(system, start, M=sparse.diags_array(1 / by_driver), rtol=1e-4)
    return restart * (1 - restart) * mix


@kernel
def _driver_similarity(table: Behaviours, drivers: int, part: int, parts: int) -> Floats:
    """One thread's share of the lower triangle of K: the sum over behaviours `part`,
    `part + parts`, and so on."""
    similarity = np.zeros((drivers, drivers))
    for behaviour in range(part, len(table.hour), parts):
        start, stop = np.uint32(table.offsets[behaviour]), np.uint32(table.offsets[behaviour + 1])
        total = np.float64(table.frequency[start:stop].sum())
        for entry in range(start, stop):
            row, share = similarity[table.driver[entry]], table.frequency[entry] / total
            for other in range(start, np.uint32(entry + 1)):
                row[np.uint32(table.driver[other])] += share * table.frequency[other]
    return similarity
