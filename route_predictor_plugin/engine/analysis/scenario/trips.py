"""The study's own trips, which are a scenario's default demand; and what a demand consists of."""

from dataclasses import replace

import numpy as np
import pandas as pd

from ...core.arrays import Ints
from ...core.errors import InputError
from ...models.base import Queries
from ...reading.table import counted
from ...roads.search import Ends
from ...storage.contents import Contents
from ..demand import Demand, Reason
from ..periods import Period, departures, routes_in, trip_numbers
from ..picking import both_directions
from .answers import DemandSummary


def own_trips(contents: Contents, period: Period) -> tuple[Demand, DemandSummary]:
    """The journeys of all sides whose routes depart in the period, each at its own hour."""
    if not len(contents.journeys.route):
        raise InputError(
            "This study has no trips of its own to try the changes on; give a table of pairs, or"
            " add GPS."
        )
    is_inside = routes_in(contents, period)
    journeys = np.flatnonzero(is_inside[contents.journeys.route])
    if not len(journeys):
        raise InputError(
            f"The trips in the period {period.description} are all too short or too poorly matched"
            " to use; choose a longer period."
        )
    size, routes = len(journeys), contents.journeys.route[journeys]
    recorded, used = (len(np.unique(trip_numbers(contents)[each])) for each in (is_inside, routes))
    demand = Demand(
        row=np.arange(size),
        queries=contents.once("journeys as queries", lambda: _queries(contents)).take(journeys),
        count=np.ones(size),
        reason=np.full(size, Reason.NONE, np.int8),
        is_moved=np.zeros(size, bool),
        total=size,
        columns=pd.DataFrame(),
        findings=[],
        notes=_notes(contents, recorded, used, size),
    )
    return demand, _summary(contents, period, recorded, routes)


def table_summary(demand: Demand, trips: float, at: object) -> DemandSummary:
    """`trips` is the part of the table's total that has a route today."""
    description = (
        f"A table of {counted(len(demand.columns), 'row')}, with {demand.total:,.10g} trips"
    )
    if round(demand.total - trips, 2):
        description += f", of which {round(trips, 2):,.10g} have a route today"
    if at:
        description += f", at {at}"
    return DemandSummary(
        description=description + ".",
        unit="trips of the table",
        trips=trips,
        period="",
        first_date=None,
        last_date=None,
        days=None,
        is_recorded=False,
        drivers=0,
    )


def _queries(contents: Contents) -> Queries:
    """Each journey from place to place: a driver who knows of a change can leave, and arrive, in
    either direction of a street."""
    network = contents.network
    routes = contents.journeys.routes(network, contents.matched)
    start_m, end_m = routes.ends_m
    # An imported route, or half a round trip, is known only to drive its end roads. From the very
    # end of one, it would also count on the opposite road, without driving it.
    first_m, last_m = network.length_m[routes.roads.firsts], network.length_m[routes.roads.lasts]
    start_m = np.where(start_m > 0, start_m, first_m / 2)
    end_m = np.where(np.isclose(end_m, last_m), last_m / 2, end_m)
    ends = Ends(
        *both_directions(network, routes.roads.firsts, start_m),
        *both_directions(network, routes.roads.lasts, end_m),
    )
    return replace(Queries.of(routes), ends=ends)


def _summary(contents: Contents, period: Period, recorded: int, routes: Ints) -> DemandSummary:
    """`routes` has the route of each journey."""
    times = departures(contents)[routes]
    dates = np.unique(times[~np.isnat(times)].astype("datetime64[D]")).astype(str).tolist()
    description, unit = f"The study's own {counted(recorded, 'trip')}", "recorded trips"
    if not period.is_all:
        description += f" in the period {period.description}"
    if len(dates) == 1:
        description += f", on {dates[0]}"
    elif dates:
        description += f", on {len(dates):,} days from {dates[0]} to {dates[-1]}"
    if dates:
        unit += f" over {counted(len(dates), 'day')}"
    if len(routes) != recorded:
        description += f", which give {counted(len(routes), 'journey')} from A to B"
    drivers = contents.matched.table["driver"].iloc[routes].unique()
    return DemandSummary(
        description=description + ".",
        unit=unit,
        trips=len(routes),
        period=period.description,
        first_date=dates[0] if dates else None,
        last_date=dates[-1] if dates else None,
        days=len(dates) or None,
        is_recorded=True,
        drivers=int((drivers != "").sum()),
    )


def _notes(contents: Contents, recorded: int, used: int, journeys: int) -> list[str]:
    """Of the period's `recorded` trips, `used` have at least one of the journeys."""
    notes = []
    if journeys > used:
        notes.append(
            "Each journey from A to B counts as a trip in the figures. A round trip has two, and"
            " so can a trip with a gap in its GPS."
        )
    if recorded > used:
        notes.append(
            "Trips left out as too short or too poorly matched:"
            f" {recorded - used:,} of {recorded:,}."
        )
    if contents.facts["settings"].get("anonymise_m"):
        notes.append(
            "The trips' ends were cut off for privacy, so streets where trips start and end have"
            " less traffic than they should."
        )
    return notes
