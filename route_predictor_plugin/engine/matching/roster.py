"""One row for each trip that a study has read: how to know it again, and its side of the split."""

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ...settings import SplitSettings
from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..gps.trips import Fate, Trips
from ..routes.split import assign_sides


def describe_trips(trips: Trips) -> pd.DataFrame:
    """The trips' table, with the number of `usable` fixes, and hashes to know a trip by.

    `shape` stands for its usable positions, and `whole` for all its positions and times. `start`
    and `end` stand for its driver's place and time there, and are 0 if it has no date: they know
    a trip of which an earlier file held only a part.
    """
    offsets, usable = trips.lonlat.offsets, trips.fate == Fate.USED
    place = _hash(*_rounded(trips.lonlat.values, 1e-6).T)
    moment = _rounded(trips.time_s, 1.0)
    fixes = Ragged(np.arange(len(usable)), offsets).keep(usable)
    table = trips.table[["trip", "key", "driver", "departure"]].assign(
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


def enrol(trips: pd.DataFrame, earlier: pd.DataFrame, settings: SplitSettings) -> pd.DataFrame:
    """Add `is_known` and `split` to described trips, and rename those whose id is taken."""
    is_known = trips["whole"].isin(earlier["whole"]).to_numpy()
    for end in ("start", "end"):
        is_known = is_known | ((trips[end] != 0) & trips[end].isin(earlier[end])).to_numpy()
    every = pd.concat([earlier, trips[~is_known]], ignore_index=True)
    every["key"] = _shared_keys(every)
    settled = every["split"].groupby(every["key"]).transform("first")
    sides = np.full(len(trips), "", object)
    sides[~is_known] = np.where(settled.isna(), assign_sides(every, settings), settled)[
        len(earlier) :
    ]
    names = _free_names(trips["trip"], earlier["trip"], ~is_known)
    return trips.assign(trip=names, is_known=is_known, split=sides)


def _shared_keys(trips: pd.DataFrame) -> Array:
    """One key for all the trips that are tied by a key or by having the same fixes."""
    key, keys = pd.factorize(trips["key"].to_numpy(object), sort=True)
    moving = trips["usable"].to_numpy() > 1
    shape, shapes = pd.factorize(trips["shape"].to_numpy()[moving])
    nodes = len(keys) + len(shapes)
    ties = coo_array((np.ones(len(shape)), (key[moving], len(keys) + shape)), (nodes, nodes))
    group = connected_components(ties, directed=False)[1]
    first_key = np.unique(group, return_index=True)[1]
    return keys[first_key[group[key]]]


def _free_names(names: pd.Series, taken: pd.Series, is_new: Bools) -> pd.Series:
    """Another file may well number its trips from 1 again."""
    free, copy = names, 1
    while (clashes := is_new & (free.isin(taken) | (free != names) & free.isin(names))).any():
        copy += 1
        free = free.mask(clashes, names + f" ({copy})")
    return free


def _rounded(values: Floats, unit: float) -> Ints:
    # Off the half, which is where values with one more decimal would all sit.
    return np.floor(np.nan_to_num(values, posinf=0, neginf=0) / unit + 0.4567).astype(np.int64)


def _hash(*columns: Ints) -> Ints:
    mixed = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        mixed = pd.util.hash_array(mixed + column.astype(np.uint64))
    return mixed


def _hash_rows(rows: Ragged) -> Ints:
    rank = np.arange(len(rows.values)) - np.repeat(rows.offsets[:-1], rows.lengths)
    sums = np.concatenate([np.zeros(1, np.uint64), np.cumsum(_hash(rows.values, rank))])
    return np.diff(sums[rows.offsets])
