"""Writes matrices as Open Matrix (OMX) 0.2, the HDF5 layout that transport models exchange."""

import os
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ...paths import full_path
from ..core.arrays import Array
from ..core.errors import InputError
from .saving import check_output, replacing, scratch

#: Tools number their zones with positive 32-bit integers. As a number, 007 would lose its zeros.
_ZONE_NUMBER = re.compile(r"[1-9][0-9]{0,8}")
_CELLS_PER_CHUNK = 100_000


class OmxOutput:
    """A file's destination. It is checked when made, as an `Output` is."""

    def __init__(self, path: str | os.PathLike[str], *, overwrite: bool) -> None:
        self._path, self._overwrite = full_path(path), overwrite
        if self._path.suffix.lower() != ".omx":
            raise InputError(f"'{self._path.name}' is no name for an OMX file; end it with .omx.")
        check_output(self._path, overwrite=overwrite)
        with scratch(self._path):
            pass

    def write(self, ids: Sequence[str], matrices: Mapping[str, Array], about: str) -> list[str]:
        """Write square matrices with a row for each of `ids`, and return notes for the user.

        The lookup `zone` has a number for each row: its id, if all ids are numbers. Otherwise it
        counts from 1, and the lookup `zone_id` has the ids as UTF-8.
        """
        import h5py

        count = len(ids)
        are_numbers = all(map(_ZONE_NUMBER.fullmatch, ids))
        # Readers built on PyTables see only chunked matrices. The standard allows only zlib.
        chunks = min(max(_CELLS_PER_CHUNK // count, 1), count), count
        storage = {"chunks": chunks, "compression": "gzip", "compression_opts": 1, "shuffle": True}
        with (
            replacing(self._path, overwrite=self._overwrite) as draft,
            draft.open("w+b") as stream,
            h5py.File(stream, "w") as file,
        ):
            file.attrs["OMX_VERSION"] = np.bytes_("0.2")
            file.attrs["SHAPE"] = np.array([count, count], np.int32)
            file.attrs["DESCRIPTION"] = np.bytes_(about.encode())
            for name, cells in matrices.items():
                dataset = file.create_dataset(f"data/{name}", data=cells, **storage)
                if cells.dtype.kind == "f":
                    dataset.attrs["NA"] = np.nan
            file["lookup/zone"] = np.array(ids if are_numbers else range(1, count + 1), np.int32)
            if are_numbers:
                return []
            file["lookup/zone_id"] = np.array([each.encode() for each in ids])
        return [
            "OMX numbers its zones, and these ids are not all whole numbers from 1. So the lookup"
            f" 'zone' counts from 1 to {count}, and the lookup 'zone_id' has the ids."
        ]
