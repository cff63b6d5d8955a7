"""Scores all of the network's turns for each query, on a GPU.

There, one large call is quicker than the many small ones of a search that asks road by road.
"""

from copy import deepcopy
from threading import Lock

import torch
from torch import Tensor

from ...core.arrays import Floats, Ints
from ...roads.network import Network
from .junctions import Junctions
from .net import Decisions, Scorer

#: On a larger network a search reaches so few of the turns that scoring all of them is slower.
MAX_TURNS = 300_000


class BulkScorer:
    """The scorer, its tables and the turn graph, kept on one device."""

    def __init__(
        self, network: Network, junctions: Junctions, scorer: Scorer, tables: Tensor, device: str
    ) -> None:
        self._scorer, self._tables = deepcopy(scorer).to(device), tables.to(device)
        turns = network.turns
        self._near, self._head, self._owner, self._onto = (
            torch.tensor(each, dtype=torch.int64, device=device)
            for each in (junctions.near, network.head, turns.source, junctions.far[turns.target])
        )
        self._lock = Lock()  # Limits the GPU's memory to one thread's activations.

    @torch.inference_mode()
    def costs(self, destinations: Ints, traffic: Floats) -> Floats:
        """Queries × turns, given each query's two destination junctions and its traffic vector."""
        device, roads, rows = self._tables.device, len(self._near), []
        inputs = torch.tensor(destinations, device=device), torch.tensor(traffic, device=device)
        for destination, vector in zip(*inputs, strict=True):
            junctions = torch.column_stack([self._near, self._head, destination.expand(roads, 2)])
            decisions = Decisions(junctions, vector.expand(roads, -1), self._owner, self._onto)
            with self._lock:
                rows.append(self._scorer(self._tables, decisions))
        return torch.stack(rows).cpu().numpy()
