"""Converts between the engine's places, in longitude and latitude, and QGIS's geometries."""

import math
from collections.abc import Sequence
from itertools import islice, pairwise
from typing import NamedTuple, TypeAlias

from qgis.core import (
    Qgis,
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsFeature,
    QgsFeatureRequest,
    QgsGeometry,
    QgsLineString,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsRectangle,
    QgsVectorLayer,
)
from qgis.gui import QgsMapCanvas, QgsMapTool

Place: TypeAlias = Sequence[float]
Line: TypeAlias = Sequence[Place]

WGS84 = QgsCoordinateReferenceSystem("EPSG:4326")

_DEGREE_M = 111_195
_SURROUNDINGS_M = 300


class Nearby(NamedTuple):
    feature: QgsFeature
    distance: float  #: In the map's units.
    place: Place  #: The point of the feature that is nearest to the click.


def transform(
    source: QgsCoordinateReferenceSystem, target: QgsCoordinateReferenceSystem
) -> QgsCoordinateTransform:
    return QgsCoordinateTransform(source, target, QgsProject.instance())


def place_of(point: QgsPointXY, canvas: QgsMapCanvas) -> Place | None:
    """A point of the map as longitude and latitude. None if it is off the globe."""
    try:
        place = transform(canvas.mapSettings().destinationCrs(), WGS84).transform(point)
    except QgsCsException:
        return None
    return (place.x(), place.y()) if abs(place.x()) <= 360 and abs(place.y()) <= 90 else None


def point_of(place: Place, canvas: QgsMapCanvas) -> QgsPointXY | None:
    """A place in the map's CRS. None if that CRS cannot show it."""
    try:
        return transform(WGS84, canvas.mapSettings().destinationCrs()).transform(QgsPointXY(*place))
    except QgsCsException:
        return None


def geometry_of(line: Line) -> QgsGeometry:
    return QgsGeometry(QgsLineString(line))


def multi_line(lines: Sequence[Line]) -> QgsGeometry:
    return QgsGeometry.fromMultiPolylineXY([[QgsPointXY(*each) for each in line] for line in lines])


def line_of(geometry: QgsGeometry, layer: QgsVectorLayer) -> Line | None:
    """A feature's vertices as places. None if its layer's CRS is missing or does not fit."""
    line = QgsGeometry(geometry)
    line.convertToStraightSegment()
    try:
        line.transform(transform(layer.crs(), WGS84))
    except QgsCsException:
        return None
    return [(each.x(), each.y()) for each in line.vertices()] if layer.crs().isValid() else None


def first_selected(layer: QgsMapLayer | None, most: int) -> list[QgsFeature]:
    """Some of a layer's selected features. QGIS's own count includes those that a filter hides."""
    if not isinstance(layer, QgsVectorLayer) or not layer.isSpatial():
        return []
    return list(islice(layer.getSelectedFeatures(), most))


def length_m(line: Line) -> float:
    """By the equirectangular approximation, which is accurate enough across a city."""
    cos_latitude = math.cos(math.radians(line[0][1]))
    steps = (math.hypot((b[0] - a[0]) * cos_latitude, b[1] - a[1]) for a, b in pairwise(line))
    return _DEGREE_M * sum(steps)


def features_near(
    place: Place, layers: Sequence[QgsVectorLayer], canvas: QgsMapCanvas, *, radii: float = 1
) -> list[Nearby]:
    """The features within `radii` times QGIS's search radius of a click."""
    if (point := point_of(place, canvas)) is None:
        return []
    click, settings = QgsGeometry.fromPointXY(point), canvas.mapSettings()
    reach = click.boundingBox().buffered(radii * QgsMapTool.searchRadiusMU(canvas))
    request = QgsFeatureRequest(reach).setFlags(Qgis.FeatureRequestFlag.ExactIntersect)
    request.setDestinationCrs(settings.destinationCrs(), settings.transformContext())
    features = [each for layer in layers for each in layer.getFeatures(request)]
    nearest = (each.geometry().nearestPoint(click) for each in features)
    return [
        Nearby(each, at.distance(click), place_of(at.asPoint(), canvas) or place)
        for at, each in zip(nearest, features, strict=True)
    ]


def bring_into_view(corners: Line, canvas: QgsMapCanvas, *, always: bool = False) -> None:
    """Zoom to some places, unless the map already shows them at a useful size."""
    box, view = _box_of(corners, canvas), canvas.extent()
    is_large = max(box.width() / (view.width() or 1), box.height() / (view.height() or 1)) > 0.25
    if not box.isNull() and (always or not (view.contains(box) and is_large)):
        box.scale(1.05 if always else 1.4)
        canvas.setExtent(box)
        canvas.refresh()


def overlaps_view(corners: Line, canvas: QgsMapCanvas) -> bool:
    return bool(canvas.extent().intersects(_box_of(corners, canvas)))


def _box_of(places: Line, canvas: QgsMapCanvas) -> QgsRectangle:
    """In the map's CRS. It is null if that CRS can show none of the places."""
    points = [point for place in places if (point := point_of(place, canvas)) is not None]
    return QgsGeometry.fromMultiPointXY(points).boundingBox()


def point_out(lines: Sequence[Line], canvas: QgsMapCanvas) -> None:
    """Zoom to some lines, with the streets around them, and flash them."""
    if lines:
        geometry = multi_line(lines)
        box = geometry.boundingBox().buffered(_SURROUNDINGS_M / _DEGREE_M)
        corners = [(box.xMinimum(), box.yMinimum()), (box.xMaximum(), box.yMaximum())]
        bring_into_view(corners, canvas, always=True)
        canvas.flashGeometries([geometry], WGS84)
