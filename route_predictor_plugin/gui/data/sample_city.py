"""The sample city's files, in the QGIS profile, and its two layers."""

from collections.abc import Mapping
from pathlib import Path

from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...bridge.tasks import Work, engine_work
from ..map.study_styles import style_sample


def study_folder() -> str:
    return str(_folder() / "Sample city")


def writing() -> Work:
    return engine_work("sample", {"folder": _folder()})


def load(files: Mapping[str, str]) -> tuple[QgsVectorLayer, QgsVectorLayer]:
    project = QgsProject.instance()
    loaded = {Path(layer.source()): layer for layer in project.mapLayers().values()}
    titles = {"roads": tr("Sample roads (simulated)"), "gps": tr("Sample GPS (simulated)")}
    fresh = {name: open_layer(Path(files[name]), title) for name, title in titles.items()}
    style_sample(fresh["roads"], fresh["gps"])
    # A layer that the project has already is used as it is, since she may have restyled it.
    layers = {name: loaded.get(Path(files[name]), layer) for name, layer in fresh.items()}
    for name, layer in layers.items():
        if project.addMapLayer(layer, addToLegend=False) is not None:
            node = project.layerTreeRoot().insertLayer(0, layer)
            node.setItemVisibilityChecked(name == "roads")
    if not loaded:
        # In degrees the town would look squashed. QGIS first takes the CRS of the first layer.
        QTimer.singleShot(0, lambda: project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857")))
    return layers["roads"], layers["gps"]


def _folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "route_predictor_sample")
