"""Makes a study from routes that are already matched: a list of road ids for each trip."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import ImportSettings
from ..core.arrays import Array, Floats, Ragged
from ..core.errors import InputError
from ..core.findings import Finding
from ..core.progress import Progress
from ..gps.trips import LONGEST_NIGHT_STOP_S
from ..reading import names
from ..reading.columns import all_rows, chosen_field, coded, ids, numbers, texts
from ..reading.id_lists import index_among, read_id_lists
from ..reading.opening import open_table
from ..reading.table import Table, arrow_column, counted, file_findings, listed
from ..reading.times import read_departures
from ..roads.following import follow_ids
from ..roads.network import Network
from ..roads.reading import read_road_layer
from ..routes.routes import Routes
from ..routes.split import assign_sides, check_seed
from ..storage.contents import draft_network, draft_routes, stored_settings
from ..storage.folder import creating

#: The names of the field for each role. `ImportSettings` has a setting for some of the roles.
_COLUMNS = {
    "road_list": ("roads", "road_ids", "edges", "edge_ids", "links", "cpath", "route", "path"),
    "trip": (*names.TRIP, "route_id", "id"),
    "driver": names.DRIVER,
    "departure": (*names.DEPARTURE, *names.DATE),
    "date": names.DATE,
    "split": ("split",),
    "part": ("part",),
}
_CHOSEN_ROLES = ("road_list", "trip", "driver", "departure")
_WITHOUT = {
    "trip": "No field: each row is a trip",
    "driver": "No field: all trips count as one driver's",
    "departure": "No field: the models go without the time of day",
}
_CUT_SHORT = "..."  #: How a list ends that was too long for a shapefile.
_SIDES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SIDES |= dict.fromkeys(("validation", "valid", "val", "dev"), "validation")


def import_routes(
    roads: Any,
    routes: Any,
    folder: Path,
    settings: ImportSettings,
    progress: Progress,
    *,
    overwrite: bool,
) -> None:
    """Routes that name an unknown road, or do not connect, are dropped and counted."""
    check_seed(settings)
    if settings.access:
        raise InputError(
            "Imported routes may use any road, so access would do nothing; leave that setting out."
        )
    progress("Reading roads", 0.0)
    network, road_counts, road_findings = read_road_layer(roads, settings, as_given=True)
    progress("Reading routes", 0.0)
    source = open_table(
        routes,
        settings.routes_layer,
        layer_setting="routes_layer",
        encoding=settings.encoding,
        columns=settings.columns,
    )
    fields = _fields(source, settings)
    rows = all_rows(source, list(fields.values()))
    columns = {role: arrow_column(rows[field]) for role, field in fields.items()}
    paths, dropped = _route_roads(network, columns["road_list"], source.name)
    kept = np.flatnonzero(paths.lengths)
    paths = paths.take(kept)
    table, trip_findings = _trip_table(columns, fields, network, settings)
    table = table.iloc[kept].reset_index(drop=True)
    table["part"] = table.groupby("trip", sort=False).cumcount().astype(np.int32)
    table = table.assign(duration_s=np.nan, start_m=0.0, end_m=network.length_m[paths.lasts])
    table = table.assign(cut_start=False, cut_end=False, poor=False)
    entered_s = np.full(len(paths.values), np.nan, np.float32)
    entered_s[paths.offsets[:-1]] = 0

    read = len(columns["road_list"])
    findings = [
        *road_findings,
        *file_findings("Routes", replace(source, is_crs_assumed=False)),  # Its geometry is unused.
        Finding("Routes", "Imported", f"{len(kept):,} of {counted(read, 'route')}"),
        *(Finding("Routes", f"Skipped routes {why}", f"{n:,}", True) for why, n in dropped.items()),
        *_field_findings(fields, table),
        *trip_findings,
    ]
    counts = {"roads": road_counts, "routes": {"read": read, "used": len(kept), **dropped}}
    stored = stored_settings(settings)
    facts = {"settings": stored, "findings": list(map(asdict, findings)), "counts": counts}
    progress("Saving the study", 0.0)
    with creating(folder, overwrite=overwrite) as writer:
        network_part = draft_network(writer, network)
        matched = Routes(paths, entered_s, table)
        routes_part = draft_routes(
            writer, network_part, network, matched, facts, split_round_trips=False
        )
        writer.commit(network_part, routes_part)


def _fields(source: Table, settings: ImportSettings) -> dict[str, str]:
    """The fields that the table has, under their roles in `_COLUMNS`."""
    given = {role: getattr(settings, role) for role in _CHOSEN_ROLES}
    found = {role: chosen_field(source, given.get(role), *_COLUMNS[role]) for role in _COLUMNS}
    if not found["road_list"]:
        remedy = "name that field as road_list"
        if not source.has_header:
            remedy += ", or name all the columns in the setting columns, such as trip,driver,roads"
        raise InputError(
            f"{source.name} has no list of road ids among its fields ({listed(source.fields)});"
            f" {remedy}."
        )
    if not found["departure"] or found["date"] == found["departure"]:
        found["date"] = None
    return {role: field for role, field in found.items() if field}


def _field_findings(fields: dict[str, str], table: pd.DataFrame) -> list[Finding]:
    """The field for each role, and what it holds. They name no trip and no driver."""
    findings = [Finding("Routes", "Road ids", fields["road_list"], setting="road_list")]
    drivers, departures = table["driver"], table["departure"]
    holds = {
        "trip": counted(table["trip"].nunique(), "trip"),
        "driver": counted(drivers[drivers != ""].nunique(), "driver"),
        "departure": "no date",
    }
    if departures.notna().any():
        holds["departure"] = f"{departures.min():%Y-%m-%d} to {departures.max():%Y-%m-%d}"
    missing = {"driver": (drivers == "").sum(), "departure": departures.isna().sum()}
    for role, without in _WITHOUT.items():
        value, is_doubtful = without, role != "trip"
        if role in fields:
            value, is_doubtful = f"{fields[role]}: {holds[role]}", bool(missing.get(role))
            if is_doubtful:
                value += f". Routes with none: {missing[role]:,}"
        findings.append(Finding("Routes", role.capitalize(), value, is_doubtful, role))
    dated = departures.dropna()
    if len(dated) and (dated == dated.dt.normalize()).all():
        value = "All at 00:00, so they count as night trips"
        findings.append(Finding("Routes", "Hours", value, True, "departure"))
    return findings


def _route_roads(network: Network, column: pa.Array, name: str) -> tuple[Ragged, dict[str, int]]:
    """Each row's roads, empty for a row that cannot be used; and counts of such rows by reason."""
    road_ids, known = coded(network.table["id"])
    named, id_text = read_id_lists(column, known)
    feature = index_among(known, id_text)[named.values]
    is_unknown = named.keep(feature < 0).lengths > 0
    is_cut = is_unknown & (
        named.sums(np.asarray(pc.ends_with(id_text, _CUT_SHORT))[named.values]) > 0
    )
    usable = Ragged(feature, named.offsets).keep(np.repeat(~is_unknown, named.lengths))
    paths = follow_ids(network, road_ids, usable)
    faults = {
        "with no roads": named.lengths == 0,
        "that a shapefile cut short": is_cut,
        "with an unknown road id": is_unknown & ~is_cut,
        "whose roads do not connect": (usable.lengths > 0) & (paths.lengths == 0),
    }
    if len(paths.values):
        return paths, {reason: int(rows.sum()) for reason, rows in faults.items() if rows.any()}
    if is_cut.any():
        raise InputError(
            f"The lists of roads in {name} are cut short, as a shapefile holds 254 characters; use"
            " a GeoPackage, Parquet or CSV file."
        )
    if is_unknown.any():
        raise InputError(
            f"The routes of {name} name roads that the road layer lacks, such as"
            f" '{str(id_text[named.values[feature.argmin()]])[:40]}'; give the field with those ids"
            " as road_id."
        )
    raise InputError(
        f"No route of {name} is a list of roads that connect; list each route's roads in the"
        " order driven, and check road_id and direction."
    )


def _trip_table(
    columns: dict[str, pa.Array], fields: dict[str, str], network: Network, settings: ImportSettings
) -> tuple[pd.DataFrame, list[Finding]]:
    """Each row's trip, driver, departure and side of the split."""
    rows = len(columns["road_list"])
    row_numbers = texts(pa.array(np.arange(rows) + 1)).to_pandas()
    given = ids(columns["trip"]).to_pandas() if "trip" in columns else row_numbers
    table = pd.DataFrame({"key": given.mask(given == "", "row " + row_numbers)})
    table["driver"] = ids(columns.get("driver", pa.nulls(rows))).to_pandas()
    table["departure"] = read_departures(
        columns.get("departure", pa.nulls(rows)),
        network.centre,
        field=fields.get("departure", ""),
        dates=columns.get("date"),
        date_order=settings.date_order,
    )

    findings = []
    trip = _trip_names(table, numbers(columns.get("part", pa.nulls(rows)), thousands=False))
    renamed = trip[trip != table["key"]]
    if len(renamed):
        value = (
            f"{renamed.nunique():,}: they are separate trips, with names that end in #2 and so on"
        )
        findings.append(Finding("Routes", "Trips that reuse an id", value, True, "trip"))
    table["key"] = trip

    if "split" in columns and settings.split == "trip":
        if settings.seed != ImportSettings.seed:
            raise InputError(
                "The field 'split' gives each route its side, so the seed would do nothing; leave"
                " the seed out, or remove the field."
            )
        table["split"] = _given_sides(columns["split"])
        findings.append(Finding("Routes", "Split", "By the field 'split'", setting="split"))
    else:
        table["split"] = assign_sides(table, settings)
        if "split" in columns:
            value = f"By {settings.split}, not by the field 'split'"
            findings.append(Finding("Routes", "Split", value, True, "split"))
    return table.rename(columns={"key": "trip"}), findings


def _trip_names(table: pd.DataFrame, part: Floats) -> pd.Series:
    """Name the separate trips that share an id `42`, `42#2` and so on, in order of departure.

    Rows with one id and one driver are parts of one trip while their `part` numbers rise, as in
    the `matched` export. With no such numbers, a row on a later date, after a pause for the
    night, starts a new trip.
    """
    rows = table.assign(part=part)[table["key"].duplicated(keep=False)]
    rows = rows.sort_values(["key", "driver", "departure", "part"])
    previous = rows.shift()
    is_later_date = (rows["departure"].dt.normalize() > previous["departure"]) & (
        rows["departure"] - previous["departure"] > pd.Timedelta(seconds=LONGEST_NIGHT_STOP_S)
    )
    starts_trip = (
        (rows["key"] != previous["key"])
        | (rows["driver"] != previous["driver"])
        | (rows["part"] <= previous["part"])
        | (is_later_date & rows["part"].isna())
    )
    trips = rows[starts_trip].sort_values("departure", kind="stable")
    number = (trips.groupby("key").cumcount() + 1).reindex(rows.index).ffill().astype(int)
    number = number[number > 1].astype(str)
    trip, mark = table["key"].copy(), "#"
    while (renamed := trip[number.index] + mark + number).isin(trip).any():
        mark += "#"  # The table already has such an id.
    trip[renamed.index] = renamed
    return trip


def _given_sides(column: pa.Array) -> Array:
    """The field `split`, with its spellings normalised to train, validation and test."""
    codes, values = coded(column)
    sides = pc.utf8_lower(values).to_pylist()
    if unknown := sorted(set(sides) - _SIDES.keys()):
        raise InputError(
            f"The field 'split' holds {listed([repr(name) for name in unknown], 5)}; use train,"
            " validation or test in every row, or remove the field."
        )
    return np.array([_SIDES[name] for name in sides], object)[codes]
