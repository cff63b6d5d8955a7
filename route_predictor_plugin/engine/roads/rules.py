"""Which roads each mode may use, and in which direction. The rules follow OpenStreetMap's tags."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from ..core.arrays import Array, Bools, Ints

BLANKS = ("", "null", "none", "nan", "na", "n/a")  #: The ways of writing "no value".
#: Directions of travel, as bit flags: BOTH is FORWARD | BACKWARD.
FORWARD, BACKWARD, BOTH, CLOSED, UNSTATED = 1, 2, 3, 0, -1
TRAVELLERS = {
    "car": "cars",
    "taxi": "taxis",
    "bus": "buses",
    "bicycle": "bicycles",
    "foot": "walkers",
}
#: From the most general tag to the mode's own. A later tag overrides an earlier one.
ACCESS_TAGS = {
    "car": ("access", "vehicle", "motor_vehicle", "motorcar"),
    "taxi": ("access", "vehicle", "motor_vehicle", "motorcar", "psv", "taxi"),
    "bus": ("access", "vehicle", "motor_vehicle", "psv", "bus"),
    "bicycle": ("access", "vehicle", "bicycle"),
    "foot": ("access", "foot"),
}
ALL_ACCESS_TAGS = tuple(dict.fromkeys(tag for tags in ACCESS_TAGS.values() for tag in tags))
#: The tags that give a mode a one-way rule of its own. A later tag overrides an earlier one.
_ONE_WAY_TAGS = {
    "taxi": ("oneway:psv", "oneway:taxi"),
    "bus": ("oneway:psv", "oneway:bus"),
    "bicycle": ("oneway:bicycle",),
}
#: The tags that mark a lane against a one-way street: by `opposite…`, or else by `-1` or `no`.
_CONTRAFLOW_TAGS = {
    "bus": ("busway", "busway:left", "busway:right"),
    "bicycle": (
        *("cycleway", "cycleway:left", "cycleway:right", "cycleway:both"),
        *("cycleway:left:oneway", "cycleway:right:oneway"),
    ),
}
_KIND_TAGS = ("junction", "layer", "bridge", "tunnel", "waterway", "railway", "route")

_NO_ROADS = {
    *("proposed", "planned", "construction", "abandoned", "disused", "razed", "no", "raceway"),
    *("bus_stop", "rest_area", "services", "river", "stream", "canal", "drain", "ditch", "rail"),
    *("railway", "light_rail", "subway", "tram", "narrow_gauge", "monorail", "funicular"),
    *("standard_gauge", "broad_gauge", "centroid_connector"),
}
_FOR_WALKERS = {"footway", "steps", "pedestrian", "corridor", "platform", "elevator"}
_FOR_BUSES = {"busway", "bus_guideway"}
_FOR_MOTORS = _FOR_BUSES | {"motorway", "motorway_link"}
_NOT_FOR_MOTORS = _FOR_WALKERS | {"path", "cycleway", "bridleway"}
_BARRED = {
    "car": _NOT_FOR_MOTORS | _FOR_BUSES,
    "taxi": _NOT_FOR_MOTORS | _FOR_BUSES,
    "bus": _NOT_FOR_MOTORS,
    "bicycle": (_FOR_WALKERS - {"pedestrian"}) | _FOR_MOTORS | {"bridleway"},
    "foot": _FOR_MOTORS,
}
NO = ("no", "false", "f", "0", "n")
YES = ("yes", "true", "t", "1", "y", "designated", "permissive", "destination", "dismount")


def tags_for(mode: str) -> tuple[str, ...]:
    """The tags that the rules read, beside the class and the direction."""
    own = (*_ONE_WAY_TAGS.get(mode, ()), *_CONTRAFLOW_TAGS.get(mode, ()))
    return (*_KIND_TAGS, *ALL_ACCESS_TAGS, *own)


def by_value(column: pd.Series, convert: Callable[[str], object]) -> Array:
    """Convert each distinct value once."""
    codes, values = pd.factorize(column)
    return np.array([convert(value) for value in values])[codes]


def is_no_road(tags: pd.DataFrame, *, is_raw_osm: bool) -> Bools:
    """Rivers, railways, fences and roads not yet built."""
    unclassed = tags["highway"] == ""
    is_other = is_raw_osm | (tags["waterway"] != "") | (tags["railway"] != "")
    is_railway = tags["route"] == "railway"
    return (tags["highway"].isin(_NO_ROADS) | is_railway | (unclassed & is_other)).to_numpy()


def is_open(tags: pd.DataFrame, mode: str) -> Bools:
    """Whether this mode may use each feature, by its class and its access tags."""
    allowed = ~tags["highway"].isin(_BARRED[mode]).to_numpy()
    is_ferry = tags["highway"] == "ferry"
    if is_ferry.any() and "motor_vehicle" in ACCESS_TAGS[mode]:
        # A ferry whose tags speak only of walkers or bicycles takes no cars.
        is_tagged = (tags["foot"] != "") | (tags["bicycle"] != "")
        allowed = allowed & ~(is_ferry & is_tagged).to_numpy()
    for tag in ACCESS_TAGS[mode]:
        if (tags[tag] == "").all():  # Most layers have few tags, and this is quick.
            continue
        # access=yes on a footway opens it to walkers, not to cars.
        if tag != "access":
            allowed = allowed | tags[tag].isin(YES).to_numpy()
        allowed = allowed & ~tags[tag].isin(NO).to_numpy()
    return allowed


def is_implied_one_way(tags: pd.DataFrame, *, has_osm_classes: bool) -> Bools:
    """Roundabouts, and motorways where `highway` is OpenStreetMap's own tag."""
    is_motorway = has_osm_classes & (tags["class"] == "motorway")
    return (tags["junction"].isin(("roundabout", "circular")) | is_motorway).to_numpy()


def directions_for(mode: str, tags: pd.DataFrame, general: Ints) -> Ints:
    """The directions in which this mode may travel each line, given those of traffic in general."""
    if mode == "foot":
        return np.where((general == CLOSED) & tags["foot"].isin(NO), CLOSED, BOTH)
    allowed = general.copy()
    for tag in _CONTRAFLOW_TAGS.get(mode, ()):
        if tag.endswith(":oneway"):
            allowed[tags[tag].isin(("-1", "no"))] = BOTH
        else:
            allowed[tags[tag].str.startswith("opposite")] = BOTH
    for tag in _ONE_WAY_TAGS.get(mode, ()):
        allowed[tags[tag].isin(NO)] = BOTH
        allowed[tags[tag].isin(YES) & (general != BACKWARD)] = FORWARD
        allowed[tags[tag] == "-1"] = BACKWARD
    return allowed


def levels(tags: pd.DataFrame) -> Ints:
    """0 on the ground, above it for bridges and below it for tunnels."""
    layer = by_value(tags["layer"], lambda v: int(v) if re.fullmatch(r"[-+]?\d", v) else 0)
    is_bridge, is_tunnel = (
        ~tags[tag].isin((*NO, *BLANKS, "building_passage")).to_numpy()
        for tag in ("bridge", "tunnel")
    )
    return np.where(layer != 0, layer, is_bridge.astype(int) - is_tunnel)
