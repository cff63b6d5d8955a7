"""The fitted costs, in a planner's words."""

import numpy as np
import pandas as pd

from ...arrays import Floats, Ints
from ...roads.network import TURN_KINDS, Network
from .likelihood import Prices

_MIN_ROADS = 10  #: Driven roads of a class, or turns of a kind, that are needed to speak of it.
_NOTABLE = 0.1  #: As a logarithm of a factor on cost.


def preferences(
    network: Network, trips: Ints, prices: Prices, effects: dict[str, float], tastes: Floats
) -> list[str]:
    """Medians over the roads that training trips drove. No sentence is about a single driver."""
    classes, names = network.classes
    titles = [f"{name.replace('_', ' ')} road" if name else "road of no class" for name in names]
    if len(names) == 1:
        titles = ["road"]
    is_driven = trips > 0
    rates = pd.Series(prices.roads[-1] / network.length_m)[is_driven].groupby(classes[is_driven])
    yardstick, rate = rates.size().idxmax(), rates.median()
    unit = titles[yardstick]

    sentences = []
    is_met = is_driven[network.turns.source] & is_driven[network.turns.target]
    turns = pd.Series(prices.turns)[is_met].groupby(network.turn_kind[is_met])
    for kind, cost in turns.median()[turns.size() >= _MIN_ROADS].items():
        turn = {0: "Going straight on", 7: "A U-turn"}.get(kind, f"A {TURN_KINDS[kind]} turn")
        sentences.append(f"{turn} costs as much as {_round(cost / rate[yardstick])} m of {unit}.")
    for each, cost in (
        rate[rates.size() >= _MIN_ROADS].drop(yardstick, errors="ignore").sort_values().items()
    ):
        metres = _round(1000 * cost / rate[yardstick])
        sentences.append(f"A kilometre of {titles[each]} costs as much as {metres} m of {unit}.")
    sentences += [
        f"A road with {label}, costs {np.exp(effect):.2f} times as much."
        for label, effect in effects.items()
        if abs(effect) > _NOTABLE
    ]
    for each in np.flatnonzero(np.abs(tastes).max(0, initial=0) > _NOTABLE):
        low, high = np.exp(np.quantile(tastes[:, each], [0.1, 0.9]))
        sentences.append(
            f"Drivers differ on {titles[each]}: for four in five it costs {low:.2f} to {high:.2f}"
            " times the usual."
        )
    return sentences


def _round(metres: float) -> str:
    return f"{float(f'{metres:.2g}'):,.0f}"
