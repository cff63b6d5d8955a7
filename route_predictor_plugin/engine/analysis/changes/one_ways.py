"""Makes streets one-way, in the direction of a line that is drawn along them."""

from collections.abc import Sequence

import numpy as np
import shapely

from ...core.arrays import Ints
from ...roads.extension import Extension
from ...storage.contents import Contents
from ..picking import road_geometries
from ..road_lists import describe_roads, road_mask
from ..selection import CARRIAGEWAY_GAP_M, roads_followed, with_opposites
from .caught import ChangeError, Outcomes
from .editing import with_reversed
from .plain_words import bound, streets_text
from .reading import Change
from .shapes import lines_of

_MIN_AGREEMENT = 0.5  #: Below this, a line runs both ways along a road.


def make_one_way(
    contents: Contents, extension: Extension, changes: Sequence[Change], outcomes: Outcomes
) -> tuple[Extension, Ints]:
    """The network with the one-way streets that are reversed, and the roads that close.

    `contents` has the network of `extension`.
    """
    network = contents.network
    # For each road, the row that keeps it open, and the row that closes it; 0 for none.
    kept_by, closed_by = np.zeros((2, network.roads), int)
    is_reversed = np.zeros(network.roads, bool)
    found = []
    for change in changes:
        with outcomes.checking(change):
            kept, against = _directions(contents, change)
            to_reverse = _without_way_back(contents, against, kept)
            contradicted = np.concatenate([closed_by[kept], kept_by[against]])
            if contradicted.any():
                raise ChangeError(
                    f"It makes a street one-way against row {contradicted.max()}; delete or"
                    " shorten one of the two."
                )
            kept_by[kept] = closed_by[against] = change.row
            is_reversed[to_reverse] = True
            found.append((change, kept, against, to_reverse))

    extension = with_reversed(extension, np.flatnonzero(is_reversed))
    for change, kept, against, to_reverse in found:
        description = _describe(contents, kept, against, to_reverse)
        still_open = np.append(kept, extension.network.opposite[to_reverse])
        direction = bound(extension.network, still_open) or "the way that the map shows"
        streets = streets_text(contents, np.append(kept, against))
        summary = f"Makes {streets} one-way: traffic can go only {direction}."
        if not len(against):
            summary = f"Leaves {streets} one-way, as it is today."
        outcomes.record(change, description, extension.network, still_open, summary)
    return extension, np.flatnonzero(closed_by)


def _directions(contents: Contents, change: Change) -> tuple[Ints, Ints]:
    """The roads under a feature that run its way, and those that run against it."""
    network = contents.network
    followed = [roads_followed(contents, line) for line in lines_of(contents, change)]
    if not all(len(each.roads) for each in followed):
        raise ChangeError(
            "It does not run along a street of the study; draw it along one, the way that stays"
            " open."
        )
    roads, agreement = map(np.concatenate, zip(*followed, strict=True))
    kept, against = np.unique(roads[agreement > 0]), np.unique(roads[agreement < 0])
    if (np.abs(agreement) < _MIN_AGREEMENT).any() or len(np.intersect1d(kept, against)):
        raise ChangeError("It runs both ways along a street; draw only the way that stays open.")
    backs = network.opposite[against]
    kept = np.union1d(kept, backs[backs >= 0])
    return kept, np.setdiff1d(with_opposites(network, [kept, against]), kept)


def _without_way_back(contents: Contents, against: Ints, kept: Ints) -> Ints:
    """Those of the roads `against` that are one-way, with no `kept` road beside them. The others
    are the far side of a dual carriageway, or a link between its sides."""
    network = contents.network
    one_way = against[network.opposite[against] < 0]
    middles = shapely.points(network.point_at(one_way, network.length_m[one_way] / 2))
    lines = road_geometries(contents).geometries[kept]
    road, line = shapely.STRtree(lines).query(middles, "dwithin", CARRIAGEWAY_GAP_M)
    # A road that only continues the street is nearest at one of its ends.
    share = shapely.line_locate_point(lines[line], middles[road], normalized=True)
    return np.delete(one_way, road[(share > 0) & (share < 1)])


def _describe(contents: Contents, kept: Ints, against: Ints, to_reverse: Ints) -> str:
    def described(roads: Ints) -> str:
        return describe_roads(contents.network, road_mask(contents.network, roads))

    if not len(against):
        return f"Changes nothing, as it is already one-way in this direction: {described(kept)}."
    sentences = []
    if len(closing := np.setdiff1d(against, to_reverse)):
        sentences.append(f"Closes the other direction of {described(closing)}.")
    if len(to_reverse):
        sentences.append(f"Reverses {described(to_reverse)}.")
    return " ".join(sentences)
