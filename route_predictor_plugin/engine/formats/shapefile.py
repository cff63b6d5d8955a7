"""Fits a table to what a shapefile can hold."""

import re
from collections.abc import Sequence
from itertools import count

import pandas as pd

from ..errors import InputError

#: The files that may stand beside a .shp.
PARTS = (".dbf", ".shx", ".prj", ".cpg", ".qix", ".sbn", ".sbx", ".qpj")
_NAME_BYTES = 10
_SHORT_WORDS = {
    "probability": "prob",
    "precision": "prec",
    "travel_time": "time",
    "departure": "depart",
    "duration": "dur",
    "distance": "dist",
    "through": "thru",
    "snapped": "snap",
    "high": "hi",
    "low": "lo",
}


def fitted(frame: pd.DataFrame) -> pd.DataFrame:
    """Short field names, and times as text: a Date field would lose the time of day."""
    if frame.geom_type.dropna().str.removeprefix("Multi").nunique() > 1:
        raise InputError("A shapefile cannot mix points and lines; export a GeoPackage.")
    times = frame.select_dtypes(["datetime", "datetimetz"])
    as_text = {name: column.dt.strftime("%Y-%m-%dT%H:%M:%S") for name, column in times.items()}
    return frame.assign(**as_text).rename(columns=_short_names(frame.columns))


def _short_names(names: Sequence[str]) -> dict[str, str]:
    """Distinct names that can still be read."""
    short = {name: name for name in names if len(name.encode()) <= _NAME_BYTES}
    for name in (name for name in names if name not in short):
        stem = name
        for word, abbreviation in _SHORT_WORDS.items():
            stem = re.sub(rf"(?<![a-z]){word}", abbreviation, stem)
        taken = {each.lower() for each in short.values()}
        for number in count(1):
            ending = f"_{number}" if number > 1 else ""
            short[name] = (
                stem.encode()[: _NAME_BYTES - len(ending)].decode(errors="ignore") + ending
            )
            if short[name].lower() not in taken:
                break
    return short
