"""The plugin's layers in the project.

They are found by their role each time, so the user may remove, move or rename any of them. A copy
of one, a layer that is given its style, and a scratch layer that she makes permanent are hers.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeAlias
from uuid import uuid4

from qgis.core import QgsFeature, QgsLayerTree, QgsMapLayer, QgsProject, QgsVectorLayer

from ...bridge.messages import TITLE
from .places import Line, geometry_of

Row: TypeAlias = tuple[Line, Sequence[Any]]

#: Custom properties are copied with a layer's style, but its id never is.
_ID_PREFIX = "route_predictor_"
_ROLE = "route_predictor/role"
_FILES = ("kept", "flows", "study")
#: From the top of the group down. A role is one of these, or one with "/" and a name after it.
_ORDER = (
    *("closed", "traced", "alternatives", "route", "evidence", "reference", "change", "road use"),
    *_FILES,
)


def role_of(layer: QgsMapLayer) -> str:
    """Empty for a layer of the user's."""
    role = layer.customProperty(_ROLE, "") if layer.id().startswith(_ID_PREFIX) else ""
    return role if _kind(role) in _FILES or layer.providerType() == "memory" else ""


def find(*roles: str) -> list[QgsVectorLayer]:
    """The layers with one of these roles, or kinds of role, from the top down."""
    project = QgsProject.instance()
    ids = [each for each in project.layerTreeRoot().findLayerIds() if each.startswith(_ID_PREFIX)]
    layers = (each for each in map(project.mapLayer, dict.fromkeys(ids)) if each is not None)
    return [each for each in layers if {role := role_of(each), _kind(role)} & set(roles)]


def add(layer: QgsVectorLayer, role: str) -> None:
    project = QgsProject.instance()
    layer.setId(_ID_PREFIX + uuid4().hex)
    layer.setCustomProperty(_ROLE, role)
    project.addMapLayer(layer, addToLegend=False)
    root = project.layerTreeRoot()
    group = root.findGroup(TITLE) or root.insertGroup(0, TITLE)
    roles = [role_of(each.layer()) for each in group.children() if _is_layer(each)]
    group.insertLayer(sum(_rank(each) < _rank(role) for each in roles), layer)


def remove(layers: Iterable[QgsVectorLayer]) -> None:
    if ids := [layer.id() for layer in layers]:
        QgsProject.instance().removeMapLayers(ids)


def reveal(layer: QgsVectorLayer, *, is_visible: bool = True) -> None:
    if node := QgsProject.instance().layerTreeRoot().findLayer(layer):
        node.setItemVisibilityChecked(is_visible)


def reveal_alone(layer: QgsVectorLayer) -> None:
    """Hide the others of its kind, which cover the same roads."""
    for each in find(_kind(role_of(layer))):
        reveal(each, is_visible=each is layer)


def draw(
    role: str,
    title: str,
    fields: Mapping[str, str],
    rows: Sequence[Row],
    style: Callable[[QgsVectorLayer], None],
) -> QgsVectorLayer:
    """Replace the lines of a scratch layer. `style` is called once, when the layer is made."""
    layer = next(iter(find(role)), None)
    if layer is None:
        layer = scratch_layer(title, fields)
        # It is drawn again by the next click, so QGIS need not warn of its loss.
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
        layer.setReadOnly(True)
        style(layer)
        add(layer, role)
    if rows or layer.featureCount():
        fill(layer, rows)
    return layer


def empty(*roles: str) -> None:
    for layer in find(*roles):
        if layer.featureCount():
            fill(layer, [])


def scratch_layer(title: str, fields: Mapping[str, str]) -> QgsVectorLayer:
    columns = "".join(f"&field={name}:{kind}" for name, kind in fields.items())
    return QgsVectorLayer(f"LineString?crs=EPSG:4326{columns}", title, "memory")


def fill(layer: QgsVectorLayer, rows: Sequence[Row]) -> None:
    features = []
    for line, values in rows:
        feature = QgsFeature()
        feature.setGeometry(geometry_of(line))
        feature.setAttributes(list(values))
        features.append(feature)
    provider = layer.dataProvider()
    provider.truncate()
    provider.addFeatures(features)
    layer.updateExtents()
    layer.triggerRepaint()


def _is_layer(node: Any) -> bool:
    return QgsLayerTree.isLayer(node) and node.layer() is not None


def _kind(role: str) -> str:
    return role.partition("/")[0]


def _rank(role: str) -> int:
    return _ORDER.index(_kind(role)) if _kind(role) in _ORDER else -1
