"""Makes a study from routes that are already matched: a list of road ids for each trip."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...settings import ImportSettings
from ..core.arrays import Array, Floats, Ragged, offsets_of
from ..core.errors import InputError
from ..core.progress import Progress
from ..gps.trips import LONGEST_NIGHT_STOP_S
from ..reading.columns import coded, find_column, ids, numbers, texts
from ..reading.opening import open_table
from ..reading.table import Table, arrow_column, listed
from ..reading.times import read_departures
from ..roads.following import follow_ids
from ..roads.network import Network
from ..roads.reading import describe_counts, read_network
from ..routes.routes import Routes
from ..routes.split import assign_sides, check_seed
from ..storage.contents import draft_network, draft_routes
from ..storage.folder import creating

_COLUMNS = {
    "roads": ("roads", "road_ids", "edges", "edge_ids", "links", "cpath", "route", "path"),
    "trip": ("trip_id", "trip", "route_id", "id"),
    "driver": ("driver", "driver_id", "vehicle", "vehicle_id", "taxi", "taxi_id", "user_id"),
    "departure": ("departure", "departure_time", "start_time", "timestamp", "datetime", "time"),
    "split": ("split",),
    "part": ("part",),
}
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
    progress("Reading roads", 0.0)
    network, road_counts = read_network(roads, settings, as_given=True)
    progress("Reading routes", 0.0)
    source = open_table(routes)
    columns = _read_columns(source)
    paths, dropped = _route_roads(network, columns["roads"], source.name)
    kept = np.flatnonzero(paths.lengths)
    paths = paths.take(kept)
    table, notes = _trip_table(columns, network, settings)
    table = table.iloc[kept].reset_index(drop=True)
    table["part"] = table.groupby("trip", sort=False).cumcount().astype(np.int32)
    table = table.assign(duration_s=np.nan, start_m=0.0, end_m=network.length_m[paths.lasts])
    table = table.assign(cut_start=False, cut_end=False, poor=False)
    entered_s = np.full(len(paths.values), np.nan, np.float32)
    entered_s[paths.offsets[:-1]] = 0

    read = len(columns["roads"])
    report = [describe_counts(road_counts), f"Imported {len(kept):,} of {read:,} routes."]
    report += [f"Dropped routes {reason}: {count:,}." for reason, count in dropped.items()]
    counts = {"roads": road_counts, "routes": {"read": read, "used": len(kept), **dropped}}
    stored = asdict(replace(settings, area=None))  # The area's path may name its user.
    facts = {"settings": stored, "report": report + notes, "counts": counts}
    progress("Saving the study", 0.0)
    with creating(folder, overwrite=overwrite) as writer:
        network_part = draft_network(writer, network)
        matched = Routes(paths, entered_s, table)
        routes_part = draft_routes(
            writer, network_part, network, matched, facts, split_round_trips=False
        )
        writer.commit(network_part, routes_part)


def _read_columns(source: Table) -> dict[str, pa.Array]:
    """The columns that the table has, under their keys in `_COLUMNS`."""
    fields = {role: find_column(source.fields, *aliases) for role, aliases in _COLUMNS.items()}
    if not fields["roads"]:
        raise InputError(
            f"{source.name} has no list of road ids among its fields ({listed(source.fields)});"
            " name that field 'roads'."
        )
    batches = list(source.batches(list(fields.values())))
    if not batches:
        raise InputError(f"{source.name} has no rows; choose a table of routes.")
    rows = pa.concat_tables(batches, promote_options="permissive")
    return {role: arrow_column(rows[field]) for role, field in fields.items() if field}


def _route_roads(network: Network, column: pa.Array, name: str) -> tuple[Ragged, dict[str, int]]:
    """Each row's roads, empty for a row that cannot be used; and counts of such rows by reason."""
    lists = column if pa.types.is_nested(column.type) else _split_lists(texts(column))
    codes, names = coded(lists.flatten())
    named = Ragged(codes, offsets_of(pc.list_value_length(lists).fill_null(0).to_numpy()))
    named = named.keep(pc.not_equal(names, "").to_numpy(zero_copy_only=False)[codes])
    road_ids, known = coded(network.table["id"])
    feature = pc.index_in(names, known).fill_null(-1).to_numpy()[named.values]
    is_unknown = named.sums(feature < 0) > 0
    usable = Ragged(feature, named.offsets).keep(np.repeat(~is_unknown, named.lengths))
    paths = follow_ids(network, road_ids, usable)
    faults = {
        "with no roads": named.lengths == 0,
        "with an unknown road id": is_unknown,
        "whose roads do not connect": (usable.lengths > 0) & (paths.lengths == 0),
    }
    if len(paths.values):
        return paths, {reason: int(rows.sum()) for reason, rows in faults.items() if rows.any()}
    if is_unknown.any():
        raise InputError(
            f"The routes of {name} name roads that the road layer lacks, such as"
            f" '{str(names[named.values[feature.argmin()]])[:40]}'; give the field with those ids"
            " as road_id."
        )
    raise InputError(
        f"No route of {name} is a list of roads that connect; list each route's roads in the"
        " order driven, and check road_id and direction."
    )


def _split_lists(cells: pa.Array) -> pa.Array:
    """Split lists written as JSON, or separated by commas, semicolons, bars or else spaces."""
    cells = pc.replace_substring_regex(cells, r"""^[\[({]|[\])}]$|["']""", "")
    for mark in ";|":
        cells = pc.replace_substring(cells, mark, ",")
    if pc.any(pc.match_substring(cells, ",")).as_py():
        return pc.split_pattern(cells, ",")
    return pc.utf8_split_whitespace(cells)


def _trip_table(
    columns: dict[str, pa.Array], network: Network, settings: ImportSettings
) -> tuple[pd.DataFrame, list[str]]:
    """Each row's trip, driver, departure and side of the split, and notes for the report."""
    rows = len(columns["roads"])
    row_numbers = texts(pa.array(np.arange(rows) + 1)).to_pandas()
    given = ids(columns["trip"]).to_pandas() if "trip" in columns else row_numbers
    table = pd.DataFrame({"key": given.mask(given == "", "row " + row_numbers)})
    table["driver"] = ids(columns.get("driver", pa.nulls(rows))).to_pandas()
    table["departure"] = read_departures(columns.get("departure", pa.nulls(rows)), network.centre)

    notes = []
    trip = _trip_names(table, numbers(columns.get("part", pa.nulls(rows)), thousands=False))
    renamed = trip[trip != table["key"]]
    if len(renamed):
        notes.append(
            f"Trips that reuse an earlier trip's id: {renamed.nunique():,}. They are separate"
            f" trips, with names such as '{renamed.iloc[0]}'."
        )
    table["key"] = trip

    if "split" in columns and settings.split == "trip":
        if settings.seed != ImportSettings.seed:
            raise InputError(
                "The field 'split' gives each route its side, so the seed would do nothing; leave"
                " the seed out, or remove the field."
            )
        table["split"] = _given_sides(columns["split"])
        notes.append("The field 'split' says which routes train, validate and test.")
    else:
        table["split"] = assign_sides(table, settings)
        if "split" in columns:
            notes.append(f"The routes are split by {settings.split}, not by the field 'split'.")
    return table.rename(columns={"key": "trip"}), notes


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
    names, mark = table["key"].copy(), "#"
    while (renamed := names[number.index] + mark + number).isin(names).any():
        mark += "#"  # The table already has such an id.
    names[renamed.index] = renamed
    return names


def _given_sides(column: pa.Array) -> Array:
    """The field `split`, with its spellings normalised to train, validation and test."""
    codes, values = coded(column)
    names = pc.utf8_lower(values).to_pylist()
    if unknown := sorted(set(names) - _SIDES.keys()):
        raise InputError(
            f"The field 'split' holds {listed([repr(name) for name in unknown], 5)}; use train,"
            " validation or test in every row, or remove the field."
        )
    return np.array([_SIDES[name] for name in names], object)[codes]
