"""Finds the roads that points, lines and polygons pick on the map."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.answers import Roads
from ..core.arrays import Array, Bools, Floats, Ints
from ..core.errors import InputError
from ..roads.network import Network
from ..roads.projection import to_degrees, to_metres
from ..storage.contents import Contents
from .picking import REACH_M, read_geometries, road_geometries, road_index, too_far_error
from .road_lists import listed_roads, short_list

#: Two headings are parallel if they differ by less than 25°.
_PARALLEL_COSINE = np.cos(np.radians(25))
_CONTINUING_DEG = 45.0  #: A road continues another if the turn between them is gentler.
_MARGIN_DEG = 0.1  #: How far a road may bend beyond the outermost junction.
_CANDIDATES = 16  #: How many of the roads near a point are examined.

_ROUNDING_M = 0.02  #: The error of a vertex that was snapped to a road, and then saved.
_STEP_M = 2.0  #: A line is compared with the roads at points this far apart.
_MOST_STEPS = 200_000
#: A line runs beside a road if it is this near, and no farther than a tenth of its own length.
#: The second limit keeps a short stroke across one street from following the next street.
_BESIDE_M = 20.0
COPIED_M = 0.5  #: A line this near to the roads was copied from them, and not drawn by hand.
_IN_NETWORK_M = 100.0  #: Parts of a line that are farther from every road are disregarded.
_FOLLOWING_SHARE = 0.7  #: A line follows the roads if this much of it runs beside them.
_OVERSHOOT_M = 30.0  #: A line may run this far past a junction without picking the next road.

CARRIAGEWAY_GAP_M = 30.0  #: The greatest distance between the two sides of a dual carriageway.
_CARRIAGEWAY_RUN_M = 40.0  #: How far the two sides must run together.


class Beside(NamedTuple):
    """For each of some points, the roads near it, nearest first."""

    road: Ints
    along_m: Floats
    distance_m: Floats  #: Infinite where there are no more roads.
    cosine: Floats  #: Of the angle between the road's heading and the point's.


class Followed(NamedTuple):
    """The roads that a line runs along."""

    roads: Ints
    #: For each road: 1 if the line runs its way, −1 if against it, and between if it does both.
    agreement: Floats


def find_roads(contents: Contents, shapes: Any) -> Roads:
    network, features = contents.network, _read_features(shapes)
    found, missed = [], []
    for number, feature in enumerate(features, start=1):
        roads = [roads_picked(contents, part) for part in parts_in_metres(contents, feature)]
        if any(len(each) for each in roads):
            found += roads
        else:
            missed.append(number)
    if missed and not found:
        lonlat = shapely.get_coordinates(features)
        if len(lonlat) == 1:
            raise too_far_error(contents, lonlat, "the chosen place")
        raise InputError(
            "The chosen features pick no road of the study; draw along, across or around its"
            " roads, and check the layer's CRS."
        )
    answer = listed_roads(network, with_opposites(network, found).tolist())
    if not missed:
        return answer
    description = f"{answer.description} No road was found for {short_list('feature', missed)}."
    return replace(answer, description=description, missed=missed)


def with_opposites(network: Network, found: Sequence[Ints]) -> Ints:
    """The roads of all these arrays, with both directions of each two-way street, in order."""
    picked = np.concatenate([np.empty(0, int), *found])
    opposite = network.opposite[picked]
    return np.union1d(picked, opposite[opposite >= 0])


def _read_features(shapes: Any) -> list[Any]:
    """Each feature's shapely geometry in longitude and latitude, or None if it has none."""
    if isinstance(shapes, str | os.PathLike | pd.DataFrame):
        return list(read_geometries(shapes, "chosen roads"))
    if getattr(shapes, "crs", None) is not None:  # A GeoSeries.
        return list(shapes.to_crs(4326))
    if isinstance(shapes, shapely.Geometry | dict):
        shapes = [shapes]
    try:
        return [_geometry(shape) for shape in shapes]
    except (TypeError, ValueError, KeyError, AttributeError, shapely.errors.ShapelyError) as error:
        raise InputError(
            "The shapes cannot be read; give a layer, geometries, or lists of (longitude,"
            " latitude), such as [[(-8.61, 41.15)]] for one point."
        ) from error


def _geometry(shape: Any) -> Any:
    if shape is None or isinstance(shape, shapely.Geometry):
        return shape
    if isinstance(shape, dict):
        return shapely.geometry.shape(shape)
    return shapely.Point(shape[0]) if len(shape) == 1 else shapely.LineString(shape)


def _parts(geometry: Any) -> list[Any]:
    """A geometry's single points, lines and polygons, without those that have no position."""
    if geometry is None or geometry.is_empty:
        return []
    if hasattr(geometry, "geoms"):
        return [part for each in geometry.geoms for part in _parts(each)]
    return [geometry] if np.isfinite(shapely.get_coordinates(geometry)).all() else []


def parts_in_metres(contents: Contents, geometry: Any) -> list[Any]:
    """The points, lines and polygons of a geometry in degrees, in the study's own metres."""
    network, parts = contents.network, []
    for part in _parts(geometry):
        near = clipped(contents, part) if isinstance(part, shapely.Polygon) else part
        parts += _parts(shapely.transform(near, partial(to_metres, network.centre)))
    return parts


def roads_picked(contents: Contents, part: Any) -> Ints:
    """The roads that one point, line or polygon in metres picks, in at least one direction."""
    if isinstance(part, shapely.Polygon):
        return road_geometries(contents).query(part, "intersects")
    if part.length == 0:
        return _roads_at(contents, shapely.get_coordinates(part)[:1])
    followed = roads_followed(contents, part).roads
    return followed if len(followed) else _roads_crossed(contents, part)


def clipped(contents: Contents, areas: Any) -> Any:
    """Polygons in degrees, less the parts far from the study, which its projection distorts."""
    extent = contents.once("extent", lambda: _extent(contents.network))
    return shapely.intersection(shapely.make_valid(areas, method="structure"), extent)


def _extent(network: Network) -> Any:
    """A box in longitude and latitude that holds every road."""
    lonlat = to_degrees(network.centre, network.junction_xy)
    return shapely.box(*lonlat.min(axis=0) - _MARGIN_DEG, *lonlat.max(axis=0) + _MARGIN_DEG)


def _roads_at(contents: Contents, xy: Floats) -> Ints:
    """The nearest road to a point, with the other side if it is a dual carriageway."""
    nearest = road_index(contents).nearest(xy, REACH_M, 1)
    road, along_m = nearest.road[:, 0], nearest.along_m[:, 0]
    if road[0] < 0:
        return np.empty(0, int)
    other = other_carriageway(contents, road, along_m)
    return np.append(road, other[other >= 0])


def _roads_crossed(contents: Contents, line: Any) -> Ints:
    """The roads that a line meets, other than those on which it merely ends."""
    without_ends = line.difference(line.boundary.buffer(COPIED_M))
    return road_geometries(contents).query(without_ends, "dwithin", _ROUNDING_M)


def roads_followed(contents: Contents, line: Any) -> Followed:
    """The roads that a line runs along, in either direction; none if most of it runs elsewhere."""
    network = contents.network
    xy, heading = steps_along(line)
    near = roads_beside(contents, xy, heading, _IN_NETWORK_M)
    tolerance_m = np.clip(line.length / 10, COPIED_M, _BESIDE_M)
    is_beside = (np.abs(near.cosine) > _PARALLEL_COSINE) & (near.distance_m <= tolerance_m)
    steps = np.flatnonzero(is_beside.any(axis=1))
    if not len(steps) or len(steps) < _FOLLOWING_SHARE * (near.road[:, 0] >= 0).sum():
        return Followed(np.empty(0, int), np.empty(0))

    near = Beside._make(each[steps] for each in near)
    distance_m = np.where(is_beside[steps], near.distance_m, np.inf)
    least_m = distance_m.min(axis=1, keepdims=True)
    is_by_hand = np.median(least_m) > COPIED_M

    def voted_for(is_vote: Bools) -> Followed:
        """The roads that enough steps vote for."""
        votes, signs = near.road[is_vote], np.sign(near.cosine[is_vote])
        if is_by_hand:  # It picks both sides of a dual carriageway.
            other = other_carriageway(contents, votes, near.along_m[is_vote])
            votes, signs = np.append(votes, other[other >= 0]), np.append(signs, -signs[other >= 0])
        roads, road_of_vote, counts = np.unique(votes, return_inverse=True, return_counts=True)
        needed_m = np.minimum(network.length_m[roads] / 2, min(line.length / 2, _OVERSHOOT_M))
        is_followed = counts * line.length / len(xy) >= needed_m
        agreement = np.bincount(road_of_vote, signs) / counts
        return Followed(roads[is_followed], agreement[is_followed])

    # Each step votes for its nearest parallel road, and for any that coincides with that one.
    nearest = voted_for(np.isclose(distance_m, least_m, atol=_ROUNDING_M))
    is_one_way = is_beside[steps] & (network.opposite[near.road] < 0)
    if not is_by_hand or not is_one_way.any():
        return nearest
    # Where a slip road is nearer to the line than the carriageway, it has taken the votes.
    beside = voted_for(is_one_way)
    fills = _fills_gap(network, nearest.roads, beside.roads)
    return Followed(
        np.append(nearest.roads, beside.roads[fills]),
        np.append(nearest.agreement, beside.agreement[fills]),
    )


def _fills_gap(network: Network, picked: Ints, candidates: Ints) -> Bools:
    """Whether each candidate leads, on roads of its class, from the end of a run of picked roads
    to the start of another."""
    turns = network.turns_from.take(np.union1d(picked, candidates)).values
    turns = turns[np.abs(network.turn_angle_deg[turns]) < _CONTINUING_DEG]
    source, target = network.turns.source[turns], network.turns.target[turns]
    is_link = network.classes.codes[source] == network.classes.codes[target]
    is_in_run = is_link & np.isin(source, picked) & np.isin(target, picked)
    is_link &= ~np.isin(source, source[is_in_run]) & ~np.isin(target, target[is_in_run])
    # With all the picked roads as node 0, a gap is a cycle through that node.
    others = np.setdiff1d(np.union1d(candidates, target), picked)

    def node(roads: Ints) -> Ints:
        return np.where(np.isin(roads, picked), 0, np.searchsorted(others, roads) + 1)

    links, nodes = (node(source[is_link]), node(target[is_link])), len(others) + 1
    graph = sparse.coo_array((np.ones(is_link.sum()), links), (nodes, nodes))
    _, component = connected_components(graph, connection="strong")
    return (component[node(candidates)] == component[0]) & ~np.isin(candidates, picked)


def steps_along(line: Any) -> tuple[Floats, Floats]:
    """Cut a line into equal steps, and return the middle and the unit heading of each."""
    steps = int(np.clip(line.length / _STEP_M, 5, _MOST_STEPS))
    vertices = shapely.get_coordinates(line)
    vertex_m = np.append(0, np.cumsum(np.linalg.norm(np.diff(vertices, axis=0), axis=1)))
    cut_m = np.linspace(0, line.length, steps + 1)
    cuts = np.column_stack([np.interp(cut_m, vertex_m, axis) for axis in vertices.T])
    return (cuts[:-1] + cuts[1:]) / 2, _unit(np.diff(cuts, axis=0))


def other_carriageway(contents: Contents, road: Ints, along_m: Floats) -> Ints:
    """For each place on a road, the road on the other side of its dual carriageway, or −1.

    That is a one-way road of the same class that runs the opposite way within
    `CARRIAGEWAY_GAP_M`. There must also be one `_CARRIAGEWAY_RUN_M` ahead or behind, which rules
    out the far side of a small roundabout.
    """
    network = contents.network
    xy, heading = network.point_at(road, along_m), road_headings(network, road, along_m)

    def oncoming(ahead_m: float) -> Ints:
        near = roads_beside(contents, xy + ahead_m * heading, heading, CARRIAGEWAY_GAP_M)
        fits = (near.road >= 0) & (near.cosine < -_PARALLEL_COSINE)
        fits &= network.opposite[near.road] < 0
        fits &= network.classes.codes[near.road] == network.classes.codes[road][:, None]
        nearest = near.road[np.arange(len(road)), fits.argmax(axis=1)]
        return np.where(fits.any(axis=1), nearest, -1)

    runs_on = (oncoming(_CARRIAGEWAY_RUN_M) >= 0) | (oncoming(-_CARRIAGEWAY_RUN_M) >= 0)
    return np.where((network.opposite[road] < 0) & runs_on, oncoming(0), -1)


def roads_beside(contents: Contents, xy: Floats, heading: Floats, radius_m: float) -> Beside:
    near = road_index(contents).nearest(xy, radius_m, _CANDIDATES)
    roads = np.maximum(near.road, 0).ravel()
    headings = road_headings(contents.network, roads, near.along_m.ravel()).reshape(len(xy), -1, 2)
    return Beside(*near, cosine=(headings * heading[:, None]).sum(axis=2))


def road_headings(network: Network, road: Ints, along_m: Floats) -> Floats:
    """The unit vector of the driving direction at each place."""
    behind = network.point_at(road, np.maximum(along_m - _STEP_M / 2, 0))
    return _unit(network.point_at(road, along_m + _STEP_M / 2) - behind)


def _unit(vectors: Array) -> Floats:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
