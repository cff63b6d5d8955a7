"""The streets that gain and lose most traffic.

A street's flow is that of one cross-section, with both directions or both carriageways together.
Its roads are never added up, as the same trips pass along them.
"""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...core.arrays import Bools, Floats, Ints
from ...roads.drawing import road_lines
from ...roads.network import Network
from ..changes.scenario import Scenario
from ..picking import as_lines
from ..selection import other_carriageway
from .answers import StreetChange

_MOST_LISTED = 10  #: Of the gains, and of the losses.
_LEAST_LISTED = 0.01  #: A road's change, as a share of the largest on any road.
#: A street's stretch holds the roads that change by at least this share of its largest change.
_LEAST_IN_STRETCH = 0.25
_MAX_BEND_DEG = 40.0  #: Roads with no name are one street if they meet more gently than this.
_SHORTEST_M = 60.0  #: A shorter stretch with no name is part of a junction.
_LEAST_BEFORE = 1e-3  #: As a share of the change. Less gives no meaningful percentage.
_NEAR_M = 50.0
_COMPASS = (
    "east",
    "north-east",
    "north",
    "north-west",
    "west",
    "south-west",
    "south",
    "south-east",
)


def street_changes(
    scenario: Scenario, before: Floats, after: Floats, rounding: float
) -> tuple[list[StreetChange], list[StreetChange]]:
    """The gains and the losses, the largest first. A street can gain here and lose there.

    A change below `rounding` is none.
    """
    network, size = scenario.network, np.abs(after - before)
    least = max(_LEAST_LISTED * size.max(), rounding)
    is_changed = size > least
    other = _other_side(scenario, is_changed)
    before, after = (flow + np.where(other >= 0, flow[other], 0) for flow in (before, after))
    change = after - before
    is_changed &= np.abs(change) > least

    table = pd.DataFrame({"street": _streets(network, other, np.sign(change) * is_changed)})
    table = table.assign(size=np.abs(change))[is_changed]
    table = table[
        table["size"] >= _LEAST_IN_STRETCH * table.groupby("street")["size"].transform("max")
    ]
    gains: list[StreetChange] = []
    losses: list[StreetChange] = []
    by_size = table.sort_values("size", ascending=False, kind="stable")
    for _, stretch in by_size.groupby("street", sort=False):
        roads = stretch.index.to_numpy()
        peak = roads[0]
        listed = gains if change[peak] > 0 else losses
        if len(listed) == _MOST_LISTED:
            continue
        # A street that changes in both directions has each section in the stretch twice.
        length_m = float(network.length_m[roads] @ np.where(np.isin(other[roads], roads), 0.5, 1))
        name = network.labels["name"].iloc[peak]
        if not name and length_m < _SHORTEST_M and not scenario.touched[roads].any():
            continue
        lines = road_lines(network, roads)
        (west, south), (east, north) = lines.values.min(0).tolist(), lines.values.max(0).tolist()
        has_percent = before[peak] > _LEAST_BEFORE * abs(change[peak])
        listed.append(
            StreetChange(
                name=name or _label(scenario, peak),
                road_class=network.table["class"].iloc[peak],
                before=float(before[peak]),
                after=float(after[peak]),
                change=float(change[peak]),
                percent=float(100 * change[peak] / before[peak]) if has_percent else None,
                length_m=length_m,
                extent=(west, south, east, north),
                lines=as_lines(lines),
            )
        )
    return gains, losses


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


def _streets(network: Network, other: Ints, sign: Floats) -> Ints:
    """A number for each road, shared by the roads of one street whose change has the same sign.

    Roads with a name are one street if it is the same. Roads with none are one street if they have
    the same class, and continue one another or are the two sides of one section.
    """
    roads = np.flatnonzero(sign)
    names, classes = network.labels["name"].iloc[roads].to_numpy(), network.classes.codes
    named = roads[names != ""]
    first_of_name = pd.Series(named).groupby([names[names != ""], sign[named]]).transform("first")

    is_unnamed = np.zeros(network.roads, bool)
    is_unnamed[roads[names == ""]] = True
    is_gentle = np.abs(network.turn_angle_deg) < _MAX_BEND_DEG
    paired = roads[other[roads] >= 0]
    one = np.concatenate([network.turns.source[is_gentle], paired])
    two = np.concatenate([network.turns.target[is_gentle], other[paired]])
    joins = is_unnamed[one] & is_unnamed[two]
    joins &= (sign[one] == sign[two]) & (classes[one] == classes[two])

    links = np.append(one[joins], named), np.append(two[joins], first_of_name.to_numpy(int))
    graph = sparse.csr_array((np.ones(len(links[0])), links), (network.roads, network.roads))
    return connected_components(graph, directed=False)[1]


def _label(scenario: Scenario, road: int) -> str:
    """Such as "Primary road 350 m north of the change (id 5797)"."""
    network = scenario.network
    road_id, road_class = network.table[["id", "class"]].iloc[road]
    kind = road_class.replace("_link", " slip").replace("_", " ")
    if not kind.endswith(("motorway", "street", "road")):
        kind += " road"
    kind = kind.strip().capitalize()
    if scenario.is_added[road]:
        return f"New {kind.lower()} (id {road_id})"
    if scenario.touched[road]:
        return f"{'Closed' if scenario.closed[road] else 'Changed'} {kind.lower()} (id {road_id})"
    roads = np.append(road, np.flatnonzero(scenario.touched))
    middles = network.point_at(roads, network.length_m[roads] / 2)
    east_m, north_m = (middles[0] - middles[1:]).T
    distance_m = np.hypot(east_m, north_m)
    nearest = distance_m.argmin()
    turns = np.arctan2(north_m[nearest], east_m[nearest]) / (2 * np.pi)
    compass = _COMPASS[round(turns * len(_COMPASS)) % len(_COMPASS)]
    away_m = max(round(distance_m[nearest] / _NEAR_M), 1) * _NEAR_M
    away = f"{away_m:.0f} m" if away_m < 1000 else f"{away_m / 1000:.1f} km"
    return f"{kind} {away} {compass} of the change (id {road_id})"
