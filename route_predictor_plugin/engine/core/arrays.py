"""Array types, and ragged arrays: rows of unequal length, stored as in a CSR matrix."""

from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

# These allow any bit width. A field or function that needs one, such as int32, says so.
Array: TypeAlias = NDArray[Any]
Ints: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.floating[Any]]
Bools: TypeAlias = NDArray[np.bool_]


def offsets_of(lengths: Ints | Bools) -> Ints:
    """Where each row starts, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.add.accumulate(lengths, dtype=np.int64, out=offsets[1:])
    return offsets


def spans(starts: Ints, lengths: Ints) -> Ints:
    """The ranges start, start + 1, … of the given lengths, end to end."""
    offsets = offsets_of(lengths)
    return (starts - offsets[:-1]).repeat(lengths) + np.arange(offsets[-1])


class Ragged(NamedTuple):
    """Row i is `values[offsets[i]:offsets[i + 1]]`. It can be passed to a numba kernel."""

    values: Array
    offsets: Ints

    @classmethod
    def from_rows(cls, rows: Sequence[Any], dtype: type = np.int32) -> "Ragged":
        values: Array = np.concatenate(rows).astype(dtype) if len(rows) else np.empty(0, dtype)
        return cls(values, offsets_of(np.array([len(row) for row in rows], np.int64)))

    @classmethod
    def concatenate(cls, parts: Sequence["Ragged"]) -> "Ragged":
        lengths = np.concatenate([part.lengths for part in parts])
        return cls(np.concatenate([part.values for part in parts]), offsets_of(lengths))

    @property
    def rows(self) -> int:
        return len(self.offsets) - 1

    @property
    def lengths(self) -> Ints:
        return self.offsets[1:] - self.offsets[:-1]

    @property
    def owners(self) -> Ints:
        """The row of each value."""
        return np.arange(self.rows, dtype=np.int32).repeat(self.lengths)

    @property
    def firsts(self) -> Array:
        return self.values[self.offsets[:-1]]

    @property
    def lasts(self) -> Array:
        return self.values[self.offsets[1:] - 1]

    def row(self, row: int) -> Array:
        return self.values[self.offsets[row] : self.offsets[row + 1]]

    def positions(self, rows: Ints) -> Ints:
        """Where in `values` these rows lie."""
        return spans(self.offsets[rows], self.offsets[rows + 1] - self.offsets[rows])

    def take(self, rows: Ints) -> "Ragged":
        lengths = self.offsets[rows + 1] - self.offsets[rows]
        return Ragged(self.values[self.positions(rows)], offsets_of(lengths))

    def keep(self, kept: Bools) -> "Ragged":
        """The same rows, with only the values marked."""
        return Ragged(self.values[kept], offsets_of(kept)[self.offsets])

    def sums(self, amounts: Floats) -> Floats:
        """Add up one amount per value, row by row."""
        return np.bincount(self.owners, amounts, self.rows)


def grouped(keys: Ints, groups: int) -> Ragged:
    """Row k lists, in order, the positions at which `keys` is k."""
    order = np.argsort(keys, kind="stable").astype(np.int32)
    return Ragged(order, offsets_of(np.bincount(keys, minlength=groups)))
