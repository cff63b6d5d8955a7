"""Reads a table of traffic counts: each row's vehicles, the hours counted, and its direction."""

import re
from enum import IntEnum, auto
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ....settings import CountSettings
from ...core.arrays import Array, Floats, Ints
from ...core.errors import InputError, QuestionError
from ...core.findings import Finding
from ...reading import names
from ...reading.columns import chosen_field, find_column, numbers, read_rows, texts
from ...reading.opening import open_table
from ...reading.table import Table, arrow_column, counted, file_findings, is_text, listed
from ..pair_counts import numeric_columns, stated_decimal_mark
from ..zones import geometries_of

MAX_COUNTS = 200_000
#: Words in a field's name. The daily ones are "annual average daily traffic" in several languages.
_DAILY = {
    *("aadt", "aadf", "adt", "aawt", "aawdt", "awdt", "awt", "daily", "day", "vpd", "24h", "24hr"),
    *("dtv", "dtvw", "tmja", "mja", "imd", "tmd", "tmda", "tgm", "ådt"),
}
_HOURLY = {"vph", "hourly", "hour", "dhv"}
_VEHICLES = {"count", "counts", "volume", "vol", "flow", "traffic", "vehicles", "veh", "total"}
_NOT_VEHICLES = {
    *("id", "no", "year", "yr", "date", "time", "type", "method", "point", "site", "station"),
    *("pct", "percent", "speed", "hgv", "hgvs", "truck", "trucks", "heavy"),
}
#: A field with one of these names is taken without a question, whatever others there are.
_USUAL_NAMES = ("aadt", "aadf", "adt", "all_motor_vehicles", "count", "volume", "vehicles", "flow")
_DIRECTION_NAMES = (
    *("direction", "dir", "direction_of_travel", "travel_direction", "directions", "bound"),
    *("richtung", "sentido", "sens"),
)
_BEARING_NAMES = ("bearing", "heading", "azimuth")
_SITE_NAMES = (
    *("site", "site_id", "site_name", "station", "station_id", "count_point_id", "count_id"),
    *("counter", "location", "name", "street", "road_name", "id"),
)
_YEAR_NAMES = ("year", "count_year", "aadt_year", "yr")

_COMPASS = {"n": 0, "ne": 45, "e": 90, "se": 135, "s": 180, "sw": 225, "w": 270, "nw": 315}
_POINT = r"([ns][ew]?|[ew])b?"
_BOTH = re.compile(
    rf"b|c|both.*|two.*|2.?way|bi.?dir.*|comb.*|total|all|ns|ew|{_POINT}(/|\+|&|,|and){_POINT}"
    r"|beide.*|gesamt|querschnitt|amb[oa]s.*|dou?ble.*"
)
_FORWARD, _BACKWARD = ("forward", "f", "ft", "ab"), ("backward", "reverse", "tf", "ba")
_ONE = ("one", "oneway", "1way", "single")


class Direction(IntEnum):
    """Which of a street's traffic a row counts."""

    UNSTATED = auto()
    BOTH = auto()
    ONE = auto()  #: The way that its line is drawn, or its point's own side of the street.
    BACKWARD = auto()  #: Against its line.
    BEARING = auto()
    UNKNOWN = auto()  #: One direction, under a label such as "inbound".


class CountRows(NamedTuple):
    """Each array has an entry for each count. A row with a field for each direction has several."""

    row: Ints  #: From 0.
    site: Array  #: The user's name or id for it, or "".
    shape: Array  #: In longitude and latitude, or None.
    vehicles: Floats  #: NaN where the cell has no number.
    direction: Ints
    bearing_deg: Floats  #: Clockwise from north, where the direction is `Direction.BEARING`.
    year: Floats  #: NaN if unknown.
    hours: float | None  #: The time that each count covers, if that is known.
    findings: list[Finding]


def read_count_rows(source: Any, settings: CountSettings) -> CountRows:
    table = open_table(
        source,
        settings.counts_layer,
        ("Point", "LineString"),
        encoding=settings.counts_encoding,
        encoding_setting="counts_encoding",
        layer_setting="counts_layer",
    )
    rows = read_rows(table, crs=settings.counts_crs, crs_setting="counts_crs", max_rows=MAX_COUNTS)
    shapes = geometries_of(rows, table, settings.counts_crs, "counts_crs")
    findings = file_findings("Counts", table, is_crs_given=bool(settings.counts_crs))
    fields = _count_fields(pd.DataFrame(rows[table.fields]), table, settings.count_field)
    findings.append(Finding("Counts", "Count", listed(fields), setting="count_field"))
    vehicles = np.column_stack([_vehicles(rows[field], findings) for field in fields])
    hours = _hours(fields[0], settings.count_hours, findings)
    labels, direction_field = _direction_labels(
        rows, table, fields, settings.count_direction, findings
    )
    # In a table with a field for each direction, a site fills only those that its street has.
    is_kept = ~np.isnan(vehicles)
    is_kept[~is_kept.any(axis=1), 0] = True
    row = np.nonzero(is_kept)[0]
    direction, bearing_deg = _directions(labels[is_kept], findings)
    if settings.count_direction is None:
        _ask_about_unknown(labels[is_kept], direction, direction_field)

    site, year = find_column(table.fields, *_SITE_NAMES), find_column(table.fields, *_YEAR_NAMES)
    sites = np.array(texts(rows[site]).to_pylist() if site else [""] * len(rows), object)
    years = numbers(rows[year], thousands=False) if year else np.full(len(rows), np.nan)
    return CountRows(
        row=row,
        site=sites[row],
        shape=shapes[row],
        vehicles=vehicles[is_kept],
        direction=direction,
        bearing_deg=bearing_deg,
        year=years[row],
        hours=hours,
        findings=findings,
    )


def _words(field: str) -> list[str]:
    """Such as ["nb", "aadt", "2019"] for NB_AADT2019, or ["total", "vol", "24h"]."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", field).lower()
    return re.findall(r"\d+ ?h(?:rs?|ours?)?(?![a-z])|[^\W\d_]+|\d+", spaced)


def _count_fields(rows: pd.DataFrame, table: Table, given: str | None) -> list[str]:
    """The field of counts, or one for each direction where there is no total."""
    if field := chosen_field(table, given, *_USUAL_NAMES):
        return [field]
    likely = [
        name
        for name in table.fields
        if (_DAILY | _HOURLY | _VEHICLES) & set(_words(name)) or _direction_in_name(name)
        if not _NOT_VEHICLES & set(_words(name)) and name.lower() not in ("hour", "day")
    ]
    totals = [name for name in likely if not _direction_in_name(name)]
    if len(totals) == 1:
        return totals
    if likely and not totals and len(set(map(_direction_in_name, likely))) == len(likely):
        return likely
    roles = (names.X, names.Y, _DIRECTION_NAMES, _BEARING_NAMES, _SITE_NAMES, _YEAR_NAMES)
    choices = likely or numeric_columns(rows, [find_column(rows, *role) for role in roles])
    if not choices:
        raise InputError(
            f"{table.name} has no counts among its fields ({listed(table.fields)}); name the field"
            " with the vehicles as count_field."
        )
    raise QuestionError(
        f"{table.name} may have its counts in {listed(choices)}; set count_field to one of them.",
        {name: {"count_field": name} for name in choices},
    )


def _direction_in_name(field: str) -> str:
    """Such as "nb" for NB_VOL, or "" for a field whose name has no direction."""
    pattern = r"[nsew]b|ab|ba|(north|south|east|west)bound"
    return next((word for word in _words(field) if re.fullmatch(pattern, word)), "")


def _vehicles(column: pd.Series, findings: list[Finding]) -> Floats:
    """Vehicles are counted whole, so 12.500 and 12,500 are thousands unless other cells differ."""
    cells, mark = arrow_column(column), None
    if is_text(cells):
        mark = stated_decimal_mark(texts(cells).unique())
        as_text = texts(cells).to_pandas()
        grouped = as_text[as_text.str.fullmatch(r"[1-9]\d{0,2}([.,]\d{3})+")]
        if mark is None and len(grouped):
            mark = "," if "." in grouped.iloc[0] else "."
            value = f"The mark in counts such as {grouped.iloc[0]} sets off thousands"
            findings.append(Finding("Counts", "Numbers", value))
    return numbers(cells, decimal_mark=mark)


def _hours(field: str, given: float, findings: list[Finding]) -> float | None:
    words = _words(field)
    stated = [word.partition("h")[0] for word in words if re.match(r"[1-9]\d* ?h", word)]
    hours: float | None = None
    if given:
        hours = given
    elif stated:
        hours = float(stated[0])
    elif _HOURLY.intersection(words):
        hours = 1.0
    elif _DAILY.intersection(words):
        hours = 24.0
    if hours is None:
        value = f"The name {field} does not say; set count_hours to 24 for days, or 1 for hours"
    else:
        value = counted(hours, "hour") + ("" if given else f", by the name {field}")
    findings.append(Finding("Counts", "Time counted", value, hours is None, "count_hours"))
    return hours


def _direction_labels(
    rows: pd.DataFrame, table: Table, fields: list[str], given: str | None, findings: list[Finding]
) -> tuple[Array, str | None]:
    """Each row's direction for each field of counts, as text or None; and the field that has it."""
    labels, field = np.full((len(rows), len(fields)), None), None
    if given and given.lower() in ("both", "one") and given not in table.fields:
        labels[:], value = given, f"{given.capitalize()}, for every row"
    elif given is None and _direction_in_name(fields[0]):
        labels[:], value = list(map(_direction_in_name, fields)), "By the count's field name"
    elif field := chosen_field(table, given, *_DIRECTION_NAMES, *_BEARING_NAMES):
        cells = texts(rows[field]).to_pandas()
        if find_column([field], *_BEARING_NAMES):
            cells = cells.str.replace(r"^([\d.]+)°?$", r"\1°", regex=True)
        elif find_column([field], "directions"):
            cells = cells.replace({"1": "one", "2": "both"})
        labels[:], value = [[cell or None] for cell in cells], field
    else:
        value = "No field: both directions, unless the other one has a row of its own"
    findings.append(Finding("Counts", "Direction", value, setting="count_direction"))
    return labels, field


def _directions(labels: Array, findings: list[Finding]) -> tuple[Ints, Floats]:
    readings = {label: _direction_of(label) for label in dict.fromkeys(labels)}
    if {"A", "B"} <= readings.keys():  # Otherwise B is for "both".
        readings["B"] = readings["A"]
    if unknown := [label for label, (kind, _) in readings.items() if kind == Direction.UNKNOWN]:
        value = (
            f"{listed(unknown, 6)}: each is taken for one direction, without knowing which. Write"
            " N, E, S, W or both"
        )
        findings.append(Finding("Counts", "Unknown directions", value, True, "count_direction"))
    direction, bearing_deg = np.array([readings[label] for label in labels]).T
    return direction.astype(int), bearing_deg


def _ask_about_unknown(labels: Array, direction: Ints, field: str | None) -> None:
    """Two unknown labels are a street's two directions. Among more, or fewer, one may be "both"."""
    unknown = list(dict.fromkeys(labels[direction == Direction.UNKNOWN]))
    if len(unknown) in (0, 2):
        return
    raise QuestionError(
        f"The field {field} has directions that are not known ({listed(unknown, 6)}); write N, E,"
        f" S, W or both, or set count_direction to both, or to {field} if each is one direction.",
        {
            "Every row counts both directions": {"count_direction": "both"},
            "Each of these is one direction": {"count_direction": field},
        },
    )


def _direction_of(label: str | None) -> tuple[Direction, float]:
    """The kind of direction that a label names, and its bearing if it has one."""
    if label is None:
        return Direction.UNSTATED, np.nan
    word = re.sub(r"[\s_-]|bound", "", label.lower())
    word = re.sub(r"north|south|east|west", lambda match: match[0][0], word)
    if re.fullmatch(r"\d+(\.\d+)?°", word):
        return Direction.BEARING, float(word[:-1])
    if compass := re.fullmatch(_POINT, word):
        return Direction.BEARING, _COMPASS[compass[1]]
    if word in (*_FORWARD, *_ONE):
        return Direction.ONE, np.nan
    if word in _BACKWARD:
        return Direction.BACKWARD, np.nan
    return Direction.BOTH if _BOTH.fullmatch(word) else Direction.UNKNOWN, np.nan
