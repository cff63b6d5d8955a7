"""Turns pieces of line into directed roads.

Roads are numbered by position and shape, so the order of the input's features does not matter.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints, Ragged
from .network import steps_m
from .rules import BACKWARD, FORWARD
from .topology import Pieces, flipped, position_keys

_MORTON_CELL_M = 64.0
#: 2⁶⁴ / the golden ratio, as in Fibonacci hashing.
_HASH_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


class DirectedRoads(NamedTuple):
    """The arrays of a `Network`, and the line that each road came from."""

    shapes: Ragged
    line: Ints
    tail: Ints
    head: Ints
    opposite: Ints
    is_backward: Bools  #: Whether each runs against the drawing of its line.


def share_stored_twice(pieces: Pieces) -> float:
    """The share of pieces that another one retraces the other way."""
    return float(np.isin(*_fingerprints(pieces)).mean())


def directed_roads(
    pieces: Pieces, directions: Ints, rank: Ints, *, keep_duplicates: bool
) -> DirectedRoads:
    """One road for each direction in which a piece may be travelled.

    `directions` and `rank` have one entry per line. Of identical roads only one is kept, preferring
    one that runs as its line was drawn, then the lowest `rank`. `keep_duplicates` drops only the
    reversed roads that repeat a drawn one.
    """
    forward, backward = (
        np.flatnonzero(directions[pieces.line] & bit) for bit in (FORWARD, BACKWARD)
    )
    piece = np.concatenate([forward, backward])
    is_back = np.arange(len(piece)) >= len(forward)
    drawn, mirrored = (prints[piece] for prints in _fingerprints(pieces))
    own, reverse = np.where(is_back, mirrored, drawn), np.where(is_back, drawn, mirrored)
    order = np.lexsort((rank[pieces.line[piece]], is_back, own))
    is_first = ~pd.Index(own[order]).duplicated()
    if keep_duplicates:
        is_first |= ~is_back[order] | ~np.isin(own[order], own[~is_back])
    kept = order[is_first]
    shapes = flipped(pieces.shapes.take(piece[kept]), is_back[kept])

    starts, ends = shapes.firsts, shapes.lasts
    length_mm = shapes.sums(np.rint(1000 * steps_m(shapes)))
    tie_breakers = (
        rank[pieces.line[piece[kept]]],
        length_mm,
        position_keys(shapes.values[shapes.offsets[:-1] + 1]),
    )
    order = np.lexsort(
        (*tie_breakers, position_keys(ends), position_keys(starts), _morton_codes(starts))
    )
    kept = kept[order]
    piece, is_back = piece[kept], is_back[kept]
    tail = np.where(is_back, pieces.head[piece], pieces.tail[piece])
    head = np.where(is_back, pieces.tail[piece], pieces.head[piece])
    junction = pd.factorize(np.column_stack([tail, head]).ravel())[0].astype(np.int32)
    tail, head = junction.reshape(-1, 2).T.copy()
    opposite = _opposites(own[kept], reverse[kept])
    return DirectedRoads(shapes.take(order), pieces.line[piece], tail, head, opposite, is_back)


def _hash_pairs(values: Ints, salt: Ints) -> Ints:
    return pd.util.hash_array(
        values.astype(np.uint64) * _HASH_MULTIPLIER + pd.util.hash_array(salt)
    )


def _fingerprints(pieces: Pieces) -> tuple[Ints, Ints]:
    """A 64-bit hash of each piece's junctions and vertices: as drawn, and the other way."""
    shapes, owners = pieces.shapes, pieces.shapes.owners
    keys, vertex = position_keys(shapes.values), np.arange(len(owners))
    tail, head = pieces.tail.astype(np.int64), pieces.head.astype(np.int64)
    drawn = _hash_pairs(keys, vertex - shapes.offsets[owners])
    mirrored = _hash_pairs(keys, shapes.offsets[owners + 1] - 1 - vertex)
    return (
        np.add.reduceat(drawn, shapes.offsets[:-1]) + _hash_pairs(tail, head),
        np.add.reduceat(mirrored, shapes.offsets[:-1]) + _hash_pairs(head, tail),
    )


def _opposites(own: Ints, reverse: Ints) -> Ints:
    """Each road's opposite or −1, from its fingerprint and that of its reverse.

    Among duplicates, the nth copy of a road is paired with the nth copy of its reverse.
    """
    copy = pd.Series(own).groupby(own).cumcount().to_numpy().astype(np.uint64)
    opposite = pd.Index(own + copy).get_indexer(reverse + copy).astype(np.int32)
    return np.where(opposite == np.arange(len(own)), np.int32(-1), opposite)


def _morton_codes(xy: Floats) -> Ints:
    """Each point's Morton (Z-order) code. Sorting by it keeps nearby roads close in memory."""
    cells = (np.floor(xy / _MORTON_CELL_M) + 2**15).astype(np.int64)
    for shift, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        cells = (cells | cells << shift) & mask
    return cells[:, 0] | cells[:, 1] << 1
