"""Reads cells that each hold a list of ids, such as `12,7,40`, `[12, 7, 40]` or `12_7_40`."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from ..core.arrays import Ints, Ragged, offsets_of
from .columns import coded, texts

_SEPARATORS = (",", ";", "|", "_", "->", ">", "-")
_SAMPLE_ROWS = 2000


def read_id_lists(column: pa.Array, known: pa.Array) -> tuple[Ragged, pa.Array]:
    """Each cell's ids as codes, and the id that each code stands for.

    An id may itself hold a comma or an underscore, so text is split in the way that gives the
    most lists of `known` ids.
    """
    if pa.types.is_nested(column.type):
        return _coded_lists(column)
    cells = pc.replace_substring_regex(texts(column), "^'-", "-")  # As our CSV files escape it.
    sample = cells.take(np.arange(0, len(cells), len(cells) // _SAMPLE_ROWS + 1))

    def known_lists(split: Callable[[pa.Array], pa.Array]) -> int:
        lists, names = _coded_lists(split(sample))
        return int((lists.keep(index_among(known, names)[lists.values] < 0).lengths == 0).sum())

    splits: list[Callable[[pa.Array], pa.Array]] = [
        partial(_split_at, separator, known)
        for separator in _SEPARATORS
        if pc.any(pc.match_substring(sample, separator)).as_py()
    ]
    best = max([*splits, _split_loosely], key=known_lists)
    return _coded_lists((best if known_lists(best) else _split_loosely)(cells))


def index_among(known: pa.Array, names: pa.Array) -> Ints:
    """Each name's index in `known`, or -1."""
    return pc.index_in(names, known).fill_null(-1).to_numpy()


def _coded_lists(lists: pa.Array) -> tuple[Ragged, pa.Array]:
    codes, names = coded(lists.flatten())
    named = Ragged(codes, offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy()))
    return named.keep(np.asarray(pc.not_equal(names, ""))[codes]), names


def _split_loosely(cells: pa.Array) -> pa.Array:
    """Split lists written as JSON, or separated by commas, semicolons, bars or else spaces."""
    cells = pc.replace_substring_regex(cells, r"""^[\[({]|[\])}]$|["']""", "")
    for mark in ";|":
        cells = pc.replace_substring(cells, mark, ",")
    if pc.any(pc.match_substring(cells, ",")).as_py():
        return pc.split_pattern(cells, ",")
    return pc.utf8_split_whitespace(cells)


def _split_at(separator: str, known: pa.Array, cells: pa.Array) -> pa.Array:
    """Split at one separator, except inside a known id. The longest such id wins."""
    lists = pc.split_pattern(cells, separator)
    compound = set(known.filter(pc.match_substring(known, separator)).to_pylist())
    if not compound:
        return lists
    most_pieces: dict[str, int] = {}  # Of the known ids that begin with each piece.
    for first, *rest in (each.split(separator) for each in compound):
        most_pieces[first] = max(most_pieces.get(first, 0), 1 + len(rest))

    def rejoined(pieces: list[str]) -> list[str]:
        found, start = [], 0
        while start < len(pieces):
            size = most_pieces.get(pieces[start], 1)
            while size > 1 and separator.join(pieces[start : start + size]) not in compound:
                size -= 1
            found.append(separator.join(pieces[start : start + size]))
            start += size
        return found

    return pa.array(map(rejoined, lists.to_pylist()), lists.type)
