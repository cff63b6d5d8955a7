"""One option's figures, from the comparison of its trips before and after."""

from dataclasses import replace
from functools import partial

import numpy as np

from ...core.arrays import Floats
from ...core.clock import period_of_stamp
from ...core.progress import Progress
from ...models.choice.features import daypart
from ...roads.drawing import road_lines
from ..changes.scenario import Scenario
from ..picking import as_lines
from .answers import ClassChange, Option, RoadChange
from .comparison import Comparison, affected_share, connected_notes, moved_m
from .loading import Loaded
from .streets import street_changes

#: A figure below this share of all the trips is rounding, as the model's costs are float32.
_ROUNDING = 1e-6
_LEAST_DRAWN = 0.005  #: A road's change, as a share of the largest on any road.


def option_figures(name: str, comparison: Comparison, progress: Progress) -> Option:
    scenario, count = comparison.scenario, comparison.baseline.count
    affected = count * affected_share(comparison, progress)
    rounding = _ROUNDING * float(count.sum())
    trips_affected = float(affected.sum()) if affected.sum() > rounding else 0.0
    extra_minutes = _extra_minutes(comparison, affected)
    classes = _by_class(comparison, extra_minutes)
    extra_km = sum((each.extra_km for each in classes), 0.0)
    total_minutes = None if extra_minutes is None else float(extra_minutes.sum())

    def per_trip(total: float | None) -> float | None:
        return total / trips_affected if total is not None and trips_affected else None

    before, after = comparison.before.flow, comparison.after.flow
    gains, losses = street_changes(scenario, before, after, rounding)
    option = Option(
        name=name,
        changes=[each for each in scenario.caught if each.change],
        description=scenario.summary,
        restricts=scenario.restricts,
        trips_affected=trips_affected,
        trips_cut_off=float(count @ comparison.is_cut_off),
        trips_moved=float(count @ comparison.is_moved),
        moved_km=float(count @ moved_m(comparison)) / 1000,
        extra_km=extra_km,
        extra_minutes=total_minutes,
        extra_km_per_trip=per_trip(extra_km),
        extra_minutes_per_trip=per_trip(total_minutes),
        classes=classes,
        gains=gains,
        losses=losses,
        notes=[],
        _trips_in_note={},
        _list_roads=partial(_changed_roads, scenario, before, after, rounding),
    )
    moved, connected = _moved_notes(option), connected_notes(comparison)
    trips_in_note = dict.fromkeys(moved, option.trips_moved)
    trips_in_note |= dict.fromkeys(connected, float(count @ comparison.is_connected))
    notes = [*scenario.notes, *moved, *_notes(option, scenario), *connected]
    return replace(option, notes=notes, _trips_in_note=trips_in_note)


def _extra_minutes(comparison: Comparison, affected: Floats) -> Floats | None:
    """On each road. A daypart's trips are loaded together, so its roads are timed at the mean of
    the hours at which its affected trips set out."""
    scenario, stamp = comparison.scenario, comparison.queries.stamp
    if not scenario.observed.has_speeds:
        return None
    trips = np.zeros((len(comparison.after.by_daypart), len(scenario.observed.slowdown)))
    np.add.at(trips, (daypart(stamp), period_of_stamp(stamp)), affected)
    total = trips.sum(axis=1, keepdims=True)
    slowdown = (trips / np.where(total > 0, total, 1)) @ scenario.observed.slowdown

    def time_s(side: Scenario, loaded: Loaded) -> Floats:
        weighted_trips = (loaded.driven * slowdown[:, side.network.classes.codes]).sum(axis=0)
        return weighted_trips * side.observed.time_s

    return (time_s(scenario, comparison.after) - time_s(scenario.before, comparison.before)) / 60


def _by_class(comparison: Comparison, extra_minutes: Floats | None) -> list[ClassChange]:
    codes, names = comparison.scenario.network.classes
    before_km, after_km = (np.bincount(codes, km).tolist() for km in comparison.km)
    minutes = [None] * len(names) if extra_minutes is None else np.bincount(codes, extra_minutes)
    classes = [
        ClassChange(name, before, after, after - before, None if extra is None else float(extra))
        for name, before, after, extra in zip(names, before_km, after_km, minutes, strict=True)
        if before or after
    ]
    return sorted(classes, key=lambda each: -each.extra_km)


def _moved_notes(option: Option) -> list[str]:
    if not option.trips_moved:
        return []
    mean_m = 1000 * option.moved_km / option.trips_moved
    return [
        "A trip that starts or ends on a closed street now uses the nearest open one. The way on to"
        f" the real place, on average {mean_m:,.0f} m in a straight line, is not in the extra"
        " distance or time."
    ]


def _notes(option: Option, scenario: Scenario) -> list[str]:
    """How to read these figures."""
    notes = []
    if not option.trips_affected and not option.trips_cut_off:
        notes.append("None of these trips is affected.")
    if option.trips_cut_off:
        notes.append(
            "The trips that are cut off count neither before nor after, so their loss is not in the"
            " extra distance or time."
        )
    is_restriction = not scenario.is_added.any() and (scenario.time_factor >= 1).all()
    saves = min(option.extra_km, option.extra_minutes or 0.0) < 0
    if option.trips_moved and saves:
        notes.append("Some of the saving may come from trips that stop short of their real ends.")
    if option.trips_affected and is_restriction and saves:
        notes.append(
            "Drivers do not choose by distance or time alone, so the routes that are left can be"
            " shorter or quicker than those they prefer. A saving in time may not last once those"
            " routes are busier."
        )
    lengthens = max(option.extra_km, option.extra_minutes or 0.0) > 0
    if option.trips_affected and not is_restriction and lengthens:
        notes.append(
            "A new or quicker road can add distance or time. The model shares each trip among all"
            " its reasonable routes, so the road also draws some trips for which it is a longer"
            " way. Nobody has to take it, so read that part as no saving, and not as a delay."
        )
    return notes


def _changed_roads(
    scenario: Scenario, before: Floats, after: Floats, rounding: float
) -> list[RoadChange]:
    network, size = scenario.network, np.abs(after - before)
    roads = np.flatnonzero(size > max(_LEAST_DRAWN * size.max(), rounding))
    roads = roads[np.argsort(size[roads], kind="stable")]
    labels = network.table["id"], network.labels["name"], network.table["class"]
    columns = (
        roads.tolist(),
        *(each.iloc[roads].tolist() for each in labels),
        *(each[roads].tolist() for each in (before, after, after - before)),
        as_lines(road_lines(network, roads)),
    )
    return [RoadChange(*row) for row in zip(*columns, strict=True)]
