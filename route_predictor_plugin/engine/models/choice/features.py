"""What the cost of a road or a turn can depend on.

cost(turn a→b) = length(b)·exp(road terms of b + daypart terms of b) + softplus(turn terms)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.arrays import Floats, Ints
from ...core.clock import period_of_stamp
from ...roads.network import U_TURN, Network
from .typical import is_fitted, turn_groups

#: The parts of the week that have their own costs. One more row of costs serves an unknown time.
DAYPARTS = ("night", "morning peak", "daytime", "evening peak")
_NIGHT, _MORNING_PEAK, _DAYTIME, _EVENING_PEAK, _UNKNOWN_TIME = range(5)
_STREET_DECAY_M = 300.0  #: A street term falls by a factor of e over this distance.
_MIN_STREET_SHARE, _MAX_STREET_ROADS = 0.08, 12  #: It is cut off below this, or after this many.
_MAX_STREET_BEND_DEG = 60.0
_CLASS_CHANGE_DEG = 25  #: A change of class counts as this much more bend.
_MAX_LEVELS = 12  #: The most values of an attribute that are told apart.


@dataclass(frozen=True)
class Terms:
    """A group of weights, each with a ridge penalty of penalty · weight² / 2."""

    matrix: sparse.csr_array  #: The design matrix: roads, or turns, × weights.
    penalty: float | Floats  #: For all the weights, or for each.
    rate: float = 0.06  #: Adam's learning rate.
    #: Local terms hold only in this city. Validation tunes one factor on all their penalties.
    is_local: bool = False
    labels: tuple[str, ...] = ()  #: For the terms of an attribute, what each weight stands for.


def daypart(stamp: Ints) -> Ints:
    """Each departure's index in `DAYPARTS`, or one more if unknown. Weekends have no peaks."""
    working_day = np.full(24, _NIGHT)
    working_day[7:10] = _MORNING_PEAK
    working_day[10:16] = _DAYTIME
    working_day[16:20] = _EVENING_PEAK
    weekend = np.where(working_day == _NIGHT, _NIGHT, _DAYTIME)
    return np.concatenate([working_day, weekend, [_UNKNOWN_TIME]])[period_of_stamp(stamp)]


def road_terms(
    network: Network, trips: Ints, streets: sparse.csr_array, mode: str = "car"
) -> list[Terms]:
    """An intercept, then terms for class, attributes, popularity, street and the road itself."""
    # A class whose typical cost is only assumed is freer to move from it.
    class_penalties = np.array(
        [100.0 if is_fitted(mode, name) else 15.0 for name in network.classes.names]
    )
    popularity = np.log(10.0 + trips)
    popularity = (popularity - popularity.mean()) / max(popularity.std(), 1)
    return [
        Terms(_intercept(network), penalty=80.0, rate=0.03),
        Terms(_one_hot(network.classes.codes), penalty=class_penalties),
        *_attribute_terms(network),
        Terms(sparse.csr_array(popularity[:, None]), penalty=100.0, rate=0.015, is_local=True),
        Terms(streets, penalty=12.0, rate=0.02, is_local=True),
        Terms(sparse.eye_array(network.roads, format="csr"), penalty=16.0, is_local=True),
    ]


def turn_terms(network: Network) -> list[Terms]:
    """Terms for the turn's group and kind, the classes of its two roads, and the turn itself."""
    turns, (classes, names) = network.turns, network.classes
    each_turn = sparse.eye_array(len(turns.target), format="csr")
    return [
        Terms(_one_hot(turn_groups(network)), penalty=15.0),
        Terms(_one_hot(network.turn_kind), penalty=25.0),
        Terms(_one_hot(classes[turns.source] * len(names) + classes[turns.target]), penalty=10.0),
        Terms(each_turn, penalty=1.0, rate=0.15, is_local=True),
    ]


def daypart_terms(network: Network, streets: sparse.csr_array) -> list[Terms]:
    """The road terms that each daypart adds: an intercept, class and street."""
    return [
        Terms(_intercept(network), penalty=100.0, rate=0.015, is_local=True),
        Terms(_one_hot(network.classes.codes), penalty=150.0, rate=0.015, is_local=True),
        Terms(streets, penalty=50.0, rate=0.015, is_local=True),
    ]


def street_smoothing(network: Network) -> sparse.csr_array:
    """A roads × roads matrix that shares each road's weight with its neighbours on the same street.

    Two roads are on one street if each is the other's straightest continuation. The share decays
    with distance, and each row is scaled to unit length.
    """
    turns, classes = network.turns, network.classes.codes
    changes_class = classes[turns.source] != classes[turns.target]
    bend = np.abs(network.turn_angle_deg) + np.where(changes_class, _CLASS_CHANGE_DEG, 0)
    continues = (bend < _MAX_STREET_BEND_DEG) & (network.turn_kind != U_TURN)
    for road in (turns.source, turns.target):
        continues &= pd.Series(bend).groupby(road).rank(method="first").to_numpy() == 1
    source, target = turns.source[continues], turns.target[continues]
    decay = np.exp(-network.length_m[target] / _STREET_DECAY_M)
    one_road_on = sparse.csr_array((decay, (source, target)), (network.roads,) * 2)
    total = shares = sparse.eye_array(network.roads, format="csr")
    for _ in range(_MAX_STREET_ROADS):
        shares = shares @ one_road_on
        shares = shares * (shares > _MIN_STREET_SHARE)
        total = total + shares + shares.T
    return sparse.csr_array(sparse.diags_array((total * total).sum(1) ** -0.5) @ total)


def _attribute_terms(network: Network) -> Iterator[Terms]:
    """A weight for each value of each attribute; for a number with many values, each quintile."""
    for name in network.table.columns.drop(["id", "class"]):
        values = network.table[name]
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.nunique() > _MAX_LEVELS and numbers.count() > values.count() / 2:
            values = pd.qcut(numbers, 5, duplicates="drop")
        text = values.astype("string").fillna("").str.removesuffix(".0")
        common = text.value_counts().sort_index().nlargest(_MAX_LEVELS).index
        # The commonest value is the reference level and has no weight. Rare values count as it.
        reference, levels = common[0], common[1:]
        codes = levels.get_indexer(text)
        rows = np.flatnonzero(codes >= 0)
        matrix = sparse.csr_array(
            (np.ones(len(rows)), (rows, codes[rows])), (len(codes), len(levels))
        )
        labels = tuple(f"{name} {level or 'unset'}, not {reference or 'unset'}" for level in levels)
        yield Terms(matrix, penalty=15.0, labels=labels)


def _intercept(network: Network) -> sparse.csr_array:
    return sparse.csr_array(np.ones((network.roads, 1)))


def _one_hot(keys: Ints) -> sparse.csr_array:
    codes = np.unique(keys, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
