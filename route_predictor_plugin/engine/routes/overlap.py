"""Overlap between a predicted route and the route that was driven."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Floats, Ragged
from ..core.kernels import kernel


class Overlap(NamedTuple):
    """One value per pair of routes."""

    precision: Floats
    recall: Floats

    @property
    def f1(self) -> Floats:
        return 2 * self.precision * self.recall / np.maximum(self.precision + self.recall, 1e-12)


def overlap(predicted: Ragged, driven: Ragged, weight: Floats, *, ends: bool = True) -> Overlap:
    """Score routes as sets of directed roads, so that a loop counts once.

    `weight` is each road's length, or 1 to score by count. Without `ends`, the driven route's
    first and last road count on neither side. Two empty sets agree.
    """
    shared, in_predicted, in_driven = _weights(predicted, driven, weight, ends)
    both_empty = (in_predicted == 0) & (in_driven == 0)
    precision, recall = (shared / np.maximum(size, 1e-12) for size in (in_predicted, in_driven))
    return Overlap(np.where(both_empty, 1.0, precision), np.where(both_empty, 1.0, recall))


@kernel
def _weights(predicted: Ragged, driven: Ragged, weight: Floats, ends: bool) -> tuple[Floats, ...]:
    """For each pair, the total weight of the shared, the predicted and the driven roads."""
    pairs = len(driven.offsets) - 1
    shared, in_predicted, in_driven = np.zeros(pairs), np.zeros(pairs), np.zeros(pairs)
    # The last pair in which each road was seen, so that no set needs clearing between pairs.
    last_predicted, last_driven = np.full(len(weight), -1), np.full(len(weight), -1)
    for pair in range(pairs):
        truth = driven.values[driven.offsets[pair] : driven.offsets[pair + 1]]
        if not ends:
            for road in (truth[0], truth[-1]):
                last_predicted[road] = last_driven[road] = pair
        for road in truth:
            if last_driven[road] != pair:
                last_driven[road] = pair
                in_driven[pair] += weight[road]
        for road in predicted.values[predicted.offsets[pair] : predicted.offsets[pair + 1]]:
            if last_predicted[road] != pair:
                last_predicted[road] = pair
                in_predicted[pair] += weight[road]
                if last_driven[road] == pair:
                    shared[pair] += weight[road]
    return shared, in_predicted, in_driven
