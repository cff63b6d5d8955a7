"""The costs that route choice starts from, before it has seen a local trip."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from ...roads.classes import osm_class
from ...roads.network import Network
from .costs import LearnedCosts


class TypicalCosts(NamedTuple):
    per_km: Mapping[str, float]  #: By OpenStreetMap class; "" is any other.
    turns: tuple[float, ...]  #: For each of `TURN_KINDS`.

    def on(self, network: Network) -> LearnedCosts:
        codes, names = network.classes
        per_km = np.array([self.per_km.get(osm_class(name), self.per_km[""]) for name in names])
        roads = per_km[codes] * network.length_m / 1000
        return LearnedCosts(roads, np.array(self.turns)[network.turn_kind])


_MOTOR = TypicalCosts(
    {"": 9.0, "motorway": 4.0, "trunk": 6.0, "primary": 6.5, "secondary": 7.0, "tertiary": 8.0}
    | {"residential": 10.0, "living_street": 14.0, "service": 14.0},
    (0.3, 1.0, 1.5, 2.5, 1.0, 1.5, 2.5, 5.0),
)


def typical_costs(mode: str) -> TypicalCosts:
    return _MOTOR
