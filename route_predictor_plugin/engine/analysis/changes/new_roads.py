"""Adds new two-way roads, each joined at its two ends to a street or to another new road."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import shapely

from ...core.arrays import Bools, Floats, Ints
from ...reading.table import counted, listed
from ...roads.classes import class_key, osm_class
from ...roads.extension import Extension
from ...roads.network import Network
from ...roads.topology import component_labels
from ...storage.contents import Contents
from ..picking import road_geometries, road_index
from ..road_lists import road_name
from ..selection import roads_followed
from ..traffic.compass import bearing_deg, compass_point
from .caught import ChangeError, Outcomes
from .editing import with_cuts, with_junctions_merged, with_streets
from .plain_words import distance_text, road_kind, street_name
from .reading import Change
from .shapes import lines_of

JOIN_M = 40.0  #: An end joins the nearest road within this distance.
_AT_JUNCTION_M = 15.0  #: It joins at a junction, or at another join, that is this near.
_PREFER_STREET_M = 3.0  #: It joins another new road only if that is nearer than a street by this.
_COPY_M = 10.0  #: A road is a copy of one between the same junctions that is nowhere farther.
_MAX_LENGTH_M = 200_000.0
#: OpenStreetMap's classes, from the largest down. A class that the study lacks takes the nearest.
_RANKS = (
    *("motorway", "trunk", "primary", "secondary", "tertiary", "unclassified", "residential"),
    *("living_street", "service"),
)


class _Drawn(NamedTuple):
    change: Change
    line: Any
    road_class: str
    class_note: str  #: Why that class, where it is not the one that was typed.


def add_new_roads(contents: Contents, changes: Sequence[Change], outcomes: Outcomes) -> Extension:
    drawn: list[_Drawn] = []
    for change in changes:
        with outcomes.checking(change):
            lines = lines_of(contents, change, is_directed=False)
            if max(line.length for line in lines) > _MAX_LENGTH_M:
                raise ChangeError(
                    f"It is over {_MAX_LENGTH_M / 1000:.0f} km long; check the layer's CRS."
                )
            drawn += [_Drawn(change, line, *_class_of(contents, change, line)) for line in lines]
    # Leaving out a road with a problem can leave another with a loose end, so join them again.
    while drawn:
        extension, problems = _joined(contents, drawn)
        if not problems:
            _record(contents, extension, drawn, outcomes)
            return extension
        for change, problem in problems.items():
            outcomes.refuse(change, problem)
        drawn = [each for each in drawn if each.change not in problems]
    return Extension.of(contents.network)


def _joined(contents: Contents, drawn: Sequence[_Drawn]) -> tuple[Extension, dict[Change, str]]:
    """The network with these roads, and the problem of each feature that has one."""
    study, count = contents.network, len(drawn)
    rows = pd.Series([each.change.row for each in drawn])
    table = pd.DataFrame({"id": rows.map(_id), "class": [each.road_class for each in drawn]})
    labels = pd.DataFrame({"name": rows.map("New road (row {})".format), "speed_limit_kmh": np.nan})
    lines = np.array([each.line for each in drawn])
    floating = with_streets(
        Extension.of(study), [shapely.get_coordinates(line) for line in lines], table, labels
    )

    network = floating.network
    ends = study.junctions + np.arange(2 * count)
    road, along_m = _nearest_roads(contents, lines, network.junction_xy[ends])
    cuts: list[tuple[int, float]] = []
    targets = [
        int(end) if on < 0 else _junction_at(network, on, at_m, cuts)
        for end, on, at_m in zip(ends, road, along_m, strict=True)
    ]
    cut = with_cuts(floating, cuts)
    extension = with_junctions_merged(cut, _merged_into(cut.network.junctions, ends, targets))

    problems = {}
    joined = extension.network
    component = component_labels(joined.junctions, joined.tail, joined.head)
    reaches_study = np.isin(component, component[: study.junctions])
    for index, each in enumerate(drawn):
        pieces = _roads_of(extension, each.change)
        if road[index] < 0 or road[count + index] < 0:
            problems[each.change] = (
                f"Its {'first' if road[index] < 0 else 'last'} point is over {JOIN_M:.0f} m from"
                " every road; end it on a street, or on another new road."
            )
        elif (joined.tail[pieces] == joined.head[pieces]).any():
            problems[each.change] = "Both its ends join at one place; draw it between two places."
        elif not reaches_study[joined.tail[pieces]].all():
            problems[each.change] = "It joins only other new roads; join one of them to a street."
        elif copied := _copied_road(extension, pieces, is_class_given=bool(each.change.value)):
            problems[each.change] = (
                f"It repeats {copied}, and connects nothing new; delete it, or give that road a"
                " new speed."
            )
    return extension, problems


def _copied_road(extension: Extension, pieces: Ints, *, is_class_given: bool) -> str:
    """The name of a two-way street, or of an earlier new road, that these roads repeat; or "".

    Route choice would take a copy for a second route, and draw more trips to the pair. A road of
    another class, such as a cycleway beside a street, is no copy.
    """
    if len(pieces) > 2:  # Another new road joins it on the way.
        return ""
    network, road = extension.network, pieces[0]
    is_twin = (network.tail == network.tail[road]) & (network.head == network.head[road])
    is_earlier = np.minimum(np.arange(network.roads), network.opposite) < road
    is_twin &= (network.opposite >= 0) & (is_earlier | ~extension.is_added)
    if is_class_given:
        is_twin &= network.classes.codes == network.classes.codes[road]
    line = shapely.LineString(network.shapes.row(road))
    for twin in np.flatnonzero(is_twin).tolist():
        if line.hausdorff_distance(shapely.LineString(network.shapes.row(twin))) < _COPY_M:
            return road_name(network, twin)
    return ""


def _nearest_roads(contents: Contents, lines: Any, xy: Floats) -> tuple[Ints, Floats]:
    """The road that each end joins, or −1, and where on it. The ends are the lines' first points
    and then their last. The new roads are numbered after the study's."""
    nearest = road_index(contents).nearest(xy, JOIN_M, 1)
    road, along_m = nearest.road[:, 0], nearest.along_m[:, 0]
    distance_m = nearest.distance_m[:, 0] - _PREFER_STREET_M
    points = shapely.points(xy)
    for end, line in shapely.STRtree(lines).query(points, "dwithin", JOIN_M).T:
        away_m = points[end].distance(lines[line])
        if line != end % len(lines) and away_m < distance_m[end]:
            road[end], distance_m[end] = contents.network.roads + line, away_m
            along_m[end] = lines[line].project(points[end])
    return road, along_m


def _junction_at(network: Network, road: int, along_m: float, cuts: list[tuple[int, float]]) -> int:
    """The junction at a place on a road. Where none is near, one is added to `cuts`."""
    junctions = {0.0: network.tail[road], network.length_m[road]: network.head[road]}
    for index, (cut_road, cut_m) in enumerate(cuts):
        if cut_road == road:
            junctions[cut_m] = network.junctions + index
    nearest_m = min(junctions, key=lambda at_m: abs(at_m - along_m))
    if abs(nearest_m - along_m) <= _AT_JUNCTION_M:
        return int(junctions[nearest_m])
    cuts.append((road, along_m))
    return network.junctions + len(cuts) - 1


def _merged_into(junctions: int, ends: Ints, targets: Sequence[int]) -> Ints:
    """For each junction, the one that stands for all that are joined to it. That is the one that
    is not a new road's end, if there is one, as a street must stay where it is."""
    component = component_labels(junctions, ends, np.array(targets))
    chosen = np.empty(component.max() + 1, int)
    chosen[component[ends]] = ends
    others = np.delete(np.arange(junctions), ends)
    chosen[component[others]] = others
    return chosen[component]


def _class_of(contents: Contents, change: Change, line: Any) -> tuple[str, str]:
    """The study's class for a new road, and a note if that is not what was typed."""
    classes, names = contents.network.classes
    if names == [""]:
        return "", "The study's roads have no classes, so it is like the average of them."
    if not change.value:
        ends = shapely.get_coordinates(line)[[0, -1]]
        joined = road_index(contents).nearest(ends, np.inf, 1).road[:, 0]
        quieter = joined[contents.observed.trips[joined].argmin()]
        return names[classes[quieter]], "No class is given, so it has that of a street at its end."
    for name in names:
        if class_key(name) == class_key(change.value):
            return name, ""

    wanted = osm_class(change.value).removesuffix("_link")
    by_length = np.argsort(-np.bincount(classes, contents.network.length_m), kind="stable")
    ranked = [names[code] for code in by_length if osm_class(names[code]) in _RANKS]
    if wanted not in _RANKS or not ranked:
        raise ChangeError(
            f"The study has no roads of class '{change.value}'; give one of"
            f" {listed([name for name in names if name], 30)}."
        )
    nearest = min(
        ranked, key=lambda name: abs(_RANKS.index(osm_class(name)) - _RANKS.index(wanted))
    )
    return nearest, f"That is the study's nearest class to '{change.value}'."


def _record(
    contents: Contents, extension: Extension, drawn: Sequence[_Drawn], outcomes: Outcomes
) -> None:
    network = extension.network
    for change, each in {each.change: each for each in drawn}.items():
        roads = _roads_of(extension, change)
        is_joined = np.isin(network.head, network.tail[roads])
        is_joined |= np.isin(network.tail, network.tail[roads])
        is_joined[roads] = False
        # A two-way street's roads can have an id each, and it is named once.
        joined = np.flatnonzero(is_joined & (network.opposite < np.arange(network.roads)))
        names = list(dict.fromkeys(road_name(network, road) for road in joined.tolist()))
        of_class = f" of class {each.road_class}" if each.road_class else ""
        sentences = [
            f"Adds {network.length_m[roads].sum() / 2000:,.2f} km of two-way road{of_class}, joined"
            f" to {listed(names, 6)}.",
            each.class_note,
        ]
        if len(roads_followed(contents, each.line).roads):
            sentences.append(
                "It runs along existing streets, and counts as a separate road, as a tunnel would;"
                " to improve those streets, give them a new speed instead."
            )
        if crossed := _streets_crossed(contents, extension, roads, is_joined):
            sentences.append(
                f"It passes over {counted(crossed, 'street')} with no junction; for a junction,"
                " end it there and draw another."
            )
        summary = _summary(network, roads, joined, each.road_class)
        outcomes.record(change, " ".join(filter(None, sentences)), network, roads, summary)


def _summary(network: Network, roads: Ints, joined: Ints, road_class: str) -> str:
    """It names the longest of the `joined` roads at each end."""
    middle = network.junction_xy[network.tail[roads]].mean(axis=0)
    junctions, meeting = np.unique(network.tail[roads], return_counts=True)
    length = distance_text(float(network.length_m[roads].sum()) / 2)
    text = f"Adds {length} of new two-way {road_kind(road_class)}"
    places = []
    for junction in junctions[meeting == 1]:
        there = joined[(network.tail[joined] == junction) | (network.head[joined] == junction)]
        street = street_name(network, there[network.length_m[there].argmax()])
        side = compass_point(float(bearing_deg(network.junction_xy[junction] - middle)))
        places.append(f"{street} at its {side} end")
    return f"{text}, which joins {' and '.join(places)}." if places else f"{text}."


def _streets_crossed(
    contents: Contents, extension: Extension, roads: Ints, is_joined: Bools
) -> int:
    shapes = extension.network.shapes.take(roads)
    lines = shapely.linestrings(shapes.values, indices=shapes.owners)
    met = road_geometries(contents).query(lines, "intersects")[1]
    crossed = np.setdiff1d(met, extension.study_road[is_joined])
    return int((contents.network.opposite[crossed] < crossed).sum())


def _roads_of(extension: Extension, change: Change) -> Ints:
    added = np.flatnonzero(extension.is_added)
    return added[(extension.network.table["id"].iloc[added] == _id(change.row)).to_numpy()]


def _id(row: int) -> str:
    return f"new {row}"
