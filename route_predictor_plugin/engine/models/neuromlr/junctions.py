"""The graph of junctions that NeuroMLR embeds."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ...core.arrays import Floats, Ints
from ...roads.network import Network


@dataclass(frozen=True)
class Junctions:
    """A road is the pair (`near`, `far`). Those are its tail and head, unless a road before it has
    the same two: then both are an extra junction, as if placed half way along it."""

    near: Ints
    far: Ints
    distance_km: sparse.csr_array

    @classmethod
    def of(cls, network: Network) -> "Junctions":
        tail, head = network.tail.astype(np.int64), network.head.astype(np.int64)
        repeats = pd.Series(tail * network.junctions + head).duplicated().to_numpy()
        extra = network.junctions + np.cumsum(repeats) - 1
        near, far = np.where(repeats, extra, tail), np.where(repeats, extra, head)
        length_km = network.length_m / np.where(repeats, 2000, 1000)
        links = np.append(tail, extra[repeats]), np.append(far, head[repeats])
        shape = (int(extra[-1]) + 1,) * 2
        return cls(
            near, far, sparse.csr_array((np.append(length_km, length_km[repeats]), links), shape)
        )

    @property
    def count(self) -> int:
        return self.distance_km.shape[0]

    def lipschitz(self, anchors: int, rng: np.random.Generator) -> Floats:
        """1 / (1 + the mean distance to and from each random anchor), standardised."""
        chosen = rng.choice(self.count, anchors, replace=self.count < anchors)
        there, back = (
            dijkstra(way, indices=chosen) for way in (self.distance_km, self.distance_km.T)
        )
        nearness = (1 / (1 + (there + back) / 2)).T
        return ((nearness - nearness.mean(0)) / (nearness.std(0) + 1e-9)).astype(np.float32)

    def convolution(self) -> sparse.csr_array:
        """The symmetric matrix that averages each junction with its neighbours."""
        linked = (self.distance_km + self.distance_km.T + sparse.identity(self.count)) > 0
        scale = sparse.diags_array(1 / np.sqrt(linked.sum(1)))
        return sparse.csr_array(scale @ linked @ scale)
