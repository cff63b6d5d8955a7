"""Each road's street name and speed limit."""

import re
from importlib import resources

import numpy as np
import pandas as pd

from ..core.arrays import Floats
from ..reading.times import zone_at
from . import rules
from .directed_roads import DirectedRoads
from .fields import RoadFields
from .layouts import OVERTURE

_KMH_PER_UNIT = {"km/h": 1.0, "mph": 1.609344, "knots": 1.852}
_SPEED = re.compile(r"(\d+(?:\.\d+)?)\s*(mph|knots|km/h|kmh|kph)?")
_FASTEST_KMH = 200  #: A higher number is a code, such as HERE's 998 for "no sign".
_MPH_COUNTRIES = ("US", "GB", "PR", "GU", "VI", "IM", "JE", "GG")


def speed_unit(fields: RoadFields, given: str | None, centre: tuple[float, float]) -> str:
    """The unit of speed limits that state none: that in the field's name, or else the country's.

    `given` is the setting `speed_limit`, which may add a unit, as in "LIMIT (mph)".
    """
    names = re.findall("mph|km|kph", (given or fields.speed_limit or "km").lower())
    if names:
        return "mph" if names[-1] == "mph" else "km/h"
    if fields.layout.is_from_osm or fields.layout is OVERTURE or fields.speed_limit == "maxspeed":
        return "km/h"
    zones = resources.files("tzdata").joinpath("zoneinfo/zone.tab").read_text("utf-8")
    rows = (row.split("\t") for row in zones.splitlines() if row.startswith(_MPH_COUNTRIES))
    return "mph" if zone_at(*centre) in {row[2] for row in rows} else "km/h"


def road_labels(tags: pd.DataFrame, roads: DirectedRoads, unit: str) -> pd.DataFrame:
    """`Network.labels`, given each line's tags. A limit for one direction only serves both."""
    forward, backward = (
        _kmh(tags[tag], unit)[roads.line] for tag in ("maxspeed", "maxspeed:backward")
    )
    is_backward = np.isnan(forward) | (roads.is_backward & ~np.isnan(backward))
    # GDAL reads text as 0 from an SQLite column that is declared numeric.
    names = tags["name"].mask(tags["name"].str.lower().isin([*rules.BLANKS, "0"]), "")
    limits = np.where(is_backward, backward, forward)
    return pd.DataFrame({"name": names.array.take(roads.line), "speed_limit_kmh": limits})


def _kmh(column: pd.Series, unit: str) -> Floats:
    def convert(value: str) -> float:
        speed = _SPEED.fullmatch(value)
        if speed is None:
            return np.nan
        kmh = float(speed[1]) * _KMH_PER_UNIT.get(speed[2] or unit, 1.0)
        return round(kmh, 1) if 0 < kmh <= _FASTEST_KMH else np.nan

    return rules.by_value(column, convert)
