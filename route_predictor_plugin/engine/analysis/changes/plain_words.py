"""Names roads for a reader who has no GIS: by length, name, class and direction, not by id."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ...core.arrays import Bools, Ints
from ...roads.network import Network
from ...storage.contents import Contents
from ..selection import other_carriageway
from ..traffic.compass import bearing_deg, compass_point

_MOST_NAMED = 3
_STRAIGHT_SHARE = 0.5  #: Roads have a direction if they gain this share of their length in it.


def road_kind(road_class: str) -> str:
    """Such as "primary road", "motorway" or "motorway slip road"."""
    kind = road_class.replace("_link", " slip").replace("_", " ")
    return kind if kind.endswith(("motorway", "street", "road")) else f"{kind} road".strip()


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def street_name(network: Network, road: int) -> str:
    """Such as "High Street", or else "a primary road"."""
    kind = road_kind(network.table["class"].iloc[road])
    return network.labels["name"].iloc[road] or f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"


def distance_text(metres: float) -> str:
    """Such as "160 m" or "1.4 km"."""
    rounded = round(metres, -1)
    return f"{rounded:.0f} m" if rounded < 1000 else f"{metres / 1000:,.1f} km"


def streets_text(contents: Contents, roads: Ints) -> str:
    """Such as "1.4 km of High Street and residential road". A street's two sides count once."""
    network, roads = contents.network, np.unique(roads)
    length_m = network.length_m[roads] * np.where(_has_both_sides(contents, roads), 0.5, 1)
    names = network.labels["name"].iloc[roads].to_numpy()
    kinds = [road_kind(each) for each in network.table["class"].iloc[roads]]
    by_street = pd.Series(length_m).groupby(np.where(names != "", names, kinds)).sum()
    longest_first = by_street.sort_values(ascending=False, kind="stable").index.tolist()
    return f"{distance_text(float(length_m.sum()))} of {_joined(longest_first)}"


def closure_text(contents: Contents, roads: Ints) -> str:
    """`streets_text`, and the direction if only one closes, or else any second carriageway."""
    network, roads = contents.network, np.unique(roads)
    text, has_both = streets_text(contents, roads), _has_both_sides(contents, roads)
    if not has_both.any():
        return f"{text} {bound(network, roads)}".strip()
    is_two_way = network.opposite[roads] >= 0
    if (has_both == is_two_way).all():
        return text
    carriageway_m = float(network.length_m[roads] @ np.where(is_two_way, 0.5, 1))
    return f"{text} ({distance_text(carriageway_m)}, if each carriageway counts)"


def bound(network: Network, roads: Ints) -> str:
    """Such as "westbound"; empty if the roads keep to no one direction."""
    shapes = network.shapes.take(roads)
    course = (shapes.lasts - shapes.firsts).sum(axis=0)
    if np.hypot(*course) < _STRAIGHT_SHARE * network.length_m[roads].sum():
        return ""
    return f"{compass_point(float(bearing_deg(course)))}bound"


def _has_both_sides(contents: Contents, roads: Ints) -> Bools:
    """Whether each road's opposite direction, or its other carriageway, is among them."""
    other = contents.network.opposite[roads]
    one_way = roads[other < 0]
    if len(one_way):
        middle_m = contents.network.length_m[one_way] / 2
        other[other < 0] = other_carriageway(contents, one_way, middle_m)
    return np.isin(other, roads)


def _joined(names: Sequence[str]) -> str:
    *first, last = names if len(names) <= _MOST_NAMED else [*names[:_MOST_NAMED], "other streets"]
    return f"{', '.join(first)} and {last}" if first else last
