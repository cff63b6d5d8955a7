"""The road network, and the turn graph on which every search runs."""

from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from ..core.arrays import Bools, Floats, Ints, Ragged, grouped, offsets_of, spans

#: Kinds of turn, by the change of heading.
TURN_KINDS = (
    "straight on",
    "slight left",
    "left",
    "sharp left",
    "slight right",
    "right",
    "sharp right",
    "U-turn",
)
U_TURN = TURN_KINDS.index("U-turn")
_KIND_LIMITS_DEG = (20, 55, 125)  #: Where a turn becomes slight, ordinary and sharp.
_LEFT_TO_RIGHT = TURN_KINDS.index("right") - TURN_KINDS.index("left")
_HEADING_REACH_M = 15.0  #: A road's heading at a junction is measured over this length.
_DEGREE_DECIMALS = 8  #: About a millimetre.


class Turns(NamedTuple):
    """The turn graph in CSR form, U-turns included.

    Turn t leads from road `source[t]` to road `target[t]`. The turns that leave road a are those
    from `offsets[a]` up to `offsets[a + 1]`.
    """

    offsets: Ints
    source: Ints
    target: Ints

    def leaving(self, roads: Ints) -> Ragged:
        """The turns that leave each of these roads."""
        counts = self.offsets[roads + 1] - self.offsets[roads]
        return Ragged(spans(self.offsets[roads], counts), offsets_of(counts))


class RoadClasses(NamedTuple):
    codes: Ints  #: Each road's class, as an index into `names`.
    names: list[str]


@dataclass(frozen=True, eq=False)
class Network:
    """Directed roads between junctions, each numbered from 0."""

    tail: Ints  #: The junction that each road leaves (int32).
    head: Ints  #: The junction that each road reaches (int32).
    opposite: Ints  #: The same street the other way, or −1 (int32).
    shapes: Ragged  #: Each road's vertices from tail to head: (x, y) in metres, float64.
    centre: tuple[float, float]  #: Longitude and latitude at x = y = 0; see `projection`.
    #: One row per road: `id` (the user's, as text; shared by the pieces and directions of one
    #: feature), `class` (text, "" if unknown), then the attributes that the user named.
    table: pd.DataFrame
    #: The turns that no route may take, by their numbers in `turns`, in order.
    banned_turns: Ints = field(default_factory=lambda: np.empty(0, np.int32))
    #: One row per road: `name` ("" if none) and `speed_limit_kmh` (NaN if none). Blank by default.
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        if self.labels.empty:
            blank = pd.DataFrame({"name": "", "speed_limit_kmh": np.nan}, range(self.roads))
            object.__setattr__(self, "labels", blank)

    @property
    def roads(self) -> int:
        return len(self.tail)

    @cached_property
    def junctions(self) -> int:
        return int(max(self.tail.max(), self.head.max())) + 1

    @cached_property
    def junction_xy(self) -> Floats:
        xy = np.zeros((self.junctions, 2))
        xy[self.tail], xy[self.head] = self.shapes.firsts, self.shapes.lasts
        return xy

    @cached_property
    def shapes_lonlat(self) -> Ragged:
        """`shapes` in longitude and latitude."""
        return Ragged(self.to_lonlat(self.shapes.values), self.shapes.offsets)

    def to_lonlat(self, xy: Floats) -> Floats:
        """Rows of (x, y) as longitude and latitude, rounded for output."""
        from .projection import to_degrees  # pyproj loads slowly, and training has no use for it.

        return to_degrees(self.centre, xy).round(_DEGREE_DECIMALS)

    @cached_property
    def chainage_m(self) -> Floats:
        """Distance to each vertex along all the roads laid end to end."""
        return np.cumsum(steps_m(self.shapes))

    @cached_property
    def length_m(self) -> Floats:
        along = Ragged(self.chainage_m, self.shapes.offsets)
        return along.lasts - along.firsts

    @cached_property
    def classes(self) -> RoadClasses:
        codes, names = pd.factorize(self.table["class"], sort=True)
        return RoadClasses(codes.astype(np.int32), list(names))

    @cached_property
    def leaving(self) -> Ragged:
        """The roads that leave each junction."""
        return grouped(self.tail, self.junctions)

    @cached_property
    def turns(self) -> Turns:
        onward = self.leaving.take(self.head)
        return Turns(onward.offsets, onward.owners, onward.values)

    @cached_property
    def is_banned(self) -> Bools:
        """Whether each turn is one of `banned_turns`."""
        is_banned = np.zeros(len(self.turns.target), bool)
        is_banned[self.banned_turns] = True
        return is_banned

    def with_bans(self, turns: Ints) -> "Network":
        """The same roads, with these turns banned too."""
        if not len(turns):
            return self
        network = copy(self)  # Unlike `replace`, this keeps all that is cached about the roads.
        vars(network).pop("is_banned", None)
        vars(network)["banned_turns"] = np.union1d(self.banned_turns, turns).astype(np.int32)
        return network

    @cached_property
    def turns_from(self) -> Ragged:
        """The turns that leave each road."""
        return Ragged(np.arange(len(self.turns.target), dtype=np.int32), self.turns.offsets)

    @cached_property
    def turns_into(self) -> Ragged:
        """The turns that enter each road."""
        return grouped(self.turns.target, self.roads)

    @cached_property
    def turn_angle_deg(self) -> Floats:
        """The change of heading at each turn: positive to the left, ±180 for a U-turn."""
        every = np.arange(self.roads)
        reach_m = np.minimum(self.length_m, _HEADING_REACH_M)
        start = self.point_at(every, reach_m) - self.shapes.firsts
        end = self.shapes.lasts - self.point_at(every, self.length_m - reach_m)
        before = np.arctan2(end[:, 1], end[:, 0])[self.turns.source]
        after = np.arctan2(start[:, 1], start[:, 0])[self.turns.target]
        return (np.degrees(after - before) + 180) % 360 - 180

    @cached_property
    def turn_kind(self) -> Ints:
        """Each turn's index in `TURN_KINDS`."""
        sharpness = np.digitize(np.abs(self.turn_angle_deg), _KIND_LIMITS_DEG)
        kind = np.where(
            (self.turn_angle_deg < 0) & (sharpness > 0), sharpness + _LEFT_TO_RIGHT, sharpness
        )
        kind[self.opposite[self.turns.source] == self.turns.target] = U_TURN
        return kind.astype(np.int32)

    @cached_property
    def _rank_at_tail(self) -> Ints:
        """Each road's index among the roads that leave its tail junction."""
        rank = np.empty(self.roads, np.int32)
        rank[self.leaving.values] = (
            np.arange(self.roads) - self.leaving.offsets[self.leaving.owners]
        )
        return rank

    def turn_between(self, road: Ints, following: Ints) -> Ints:
        """The turn from each road to the one that follows it, which must leave from its head."""
        return self.turns.offsets.astype(np.int32)[road] + self._rank_at_tail[following]

    def turns_along(self, routes: Ragged) -> Ragged:
        """The turns of each connected, non-empty route."""
        turns = self.turn_between(routes.values[:-1], routes.values[1:])
        inner = np.delete(turns, routes.offsets[1:-1] - 1)
        return Ragged(inner, routes.offsets - np.arange(routes.rows + 1))

    def length_along(self, routes: Ragged, start_m: Floats, end_m: Floats) -> Floats:
        """Each route's length, from `start_m` on its first road to `end_m` on its last."""
        unused_m = start_m + self.length_m[routes.lasts] - end_m
        return routes.sums(self.length_m[routes.values]) - unused_m

    def vertex_after(self, road: Ints, along_m: Floats) -> Ints:
        """The index of the first vertex past a distance along each road, or else of its last."""
        first, last = self.shapes.offsets[road], self.shapes.offsets[road + 1] - 1
        after = np.searchsorted(self.chainage_m, self.chainage_m[first] + along_m, "right")
        return np.clip(after, first + 1, last)

    def point_at(self, road: Ints, along_m: Floats) -> Floats:
        """The (x, y) at a distance along each road."""
        chainage, xy = self.chainage_m, self.shapes.values
        wanted = chainage[self.shapes.offsets[road]] + along_m
        after = self.vertex_after(road, along_m)
        span = np.maximum(chainage[after] - chainage[after - 1], 1e-9)
        share = np.clip((wanted - chainage[after - 1]) / span, 0, 1)[:, None]
        return xy[after - 1] + share * (xy[after] - xy[after - 1])


def steps_m(lines: Ragged) -> Floats:
    """Each vertex's distance from the one before it on its line; 0 for a line's first."""
    steps = np.hypot(*np.diff(lines.values, axis=0, prepend=0.0).T)
    steps[lines.offsets[:-1]] = 0
    return steps
