"""Cuts rows of unequal size into batches of about one size."""

from itertools import pairwise

import numpy as np

from .arrays import Ints


def batch_bounds(offsets: Ints, most: int) -> list[tuple[int, int]]:
    """The first row and the end row of each batch. With no rows, there is one empty batch.

    A batch holds at most `most` values, except that a row with more is a batch by itself.
    """
    rows, edges = len(offsets) - 1, [0]
    while edges[-1] < rows:
        fitting = np.searchsorted(offsets, offsets[edges[-1]] + most, side="right") - 1
        edges.append(max(int(fitting), edges[-1] + 1))
    return list(pairwise(edges)) or [(0, 0)]
