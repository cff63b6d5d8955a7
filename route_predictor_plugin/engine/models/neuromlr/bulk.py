"""Prices every turn for many queries on a GPU, where asking road by road would only wait."""

from copy import deepcopy
from threading import Lock

import torch

from ...arrays import Floats, Ints
from ...roads.network import Network
from .junctions import Junctions
from .net import Decisions, Scorer

_ROADS_AT_ONCE = 100_000  #: Bounds the memory on the device to some 600 MB beside the tables.


class BulkPricer:
    """The scorer, its tables and the turn graph, kept on one device."""

    def __init__(
        self,
        network: Network,
        junctions: Junctions,
        scorer: Scorer,
        tables: torch.Tensor,
        device: str,
    ) -> None:
        self._scorer, self._tables = deepcopy(scorer).to(device), tables.to(device)
        self._turns = turns = network.turns
        self._near, self._head, self._owner, self._onto = (
            torch.tensor(each, dtype=torch.int64, device=device)
            for each in (junctions.near, network.head, turns.source, junctions.far[turns.target])
        )
        self._one_at_a_time = Lock()

    @torch.inference_mode()
    def costs(self, destinations: Ints, traffic: Ints, hours: int) -> Floats:
        """Queries × turns, given each query's two destination junctions and its row of traffic."""
        asked = (torch.tensor(each, device=self._tables.device) for each in (destinations, traffic))
        with self._one_at_a_time:
            rows = [
                self._price(start, destination, hour, hours)
                for destination, hour in zip(*asked, strict=True)
                for start in range(0, len(self._near), _ROADS_AT_ONCE)
            ]
            costs = torch.cat(rows).view(len(traffic), -1)
        return costs.cpu().numpy()

    def _price(
        self, start: int, destination: torch.Tensor, hour: torch.Tensor, hours: int
    ) -> torch.Tensor:
        stop = min(start + _ROADS_AT_ONCE, len(self._near))
        roads, turns = slice(start, stop), slice(*self._turns.offsets[[start, stop]].tolist())
        ends = self._near[roads], self._head[roads], destination.expand(stop - start, 2)
        options = self._owner[turns] - start, self._onto[turns]
        decisions = Decisions(torch.column_stack(ends), hour.expand(stop - start), *options)
        return self._scorer(self._tables, decisions, hours)
