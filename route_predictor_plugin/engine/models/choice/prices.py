"""What each road and each turn costs."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...roads.network import Network


class Prices(NamedTuple):
    roads: Floats  #: One row, or a row for each daypart and then one for an unknown time.
    turns: Floats

    def whole(self, network: Network) -> Floats:
        """The cost of each turn with the road that it enters, for each row."""
        return np.take(self.roads, network.turns.target, -1) + self.turns

    def scaled(self, factor: float) -> "Prices":
        return Prices(self.roads * factor, self.turns * factor)
