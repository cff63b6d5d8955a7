"""The first rows of a GPS table, and what the values of each field could be."""

import re
from contextlib import suppress
from enum import Enum, auto

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import GpsSettings
from ..core.arrays import Floats, Ints
from ..core.errors import InputError
from ..reading.columns import numbers, texts
from ..reading.table import Table, arrow_column
from ..reading.times import DAY_S, LAST_DATE_S, TimeReader
from .positions import read_positions
from .roles import GpsFields
from .time_parts import time_columns

#: Enough rows for several vehicles to occur, in a file that lists them one after another.
_ROWS = 100_000
_FEW_ROWS = 300  #: Enough to tell what kind of value a field holds.
_FIRST_LIKELY_DATE_S = 946_684_800  #: The year 2000.
_ELAPSED_NAME = re.compile(r"time|sec(ond)?s?(?![a-z])|elapsed", re.IGNORECASE)
_WIDEST_DEG = 10.0  #: Half of the fixes lie within this span of latitude, and of longitude.


class TimeKind(Enum):
    DATE_AND_TIME = auto()
    DATE = auto()
    TIME_OF_DAY = auto()  #: Text such as 08:30:00.
    ELAPSED = auto()  #: Small numbers, in a field whose name speaks of time.


class Sample:
    def __init__(self, table: Table, settings: GpsSettings) -> None:
        self.table, self.settings = table, settings
        self._rows = next(table.batches(table.fields), pa.table({}))[:_ROWS]

    def __len__(self) -> int:
        return len(self._rows)

    def spare(self, fields: GpsFields) -> list[str]:
        """The fields that have no role yet."""
        return [name for name in self.table.fields if name not in fields]

    def lonlat(self, fields: GpsFields) -> Floats | None:
        """Each row's position; None if the rows are lines."""
        if fields.polyline:
            return None
        found = read_positions(self._rows, self.table, fields, self.settings)
        return None if found.is_line.any() else found.lonlat

    def time_s(self, fields: GpsFields) -> Floats:
        """Each row's time, by the order of day and month that fits more of them."""
        times, dates = time_columns(self._rows, fields)
        stamps = TimeReader(None).read(times, fields.time or "", dates)
        return min(stamps.day_first, stamps.month_first, key=lambda each: np.isnan(each).sum())

    def groups(self, *fields: str | None) -> Ints:
        """A number from 0 for each row, the same for rows that agree in these fields."""
        group = np.zeros(len(self), np.int64)
        for name in filter(None, fields):
            codes = pc.dictionary_encode(texts(self._rows[name])).indices.to_numpy()
            group = pd.factorize(group * len(self) + codes)[0]
        return group

    def distinct(self, *fields: str | None) -> int:
        return int(self.groups(*fields).max(initial=-1)) + 1

    def words(self, field: str, most: int) -> list[str]:
        """A text field's values; none if there are more than `most`."""
        column = arrow_column(self._rows[field])
        if column.type not in (pa.string(), pa.large_string()):
            return []
        is_few = len(column[:_FEW_ROWS].unique()) <= most and len(column.unique()) <= most
        return texts(column.unique()).to_pylist() if is_few else []

    def numbers(self, field: str) -> Floats:
        """A few of a field's values, from all over the sample; none unless most are numbers."""
        cells = self._filled_cells(field)
        is_time = pa.types.is_temporal(cells.type)
        values = np.zeros(0) if is_time else numbers(cells, thousands=False)
        is_number = np.isfinite(values)
        return values[is_number] if is_number.sum() > len(values) / 2 else np.zeros(0)

    def holds_degrees(self, field: str) -> bool:
        """Whether its values have four or more decimals and lie close together, within ±180."""
        values = self.numbers(field)
        values = values[values != 0]
        if len(values) < 2:
            return False
        low, high = np.quantile(values, (0.25, 0.75))
        is_precise = np.abs(values - values.round(3)) > 1e-6
        return bool(is_precise.mean() > 0.5 and high - low < _WIDEST_DEG and max(-low, high) <= 180)

    def time_kind(self, field: str) -> TimeKind | None:
        cells, seconds = self._filled_cells(field), np.zeros(0)
        with suppress(InputError):  # Most of its cells are not times.
            seconds = np.fmax(*TimeReader(None).read(cells, field)[:2])
        seconds = seconds[~np.isnan(seconds)]
        if not len(seconds):
            return None
        if _FIRST_LIKELY_DATE_S <= np.median(seconds) < LAST_DATE_S:
            return TimeKind.DATE_AND_TIME if (seconds % DAY_S).any() else TimeKind.DATE
        if len(self.numbers(field)):
            return TimeKind.ELAPSED if _ELAPSED_NAME.search(field) else None
        return TimeKind.TIME_OF_DAY if np.median(seconds) < DAY_S else None

    def _filled_cells(self, field: str) -> pa.Array:
        """The first rows, which show the spacing of times, and others from all over."""
        column = arrow_column(self._rows[field])
        if pa.types.is_nested(column.type) or column.type in (pa.binary(), pa.large_binary()):
            return pa.array([], pa.string())
        rows = np.arange(len(self))
        cells = column.take(np.union1d(rows[:_FEW_ROWS], rows[:: len(rows) // 100 + 1]))
        return cells.filter(pc.not_equal(texts(cells), ""))
