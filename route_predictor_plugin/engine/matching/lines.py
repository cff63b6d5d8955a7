"""Matches a line that the user drew."""

from weakref import WeakKeyDictionary

import numpy as np

from ..core.arrays import Floats, Ints, Ragged, offsets_of
from ..core.errors import InputError
from ..core.modes import MODES
from ..roads.network import Network
from ..roads.projection import to_degrees, to_metres
from ..roads.snapping import RoadIndex
from .estimates import Estimates
from .matcher import Matcher

_DRAWN = Estimates(noise_m=12.0, detour_mps=2.0)
_STEP_M = 40.0  #: Points are added along the line at this spacing.
_LONGEST_M = 2e6  #: Limits the points added to a line that reaches far beyond the network.

_matchers: WeakKeyDictionary[RoadIndex, Matcher] = WeakKeyDictionary()


def match_line(network: Network, index: RoadIndex, lonlat: Floats) -> Ints:
    """The connected roads that a line of (longitude, latitude) follows from end to end.

    A line that traces the streets is followed closely. One that cuts across the blocks is taken
    as a list of places to pass.
    """
    if index not in _matchers:
        _matchers[index] = _DRAWN.matcher(network, index.grid, MODES["car"])
    vertices = np.asarray(lonlat, float).reshape(-1, 2)
    for points in (_densified(network, vertices), vertices):
        trip = Ragged(points, offsets_of(np.array([len(points)])))
        matches = _matchers[index].match(trip, np.full(len(points), np.nan))
        routes = matches.routes
        if len(routes) == 1 and not (routes["cut_start"] | routes["cut_end"]).any():
            return matches.roads.values
    raise InputError(
        "The line fits no connected route; draw it along the roads, in the direction of travel."
    )


def _densified(network: Network, vertices: Floats) -> Floats:
    xy = to_metres(network.centre, vertices)
    if len(xy) < 2 or not np.abs(xy).max() < _LONGEST_M:
        return vertices
    along_m = np.concatenate(([0], np.cumsum(np.hypot(*np.diff(xy, axis=0).T))))
    steps_m = np.linspace(0, along_m[-1], int(min(along_m[-1], _LONGEST_M) / _STEP_M) + 2)
    filled = np.column_stack([np.interp(steps_m, along_m, axis) for axis in xy.T])
    return to_degrees(network.centre, filled)
