"""What each road and each turn costs."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Floats
from ...roads.network import Network


class LearnedCosts(NamedTuple):
    roads: Floats  #: One row, or a row for each daypart and then one for an unknown time.
    turns: Floats  #: Of the turn alone, without the road that it enters.

    def combined(self, network: Network) -> Floats:
        """The cost of each turn plus that of the road it enters, for each row of `roads`."""
        return np.take(self.roads, network.turns.target, axis=-1) + self.turns

    def scaled(self, factor: float) -> "LearnedCosts":
        return LearnedCosts(self.roads * factor, self.turns * factor)
