"""Matches the GPS batch by batch: the routes are kept, and the fixes go straight to the study."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..core.arrays import Array, Bools, Floats, Ints, Ragged, offsets_of
from ..core.progress import Progress
from ..gps.trips import Fate, Trips, count_fates
from ..routes.routes import Routes
from ..routes.split import hash_to_unit_interval
from ..storage.folder import Part
from .assembly import Matches
from .fixes import save_fixes
from .report import fate_of_trips

Match: TypeAlias = Callable[[Ragged, Floats, Progress], Matches]

_SAMPLE_FIXES = 100_000
#: A route is poor if its fixes lie on average this many times the noise from it, and this far.
_POOR_FIT, _POOR_FIT_M = 3.0, 20.0
#: It is poor too if a stretch with no fix is this long, and three times its mean stretch.
_GAP_M = 2500.0


@dataclass
class MatchResult:
    """The routes of each batch, and how many fixes and trips met each fate."""

    routes: list[Routes] = field(default_factory=list)
    fixes: Counter[Fate] = field(default_factory=Counter)
    trips: Counter[Fate] = field(default_factory=Counter)


def training_sample(batches: Iterable[Trips], trip_table: pd.DataFrame) -> tuple[Ragged, Floats]:
    """The usable fixes of a sample of training trips, drawn by a hash of their ids."""
    training = np.flatnonzero(trip_table["split"] == "train")
    drawn = training[
        np.argsort(hash_to_unit_interval(trip_table["trip"].to_numpy(object)[training], seed=-1))
    ]
    usable = trip_table["usable"].to_numpy()[drawn]
    is_drawn = np.zeros(len(trip_table), bool)
    is_drawn[drawn[np.cumsum(usable) - usable < _SAMPLE_FIXES]] = True
    lonlat, time_s = [], []
    for trips, rows in _with_rows(batches):
        taken = (trips.fate == Fate.USED) & is_drawn[rows][trips.lonlat.owners]
        lonlat.append(trips.lonlat.keep(taken).take(np.flatnonzero(is_drawn[rows])))
        time_s.append(trips.time_s[taken])
    return Ragged.concatenate(lonlat), np.concatenate(time_s)


def match_batches(
    batches: Iterable[Trips],
    trip_table: pd.DataFrame,
    match: Match,
    noise_m: float,
    part: Part,
    progress: Progress,
) -> MatchResult:
    """Match the trips that are new to the study, and store them and their fixes in `part`."""
    result, is_new = MatchResult(), ~trip_table["is_known"].to_numpy()
    stored_as, fates = np.cumsum(is_new) - 1, np.zeros(len(trip_table), np.uint8)
    fixes_before = offsets_of(np.where(is_new, trip_table["usable"], 0))
    for trips, rows in _with_rows(batches):
        owners = trips.lonlat.owners
        stored = is_new[rows][owners]
        fate = np.where(stored, trips.fate, Fate.ALREADY_IN_STUDY).astype(np.uint8)
        usable = fate == Fate.USED
        lonlat, time_s = trips.lonlat.keep(usable), trips.time_s[usable]
        span = fixes_before[[rows.start, rows.stop]] / max(fixes_before[-1], 1)
        matches = match(lonlat, time_s, _scaled(progress, *span))
        result.routes.append(
            _routes(matches, trip_table.iloc[rows], Ragged(time_s, lonlat.offsets))
        )

        fate[usable] = matches.fate
        fates[rows] = fate_of_trips(Ragged(fate, trips.lonlat.offsets))
        result.fixes += count_fates(fate)
        save_fixes(
            part,
            stored_as[rows][owners[stored]],
            trips.lonlat.values[stored],
            time_s=trips.time_s[stored],
            fate=fate[stored],
            road=_scatter(matches.road, usable[stored], -1),
            along_m=_scatter(matches.along_m, usable[stored], 0),
        )
    result.trips = count_fates(fates)
    result.routes = [_with_poor_marked(routes, noise_m) for routes in result.routes]
    part.save_table(trip_table.assign(fate=fates)[is_new].drop(columns="is_known"))
    return result


def _with_rows(batches: Iterable[Trips]) -> Iterator[tuple[Trips, slice]]:
    """Each batch, with its rows in the table of all trips."""
    start = 0
    for trips in batches:
        yield trips, slice(start, start + trips.lonlat.rows)
        start += trips.lonlat.rows


def _scaled(progress: Progress, start: float, stop: float) -> Progress:
    """Report a batch's progress as the stretch from `start` to `stop` of the whole."""
    progress("Matching", float(start))
    return lambda _, done: progress("Matching", float(start + done * (stop - start)))


def _scatter(values: Array, places: Bools, blank: int) -> Array:
    """`values` at the marked places, and `blank` at the others."""
    filled = np.full(len(places), blank, values.dtype)
    filled[places] = values
    return filled


def _routes(matches: Matches, trip_table: pd.DataFrame, time_s: Ragged) -> Routes:
    records = matches.routes
    trip: Ints = records["trip"]
    start = time_s.offsets[trip]
    late_s = np.nan_to_num(time_s.values[start + records["first_fix"]] - time_s.values[start])
    table = trip_table[["trip", "driver", "split", "departure"]].iloc[trip].reset_index(drop=True)
    table["departure"] += late_s.round().astype("timedelta64[s]")
    table["part"] = np.arange(len(trip)) - np.searchsorted(trip, trip)
    measures = pd.DataFrame(records).drop(columns=["trip", "first_fix", "last_fix"])
    return Routes(matches.roads, matches.entered_s, table.join(measures))


def _with_poor_marked(routes: Routes, noise_m: float) -> Routes:
    table = routes.table
    poor = (
        (table["fit_m"] > max(_POOR_FIT * noise_m, _POOR_FIT_M))
        | (table["fixes"] < 3)
        | (table["outliers"] > table["fixes"] / 3)
        | (table["length_m"] > 2 * table["straight_m"] + 500)
        | (table["longest_m"] > np.maximum(_GAP_M, 3 * table["length_m"] / table["fixes"]))
    )
    only_for_this = ["outliers", "length_m", "straight_m", "longest_m"]
    return replace(routes, table=table.drop(columns=only_for_this).assign(poor=poor))
