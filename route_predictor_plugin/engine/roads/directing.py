"""Turns pieces of line into directed roads, in an order that only their shapes decide."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints, Ragged
from .rules import BACKWARD, FORWARD
from .topology import Pieces, flipped, spot_keys

_CELL_M = 64.0
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class Directed(NamedTuple):
    shapes: Ragged
    line: Ints
    tail: Ints
    head: Ints
    opposite: Ints


def share_stored_twice(pieces: Pieces) -> float:
    """The share of pieces that another one retraces the other way."""
    return float(np.isin(*_fingerprints(pieces)).mean())


def directed(pieces: Pieces, ways: Ints, rank: Ints, *, keep_duplicates: bool) -> Directed:
    """One road for each way in which a piece's line may be travelled.

    Of roads with the same shape, one that was drawn that way is kept, then that of least `rank`.
    """
    forward, backward = (np.flatnonzero(ways[pieces.line] & way) for way in (FORWARD, BACKWARD))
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
    length_mm = shapes.sums(_steps_mm(shapes))
    keys = (
        rank[pieces.line[piece[kept]]],
        length_mm,
        spot_keys(shapes.values[shapes.offsets[:-1] + 1]),
    )
    order = np.lexsort((*keys, spot_keys(ends), spot_keys(starts), _z_order(starts)))
    kept = kept[order]
    piece, is_back = piece[kept], is_back[kept]
    tail = np.where(is_back, pieces.head[piece], pieces.tail[piece])
    head = np.where(is_back, pieces.tail[piece], pieces.head[piece])
    junction = pd.factorize(np.column_stack([tail, head]).ravel())[0].astype(np.int32)
    tail, head = junction.reshape(-1, 2).T.copy()
    opposite = _opposites(own[kept], reverse[kept])
    return Directed(shapes.take(order), pieces.line[piece], tail, head, opposite)


def _steps_mm(shapes: Ragged) -> Floats:
    steps = np.rint(1000 * np.hypot(*np.diff(shapes.values, axis=0, prepend=0.0).T))
    steps[shapes.offsets[:-1]] = 0
    return steps


def _mixed(values: Ints, salt: Ints) -> Ints:
    return pd.util.hash_array(values.astype(np.uint64) * _MIXER + pd.util.hash_array(salt))


def _fingerprints(pieces: Pieces) -> tuple[Ints, Ints]:
    """A 64-bit hash of each piece's junctions and vertices: as drawn, and the other way."""
    shapes, owners = pieces.shapes, pieces.shapes.owners
    keys, places = spot_keys(shapes.values), np.arange(len(owners))
    tail, head = pieces.tail.astype(np.int64), pieces.head.astype(np.int64)
    drawn = _mixed(keys, places - shapes.offsets[owners])
    mirrored = _mixed(keys, shapes.offsets[owners + 1] - 1 - places)
    return (
        np.add.reduceat(drawn, shapes.offsets[:-1]) + _mixed(tail, head),
        np.add.reduceat(mirrored, shapes.offsets[:-1]) + _mixed(head, tail),
    )


def _opposites(own: Ints, reverse: Ints) -> Ints:
    """Pair roads with their reverses, the nth copy of one with the nth copy of the other."""
    copy = pd.Series(own).groupby(own).cumcount().to_numpy().astype(np.uint64)
    opposite = pd.Index(own + copy).get_indexer(reverse + copy).astype(np.int32)
    return np.where(opposite == np.arange(len(own)), np.int32(-1), opposite)


def _z_order(xy: Floats) -> Ints:
    """Each place's position on a Morton curve, which keeps neighbours close in memory."""
    cells = (np.floor(xy / _CELL_M) + 2**15).astype(np.int64)
    for shift, mask in ((8, 0x00FF00FF), (4, 0x0F0F0F0F), (2, 0x33333333), (1, 0x55555555)):
        cells = (cells | cells << shift) & mask
    return cells[:, 0] | cells[:, 1] << 1
