"""Cuts rows of unequal size into batches of about one size."""

from itertools import pairwise

import numpy as np

from .arrays import Ints


def batch_bounds(offsets: Ints, most: int) -> list[tuple[int, int]]:
    """The start and stop of runs of rows that hold at most so many values, or else one row.

    There is at least one, though it be empty.
    """
    rows, edges = len(offsets) - 1, [0]
    while edges[-1] < rows:
        fitting = np.searchsorted(offsets, offsets[edges[-1]] + most, side="right") - 1
        edges.append(max(int(fitting), edges[-1] + 1))
    return list(pairwise(edges)) or [(0, 0)]
