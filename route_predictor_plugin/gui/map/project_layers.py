"""The plugin's layers in the project.

They are found by their role each time, so the user may remove, move or rename any of them. A copy
of one, a layer that is given its style, and a scratch layer that she makes permanent are hers.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import Any
from uuid import uuid4

from qgis.core import QgsFeature, QgsFields, QgsLayerTree, QgsMapLayer, QgsProject, QgsVectorLayer

from ...bridge.messages import TITLE, tr
from ...layers import LayerType, Row
from .places import geometry_of

_MEMORY_TYPES = {
    "text": "string(0)",
    "integer": "integer",
    "number": "double",
    "boolean": "boolean",
    "time": "datetime",
}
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
    layer_type: LayerType,
    rows: Iterable[Row],
    style: Callable[[QgsVectorLayer], None],
    *,
    title: str = "",
) -> QgsVectorLayer:
    """Replace the features of a scratch layer. `style` is called once, when the layer is made."""
    layer = next(iter(find(role)), None)
    if layer is None:
        layer = scratch_layer(layer_type, title)
        # It is drawn again by the next click, so QGIS need not warn of its loss.
        layer.setCustomProperty("skipMemoryLayersCheck", 1)
        layer.setReadOnly(True)
        style(layer)
        add(layer, role)
    _fill(layer, features_of(layer_type, rows, layer.dataProvider().fields()))
    return layer


def empty(*roles: str) -> None:
    for layer in find(*roles):
        _fill(layer, [])


def scratch_layer(layer_type: LayerType, title: str = "") -> QgsVectorLayer:
    fields = (f"&field={name}:{_MEMORY_TYPES[kind]}" for name, kind in layer_type.fields.items())
    address = f"{layer_type.geometry}?crs=EPSG:4326{''.join(fields)}"
    return QgsVectorLayer(address, title or tr(layer_type.title), "memory")


def features_of(layer_type: LayerType, rows: Iterable[Row], fields: QgsFields) -> list[QgsFeature]:
    """Values go by their field's name. A field that a row lacks is left null."""
    names, features = fields.names(), []
    for row in rows:
        feature = QgsFeature()
        feature.setGeometry(geometry_of(row["line"], layer_type.geometry))
        feature.setAttributes([row.get(name) for name in names])
        features.append(feature)
    return features


def _fill(layer: QgsVectorLayer, features: Sequence[QgsFeature]) -> None:
    if features or layer.featureCount():
        layer.dataProvider().truncate()
        layer.dataProvider().addFeatures(features)
        layer.updateExtents()
        layer.triggerRepaint()


def _is_layer(node: Any) -> bool:
    return QgsLayerTree.isLayer(node) and node.layer() is not None


def _kind(role: str) -> str:
    return role.partition("/")[0]


def _rank(role: str) -> int:
    return _ORDER.index(_kind(role)) if _kind(role) in _ORDER else -1
