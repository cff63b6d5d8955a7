"""From turn restrictions, drawn as paths on the map, to the turns of a network that they ban."""

from collections import Counter
from collections.abc import Iterator, Sequence
from enum import Enum
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy

from ..core.arrays import Floats, Ints
from .network import Network
from .projection import to_metres

#: A step of a path is a road's if the two agree within this many metres, at the junction and at
#: `_STEP_M` from it taken together.
_TOLERANCE_M, _STEP_M = 1.0, 10.0
#: The changes of heading, positive to the left, that each of OpenStreetMap's words can mean.
_ANGLES_DEG = {"left_turn": (20, 170), "right_turn": (-170, -20), "straight_on": (-45, 45)}


class Outcome(Enum):
    """What became of a restriction. Each value follows a count in the findings."""

    APPLIED = "applied"
    OTHER_MODE = "for other modes of travel"
    NO_ROAD = "on roads that are closed that way or were not read"
    CONDITIONAL = "for certain times or vehicles only"
    SEVERAL_JUNCTIONS = "across several junctions"
    MALFORMED = "incomplete or ambiguous"


class Restriction(NamedTuple):
    #: Each is rows of (longitude, latitude): the vertex before the first junction, that junction,
    #: any vertices up to the last junction, and the vertex after that.
    paths: list[Floats]
    is_mandatory: bool = False  #: The path must be taken, instead of being forbidden.
    is_ambiguous: bool = False  #: Only one of the paths is meant, and the file does not say which.
    manoeuvre: str = ""  #: Such as "left_turn", which can tell that.


def ban_turns(
    network: Network, restrictions: Sequence[Restriction | Outcome]
) -> tuple[Ints, Counter[Outcome]]:
    """The banned turns, and a count of the outcomes. An `Outcome` in the list is only counted."""
    outcomes = Counter(each for each in restrictions if isinstance(each, Outcome))
    banned: set[int] = set()
    if usable := [each for each in restrictions if isinstance(each, Restriction)]:
        finder = _RouteFinder(network)
        for restriction in usable:
            turns, outcome = _turns_banned_by(network, finder, restriction)
            banned.update(turns)
            outcomes[outcome] += 1
    return np.array(sorted(banned), np.int32), outcomes


class _RouteFinder:
    """Finds the roads under a path, by where they leave and reach junctions and at what heading."""

    def __init__(self, network: Network) -> None:
        self._network = network
        xy, offsets = network.shapes
        self._leaving = scipy.spatial.KDTree(_steps(xy[offsets[:-1]], xy[offsets[:-1] + 1]))
        self._arriving = scipy.spatial.KDTree(_steps(xy[offsets[1:] - 1], xy[offsets[1:] - 2]))

    def route(self, path: Floats) -> list[int]:
        """The connected roads along a path; none if the network lacks any of them."""
        network = self._network
        xy = to_metres(network.centre, path)
        if not np.isfinite(xy).all():
            return []
        reach = {"distance_upper_bound": _TOLERANCE_M}
        first = self._arriving.query(_steps(xy[1:2], xy[:1]), **reach)[1]
        onward = self._leaving.query(_steps(xy[1:-1], xy[2:]), **reach)[1]
        # The tree gives the number of roads for a step that starts none.
        if network.roads in (first[0], onward[-1]):
            return []
        roads = np.append(first, onward[onward < network.roads])
        is_connected = (network.head[roads[:-1]] == network.tail[roads[1:]]).all()
        return roads.tolist() if is_connected else []


def _steps(junction: Floats, neighbour: Floats) -> Floats:
    """Rows of a junction's position, and the direction to a neighbouring vertex."""
    along = neighbour - junction
    length_m = np.maximum(np.hypot(*along.T), 1e-9)
    return np.column_stack([junction, along * (_STEP_M / length_m[:, None])])


def _turns_banned_by(
    network: Network, finder: _RouteFinder, restriction: Restriction
) -> tuple[list[int], Outcome]:
    routes = [route for route in map(finder.route, restriction.paths) if route]
    if not routes:
        return [], Outcome.NO_ROAD
    if restriction.is_ambiguous and len(routes) > 1:
        least, most = _ANGLES_DEG.get(restriction.manoeuvre, (-180, 180))
        angles = (network.turn_angle_deg[_turn(network, *route[:2])] for route in routes)
        routes = [
            route for route, angle in zip(routes, angles, strict=True) if least < angle < most
        ]
        if len(routes) != 1:
            return [], Outcome.MALFORMED
    if restriction.is_mandatory:
        routes = [other for route in routes for other in _departures(network, route)]
    turns = [_turn_peculiar_to(network, route) for route in routes]
    outcome = Outcome.SEVERAL_JUNCTIONS if None in turns else Outcome.APPLIED
    return [turn for turn in turns if turn is not None], outcome


def _departures(network: Network, route: list[int]) -> Iterator[list[int]]:
    """Each way of starting along a route and then leaving it."""
    for size, (road, following) in enumerate(pairwise(route), start=1):
        for other in network.leaving.row(network.head[road]).tolist():
            if other != following and (size == 1 or other != network.opposite[road]):
                yield [*route[:size], other]


def _turn_peculiar_to(network: Network, route: list[int]) -> int | None:
    """A turn that is taken only by driving this whole route, so that to ban it bans nothing else.

    That holds if no other road joins the route before the turn, and none leaves it afterwards.
    Turning back midway is left aside.
    """
    turns, inner = network.turns, route[1:-1]

    def choices(roads: Ints, road: int) -> int:
        return int(np.count_nonzero(roads != network.opposite[road]))

    ways_in = [choices(turns.source[network.turns_into.row(road)], road) for road in inner]
    ways_out = [choices(network.leaving.row(network.head[road]), road) for road in inner]
    for index, pair in enumerate(pairwise(route)):
        if max(ways_in[:index] + ways_out[index:], default=1) <= 1:
            return _turn(network, *pair)
    return None


def _turn(network: Network, road: int, following: int) -> int:
    onward = network.leaving.row(network.head[road]).tolist()
    return int(network.turns.offsets[road] + onward.index(following))
