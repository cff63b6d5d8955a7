"""The network as the matcher's kernels read it, with what each road and turn costs."""

from typing import NamedTuple

import numpy as np

from ..core.arrays import Array, Floats
from ..roads.network import U_TURN, Network
from ..roads.snapping import Grid

RIGHT_ANGLE_COST = 0.75
U_TURN_COST = 2.5  #: At a junction or a dead end.
MID_STREET_U_TURN_COST = 5.5  #: Anywhere else, also where two lines merely meet end to end.

#: (x, y) is the road's end, and (dx, dy) its first segment. `cost_per_m` is the extra cost of its
#: class. `has_way_in` says that some turn other than a U-turn leads into it, and `ways_on`
#: counts those that lead out.
_ROAD = np.dtype(
    [(name, "f8") for name in ("length_m", "x", "y")]
    + [(name, "f4") for name in ("dx", "dy", "cost_per_m")]
    + [(name, "i4") for name in ("first_turn", "last_turn", "opposite", "has_way_in", "ways_on")],
    align=True,
)
_TURN = np.dtype([("road", "i4"), ("cost", "f4")])


class Graph(NamedTuple):
    roads: Array
    turns: Array
    grid: Grid


def make_graph(network: Network, grid: Grid, cost_per_m: Floats) -> Graph:
    offsets, source, target = network.turns
    is_u_turn = network.turn_kind == U_TURN
    ways_on = np.bincount(source, ~is_u_turn, network.roads)
    turns = np.empty(len(target), _TURN)
    turns["road"] = target
    turns["cost"] = np.where(
        is_u_turn,
        np.where(ways_on[source] == 1, MID_STREET_U_TURN_COST, U_TURN_COST),
        RIGHT_ANGLE_COST * (1 - np.cos(np.radians(network.turn_angle_deg))),
    )

    roads, shapes = np.zeros(network.roads, _ROAD), network.shapes
    roads["length_m"], roads["opposite"] = network.length_m, network.opposite
    roads["cost_per_m"], roads["ways_on"] = cost_per_m, ways_on
    roads["x"], roads["y"] = shapes.lasts.T
    roads["dx"], roads["dy"] = (shapes.values[shapes.offsets[:-1] + 1] - shapes.firsts).T
    roads["first_turn"], roads["last_turn"] = offsets[:-1], offsets[1:]
    roads["has_way_in"][target[~is_u_turn]] = True
    return Graph(roads, turns, grid)
