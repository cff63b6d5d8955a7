"""The fitted costs as a table for a planner, beside the typical costs."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Floats, Ints
from ...roads.network import TURN_KINDS, Network
from .costs import LearnedCosts

_MIN_EXAMPLES = 10  #: A class of road or a kind of turn with fewer examples is left out.
_MIN_EFFECT = 0.1  #: Smaller effects, as logarithms of a factor on cost, are left out.
_ROAD_NOUNS = ("way", "street", "road", "link", "path", "track", "steps", "ramp")


class LearnedCost(NamedTuple):
    group: str  #: The rows of one group share a unit.
    label: str
    value: float
    unit: str
    typical: float | None  #: The value before any local trip, if there is one.


def road_and_turn_rows(
    network: Network, trips: Ints, costs: LearnedCosts, typical: LearnedCosts
) -> list[LearnedCost]:
    """Costs are medians over the roads with training `trips`, or over all roads if none has any.
    They are given in terms of the class that has the most such roads."""
    classes, titles = network.classes.codes, _class_titles(network)
    is_counted = trips > 0 if trips.any() else np.ones(network.roads, bool)
    joins_counted = is_counted[network.turns.source] & is_counted[network.turns.target]
    per_m = np.column_stack([costs.roads, typical.roads]) / network.length_m[:, None]
    reference = int(np.bincount(classes[is_counted]).argmax())
    reference_per_m = np.median(per_m[is_counted & (classes == reference)], axis=0)
    turns_m = np.column_stack([costs.turns, typical.turns]) / reference_per_m

    rows, unit = [], f"m of {titles[reference]}"
    for kind, value, usual in _medians(turns_m, network.turn_kind, joins_counted).itertuples():
        rows.append(LearnedCost("Turns", _capitalised(TURN_KINDS[kind]), value, unit, usual))
    if len(titles) > 1:
        by_class = _medians(per_m / reference_per_m, classes, is_counted).sort_values("value")
        unit = f"× the cost of {titles[reference]}"
        for code, value, usual in by_class.itertuples():
            rows.append(LearnedCost("Road classes", _capitalised(titles[code]), value, unit, usual))
    return rows


def attribute_rows(effects: dict[str, float]) -> list[LearnedCost]:
    return [
        LearnedCost("Attributes", label, float(np.exp(effect)), "× the cost", None)
        for label, effect in effects.items()
        if abs(effect) > _MIN_EFFECT
    ]


def driver_rows(network: Network, driver_effects: Floats) -> list[LearnedCost]:
    """For each class on which drivers differ, the ratio of the 90th percentile of their costs to
    the 10th. No row is about a single driver."""
    if not len(driver_effects):
        return []
    lows, highs = np.quantile(driver_effects, [0.1, 0.9], axis=0)
    unit = "× the cost, from the 10th to the 90th percentile of drivers"
    return [
        LearnedCost("Drivers", _capitalised(title), float(np.exp(spread)), unit, None)
        for title, spread in zip(_class_titles(network), highs - lows, strict=True)
        if spread > 2 * _MIN_EFFECT
    ]


def _medians(values: Floats, keys: Ints, is_counted: Bools) -> pd.DataFrame:
    table = pd.DataFrame(values[is_counted], columns=["value", "typical"])
    groups = table.groupby(keys[is_counted])
    return groups.median()[groups.size() >= _MIN_EXAMPLES]


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _class_titles(network: Network) -> list[str]:
    names = network.classes.names
    return ["road"] if len(names) == 1 else [_class_title(name) for name in names]


def _class_title(name: str) -> str:
    """Such as "primary road" for primary, and "living street" for living_street."""
    if not name:
        return "road of no class"
    words = name.replace("_", " ")
    return words if words.lower().endswith(_ROAD_NOUNS) else f"{words} road"
