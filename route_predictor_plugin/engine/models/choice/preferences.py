"""Describes the fitted costs in sentences, for a planner."""

import numpy as np
import pandas as pd

from ...core.arrays import Floats, Ints
from ...roads.network import TURN_KINDS, Network
from .costs import LearnedCosts

_MIN_EXAMPLES = 10  #: A class of road or a kind of turn with fewer driven examples is left out.
_MIN_EFFECT = 0.1  #: Smaller effects, as logarithms of a factor on cost, are left out.
_ROAD_NOUNS = ("way", "street", "road", "link", "path", "track", "steps", "ramp")
_TURN_TITLES = {"straight on": "Going straight on", "U-turn": "A U-turn"}


def describe_preferences(
    network: Network,
    trips: Ints,
    costs: LearnedCosts,
    attribute_effects: dict[str, float],
    driver_effects: Floats,
) -> list[str]:
    """Costs are medians over the roads with training `trips`, in metres of the class that has the
    most such roads. No sentence is about a single driver."""
    classes, names = network.classes
    titles = ["road"] if len(names) == 1 else [_class_title(name) for name in names]
    is_driven = trips > 0
    by_class = pd.Series(costs.roads[-1] / network.length_m)[is_driven].groupby(classes[is_driven])
    reference, cost_per_m = by_class.size().idxmax(), by_class.median()

    def as_much_as(cost: float) -> str:
        metres = float(f"{cost / cost_per_m[reference]:.2g}")  # Two significant digits.
        return f"costs as much as {metres:,.0f} m of {titles[reference]}."

    sentences = []
    joins_driven = is_driven[network.turns.source] & is_driven[network.turns.target]
    by_kind = pd.Series(costs.turns)[joins_driven].groupby(network.turn_kind[joins_driven])
    for kind, cost in by_kind.median()[by_kind.size() >= _MIN_EXAMPLES].items():
        turn = _TURN_TITLES.get(TURN_KINDS[kind], f"A {TURN_KINDS[kind]} turn")
        sentences.append(f"{turn} {as_much_as(cost)}")
    for road_class, cost in cost_per_m[by_class.size() >= _MIN_EXAMPLES].sort_values().items():
        if road_class != reference:
            sentences.append(f"A kilometre of {titles[road_class]} {as_much_as(1000 * cost)}")
    sentences += [
        f"A road with {label}, costs {np.exp(effect):.2f} times as much."
        for label, effect in attribute_effects.items()
        if abs(effect) > _MIN_EFFECT
    ]
    if len(driver_effects):
        lows, highs = np.quantile(driver_effects, [0.1, 0.9], axis=0)
        sentences += [
            f"Drivers differ on {title}: for 80% of them it costs {np.exp(low):.2f} to"
            f" {np.exp(high):.2f} times the usual."
            for title, low, high in zip(titles, lows, highs, strict=True)
            if high - low > 2 * _MIN_EFFECT
        ]
    return sentences


def _class_title(name: str) -> str:
    """Such as "primary road" for primary, and "living street" for living_street."""
    if not name:
        return "road of no class"
    words = name.replace("_", " ")
    return words if words.lower().endswith(_ROAD_NOUNS) else f"{words} road"
