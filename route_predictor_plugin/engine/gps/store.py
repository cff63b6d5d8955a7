"""Holds arrays in memory up to a limit, and spills the rest to a temporary folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeAlias

import numpy as np

from ..core.arrays import Array
from ..core.errors import InputError

#: An array, or the file that holds it.
Stored: TypeAlias = Array | Path
MEMORY_BYTES = 300 * 2**20


class NoRoomError(InputError):
    """The GPS is too large to sort. Unlike a bad file, this stops the reading of a folder."""


class Store:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._held_bytes = self._files = 0

    def put(self, arrays: Sequence[Array]) -> list[Stored]:
        self._held_bytes += sum(array.nbytes for array in arrays)
        if self._held_bytes <= MEMORY_BYTES:
            return list(arrays)
        return [self._save(array) for array in arrays]

    def _save(self, array: Array) -> Path:
        self._files += 1
        path = self._folder / f"{self._files}.npy"
        try:
            np.save(path, array, allow_pickle=False)
        except OSError as error:
            raise NoRoomError(
                f"The GPS could not be sorted in {self._folder.parent} ({error}); free some disk"
                " space there, or set TMPDIR to another folder."
            ) from error
        return path


def fetch(stored: Stored, rows: Array | None = None) -> Array:
    """A copy of a stored array, or of some of its rows."""
    array = np.load(stored, mmap_mode="r") if isinstance(stored, Path) else stored
    return np.array(array) if rows is None else np.asarray(array).take(rows, axis=0)
