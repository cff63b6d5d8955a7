"""Says what was made of the GPS. No value holds a trip's or a driver's id, or an exact time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import pandas as pd

from ..core.findings import Finding
from ..reading.table import listed
from .ordering import Timing
from .scanning import Scan
from .trips import Fate

gps_finding = partial(Finding, "GPS")

_MOST_REASONS = 10  #: Further skipped files are only named.
_UNREADABLE = (Fate.NO_POSITION, Fate.NO_TIME, Fate.WRONG_DATE)
#: It needs attention if more than this share of the fixes is dropped for one of these reasons.
_NOTABLE_SHARE = {Fate.REPEATED: 0.2, Fate.TOO_FAST: 0.02, Fate.TRIP_TOO_SHORT: 0.2}
_NO_HOURS = "the models ignore the time of day"


def field_findings(scan: Scan, trips: pd.DataFrame) -> Iterator[Finding]:
    """The field that was used for each role, or what follows from having none."""
    fields = scan.fields
    position = f"{fields.x}, {fields.y}" if fields.x else fields.polyline or "The geometry"
    yield gps_finding("Position", position, setting="x")
    if fields.trip:
        trip = fields.trip
    elif any(track.is_trip for track in scan.tracks):
        trip = "No field: each line or file is a trip"
    else:
        trip = "No field: trips end at stops and gaps"
    yield gps_finding("Trip", trip, setting="trip")
    if fields.driver:
        yield gps_finding("Driver", fields.driver, setting="driver")
    elif (trips["driver"] != "").any():
        names = f"No field: each {scan.settings.driver_from} is a driver"
        yield gps_finding("Driver", names, setting="driver_from")
    else:
        yield gps_finding("Driver", "No field: all trips count as one driver's", setting="driver")
    status = scan.settings.status or fields.status
    if status and "=" in status:
        yield gps_finding("Status", f"{status}: other fixes are left out", setting="status")
    elif status:
        hint = f"; to keep one, set status to {status}={max(scan.statuses)}"
        yield gps_finding("Status", f"{status}: all values are kept{hint}", True, "status")


def time_findings(scan: Scan, timing: Timing) -> Iterator[Finding]:
    fields = scan.fields
    name = ", ".join(filter(None, (fields.date, fields.time, fields.end_time))) or "M values"
    in_row_order = f"fixes are taken in row order, and {_NO_HOURS}"
    if not scan.seen.with_time:
        yield gps_finding("Time", f"No times: {in_row_order}", True, "time")
    elif not timing.has_time_of_day:
        yield gps_finding("Time", f"{name} has dates with no time: {in_row_order}", True, "time")
    elif timing.zone is None:
        yield gps_finding("Time", f"{name} has no dates: {_NO_HOURS}", True, "date")
    else:
        order = f" ({scan.times.order})" if scan.seen.depends_on_date_order else ""
        yield gps_finding("Time", name + order, setting="time")
        yield gps_finding("Time zone", timing.zone, setting="time_zone")


def trip_findings(
    scan: Scan, timing: Timing, trips: pd.DataFrame, *, is_anonymous: bool
) -> Iterator[Finding]:
    """`trips` has each usable trip's `driver`, `departure` and usual `step_s` between fixes."""
    per_driver = trips["driver"][trips["driver"] != ""].value_counts()
    count = f"{len(trips):,}"
    if len(per_driver) > 1:
        count += f", by {len(per_driver):,} drivers"
        count += f" ({_span(f'{per_driver.min():,}', f'{per_driver.max():,}')} each)"
    yield gps_finding("Trips", count)
    departures = trips["departure"].dropna()
    if len(departures):
        form = "%Y-%m" if is_anonymous else "%Y-%m-%d"
        yield gps_finding(
            "Dates", _span(f"{departures.min():{form}}", f"{departures.max():{form}}")
        )
        yield gps_finding("Hours", _hours(departures.dt.hour))
    if scan.seen.timed_by_interval and timing.has_time_of_day:
        assumed = f"Taken to be {timing.interval_s:g} s apart, as trips have only a start time"
        yield gps_finding("Spacing of fixes", assumed, True, "interval_s")
    elif trips["step_s"].notna().any():
        yield gps_finding("Spacing of fixes", f"{round(trips['step_s'].median(), 1):g} s")


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _hours(hours: pd.Series) -> str:
    """The hours in which trips start, which may run over midnight, and the busiest of them."""
    used = np.unique(hours)
    gaps = np.diff(used, append=used[0] + 24)
    first, last = used[(gaps.argmax() + 1) % len(used)], used[gaps.argmax()]
    span = "All day" if len(used) == 24 else f"{first:02}:00 to {last + 1:02}:00"
    return span if len(used) == 1 else f"{span}, busiest from {hours.mode()[0]:02}:00"


def dropped_findings(scan: Scan, fates: Counter[Fate]) -> Iterator[Finding]:
    """Rows that could not be read, and fixes that cleaning dropped, by reason."""
    skipped = Counter({fate.reason: fates[fate] for fate in _UNREADABLE})
    skipped["no fixes"] = scan.seen.empty_rows
    if skipped.total():
        yield gps_finding("Skipped rows", _by_reason(skipped), True)
    cleaned = [fate for fate in fates if fate not in (Fate.USED, *_UNREADABLE) and fates[fate]]
    if cleaned:
        wanted = fates.total() - fates[Fate.OTHER_STATUS]
        is_notable = any(fates[fate] > share * wanted for fate, share in _NOTABLE_SHARE.items())
        reasons = _by_reason(Counter({fate.reason: fates[fate] for fate in cleaned}))
        yield gps_finding("Fixes set aside", reasons, is_notable)


def _by_reason(counts: Counter[str]) -> str:
    return ", ".join(f"{reason}: {count:,}" for reason, count in (+counts).most_common())


def skipped_files(reasons: Mapping[str, str], *, is_anonymous: bool) -> Iterator[Finding]:
    """An anonymous study only counts them, since a file is often named after its driver."""
    names = list(reasons)
    if is_anonymous:
        if names:
            yield gps_finding("Skipped files", f"{len(names):,} that could not be used", True)
        return
    for name in names[:_MOST_REASONS]:
        yield gps_finding("Skipped file", f"{name}: {reasons[name].rstrip('.')}", True)
    if len(names) > _MOST_REASONS:
        yield gps_finding("Skipped files", f"Also {listed(names[_MOST_REASONS:], 100)}", True)
