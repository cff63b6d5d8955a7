"""The busiest and the slowest streets. Each is listed once, with its busiest or slowest road."""

import numpy as np
import pandas as pd

from ....layers import FEW_TRIPS
from ...core.arrays import Ints
from ...roads.drawing import road_lines
from ...roads.network import Network
from ..picking import as_lines
from ..road_lists import road_name
from ..street_numbers import street_numbers
from .answers import RankedRoad
from .compass import bearing_deg, compass_point

_MOST_LISTED = 10
_SHORTEST_M = 100.0  #: The speed on a shorter road is mostly the wait at its junction.


def busiest_roads(network: Network, figures: pd.DataFrame) -> list[RankedRoad]:
    """`figures` has a row for each of the network's roads."""
    trips = figures["trips"][figures["trips"] >= FEW_TRIPS]
    in_order = trips.sort_values(ascending=False, kind="stable")
    return _first_of_each_street(network, figures, in_order.index.to_numpy())


def slowest_roads(network: Network, figures: pd.DataFrame) -> list[RankedRoad]:
    is_reliable = (figures["timed"] >= FEW_TRIPS) & (network.length_m >= _SHORTEST_M)
    in_order = figures["speed_kmh"][is_reliable].dropna().sort_values(kind="stable")
    return _first_of_each_street(network, figures, in_order.index.to_numpy())


def _first_of_each_street(network: Network, figures: pd.DataFrame, roads: Ints) -> list[RankedRoad]:
    if not len(roads):
        return []
    streets = street_numbers(network, network.opposite, roads)
    roads = roads[np.sort(np.unique(streets, return_index=True)[1])[:_MOST_LISTED]]
    tail_xy, head_xy = (network.junction_xy[each[roads]] for each in (network.tail, network.head))
    names = [
        f"{road_name(network, road)}, {compass_point(bearing)}bound"
        for road, bearing in zip(roads, bearing_deg(head_xy - tail_xy), strict=True)
    ]
    listed = figures.iloc[roads]
    speeds = zip(listed["speed_kmh"], listed["timed"], strict=True)
    speed_kmh = [kmh if timed >= FEW_TRIPS else None for kmh, timed in speeds]
    lines = as_lines(road_lines(network, roads))
    return list(map(RankedRoad, names, roads.tolist(), listed["trips"].tolist(), speed_kmh, lines))
