"""The first pass over the GPS: every row becomes fixes, filed under the track they belong to.

A track is a trip that the user named, or else all the fixes of one driver or file.
"""

from collections import Counter
from collections.abc import Callable, Iterator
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
from .fields import GpsFields, check_positions, gps_fields
from .positions import Positions, read_positions
from .store import NoRoomError, Store, Stored, fetch

MAX_TRACK_FIXES = 15_000_000  #: Of one driver with no trip ids: they are sorted in memory.
_CHUNK_FIXES = 500_000
_SAME_STATUS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


class Fixes(NamedTuple):
    """Fixes as they were read."""

    lonlat: Floats
    day_first: Floats  #: These three are `times.Stamps`.
    month_first: Floats
    is_clock: Bools
    place: Floats  #: In the file, or in its sequence field.
    status: Ints  #: A hash of the value; 0 for a value that the user leaves out.


class Track(NamedTuple):
    driver: str
    name: str
    is_trip: bool  #: Whether the user named it as one trip.


class Origin(NamedTuple):
    """What a file's name and place say about its fixes."""

    name: str = ""
    driver: str = ""
    is_ride: bool = False  #: A GPX or GeoLife file: one ride, timed in UTC.
    is_in_folder: bool = False


class Scan:
    """All that was read, and what must be known of the whole before any of it is cleaned."""

    def __init__(self, settings: GpsSettings, store: Store) -> None:
        self.settings = settings
        self.fields: GpsFields | None = None
        self.times = TimeReader(settings.date_order)
        self.tracks: dict[Track, int] = {}
        #: Fixes that are `read`, `placed`, `timed`, `dated`, `after midnight`, `spaced` by the
        #: interval setting; and `empty rows`.
        self.tally: Counter[str] = Counter()
        self.statuses: set[str] = set()
        self.places: list[Floats] = []  #: A few positions from each batch.
        self._store = store
        self._unnamed: Counter[str] = Counter()
        self._waiting: list[tuple[Ints, Fixes]] = []
        self._chunks: list[tuple[Ints, Ints, list[Stored]]] = []

    def add(self, table: Table, origin: Origin, on_batch: Callable[[], None]) -> None:
        """Read a table. If it fails, none of its fixes are kept."""
        fields = gps_fields(table, self.settings)
        check_positions(table, fields)
        self._file_away(_CHUNK_FIXES)
        before = list(self._waiting), list(self._chunks), self.tally.copy()
        try:
            for batch in table.batches(fields):
                on_batch()
                self._file_away(_CHUNK_FIXES)
                self._add_batch(batch, table, fields, origin)
            if self.tally["read"] == before[2]["read"]:
                raise InputError(f"{table.name} has no GPS fixes; choose a layer that has some.")
            if self.tally["placed"] == before[2]["placed"]:
                raise InputError(
                    f"No fix of {table.name} has a position; check that its coordinates are"
                    " numbers, and name their columns as x and y."
                )
        except InputError:
            self._waiting, self._chunks, self.tally = before
            raise
        self.fields = self.fields or fields

    def finish(self) -> Ints:
        """Stop reading, and return the number of fixes in each track."""
        self._file_away(1)
        wanted = self._wanted_status
        if wanted is not None and wanted not in self.statuses:
            raise InputError(
                f"No fix has the status {self.settings.status}; keep one of"
                f" {listed(sorted(self.statuses))}."
            )
        return self._sizes()

    def gather(self, tracks: Ints) -> tuple[Ints, Fixes]:
        """These tracks' fixes, and for each the place of its track among them."""
        place = np.full(len(self.tracks), -1, np.int32)
        place[tracks] = np.arange(len(tracks))
        parts = []
        for held, offsets, columns in self._chunks:
            wanted = np.flatnonzero(place[held] >= 0)
            sizes = np.diff(offsets)[wanted]
            rows = spans(offsets[wanted], sizes)
            parts.append(
                [np.repeat(place[held[wanted]], sizes), *(fetch(c, rows) for c in columns)]
            )
        owners, *joined = map(np.concatenate, zip(*parts, strict=True))
        return owners, Fixes(*joined)

    def _sizes(self) -> Ints:
        sizes = np.zeros(len(self.tracks), np.int64)
        for tracks, offsets, _ in self._chunks:
            sizes[tracks] += np.diff(offsets)
        return sizes

    def _file_away(self, least: int) -> None:
        if sum(len(track) for track, _ in self._waiting) < least:
            return
        track = np.concatenate([track for track, _ in self._waiting])
        columns = map(np.concatenate, zip(*(fixes for _, fixes in self._waiting), strict=True))
        codes, held = pd.factorize(track)
        order = grouped(codes, len(held))
        stored = self._store.put([column.take(order.values, axis=0) for column in columns])
        self._chunks.append((held, order.offsets, stored))
        self._waiting = []
        if self._sizes().max() > MAX_TRACK_FIXES:
            raise NoRoomError(
                f"One driver or trip has more fixes than the limit of {MAX_TRACK_FIXES:,}; name the"
                " trip and driver fields."
            )

    def _add_batch(self, batch: pa.Table, table: Table, fields: GpsFields, origin: Origin) -> None:
        found = read_positions(batch, table, fields, self.settings.gps_crs)
        counts = found.counts
        stamps = self._stamps(batch, fields, found)
        if origin.is_ride or any(zone in (fields.time or "").lower() for zone in ("utc", "gmt")):
            stamps.is_clock[:] = False
        place = np.arange(len(found.lonlat), dtype=float) + self.tally["read"]
        if fields.sequence and not found.is_line.any():
            place = np.nan_to_num(numbers(batch[fields.sequence], thousands=False)).repeat(counts)
        status = self._statuses(batch, fields).repeat(counts)
        track = self._tracks(batch, fields, origin, found, stamps).repeat(counts)
        self._waiting.append((track, Fixes(found.lonlat, *stamps, place, status)))

        placed = found.lonlat[~np.isnan(found.lonlat[:, 0])]
        self.places.append(placed[:: len(placed) // 100 + 1].copy())
        self.tally.update({"read": len(track), "placed": len(placed)})
        self.tally["empty rows"] += int((counts == 0).sum())

    def _stamps(self, batch: pa.Table, fields: GpsFields, found: Positions) -> Stamps:
        counts, measures = found.counts, found.measures
        dates = batch[fields.date] if fields.date else None
        column = batch[fields.time] if fields.time else pa.nulls(len(batch), pa.float64())
        rows = self.times.read(column, fields.time or "", dates)
        if self.settings.date and fields.date:
            alone = TimeReader(None).read(column, fields.time or "")
            self.tally["date repeated"] += bool(
                (np.fmax(alone.day_first, alone.month_first) >= FIRST_DATE_S).any()
            )
        stamps = Stamps(*(each.repeat(counts) for each in rows))
        # M is a time, unless it only counts from the start of a point's own time field.
        if measures is not None and (not fields.time or found.is_line.any()):
            own = self.times.read(pa.array(measures), "M")
            if not fields.time or np.nanmax(own.day_first) >= FIRST_DATE_S:
                return self._counted(own)
            after_s = own.day_first
        elif fields.time and found.is_line.any():
            step_s = np.full(len(batch), np.nan)
            if fields.end_time:
                ends = self.times.read(batch[fields.end_time], fields.end_time, dates)
                took_s = np.fmin(*(np.abs(ends[k] - rows[k]) for k in (0, 1)))
                step_s = took_s / np.maximum(counts - 1, 1)
            self.tally["spaced"] += int(counts[~(step_s > 0)].sum())
            step_s[~(step_s > 0)] = self.settings.interval_s
            after_s = spans(0 * counts, counts) * step_s.repeat(counts)
        else:
            return self._counted(stamps)
        self._counted(stamps)
        return Stamps(stamps.day_first + after_s, stamps.month_first + after_s, stamps.is_clock)

    def _counted(self, stamps: Stamps) -> Stamps:
        seconds = np.fmax(stamps.day_first, stamps.month_first)
        self.tally["timed"] += int(np.isfinite(seconds).sum())
        self.tally["two readings"] += not np.array_equal(
            stamps.day_first, stamps.month_first, equal_nan=True
        )
        self.tally["dated"] += int((seconds >= FIRST_DATE_S).sum())
        self.tally["after midnight"] += int((seconds > np.floor(seconds / DAY_S) * DAY_S).sum())
        return stamps

    @property
    def _wanted_status(self) -> str | None:
        _, is_given, value = (self.settings.status or "").partition("=")
        return _plain_status(value) if is_given else None

    def _statuses(self, batch: pa.Table, fields: GpsFields) -> Ints:
        if not fields.status:
            return np.ones(len(batch), np.uint32)
        places, values = coded(batch[fields.status])
        names = np.array([_plain_status(value) for value in values.to_pylist()], object)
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
        is_dated = (np.fmax(stamps.day_first, stamps.month_first) >= FIRST_DATE_S).any()
        prefix = "" if fields.driver and (is_dated or not fields.trip) else origin.name
        if "" in drivers.to_pylist():
            self.tally["with no driver"] += 1
        numbered = []
        for who, name in zip(drivers.to_pylist(), names.to_pylist(), strict=True):
            parts = (prefix, "" if origin.is_ride and name == "0" else name)
            track = Track(
                who or origin.driver, "/".join(filter(None, parts)), bool(name) or origin.is_ride
            )
            numbered.append(self.tracks.setdefault(track, len(self.tracks)))
        return np.array(numbered, np.int32)[pair]

    def _line_names(self, found: Positions, stamps: Stamps, rows: Ints) -> Iterator[str]:
        """Name lines by their content, which stays the same in another order or a larger file."""
        lines = Ragged(found.lonlat, offsets_of(found.counts))
        first, last = lines.offsets[rows], lines.offsets[rows + 1] - 1
        for name in content_names(lines.values[first], lines.values[last], stamps.day_first[first]):
            self._unnamed[name] += 1
            yield name if self._unnamed[name] == 1 else f"{name}-{self._unnamed[name]}"


def content_names(first: Floats, last: Floats, start_s: Floats) -> list[str]:
    """A name for each trip, from its two ends and its start."""
    # The offset keeps coordinates with few decimals off the edge between two roundings.
    content = pd.DataFrame(np.column_stack([first + 3.14e-8, last + 3.14e-8, start_s]).round(4))
    hashes = pd.util.hash_pandas_object(content.fillna(0) + 0.0, index=False)
    return [f"{each >> 16:012x}" for each in hashes]


def _plain_status(value: str) -> str:
    value = value.strip().casefold()
    return _SAME_STATUS.get(value, value)
