"""Route choice's costs on a network that a scenario has changed."""

from typing import NamedTuple

import numpy as np

from ...core.arrays import Bools, Floats, Ints, Ragged, grouped, offsets_of
from ...roads.extension import Extension
from ...roads.network import TURN_KINDS, U_TURN, Network
from ...routes.observed import Observed
from .convergence import converges
from .costs import LearnedCosts
from .similar_trips import TrainingTrips
from .typical import TURN_GROUPS, turn_groups

_PRIOR_TRIPS = 0.01  #: Every turn weighs as this many more trips in a mean.
#: The power of time in a road's cost is fitted on the roads with this many trips, if there are so
#: many of those roads. Otherwise it is the typical one, as fitted in Porto and San Francisco.
_MIN_TRIPS, _MIN_ROADS, _TYPICAL_TIME_POWER = 10, 50, 0.75
_TIME_POWER_LIMITS = (0.3, 1.0)
#: The factor on the costs of a new road and its turns. The roads that lead to a new road were
#: learned without its traffic, and cost too much; with a factor of 1, streets that were put back
#: as new roads got three quarters of their trips. It was chosen on validation trips, and on other
#: streets than those that `benchmarks/new_roads.py` reports.
NEW_ROAD_FACTOR = 0.7
_PENALTY_STEP, _MAX_PENALTY = 0.25, 8.0


class ConvergentCosts(NamedTuple):
    costs: LearnedCosts
    penalty: float  #: What was added to the cost of entering each road that got cheaper.


def extended_costs(
    extension: Extension, costs: LearnedCosts, road_trips: Ints, turn_trips: Floats
) -> LearnedCosts:
    """A new road's cost follows from the mean of its class, and a new turn's from the mean of its
    kind, both weighted by the training trips. A cut changes the cost of no route."""
    network, is_new = extension.network, extension.street_road < 0
    roads = np.array([extension.amounts(row, road_trips) for row in costs.roads], np.float32)
    old_kinds, new_kinds = _turn_kinds(extension.study), _turn_kinds(network)
    kinds, weight = len(TURN_GROUPS) * len(TURN_KINDS), turn_trips + _PRIOR_TRIPS
    # A kind that the study lacks gets the mean of all turns.
    overall = np.average(costs.turns, weights=weight)
    total = np.bincount(old_kinds, weight * costs.turns, kinds) + _PRIOR_TRIPS**2 * overall
    means = total / (np.bincount(old_kinds, weight, kinds) + _PRIOR_TRIPS**2)

    turns = np.where(extension.study_turn >= 0, costs.turns[extension.study_turn], means[new_kinds])
    turns[extension.is_within_road & (network.turn_kind != U_TURN)] = 0.0
    turns[is_new[network.turns.source] | is_new[network.turns.target]] *= NEW_ROAD_FACTOR
    roads[:, is_new] *= NEW_ROAD_FACTOR
    return LearnedCosts(roads, turns.astype(costs.turns.dtype))


def extended_trips(extension: Extension, trips: TrainingTrips) -> TrainingTrips:
    """The training trips, with all the pieces of each road that is cut."""
    pieces = extension.later_pieces
    if not len(pieces):
        return trips
    by_road = grouped(extension.study_road[pieces], extension.study.roads)
    at = np.flatnonzero((by_road.lengths > 0)[trips.trip_roads])
    following = by_road.take(trips.trip_roads[at])
    roads = np.insert(trips.trip_roads, (at + 1)[following.owners], pieces[following.values])
    inserted_before = offsets_of(following.lengths)[np.searchsorted(at, trips.trip_offsets)]
    return TrainingTrips(trips.trip_ends, roads, trips.trip_offsets + inserted_before)


def count_turns(network: Network, trips: TrainingTrips) -> Floats:
    """The training trips that take each turn."""
    routes = Ragged(trips.trip_roads, trips.trip_offsets)
    taken = network.turns_along(routes).values if routes.rows else np.empty(0, int)
    return np.bincount(taken, minlength=len(network.turns.target)).astype(float)


def time_power(
    network: Network, observed: Observed, costs: LearnedCosts, turn_trips: Floats
) -> float:
    """The p in cost ∝ time^p: the slope of log cost per metre on log time per metre, by least
    squares over the roads, weighted by the distance driven on them.

    A road's time includes the wait at its end, so its cost here includes its mean turn off it.
    """
    roads = np.flatnonzero(observed.trips >= _MIN_TRIPS)
    if not observed.has_speeds or len(roads) < _MIN_ROADS:
        return _TYPICAL_TIME_POWER
    source, weight = network.turns.source, turn_trips + _PRIOR_TRIPS
    turning = np.bincount(source, weight * costs.turns, network.roads)
    turning /= np.maximum(np.bincount(source, weight, network.roads), _PRIOR_TRIPS)
    road_costs, length_m = costs.roads[-1] + turning, network.length_m[roads]
    logs = np.log(np.array([observed.time_s[roads], road_costs[roads]]) / length_m)
    (variance, covariance), _ = np.cov(logs, aweights=observed.trips[roads] * length_m)
    if variance < 1e-6:
        return _TYPICAL_TIME_POWER
    return float(np.clip(covariance / variance, *_TIME_POWER_LIMITS))


def convergent_costs(
    network: Network, costs: LearnedCosts, driver_effects: Floats, is_cheaper: Bools
) -> ConvergentCosts:
    """Charge for entering the roads that are added or cheaper, as little as lets the sum over all
    routes converge for every daypart and driver. Nearly always that is nothing."""
    if not is_cheaper.any():
        return ConvergentCosts(costs, 0.0)
    lowest = costs.roads * np.exp(driver_effects.min(axis=0, initial=0))[network.classes.codes]
    for penalty in np.arange(0, _MAX_PENALTY, _PENALTY_STEP).tolist():
        turns = costs.turns + np.float32(penalty) * is_cheaper[network.turns.target]
        permitted = np.where(network.is_banned, np.inf, turns)
        # One check of the cheapest daypart of each road nearly always settles all the dayparts.
        if any(
            converges(network, LearnedCosts(roads, permitted))
            for roads in (lowest.min(axis=0), lowest)
        ):
            return ConvergentCosts(costs._replace(turns=turns), penalty)
    return ConvergentCosts(costs, 0.0)  # The fault is not in these roads.


def _turn_kinds(network: Network) -> Ints:
    """A code for each turn's group and kind together."""
    return turn_groups(network) * len(TURN_KINDS) + network.turn_kind
