"""The observed trips and speed on every road in a period, and their change from another period."""

import numpy as np
import pandas as pd

from ....layers import FEW_TRIPS
from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.progress import Progress
from ...roads.drawing import road_lines
from ...storage.contents import Contents
from ...writing.frames import frame_of
from ...writing.outputs import Output
from ...writing.streams import Layer, layer_of_lines
from ..periods import Period, PeriodTrips, departures, period_trips, read_period, routes_in
from .answers import Traffic
from .counts import road_counts
from .questions import observed_period
from .ranking import busiest_roads, slowest_roads
from .speeds import mean_speeds, timed_passages

_Z_95 = 1.96
#: The GPS is uneven if its busiest date has this many times the trips of the date at the lower
#: quartile. A few trips are added to that date's, so that chance does not make thin GPS uneven.
_UNEVEN_RATIO = 5


def traffic(
    contents: Contents,
    period: str | None,
    compare: str | None,
    output: Output | None,
    progress: Progress,
) -> Traffic:
    network, periods = contents.network, [observed_period(contents, period)]
    if compare is not None and str(compare).strip():
        periods.append(read_period(contents, compare))
        if np.array_equal(routes_in(contents, periods[0]), routes_in(contents, periods[1])):
            raise InputError("The two periods hold the same trips; change one of them.")
    progress("Counting the trips", 0.0)
    sizes = [period_trips(contents, each) for each in periods]
    table = _figures(contents, periods[0], sizes[0])
    is_used = table["trips"] > 0
    if len(periods) > 1:
        compared = _figures(contents, periods[1], sizes[1])
        is_used |= compared["trips"] > 0
        table = _with_changes(table, compared, *sizes)
    roads = np.flatnonzero(is_used)
    labels = network.table[["id", "class"]].assign(name=network.labels["name"])
    rows = pd.concat([labels, table.round(4)], axis=1).iloc[roads].assign(road=roads)

    def make_layer() -> Layer:
        return layer_of_lines(road_lines(network, roads), rows)

    if output is not None:
        output.write(make_layer(), progress)
    is_uneven = len(periods) > 1 and _is_uneven(contents, periods)
    return Traffic(
        trips=sizes[0].trips,
        roads=len(roads),
        period=sizes[0],
        compared=sizes[1] if len(sizes) > 1 else None,
        is_uneven=is_uneven,
        largest=table.abs().max().fillna(0).to_dict(),
        busiest=busiest_roads(network, table),
        slowest=slowest_roads(network, table),
        notes=_notes(sizes, is_uneven=is_uneven),
        _make_frame=lambda: frame_of(make_layer()),
    )


def _figures(contents: Contents, period: Period, size: PeriodTrips) -> pd.DataFrame:
    network, trips = contents.network, road_counts(contents, period)
    timed = timed_passages(contents, np.flatnonzero(routes_in(contents, period)))
    speed_kmh, count = mean_speeds(
        timed.road, network.length_m[timed.road], timed.took_s, network.roads
    )
    return pd.DataFrame(
        {
            "trips": trips,
            "per_hour": trips / (size.hours or np.nan),
            "percent": 100 * trips / size.trips,
            "speed_kmh": speed_kmh,
            "timed": count,
        }
    )


def _with_changes(
    table: pd.DataFrame, compared: pd.DataFrame, size: PeriodTrips, compared_size: PeriodTrips
) -> pd.DataFrame:
    """Each change is the period's figure less the compared one's."""
    trips = (table["trips"] + compared["trips"]).to_numpy()
    hours = size.hours or np.nan, compared_size.hours or np.nan
    return table.join(compared.add_prefix("compared_")).assign(
        change_per_hour=table["per_hour"] - compared["per_hour"],
        margin_per_hour=_margin(trips, *hours),
        change_percent=table["percent"] - compared["percent"],
        margin_percent=100 * _margin(trips, size.trips, compared_size.trips),
        change_kmh=table["speed_kmh"] - compared["speed_kmh"],
    )


def _margin(trips: Ints, exposure: float, other_exposure: float) -> Floats:
    """The difference that two equal Poisson rates stay within 95% of the time: the score test."""
    pooled_rate = trips / (exposure + other_exposure)
    return _Z_95 * np.sqrt(pooled_rate * (1 / exposure + 1 / other_exposure))


def _is_uneven(contents: Contents, periods: list[Period]) -> bool:
    """Judged on whole dates, as the hours of a day differ for good reasons."""
    dates = departures(contents).astype("datetime64[D]")
    is_chosen = np.any([routes_in(contents, each) for each in periods], axis=0)
    every, trips = np.unique(dates[~np.isnat(dates)], return_counts=True)
    trips = trips[np.isin(every, dates[is_chosen])]
    return bool(
        trips.max() > _UNEVEN_RATIO * (np.quantile(trips, 0.25, method="lower") + FEW_TRIPS)
    )


def _notes(sizes: list[PeriodTrips], *, is_uneven: bool) -> list[str]:
    notes = []
    for opening, size in zip(("Observed", "Compared with"), sizes, strict=False):
        hours = f" in {round(size.hours, 1):,g} hours" if size.hours else ""
        notes.append(f"{opening}: {size.trips:,} trips{hours} ({size.description}).")
    if is_uneven:
        notes.append(
            "The GPS is far denser on some of these dates than on others, so go by shares of trips,"
            " not by trips per hour."
        )
    return notes
