"""Checks and describes a list of road numbers, such as the roads to close."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from ..core.answers import Roads
from ..core.arrays import Bools, Ints
from ..core.errors import InputError
from ..roads.drawing import road_lines
from ..roads.network import Network
from .picking import as_lines

_MOST_LISTED = 8


def road_mask(network: Network, roads: Sequence[int] | Ints) -> Bools:
    """True for each of these road numbers."""
    if not isinstance(roads, Collection) or not all(map(pd.api.types.is_integer, roads)):
        raise InputError("Roads are chosen by their numbers; give the `roads` from find_roads.")
    if any(not 0 <= road < network.roads for road in roads):
        raise InputError("A chosen road is not in this study; pick the roads again.")
    mask = np.zeros(network.roads, bool)
    mask[list(roads)] = True
    return mask


def listed_roads(network: Network, roads: Sequence[int]) -> Roads:
    chosen = road_mask(network, roads)
    numbers = np.flatnonzero(chosen)
    description = f"Picked {describe_roads(network, chosen) if chosen.any() else 'no road'}."
    return Roads(numbers.tolist(), as_lines(road_lines(network, numbers)), description, missed=[])


def describe_roads(network: Network, chosen: Bools) -> str:
    """Such as "3 street sections (2 in both directions, 1 one-way), 0.45 km, with ids a, b".
    The streets' names and speed limits follow the length, where the network has them.

    A section runs from one junction to the next, and counts once whatever its directions.
    """
    roads = np.flatnonzero(chosen)
    opposite = network.opposite[roads]
    is_one_way = opposite < 0
    is_paired = ~is_one_way & chosen[opposite]
    sections = roads[~is_paired | (roads < opposite)]
    counts = {
        "in both directions": is_paired.sum() // 2,
        "one-way": is_one_way.sum(),
        "in one direction of two": (~is_one_way & ~is_paired).sum(),
    }
    kinds = [kind for kind, count in counts.items() if count]
    if len(kinds) > 1:
        kinds = [f"{counts[kind]:,} {kind}" for kind in kinds]
    ids = network.table["id"].iloc[roads].unique().tolist()
    return (
        f"{len(sections):,} street {'section' if len(sections) == 1 else 'sections'}"
        f" ({', '.join(kinds)}), {network.length_m[sections].sum() / 1000:,.2f} km,"
        f"{_streets(network, sections)} with {short_list('id', ids)}"
    )


def road_name(network: Network, road: int) -> str:
    """Its street's name, or else such as "Road id 57", with its id in the road layer."""
    return network.labels["name"].iloc[road] or f"Road id {network.table['id'].iloc[road]}"


def _streets(network: Network, roads: Ints) -> str:
    """Such as " on High Street (30 km/h), Mill Lane,"; empty if none of the roads has a name."""
    labels = network.labels.iloc[roads]
    streets = dict.fromkeys(
        f"{name} ({limit_kmh:.0f} km/h)" if np.isfinite(limit_kmh) else name
        for name, limit_kmh in zip(labels["name"], labels["speed_limit_kmh"], strict=True)
        if name
    )
    if not streets:
        return ""
    unnamed = " and unnamed streets" if (labels["name"] == "").any() else ""
    return f" on {first_few(list(streets))}{unnamed},"


def short_list(noun: str, items: Sequence[object]) -> str:
    """Such as "id 7", or "ids 1, 2, … and 20 more"."""
    return f"{noun if len(items) == 1 else noun + 's'} {first_few(items)}"


def first_few(items: Sequence[object], most: int = _MOST_LISTED) -> str:
    text = ", ".join(map(str, items[:most]))
    if len(items) > most:
        text += f" and {len(items) - most:,} more"
    return text
