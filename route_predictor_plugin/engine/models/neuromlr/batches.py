"""Training batches, built on the device, with no padding and no waiting for the host."""

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Array, grouped, spans
from ...core.clock import hour_stamp
from ...roads.network import Network
from ...routes.routes import Routes
from .junctions import Junctions
from .net import Decisions
from .traffic import Traffic


class Batches:
    """The decisions of some routes, shuffled. A road with one way on decides nothing.

    Every batch takes the same number of decisions with two options, with three, and so on. So all
    batches have one shape, and the layout of their ragged options is worked out once.
    """

    def __init__(
        self,
        network: Network,
        junctions: Junctions,
        traffic: Traffic,
        routes: Routes,
        size: int,
        rng: np.random.Generator,
        device: torch.device,
    ) -> None:
        self._device = device
        put, roads, turns = self._put, routes.roads, network.turns
        options = np.diff(turns.offsets).astype(np.int16)[roads.values]
        options[roads.offsets[1:] - 1] = 0
        self._by_options = grouped(options, 2)
        self._kinds = 2 + np.flatnonzero(self._by_options.lengths[2:])
        for kind in self._kinds.tolist():
            rng.shuffle(self._by_options.row(kind))
        self.decisions = int(self._by_options.lengths[2:].sum())
        self._order = put(self._by_options.values, torch.int32)
        self._roads, self._route = put(roads.values, torch.int32), put(roads.owners, torch.int32)
        self._last = put(roads.offsets[1:] - 1)
        self._traffic = put(traffic.rows(hour_stamp(routes.table["departure"])))
        self._first_turn, self._target = put(turns.offsets), put(turns.target)
        self._near, self._far, self._head = (
            put(junctions.near),
            put(junctions.far),
            put(network.head),
        )
        self._lay_out(size)

    def halve(self) -> bool:
        """Make the batches smaller, and say whether that was possible."""
        before = self.size
        self._lay_out(before // 2)
        return 0 < self.size < before

    def _put(self, array: Array, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self._device)

    def _lay_out(self, size: int) -> None:
        put, counts = self._put, self._by_options.lengths[self._kinds]
        shares = np.ceil(counts * min(max(size, 1) / max(self.decisions, 1), 1)).astype(int)
        self.size = int(shares.sum())
        options = np.repeat(self._kinds, shares)
        self._start = put(self._by_options.offsets[options])
        self._count, self._share = put(np.repeat(counts, shares)), put(np.repeat(shares, shares))
        self._slot = put(spans(np.zeros_like(shares), shares))
        self._owner = put(np.repeat(np.arange(self.size), options))
        self._rank = put(spans(np.zeros_like(options), options))

    def batch(self, step: int | Tensor, shortened: float = 0.0) -> tuple[Decisions, Tensor]:
        """The decisions of one step, and for each option whether the driver took it.

        A share `shortened` of them aim at a random later road of their route, not at its last.
        """
        place = self._order[self._start + (step * self._share + self._slot) % self._count].long()
        route = self._route[place]
        goal = self._last[route]
        if shortened:
            draw = torch.rand(self.size, device=place.device) / shortened
            goal = torch.minimum(goal, place + 1 + (draw * (goal - place)).long())
        road, destination = self._roads[place], self._roads[goal]
        option = self._target[self._first_turn[road][self._owner] + self._rank]
        ends = self._near[road], self._head[road], self._near[destination], self._far[destination]
        decisions = Decisions(
            torch.stack(ends, 1), self._traffic[route], self._owner, self._far[option]
        )
        return decisions, option == self._roads[place + 1][self._owner]
