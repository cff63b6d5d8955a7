"""The plugin's layers in the project.

They are found by their role each time, so the user may remove or move any of them. A layer that
she has changed is never removed or emptied. It is released instead: it loses its role and stays in
the project as her own, and the plugin makes a new layer for that role.
"""

import zlib
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from uuid import uuid4

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsGeometry,
    QgsLayerTree,
    QgsLayerTreeGroup,
    QgsMapLayer,
    QgsPointXY,
    QgsProject,
    QgsRenderContext,
    QgsVectorLayer,
)
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ...bridge.file_layers import file_of
from ...bridge.messages import TITLE, tr
from ...layers import LayerType, Row
from .places import geometry_of

#: Marks our layers. The role alone cannot: pasting a style copies it to other layers.
_ID_PREFIX = "route_predictor_"
_ROLE = "route_predictor/role"
_FINGERPRINT = "route_predictor/fingerprint"
#: Marks the legend entry of a layer that is set aside. Its value is how the entry was.
_SET_ASIDE, _EXPANDED = "route_predictor/set_aside", "expanded"
_NO_LOSS_WARNING = "skipMemoryLayersCheck"
#: The kinds of role whose layers read a file. All the others are scratch layers.
_FILE_KINDS = ("kept", "effect", "flows", "matrix", "traffic", "study", "streets")
#: The kinds of role, from the top of the legend down. A role is "kind" or "kind/name".
_ORDER = (
    *("counts", "caught", "traced", "alternatives", "before", "route", "evidence", "reference"),
    *("avoided", "diversion", "observed", "change", "road use"),
    *("catchment place", "catchment roads", "catchment area"),
    *_FILE_KINDS,
)


class _Events(QObject):
    added = pyqtSignal(QgsVectorLayer)  #: A layer with a role has just been put in the legend.
    released = pyqtSignal(QgsVectorLayer)  #: A layer has just become the user's own.


events = _Events()


def role_of(layer: QgsMapLayer) -> str:
    """Empty for the user's own layers, and for a scratch layer that she has made permanent."""
    role = layer.customProperty(_ROLE, "") if layer.id().startswith(_ID_PREFIX) else ""
    return role if _kind(role) in _FILE_KINDS or _is_scratch(layer) else ""


def find(*roles: str) -> list[QgsVectorLayer]:
    """The layers with one of these roles, or kinds of role, from the top down."""
    project, found = QgsProject.instance(), []
    for layer_id in dict.fromkeys(project.layerTreeRoot().findLayerIds()):
        if layer_id.startswith(_ID_PREFIX) and (layer := project.mapLayer(layer_id)) is not None:
            # Test the stored role first: `role_of` is slower, and a click calls `find` many times.
            stored = layer.customProperty(_ROLE, "")
            if (stored in roles or _kind(stored) in roles) and role_of(layer):
                found.append(layer)
    return found


def add(layer: QgsVectorLayer, role: str) -> None:
    project = QgsProject.instance()
    layer.setId(_ID_PREFIX + uuid4().hex)
    layer.setCustomProperty(_ROLE, role)
    accept_changes(layer)
    project.addMapLayer(layer, addToLegend=False)
    group = _group()
    roles = [role_of(each.layer()) for each in group.children() if _is_layer(each)]
    group.insertLayer(sum(_rank(each) < _rank(role) for each in roles), layer)
    events.added.emit(layer)


def add_as_hers(layer: QgsVectorLayer) -> None:
    """Put a layer on top of the plugin's, without a role."""
    QgsProject.instance().addMapLayer(layer, addToLegend=False)
    _group().insertLayer(0, layer)


def remove(layers: Iterable[QgsVectorLayer]) -> None:
    """Remove the unchanged layers. Release a changed one, unless it is an empty scratch layer."""
    for layer in list(layers):
        if not is_changed(layer):
            QgsProject.instance().removeMapLayer(layer)
        elif not _is_scratch(layer) or _would_lose_features(layer, []):
            _release(layer)


def is_changed(layer: QgsVectorLayer) -> bool:
    """Whether the user has renamed, filtered, restyled, joined or unlocked a layer.

    A layer without a role, such as a copy of one of ours, always counts as changed.
    """
    if not role_of(layer):
        return True
    accepted = layer.customProperty(_FINGERPRINT)
    if accepted is None:  # Saved by 0.1.0. Its scratch layers come back empty, so can be reused.
        return not _is_scratch(layer)
    return accepted != _fingerprint(layer)


def accept_changes(layer: QgsVectorLayer) -> None:
    """Call this after the plugin changes a layer, so that it is not taken for the user's work."""
    layer.setCustomProperty(_FINGERPRINT, _fingerprint(layer))


def reveal(layer: QgsVectorLayer, *, is_visible: bool = True, expands: bool = True) -> None:
    if node := QgsProject.instance().layerTreeRoot().findLayer(layer):
        node.setItemVisibilityChecked(is_visible)
        node.setExpanded(is_visible and expands)
        node.removeCustomProperty(_SET_ASIDE)


def set_aside(layer: QgsVectorLayer) -> None:
    """Hide and collapse a shown layer until `bring_back`, unless she has changed it."""
    node = QgsProject.instance().layerTreeRoot().findLayer(layer)
    if node.itemVisibilityChecked() and not is_changed(layer):
        state = _EXPANDED if node.isExpanded() else "collapsed"
        reveal(layer, is_visible=False)
        node.setCustomProperty(_SET_ASIDE, state)


def bring_back(layer: QgsVectorLayer) -> None:
    if state := QgsProject.instance().layerTreeRoot().findLayer(layer).customProperty(_SET_ASIDE):
        reveal(layer, expands=state == _EXPANDED)


def reveal_alone(layer: QgsVectorLayer) -> None:
    """Show a layer, and hide the others of its kind, as they would cover the same roads."""
    for each in find(_kind(role_of(layer))):
        reveal(each, is_visible=each is layer)


def draw(
    role: str,
    layer_type: LayerType,
    rows: Sequence[Row],
    style: Callable[[QgsVectorLayer], None],
    *,
    title: str = "",
) -> QgsVectorLayer | None:
    """Replace the features of a scratch layer. `style` is called once, when the layer is made.

    With no rows, no new layer is made: adding one while the project closes would crash QGIS.
    """
    for layer in find(role):
        if refill(layer, layer_type, rows):
            return layer
    if not rows:
        return None
    layer = scratch_layer(layer_type, title)
    # The dock draws it again when the project is reopened, so QGIS need not warn of its loss.
    layer.setCustomProperty(_NO_LOSS_WARNING, 1)
    layer.setReadOnly(True)
    _fill(layer, features_of(layer_type, rows, layer.fields()))
    style(layer)
    add(layer, role)
    return layer


def draw_and_restyle(
    role: str,
    layer_type: LayerType,
    rows: Sequence[Row],
    style: Callable[[QgsVectorLayer], None],
    title: str = "",
) -> None:
    """As `draw`, for a layer whose name and legend follow its features."""
    before = find(role)
    layer = draw(role, layer_type, rows, style, title=title)
    if layer is None or layer not in before or is_changed(layer):
        return
    layer.setName(title or tr(layer_type.title))
    if rows:
        style(layer)
    accept_changes(layer)


def refill(layer: QgsVectorLayer, layer_type: LayerType, rows: Sequence[Row]) -> bool:
    """Replace a scratch layer's features. Returns False if it was released to the user instead."""
    if layer.customProperty(_FINGERPRINT) is None:
        accept_changes(layer)
    return _replace_features(layer, features_of(layer_type, rows, layer.dataProvider().fields()))


def empty(*roles: str) -> None:
    for layer in find(*roles):
        _replace_features(layer, [])


def scratch_layer(layer_type: LayerType, title: str = "") -> QgsVectorLayer:
    return QgsVectorLayer(layer_type.memory_address, title or tr(layer_type.title), "memory")


def features_of(layer_type: LayerType, rows: Iterable[Row], fields: QgsFields) -> list[QgsFeature]:
    """Values are matched to fields by name. A field that a row lacks is left null."""
    names, features = fields.names(), []
    for row in rows:
        feature = QgsFeature()
        feature.setGeometry(_geometry(layer_type, row))
        feature.setAttributes([row.get(name) for name in names])
        features.append(feature)
    return features


def _group() -> QgsLayerTreeGroup:
    root = QgsProject.instance().layerTreeRoot()
    return root.findGroup(TITLE) or root.insertGroup(0, TITLE)


def _geometry(layer_type: LayerType, row: Row) -> QgsGeometry:
    if layer_type.geometry == "Polygon":
        return QgsGeometry.fromMultiPolygonXY(
            [[[QgsPointXY(*place) for place in ring] for ring in each] for each in row["polygons"]]
        )
    if layer_type.geometry == "Point":
        return QgsGeometry.fromPointXY(QgsPointXY(*row["place"]))
    return geometry_of(row["line"])


def _replace_features(layer: QgsVectorLayer, features: Sequence[QgsFeature]) -> bool:
    is_empty = not layer.featureCount() and not layer.subsetString()
    if not is_empty and is_changed(layer) and _would_lose_features(layer, features):
        _release(layer)
        return False
    if features or not is_empty:
        _fill(layer, features)
    return True


def _fill(layer: QgsVectorLayer, features: Sequence[QgsFeature]) -> None:
    layer.dataProvider().truncate()
    layer.dataProvider().addFeatures(features)
    layer.updateExtents()
    layer.triggerRepaint()


def _would_lose_features(layer: QgsVectorLayer, replacement: Sequence[QgsFeature]) -> bool:
    """Whether a scratch layer has features, filtered out or not, that differ from these."""
    copy = layer.clone()
    copy.setSubsetString("")

    def contents() -> list[tuple[bytes, list[Any]]]:
        return [(bytes(each.geometry().asWkb()), each.attributes()) for each in copy.getFeatures()]

    before = contents()
    _fill(copy, replacement)
    return layer.isEditable() or (bool(before) and before != contents())


def _release(layer: QgsVectorLayer) -> None:
    for key in (_ROLE, _FINGERPRINT, _NO_LOSS_WARNING):
        layer.removeCustomProperty(key)
    layer.setReadOnly(False)
    events.released.emit(layer)


def _fingerprint(layer: QgsVectorLayer) -> str:
    """A checksum of all that the user can change. Hiding a layer or a legend entry is no change."""
    parts = [layer.name(), layer.subsetString(), layer.fields().names(), layer.readOnly()]
    parts += [layer.opacity(), layer.labelsEnabled(), len(layer.vectorJoins())]
    if not _is_scratch(layer):
        parts.append(file_of(layer).name)
    if (renderer := layer.renderer()) is not None:
        parts.append(renderer.dump())
        for symbol in renderer.symbols(QgsRenderContext()):
            parts += [round(symbol.opacity(), 2), [each.properties() for each in symbol]]
    return f"{zlib.crc32(repr(parts).encode()):08x}"


def _is_scratch(layer: QgsMapLayer) -> bool:
    return bool(layer.providerType() == "memory")


def _is_layer(node: Any) -> bool:
    return QgsLayerTree.isLayer(node) and node.layer() is not None


def _kind(role: str) -> str:
    return role.partition("/")[0]


def _rank(role: str) -> int:
    return _ORDER.index(_kind(role)) if _kind(role) in _ORDER else -1
