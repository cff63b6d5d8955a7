"""Turns a new speed into a new time for each road.

A road's observed time is partly running and partly waiting at junctions. A speed limit changes only
the running, so a limit of 30 km/h never speeds up a street that is driven at 22.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import shapely

from ...core.arrays import Floats, Ints
from ...core.modes import MODES
from ...models.choice.typical import ROAD_GROUPS, road_groups
from ...storage.contents import Contents
from ..motorways import is_motorway, motorway_km
from ..picking import road_geometries
from ..road_lists import describe_roads, road_mask, short_list
from .caught import ChangeError, Outcomes
from .plain_words import streets_text
from .reading import Change
from .shapes import picked_by

_KMH_PER_MPS, _KMH_PER_MPH = 3.6, 1.609344
_LOWEST_KMH, _HIGHEST_KMH = 1.0, 200.0
#: The limit of a road that states none.
_TOWN_LIMIT_KMH, _MOTORWAY_LIMIT_KMH = 50.0, 120.0
#: A class's running speed is this quantile of its roads' speeds: those roads have few waits.
_RUNNING_QUANTILE = 0.85
_SPEED = re.compile(
    r"(?P<average>average|mean)?\s*(?P<number>\d+([.,]\d+)?)\s*"
    r"(km\s*/?\s*hr?|kph|kmph|(?P<mph>mph|mi/h))?\s*(?P<average_after>average|mean)?",
    re.IGNORECASE,
)


class _Speed(NamedTuple):
    kmh: float
    is_average: bool  #: It is the mean speed itself, waits included, and not a limit.

    @property
    def text(self) -> str:
        return f"{'a mean speed' if self.is_average else 'a limit'} of {self.kmh:.0f} km/h"


class _Present(NamedTuple):
    """Each road's speeds before the change, in km/h."""

    mean: Floats
    running: Floats
    limit: Floats


class _Caught(NamedTuple):
    change: Change
    speed: _Speed
    roads: Ints
    area: Any


def time_factors(contents: Contents, changes: Sequence[Change], outcomes: Outcomes) -> Floats:
    """The factor on each road's time. Where features overlap, a line wins over an area, and
    otherwise the lower speed does."""
    network, caught = contents.network, []
    for change in changes:
        with outcomes.checking(change):
            caught.append(_Caught(change, _read_speed(change.value), *picked_by(contents, change)))
    factor, set_by = np.ones(network.roads), np.zeros(network.roads, int)
    if not caught:
        return factor
    present = _present_speeds(contents)
    caught.sort(key=lambda each: (each.area is not None, each.speed.kmh))
    for change, speed, picked, area in caught:
        roads = picked if area is None else _streets_among(contents, picked)
        own = roads[set_by[roads] == 0]
        here = _Present(*(each[own] for each in present))
        whole, share = here.mean / _new_mean(here, speed), _share_inside(contents, own, area)
        factor[own] = 1 + share * (whole - 1)
        description = _describe(contents, speed, own, share, here.mean, whole)
        if len(own) < len(roads):
            rows = np.unique(set_by[roads][set_by[roads] > 0]).tolist()
            description += f" Where they overlap, the speed of {short_list('row', rows)} applies."
        if left_out_km := motorway_km(contents, np.setdiff1d(picked, roads)):
            description += (
                f" The area leaves out {left_out_km:,.2f} km of motorway and slip roads; for those,"
                " draw a line along them."
            )
        set_by[own] = change.row
        summary = f"Sets {speed.text} on {streets_text(contents, own)}." if len(own) else ""
        outcomes.record(change, description, network, own, summary)
    return factor


def _streets_among(contents: Contents, roads: Ints) -> Ints:
    """A zone's limit is not meant for a motorway that passes it, unless it has no other road."""
    streets = roads[~is_motorway(contents)[roads]]
    return streets if len(streets) else roads


def _share_inside(contents: Contents, roads: Ints, area: Any) -> Floats:
    """The share of each road's length that an area covers; all of it if there is no area."""
    share = np.ones(len(roads))
    if area is not None:
        lines = road_geometries(contents).geometries[roads]
        shapely.prepare(area)
        is_partly = ~shapely.covers(area, lines)
        inside_m = shapely.length(shapely.intersection(area, lines[is_partly]))
        share[is_partly] = inside_m / contents.network.length_m[roads[is_partly]]
    return share


def _read_speed(value: str) -> _Speed:
    found = _SPEED.fullmatch(value)
    if not found:
        cause = f"'{value}' is not a speed" if value else "It has no speed"
        raise ChangeError(f"{cause}; give its value in km/h, such as 30, or as 20 mph.")
    kmh = float(found["number"].replace(",", ".")) * (_KMH_PER_MPH if found["mph"] else 1)
    if not _LOWEST_KMH <= kmh <= _HIGHEST_KMH:
        raise ChangeError(
            f"A speed must be from {_LOWEST_KMH:.0f} to {_HIGHEST_KMH:.0f} km/h, and this is"
            f" {kmh:g}; correct it, or close the road."
        )
    return _Speed(kmh, is_average=bool(found["average"] or found["average_after"]))


def _present_speeds(contents: Contents) -> _Present:
    """In a study with no times, traffic is taken to run at the limit, or at its mode's speed."""
    network, observed = contents.network, contents.observed
    has_motorway_limit = road_groups(network) == list(ROAD_GROUPS).index("motorway")
    stated = network.labels["speed_limit_kmh"].to_numpy(float)
    usual = np.where(has_motorway_limit, _MOTORWAY_LIMIT_KMH, _TOWN_LIMIT_KMH)
    if observed.has_speeds:
        mean = _KMH_PER_MPS * network.length_m / observed.time_s
        running = np.maximum(mean, np.fmin(_class_running_speeds(contents, mean), stated))
    else:
        mean = running = np.where(np.isnan(stated), usual, stated)
        mode = MODES[contents.facts["settings"].get("mode", "car")]
        if not mode.is_motorised:
            mean = running = np.minimum(mean, _KMH_PER_MPS * mode.usual_speed_mps)
    return _Present(mean, running, np.where(np.isnan(stated), np.maximum(usual, running), stated))


def _class_running_speeds(contents: Contents, mean_kmh: Floats) -> Floats:
    """For each road, its class's running speed. Roads are weighted by the distance driven."""
    classes, names = contents.network.classes
    driven_m = (contents.observed.trips + 1e-3) * contents.network.length_m
    by_class = [
        _weighted_quantile(mean_kmh[classes == code], driven_m[classes == code], _RUNNING_QUANTILE)
        for code in range(len(names))
    ]
    return np.array(by_class)[classes]


def _weighted_quantile(values: Floats, weights: Floats, share: float) -> float:
    """`np.quantile` takes weights only from numpy 2."""
    order = np.argsort(values)
    running = np.cumsum(weights[order])
    return float(values[order[np.searchsorted(running, share * running[-1])]])


def _new_mean(present: _Present, speed: _Speed) -> Floats:
    """A lower limit caps the running speed, and a higher one raises it in proportion."""
    if speed.is_average:
        return np.full(len(present.mean), speed.kmh)
    running = np.where(
        speed.kmh < present.limit,
        np.minimum(present.running, speed.kmh),
        present.running * speed.kmh / present.limit,
    )
    waiting_h_per_km = 1 / present.mean - 1 / present.running
    return np.where(running == present.running, present.mean, 1 / (waiting_h_per_km + 1 / running))


def _describe(
    contents: Contents, speed: _Speed, roads: Ints, share: Floats, mean_kmh: Floats, factor: Floats
) -> str:
    if not len(roads):
        return "Changes nothing."
    network = contents.network
    setting = f"Sets {speed.text} on {describe_roads(network, road_mask(network, roads))}."
    weight = (contents.observed.trips[roads] + 1) * (share * network.length_m[roads] + 1e-6)
    before, after = (1 / np.average(each / mean_kmh, weights=weight) for each in (1, factor))
    source = "with waits" if contents.observed.has_speeds else "assumed, as the study has no times"
    if np.allclose(factor, 1):
        return (
            f"{setting} That leaves the mean speed ({source}) at {before:.0f} km/h; to set that"
            f" speed itself, write '{speed.kmh:.0f} average'."
        )
    return f"{setting} The mean speed ({source}) goes from {before:.0f} to {after:.0f} km/h."
