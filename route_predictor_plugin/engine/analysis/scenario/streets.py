"""The streets that gain and lose most traffic.

A street's flow is that of one cross-section, with both directions or both carriageways together.
Its roads are never added up, as the same trips pass along them. A street can gain in one
stretch and lose in another.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...roads.drawing import road_lines
from ...roads.network import Network
from ..changes.plain_words import bound, capitalised, road_kind
from ..changes.scenario import Scenario
from ..picking import as_lines
from ..selection import other_carriageway
from ..street_numbers import street_numbers
from ..traffic.compass import bearing_deg, compass_point
from .answers import StreetChange

_MOST_LISTED = 10  #: Of the gains, and of the losses.
_LEAST_LISTED = 0.01  #: A road's change, as a share of the largest on any road.
#: A street's stretch holds the roads that change by at least this share of its largest change.
_LEAST_IN_STRETCH = 0.25
_SHORTEST_M = 60.0  #: A shorter stretch with no name is part of a junction.
_LEAST_BEFORE = 1e-3  #: As a share of the change. Less gives no meaningful percentage.
_STEP_M = 50  #: A label's distance is rounded to this.


def street_changes(
    scenario: Scenario, before: Floats, after: Floats, rounding: float
) -> tuple[list[StreetChange], list[StreetChange]]:
    """The gains and the losses, the largest first. A change below `rounding` is none."""
    size = np.abs(after - before)
    least = max(_LEAST_LISTED * size.max(), rounding)
    other = _other_side(scenario, size > least)
    before, after = (flow + np.where(other >= 0, flow[other], 0) for flow in (before, after))

    def listed(change: Floats) -> list[StreetChange]:
        stretches = _stretches(scenario.network, other, change, (size > least) & (change > least))
        streets = (
            _street_change(scenario, roads, other, length_m, before, after)
            for roads, length_m in stretches
            if length_m >= _SHORTEST_M or _stands_out(scenario, roads)
        )
        return list(islice(streets, _MOST_LISTED))

    return listed(after - before), listed(before - after)


def _stretches(
    network: Network, other: Ints, change: Floats, is_changed: Bools
) -> Iterator[tuple[Ints, float]]:
    """Each street's roads that change much, and their length. Both the streets and their roads come
    in falling order of change."""
    roads = np.flatnonzero(is_changed)
    roads = roads[np.argsort(-change[roads], kind="stable")]
    for _, street in pd.Series(roads).groupby(street_numbers(network, other, roads), sort=False):
        own = street.to_numpy()
        own = own[change[own] >= _LEAST_IN_STRETCH * change[own[0]]]
        # A section that changes on both its sides is there twice.
        yield own, float(network.length_m[own] @ np.where(np.isin(other[own], own), 0.5, 1))


def _stands_out(scenario: Scenario, roads: Ints) -> bool:
    """Whether a stretch is worth a row, however short it is."""
    return bool(scenario.network.labels["name"].iloc[roads[0]] or scenario.touched[roads].any())


def _street_change(
    scenario: Scenario, roads: Ints, other: Ints, length_m: float, before: Floats, after: Floats
) -> StreetChange:
    network, peak = scenario.network, roads[0]
    flow_before, change = float(before[peak]), float(after[peak] - before[peak])
    lines = road_lines(network, roads)
    (west, south), (east, north) = lines.values.min(0).tolist(), lines.values.max(0).tolist()
    return StreetChange(
        name=network.labels["name"].iloc[peak] or _label(scenario, roads, other[peak]),
        road_class=network.table["class"].iloc[peak],
        before=flow_before,
        after=float(after[peak]),
        change=change,
        percent=100 * change / flow_before if flow_before > _LEAST_BEFORE * abs(change) else None,
        length_m=length_m,
        extent=(west, south, east, north),
        lines=as_lines(lines),
    )


def _other_side(scenario: Scenario, is_wanted: Bools) -> Ints:
    """Each road's opposite direction; or, for a wanted one-way road, its other carriageway."""
    other = scenario.network.opposite.copy()
    roads = np.flatnonzero(is_wanted & (other < 0) & ~scenario.is_added)
    if len(roads):
        in_study, contents = scenario.study_road[roads], scenario.contents
        other[roads] = other_carriageway(
            contents, in_study, contents.network.length_m[in_study] / 2
        )
    return other


def _label(scenario: Scenario, roads: Ints, other_side: int) -> str:
    """Such as "Primary road 350 m north of the change (id 5797)". The id is the first road's, and
    `other_side` is that road's, or −1."""
    network, road = scenario.network, roads[0]
    road_id, road_class = network.table[["id", "class"]].iloc[road]
    kind = road_kind(road_class)
    sides = np.array([road, other_side] if other_side >= 0 else [road])
    is_closed = scenario.closed[sides]
    if is_closed.all():
        label = f"Closed {kind}"
    elif is_closed.any():
        label = f"{kind}, closed {bound(network, sides[is_closed]) or 'one way'}"
    elif scenario.is_added[road]:
        label = f"New {kind}"
    elif scenario.touched[road]:
        label = f"Changed {kind}"
    else:
        label = f"{kind} {_whereabouts(scenario, roads)}"
    return f"{capitalised(label)} (id {road_id})"


def _whereabouts(scenario: Scenario, roads: Ints) -> str:
    """Where the middle of a stretch lies, from the nearest road that the changes touch."""
    network = scenario.network

    def middles(roads: Ints) -> Floats:
        return network.point_at(roads, network.length_m[roads] / 2)

    middle = np.average(middles(roads), axis=0, weights=network.length_m[roads])
    offsets = middle - middles(np.flatnonzero(scenario.touched))
    offset = offsets[np.linalg.norm(offsets, axis=1).argmin()]
    away_m = round(np.hypot(*offset) / _STEP_M) * _STEP_M
    if not away_m:
        return "at the change"
    point = compass_point(float(bearing_deg(offset)))
    away = f"{away_m} m" if away_m < 1000 else f"{away_m / 1000:.1f} km"
    return f"{away} {point} of the change"
