"""Matches the GPS batch by batch: the routes are kept, and the fixes go straight to the study."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..core.arrays import Array, Bools, Floats, Ints, Ragged
from ..core.progress import Progress
from ..gps.trips import Fate, Trips
from ..routes.routes import Routes
from ..routes.split import hash_to_unit_interval
from ..storage.folder import Part
from .assembly import Matches
from .fixes import save_fixes
from .report import fate_of_trips, tally

Match: TypeAlias = Callable[[Ragged, Floats, Progress], Matches]

_SAMPLE_FIXES = 100_000
_POOR_FIT = 3.0  #: In units of the noise,
_POOR_FIT_M = 20.0  #: and at least this.
_GAP_M = 2500.0  #: A stretch this long with no fix is a guess, unless all the stretches are long.


@dataclass
class Outcome:
    routes: list[Routes] = field(default_factory=list)
    fixes: Counter[Fate] = field(default_factory=Counter)
    trips: Counter[Fate] = field(default_factory=Counter)


def training_sample(batches: Iterable[Trips], roster: pd.DataFrame) -> tuple[Ragged, Floats]:
    """The usable fixes of some training trips, drawn whatever the order and the other trips."""
    training = np.flatnonzero(roster["split"] == "train")
    drawn = training[
        np.argsort(hash_to_unit_interval(roster["trip"].to_numpy(object)[training], seed=-1))
    ]
    usable = roster["usable"].to_numpy()[drawn]
    is_drawn = np.zeros(len(roster), bool)
    is_drawn[drawn[np.cumsum(usable) - usable < _SAMPLE_FIXES]] = True
    lonlat, time_s = [], []
    for trips, rows in _with_rows(batches):
        taken = (trips.fate == Fate.USED) & is_drawn[rows][trips.lonlat.owners]
        lonlat.append(trips.lonlat.keep(taken).take(np.flatnonzero(is_drawn[rows])))
        time_s.append(trips.time_s[taken])
    return Ragged.concatenate(lonlat), np.concatenate(time_s)


def match_batches(
    batches: Iterable[Trips],
    roster: pd.DataFrame,
    match: Match,
    noise_m: float,
    part: Part,
    progress: Progress,
) -> Outcome:
    """Match the trips that are new to the study, and store them and their fixes in `part`."""
    outcome, is_new = Outcome(), ~roster["is_known"].to_numpy()
    stored_as, fates = np.cumsum(is_new) - 1, np.zeros(len(roster), np.uint8)
    work = np.concatenate(([0], np.cumsum(roster["usable"].to_numpy() * is_new + 1e-9)))
    for trips, rows in _with_rows(batches):
        owners = trips.lonlat.owners
        stored = is_new[rows][owners]
        fate = np.where(stored, trips.fate, Fate.ALREADY_IN_STUDY).astype(np.uint8)
        usable = fate == Fate.USED
        lonlat, time_s = trips.lonlat.keep(usable), trips.time_s[usable]
        span = work[[rows.start, rows.stop]] / work[-1]
        matches = match(lonlat, time_s, _within(progress, *span))
        outcome.routes.append(_routes(matches, roster.iloc[rows], Ragged(time_s, lonlat.offsets)))

        fate[usable] = matches.fate
        fates[rows] = fate_of_trips(Ragged(fate, trips.lonlat.offsets))
        outcome.fixes += tally(fate)
        save_fixes(
            part,
            stored_as[rows][owners[stored]],
            trips.lonlat.values[stored],
            time_s=trips.time_s[stored],
            fate=fate[stored],
            road=_spread(matches.road, usable[stored], -1),
            along_m=_spread(matches.along_m, usable[stored], 0),
        )
    outcome.trips = tally(fates)
    outcome.routes = [_with_poor_marked(routes, noise_m) for routes in outcome.routes]
    part.save_table(roster.assign(fate=fates)[is_new].drop(columns="is_known"))
    return outcome


def _with_rows(batches: Iterable[Trips]) -> Iterator[tuple[Trips, slice]]:
    start = 0
    for trips in batches:
        yield trips, slice(start, start + trips.lonlat.rows)
        start += trips.lonlat.rows


def _within(progress: Progress, start: float, stop: float) -> Progress:
    progress("Matching", float(start))
    return lambda _, done: progress("Matching", float(start + done * (stop - start)))


def _spread(values: Array, places: Bools, blank: int) -> Array:
    spread = np.full(len(places), blank, values.dtype)
    spread[places] = values
    return spread


def _routes(matches: Matches, roster: pd.DataFrame, time_s: Ragged) -> Routes:
    records = matches.routes
    trip: Ints = records["trip"]
    start = time_s.offsets[trip]
    late_s = np.nan_to_num(time_s.values[start + records["first_fix"]] - time_s.values[start])
    table = roster[["trip", "driver", "split", "departure"]].iloc[trip].reset_index(drop=True)
    table["departure"] += late_s.round().astype("timedelta64[s]")
    table["part"] = np.arange(len(trip)) - np.searchsorted(trip, trip)
    measures = pd.DataFrame(records).drop(columns=["trip", "first_fix", "last_fix"])
    return Routes(matches.roads, matches.entered_s, table.join(measures))


def _with_poor_marked(routes: Routes, noise_m: float) -> Routes:
    table = routes.table
    poor = (
        (table["fit_m"] > max(_POOR_FIT * noise_m, _POOR_FIT_M))
        | (table["fixes"] < 3)
        | (table["ignored"] > table["fixes"] / 3)
        | (table["length_m"] > 2 * table["straight_m"] + 500)
        | (table["longest_m"] > np.maximum(_GAP_M, 3 * table["length_m"] / table["fixes"]))
    )
    workings = ["ignored", "length_m", "straight_m", "longest_m"]
    return replace(routes, table=table.drop(columns=workings).assign(poor=poor))
