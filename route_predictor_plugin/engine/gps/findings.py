"""Says what was made of the GPS. No value holds a trip's or a driver's id, or an exact time."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..core.findings import Finding
from ..core.modes import MODES
from ..reading.table import file_findings, listed
from ..reading.times import stated_offset_s
from .ordering import Timing
from .positions import position_crs
from .scanning import Scan
from .statuses import fare_status
from .trips import Fate

gps_finding = partial(Finding, "GPS")

_MOST_REASONS = 10  #: Further skipped files are only named.
_UNREADABLE = (Fate.NO_POSITION, Fate.NO_TIME, Fate.WRONG_DATE)
#: It needs attention if more than this share of the fixes is dropped for one of these reasons.
_NOTABLE_SHARE = {Fate.REPEATED: 0.2, Fate.TOO_FAST: 0.02, Fate.TRIP_TOO_SHORT: 0.2}
_NOTABLE_OTHER = 0.01  #: The same, for fixes of other modes.
_NO_HOURS = "the models ignore the time of day"


def field_findings(scan: Scan, trips: pd.DataFrame, *, is_folder: bool) -> Iterator[Finding]:
    """The field that was used for each role, or what follows from having none."""
    fields = scan.choice.fields
    position = f"{fields.x} (east), {fields.y} (north)" if fields.x else fields.polyline
    yield _role(scan, "Position", "x", position or "The geometry")
    yield from _coarse_positions(np.concatenate(scan.sample_lonlat))
    if fields.trip:
        yield _role(scan, "Trip", "trip", fields.trip)
    elif any(track.is_trip for track in scan.tracks):
        yield _role(scan, "Trip", "trip", "No field: each line or file is a trip")
    else:
        yield _role(scan, "Trip", "trip", "No field: trips end at stops and gaps")
    one_driver = "No field: all trips count as one driver's"
    if fields.driver:
        yield _role(scan, "Driver", "driver", fields.driver)
    elif (trips["driver"] != "").any():
        names = f"No field: each {scan.settings.driver_from} is a driver"
        yield gps_finding("Driver", names, setting="driver_from")
    elif is_folder and scan.settings.driver_from != "nobody":
        hint = f"{one_driver}; if each file is a driver, set driver_from to file"
        yield gps_finding("Driver", hint, True, "driver_from")
    else:
        yield _role(scan, "Driver", "driver", one_driver)
    if fields.status:
        yield _status(scan, fields.status)


def _coarse_positions(lonlat: Floats) -> Iterator[Finding]:
    if np.allclose(lonlat, lonlat.round(3), rtol=0, atol=1e-9):
        value = "Rounded to 3 decimals or fewer, or about 100 m: routes may take the wrong street"
        yield gps_finding("Precision", value, True)


def _role(scan: Scan, item: str, role: str, value: str) -> Finding:
    """It needs attention if the values, and not the names, chose a field."""
    used, named = (getattr(each, role) for each in (scan.choice.fields, scan.choice.by_name))
    if used == named:
        return gps_finding(item, value, setting=role)
    if named is None:
        return gps_finding(item, f"{value}, judged by the values", True, role)
    return gps_finding(item, f"{value} (the values of {named} do not fit)", bool(used), role)


def _status(scan: Scan, field: str) -> Finding:
    if "=" in (scan.settings.status or ""):
        kept = f"{scan.settings.status}: other fixes are left out"
        return gps_finding("Status", kept, setting="status")
    fare = fare_status(field, scan.statuses)
    hint = f"to keep only {'fares' if fare else 'one'}, set status to {field}={fare or 'VALUE'}"
    return gps_finding("Status", f"{field}: all values are kept; {hint}", True, "status")


def time_findings(scan: Scan, timing: Timing) -> Iterator[Finding]:
    fields = scan.choice.fields
    parts = fields.year, fields.month, fields.date, fields.time, fields.minute, fields.second
    name = ", ".join(filter(None, (*parts, fields.end_time))) or "M values"
    in_row_order = f"fixes are taken in row order, and {_NO_HOURS}"
    if not scan.seen.with_time:
        yield gps_finding("Time", f"No times: {in_row_order}", True, "time")
    elif not timing.has_time_of_day:
        yield gps_finding("Time", f"{name} has dates with no time: {in_row_order}", True, "time")
    elif timing.zone is None:
        yield gps_finding("Time", f"{name} has no dates: {_NO_HOURS}", True, "date")
    else:
        order = f" ({scan.times.order})" if scan.seen.depends_on_date_order else ""
        yield _role(scan, "Time", "time", name + order)
        if scan.seen.on_clock:
            how = "times with no zone are taken to be on its clock"
        elif offset_s := stated_offset_s(fields.time or ""):
            how = f"times are converted from UTC{offset_s / 3600:+g}, as the field's name says"
        else:
            how = "times are converted to it"
        yield gps_finding("Time zone", f"{timing.zone}; {how}", setting="time_zone")


def trip_findings(
    scan: Scan, timing: Timing, trips: pd.DataFrame, *, is_anonymous: bool
) -> Iterator[Finding]:
    """`trips` has each usable trip's `driver`, `departure` and usual `step_s` between fixes."""
    per_driver = trips["driver"][trips["driver"] != ""].value_counts()
    count = f"{len(trips):,}"
    if len(per_driver) > 1:
        count += f", by {len(per_driver):,} drivers"
        count += f" ({_span(f'{per_driver.min():,}', f'{per_driver.max():,}')} each)"
    yield gps_finding("Trips", f"{count}, after cleaning and cutting at long stops")
    departures = trips["departure"].dropna()
    if len(departures):
        form = "%Y-%m" if is_anonymous else "%Y-%m-%d"
        yield gps_finding(
            "Dates", _span(f"{departures.min():{form}}", f"{departures.max():{form}}")
        )
        hours = departures.dt.hour
        may_be_12_hour = scan.seen.on_clock > 0 and not scan.seen.has_24_hour_clock
        lacks_am_pm = may_be_12_hour and set(hours) == set(range(1, 13))
        doubt = (
            "; the times may be of a 12-hour clock, with no AM or PM: export them with it"
            if lacks_am_pm
            else ""
        )
        yield gps_finding("Hours", _hours(hours) + doubt, lacks_am_pm)
    if scan.seen.timed_by_interval and timing.has_time_of_day:
        assumed = f"Taken to be {timing.interval_s:g} s apart, as trips have only a start time"
        yield gps_finding("Spacing of fixes", assumed, True, "interval_s")
    elif trips["step_s"].notna().any():
        spacing = f"{round(trips['step_s'].median(), 1):g} s"
        is_spread = scan.seen.timed_within_minute > 0
        if is_spread:
            spacing += "; times have no seconds, so fixes are spread over each minute in row order"
        yield gps_finding("Spacing of fixes", spacing, is_spread)


def _span(first: str, last: str) -> str:
    return first if first == last else f"{first} to {last}"


def _hours(hours: pd.Series) -> str:
    """The hours in which trips start, which may run over midnight, and the busiest of them."""
    used = np.unique(hours)
    gaps = np.diff(used, append=used[0] + 24)
    first, last = used[(gaps.argmax() + 1) % len(used)], used[gaps.argmax()]
    span = "All day" if len(used) == 24 else f"{first:02}:00 to {last + 1:02}:00"
    return span if len(used) == 1 else f"{span}, busiest from {hours.mode()[0]:02}:00"


def dropped_findings(scan: Scan, fates: Counter[Fate], mode: str) -> Iterator[Finding]:
    """Rows that could not be read, and fixes that cleaning dropped, by reason."""
    skipped = Counter({fate.reason: fates[fate] for fate in _UNREADABLE})
    skipped["no fixes"] = scan.seen.empty_rows
    if skipped.total():
        yield gps_finding("Skipped rows", _by_reason(skipped), True)
    wanted = fates.total() - fates[Fate.OTHER_STATUS]
    if count := fates[Fate.OTHER_MODE]:
        value = f"{count:,} fixes are set aside, in stretches that {_unlike(mode)}"
        yield gps_finding("Other modes", value, count > _NOTABLE_OTHER * wanted, "other_modes")
    if cleaned := [
        fate for fate in fates if fate not in (Fate.USED, Fate.OTHER_MODE, *_UNREADABLE)
    ]:
        is_notable = any(fates[fate] > share * wanted for fate, share in _NOTABLE_SHARE.items())
        reasons = _by_reason(Counter({fate.reason: fates[fate] for fate in cleaned}))
        yield gps_finding("Fixes set aside", reasons, is_notable)


def doubtful_mode(mode: str) -> Finding:
    value = f"Nearly all trips {_unlike(mode)}, and are kept; check that it is {mode}"
    return gps_finding("Mode", value, True, "mode")


def _unlike(mode: str) -> str:
    return "move like walking" if MODES[mode].is_motorised else "move like a motor vehicle"


def table_findings(scan: Scan, *, is_anonymous: bool) -> Iterator[Finding]:
    """What was guessed in the first file, and the rows of any file that are no data."""
    table, fields, settings = scan.first_table, scan.choice.fields, scan.settings
    if table is None:
        return
    sheet = "One" if is_anonymous and table.chosen_sheet else table.chosen_sheet
    # Any assumed CRS is named in the row below.
    yield from file_findings(
        "GPS", replace(table, skipped=scan.skipped_rows, chosen_sheet=sheet), is_crs_given=True
    )
    crs = position_crs(table, fields, settings)
    name = crs.srs[:80] if crs.name == "unknown" else crs.name
    is_stated = settings.gps_crs or not (fields.x or fields.polyline or table.is_crs_assumed)
    yield gps_finding("CRS", name if is_stated else f"None stated: {name}", setting="gps_crs")
    spare = [each for each in table.fields if each not in fields]
    if spare and not table.has_header:
        yield gps_finding("Unused columns", listed(spare), True, "columns")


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
