"""The shortest path, which needs no training."""

from functools import cached_property

import numpy as np

from ..core.arrays import Floats
from ..roads.search import Costs
from .base import Model, Queries, additive_costs


class Shortest(Model):
    @cached_property
    def _turns_m(self) -> Floats:
        return self.network.length_m.astype(np.float32)[self.network.turns.target]

    def costs(self, queries: Queries) -> Costs:
        return additive_costs(self.network, queries.ends, self._turns_m, self.network.length_m)
