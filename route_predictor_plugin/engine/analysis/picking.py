"""From places on the map to roads."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ..core.answers import Line, Place, Roads
from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.errors import InputError
from ..roads.drawing import road_lines
from ..roads.network import Network
from ..roads.projection import to_degrees, to_metres
from ..roads.search import Ends
from ..roads.snapping import RoadIndex
from ..storage.contents import Contents

REACH_M = 1000.0  #: How far a place may lie from the road that it snaps to.
_SAME_PLACE_M = 1.0
_MOST_LISTED = 8


def road_index(contents: Contents) -> RoadIndex:
    return contents.once("road index", lambda: RoadIndex(contents.network))


def road_geometries(contents: Contents) -> Any:
    """A shapely STRtree of every road's line, in metres."""
    import shapely

    shapes = contents.network.shapes
    return contents.once(
        "road geometries",
        lambda: shapely.STRtree(shapely.linestrings(shapes.values, indices=shapes.owners)),
    )


def snap_all(contents: Contents, lonlat: Floats) -> tuple[Ints, Floats]:
    """Both directions of the nearest street, and the distance along each; −1 for no road."""
    network = contents.network
    xy = np.nan_to_num(to_metres(network.centre, lonlat), nan=1e9, posinf=1e9, neginf=1e9)
    nearest = road_index(contents).nearest(xy, REACH_M, 1)
    road, along_m = nearest.road[:, 0], np.where(nearest.road >= 0, nearest.along_m, 0)[:, 0]
    return both_directions(network, road, along_m)


def both_directions(network: Network, road: Ints, along_m: Floats) -> tuple[Ints, Floats]:
    """Each place on a road, beside the same place on the opposite road (−1 if there is none)."""
    opposite = np.where(road >= 0, network.opposite[road], -1)
    back_m = (1 - along_m / network.length_m[road]) * network.length_m[opposite]
    return np.column_stack([road, opposite]), np.column_stack([along_m, back_m])


def snap(contents: Contents, place: Place, what: str) -> tuple[Ints, Floats]:
    """As `snap_all`, for one place that must be near a road."""
    try:
        lonlat = np.array(place, float).reshape(1, 2)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} is not a place; give it as (longitude, latitude).") from error
    roads, along_m = snap_all(contents, lonlat)
    if roads[0, 0] >= 0:
        return roads, along_m
    is_swapped = snap_all(contents, lonlat[:, ::-1])[0][0, 0] >= 0
    remedy = "give its longitude first" if is_swapped else "choose a place nearer to one"
    raise InputError(f"The {what} is over {REACH_M:.0f} m from every road of the study; {remedy}.")


def place_on(contents: Contents, roads: Ints, along_m: Floats) -> Place:
    """Where the first of these roads is at the first of these distances."""
    xy = contents.network.point_at(roads.ravel()[:1], along_m.ravel()[:1])
    lon, lat = to_degrees(contents.network.centre, xy)[0].round(8).tolist()
    return lon, lat


def end_points(network: Network, ends: Ends) -> tuple[Floats, Floats]:
    """The (x, y) of each origin, and of each destination."""
    return (
        network.point_at(ends.origins[:, 0], ends.start_m[:, 0]),
        network.point_at(ends.destinations[:, 0], ends.end_m[:, 0]),
    )


def is_same_place(network: Network, ends: Ends) -> Bools:
    origin_xy, destination_xy = end_points(network, ends)
    return np.linalg.norm(destination_xy - origin_xy, axis=1) < _SAME_PLACE_M


def as_lines(lines: Ragged) -> list[Line]:
    places = list(zip(*lines.values.T.tolist(), strict=True))
    offsets = lines.offsets.tolist()
    return [places[offsets[row] : offsets[row + 1]] for row in range(lines.rows)]


def road_mask(contents: Contents, roads: Sequence[int]) -> Bools:
    """True for each of these road numbers."""
    mask = np.zeros(contents.network.roads, bool)
    if not isinstance(roads, Collection) or not all(map(pd.api.types.is_integer, roads)):
        raise InputError("Roads are chosen by their numbers; give the `roads` from find_roads.")
    if any(not 0 <= road < len(mask) for road in roads):
        raise InputError("A chosen road is not in this study; pick the roads again.")
    mask[list(roads)] = True
    return mask


def describe_roads(network: Network, chosen: Bools) -> str:
    """Such as "3 street sections (2 in both directions, 1 one-way), 0.45 km, with ids a, b"."""
    roads = np.flatnonzero(chosen)
    opposite = network.opposite[roads]
    has_opposite = (opposite >= 0) & chosen[opposite]
    sections = roads[~has_opposite | (roads < opposite)]
    kinds = {
        "in both directions": has_opposite.sum() // 2,
        "one-way": (opposite < 0).sum(),
        "in one direction of two": ((opposite >= 0) & ~has_opposite).sum(),
    }
    kinds = {kind: count for kind, count in kinds.items() if count}
    directions = ", ".join(f"{n:,} {kind}" if len(kinds) > 1 else kind for kind, n in kinds.items())
    ids = network.table["id"].iloc[roads].unique().tolist()
    return (
        f"{len(sections):,} street {'section' if len(sections) == 1 else 'sections'}"
        f" ({directions}), {network.length_m[sections].sum() / 1000:,.2f} km,"
        f" with {'id' if len(ids) == 1 else 'ids'} {short_list(ids)}"
    )


def short_list(items: Sequence[object]) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:_MOST_LISTED]))
    return f"{shown} and {len(items) - _MOST_LISTED:,} more" if items[_MOST_LISTED:] else shown


def picked_roads(contents: Contents, roads: Sequence[int]) -> Roads:
    network, chosen = contents.network, road_mask(contents, roads)
    numbers = np.flatnonzero(chosen)
    description = f"Picked {describe_roads(network, chosen) if chosen.any() else 'no road'}."
    return Roads(numbers.tolist(), as_lines(road_lines(network, numbers)), description, [])
