"""Sorts the roads that enter and leave a junction into arms, and names those."""

from dataclasses import replace

import numpy as np
import scipy  # Each of its parts loads when it is first used.

from ....settings import COMPASS
from ...core.arrays import Bools, Floats, Ints
from ...roads.network import Network
from .answers import Arm
from .compass import bearing_deg, compass_point, turn_deg

_REACH_M = 50.0  #: Each road is judged at its point this far from the junction.
_GAP_M = 45.0  #: The points of one arm's roads lie this near to each other.
#: And their bearings lie within an angle: wider for a road in and a road out, which may be the two
#: sides of a dual carriageway, than for others, such as a service road beside the street.
_CARRIAGEWAY_DEG, _BESIDE_DEG = 30.0, 15.0
#: A bearing is that of a road's own direction, with some weight on where it lies from the centre.
_OWN_DIRECTION_WEIGHT = 2.0


def find_arms(network: Network, roads_in: Ints, roads_out: Ints, centre: Floats) -> list[Arm]:
    """The arms, clockwise from north."""
    roads = np.append(roads_in, roads_out)
    is_in = np.arange(len(roads)) < len(roads_in)
    inner_xy = network.junction_xy[np.where(is_in, network.head[roads], network.tail[roads])]
    along_m = np.where(is_in, np.maximum(network.length_m[roads] - _REACH_M, 0), _REACH_M)
    outer_xy = network.point_at(roads, along_m)
    outwards = outer_xy - centre + _OWN_DIRECTION_WEIGHT * (outer_xy - inner_xy)
    is_linked = _are_one_arm(network, roads, is_in, outer_xy, bearing_deg(outwards))
    count, arm_of = scipy.sparse.csgraph.connected_components(is_linked, directed=False)
    arms = []
    for is_member in arm_of == np.arange(count)[:, None]:
        bearing = float(bearing_deg(outwards[is_member].sum(axis=0)))
        arms.append(
            Arm(
                name=_name(network, roads[is_member].tolist(), bearing),
                bearing_deg=round(bearing, 1),
                roads_in=roads[is_member & is_in].tolist(),
                roads_out=roads[is_member & ~is_in].tolist(),
                ids=network.table["id"].iloc[roads[is_member]].unique().tolist(),
            )
        )
    # An arm just west of north is named north, so it comes first.
    arms.sort(key=lambda arm: (arm.bearing_deg + 180 / len(COMPASS)) % 360)
    return _numbered(arms)


def _are_one_arm(
    network: Network, roads: Ints, is_in: Bools, outer_xy: Floats, bearings: Floats
) -> Bools:
    """For each pair of roads, whether they belong to one arm."""
    is_one_way = network.opposite[roads] < 0
    are_carriageways = np.outer(is_one_way & is_in, is_one_way & ~is_in)
    widest_deg = np.where(are_carriageways, _CARRIAGEWAY_DEG, _BESIDE_DEG)
    are_parallel = np.abs(turn_deg(bearings[:, None], bearings)) <= widest_deg
    are_near = np.linalg.norm(outer_xy[:, None] - outer_xy, axis=2) <= _GAP_M
    names = network.labels["name"].iloc[roads].to_numpy(object)
    are_two_streets = (names[:, None] != names) & np.outer(names != "", names != "")
    are_opposite = network.opposite[roads][:, None] == roads
    return are_opposite | (are_parallel & are_near & ~are_two_streets)


def street_name(network: Network, roads: list[int]) -> str:
    """The first name that any of these roads has, or ""."""
    return next(filter(None, network.labels["name"].iloc[roads]), "")


def _name(network: Network, roads: list[int], bearing: float) -> str:
    street, point = street_name(network, roads), compass_point(bearing)
    return f"{street} ({point})" if street else point.capitalize()


def _numbered(arms: list[Arm]) -> list[Arm]:
    """Number the arms that share a name."""
    names = [arm.name for arm in arms]
    return [
        replace(arm, name=f"{arm.name} {names[: index + 1].count(arm.name)}")
        if names.count(arm.name) > 1
        else arm
        for index, arm in enumerate(arms)
    ]
