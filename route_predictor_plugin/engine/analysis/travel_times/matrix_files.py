"""The answer of `Study.matrix`, and its files."""

import os
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from ....layers import MATRIX
from ....paths import full_path
from ...core.arrays import Array
from ...core.findings import Finding
from ...core.progress import Progress
from ...writing.omx import OmxOutput
from ...writing.outputs import Output
from ...writing.streams import BATCH_VERTICES, Layer, layer_of_table


@dataclass(frozen=True)
class Matrix:
    zone_count: int
    #: The pairs whose time and length are empty, counting those with a zone off the network.
    pairs_without_route: int
    at: str | None  #: The departure that the modelled figures are for.
    period: str  #: The period of the observed trips.
    notes: list[str]
    findings: list[Finding]
    _ids: list[str] = field(repr=False)
    _cells: dict[str, Array] = field(repr=False, compare=False)

    @property
    def ids(self) -> list[str]:
        """The zones, in the order of the rows and the columns of `cells`."""
        return self._ids

    @property
    def cells(self) -> dict[str, Array]:
        """Arrays of origins × destinations: `length_m`, and `time_s` and `observed_trips` where
        the study has times and trips. A pair with no route is NaN."""
        return self._cells

    @property
    def layer(self) -> pd.DataFrame:
        """A table with one row for each pair."""
        return self.rows_from(0, self.zone_count).astype({"origin": str, "destination": str})

    def rows_from(self, first: int, stop: int) -> pd.DataFrame:
        """The table's rows for the origins from `first` up to `stop`."""
        zone = np.arange(self.zone_count)
        origins = zone[first:stop]
        table = pd.DataFrame(
            {
                "origin": pd.Categorical.from_codes(origins.repeat(self.zone_count), self.ids),
                "destination": pd.Categorical.from_codes(np.tile(zone, len(origins)), self.ids),
                "time_s": np.nan,
                "length_m": np.nan,
                "observed_trips": 0,
            }
        )
        for name, cells in self.cells.items():
            # Rounding again removes the digits that float32 added.
            table[name] = cells[first:stop].ravel().astype(table[name].dtype).round(1)
        return table


class MatrixFiles:
    """The files that a matrix goes to. They are checked now, so that no long job fails late."""

    def __init__(
        self,
        output: str | os.PathLike[str] | None,
        omx: str | os.PathLike[str] | None,
        *,
        overwrite: bool,
    ) -> None:
        self._table, omx_paths = None, [] if omx is None else [omx]
        if output is not None and full_path(output).suffix.lower() == ".omx":
            omx_paths.append(output)
        elif output is not None:
            self._table = Output(output, MATRIX.name, overwrite=overwrite, is_table=True)
        self._omx = [OmxOutput(path, overwrite=overwrite) for path in omx_paths]

    def write(self, matrix: Matrix, progress: Progress) -> Matrix:
        for omx in self._omx:
            progress("Writing the matrices", 0.0)
            matrix.notes.extend(omx.write(matrix.ids, matrix.cells, " ".join(matrix.notes)))
        if self._table is not None:
            step = max(BATCH_VERTICES // matrix.zone_count, 1)
            parts = (matrix.rows_from(row, row + step) for row in range(0, matrix.zone_count, step))
            batches = (batch for part in parts for batch in layer_of_table(part).batches)
            self._table.write(Layer(None, matrix.zone_count**2, 0, batches), progress)
        return matrix
