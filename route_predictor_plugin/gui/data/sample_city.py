"""The sample city's files, in the QGIS profile, and its two layers."""

from collections.abc import Mapping
from pathlib import Path

from qgis.core import QgsApplication, QgsCoordinateReferenceSystem, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QTimer

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ...bridge.tasks import Work, engine_work
from ..map.study_styles import style_sample

_CLOSURE_HOURS = 48


def study_folder() -> str:
    return str(_folder() / "Sample city")


def write_files() -> Work:
    """The town has a closure in its GPS, so that every page has something to show."""
    return engine_work("sample", {"folder": _folder() / "inputs", "closure_hours": _CLOSURE_HOURS})


def load_layers(files: Mapping[str, str]) -> tuple[QgsVectorLayer, QgsVectorLayer]:
    """Add the roads and the GPS to the project, and return them. The GPS is unticked."""
    project = QgsProject.instance()
    loaded = {Path(layer.source()): layer for layer in project.mapLayers().values()}
    titles = {"roads": tr("Sample roads (simulated)"), "gps": tr("Sample GPS (simulated)")}
    fresh = {name: open_layer(Path(files[name]), title) for name, title in titles.items()}
    style_sample(fresh["roads"], fresh["gps"])
    # A layer that the project has already is used as it is, since the user may have restyled it.
    layers = {name: loaded.get(Path(files[name]), layer) for name, layer in fresh.items()}
    for name, layer in layers.items():
        if project.addMapLayer(layer, addToLegend=False) is not None:
            node = project.layerTreeRoot().insertLayer(0, layer)
            node.setItemVisibilityChecked(name == "roads")
    if not loaded:
        # In degrees the city would look squashed. QGIS gives an empty project the CRS of its
        # first layer, so this must come after that.
        QTimer.singleShot(0, lambda: project.setCrs(QgsCoordinateReferenceSystem("EPSG:3857")))
    return layers["roads"], layers["gps"]


def _folder() -> Path:
    return Path(QgsApplication.qgisSettingsDirPath(), "route_predictor_sample")
