"""What the cost of a road or a turn can depend on.

cost(turn a→b) = length(b)·exp(road terms of b + terms of b in this period) + softplus(turn terms)
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ...core.arrays import Floats, Ints
from ...core.clock import period_of_stamp
from ...roads.network import U_TURN, Network

#: The parts of the week that have their own costs. One more row of costs serves an unknown time.
DAYPARTS = ("night", "morning peak", "daytime", "evening peak")
_STREET_REACH_M = 300.0
_STREET_BEND_DEG = 60.0
_MOST_LEVELS = 12


@dataclass(frozen=True)
class Terms:
    """A group of weights. Each is shrunk by penalty·weight²/2 against the log-likelihood."""

    name: str
    matrix: sparse.csr_array
    penalty: float
    rate: float = 0.06  #: Adam's step.
    is_local: bool = False  #: Local terms belong to one place, and share one tuned shrinkage.
    labels: tuple[str, ...] = ()


def daypart(stamp: Ints) -> Ints:
    """Each departure's place in `DAYPARTS`. Weekends have no peaks."""
    weekday = np.digitize(np.arange(24), [7, 10, 16, 20]) % 4
    by_period = np.concatenate([weekday, np.where(weekday > 0, 2, 0), [len(DAYPARTS)]])
    return by_period[period_of_stamp(stamp)]


def road_terms(network: Network, trips: Ints, streets: sparse.csr_array) -> list[Terms]:
    popularity = np.log(10.0 + trips)
    popularity = (popularity - popularity.mean()) / (popularity.std() + 1e-9)
    return [
        Terms("all", _one_hot(np.zeros(network.roads)), 0.01, 0.03),
        Terms("class", _one_hot(network.classes.codes), 1.0),
        *_attribute_terms(network),
        Terms("popularity", sparse.csr_array(popularity[:, None]), 1.0, 0.015, True),
        Terms("street", streets, 16.0, 0.02, True),
        Terms("road", sparse.eye_array(network.roads, format="csr"), 8.0, 0.06, True),
    ]


def turn_terms(network: Network) -> list[Terms]:
    turns, (classes, names) = network.turns, network.classes
    return [
        Terms("kind", _one_hot(network.turn_kind), 0.01),
        Terms("classes", _one_hot(classes[turns.source] * len(names) + classes[turns.target]), 0.1),
        Terms("turn", sparse.eye_array(len(turns.target), format="csr"), 0.5, 0.15, True),
    ]


def daypart_terms(network: Network, streets: sparse.csr_array) -> list[Terms]:
    return [
        Terms("all", _one_hot(np.zeros(network.roads)), 1.0, 0.015, True),
        Terms("class", _one_hot(network.classes.codes), 20.0, 0.015, True),
        Terms("street", streets, 30.0, 0.015, True),
    ]


def along_streets(network: Network) -> sparse.csr_array:
    """Spreads each road's weight along its street: the roads that are each other's straightest."""
    turns, classes = network.turns, network.classes.codes
    bend = np.abs(network.turn_angle_deg) + 25 * (classes[turns.source] != classes[turns.target])
    goes_on = (bend < _STREET_BEND_DEG) & (network.turn_kind != U_TURN)
    for road in (turns.source, turns.target):
        goes_on &= pd.Series(bend).groupby(road).rank(method="first").to_numpy() == 1
    source, target = turns.source[goes_on], turns.target[goes_on]
    fade = np.exp(-network.length_m[target] / _STREET_REACH_M)
    step = sparse.csr_array((fade, (source, target)), (network.roads,) * 2)
    total = reach = sparse.eye_array(network.roads, format="csr")
    for _ in range(12):
        reach = reach @ step
        reach = reach * (reach > 0.08)
        total = total + reach + reach.T
    return sparse.csr_array(sparse.diags_array((total * total).sum(1) ** -0.5) @ total)


def _attribute_terms(network: Network) -> Iterator[Terms]:
    """A weight for each value of each attribute, or for each fifth of a number with many values."""
    for name in network.table.columns.drop(["id", "class"]):
        values = network.table[name]
        numbers = pd.to_numeric(values, errors="coerce")
        if numbers.nunique() > _MOST_LEVELS and numbers.count() > values.count() / 2:
            values = pd.qcut(numbers, 5, duplicates="drop")
        text = values.astype("string").fillna("").str.removesuffix(".0")
        common = text.value_counts().sort_index().nlargest(_MOST_LEVELS).index
        # The commonest value is the yardstick, and so are the rare ones.
        levels = common[1:]
        codes = levels.get_indexer(text)
        rows = np.flatnonzero(codes >= 0)
        matrix = sparse.csr_array(
            (np.ones(len(rows)), (rows, codes[rows])), (len(codes), len(levels))
        )
        labels = tuple(f"{name} {level or 'unset'}, not {common[0] or 'unset'}" for level in levels)
        yield Terms(f"attribute {name}", matrix, 2.0, labels=labels)


def _one_hot(keys: Ints | Floats) -> sparse.csr_array:
    codes = np.unique(keys, return_inverse=True)[1]
    return sparse.csr_array((np.ones(len(codes)), (np.arange(len(codes)), codes)))
