"""Tells motorways and their slip roads from streets."""

import numpy as np

from ..core.arrays import Bools, Ints
from ..roads.classes import osm_class
from ..storage.contents import Contents

_MOTORWAY_CLASSES = ("motorway", "motorway_link", "trunk_link")
#: A one-way road whose class does not settle it is taken for a motorway from this speed up.
_MOTORWAY_KMH = 70.0
_MAY_BE_MOTORWAY = ("trunk", "")


def is_motorway(contents: Contents) -> Bools:
    """For each road, by its class or else by its speed limit or observed speed."""

    def make() -> Bools:
        network = contents.network
        names = np.array([osm_class(name) for name in network.classes.names])
        classes = names[network.classes.codes]
        observed_kmh = 3.6 * network.length_m / np.maximum(contents.observed.time_s, 1e-3)
        is_fast = (
            np.fmax(network.labels["speed_limit_kmh"].to_numpy(), observed_kmh) > _MOTORWAY_KMH
        )
        is_expressway = np.isin(classes, _MAY_BE_MOTORWAY) & (network.opposite < 0) & is_fast
        return np.isin(classes, _MOTORWAY_CLASSES) | is_expressway

    return contents.once("is motorway", make)


def motorway_km(contents: Contents, roads: Ints) -> float:
    """Of these roads. Each direction counts."""
    return float(contents.network.length_m[roads] @ is_motorway(contents)[roads]) / 1000
