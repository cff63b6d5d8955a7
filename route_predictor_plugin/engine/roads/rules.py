"""Which roads each mode may use, and in which direction. The rules follow OpenStreetMap's tags."""

import re
from collections.abc import Callable

import numpy as np
import pandas as pd

from ..core.arrays import Array, Bools, Ints
from ..core.errors import InputError
from ..reading.table import listed

#: The tags that the rules read, beside the class and the direction.
TAGS = (
    *("junction", "layer", "bridge", "tunnel", "waterway", "railway"),
    *("access", "vehicle", "motor_vehicle", "motorcar", "bicycle", "foot"),
    *("oneway:bicycle", "cycleway"),
)
BLANKS = ("", "null", "none", "nan", "na", "n/a")  #: The ways of writing "no value".
#: Directions of travel, as bit flags: BOTH is FORWARD | BACKWARD.
FORWARD, BACKWARD, BOTH, CLOSED, UNSTATED = 1, 2, 3, 0, -1

_NO_ROADS = {
    *("proposed", "planned", "construction", "abandoned", "disused", "razed", "no", "raceway"),
    *("bus_stop", "rest_area", "services", "river", "stream", "canal", "drain", "ditch", "rail"),
    *("railway", "light_rail", "subway", "tram", "narrow_gauge", "monorail", "funicular"),
}
_FOR_WALKERS = {"footway", "steps", "pedestrian", "corridor", "platform", "elevator", "sidewalk"}
_FOR_MOTORS = {"motorway", "motorway_link", "busway", "bus_guideway"}
_BARRED = {
    "car": _FOR_WALKERS | {"path", "cycleway", "bridleway", "busway", "bus_guideway"},
    "bicycle": (_FOR_WALKERS - {"pedestrian"}) | _FOR_MOTORS | {"bridleway"},
    "foot": _FOR_MOTORS,
}
#: From the most general tag to the most specific. A later tag overrides an earlier one.
_ACCESS_TAGS = {
    "car": ("access", "vehicle", "motor_vehicle", "motorcar"),
    "bicycle": ("access", "vehicle", "bicycle"),
    "foot": ("access", "foot"),
}
_NO = ("no", "false", "f", "0", "n")
_YES = ("yes", "true", "t", "1", "y", "designated", "permissive", "destination", "dismount")
_DIRECTIONS = {
    **dict.fromkeys(("yes", "y", "true", "1", "f", "ft", "forward", "oneway"), FORWARD),
    **dict.fromkeys(("-1", "t", "tf", "reverse", "backward"), BACKWARD),
    **dict.fromkeys(("no", "n", "false", "0", "b", "both", "twoway"), BOTH),
    **dict.fromkeys(("reversible", "alternating"), BOTH),
    **dict.fromkeys(BLANKS, UNSTATED),
}
_FIRST_OF_LIST = re.compile(r"""^\[\s*['"]?([^,'"\]]*).*|;.*""")


def _by_value(column: pd.Series, convert: Callable[[str], object]) -> Array:
    """Convert each distinct value once."""
    codes, values = pd.factorize(column)
    return np.array([convert(value) for value in values])[codes]


def first_values(column: pd.Series) -> pd.Series:
    """Each cell in lower case. Of a list, such as OSMnx gives a merged way, only the first item."""
    codes, values = pd.factorize(column)
    firsts = pd.Series([_FIRST_OF_LIST.sub(r"\1", value).lower() for value in values], dtype=str)
    return firsts.take(codes).set_axis(column.index)


def is_no_road(tags: pd.DataFrame, *, is_raw_osm: bool) -> Bools:
    """Rivers, railways, fences and roads not yet built."""
    unclassed = tags["class"] == ""
    is_other = is_raw_osm | (tags["waterway"] != "") | (tags["railway"] != "")
    return (tags["class"].isin(_NO_ROADS) | (unclassed & is_other)).to_numpy()


def is_open(tags: pd.DataFrame, mode: str) -> Bools:
    """Whether this mode may use each feature, by its class and its access tags."""
    allowed = ~tags["class"].isin(_BARRED[mode]).to_numpy()
    for tag in _ACCESS_TAGS[mode]:
        # access=yes on a footway opens it to walkers, not to cars.
        if tag != "access":
            allowed = allowed | tags[tag].isin(_YES).to_numpy()
        allowed = allowed & ~tags[tag].isin(_NO).to_numpy()
    return allowed


def stated_directions(column: pd.Series, field: str) -> Ints:
    """`FORWARD`, `BACKWARD`, `BOTH`, `CLOSED` or `UNSTATED`, for each value of the field."""
    values = set(column.unique())
    meanings = dict(_DIRECTIONS)
    if values & {"ft", "tf"}:  # Esri and TomTom: N is "neither way".
        meanings["n"] = CLOSED
    if "t" in values and values <= {
        "t",
        "f",
    }:  # Booleans: as T(o) and F(rom), no street would be two-way.
        meanings |= {"t": FORWARD, "f": BOTH}
    meanings |= {f"{number}.0": meanings[number] for number in ("1", "0", "-1")}
    if unknown := sorted(values - meanings.keys()):
        raise InputError(
            f"The direction field '{field}' holds {listed([repr(each) for each in unknown], 5)};"
            " use yes, no and -1, or F, T and B, or FT and TF, or choose another field."
        )
    return _by_value(column, meanings.__getitem__)


def directions(tags: pd.DataFrame, stated: Ints, mode: str, *, unstated: int) -> Ints:
    """The directions in which this mode may travel each feature. `unstated` is the default."""
    is_one_way = tags["junction"].isin(("roundabout", "circular")) | (tags["class"] == "motorway")
    allowed = np.where(stated == UNSTATED, np.where(is_one_way, FORWARD, unstated), stated)
    if mode == "foot":
        return np.full(len(allowed), BOTH)
    if mode == "bicycle":
        own = tags["oneway:bicycle"]
        allowed[own.isin(_NO) | tags["cycleway"].str.startswith("opposite")] = BOTH
        allowed[own.isin(_YES) & (stated != BACKWARD)] = FORWARD
        allowed[own == "-1"] = BACKWARD
    return allowed


def levels(tags: pd.DataFrame) -> Ints:
    """0 on the ground, above it for bridges and below it for tunnels."""
    layer = _by_value(tags["layer"], lambda v: int(v) if re.fullmatch(r"[-+]?\d", v) else 0)
    is_bridge, is_tunnel = (
        ~tags[tag].isin((*_NO, "", "nan", "building_passage")).to_numpy()
        for tag in ("bridge", "tunnel")
    )
    return np.where(layer != 0, layer, is_bridge.astype(int) - is_tunnel)
