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
    """NeuroMLR identifies a road by two junctions, `near` and `far`: normally its tail and head.

    Parallel roads would look the same. So each one after the first gets an extra junction half way
    along it, which serves as both its `near` and its `far`.
    """

    near: Ints
    far: Ints
    distance_km: sparse.csr_array  #: The graph's links, junctions × junctions.

    @classmethod
    def of(cls, network: Network) -> "Junctions":
        tail, head = network.tail.astype(np.int64), network.head.astype(np.int64)
        is_parallel = pd.Series(tail * network.junctions + head).duplicated().to_numpy()
        extra = network.junctions + np.cumsum(is_parallel) - 1
        near, far = np.where(is_parallel, extra, tail), np.where(is_parallel, extra, head)
        # A parallel road is two links of half its length: tail → extra, and extra → head.
        link_km = network.length_m / np.where(is_parallel, 2000, 1000)
        link_km = np.append(link_km, link_km[is_parallel])
        links = np.append(tail, extra[is_parallel]), np.append(far, head[is_parallel])
        count = network.junctions + int(is_parallel.sum())
        return cls(near, far, sparse.csr_array((link_km, links), (count, count)))

    @property
    def count(self) -> int:
        return self.distance_km.shape[0]

    def lipschitz(self, anchors: int, rng: np.random.Generator) -> Floats:
        """Lipschitz embeddings: 1 / (1 + mean km to and from each random anchor), standardised."""
        chosen = rng.choice(self.count, anchors, replace=self.count < anchors)
        there = dijkstra(self.distance_km, indices=chosen)
        back = dijkstra(self.distance_km.T, indices=chosen)
        nearness = (1 / (1 + (there + back) / 2)).T
        return ((nearness - nearness.mean(0)) / (nearness.std(0) + 1e-9)).astype(np.float32)

    def convolution(self) -> sparse.csr_array:
        """The GCN's normalised adjacency matrix, D^−½ (A + I) D^−½, with links taken both ways."""
        linked = (self.distance_km + self.distance_km.T + sparse.identity(self.count)) > 0
        scale = sparse.diags_array(1 / np.sqrt(linked.sum(1)))
        return sparse.csr_array(scale @ linked @ scale)
