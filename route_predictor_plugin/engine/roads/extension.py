"""A study's network with roads added to it, and how the roads of the two correspond."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..core.arrays import Bools, Floats, Ints
from .network import Network

#: Every road weighs as this many more trips in a mean, so a class that nobody drove has one too.
_PRIOR_TRIPS = 0.01


@dataclass(frozen=True, eq=False)
class Extension:
    """The study's roads keep their numbers, and the others follow.

    A road that another joins between its junctions is cut into pieces there. The first piece keeps
    the road's number. An added road is either new, or the reverse of one of the study's.
    """

    study: Network
    network: Network
    study_road: Ints  #: The study's road that each road is, or is a piece of; −1 if it is added.
    start_m: Floats  #: Where each road starts on the study's road.

    @classmethod
    def of(cls, network: Network) -> "Extension":
        """With nothing added."""
        return cls(network, network, np.arange(network.roads), np.zeros(network.roads))

    @property
    def is_empty(self) -> bool:
        return self.network is self.study

    @cached_property
    def is_added(self) -> Bools:
        return self.study_road < 0

    @cached_property
    def street_road(self) -> Ints:
        """`study_road`, but a reversed road has the road that it reverses. Only a new one is −1."""
        opposite = self.network.opposite
        is_paired = self.is_added & (opposite >= 0)
        return np.where(is_paired, self.study_road[opposite], self.study_road)

    @cached_property
    def share(self) -> Floats:
        """Each road's length, as a share of its `street_road`'s; 0 for a new road."""
        share = self.network.length_m / self.study.length_m[self.street_road]
        return np.where(self.street_road >= 0, share, 0.0)

    @cached_property
    def is_within_road(self) -> Bools:
        """Whether each turn is between two pieces of one street, at the place of a cut."""
        _, source, target = self.network.turns
        is_at_cut = self.network.head[source] >= self.study.junctions
        return is_at_cut & ~self.is_added[source] & ~self.is_added[target]

    @cached_property
    def study_turn(self) -> Ints:
        """Each turn's number in the study; −1 if it is at a cut, or has an added road."""
        _, source, target = self.network.turns
        is_old = ~self.is_added[source] & ~self.is_added[target] & ~self.is_within_road
        turn = np.full(len(source), -1)
        turn[is_old] = self.study.turn_between(
            self.study_road[source[is_old]], self.study_road[target[is_old]]
        )
        return turn

    def amounts(self, by_study_road: Floats, trips: Ints) -> Floats:
        """Each road's amount of something that adds up along a route, such as time or cost.

        A piece or a reversed road has its street's amount per metre. A new road has the mean of its
        class, weighted by the `trips` on the study's roads.
        """
        classes, weight = self.study.classes.codes, trips + _PRIOR_TRIPS
        per_m = np.bincount(classes, weight * by_study_road) / np.bincount(
            classes, weight * self.study.length_m
        )
        of_new = per_m[self.network.classes.codes] * self.network.length_m
        return np.where(self.street_road < 0, of_new, by_study_road[self.street_road] * self.share)

    def locate(self, study_road: Ints, along_m: Floats) -> tuple[Ints, Floats]:
        """Places on the study's roads, as places on the network's. A road of −1 stays −1."""
        road, start_m = study_road.copy(), np.zeros(along_m.shape)
        for piece in self.later_pieces:
            is_on = (study_road == self.study_road[piece]) & (along_m >= self.start_m[piece])
            road[is_on], start_m[is_on] = piece, self.start_m[piece]
        return road, np.minimum(along_m - start_m, self.network.length_m[road])

    @cached_property
    def later_pieces(self) -> Ints:
        """The pieces after the first of each road that is cut, in the order of driving."""
        pieces = np.flatnonzero(~self.is_added & (self.start_m > 0))
        return pieces[np.argsort(self.start_m[pieces], kind="stable")]
