"""The costs that route choice starts from, before it has seen a local trip.

Left and right turns cost the same, so that the costs hold on either side of the road.
"""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Ints
from ...roads.classes import osm_class
from ...roads.network import TURN_KINDS, U_TURN, Network
from .costs import LearnedCosts

FEW_TRIPS = 100  #: With fewer training trips, the fitted costs are mostly the typical ones.
#: OpenStreetMap's classes in each group. Any other class, or none, counts as "tertiary".
ROAD_GROUPS = {
    "motorway": ("motorway",),
    "main": ("trunk", "primary", "secondary"),
    "link": ("motorway_link", "trunk_link", "primary_link", "secondary_link", "tertiary_link"),
    "tertiary": ("tertiary",),
    "residential": ("residential", "unclassified"),
    "service": ("living_street", "service", "track", "ferry"),
    "cycleway": ("cycleway",),
    "footway": ("pedestrian", "footway", "steps", "path", "bridleway"),
}
#: "only way on" is any turn but a U-turn where there is no other to choose.
TURN_GROUPS = ("straight on", "slight", "plain", "sharp", "U-turn", "only way on")
_TURN_GROUP_OF_KIND = {"left": "plain", "right": "plain"} | {
    f"{bend} {side}": bend for bend in ("slight", "sharp") for side in ("left", "right")
}


class TypicalCosts(NamedTuple):
    per_km: tuple[float, ...]  #: For each of `ROAD_GROUPS`.
    turns: tuple[float, ...]  #: For each of `TURN_GROUPS`.

    def on(self, network: Network) -> LearnedCosts:
        roads = np.array(self.per_km)[road_groups(network)] * network.length_m / 1000
        return LearnedCosts(roads, np.array(self.turns)[turn_groups(network)])


#: The geometric mean of the costs fitted to the taxis of Porto and of San Francisco, by
#: `benchmarks/few_trips.py`. Neither has cycleways or footways, which cost as service roads.
_MOTOR = TypicalCosts(
    (2.2, 3.9, 4.9, 4.6, 6.0, 13.5, 13.5, 13.5), (0.17, 0.65, 1.35, 2.86, 4.49, 0.2)
)
#: Assumed, not fitted: cyclists keep near the shortest way, and prefer cycleways and quiet streets.
_BICYCLE = TypicalCosts((24, 11, 11, 9, 8, 9, 6, 10), (0.3, 0.6, 1.2, 2.0, 4.5, 0.15))
#: Assumed, not fitted: walkers take nearly the shortest way, whatever the class.
_FOOT = TypicalCosts((60, 20, 20, 20, 20, 20, 20, 20), (0.4, 0.6, 1.1, 1.6, 4.5, 0.15))
ASSUMED = {"bicycle": _BICYCLE, "foot": _FOOT}


def typical_costs(mode: str) -> TypicalCosts:
    return ASSUMED.get(mode, _MOTOR)


def is_fitted(mode: str, road_class: str) -> bool:
    """Whether this class's typical cost rests on trips."""
    groups = ("motorway", "main", "link", "tertiary", "residential", "service")
    return mode not in ASSUMED and any(
        osm_class(road_class) in ROAD_GROUPS[each] for each in groups
    )


def road_groups(network: Network) -> Ints:
    """Each road's index in `ROAD_GROUPS`."""
    group_of = {name: group for group, names in enumerate(ROAD_GROUPS.values()) for name in names}
    codes, names = network.classes
    return np.array([group_of.get(osm_class(name), group_of["tertiary"]) for name in names])[codes]


def turn_groups(network: Network) -> Ints:
    """Each turn's index in `TURN_GROUPS`."""
    of_kind = [TURN_GROUPS.index(_TURN_GROUP_OF_KIND.get(kind, kind)) for kind in TURN_KINDS]
    source, is_onward = network.turns.source, network.turn_kind != U_TURN
    is_only_way = is_onward & (np.bincount(source, is_onward, network.roads)[source] == 1)
    only_way = TURN_GROUPS.index("only way on")
    return np.where(is_only_way, only_way, np.array(of_kind)[network.turn_kind])
