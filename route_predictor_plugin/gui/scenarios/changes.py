"""The features of a scenario: as GeoJSON for the engine, and as lines for a QGIS layer.

A QGIS layer draws one type of geometry, so the dock's scenarios hold only lines. An area is its
outline, and a point is a line of no length. The engine reads them so.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsJsonUtils,
    QgsVectorLayer,
)

from ...bridge.messages import tr
from ..map.places import WGS84, Line, multi_line, transform

#: A GeoJSON feature in WGS 84. One that was read from a layer has its feature's "id".
Change: TypeAlias = Mapping[str, Any]

CLOSE, ONE_WAY, BAN_TURN, SPEED, NEW_ROAD = "close", "one_way", "ban_turn", "speed", "new_road"


def titles() -> dict[str, str]:
    return {
        CLOSE: tr("Closed"),
        ONE_WAY: tr("One-way"),
        BAN_TURN: tr("Banned turn"),
        SPEED: tr("New speed"),
        NEW_ROAD: tr("New road"),
    }


def make_change(kind: str, lines: Sequence[Line], value: str | None = None) -> Change:
    return {
        "type": "Feature",
        "geometry": {"type": "MultiLineString", "coordinates": lines},
        "properties": {"change": kind, "value": value},
    }


def closure_of(roads: Sequence[Line]) -> Change:
    """Closes the roads with these lines. The two directions of a street need only one."""
    streets = dict.fromkeys(min(tuple(line), tuple(reversed(line))) for line in roads)
    return make_change(CLOSE, list(streets))


def lines_of(change: Change) -> list[Line]:
    """Its geometry as lines, whatever its type."""
    if change["geometry"] is None:
        return []
    lines = []
    for part in QgsJsonUtils.geometryFromGeoJson(
        json.dumps(change["geometry"])
    ).asGeometryCollection():
        if part.type() == Qgis.GeometryType.Polygon:
            lines += part.asPolygon()
        else:
            vertices = list(part.vertices())
            lines.append(vertices * 2 if len(vertices) == 1 else vertices)
    return [[(each.x(), each.y()) for each in line] for line in lines if line]


def features_for(layer: QgsVectorLayer, changes: Sequence[Change]) -> list[QgsFeature]:
    """The changes as new features of a layer of lines."""
    features = []
    for change in changes:
        given = {name.lower(): value for name, value in (change["properties"] or {}).items()}
        feature = QgsFeature(layer.fields())
        feature["change"] = str(given.get("change") or CLOSE)
        if given.get("value") is not None:
            feature["value"] = str(given["value"])
        geometry = multi_line(lines_of(change))
        geometry.transform(transform(WGS84, layer.crs()))
        feature.setGeometry(geometry)
        features.append(feature)
    return features
