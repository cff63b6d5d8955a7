"""Bans the turn that a line draws through a junction.

Where dual carriageways meet, a junction is a cluster of short roads, and the line takes several
turns. One of them is banned: the one that the fewest other movements share.
"""

from collections.abc import Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from ...core.arrays import Floats, Ints, Ragged
from ...reading.table import counted
from ...roads.network import U_TURN, Network
from ...storage.contents import Contents
from ..road_lists import road_name
from ..selection import roads_beside, steps_along
from .caught import ChangeError, Outcomes
from .plain_words import bound, street_name
from .reading import Change
from .shapes import lines_of

_ON_ROAD_M = 25.0  #: Each end of the line is this near to its road.
_MIN_COSINE = 0.5  #: And it heads within 60° of that road.
_MISALIGNED_M = 40.0  #: In choosing that road, a right angle counts as this much more distance.
_JUNCTION_M = 50.0  #: The greatest width of one junction.
_INNER_M = 35.0  #: A shorter road may lie inside a junction.
_TURNING_DEG = 35.0  #: A smaller change of heading is straight on.
_TURNING_BACK_DEG = 150.0
#: A slip road turns, in all, at most this much more than the junction's turn.
_SAME_TURN_DEG = 60.0
_SHORT_DETOUR_M = 300.0  #: A U-turn that would get round the ban within this is banned with it.


class _Ban(NamedTuple):
    turns: list[int]
    route: Ints  #: The roads that the line follows.
    description: str
    summary: str


class _Evasions(NamedTuple):
    turns: list[int]
    shared: int  #: The other movements that banning those turns stops.
    loop_m: float | None  #: The extra length of a short way round that is left.


def ban_turns(contents: Contents, changes: Sequence[Change], outcomes: Outcomes) -> Ints:
    """The turns to ban."""
    banned: list[int] = []
    for change in changes:
        with outcomes.checking(change):
            bans = [_ban(contents, line) for line in lines_of(contents, change)]
            banned += [turn for each in bans for turn in each.turns]
            description = " ".join(each.description for each in bans)
            roads = np.concatenate([each.route for each in bans])
            summary = " ".join(each.summary for each in bans)
            outcomes.record(change, description, contents.network, roads, summary)
    return np.unique(np.array(banned, np.int32))


def _ban(contents: Contents, line: Any) -> _Ban:
    network = contents.network
    first, last = _end_roads(contents, line)
    costs_m = network.length_m[network.turns.target]
    route = _shortest(network, costs_m, first, last, 2 * line.length + _SHORT_DETOUR_M)
    if not len(route) or not _is_near(network, route, line):
        raise ChangeError(
            "No road leads the way that it is drawn; draw it from the street before the junction"
            " to the street after, in the driving direction."
        )
    turns = _turns_of(network, route)
    movement = (
        f"{_movement(network, turns)} from {road_name(network, first)} to"
        f" {road_name(network, last)}"
    )
    start, end = (
        f"{street_name(network, road)} {bound(network, np.array([road]))}".strip()
        for road in (first, last)
    )
    summary = f"Bans {_movement(network, turns)} from {start} into {end}."
    costs_m[network.is_banned] = np.inf
    own, shared = [], 0
    if not network.is_banned[turns].any():
        turn, shared = _turn_to_ban(network, route)
        own, costs_m[turn] = [turn], np.inf
    # A slip road can leave before the line starts, or arrive after it ends.
    outer = _evasions(network, costs_m, _across_junction(network, route), line)
    inner = _evasions(network, costs_m, route, line)
    evasions, shared = outer.turns + inner.turns, shared + outer.shared + inner.shared
    if not own and not evasions:
        description = f"Changes nothing, as {movement} is already banned."
        return _Ban([], route, description, f"{summary} It is already banned today.")

    sentences = [f"Bans {movement}."]
    if shared:
        sentences.append(
            f"That also stops {counted(shared, 'other movement')} through the same short road."
        )
    if evasions:
        sentences.append(
            f"Also banned: {counted(len(evasions), 'nearby turn')} that would get round it, by a"
            " U-turn, a slip road or another way through the junction."
        )
    if inner.loop_m is not None:
        sentences.append(f"A way round by other streets, {inner.loop_m:.0f} m longer, stays open.")
    return _Ban(own + evasions, route, " ".join(sentences), summary)


def _across_junction(network: Network, route: Ints) -> Ints:
    """A route, continued straight on at both ends until it is clear of the junction."""

    def continued(road: int, turns_at: Ragged, other_road: Ints) -> list[int]:
        roads = [road]
        while network.length_m[roads].sum() < _JUNCTION_M:
            turns = turns_at.row(roads[-1])
            bend_deg = np.where(network.is_banned[turns], 180, abs(network.turn_angle_deg[turns]))
            if bend_deg.min(initial=180) >= _TURNING_DEG:
                break
            roads.append(other_road[turns[bend_deg.argmin()]])
        return roads[1:]

    before = continued(route[0], network.turns_into, network.turns.source)
    after = continued(route[-1], network.turns_from, network.turns.target)
    return np.array([*before[::-1], *route, *after])


def _end_roads(contents: Contents, line: Any) -> tuple[int, int]:
    """The road under the line's start, and the road under its end, each in its direction."""
    xy, heading = steps_along(line)
    near = roads_beside(contents, xy[[1, -2]], heading[[1, -2]], _ON_ROAD_M)
    misfit_m = near.distance_m + _MISALIGNED_M * (1 - near.cosine)
    misfit_m[near.cosine < _MIN_COSINE] = np.inf
    if np.isinf(misfit_m.min(axis=1)).any():
        raise ChangeError(
            "It does not start and end on streets that run its way; draw it from the street before"
            " the junction to the street after, in the driving direction."
        )
    first, last = near.road[[0, 1], misfit_m.argmin(axis=1)].tolist()
    if first == last:
        raise ChangeError("It passes through no junction; draw it on into the street after one.")
    return first, last


def _shortest(network: Network, costs_m: Floats, first: int, last: int, limit_m: float) -> Ints:
    """The shortest route with at most `limit_m` between these two roads; empty if there is none."""
    turns = network.turns
    graph = sparse.csr_array((costs_m, turns.target, turns.offsets), (network.roads,) * 2)
    limit_m += network.length_m[last]
    _, previous = dijkstra(graph, indices=first, return_predecessors=True, limit=limit_m)
    route = [last]
    while previous[route[-1]] >= 0:
        route.append(previous[route[-1]])
    return np.array(route[::-1] if route[-1] == first else [], int)


def _is_near(network: Network, route: Ints, line: Any) -> bool:
    junctions = shapely.points(network.junction_xy[network.head[route[:-1]]])
    # A line of two points cuts the corner, by up to half its length.
    reach_m = _JUNCTION_M + (line.length / 2 if len(line.coords) == 2 else 0)
    return bool(shapely.dwithin(junctions, line, reach_m).all())


def _turns_of(network: Network, route: Ints) -> Ints:
    return network.turn_between(route[:-1], route[1:])


def _has_other_way(network: Network, turn: int) -> bool:
    """Whether a driver who may not take this turn can drive on, without turning back."""
    others = np.setdiff1d(network.turns_from.row(network.turns.source[turn]), [turn])
    return bool(((network.turn_kind[others] != U_TURN) & ~network.is_banned[others]).any())


def _turn_to_ban(network: Network, route: Ints) -> tuple[int, int]:
    """One of a route's turns, and how many other movements share it."""
    steps = _choices(network, route)
    if not len(steps):
        raise ChangeError("Drivers have no other way on from there; close the road instead.")
    if network.length_m[route[steps[0] + 1 : steps[-1] + 1]].sum() > _JUNCTION_M:
        raise ChangeError("It passes through several junctions; draw it through only one.")
    return _least_shared(network, route, steps)


def _choices(network: Network, route: Ints) -> Ints:
    """The steps of a route at which a driver has another way on. If the route turns at any of
    them, only those."""
    turns = _turns_of(network, route)
    steps = np.flatnonzero([_has_other_way(network, turn) for turn in turns])
    is_turning = np.abs(network.turn_angle_deg[turns[steps]]) >= _TURNING_DEG
    return steps[is_turning] if is_turning.any() else steps


def _least_shared(network: Network, route: Ints, steps: Ints) -> tuple[int, int]:
    shared = [_movements_sharing(network, route, step) for step in steps.tolist()]
    return int(_turns_of(network, route)[steps[np.argmin(shared)]]), min(shared)


def _movements_sharing(network: Network, route: Ints, step: int) -> int:
    """How many other ways through the junction take a route's turn from road `step` to the next.

    They join or leave the route at its short roads. Those that turn back are not counted.
    """
    turns, angle_deg = _turns_of(network, route), network.turn_angle_deg
    is_inner = network.length_m[route] < _INNER_M
    is_inner[[0, -1]] = False

    def branches(roads: range, turns_at: Ragged, own_turns: Ints) -> list[float]:
        """For each way to join or leave at these roads, its change of heading on that side."""
        angles_deg, own_deg = [], 0.0
        for road, own in zip(roads, own_turns, strict=False):
            if not is_inner[road]:
                break
            others = np.setdiff1d(turns_at.row(route[road]), [own])
            others = others[(network.turn_kind[others] != U_TURN) & ~network.is_banned[others]]
            angles_deg += (own_deg + angle_deg[others]).tolist()
            own_deg += angle_deg[own]
        return [own_deg, *angles_deg]

    ways_in = branches(range(step, 0, -1), network.turns_into, turns[:step][::-1])
    ways_out = branches(range(step + 1, len(route)), network.turns_from, turns[step + 1 :])
    _, *others_deg = (sum(each) + angle_deg[turns[step]] for each in product(ways_in, ways_out))
    return int((np.abs(others_deg) < _TURNING_BACK_DEG).sum())


def _evasions(network: Network, costs_m: Floats, route: Ints, line: Any) -> _Evasions:
    """The U-turns, and the other ways through the junction, that would defeat a ban. `costs_m` is
    infinite for each banned turn, and is changed."""
    direct_m = float(network.length_m[route[1:-1]].sum())
    banned: list[int] = []
    shared = 0
    while len(way := _shortest(network, costs_m, route[0], route[-1], direct_m + _SHORT_DETOUR_M)):
        turns = _turns_of(network, way)
        u_turns = turns[network.turn_kind[turns] == U_TURN]
        steps = _choices(network, way)
        if len(u_turns):
            turn = int(u_turns[0])
        elif len(steps) and _is_same_movement(network, way, route) and _is_near(network, way, line):
            turn, others = _least_shared(network, way, steps)
            shared += others
        else:
            loop_m = max(float(network.length_m[way[1:-1]].sum()) - direct_m, 0.0)
            return _Evasions(banned, shared, loop_m)
        costs_m[turn] = np.inf
        if _has_other_way(network, turn):  # The U-turn at the end of a cul-de-sac must stay.
            banned.append(turn)
    return _Evasions(banned, shared, None)


def _is_same_movement(network: Network, way: Ints, route: Ints) -> bool:
    """Whether a way leaves a route only inside the junction, or by a slip road."""
    aside_m = network.length_m[np.setdiff1d(way, route)]
    if aside_m.sum() <= _JUNCTION_M or aside_m.max() < _INNER_M:
        return True
    way_deg, route_deg = (
        np.abs(network.turn_angle_deg[_turns_of(network, each)]).sum() for each in (way, route)
    )
    return bool(way_deg <= route_deg + _SAME_TURN_DEG)


def _movement(network: Network, turns: Ints) -> str:
    angle_deg = network.turn_angle_deg[turns].sum()
    if abs(angle_deg) >= _TURNING_BACK_DEG:
        return "the U-turn"
    if abs(angle_deg) < _TURNING_DEG:
        return "going straight on"
    return "the left turn" if angle_deg > 0 else "the right turn"
