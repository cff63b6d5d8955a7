"""Reads GPS of any size into cleaned trips, a batch at a time."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from ...settings import MatchSettings
from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.batching import batch_bounds
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..core.progress import Progress, silent
from ..reading.opening import has_layers, takes_columns, takes_encoding
from ..reading.table import Bounds
from ..reading.times import checked_zone, zone_at
from . import findings
from .cutting import BOX_EDGES, CutTrips, cut_trips
from .files import gps_files, open_gps_table
from .ordering import Timing, in_order
from .scanning import Origin, Scan
from .store import NoRoomError, Store, Stored, fetch
from .trips import Fate, Trips, count_fates

BATCH_FIXES = 2_000_000
_SAMPLE_FIXES = 5000  #: Of each batch.
#: A trip this far beyond the others is left out of the extent: `_FAR_DEG` if it has fewer than
#: `_STRAY_FIXES`, and else `_ABROAD_DEG`.
_STRAY_FIXES, _FAR_DEG, _ABROAD_DEG = 10, 0.5, 10.0
#: If more than this share and number of fixes are too fast, several vehicles are probably mixed.
_MIXED_SHARE, _MIXED_FIXES = 0.25, 50
#: Other modes are set aside only if that leaves this many fixes for each one that goes.
_LEAST_KEPT = 0.05
_RECOGNISED_FIELDS = ("trip", "driver", "time", "date", "x", "y", "status")


class Gps:
    """Cleaned trips, as `open_gps` gives them. A trip may have no USED fix.

    Each fix that was read is either in a batch, or belongs to no trip and is counted in `dropped`.
    """

    extent: Bounds  #: Of the trips, in degrees, without those far from all the others.
    sample_lonlat: Floats  #: Some used fixes, from all over the input.
    fixes: int
    findings: list[Finding]  #: With `anonymise_m`, they name no file.
    unused_settings: dict[str, str]  #: Settings that can have no effect on this GPS, and why.
    dropped: dict[Fate, int]
    settings: MatchSettings  #: With the fields and the time zone that were recognised.

    def __init__(
        self, source: Any, settings: MatchSettings, store: Store, progress: Progress
    ) -> None:
        scan = Scan(settings, store)
        files = gps_files(source, settings)
        skipped = _read_files(scan, files, progress)
        sizes = scan.finish()
        timing = _timing(scan)
        self.fixes = scan.seen.fixes
        self.settings = _recognised(settings, scan, timing)
        tracks = _track_table(scan, sizes)
        fates, trips = self._clean(scan, tracks, timing, settings, store, progress)
        # Where nearly all is another mode, nothing is mixed: it is the mode that is in doubt.
        is_mode_in_doubt = fates[Fate.USED] < _LEAST_KEPT * fates[Fate.OTHER_MODE]
        if is_mode_in_doubt:
            keeping = replace(settings, other_modes="keep")
            fates, trips = self._clean(scan, tracks, timing, keeping, store, progress)
        _check_fates(fates, settings.mode)
        self.extent = _extent(trips[BOX_EDGES].to_numpy(), trips["used"].to_numpy())
        self.unused_settings = _unused_settings(scan, timing, files)
        is_anonymous = settings.anonymise_m > 0
        self.findings = [
            *findings.field_findings(scan, trips, is_folder=len(files) > 1),
            *findings.time_findings(scan, timing),
            *findings.trip_findings(scan, timing, trips, is_anonymous=is_anonymous),
            *findings.dropped_findings(scan, fates, settings.mode),
            *findings.table_findings(scan, is_anonymous=is_anonymous),
            *findings.skipped_files(skipped, is_anonymous=is_anonymous),
        ]
        if is_mode_in_doubt:
            self.findings.append(findings.doubtful_mode(settings.mode))

    def batches(self) -> Iterator[Trips]:
        """Whole trips, in an order that does not depend on that of the rows."""
        for stored, table in self._batches:
            lonlat, offsets, time_s, fate = map(fetch, stored)
            yield Trips(Ragged(lonlat, offsets), time_s, fate, table.copy())

    def _clean(
        self,
        scan: Scan,
        tracks: pd.DataFrame,
        timing: Timing,
        settings: MatchSettings,
        store: Store,
        progress: Progress,
    ) -> tuple[Counter[Fate], pd.DataFrame]:
        """Store the trips. Returns the count of each fate, and the summaries of usable trips."""
        self._batches: list[tuple[list[Stored], pd.DataFrame]] = []
        dropped: Counter[Fate] = Counter()
        fates: Counter[Fate] = Counter()
        summaries, samples = [], [np.zeros((0, 2))]
        for start, stop in batch_bounds(offsets_of(tracks["fixes"].to_numpy()), BATCH_FIXES):
            progress("Cleaning GPS", start / len(tracks))
            some = tracks.iloc[start:stop]
            owners, fixes = scan.gather(some.index.to_numpy())
            is_trip = some["is_trip"].to_numpy()
            ordered, left_out = in_order(owners, fixes, is_trip, timing, scan.seen)
            del owners, fixes
            dropped.update(left_out | {Fate.OTHER_STATUS: int((ordered.status == 0).sum())})
            if cut := cut_trips(ordered, some, settings, timing.zone):
                self._store_in_batches(cut, store)
                fates += count_fates(cut.trips.fate)
                summaries.append(cut.summary[cut.summary["used"] > 0])
                used = np.flatnonzero(cut.trips.fate == Fate.USED)
                samples.append(cut.trips.lonlat.values[used[:: len(used) // _SAMPLE_FIXES + 1]])
        self.dropped, self.sample_lonlat = dict(+dropped), np.concatenate(samples)
        return fates + dropped, pd.concat(summaries or [pd.DataFrame()])

    def _store_in_batches(self, cut: CutTrips, store: Store) -> None:
        trips, offsets = cut.trips, cut.trips.lonlat.offsets
        for start, stop in batch_bounds(offsets, BATCH_FIXES):
            fixes = slice(offsets[start], offsets[stop])
            own_offsets = offsets[start : stop + 1] - offsets[start]
            arrays = trips.lonlat.values[fixes], own_offsets, trips.time_s[fixes], trips.fate[fixes]
            table = trips.table.iloc[start:stop].reset_index(drop=True)
            self._batches.append((store.put(arrays), table))


@contextmanager
def open_gps(source: Any, settings: MatchSettings, progress: Progress = silent) -> Iterator[Gps]:
    """Read and clean a file, a folder or a data frame. Temporary files go when the block ends."""
    with TemporaryDirectory(prefix="route-predictor-", ignore_cleanup_errors=True) as folder:
        yield Gps(source, settings, Store(Path(folder)), progress)


def _read_files(scan: Scan, files: list[tuple[Any, Origin]], progress: Progress) -> dict[str, str]:
    """In a folder, a file that cannot be used is skipped. Returns the reason for each."""
    skipped: dict[str, InputError] = {}
    for done, (file, origin) in enumerate(files):
        try:
            report = partial(progress, "Reading GPS", done / len(files))
            scan.add(open_gps_table(file, scan.settings, origin), origin, report)
        except InputError as error:
            if len(files) == 1 or isinstance(error, NoRoomError):
                raise
            skipped[origin.name + file.suffix] = error
    if len(skipped) == len(files):
        raise min(skipped.values(), key=lambda error: not isinstance(error, QuestionError))
    return {name: str(error) for name, error in skipped.items()}


def _unused_settings(scan: Scan, timing: Timing, files: list[tuple[Any, Origin]]) -> dict[str, str]:
    seen, reasons = scan.seen, {}
    if not (seen.timed_by_interval and timing.has_time_of_day):
        reasons["interval_s"] = "no trip has a start time alone"
    is_folder = all(origin.is_in_folder for _, origin in files)
    if not is_folder:
        reasons["driver_from"] = "the GPS is not a folder of files"
    elif not seen.has_rows_with_no_driver:
        reasons["driver_from"] = "the files name their drivers"
    if seen.has_date_in_time_field:
        reasons["date"] = "the time field holds the date too"
    if not seen.depends_on_date_order:
        reasons["date_order"] = "no date can be read in two ways"
    if is_folder and not any(has_layers(file) for file, _ in files):
        reasons["gps_layer"] = "no file has layers or sheets"
    if is_folder and not any(takes_encoding(file) for file, _ in files):
        reasons["encoding"] = "every file states its own"
    if is_folder and not any(takes_columns(file) for file, _ in files):
        reasons["columns"] = "no file is text or a spreadsheet"
    if timing.zone is None:
        reasons["time_zone"] = "no fix has both a date and a time of day"
    return reasons


def _timing(scan: Scan) -> Timing:
    seen, settings = scan.seen, scan.settings
    has_time_of_day = seen.with_time_of_day > 0
    zone = checked_zone(settings.time_zone) if settings.time_zone else None
    if not has_time_of_day or seen.with_date < seen.with_time / 2:
        zone = None
    elif zone is None:
        zone = zone_at(
            *np.quantile(np.concatenate(scan.sample_lonlat), 0.5, axis=0, method="lower")
        )
    is_month_first = has_time_of_day and scan.times.order == "month-first"
    return Timing(is_month_first, zone, has_time_of_day, settings.interval_s)


def _recognised(settings: MatchSettings, scan: Scan, timing: Timing) -> MatchSettings:
    """The settings, with what was recognised in place of what was left open."""
    left_open = [name for name in _RECOGNISED_FIELDS if getattr(settings, name) is None]
    found: dict[str, Any] = {name: getattr(scan.choice.fields, name) for name in left_open}
    order = scan.times.order if timing.has_time_of_day else settings.date_order
    return replace(settings, **found, date_order=order, time_zone=timing.zone or settings.time_zone)


def _track_table(scan: Scan, sizes: Ints) -> pd.DataFrame:
    """The tracks, sorted by name and indexed by number. An id that drivers share gets a prefix."""
    tracks = pd.DataFrame(list(scan.tracks)).assign(fixes=sizes).query("fixes > 0")
    is_shared = tracks.duplicated("name", keep=False) & (tracks["name"] != "")
    tracks["name"] = tracks["name"].mask(is_shared, tracks["driver"] + "/" + tracks["name"])
    return tracks.sort_values(["driver", "name"])


def _check_fates(fates: Counter[Fate], mode: str) -> None:
    too_fast = fates[Fate.TOO_FAST]
    if too_fast > max(_MIXED_FIXES, _MIXED_SHARE * (fates.total() - fates[Fate.OTHER_STATUS])):
        raise InputError(
            f"{too_fast:,} fixes are too fast for the mode '{mode}', as when several vehicles are"
            " mixed; name the driver or trip field, and check the time field and the mode."
        )
    if not fates[Fate.USED]:
        reasons = ", ".join(f"{fate.reason}: {count:,}" for fate, count in fates.most_common())
        raise InputError(
            f"The GPS holds no trip, as every fix was dropped ({reasons}); check the trip, driver"
            " and time fields."
        )


def _extent(bounds: Floats, used: Ints) -> Bounds:
    """The box around the trips' boxes, without outliers."""
    middle = np.tile(np.quantile(bounds[:, :2], 0.5, axis=0, method="lower"), 2)
    away = np.abs((bounds - middle + 180) % 360 - 180).max(axis=1)
    usual = np.quantile(away, 0.5, method="lower")
    is_outlier = away > 4 * usual + np.where(used < _STRAY_FIXES, _FAR_DEG, _ABROAD_DEG)
    (west, south), (east, north) = bounds[~is_outlier, :2].min(0), bounds[~is_outlier, 2:].max(0)
    return float(west), float(south), float(east), float(north)
