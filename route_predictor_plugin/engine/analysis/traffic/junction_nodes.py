"""Finds the nodes that make up a junction, as a planner means one.

The network has a node wherever roads meet. A roundabout, or a crossing of dual carriageways with
its slip lanes, has many. The code elsewhere calls each node a junction; here they are told apart.
"""

from itertools import product

import numpy as np
import scipy  # Each of its parts loads when it is first used.
import shapely

from ...core.arrays import Floats, Ints
from ...core.errors import InputError
from ...roads.network import Network
from .compass import bearing_deg, turn_deg

_AROUND_M = 350.0  #: Only nodes this near to the nearest one are examined.
_SHORT_ROAD_M = 30.0  #: A road this short lies within a junction.
_WIDEST_M = 70.0  #: Short roads do not join nodes into anything wider than this.
_SLIP_LEG_M = 60.0  #: A slip lane leaves and rejoins the streets this near to their junction.
_LEAST_CORNER_DEG = 45.0
_ISLAND_SIDE_M = 45.0
_WIDEST_WITH_SLIPS_M = 140.0
_LONGEST_RING_M = 800.0
_LEAST_ROUNDNESS = 0.8  #: 4π × area / perimeter², which is 1 for a circle and 0.79 for a square.
_SHARPEST_RING_DEG = 65.0
_LEAST_ARMS = 3


class _Groups:
    """Nodes in groups, each labelled by one of its nodes."""

    def __init__(self, xy: Floats) -> None:
        self.xy = xy
        self.label = np.arange(len(xy))

    def merge(self, nodes: Ints | list[int], widest_m: float = np.inf) -> None:
        """Merge the groups of these nodes, unless the result would be too wide."""
        members = np.flatnonzero((self.label[:, None] == self.label[nodes]).any(axis=1))
        if np.hypot(*np.ptp(self.xy[members], axis=0)) <= widest_m:
            self.label[members] = members[0]


def junction_nodes(network: Network, xy: Floats, radius_m: float | None) -> Ints:
    """The nodes within a radius of (x, y), or by default those of the junction nearest to it."""
    distance_m = np.hypot(*(network.junction_xy - xy).T)
    if radius_m is not None:
        if distance_m.min() > radius_m:
            raise InputError(
                f"No roads meet within {radius_m:g} m of the place; choose a larger radius, or a"
                " place nearer to the junction."
            )
        return np.flatnonzero(distance_m <= radius_m)
    is_fork = _street_counts(network) >= _LEAST_ARMS
    nearest = np.argmin(np.where(is_fork | ~is_fork.any(), distance_m, np.inf))
    is_near = np.hypot(*(network.junction_xy - network.junction_xy[nearest]).T) <= _AROUND_M
    nodes = np.flatnonzero(is_near)
    label = _group(network, nodes, np.flatnonzero(is_near[network.tail] & is_near[network.head]))
    return nodes[label == label[np.searchsorted(nodes, nearest)]]


def _street_counts(network: Network) -> Ints:
    """How many streets meet at each node. A two-way street counts once."""
    is_first = network.opposite < np.arange(network.roads)
    return np.bincount(np.append(network.tail[is_first], network.head[is_first]))


def _group(network: Network, nodes: Ints, roads: Ints) -> Ints:
    """A label for each node. It joins roundabouts, short roads, slip lanes and then islands."""
    roads = roads[np.argsort(network.length_m[roads], kind="stable")]
    ends = np.searchsorted(nodes, np.column_stack([network.tail[roads], network.head[roads]]))
    length_m, is_one_way = network.length_m[roads], network.opposite[roads] < 0
    groups = _Groups(network.junction_xy[nodes])
    for ring in _roundabouts(network, roads[is_one_way], ends[is_one_way], len(nodes)):
        groups.merge(ring)
    for pair in ends[length_m <= _SHORT_ROAD_M]:
        groups.merge(pair, _WIDEST_M)
    legs = ends[length_m <= _SLIP_LEG_M]
    for tail, head in ends[is_one_way & (length_m <= 2 * _SLIP_LEG_M)]:
        _join_slip_lane(groups, tail, head, legs)
    sides = ends[is_one_way & (length_m <= _ISLAND_SIDE_M)]
    sides = np.vstack([sides, sides[:, ::-1]])
    for tip in np.unique(sides):
        # Two roads to the same junction go round a traffic island, of which this node is the tip.
        reached, roads_to = np.unique(
            groups.label[sides[sides[:, 0] == tip, 1]], return_counts=True
        )
        for label in reached[roads_to > 1]:
            groups.merge([tip, label], _WIDEST_WITH_SLIPS_M)
    return groups.label


def _join_slip_lane(groups: _Groups, tail: int, head: int, legs: Ints) -> None:
    """If a road cuts the corner of two `legs` that meet at a junction, join it to that junction."""
    label, xy = groups.label, groups.xy
    for entry, way_out in product(legs[legs[:, 0] == tail, 1], legs[legs[:, 1] == head, 0]):
        if label[entry] != label[way_out] or label[entry] in (label[tail], label[head]):
            continue
        angle_deg = turn_deg(bearing_deg(xy[entry] - xy[tail]), bearing_deg(xy[head] - xy[way_out]))
        if abs(angle_deg) >= _LEAST_CORNER_DEG:
            groups.merge([tail, head, entry], _WIDEST_WITH_SLIPS_M)


def _roundabouts(network: Network, roads: Ints, ends: Ints, nodes: int) -> list[list[int]]:
    """The nodes of each round ring of one-way roads. `roads` are in order of length."""
    ends, shortest = np.unique(ends, axis=0, return_index=True)
    road_between = dict(zip(map(tuple, ends.tolist()), roads[shortest], strict=True))
    graph = scipy.sparse.csr_array(
        (network.length_m[roads[shortest]], tuple(ends.T.astype(np.int32))), (nodes, nodes)
    )
    distance_m, previous = scipy.sparse.csgraph.dijkstra(
        graph, return_predecessors=True, limit=_LONGEST_RING_M
    )
    rings = {}
    for tail, head in road_between:
        if np.isfinite(distance_m[head, tail]):
            ring = [tail]
            while ring[0] != head:
                ring.insert(0, int(previous[head, ring[0]]))
            rings[frozenset(ring)] = ring
    return [
        ring
        for ring in rings.values()
        if _is_round(network, [road_between[ring[k - 1], node] for k, node in enumerate(ring)])
    ]


def _is_round(network: Network, ring: list[int]) -> bool:
    """Whether a ring of roads is round and has no corner, unlike a block of one-way streets."""
    xy, length_m = network.shapes.take(np.array(ring)).values, network.length_m[ring].sum()
    if len(xy) < 4 or length_m > _LONGEST_RING_M:
        return False
    steps = np.diff(xy, axis=0)
    bearings = bearing_deg(steps[steps.any(axis=1)])
    sharpest_deg = np.abs(turn_deg(bearings, np.roll(bearings, 1))).max()
    roundness = 4 * np.pi * shapely.Polygon(xy).area / length_m**2
    return bool(roundness >= _LEAST_ROUNDNESS and sharpest_deg <= _SHARPEST_RING_DEG)
