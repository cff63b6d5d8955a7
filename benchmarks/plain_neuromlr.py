"""NeuroMLR the plain way: padded batches from Python lists, and an MLP on concatenated vectors."""

import random
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from route_predictor_plugin.engine.core.arrays import Floats, Ints
from route_predictor_plugin.engine.models.base import Model, Queries, Training, Weights
from route_predictor_plugin.engine.models.neuromlr.junctions import Junctions
from route_predictor_plugin.engine.roads.search import Costs

EPOCHS, BATCH_TRIPS = 50, 32
_WIDTH, _HIDDEN = 128, 256


class PlainNetwork(nn.Module):
    def __init__(self, training: Training) -> None:
        super().__init__()
        junctions = Junctions.of(training.network)
        start = junctions.lipschitz(_WIDTH, np.random.default_rng(0))
        self.embedding = nn.Parameter(torch.tensor(np.ascontiguousarray(start)))
        matrix = junctions.convolution().tocoo()
        with torch.sparse.check_sparse_tensor_invariants():
            adjacency = torch.sparse_coo_tensor(np.array(matrix.coords), matrix.data, matrix.shape)
        self.adjacency = nn.Buffer(adjacency.float().coalesce())
        self.ends = nn.Buffer(torch.tensor(np.column_stack([junctions.near, junctions.far])))
        self.gcn = nn.ModuleList(nn.Linear(_WIDTH, _WIDTH) for _ in range(2))
        widths = pairwise([6 * _WIDTH, _HIDDEN, _HIDDEN, _HIDDEN])
        hidden = (layer for each in widths for layer in (nn.Linear(*each), nn.ReLU()))
        self.mlp = nn.Sequential(*hidden, nn.Linear(_HIDDEN, 1))

    def junctions(self) -> Tensor:
        first = (self.adjacency @ self.gcn[0](self.embedding)).relu()
        return self.adjacency @ self.gcn[1](first)

    def forward(self, junctions: Tensor, triples: list[list[tuple[int, int, int]]]) -> Tensor:
        """Log-probabilities of (road, next road, destination), where −1 is padding."""
        roads = torch.tensor(triples, device=junctions.device)
        scores = self.mlp(junctions[self.ends[roads]].flatten(2)).squeeze(2)
        return scores.masked_fill(roads[..., 1] < 0, -torch.inf).log_softmax(1)


class PlainNeuroMLR(Model):
    def __init__(self, training: Training, device: torch.device) -> None:
        super().__init__(training.network, training.observed, Weights())
        self.net, self._routes = PlainNetwork(training).to(device), training.train.roads
        turns = self.network.turns
        onward = [each.tolist() for each in np.split(turns.target, turns.offsets[1:-1])]
        most = max(map(len, onward))
        self._onward = [each + [-1] * (most - len(each)) for each in onward]

    def batches(self) -> Iterator[int]:
        """Train, and give the number of trips after each step."""
        optimiser, shuffler = torch.optim.Adam(self.net.parameters(), 1e-3), random.Random(0)
        order = list(range(self._routes.rows))
        for _ in range(EPOCHS):
            shuffler.shuffle(order)
            for start in range(0, len(order), BATCH_TRIPS):
                trips = [self._routes.row(n).tolist() for n in order[start : start + BATCH_TRIPS]]
                steps = [(a, b, trip[-1]) for trip in trips for a, b in pairwise(trip)]
                triples = [self._options(road, goal) for road, _, goal in steps]
                taken = [self._onward[road].index(onto) for road, onto, _ in steps]
                loss = -self.net(self.net.junctions(), triples)[range(len(taken)), taken].mean()
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
                yield len(trips)

    def costs(self, queries: Queries) -> Costs:
        goals, junctions = queries.ends.destinations[:, 0], self.net.junctions().detach()

        @torch.no_grad()
        def turn_costs(query: Ints, road: Ints) -> Floats:
            triples = list(map(self._options, road.tolist(), goals[query].tolist()))
            costs = -self.net(junctions, triples).cpu().numpy()
            return costs[np.isfinite(costs)]

        return Costs(turn_costs)

    def _options(self, road: int, goal: int) -> list[tuple[int, int, int]]:
        return [(road, onto, goal) for onto in self._onward[road]]
