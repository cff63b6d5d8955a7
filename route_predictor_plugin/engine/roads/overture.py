"""Overture's segments, whose rules may hold for one heading, some travellers or part of a line."""

import ast
import re
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import orjson
import pandas as pd
import pyarrow as pa

from ..core.arrays import Ints, Ragged
from ..core.errors import InputError
from ..reading.columns import texts
from ..reading.table import arrow_column
from . import rules
from .topology import stretches_of

_Rule = dict[str, Any]
#: The names in `when.mode` that cover each mode.
VEHICLES = {
    "car": {"vehicle", "motor_vehicle", "car"},
    "taxi": {"vehicle", "motor_vehicle", "car"},
    "bus": {"vehicle", "motor_vehicle", "bus"},
    "bicycle": {"vehicle", "bicycle"},
    "foot": {"foot"},
}
#: Roads that are open for these reasons stay, because trips start and end on them.
_LOCAL_ACCESS = {"at_destination", "as_customer", "as_private", "as_permitted"}
_HEADINGS = ("forward", "backward")
_UNBUILT = {"is_under_construction", "is_abandoned"}
_DIRECTIONS = {
    (True, True): "both",
    (True, False): "forward",
    (False, True): "backward",
    (False, False): "closed",
}
#: What numpy prints around a list, and between its items. GeoPandas saves nested cells that way.
_NUMPY_WRAPPING = re.compile(r"array\((?=\[)|(?<=\])(,\s*dtype=\w+)?\)")
_NUMPY_GAP = re.compile(r"\}\s+\{")


class _Stretch(NamedTuple):
    """A part of a segment along which nothing changes."""

    end: float  #: As a share of the segment's length.
    direction: str
    speed_limit: str
    speed_limit_backward: str


def json_texts(column: Any) -> list[str]:
    """Each nested cell as JSON, or "". Parquet has them as lists, and other formats as text."""
    column = arrow_column(column)
    if pa.types.is_nested(column.type):
        return [orjson.dumps(cell).decode() if cell else "" for cell in column.to_pylist()]
    return ["" if cell.lower() in rules.BLANKS else cell for cell in texts(column).to_pylist()]


def nested(column: Any) -> list[Any]:
    """Each nested cell as Python's lists and dicts; an empty list for an empty cell."""
    return [_parsed(text) for text in json_texts(column)]


def _parsed(text: str) -> Any:
    """A cell's object, or its list of objects."""
    value = None
    with suppress(ValueError, SyntaxError):
        if text.startswith(("[{'", "{'")):
            value = ast.literal_eval(_NUMPY_GAP.sub("}, {", _NUMPY_WRAPPING.sub("", text)))
        else:
            value = orjson.loads(text or "[]")
    if isinstance(value, list):
        return [each for each in value if isinstance(each, dict)]
    if not isinstance(value, dict):
        raise InputError(
            f"The value {text[:40]!r} is cut short or is not Overture's JSON; save the segments as"
            " GeoParquet, GeoJSON or GeoPackage, or set layout to plain if they are not Overture's."
        )
    return value


def primary_names(names: pd.Series) -> pd.Series:
    """Each segment's name, from the JSON of `names`. A cell of plain text is the name itself."""

    def primary(text: str) -> str:
        if not text.startswith("{"):
            return text
        return (_parsed(text).get("primary") or "") if text.endswith("}") else ""

    return names.map({text: primary(text) for text in names.unique()})


def access_tags(restrictions: pd.Series) -> dict[str, pd.Series]:
    """Each mode's own access tag: "no" if it is denied the whole segment, "yes" if it is named."""
    parsed = {text: _parsed(text) for text in restrictions.unique()}

    def tag(access: list[_Rule], mode: str) -> str:
        middles = [(start + end) / 2 for start, end in pairwise(_limits(access))]
        answers = {_access(access, mode, at, way) for at in middles for way in _HEADINGS}
        return "no" if answers == {"no"} else "yes" if "yes" in answers else ""

    return {
        tags[-1]: restrictions.map({text: tag(access, mode) for text, access in parsed.items()})
        for mode, tags in rules.ACCESS_TAGS.items()
    }


def _limits(segment_rules: list[_Rule]) -> list[float]:
    """The shares of the length at which a rule starts or ends, with 0 and 1."""
    return sorted({0.0, 1.0, *(at for rule in segment_rules for at in rule.get("between") or ())})


def _rules_at(segment_rules: list[_Rule], mode: str, at: float) -> list[tuple[_Rule, _Rule]]:
    """Each rule that holds here for this mode and a vehicle of any size, with its conditions."""
    found = []
    for rule in segment_rules:
        when, (start, end) = rule.get("when") or {}, rule.get("between") or (0, 1)
        is_for_mode = not when.get("mode") or VEHICLES[mode].intersection(when["mode"])
        if start <= at <= end and is_for_mode and not when.get("vehicle"):
            found.append((rule, when))
    return found


def _access(access: list[_Rule], mode: str, at: float, heading: str) -> str:
    """One of "no", "yes" where a rule names the mode, and "" where the class decides.

    The last rule wins, but one for the heading beats one for both. A road that is closed only at
    some hours, or only to through traffic, is open.
    """
    general, for_heading = "", None
    for rule, when in _rules_at(access, mode, at):
        reasons = {*(when.get("using") or ()), *(when.get("recognized") or ())}
        is_denied = rule.get("access_type") == "denied"
        if reasons or when.get("during"):
            is_exception = not is_denied and (not reasons or reasons & _LOCAL_ACCESS)
            if is_exception and general == "no" and not when.get("heading"):
                general = ""
            continue
        answer = "no" if is_denied else "yes" if when.get("mode") else ""
        if not when.get("heading"):
            general = answer
        elif when["heading"] == heading:
            for_heading = answer
    return general if for_heading is None else for_heading


def _speed_limit(limits: list[_Rule], mode: str, at: float, heading: str) -> str:
    """The limit that holds at all hours, as OpenStreetMap writes it: `30 mph`."""
    speed = ""
    for rule, when in _rules_at(limits, mode, at):
        is_conditional = any(when.get(key) for key in ("during", "using", "recognized"))
        if rule.get("max_speed") and when.get("heading") in (None, heading) and not is_conditional:
            speed = f"{rule['max_speed']['value']} {rule['max_speed']['unit']}"
    return speed


def _stretches(mode: str, *texts: str) -> list[_Stretch]:
    """A segment's stretches, given the JSON of its access rules, speed limits and flags."""
    access, limits, flags = map(_parsed, texts)
    unbuilt = [flag for flag in flags if _UNBUILT.intersection(flag.get("values") or ())]
    stretches: list[_Stretch] = []
    for start, end in pairwise(_limits([*access, *limits, *unbuilt])):
        at = (start + end) / 2
        forward, backward = (_access(access, mode, at, way) != "no" for way in _HEADINGS)
        direction = "closed" if _rules_at(unbuilt, mode, at) else _DIRECTIONS[forward, backward]
        stretch = _Stretch(end, direction, *(_speed_limit(limits, mode, at, w) for w in _HEADINGS))
        if stretches and stretches[-1]._replace(end=end) == stretch:
            stretches.pop()
        stretches.append(stretch)
    return stretches


def cut_segments(
    lines: Ragged, tags: pd.DataFrame, mode: str, *, keep_closed: bool
) -> tuple[Ragged, pd.DataFrame, Ints]:
    """Cut each segment where a rule changes, and at each connector that it shares with another.

    Returns the new lines, their tags, and the segment that each was cut from.
    """
    connectors = [
        {each["at"]: each["connector_id"] for each in _parsed(text)} for text in tags["connectors"]
    ]
    uses = Counter(name for own in connectors for name in own.values())
    stretches_for = cache(_stretches)
    nested_cells = zip(tags["heading_rules"], tags["speed_rules"], tags["road_flags"], strict=True)
    rows = []
    for line, (own, cells) in enumerate(zip(connectors, nested_cells, strict=True)):
        stretches = stretches_for(mode, *cells)
        shared = (at for at, name in own.items() if uses[name] > 1)
        for start, end in pairwise(sorted({0.0, *shared, *(each.end for each in stretches)})):
            stretch = next(each for each in stretches if each.end >= min(end, 1.0))
            # A segment with no connectors gets no ids, so that lines are joined by position.
            tail, head = (own.get(at, f"{line} at {at}") if own else "" for at in (start, end))
            rows.append((line, start, end, tail, head, *stretch[1:]))
    names = ["line", "start", "end", "tail", "head", "direction", "maxspeed", "maxspeed:backward"]
    cuts = pd.DataFrame(rows, columns=names)
    line = cuts.pop("line").to_numpy()
    shapes = stretches_of(lines, line, *(cuts.pop(at).to_numpy(np.float64) for at in names[1:3]))
    tags = tags.iloc[line].reset_index(drop=True)
    if keep_closed:
        cuts["direction"] = cuts["direction"].replace("closed", "both")
    tags["foot"] = tags["foot"].mask(cuts["direction"] == "closed", "no")
    # A field that the user chose in place of Overture's own comes first.
    cuts = cuts.mask(tags[cuts.columns] != "", tags[cuts.columns])
    return shapes, tags.assign(**cuts), line
