"""The fitted costs, in a planner's words."""

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...roads.network import TURN_KINDS, Network
from .prices import Prices

_MIN_ROADS = 10  #: Driven roads of a class, or turns of a kind, that are needed to speak of it.
_NOUNS = ("way", "street", "road", "link", "path", "track", "steps", "ramp")
_NOTABLE = 0.1  #: As a logarithm of a factor on cost.


def preferences(
    network: Network, trips: Ints, prices: Prices, effects: dict[str, float], tastes: Floats
) -> list[str]:
    """Medians over the roads that training trips drove. No sentence is about a single driver."""
    classes, names = network.classes
    titles = [_title(name.replace("_", " ")) for name in names]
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
    if len(tastes):
        sentences += [
            f"Drivers differ on {title}: for four in five it costs {np.exp(low):.2f} to"
            f" {np.exp(high):.2f} times the usual."
            for title, low, high in zip(titles, *np.quantile(tastes, [0.1, 0.9], 0), strict=True)
            if high - low > 2 * _NOTABLE
        ]
    return sentences


def _title(name: str) -> str:
    if not name:
        return "road of no class"
    return name if name.lower().endswith(_NOUNS) else f"{name} road"


def _round(metres: float) -> str:
    return f"{float(f'{metres:.2g}'):,.0f}"
