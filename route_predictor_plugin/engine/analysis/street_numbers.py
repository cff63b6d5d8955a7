"""Groups roads into streets, so that a list has each street once."""

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from ..core.arrays import Ints
from ..roads.network import Network

_MAX_BEND_DEG = 40.0  #: Roads with no name are one street if they meet more gently than this.


def street_numbers(network: Network, other: Ints, roads: Ints) -> Ints:
    """A number for each of these roads, shared by those of one street.

    Roads with a name are one street if it is the same. Roads with none are one street if they have
    the same class, and continue one another or are the two sides of one section.
    `other` has the other side of each of the network's roads, or −1.
    """
    name_code, names = pd.factorize(network.labels["name"].iloc[roads])
    has_name = (names != "")[name_code]
    is_unnamed = np.zeros(network.roads, bool)
    is_unnamed[roads[~has_name]] = True

    is_gentle = np.abs(network.turn_angle_deg) < _MAX_BEND_DEG
    paired = roads[other[roads] >= 0]
    one = np.append(network.turns.source[is_gentle], paired)
    two = np.append(network.turns.target[is_gentle], other[paired])
    classes = network.classes.codes
    joins = is_unnamed[one] & is_unnamed[two] & (classes[one] == classes[two])
    graph = sparse.csr_array((np.ones(joins.sum()), (one[joins], two[joins])), (network.roads,) * 2)
    components, component = connected_components(graph, directed=False)
    return np.where(has_name, components + name_code, component[roads])
