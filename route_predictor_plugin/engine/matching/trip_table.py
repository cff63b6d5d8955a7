"""The table of all trips that a study has read, matched or not.

It holds each trip's side of the split, and hashes by which added GPS is checked for repeats.
"""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...settings import SplitSettings
from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..gps.trips import LONGEST_NIGHT_STOP_S, Fate, Trips
from ..routes.split import assign_sides


def describe_trips(trips: Trips) -> pd.DataFrame:
    """The trips' table, with the number of `usable` fixes and four hashes.

    `shape` hashes the usable positions, and `whole` all positions and times. `start` and `end` hash
    the driver, position and time at each end, and are 0 for a trip with no date. They recognise a
    trip that an earlier file held only in part. Studies store all four, so they must not change.
    """
    offsets, usable = trips.lonlat.offsets, trips.fate == Fate.USED
    place = _hash(*_rounded(trips.lonlat.values, 1e-6).T)
    moment = _rounded(trips.time_s, 1.0)
    fixes = Ragged(np.arange(len(usable)), offsets).keep(usable)
    table = trips.table.assign(
        usable=fixes.lengths,
        shape=_hash_rows(Ragged(place[usable], fixes.offsets)),
        whole=_hash_rows(Ragged(_hash(place, moment), offsets)),
    )
    dated = np.flatnonzero(table["departure"].notna().to_numpy() & (fixes.lengths > 0))
    driver = pd.util.hash_array(table["driver"].to_numpy(object)[dated])
    for name, at in (("start", fixes.offsets[dated]), ("end", fixes.offsets[dated + 1] - 1)):
        fix, marks = fixes.values[at], np.zeros(len(table), np.uint64)
        marks[dated] = _hash(driver, moment[fix], *_rounded(trips.lonlat.values[fix], 1e-4).T)
        table[name] = marks
    return table


def already_known(trips: pd.DataFrame, earlier: pd.DataFrame) -> Bools:
    """Which of the described trips are among the earlier ones, whole or in part."""
    # Trips that anonymising trimmed away all look alike, so they need the same id too.
    is_distinct = (trips["usable"] > 0) | trips["trip"].isin(earlier["trip"])
    is_known = trips["whole"].isin(earlier["whole"]) & is_distinct
    for end in ("start", "end"):
        is_known |= (trips[end] != 0) & trips[end].isin(earlier[end])
    return is_known.to_numpy()


def with_ids_and_sides(
    trips: pd.DataFrame, earlier: pd.DataFrame, settings: SplitSettings
) -> pd.DataFrame:
    """Give a `split` to each described trip that is not `is_known`, and an id that is free."""
    is_new = ~trips["is_known"].to_numpy()
    names = _free_names(trips["trip"], earlier["trip"], is_new)
    first_part = trips["first_part"].map(names.groupby(trips["trip"]).first())
    groups = _split_groups(trips.assign(first_part=first_part))
    inherited = _inherited_sides(trips, earlier).groupby(groups).transform("first")
    # The earlier trips are included because a split by date ranks each trip among all of them.
    every = pd.concat([earlier.assign(key=earlier["trip"]), trips.assign(key=groups)[is_new]])
    sides = np.full(len(trips), "", object)
    sides[is_new] = assign_sides(every.reset_index(drop=True), settings)[len(earlier) :]
    sides = np.where(inherited.notna() & is_new, inherited, sides)
    return trips.drop(columns="first_part").assign(trip=names, split=sides)


def _inherited_sides(trips: pd.DataFrame, earlier: pd.DataFrame) -> pd.Series:
    """The side of an earlier trip that each one copies or continues; else NaN.

    A trip continues one that has its id and driver, and left within a few hours of it.
    """
    moving = earlier[earlier["usable"] > 1].drop_duplicates("shape")
    copied = trips["shape"].map(moving.set_index("shape")["split"]).astype(object)
    if earlier.empty:
        return copied
    new, old = (
        table.dropna(subset="departure")
        .astype({"key": object, "driver": object, "departure": "datetime64[s]"})
        .sort_values("departure")
        for table in (trips, earlier)
    )
    continued = pd.merge_asof(
        new,
        old,
        on="departure",
        by=["key", "driver"],
        direction="nearest",
        tolerance=pd.Timedelta(seconds=LONGEST_NIGHT_STOP_S),
    )
    return copied.combine_first(continued["split"].set_axis(new.index))


def _split_groups(trips: pd.DataFrame) -> Array:
    """One name for all the trips that must share a side: the parts of a trip, and its copies."""
    # Connected components of the graph that joins each trip's name to the hash of its shape.
    key, keys = pd.factorize(trips["first_part"].to_numpy(object), sort=True)
    moving = trips["usable"].to_numpy() > 1
    shape, shapes = pd.factorize(trips["shape"].to_numpy()[moving])
    nodes = len(keys) + len(shapes)
    ties = coo_array((np.ones(len(shape)), (key[moving], len(keys) + shape)), (nodes, nodes))
    group = connected_components(ties, directed=False)[1]
    first_key = np.unique(group, return_index=True)[1]
    return keys[first_key[group[key]]]


def _free_names(names: pd.Series, taken: pd.Series, is_new: Bools) -> pd.Series:
    """Add " (2)", " (3)" and so on to the ids of new trips, where the study already has them."""
    free, copy = names, 1
    clashes = is_new & names.isin(taken)
    while clashes.any():
        copy += 1
        free = free.mask(clashes, names + f" ({copy})")
        clashes &= free.isin(taken) | free.isin(names)
    return free


def _rounded(values: Floats, unit: float) -> Ints:
    # Rounding at 0.5 would be unstable, as values with one more decimal often lie exactly there.
    return np.floor(np.nan_to_num(values, posinf=0, neginf=0) / unit + 0.4567).astype(np.int64)


def _hash(*columns: Ints) -> Ints:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = pd.util.hash_array(mixed + column.astype(np.uint64))
    return mixed


def _hash_rows(rows: Ragged) -> Ints:
    """One hash for each row, which depends on its values and their order."""
    rank = np.arange(len(rows.values)) - np.repeat(rows.offsets[:-1], rows.lengths)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_hash(rows.values, rank))])
    return np.diff(sums[rows.offsets])
