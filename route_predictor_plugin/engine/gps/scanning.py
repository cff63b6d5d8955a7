"""The first pass over the GPS: reads each row into fixes, and groups them by track.

A track is all the fixes with one trip id or, where there are no ids, of one driver or file.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import GpsSettings
from ..core.arrays import Bools, Floats, Ints, Ragged, grouped, offsets_of, spans
from ..core.errors import InputError
from ..reading.columns import coded, numbers, texts
from ..reading.table import Table, listed
from ..reading.times import DAY_S, FIRST_DATE_S, Stamps, TimeReader
from .fields import FieldChoice, choose_fields
from .positions import Positions, read_positions
from .roles import GpsFields
from .statuses import plain_status
from .store import NoRoomError, Store, Stored, fetch
from .time_parts import time_columns

MAX_TRACK_FIXES = 15_000_000  #: A track is sorted in memory, which limits its size.
_CHUNK_FIXES = 500_000


class RawFixes(NamedTuple):
    """Fixes as they were read."""

    lonlat: Floats
    day_first: Floats  #: This and the next two are the fields of `times.Stamps`.
    month_first: Floats
    is_clock: Bools
    row_order: Floats  #: The position in the file, or the value of its sequence field.
    status: Ints  #: An odd hash of the status, or 0 if the `status` setting leaves it out.


class Track(NamedTuple):
    driver: str
    name: str
    is_trip: bool  #: Whether it has a trip id, or is a file of one ride.


class Origin(NamedTuple):
    """What a file's path says about its fixes."""

    name: str = ""
    driver: str = ""
    is_ride: bool = False  #: A GPX or GeoLife file: one ride, timed in UTC.
    is_in_folder: bool = False


@dataclass
class Seen:
    """What the input holds, which decides how it is read and what the report says of it."""

    fixes: int = 0
    with_position: int = 0
    with_time: int = 0
    with_date: int = 0
    with_time_of_day: int = 0  #: Fixes whose time is not midnight.
    on_clock: int = 0  #: Fixes whose time states no zone.
    has_24_hour_clock: bool = False  #: Whether some clock time is 13:00 or later.
    timed_by_interval: int = 0
    timed_within_minute: int = 0
    empty_rows: int = 0
    has_rows_with_no_driver: bool = False
    has_date_in_time_field: bool = False
    depends_on_date_order: bool = False


class Scan:
    """Holds the fixes read so far, in chunks, until all are there and can be sorted."""

    def __init__(self, settings: GpsSettings, store: Store) -> None:
        self.settings = settings
        #: Tables with the same fields are read as the first of them with times was.
        self._choices: dict[tuple[object, ...], FieldChoice] = {}
        self.first_table: Table | None = None
        self.skipped_rows: Counter[str] = Counter()  #: Rows that are no data, by reason.
        self.times = TimeReader(settings.date_order)
        self.tracks: dict[Track, int] = {}
        self.seen = Seen()
        self.statuses: set[str] = set()
        self.sample_lonlat: list[Floats] = []  #: A few positions from each batch.
        self._store = store
        self._line_name_counts: Counter[str] = Counter()
        self._pending: list[tuple[Ints, RawFixes]] = []
        #: Each chunk's tracks, where each track's fixes start, and the columns of `RawFixes`.
        self._chunks: list[tuple[Ints, Ints, list[Stored]]] = []
        self._track_sizes: Ints = np.zeros(0, np.int64)  #: Fixes per track, in the chunks.
        self._chunked_fixes = 0  #: Their sum.

    def add(self, table: Table, origin: Origin, on_batch: Callable[[], None]) -> None:
        """Read a table. If it fails, none of its fixes are kept."""
        header = (table.has_geometry, *table.fields)
        choice = self._choices.get(header)
        # Choose again if no time was found: a parked vehicle's file has no speeds to find it by.
        if choice is None or not choice.fields.time:
            choice = choose_fields(table, self.settings)
        if choice.problem:
            raise choice.problem
        fields = choice.fields
        self._flush(_CHUNK_FIXES)
        pending, chunks, sizes = list(self._pending), list(self._chunks), self._track_sizes
        before = replace(self.seen)
        try:
            for batch in table.batches(fields):
                on_batch()
                self._flush(_CHUNK_FIXES)
                self._add_batch(batch, table, fields, origin)
            if self.seen.fixes == before.fixes:
                raise InputError(f"{table.name} has no GPS fixes; choose a layer that has some.")
            if self.seen.with_position == before.with_position:
                raise InputError(
                    f"No fix of {table.name} has a position; check that its coordinates are"
                    " numbers, and name their columns as x and y."
                )
        except InputError:
            self._pending, self._chunks, self._track_sizes = pending, chunks, sizes
            self.seen, self._chunked_fixes = before, int(sizes.sum())
            raise
        self._choices[header] = choice
        self.first_table = self.first_table or table
        self.skipped_rows += table.skipped

    @property
    def choice(self) -> FieldChoice:
        """How the first table was read."""
        return next(iter(self._choices.values()))

    def finish(self) -> Ints:
        """Stop reading, and return the number of fixes in each track."""
        self._flush(1)
        wanted = self._wanted_status
        if wanted is not None and wanted not in self.statuses:
            raise InputError(
                f"No fix has the status {self.settings.status}; keep one of"
                f" {listed(sorted(self.statuses))}."
            )
        return self._padded_sizes()

    def gather(self, tracks: Ints) -> tuple[Ints, RawFixes]:
        """These tracks' fixes, and for each fix the index of its track in `tracks`."""
        index = np.full(len(self.tracks), -1, np.int32)
        index[tracks] = np.arange(len(tracks))
        parts = []
        for held, offsets, columns in self._chunks:
            wanted = np.flatnonzero(index[held] >= 0)
            sizes = np.diff(offsets)[wanted]
            rows = spans(offsets[wanted], sizes)
            parts.append(
                [np.repeat(index[held[wanted]], sizes), *(fetch(c, rows) for c in columns)]
            )
        owners, *joined = map(np.concatenate, zip(*parts, strict=True))
        return owners, RawFixes(*joined)

    def _padded_sizes(self) -> Ints:
        """A copy of the tracks' sizes, with 0 for each track that no chunk holds."""
        return np.pad(self._track_sizes, (0, len(self.tracks) - len(self._track_sizes)))

    def _flush(self, least: int) -> None:
        """Store the pending fixes as one chunk, grouped by track, if there are at least so many."""
        if self.seen.fixes - self._chunked_fixes < least:
            return
        track = np.concatenate([track for track, _ in self._pending])
        columns = map(np.concatenate, zip(*(fixes for _, fixes in self._pending), strict=True))
        codes, held = pd.factorize(track)
        order = grouped(codes, len(held))
        stored = self._store.put([column.take(order.values, axis=0) for column in columns])
        self._chunks.append((held, order.offsets, stored))
        self._pending, self._chunked_fixes = [], self.seen.fixes
        self._track_sizes = self._padded_sizes()
        self._track_sizes[held] += order.lengths
        if self._track_sizes.max() > MAX_TRACK_FIXES:
            raise NoRoomError(
                f"One driver or trip has more fixes than the limit of {MAX_TRACK_FIXES:,}; name the"
                " trip and driver fields."
            )

    def _add_batch(self, batch: pa.Table, table: Table, fields: GpsFields, origin: Origin) -> None:
        found = read_positions(batch, table, fields, self.settings)
        counts = found.counts
        stamps = self._stamps(batch, fields, found)
        if origin.is_ride:
            stamps.is_clock[:] = False
        row_order = np.arange(len(found.lonlat), dtype=float) + self.seen.fixes
        if fields.sequence and not found.is_line.any():
            sequence = numbers(batch[fields.sequence], thousands=False)
            row_order = np.nan_to_num(sequence).repeat(counts)
        status = self._statuses(batch, fields).repeat(counts)
        track = self._tracks(batch, fields, origin, found, stamps).repeat(counts)
        self._pending.append((track, RawFixes(found.lonlat, *stamps, row_order, status)))

        placed = found.lonlat[~np.isnan(found.lonlat[:, 0])]
        self.sample_lonlat.append(placed[:: len(placed) // 100 + 1].copy())
        self.seen.fixes += len(track)
        self.seen.with_position += len(placed)
        self.seen.on_clock += int(stamps.is_clock.sum())
        clock_s = stamps.day_first[stamps.is_clock] % DAY_S
        self.seen.has_24_hour_clock |= bool((clock_s >= 13 * 3600).any())
        self.seen.empty_rows += int((counts == 0).sum())

    def _stamps(self, batch: pa.Table, fields: GpsFields, found: Positions) -> Stamps:
        """The time of each fix: that of its row, its M value, or its line's start and a step."""
        counts, measures = found.counts, found.measures
        column, dates = time_columns(batch, fields)
        rows = self.times.read(column, fields.time or "", dates)
        if self.settings.date and fields.date:
            without_dates = TimeReader(None).read(column, fields.time or "")
            self.seen.has_date_in_time_field |= _has_dates(without_dates)
        stamps = Stamps._make(each.repeat(counts) for each in rows)
        if measures is not None and (not fields.time or found.is_line.any()):
            # M is the time itself or, beside a time field, may count seconds from that time.
            of_measures = self.times.read(pa.array(measures), "M")
            if not fields.time or _has_dates(of_measures):
                stamps, after_s = of_measures, None
            else:
                after_s = of_measures.day_first
        elif fields.time and found.is_line.any():
            step_s = np.full(len(batch), np.nan)
            if fields.end_time:
                ends = self.times.read(batch[fields.end_time], fields.end_time, dates)
                took_s = np.fmin(
                    abs(ends.day_first - rows.day_first), abs(ends.month_first - rows.month_first)
                )
                step_s = took_s / np.maximum(counts - 1, 1)
            has_no_end = ~(step_s > 0)
            self.seen.timed_by_interval += int(counts[has_no_end].sum())
            step_s[has_no_end] = self.settings.interval_s
            after_s = spans(np.zeros_like(counts), counts) * step_s.repeat(counts)
        else:
            after_s = None
        self._count_times(stamps)
        if after_s is None:
            return stamps
        return Stamps(stamps.day_first + after_s, stamps.month_first + after_s, stamps.is_clock)

    def _count_times(self, stamps: Stamps) -> None:
        seen, seconds = self.seen, np.fmax(stamps.day_first, stamps.month_first)
        seen.with_time += int(np.isfinite(seconds).sum())
        seen.with_date += int((seconds >= FIRST_DATE_S).sum())
        seen.with_time_of_day += int((seconds > np.floor(seconds / DAY_S) * DAY_S).sum())
        if not seen.depends_on_date_order:
            is_same = np.array_equal(stamps.day_first, stamps.month_first, equal_nan=True)
            seen.depends_on_date_order = not is_same

    @property
    def _wanted_status(self) -> str | None:
        _, is_given, value = (self.settings.status or "").partition("=")
        return plain_status(value) if is_given else None

    def _statuses(self, batch: pa.Table, fields: GpsFields) -> Ints:
        if not fields.status:
            return np.ones(len(batch), np.uint32)
        places, values = coded(batch[fields.status])
        names = np.array([plain_status(value) for value in values.to_pylist()], object)
        self.statuses.update(names)
        hashes = pd.util.hash_array(names).astype(np.uint32) | 1
        if self._wanted_status is not None:
            hashes[names != self._wanted_status] = 0
        return hashes[places]

    def _tracks(
        self, batch: pa.Table, fields: GpsFields, origin: Origin, found: Positions, stamps: Stamps
    ) -> Ints:
        """The number of each row's track."""
        blank = pa.repeat("", len(batch))
        driver, drivers = coded(batch[fields.driver] if fields.driver else blank)
        trips = texts(batch[fields.trip]) if fields.trip else blank
        unnamed = found.is_line & pc.equal(trips, "").to_numpy(zero_copy_only=False)
        if unnamed.any():
            made = pa.array(self._line_names(found, stamps, np.flatnonzero(unnamed)))
            trips = pc.replace_with_mask(trips, pa.array(unnamed), made)
        trip, names = coded(trips)
        pair, pairs = pd.factorize(driver.astype(np.int64) * len(names) + trip)
        drivers, names = drivers.take(pairs // len(names)), names.take(pairs % len(names))
        # Files with a driver field may each hold a day of the same vehicles. Without dates,
        # though, only the file tells one trip 1 from the next.
        spans_files = fields.driver and (not fields.trip or _has_dates(stamps))
        prefix = "" if spans_files else origin.name
        self.seen.has_rows_with_no_driver |= "" in drivers.to_pylist()
        numbered = []
        for who, name in zip(drivers.to_pylist(), names.to_pylist(), strict=True):
            # GDAL numbers a GPX file's tracks from 0. The first goes by the file's name alone.
            parts = (prefix, "" if origin.is_ride and name == "0" else name)
            track = Track(
                who or origin.driver, "/".join(filter(None, parts)), bool(name) or origin.is_ride
            )
            numbered.append(self.tracks.setdefault(track, len(self.tracks)))
        return np.array(numbered, np.int32)[pair]

    def _line_names(self, found: Positions, stamps: Stamps, rows: Ints) -> Iterator[str]:
        """Name lines by their content, so that row order and other rows do not change a name."""
        lines = Ragged(found.lonlat, offsets_of(found.counts))
        first, last = lines.offsets[rows], lines.offsets[rows + 1] - 1
        for name in content_names(lines.values[first], lines.values[last], stamps.day_first[first]):
            self._line_name_counts[name] += 1
            copy = self._line_name_counts[name]
            yield name if copy == 1 else f"{name}-{copy}"


def content_names(first: Floats, last: Floats, start_s: Floats) -> list[str]:
    """A name for each trip: a hash of its first and last position and its start time."""
    # The tiny offset moves values such as 1.23455 off the tie, where rounding is unstable.
    content = pd.DataFrame(np.column_stack([first + 3.14e-8, last + 3.14e-8, start_s]).round(4))
    hashes = pd.util.hash_pandas_object(content.fillna(0) + 0.0, index=False)
    return [f"{each >> 16:012x}" for each in hashes]


def _has_dates(stamps: Stamps) -> bool:
    return bool((np.fmax(stamps.day_first, stamps.month_first) >= FIRST_DATE_S).any())
