"""Reads a field that lists who may use each road, such as `auto;bike;walk` or `cbw`."""

import re

import pandas as pd

from ..core.errors import QuestionError
from . import rules

_CARS = {"auto", "autos", "car", "cars", "drive", "sov", "vehicle", "motor_vehicle"}
_WORDS = {
    "car": _CARS,
    "taxi": _CARS | {"taxi"},
    "bus": _CARS | {"bus", "transit", "pt"},
    "bicycle": {"bike", "bicycle", "cycle"},
    "foot": {"walk", "walking", "foot", "ped", "pedestrian"},
}
_LETTERS = {"car": "c", "taxi": "c", "bus": "ct", "bicycle": "b", "foot": "w"}  #: AequilibraE's.
_UNSTATED = {*rules.BLANKS, "all"}


def access_tags(column: pd.Series, field: str, mode: str) -> dict[str, pd.Series]:
    """Each mode's own access tag: "yes", "no", or "" where the class decides."""
    uses = {value: set(re.findall(r"\w+", value.lower())) for value in column.unique()}
    words = set().union(*uses.values())
    if words <= {*rules.YES, *rules.NO, *_UNSTATED}:
        return {rules.ACCESS_TAGS[mode][-1]: column.str.lower()}
    is_spelt_out = any(words & each for each in (*_WORDS.values(), {"all"}))

    def tag(value: str, mode: str) -> str:
        if uses[value] & _UNSTATED or not uses[value]:
            return ""
        if is_spelt_out:
            return "yes" if uses[value] & _WORDS[mode] else "no"
        return "yes" if set(value) & set(_LETTERS[mode]) else "no"

    if all(tag(value, mode) == "no" for value in uses):
        raise QuestionError(
            f"The field '{field}' opens no road to {rules.TRAVELLERS[mode]}; choose another mode,"
            ' or set access to "" to ignore that field.',
            {f"Ignore {field}": {"access": ""}},
        )
    return {
        tags[-1]: column.map({value: tag(value, each) for value in uses})
        for each, tags in rules.ACCESS_TAGS.items()
    }
