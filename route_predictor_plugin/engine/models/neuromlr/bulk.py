"""Prices every turn for many queries on a GPU, where asking road by road would only wait."""

from copy import deepcopy
from threading import Lock

import torch
from torch import Tensor

from ...core.arrays import Floats, Ints
from ...roads.network import Network
from .junctions import Junctions
from .net import Decisions, Scorer

MOST_TURNS = 300_000  #: On a larger network a search sees too little of it for this to pay.


class BulkPricer:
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
        self._one_at_a_time = Lock()  # Or each thread would hold its own layers on the device.

    @torch.inference_mode()
    def costs(self, destinations: Ints, traffic: Ints, hours: int) -> Floats:
        """Queries × turns, given each query's two destination junctions and its row of traffic."""
        asked = (torch.tensor(each, device=self._tables.device) for each in (destinations, traffic))
        rows, roads = [], len(self._near)
        for destination, hour in zip(*asked, strict=True):
            junctions = torch.column_stack([self._near, self._head, destination.expand(roads, 2)])
            decisions = Decisions(junctions, hour.expand(roads), self._owner, self._onto)
            with self._one_at_a_time:
                rows.append(self._scorer(self._tables, decisions, hours))
        return torch.stack(rows).cpu().numpy()
