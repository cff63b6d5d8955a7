"""Snaps places on the map to roads, and turns places on roads back into coordinates."""

from itertools import pairwise
from typing import Any

import numpy as np

from ..core.answers import Line, Place
from ..core.arrays import Bools, Floats, Ints, Ragged
from ..core.errors import InputError
from ..roads.network import Network
from ..roads.projection import to_degrees, to_metres
from ..roads.search import Ends
from ..roads.snapping import RoadIndex
from ..storage.contents import Contents

REACH_M = 1000.0  #: How far a place may lie from the road that it snaps to.
_SAME_PLACE_M = 1.0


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
    nearest = road_index(contents).nearest(to_metres(network.centre, lonlat), REACH_M, 1)
    return both_directions(network, nearest.road[:, 0], nearest.along_m[:, 0])


def both_directions(network: Network, road: Ints, along_m: Floats) -> tuple[Ints, Floats]:
    """Two columns for each place: its road, and the opposite road (or −1), with their distances."""
    opposite = np.where(road >= 0, network.opposite[road], -1)
    back_m = (1 - along_m / network.length_m[road]) * network.length_m[opposite]
    return np.column_stack([road, opposite]), np.column_stack([along_m, back_m])


def snap(contents: Contents, place: Place, what: str) -> tuple[Ints, Floats]:
    """Snap one place, or raise if no road is near. `what` names it, such as "the origin"."""
    try:
        lonlat = np.array(place, float).reshape(1, 2)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{what.capitalize()} is not a place; give it as (longitude, latitude)."
        ) from error
    roads, along_m = snap_all(contents, lonlat)
    if roads[0, 0] < 0:
        raise too_far_error(contents, lonlat, what)
    return roads, along_m


def too_far_error(contents: Contents, lonlat: Floats, what: str) -> InputError:
    """The error for a place with no road near it. It says so if the coordinates seem swapped."""
    swapped, _ = snap_all(contents, lonlat[:, ::-1])
    remedy = "give its longitude first" if swapped[0, 0] >= 0 else "choose a place nearer to one"
    return InputError(
        f"{what.capitalize()} is over {REACH_M:.0f} m from every road of the study; {remedy}."
    )


def read_geometries(source: Any, what: str) -> Any:
    """A layer's geometries in longitude and latitude. `what` names its features in errors."""
    from ..reading.columns import read_table

    layer = read_table(source)
    if getattr(layer, "crs", None) is None:
        raise InputError(f"The layer of {what} has no geometry or no CRS; give it both.")
    return layer.geometry.to_crs(4326)


def as_place(network: Network, xy: Floats) -> Place:
    """One (x, y) as a place, rounded to a millimetre as the lines are."""
    [[lon, lat]] = to_degrees(network.centre, xy).round(8).tolist()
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
    """Each row of (longitude, latitude) vertices as a Python list."""
    places = list(zip(*lines.values.T.tolist(), strict=True))
    return [places[start:stop] for start, stop in pairwise(lines.offsets.tolist())]
