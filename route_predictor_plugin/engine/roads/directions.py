"""Reads each line's direction from its codes or its costs, and checks it against the network."""

from itertools import permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from ...settings import RoadSettings
from ..core.arrays import Floats, Ints
from ..core.errors import InputError, QuestionError
from ..core.findings import Finding
from ..reading.columns import numbers
from ..reading.table import listed
from . import rules
from .directed_roads import share_stored_twice
from .fields import TWO_WAY_NAME, RoadFields
from .joining import Joined
from .rules import BACKWARD, BOTH, CLOSED, FORWARD, UNSTATED
from .topology import part_sizes

_MEANINGS = {"forward": FORWARD, "backward": BACKWARD, "both": BOTH, "closed": CLOSED}
#: In lower case, and without spaces or underscores.
_CODES = {
    **dict.fromkeys(("yes", "y", "true", "1", "1.0", "f", "ft", "oneway"), FORWARD),
    **dict.fromkeys(("indirection", "samedirection"), FORWARD),
    **dict.fromkeys(("-1", "-1.0", "t", "tf", "reverse", "reversed"), BACKWARD),
    **dict.fromkeys(("inoppositedirection", "oppositedirection"), BACKWARD),
    **dict.fromkeys(("no", "n", "false", "0", "0.0", "b", "twoway", "tw"), BOTH),
    **dict.fromkeys(("bothdirections", "reversible", "alternating"), BOTH),
    **dict.fromkeys(rules.BLANKS, UNSTATED),
    **_MEANINGS,
}
#: If this share of the lines is also stored reversed, each feature is taken to be one direction.
_STORED_TWICE = 0.2
_ODD_SHARE = 0.05  #: Up to this share of odd values, a field `oneway` is still OpenStreetMap's.
#: A cost that bars a direction is this many times the other direction's, or else is `_HUGE_COST`.
_BARRING_RATIO, _HUGE_COST = 100, 1e6
_FEWEST_TO_JUDGE = 50  #: Fewer pieces than this may well be all one-way.


class Directions(NamedTuple):
    allowed: Ints  #: For each line, the directions in which the mode may travel it.
    findings: list[Finding]


def read_directions(
    tags: pd.DataFrame, fields: RoadFields, joined: Joined, settings: RoadSettings
) -> Directions:
    if len(fields.likely_directions) > 1:
        raise _which_field_question(fields.likely_directions)
    stated, findings = _stated(tags, fields, settings)
    if fields.others["reverse_cost"]:
        by_cost = _by_cost(
            *(numbers(tags[each], thousands=False) for each in ("cost", "reverse_cost"))
        )
        stated = stated & by_cost  # UNSTATED has every bit set, so it yields to the other.
    has_osm_classes = (fields.road_class or "").lower() == "highway"
    is_implied = rules.is_implied_one_way(tags, has_osm_classes=has_osm_classes)

    def with_default(unstated: int) -> Ints:
        return np.where(stated == UNSTATED, np.where(is_implied, FORWARD, unstated), stated)

    directions, source, is_doubtful = with_default(BOTH), fields.direction or "oneway", False
    if fields.others["reverse_cost"] not in (None, source):
        source += f" and {fields.others['reverse_cost']}"
    if (stated == UNSTATED).all():
        source = f"{fields.direction} is empty" if fields.direction else "No field"
        is_graph = (fields.tail or "").lower() == "u" and not fields.direction
        is_stored_twice = share_stored_twice(joined.pieces) >= _STORED_TWICE
        if is_stored_twice or (is_graph and _can_be_driven(joined, with_default(FORWARD))):
            directions, source = with_default(FORWARD), f"{source}, so each line is one direction"
        else:
            source, is_doubtful = f"{source}, so streets are two-way", settings.direction != ""
    elif fields.likely_directions and not _can_be_driven(joined, directions):
        raise _doubtful_field_question(source)
    if settings.mode == "foot":
        one_way = np.isin(stated, (FORWARD, BACKWARD)).sum()
        source = f"Walkers go both ways, also on the {one_way:,} lines marked one-way"
    is_doubtful = (is_doubtful or bool(fields.likely_directions)) and settings.mode != "foot"
    findings.insert(0, Finding("Roads", "Direction", source, is_doubtful, "direction"))
    return Directions(rules.directions_for(settings.mode, tags, directions), findings)


def _stated(
    tags: pd.DataFrame, fields: RoadFields, settings: RoadSettings
) -> tuple[Ints, list[Finding]]:
    """What the direction field says of each line, and a finding if it has odd values."""
    column, field = tags["direction"], fields.direction or "oneway"
    counts = column.groupby(column).size().rename(_code).groupby(level=0).sum()
    codes = dict(_CODES)
    if {"ft", "tf"} & set(counts.index):  # As Esri writes it, N is "neither way".
        codes["n"] = CLOSED
    if set(counts.index) == {"t", "f"}:  # As T(o) and F(rom), no street would be two-way.
        codes |= {"t": FORWARD, "f": BOTH}
    if TWO_WAY_NAME.search(field):
        codes |= dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), BOTH)
        codes |= dict.fromkeys(("no", "n", "false", "f", "0", "0.0"), FORWARD)
    codes |= {code: _MEANINGS[word] for code, word in fields.layout.direction_codes.items()}
    codes |= _given_codes(settings.direction_values, fields)
    odd = counts[~counts.index.isin(list(codes))]
    findings = []
    if len(odd):
        is_osm = fields.layout.is_from_osm and field.lower() == "oneway"
        is_few = odd.drop("unknown", errors="ignore").sum() <= _ODD_SHARE * len(column)
        if not (is_osm and (fields.has_osm_ids or is_few)):
            raise _codes_question(field, counts, codes)
        value = f"{odd.sum():,} taken as two-way: {listed(list(odd.index), 3)}"
        findings.append(Finding("Roads", "Odd directions", value, True, "direction_values"))
    return rules.by_value(column, lambda value: codes.get(_code(value), BOTH)), findings


def _code(value: str) -> str:
    return value.lower().replace(" ", "").replace("_", "")


def _given_codes(text: str | None, fields: RoadFields) -> dict[str, int]:
    """The setting `direction_values`."""
    codes = {}
    for item in text.split(",") if text else ():
        code, equals, meaning = map(_code, item.rpartition("="))
        if not equals or meaning not in _MEANINGS:
            raise InputError(
                f"'{item.strip()}' in direction_values is not VALUE=MEANING; give a meaning among"
                f" {listed(list(_MEANINGS))}, as in 1=both,2=forward."
            )
        codes[code] = _MEANINGS[meaning]
    # With no field every value is empty, so only the code "" (as in "=forward") can apply.
    if codes.keys() - {""} and fields.direction is None:
        raise InputError("direction_values has no field to act on; name that field as direction.")
    return codes


def _by_cost(cost: Floats, reverse_cost: Floats) -> Ints:
    """pgRouting bars a direction by a cost that is negative, huge or missing."""
    costs = np.stack([cost, reverse_cost])
    if np.isnan(costs).all(axis=1).any():
        return np.full(len(cost), UNSTATED)
    other, usual = costs[::-1], np.nanmedian(np.fmin(*np.abs(costs)))
    is_huge = (other > 0) & (costs > _BARRING_RATIO * other)
    is_huge |= costs >= max(_HUGE_COST, _BARRING_RATIO**2 * usual)
    is_open = (costs >= 0) & ~is_huge
    allowed = is_open[0] * FORWARD + is_open[1] * BACKWARD
    return np.where(np.isnan(costs).all(axis=0), UNSTATED, allowed)


def _can_be_driven(joined: Joined, directions: Ints) -> bool:
    """Whether these directions leave much of the connected network within reach of itself."""
    pieces = joined.pieces
    if joined.sizes[0] < _FEWEST_TO_JUDGE:
        return True
    forward, backward = (directions[pieces.line] & bit > 0 for bit in (FORWARD, BACKWARD))
    tail = np.concatenate([pieces.tail[forward], pieces.head[backward]])
    head = np.concatenate([pieces.head[forward], pieces.tail[backward]])
    if not len(tail):
        return False
    return bool(part_sizes(tail, head, is_directed=True)[0] / len(tail) >= joined.share / 2)


def _which_field_question(likely: list[str]) -> QuestionError:
    return QuestionError(
        f"Several fields could mark one-way streets ({listed(likely)}); name one as direction.",
        {field: {"direction": field} for field in likely} | {"None of them": {"direction": ""}},
    )


def _doubtful_field_question(field: str) -> QuestionError:
    return QuestionError(
        f"If '{field}' marks one-way streets, most roads cannot reach each other; set direction to"
        f' "" to ignore it, or to {field} to use it.',
        {f"Ignore {field}": {"direction": ""}, f"Use {field}": {"direction": field}},
    )


def _codes_question(field: str, counts: pd.Series, codes: dict[str, int]) -> QuestionError:
    """Offer the likely meanings. Beside an unknown number, 0 and 1 may mean anything too."""
    values = list(counts.sort_values(ascending=False, kind="stable").index)
    unknown = [value for value in values if value not in codes]
    is_numbered = any(value.isdigit() for value in unknown)
    unsure = {value for value in values if is_numbered and value.isdigit()}
    if "f" not in values:  # With no F(rom), T may stand for "two-way".
        unsure.add("t")
    doubtful = [value for value in values if value in unknown or value in unsure]
    guesses = []
    # The commonest value is two-way, unless a known one is, and the others can be one-way.
    has_two_way = any(codes[each] in (BOTH, UNSTATED) for each in values if each not in doubtful)
    two_way = [] if has_two_way and len(doubtful) < 3 else ["both"]
    for meanings in permutations(("forward", "backward"), len(doubtful) - len(two_way)):
        guesses.append(zip(doubtful, (*two_way, *meanings), strict=True))
    guesses.append(zip(unknown, ["both"] * len(unknown), strict=True))
    texts = [",".join(f"{value}={meaning}" for value, meaning in guess) for guess in guesses]
    answers = {text: {"direction": field, "direction_values": text} for text in texts}
    return QuestionError(
        f"The direction field '{field}' holds {listed([repr(each) for each in unknown], 5)}; say"
        f" what each value means in direction_values, such as {texts[0][:80]}, or choose another"
        " field.",
        answers | {f"Ignore {field}": {"direction": ""}},
    )
