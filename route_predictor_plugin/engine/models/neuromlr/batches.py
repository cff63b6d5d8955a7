"""Training batches, built on the device, with no padding and no waiting for the host."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from ...core.arrays import Array, grouped, offsets_of, spans
from ...core.clock import hour_stamp
from ...roads.network import Network
from ...routes.routes import Routes
from .junctions import Junctions
from .net import Decisions
from .traffic import Traffic

#: Decisions whose activations fit in a CPU's cache. A GPU is quickest on a whole batch.
_PART_SIZE = 4096


class Batches:
    """The decisions of some routes, shuffled. A road with only one next road is no decision.

    Batches are stratified by the number of options: each takes the same number of decisions with
    two options, with three, and so on. So all batches have one shape, as a CUDA graph needs.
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
        roads, turns = routes.roads, network.turns
        last_positions = roads.offsets[1:] - 1
        options = np.diff(turns.offsets).astype(np.int16)[roads.values]
        options[last_positions] = 0
        #: Row n lists the positions in `routes.roads.values` at which a driver had n options.
        self._strata = grouped(options, 2)
        self._option_counts = 2 + np.flatnonzero(self._strata.lengths[2:])
        for count in self._option_counts.tolist():
            rng.shuffle(self._strata.row(count))
        self.decisions = int(self._strata.lengths[2:].sum())

        self._positions = self._tensor(self._strata.values, torch.int32)
        self._roads = self._tensor(roads.values, torch.int32)
        self._route = self._tensor(roads.owners, torch.int32)
        self._last_position = self._tensor(last_positions)
        traffic_row = traffic.rows(hour_stamp(routes.table["departure"]))
        self._traffic = self._tensor(traffic.vectors[traffic_row], torch.float32)
        self._first_turn, self._target = self._tensor(turns.offsets), self._tensor(turns.target)
        self._near, self._far = self._tensor(junctions.near), self._tensor(junctions.far)
        self._head = self._tensor(network.head)
        self._resize(size)

    def halve(self) -> bool:
        """Make the batches smaller, and say whether that was possible."""
        before = self.size
        self._resize(before // 2)
        return 0 < self.size < before

    def batch(self, step: int | Tensor, random_share: float = 0.0) -> tuple[Decisions, Tensor]:
        """The decisions of one step, and for each option whether the driver took it.

        For `random_share` of the decisions, the destination is a random later road of the route.
        """
        in_stratum = (step * self._stratum_quota + self._slot) % self._stratum_size
        position = self._positions[self._stratum_start + in_stratum].long()
        route = self._route[position]
        goal = self._last_position[route]
        if random_share:
            # A draw of 1 or more points past the route's end, and so keeps the true destination.
            draw = torch.rand(self.size, device=position.device) / random_share
            goal = torch.minimum(goal, position + 1 + (draw * (goal - position)).long())
        road, destination = self._roads[position], self._roads[goal]
        option = self._target[self._first_turn[road][self._owner] + self._rank]
        ends = self._near[road], self._head[road], self._near[destination], self._far[destination]
        decisions = Decisions(
            torch.stack(ends, 1), self._traffic[route], self._owner, self._far[option]
        )
        return decisions, option == self._roads[position + 1][self._owner]

    def parts(
        self, step: int | Tensor, random_share: float = 0.0
    ) -> Iterator[tuple[Decisions, Tensor]]:
        """The same as `batch`, in parts of at most `_PART_SIZE` decisions on a CPU."""
        (junctions, traffic, owner, onto), taken = self.batch(step, random_share)
        for rows, options in self._parts:
            owner_in_part = owner[options] - rows.start
            part = Decisions(junctions[rows], traffic[rows], owner_in_part, onto[options])
            yield part, taken[options]

    def _resize(self, size: int) -> None:
        """Give each stratum its quota of a batch of about `size`, and index the batch's layout."""
        sizes = self._strata.lengths[self._option_counts]
        quotas = np.ceil(sizes * min(max(size, 1) / max(self.decisions, 1), 1)).astype(int)
        self.size = int(quotas.sum())
        # For each decision of a batch: its stratum, and its slot within the stratum's quota.
        options = np.repeat(self._option_counts, quotas)
        self._stratum_start = self._tensor(self._strata.offsets[options])
        self._stratum_size = self._tensor(np.repeat(sizes, quotas))
        self._stratum_quota = self._tensor(np.repeat(quotas, quotas))
        self._slot = self._tensor(spans(np.zeros_like(quotas), quotas))
        # For each option: its decision, and its rank among that decision's options.
        self._owner = self._tensor(np.repeat(np.arange(self.size), options))
        self._rank = self._tensor(spans(np.zeros_like(options), options))
        # For each part: its decisions, and their options.
        part_size = _PART_SIZE if self._device.type == "cpu" else max(self.size, 1)
        bounds, first_option = [*range(0, self.size, part_size), self.size], offsets_of(options)
        self._parts = [
            (slice(start, stop), slice(int(first_option[start]), int(first_option[stop])))
            for start, stop in pairwise(bounds)
        ]

    def _tensor(self, array: Array, dtype: torch.dtype = torch.int64) -> Tensor:
        return torch.tensor(array, dtype=dtype, device=self._device)
