"""Checks, at fitting, that the sum over all routes will be finite for every query.

With M = e^(−cost) for each turn, the sum is I + M + M² + …, which is finite if the spectral radius
of M is below 1. Raising a cost or closing a road can only lower that radius. So it is enough to
check each daypart with every class of road at the lowest cost that any driver gives it.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from ...core.arrays import Floats
from ...roads.network import Network
from .costs import LearnedCosts

_MAX_RADIUS = 0.99  #: A margin below 1, so that iterative solves converge in few enough sweeps.
_MAX_POWER = 500


class Convergent(NamedTuple):
    costs: LearnedCosts
    driver_effects: Floats
    notes: list[str]  #: What had to change. Empty if nothing did.


def make_convergent(network: Network, costs: LearnedCosts, driver_effects: Floats) -> Convergent:
    """Raise all costs until an average driver's sums converge; then shrink the driver effects
    until every driver's do."""
    notes = []
    factor = convergent_factor(network, costs)
    if factor > 1:
        costs = costs.scaled(factor)
        notes.append(
            f"All costs were raised by {factor - 1:.0%}: as fitted, circling a loop was so cheap"
            " that routes had no probabilities. Trips now spread over fewer routes."
        )
    lowest = driver_effects.min(axis=0, initial=0)[network.classes.codes]
    share = 1.0
    while not converges(network, LearnedCosts(costs.roads * np.exp(share * lowest), costs.turns)):
        share *= 0.9
    if share < 1:
        notes.append(
            f"The differences between drivers were reduced by {1 - share:.0%}: as fitted, circling"
            " a loop could be so cheap for a driver that routes had no probabilities."
        )
    return Convergent(costs, share * driver_effects, notes)


def convergent_factor(
    network: Network, costs: LearnedCosts, max_radius: float = _MAX_RADIUS
) -> float:
    """The least factor on all costs, from 1 upwards in steps of 5%, with which they converge."""
    factor = 1.0
    while not converges(network, costs.scaled(factor), max_radius):
        factor *= 1.05
    return factor


def converges(network: Network, costs: LearnedCosts, max_radius: float = _MAX_RADIUS) -> bool:
    """Whether the spectral radius of M is provably below `max_radius` in every daypart."""
    by_daypart = np.atleast_2d(costs.combined(network))
    return all(_has_small_radius(network, row, max_radius) for row in by_daypart)


def _has_small_radius(network: Network, turn_costs: Floats, max_radius: float) -> bool:
    """For any power k, radius^k is at most the largest row sum of M^k.

    This needs no factorisation, so it covers the whole of a network that was trained in tiles.
    """
    turns = network.turns
    entries = np.exp(-turn_costs.astype(float)) / max_radius
    matrix = sparse.csr_array((entries, turns.target, turns.offsets), (network.roads,) * 2)
    row_sums = np.ones(network.roads)
    for _ in range(_MAX_POWER):
        row_sums = matrix @ row_sums
        if row_sums.max() < 1:
            return True
    return False
