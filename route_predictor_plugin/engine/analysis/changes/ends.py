"""Puts the ends of trips onto a scenario's network, and moves them off its closed roads."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ...core.arrays import Bools, Floats, Ints
from ...models.base import Queries
from ...roads.extension import Extension
from ...roads.network import Network
from ...roads.search import Ends
from ...storage.contents import Contents
from ..picking import REACH_M, both_directions, road_geometries

#: An open road is stranded if its strongly connected component has fewer roads than this share
#: of the largest one. Both banks of a river stay usable when its bridges close; a cul-de-sac
#: off a closed avenue does not.
_LEAST_COMPONENT_SHARE = 0.1
_AT_JUNCTION_M = 1.0


class MovedEnds(NamedTuple):
    """The ends of some trips, after those on closed streets have moved to open ones."""

    ends: Ends  #: An end with no open road within `REACH_M` stays where it was.
    origin_moved: Bools
    destination_moved: Bools
    is_blocked: Bools  #: One of the trip's ends is still on a closed street.
    #: An end was at a junction of a closed street, and stays there, on one of its open streets.
    is_reattached: Bools
    unmoved: Ends  #: The ends after that step, and before any of them moved.


def move_ends(contents: Contents, extension: Extension, ends: Ends, closed: Bools) -> MovedEnds:
    """`ends` are on the study's roads, and the result is on the extension's. Each end whose street
    is closed in all its directions moves to the nearest usable one. No end is on a new road."""
    roads = np.concatenate([ends.origins, ends.destinations])
    along_m = np.concatenate([ends.start_m, ends.end_m])
    roads, along_m = _on_extension(extension, roads, along_m)
    is_closed = (roads[:, 0] >= 0) & (closed[roads] | (roads < 0)).all(axis=1)
    is_moved, is_reattached = np.zeros((2, len(roads)), bool)
    unmoved = _as_ends(roads, along_m)
    if is_closed.any():
        is_open = is_usable(extension.network, closed) & (extension.street_road >= 0)
        road, road_m = _at_same_junction(extension.network, is_open, roads[:, 0], along_m[:, 0])
        is_reattached = is_closed & (road >= 0)
        roads[is_reattached], along_m[is_reattached] = both_directions(
            extension.network, road[is_reattached], road_m[is_reattached]
        )
        unmoved = _as_ends(roads, along_m)
        is_closed &= ~is_reattached
    if is_closed.any():
        rows = np.flatnonzero(is_closed)
        xy = extension.network.point_at(roads[rows, 0], along_m[rows, 0])
        road, road_m = _nearest_of(contents, np.unique(extension.street_road[is_open]), xy)
        found = road >= 0
        rows = rows[found]
        places = both_directions(contents.network, road[found], road_m[found])
        roads[rows], along_m[rows] = _on_extension(extension, *places)
        is_moved[rows] = True
    origin_moved, destination_moved = np.split(is_moved, 2)
    return MovedEnds(
        _as_ends(roads, along_m),
        origin_moved,
        destination_moved,
        is_blocked=(is_closed & ~is_moved).reshape(2, -1).any(axis=0),
        is_reattached=is_reattached.reshape(2, -1).any(axis=0),
        unmoved=unmoved,
    )


def _as_ends(roads: Ints, along_m: Floats) -> Ends:
    """A copy of the origins and then the destinations."""
    origins, destinations = np.split(roads.copy(), 2)
    start_m, end_m = np.split(along_m.copy(), 2)
    return Ends(origins, start_m, destinations, end_m)


def _at_same_junction(
    network: Network, is_open: Bools, road: Ints, along_m: Floats
) -> tuple[Ints, Floats]:
    """Each origin, and then each destination, as a place on an open road; −1 unless it is at a
    junction that has one. An origin is at the end of a road that arrives, and a destination at the
    start of one that leaves, so that the trip can use any street of the junction."""
    arriving, leaving = np.full((2, network.junctions), -1)
    arriving[network.head[is_open]] = leaving[network.tail[is_open]] = np.flatnonzero(is_open)
    is_at_tail = along_m < _AT_JUNCTION_M
    is_at_head = along_m > network.length_m[road] - _AT_JUNCTION_M
    junction = np.where(is_at_tail, network.tail[road], network.head[road])
    is_origin = np.arange(len(road)) < len(road) // 2
    other = np.where(is_origin, arriving[junction], leaving[junction])
    other[~is_at_tail & ~is_at_head] = -1
    return other, np.where(is_origin, network.length_m[other], 0.0)


def open_directions(queries: Queries, closed: Bools) -> Queries:
    """The same queries, without the closed direction of a street that is open the other way.

    The searches never turn into a closed road, but they do not check the road that they start on.
    """
    if not closed.any():
        return queries
    origins, start_m = open_first(queries.ends.origins, queries.ends.start_m, closed)
    destinations, end_m = open_first(queries.ends.destinations, queries.ends.end_m, closed)
    return replace(queries, ends=Ends(origins, start_m, destinations, end_m))


def open_first(roads: Ints, along_m: Floats, closed: Bools) -> tuple[Ints, Floats]:
    """Replace each closed road by −1, and put the open road of each row in its first column."""
    roads = np.where(closed[roads], -1, roads)
    order = np.argsort(roads < 0, axis=1, kind="stable")
    return np.take_along_axis(roads, order, 1), np.take_along_axis(along_m, order, 1)


def _on_extension(extension: Extension, roads: Ints, along_m: Floats) -> tuple[Ints, Floats]:
    """The same places on the extension's roads. One on a reversed street gets both directions."""
    if extension.is_empty:
        return roads, along_m
    both, both_m = both_directions(extension.network, *extension.locate(roads[:, 0], along_m[:, 0]))
    has_one_direction = (roads[:, 1] < 0) & ~extension.is_added[both[:, 1]]
    both[has_one_direction, 1] = -1
    return both, both_m


def _nearest_of(contents: Contents, usable: Ints, xy: Floats) -> tuple[Ints, Floats]:
    """The nearest of these roads of the study to each point, or −1, and the distance along it."""
    import shapely

    lines = road_geometries(contents).geometries[usable]
    distinct_xy, place = np.unique(xy, axis=0, return_inverse=True)
    points = shapely.points(distinct_xy)
    point, line = shapely.STRtree(lines).query_nearest(points, REACH_M, all_matches=False)
    road, along_m = np.full(len(points), -1), np.zeros(len(points))
    road[point] = usable[line]
    along_m[point] = shapely.line_locate_point(lines[line], points[point])
    along_m = np.minimum(along_m, contents.network.length_m[road])
    return road[place], along_m[place]


def is_usable(network: Network, closed: Bools) -> Bools:
    """True for each road that is open and not stranded."""
    turns = network.turns
    is_open = ~closed[turns.source] & ~closed[turns.target] & ~network.is_banned
    links = turns.source[is_open], turns.target[is_open]
    graph = sparse.csr_array((np.ones(is_open.sum()), links), (network.roads, network.roads))
    _, component = connected_components(graph, connection="strong")
    size = np.bincount(component)
    is_large = size >= max(_LEAST_COMPONENT_SHARE * size.max(), 2)
    return ~closed & is_large[component]
