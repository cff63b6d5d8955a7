"""The parts of a study that hold each fix and each trip read: one part for each GPS input."""

from collections.abc import Iterator, Mapping

import numpy as np
import pandas as pd

from ..core.arrays import Floats, Ints
from ..gps.trips import Fate
from ..storage.folder import Part, Writer

#: Fixes with these fates are counted, but not stored.
NOT_STORED = (Fate.NO_TIME, Fate.WRONG_DATE, Fate.OTHER_STATUS, Fate.ALREADY_IN_STUDY)
_PREFIX = "fixes"
_UNITS_PER_DEGREE = 1e7  #: About a centimetre, and the whole world fits 32 bits.
_NOWHERE = np.iinfo(np.int32).min


def fixes_parts(parts: Mapping[str, Part]) -> list[Part]:
    return [part for name, part in parts.items() if name.startswith(_PREFIX)]


def draft_fixes(writer: Writer, network_part: Part, earlier: int) -> Part:
    part = writer.draft(f"{_PREFIX}-{earlier + 1}", network_part)
    part.facts["batches"] = 0
    return part


def save_fixes(part: Part, trip: Ints, lonlat: Floats, **columns: Floats) -> None:
    """Add a batch. `trip` is each fix's row in the part's table of trips."""
    units = np.where(np.abs(lonlat) <= 180, np.round(lonlat * _UNITS_PER_DEGREE), _NOWHERE)
    arrays = {"trip": trip.astype(np.int32), "lonlat": units.astype(np.int32)}
    part.save_arrays(arrays | columns, f"batch-{part.facts['batches']}")
    part.facts["batches"] += 1


def load_fixes(part: Part, most: int) -> Iterator[tuple[pd.DataFrame, Floats]]:
    """Yield at most so many fixes at a time: a table of their fields, and their positions."""
    trip_table = part.table()[["trip", "driver"]]
    for batch in range(part.facts["batches"]):
        stored = part.arrays(f"batch-{batch}")
        for start in range(0, len(stored["trip"]), most):
            columns = {name: column[start : start + most] for name, column in stored.items()}
            units = columns.pop("lonlat")
            table = trip_table.take(columns.pop("trip")).reset_index(drop=True).assign(**columns)
            yield table, np.where(units == _NOWHERE, np.nan, units / _UNITS_PER_DEGREE)
