"""A layer that is made batch by batch, so that it need never be in memory whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.batching import batch_bounds

BATCH_VERTICES = 500_000


class Batch(NamedTuple):
    """Some rows of a layer."""

    table: pd.DataFrame
    shapes: Ragged  #: Each row's (longitude, latitude) vertices; none if it has no geometry.


@dataclass(frozen=True)
class Layer:
    """Points or lines, with their attributes. The batches can be gone through once."""

    kind: Literal["Point", "LineString"]
    rows: int
    vertices: int  #: At most.
    batches: Iterator[Batch]  #: At least one, even with no rows, since it names the columns.


def points(lonlat: Floats) -> Ragged:
    """A shape for each position, which is empty where the position is NaN."""
    is_placed = ~(np.isnan(lonlat[:, 0]) | np.isnan(lonlat[:, 1]))
    return Ragged(np.compress(is_placed, lonlat, axis=0), offsets_of(is_placed))


def line_layer(vertices: Ints, make: Callable[[Ints], Batch]) -> Layer:
    """Lines with at most so many vertices each. `make` gives the batch of any of their rows."""
    offsets = offsets_of(vertices)
    batches = (make(np.arange(*bounds)) for bounds in batch_bounds(offsets, BATCH_VERTICES))
    return Layer("LineString", len(vertices), int(offsets[-1]), batches)


def layer_of_lines(lines: Ragged, table: pd.DataFrame) -> Layer:
    """Lines that are already made, one for each row of a table."""
    return line_layer(lines.lengths, lambda rows: Batch(table.iloc[rows], lines.take(rows)))
