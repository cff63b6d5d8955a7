"""OpenStreetMap's restriction relations, as paths on the map."""

from typing import TYPE_CHECKING

import numpy as np
import shapely

from ..core.arrays import Floats
from .rules import ACCESS_TAGS
from .turn_bans import Outcome, Restriction

if TYPE_CHECKING:
    from .osm_files import Extract, Member, Relation

_TIME_KEYS = {"day_on", "hour_on", "date_on", "time"}  #: The older way to tag a condition.


def osm_restrictions(extract: "Extract", mode: str) -> list[Restriction | Outcome]:
    """Each restriction that has a member among the ways that were read."""
    return [
        _restriction(extract, relation, mode)
        for relation in extract.relations.values()
        if any(each.kind == "w" and each.id in extract.ways for each in relation.members)
    ]


def _restriction(extract: "Extract", relation: "Relation", mode: str) -> Restriction | Outcome:
    value = _value_for(relation.tags, mode)
    if isinstance(value, Outcome):
        return value
    kind, _, manoeuvre = value.partition("_")
    sources, vias, targets = (
        [each for each in relation.members if each.role == role] for role in ("from", "via", "to")
    )
    are_ways = all(each.kind == "w" for each in sources + targets)
    if kind not in ("no", "only") or not (sources and vias and targets and are_ways):
        return Outcome.MALFORMED
    if any(each.kind == "w" and each.id not in extract.ways for each in sources + vias + targets):
        return Outcome.NO_ROAD
    paths = [
        np.vstack([before, via, after])
        for via in _via_lines(extract, vias)
        for source in sources
        for before in _neighbours(extract, source, via[0])
        for target in targets
        for after in _neighbours(extract, target, via[-1])
    ]
    if not paths:
        return Outcome.MALFORMED
    # Only no_entry and no_exit stand for several turns. Any other has several paths where a way
    # was not split at the junction.
    is_ambiguous = len(paths) > 1 and manoeuvre not in ("entry", "exit")
    return Restriction(paths, kind == "only", is_ambiguous, manoeuvre)


def _value_for(tags: dict[str, str], mode: str) -> str | Outcome:
    """Such as "no_left_turn", if the restriction binds this mode at all times."""
    vehicles = [each for each in reversed(ACCESS_TAGS[mode]) if each != "access"]
    if {each.strip() for each in tags.get("except", "").split(";")} & set(vehicles):
        return Outcome.OTHER_MODE
    keys = [f"restriction:{vehicle}" for vehicle in vehicles]
    # The plain key binds every vehicle, unless the type names one, as in type=restriction:hgv.
    if tags["type"] in keys or (tags["type"] == "restriction" and mode != "foot"):
        keys.append("restriction")
    for key in keys:
        value, conditional = tags.get(key, ""), tags.get(f"{key}:conditional", "")
        if not value and not conditional:
            continue
        is_timed = _TIME_KEYS & tags.keys() or value.endswith("_on_red") or "@" in value
        if not value or is_timed or conditional.startswith("none"):
            return Outcome.CONDITIONAL
        return Outcome.OTHER_MODE if value == "none" else value
    has_value = any(key.startswith("restriction") for key in tags)
    return Outcome.OTHER_MODE if has_value else Outcome.MALFORMED


def _via_lines(extract: "Extract", vias: list["Member"]) -> list[Floats]:
    """The via node as a line of one vertex, or the via ways joined, in both directions."""
    if any(each.kind != "w" for each in vias):
        is_known = len(vias) == 1 and vias[0].id in extract.via_nodes
        return [np.array([extract.via_nodes[vias[0].id]])] if is_known else []
    parts = shapely.get_parts(shapely.from_wkb([extract.ways[each.id].wkb for each in vias]))
    line = shapely.line_merge(shapely.MultiLineString(list(parts)))
    if not isinstance(line, shapely.LineString):
        return []
    vertices = shapely.get_coordinates(line)
    return [vertices, vertices[::-1]]


def _neighbours(extract: "Extract", way: "Member", junction: Floats) -> Floats:
    """The vertices of a way that are next to a junction on it."""
    shape = shapely.from_wkb(extract.ways[way.id].wkb)
    vertices = shapely.get_coordinates(shape)
    is_junction = (vertices == junction).all(axis=1)
    is_next = np.append(is_junction[1:], False) | np.append(False, is_junction[:-1])
    return vertices[is_next & ~is_junction]
