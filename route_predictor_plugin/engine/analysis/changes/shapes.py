"""The geometry of a change, as the lines that it draws or the roads that it picks."""

from typing import Any, NamedTuple

import numpy as np
import shapely

from ...core.arrays import Ints
from ...storage.contents import Contents
from ..picking import road_geometries
from ..selection import COPIED_M, parts_in_metres, roads_followed, roads_picked, with_opposites
from .caught import ChangeError
from .reading import Change


class Picked(NamedTuple):
    roads: Ints  #: With both directions of a two-way street.
    area: Any  #: In metres; None if the feature has a point or a line.


def picked_by(contents: Contents, change: Change) -> Picked:
    """The roads that a feature picks. A line that ends where it starts is the area inside it."""
    parts = parts_in_metres(contents, change.geometry)
    is_outline = [_is_outline(contents, part) for part in parts]
    if any(is_outline):
        outlines = [part for part, is_one in zip(parts, is_outline, strict=True) if is_one]
        parts = [part for part, is_one in zip(parts, is_outline, strict=True) if not is_one]
        parts.append(shapely.build_area(shapely.union_all(outlines)))
    roads = with_opposites(contents.network, [roads_picked(contents, part) for part in parts])
    if not len(roads):
        raise ChangeError(
            "It catches no road of the study; draw it along or around some, and check the layer's"
            " CRS."
        )
    is_area = (shapely.get_dimensions(parts) == 2).all()
    return Picked(roads, shapely.union_all(parts) if is_area else None)


def lines_of(contents: Contents, change: Change, *, is_directed: bool = True) -> list[Any]:
    """A feature's lines in metres. Parts that continue one another are joined."""
    parts = parts_in_metres(contents, change.geometry)
    if not all(isinstance(part, shapely.LineString) and part.length > 0 for part in parts):
        raise ChangeError(
            f"A {change.kind} needs a line, and this is a point or an area; draw one."
        )
    if not parts:
        raise ChangeError("It lies far from the study's roads; check the layer's CRS.")
    merged = shapely.line_merge(shapely.MultiLineString(parts), directed=is_directed)
    return list(shapely.get_parts(merged if len(parts) > 1 else parts[0]))


def _is_outline(contents: Contents, part: Any) -> bool:
    """Whether it is a ring, other than one that was copied from the roads, such as a roundabout."""
    if not isinstance(part, shapely.LineString) or not part.is_closed:
        return False
    area = shapely.build_area(shapely.node(part))
    if area.is_empty:
        return False
    tree = road_geometries(contents)
    if len(tree.query(area.buffer(-COPIED_M), "intersects")):
        return True
    followed = tree.geometries[roads_followed(contents, part).roads]
    return not np.any(shapely.union_all(followed).buffer(COPIED_M).contains(part))
