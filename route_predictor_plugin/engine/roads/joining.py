"""Chooses how lines meet: by junction ids, at shared vertices, or wherever they cross."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from ...settings import RoadSettings
from ..core.arrays import Ints, Ragged
from ..core.errors import InputError, QuestionError
from . import rules
from .topology import (
    Pieces,
    part_sizes,
    pieces_by_id,
    pieces_by_position,
    position_keys,
    with_crossings,
    without_repeats,
)

#: The values of the setting `junctions`, from the strictest reading to the loosest.
_READINGS = ("ids", "vertices", "crossings")
#: A network is well connected if its largest part has this share. No looser reading is then tried.
WELL_CONNECTED = 0.9
#: A looser reading wins if it adds this share to the largest part, and joins this many parts.
_MIN_GAIN, _MIN_PARTS_JOINED = 0.1, 3
#: A network is one of islands if it has this many parts, and most roads lie in parts that each
#: have less than this share.
_MANY_PARTS, _ISLAND_SHARE = 30, 0.05
_UNSPLIT_SHARE = 0.01  #: Ids are given up if this share of line ends lie within other lines.
_WIDER_JOINS_M = (2.0, 5.0, 20.0)


class Joined(NamedTuple):
    pieces: Pieces
    reading: str  #: One of `_READINGS`.
    sizes: Ints  #: The number of pieces in each connected part, largest first.
    #: The share in the largest part by the reading before, if that was given up.
    rejected_share: float | None = None

    @property
    def share(self) -> float:
        return float(self.sizes[0] / self.sizes.sum())


def whole_lines(lines: Ragged, owner: Ints) -> tuple[Ragged, Ints]:
    """The lines of each owner laid end to end as one, and the first of them."""
    starts = np.flatnonzero(np.diff(owner, prepend=-1))
    whole = Ragged(lines.values, np.append(lines.offsets[starts], lines.offsets[-1]))
    return without_repeats(whole), starts


def join_lines(
    lines: Ragged,
    tags: pd.DataFrame,
    owner: Ints,
    settings: RoadSettings,
    *,
    is_noded: bool = False,
) -> Joined | None:
    """Join the lines by the strictest reading that connects them. None if no line has a length.

    Lines with the same `owner` are the parts of one feature, which has ids for its two ends only.
    `is_noded` says that the source gives every junction a vertex, so other crossings are bridges.
    """
    is_auto = settings.junctions == "auto"
    best = None
    readings = [each for each in _READINGS if not (is_noded and each == "crossings")]
    for reading in readings if is_auto else (settings.junctions,):
        is_unsplit = best is not None and best.reading == "ids" and _is_unsplit(best.pieces)
        if best and not is_unsplit and not _has_parts_to_join(best):
            break
        joined = _joined(reading, lines, tags, owner, settings.join_m)
        if best is None:
            best = joined
        elif joined and (is_unsplit or _is_better(joined, best)):
            best = joined._replace(rejected_share=best.share)
    if best is None and settings.junctions == "ids":
        raise InputError(
            "These roads have no junction ids that fit their lines; set junctions to vertices."
        )
    if best and best.reading == "ids" and settings.join_m != RoadSettings.join_m:
        raise InputError(
            "These roads have junction ids, which alone say where they meet, so join_m would do"
            " nothing; leave it out, or set junctions to vertices."
        )
    if best and is_auto and _is_islands(best):
        raise _islands_question(best, lines, tags, owner)
    return best


def _joined(
    reading: str, lines: Ragged, tags: pd.DataFrame, owner: Ints, join_m: float
) -> Joined | None:
    pieces = None
    if reading != "ids":
        levels = rules.levels(tags)
        noded = with_crossings(lines, levels) if reading == "crossings" else lines
        pieces = pieces_by_position(noded, levels, join_m)
    elif (tags["tail"] != "").all():
        whole, starts = whole_lines(lines, owner)
        if pieces := pieces_by_id(whole, tags["tail"].iloc[starts], tags["head"].iloc[starts]):
            pieces = pieces._replace(line=starts[pieces.line])
    if pieces is None or not len(pieces.line):
        return None
    return Joined(pieces, reading, part_sizes(pieces.tail, pieces.head))


def _is_unsplit(pieces: Pieces) -> bool:
    """Whether many lines end at an inner vertex of another, where no id can join them."""
    shapes = pieces.shapes
    ends = np.concatenate([shapes.offsets[:-1], shapes.offsets[1:] - 1])
    keys = position_keys(shapes.values)
    is_on_a_side = pd.Index(pd.unique(keys[ends])).isin(np.delete(keys, ends))
    return bool(is_on_a_side.sum() >= max(_MIN_PARTS_JOINED, _UNSPLIT_SHARE * len(is_on_a_side)))


def _has_parts_to_join(joined: Joined) -> bool:
    return joined.share < WELL_CONNECTED and len(joined.sizes) > _MIN_PARTS_JOINED


def _is_better(looser: Joined, stricter: Joined) -> bool:
    parts_joined = len(stricter.sizes) - len(looser.sizes)
    return looser.share - stricter.share >= _MIN_GAIN and parts_joined >= _MIN_PARTS_JOINED


def _is_islands(joined: Joined) -> bool:
    shares = joined.sizes / joined.sizes.sum()
    return len(shares) >= _MANY_PARTS and bool(shares[shares < _ISLAND_SHARE].sum() > 0.5)


def _islands_question(
    best: Joined, lines: Ragged, tags: pd.DataFrame, owner: Ints
) -> QuestionError:
    answers: dict[str, dict[str, object]] = {}
    remedy = "repair the layer"
    for join_m in _WIDER_JOINS_M:
        wider = _joined("vertices", lines, tags, owner, join_m)
        if wider and wider.share >= WELL_CONNECTED:
            answers[f"Join gaps of up to {join_m:g} m"] = {
                "junctions": "vertices",
                "join_m": join_m,
            }
            remedy = f"set junctions to vertices and join_m to {join_m:g} to close their gaps"
            break
    answers["Use the roads as they are"] = {"junctions": best.reading}
    return QuestionError(
        f"The roads fall into {len(best.sizes):,} islands, of which the largest has"
        f" {best.share:.0%} of them; {remedy}, or set junctions to {best.reading} alone to use them"
        " as they are.",
        answers,
    )
