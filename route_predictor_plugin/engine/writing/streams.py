"""A layer that is made batch by batch, so that a large one is never all in memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...layers import Geometry
from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.batching import batch_bounds

BATCH_VERTICES = 500_000


class Batch(NamedTuple):
    """Some rows of a layer."""

    table: pd.DataFrame
    #: Each row's (longitude, latitude) vertices, or in a polygon layer its shapely Polygons.
    #: A row with no geometry is empty.
    shapes: Ragged


@dataclass(frozen=True)
class Layer:
    """Points, lines or polygons in WGS 84, with their attributes."""

    kind: Geometry | None  #: None for a table with no geometry.
    rows: int
    vertices: int  #: An upper bound on the total.
    #: Can be iterated only once. An empty layer has one empty batch, which gives the columns.
    batches: Iterator[Batch]
    notes: tuple[str, ...] = ()  #: What a reader of the layer should know.


def points(lonlat: Floats) -> Ragged:
    """The shapes of a point layer. A position that is NaN gives a row with no geometry."""
    is_placed = ~(np.isnan(lonlat[:, 0]) | np.isnan(lonlat[:, 1]))
    return Ragged(np.compress(is_placed, lonlat, axis=0), offsets_of(is_placed))


def layer_of_points(lonlat: Floats, table: pd.DataFrame) -> Layer:
    """A layer with a (longitude, latitude), or NaN, for each row of a table."""
    batch = Batch(table, points(lonlat.reshape(-1, 2)))
    return Layer("Point", len(table), len(table), iter([batch]))


def layer_of_table(table: pd.DataFrame) -> Layer:
    """A layer with no geometry."""
    starts = range(0, max(len(table), 1), BATCH_VERTICES)
    parts = (table.iloc[start : start + BATCH_VERTICES] for start in starts)
    batches = (
        Batch(part, Ragged(np.empty((0, 2)), np.zeros(len(part) + 1, int))) for part in parts
    )
    return Layer(None, len(table), 0, batches)


def line_layer(vertices: Ints, make: Callable[[Ints], Batch]) -> Layer:
    """A layer whose lines are made on demand: `make` takes row numbers and returns their batch.

    `vertices` is an upper bound for each row, by which the batches are sized.
    """
    offsets = offsets_of(vertices)
    batches = (make(np.arange(*bounds)) for bounds in batch_bounds(offsets, BATCH_VERTICES))
    return Layer("LineString", len(vertices), int(offsets[-1]), batches)


def layer_of_lines(lines: Ragged, table: pd.DataFrame) -> Layer:
    """A layer of existing lines, one for each row of a table."""
    return line_layer(lines.lengths, lambda rows: Batch(table.iloc[rows], lines.take(rows)))
