"""The shortest path, which needs no training."""

from functools import cached_property

import numpy as np

from ..core.arrays import Floats
from ..roads.search import Costs
from .base import Model, Queries, additive_costs


class Shortest(Model):
    keeps_route_for_own_ends = True
    follows_new_costs = True

    @cached_property
    def _turn_costs(self) -> Floats:
        """The length of the road that each turn enters."""
        return self.network.length_m.astype(np.float32)[self.network.turns.target]

    def costs(self, queries: Queries) -> Costs:
        return additive_costs(self.network, queries.ends, self._turn_costs, self.network.length_m)
