"""Decides which field plays each role: by its name if the values agree, or by them alone."""

from collections import defaultdict
from functools import partial
from itertools import combinations, filterfalse
from typing import NamedTuple

import numpy as np

from ...settings import GpsSettings
from ..core.arrays import Floats
from ..core.errors import InputError, QuestionError
from ..reading import names
from ..reading.columns import find_column
from ..reading.table import Table, listed
from ..reading.times import zone_at
from .movement import TOP_SPEED_MPS, Movement, movement
from .roles import GpsFields, named_fields
from .sample import Sample, TimeKind
from .statuses import are_taxi_statuses
from .time_parts import is_part_of_time, with_date_parts, with_time_parts

_SLOWEST_MPS = 0.3  #: Numbers that would make the fixes move more slowly are not their times.
_SAME_TIME_S = 60.0  #: Two time fields that differ by less give the same routes and hours.
_MOST_STATUSES = 10
_FEW_FIXES = 5  #: So few may all have different ids by chance.


class FieldChoice(NamedTuple):
    fields: GpsFields
    by_name: GpsFields  #: What the names alone gave. Where `fields` differs, the values decided.
    problem: InputError | None  #: Why the table cannot be read yet. It may be a question.


def choose_fields(table: Table, settings: GpsSettings) -> FieldChoice:
    """A field that the user named is never changed. On a problem, the fields so far are given."""
    by_name = fields = named_fields(table, settings)
    sample = Sample(table, settings)
    try:
        if not len(sample):
            raise InputError(f"{table.name} has no GPS fixes; choose a layer that has some.")
        fields = _with_coordinates(sample, fields)
        lonlat = sample.lonlat(fields)
        for decide in (_with_ids, _with_time, _with_vehicle):
            fields = decide(sample, fields, lonlat)
        fields = _with_status(sample, fields)
    except InputError as problem:
        return FieldChoice(fields, by_name, problem)
    has_own_date = fields.time and fields.date != fields.time
    return FieldChoice(fields if has_own_date else fields._replace(date=None), by_name, None)


def gps_columns(table: Table, choice: FieldChoice, settings: GpsSettings) -> list[str]:
    """The fields that reading may need, where `table` holds only the first rows of a layer."""
    if choice.problem or (settings.driver is None and not choice.by_name.driver):
        return table.fields  # Later rows may show that any of them tells the vehicles apart.
    return [name for name in table.fields if name in (*choice.fields, *choice.by_name)]


def _with_coordinates(sample: Sample, fields: GpsFields) -> GpsFields:
    """Two columns of degrees. A reading that puts the fixes on land beats one at sea."""
    table = sample.table
    if fields.x or fields.polyline or table.has_geometry:
        return fields
    middles = {
        name: float(np.median(sample.numbers(name)))
        for name in sample.spare(fields)
        if sample.holds_degrees(name)
    }
    pairs = [each for pair in combinations(middles, 2) for each in (pair, pair[::-1])]
    zones = {(x, y): zone_at(middles[x], middles[y]) for x, y in pairs if abs(middles[y]) <= 90}
    # The time zones of the open sea are Etc/GMT+1 and so on.
    zones = {pair: zone for pair, zone in zones.items() if not zone.startswith("Etc/")} or zones
    if len(zones) == 1:
        ((x, y),) = zones
        return fields._replace(x=x, y=y)
    if not zones or len(middles) > 3:
        raise InputError(
            f"{table.name} has no longitude and latitude among its fields"
            f" ({listed(table.fields)}); name their columns as x and y."
        )
    readings = ", or ".join(f"'{x}' and '{y}' for {zone}" for (x, y), zone in zones.items())
    raise QuestionError(
        f"The longitude and latitude of {table.name} can be read in several ways; set x and y to"
        f" {readings}.",
        {
            f"{zone}: longitude {x}, latitude {y}": {"x": x, "y": y}
            for (x, y), zone in zones.items()
        },
    )


def _with_ids(sample: Sample, fields: GpsFields, lonlat: Floats | None) -> GpsFields:
    """Pass over a field that only numbers the fixes, and take a plain "id" that does not."""
    settings, rows = sample.settings, len(sample)
    if lonlat is not None and rows > _FEW_FIXES:
        for role, aliases in (("trip", names.TRIP), ("driver", names.DRIVER)):
            others, name = sample.spare(fields), getattr(fields, role)
            if getattr(settings, role) is None and name and sample.distinct(name) == rows:
                fields = fields._replace(**{role: find_column(others, *aliases)})
    name = find_column(sample.spare(fields), "id")
    if settings.trip is not None or fields.trip or not name:
        return fields
    is_trip = lonlat is None or (not fields.driver and rows > 2 * sample.distinct(name))
    return fields._replace(trip=name) if is_trip else fields


def _with_time(sample: Sample, fields: GpsFields, lonlat: Floats | None) -> GpsFields:
    """Look for the time or its date, wherever the names give less than both for each fix."""
    settings = sample.settings
    kind = sample.time_kind(fields.time) if fields.time else None
    if settings.time == "" or (kind == TimeKind.DATE_AND_TIME and not _is_start(sample, fields)):
        return fields
    of_kind = defaultdict(list)
    for name in sample.spare(fields._replace(date=None)):
        of_kind[sample.time_kind(name)].append(name)
    dates = [fields.time] if kind == TimeKind.DATE else of_kind[TimeKind.DATE]
    date = fields.date or (dates[0] if settings.date is None and len(dates) == 1 else None)
    dated = fields._replace(date=date)
    if settings.date != "":
        dated = with_date_parts(dated, sample.table.fields)
    if kind == TimeKind.TIME_OF_DAY:
        fields = dated
    in_parts = with_time_parts(dated, sample.table.fields)
    if settings.time:
        return in_parts if in_parts and in_parts.time == fields.time else fields
    is_whole = fields.date and kind != TimeKind.DATE and not _is_start(sample, fields)
    if fields.time and (lonlat is None or (is_whole and not in_parts)):
        return fields

    fields_at = partial(fields._replace, end_time=None)
    full = [fields_at(time=name) for name in of_kind[TimeKind.DATE_AND_TIME]]
    clock = [dated._replace(time=name, end_time=None) for name in of_kind[TimeKind.TIME_OF_DAY]]
    elapsed = [fields_at(time=name) for name in of_kind[TimeKind.ELAPSED]]
    if kind not in (None, TimeKind.DATE):  # These would be no better than the named field.
        clock, elapsed = [], []
    if in_parts and not clock and (kind in (None, TimeKind.DATE) or fields.time in in_parts):
        clock = [in_parts]
    if lonlat is not None:
        for readings in (full, clock, elapsed):
            if fitting := [each for each in readings if _gives_speeds(sample, each, lonlat)]:
                return _only_time(sample, fitting)
        # A number that gives no speeds is an id. Text may still be the start of each trip.
        full = [each for each in full if not len(sample.numbers(each.time or ""))]
    if fields.time:
        return fields
    return next(iter(full + clock), fields._replace(time=fields.date))


def _is_start(sample: Sample, fields: GpsFields) -> bool:
    """Whether each trip has only one time, or many fixes share a time that is named as a start."""
    is_named = find_column([fields.time or ""], *names.START)
    if is_named and 2 * sample.distinct(fields.driver, fields.time) < len(sample):
        return True
    trips = sample.distinct(fields.trip) if fields.trip else 0
    return trips > 0 and sample.distinct(fields.trip, fields.time) == trips


def _gives_speeds(sample: Sample, fields: GpsFields, lonlat: Floats) -> bool:
    """Whether the fixes move at plausible speeds, if these are their times."""
    movements = _vehicles(sample, fields, lonlat).values()
    return any(_SLOWEST_MPS < each.speed_mps < TOP_SPEED_MPS for each in movements)


def _only_time(sample: Sample, readings: list[GpsFields]) -> GpsFields:
    first_s = sample.time_s(readings[0])
    apart_s = (np.nan_to_num(np.abs(sample.time_s(each) - first_s)) for each in readings[1:])
    if any(np.median(each) >= _SAME_TIME_S for each in apart_s):
        raise _which_field(sample, "time", "the time of each fix", [each.time for each in readings])
    return readings[0]


def _with_vehicle(sample: Sample, fields: GpsFields, lonlat: Floats | None) -> GpsFields:
    """If the tracks hop between vehicles, the field that separates them is the driver."""
    if lonlat is None or not fields.time or sample.settings.driver is not None:
        return fields
    if not sample.spare(fields):
        return fields
    fitting = list(_vehicles(sample, fields, lonlat))
    # A field that only divides the vehicles further, such as a trip's number, is no rival.
    coarsest = min(fitting, key=sample.distinct)
    if any(sample.distinct(name, coarsest) > sample.distinct(name) for name in fitting):
        raise _which_field(sample, "driver", "the vehicle, as the fixes jump about", fitting)
    return fields._replace(driver=coarsest)


def _vehicles(sample: Sample, fields: GpsFields, lonlat: Floats) -> dict[str | None, Movement]:
    """The movement under each field that makes it plausible, or else under the present driver."""
    time_s = sample.time_s(fields)
    present = movement(lonlat, time_s, sample.groups(fields.trip, fields.driver))
    others: dict[str | None, Movement] = {}
    if present.seems_mixed:
        # Where times have no dates, the day separates the tracks too, but it is not a vehicle.
        for name in filterfalse(is_part_of_time, sample.spare(fields)):
            other = movement(lonlat, time_s, sample.groups(fields.trip, name))
            if other.improves_on(present):
                others[name] = other
    return others or {fields.driver: present}


def _with_status(sample: Sample, fields: GpsFields) -> GpsFields:
    if fields.status or fields.trip or sample.settings.status is not None:
        return fields
    spare = sample.spare(fields)
    found = (name for name in spare if are_taxi_statuses(sample.words(name, _MOST_STATUSES)))
    return fields._replace(status=next(found, None))


def _which_field(sample: Sample, role: str, meaning: str, fitting: list[str | None]) -> InputError:
    choices = " or ".join(f"'{name}'" for name in fitting)
    return QuestionError(
        f"Several fields of {sample.table.name} could be {meaning}; set {role} to {choices}.",
        {f"Use '{name}'": {role: name} for name in fitting},
    )
