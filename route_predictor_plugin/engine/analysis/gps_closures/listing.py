"""Lists a study's closures, and says which its trips are too few to show."""

from typing import Any

import numpy as np

from ....period_text import PeriodParts
from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...core.progress import Progress, silent
from ...models import registry
from ...roads.drawing import road_lines
from ...roads.network import Network
from ...storage.contents import Contents
from ..periods import ALL_TIME, Period
from ..picking import as_lines
from ..road_lists import first_few
from ..routing import choice_model
from .answers import CountedRoad, FoundClosure, FoundClosures
from .evidence import threshold
from .search import Avoided, search
from .timeline import Timeline

_MOST_STREETS = 3
_DURATIONS_DAYS = {"six hours": 0.25, "a day": 1, "a week": 7, "a month": 30}


def find_closures(
    contents: Contents, period: Period = ALL_TIME, progress: Progress = silent
) -> FoundClosures:
    """The closures that overlap the period. All the trips show what is usual, so the period
    changes neither a closure's figures nor its number."""
    timeline, model = Timeline.of(contents), choice_model(contents)

    def find() -> list[Avoided]:
        return search(model, timeline, progress) if timeline.days[-1] > 0 else []

    avoided = contents.once("closures", find, registry.source_part(contents, "choice").version)
    closures = [
        _closure(number, timeline, each)
        for number, each in enumerate(avoided, 1)
        if period.contains(np.arange(*timeline.span(each.run))).any()
    ]
    return FoundClosures(len(closures), closures, _notes(timeline, len(closures), period))


def numbered_closure(contents: Contents, number: int, progress: Progress) -> FoundClosure:
    closures = find_closures(contents, progress=progress).closures
    if not closures:
        raise InputError("No closure shows in this study; give closed roads and a period instead.")
    if number not in range(1, len(closures) + 1):
        raise InputError(f"There is no closure {number}; choose from 1 to {len(closures)}.")
    return closures[int(number) - 1]


def counted_roads(network: Network, roads: Ints, expected: Floats, seen: Ints) -> list[CountedRoad]:
    table, names = network.table.iloc[roads], network.labels["name"].iloc[roads]
    lines = as_lines(road_lines(network, roads))
    figures = np.round(expected, 1).tolist(), seen.tolist()
    rows = zip(roads.tolist(), table["id"], names, table["class"], lines, *figures, strict=True)
    return [CountedRoad(*row) for row in rows]


def _closure(number: int, timeline: Timeline, avoided: Avoided) -> FoundClosure:
    network, (start, end) = timeline.network, timeline.span(avoided.run).tolist()
    roads = counted_roads(network, avoided.roads, avoided.expected, avoided.seen)
    roads.sort(key=lambda each: -each.expected)
    is_paired = np.isin(network.opposite[avoided.roads], avoided.roads)
    return FoundClosure(
        closure=number,
        start=start.isoformat(),
        end=end.isoformat(),
        period=PeriodParts(dates=((start, end),)).text,
        streets=_streets(roads),
        length_m=round(float(network.length_m[avoided.roads] @ np.where(is_paired, 0.5, 1))),
        expected=roads[0].expected,
        seen=roads[0].seen,
        evidence=round(avoided.evidence, 1),
        roads=roads,
        changes=scenario_changes(network, avoided.roads),
    )


def _streets(roads: list[CountedRoad]) -> str:
    names = list(dict.fromkeys(each.name for each in roads if each.name))
    by_class = f"{roads[0].road_class or 'unnamed'} road".replace("_", " ")
    return first_few(names, _MOST_STREETS) or by_class


def scenario_changes(network: Network, roads: Ints) -> list[dict[str, Any]]:
    """A street that stayed open in one direction becomes one-way."""
    opposite = network.opposite[roads]
    stays_open = (opposite >= 0) & ~np.isin(opposite, roads)
    by_change = {"close": roads[~stays_open & (roads > opposite)], "one_way": opposite[stays_open]}
    return [
        {
            "type": "Feature",
            "properties": {"change": change, "value": None},
            "geometry": {"type": "MultiLineString", "coordinates": lines},
        }
        for change, some in by_change.items()
        if (lines := as_lines(road_lines(network, some)))
    ]


def _notes(timeline: Timeline, count: int, period: Period) -> list[str]:
    during = "" if period.is_all else f" in the period {period.description}"
    if count == 0:
        return [f"No closure shows{during}.", _sensitivity(timeline)]
    found = "1 closure shows" if count == 1 else f"{count:,} closures show"
    return [
        f"{found}{during}. The GPS does not say why a road was avoided.",
        _sensitivity(timeline),
    ]


def _sensitivity(timeline: Timeline) -> str:
    """How much of the network is busy enough to show a closure, at its mean trips a day."""
    days, needed = timeline.days[-1] + 1, round(threshold(timeline))
    if days == 1:
        return "The trips are all on one day, so nothing shows what is usual; add more days of GPS."
    trips_a_day = timeline.through_trips.lengths / days
    length_km = timeline.network.length_m / 1000
    # The road must be seen open for at least as long as it was closed.
    shown = [
        f"{name} on {max(km, 1):,.0f} km"
        for name, closed_days in _DURATIONS_DAYS.items()
        if 2 * closed_days <= days and (km := length_km[trips_a_day * closed_days >= needed].sum())
    ]
    rule = f"To show, it must turn away about {needed} trips."
    if not shown:
        return f"These trips are too few to show a closure; add more GPS. {rule}"
    return (
        f"Of {length_km.sum():,.0f} km of road, counting each direction, these trips are enough to"
        f" show a closure of {', of '.join(shown)}. {rule}"
    )
