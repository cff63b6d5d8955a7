"""Sorts the roads that enter and leave a junction into arms, and names those."""

from collections import Counter

import numpy as np

from ...core.arrays import Floats, Ints
from ...roads.network import Network
from .answers import Arm
from .compass import bearing_deg, compass_point, turn_deg

_REACH_M = 50.0  #: An arm's direction is judged this far along it.
#: A one-way road in and one out are one arm if, at that distance, they are this near to each other
#: and, seen from the junction's centre, within this angle.
_CARRIAGEWAY_GAP_M, _CARRIAGEWAY_DEG = 45.0, 40.0


def find_arms(network: Network, roads_in: Ints, roads_out: Ints, centre: Floats) -> list[Arm]:
    """The arms, clockwise from north."""
    along_in_m = np.maximum(network.length_m[roads_in] - _REACH_M, 0)
    outer_xy = np.vstack(
        [network.point_at(roads_in, along_in_m), network.point_at(roads_out, np.array(_REACH_M))]
    )
    offset = dict(zip([*roads_in.tolist(), *roads_out.tolist()], outer_xy - centre, strict=True))
    groups = _pair_up(network, roads_in.tolist(), roads_out.tolist(), offset)
    bearings = [float(bearing_deg(sum(offset[road] for road in group))) for group in groups]
    # An arm just west of north is named north, so it comes first.
    order = np.argsort((np.array(bearings) + 22.5) % 360)
    names = _distinct([_name(network, groups[arm], bearings[arm]) for arm in order])
    return [
        Arm(
            name=name,
            bearing_deg=round(bearings[arm], 1),
            roads_in=[road for road in groups[arm] if road in roads_in],
            roads_out=[road for road in groups[arm] if road in roads_out],
            ids=network.table["id"].iloc[groups[arm]].unique().tolist(),
        )
        for name, arm in zip(names, order, strict=True)
    ]


def _pair_up(
    network: Network, roads_in: list[int], roads_out: list[int], offset: dict[int, Floats]
) -> list[list[int]]:
    """Pair the two directions of each street, then the nearest carriageways. Others stay alone."""
    groups = [
        [road, int(network.opposite[road])] for road in roads_in if network.opposite[road] >= 0
    ]
    alone = [road for road in (*roads_in, *roads_out) if network.opposite[road] < 0]
    pairs = [
        (np.hypot(*(offset[road_in] - offset[road_out])), road_in, road_out)
        for road_in in set(roads_in).intersection(alone)
        for road_out in set(roads_out).intersection(alone)
    ]
    for gap_m, road_in, road_out in sorted(pairs):
        apart_deg = abs(turn_deg(bearing_deg(offset[road_in]), bearing_deg(offset[road_out])))
        is_free = road_in in alone and road_out in alone
        if is_free and gap_m <= _CARRIAGEWAY_GAP_M and apart_deg <= _CARRIAGEWAY_DEG:
            groups.append([road_in, road_out])
            alone = [road for road in alone if road not in groups[-1]]
    return groups + [[road] for road in alone]


def street_name(network: Network, roads: list[int]) -> str:
    """The first name that any of these roads has, or ""."""
    return next(filter(None, network.labels["name"].iloc[roads]), "")


def _name(network: Network, roads: list[int], bearing: float) -> str:
    street, point = street_name(network, roads), compass_point(bearing)
    return f"{street} ({point})" if street else point.capitalize()


def _distinct(names: list[str]) -> list[str]:
    """Number the arms that would share a name."""
    counts = Counter(names)
    return [
        f"{name} {names[: index + 1].count(name)}" if counts[name] > 1 else name
        for index, name in enumerate(names)
    ]
