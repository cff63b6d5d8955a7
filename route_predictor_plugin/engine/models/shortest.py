"""The shortest path, which needs no training."""

from ..roads.search import Costs
from .base import Model, Queries, additive_costs


class Shortest(Model):
    def costs(self, queries: Queries) -> Costs:
        network = self.network
        turns = network.length_m[network.turns.target]
        return additive_costs(network, queries.ends, turns, network.length_m)
