"""The button that gets OpenStreetMap's roads, once the user has agreed to what is sent."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsCoordinateTransform,
    QgsCsException,
    QgsProject,
    QgsSettings,
)
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QInputDialog, QMenu, QPushButton

from ...bridge.messages import TITLE, tr
from ...bridge.sources import open_layer
from ...bridge.tasks import engine_work
from ...openstreetmap import OSM_COPYRIGHT_URL, OSM_CREDIT, PUBLIC_SERVER
from ..widgets import dialogs
from ..workspace import Workspace

SERVER_SETTING = "route_predictor/overpass_server"
_TOPIC = "openstreetmap"


class OsmButton(QPushButton):
    #: The path of the file, and the layer in the project that shows it.
    downloaded = pyqtSignal(str, object)

    def __init__(self, workspace: Workspace, inputs: Callable[[], Mapping[str, Any]]) -> None:
        """`inputs` gives the page's settings, with `gps`, which is None if none is chosen."""
        super().__init__(tr("Get roads from OpenStreetMap"))
        self._workspace, self._inputs = workspace, inputs
        self.setToolTip(tr("You are shown what will be sent, and asked, before anything is."))
        menu = QMenu(self)
        self.for_gps = menu.addAction(tr("For the area of the GPS…"), self._ask_for_gps)
        self.for_view = menu.addAction(tr("For the map's view…"), self._ask_for_view)
        menu.addSeparator()
        self.change_server = menu.addAction(tr("Change the Overpass server…"), self._change_server)
        self.setMenu(menu)
        workspace.jobs.changed.connect(self._enable)
        workspace.changed.connect(self._enable)
        self._enable()

    def _enable(self) -> None:
        """The server takes one request at a time."""
        self.setEnabled(self._workspace.is_ready and not self._workspace.jobs.is_running(_TOPIC))

    def _change_server(self) -> None:
        label = tr("The server's address. Leave it empty for {}").format(PUBLIC_SERVER)
        server, is_accepted = QInputDialog.getText(self, TITLE, label, text=_server() or "")
        if is_accepted:
            QgsSettings().setValue(SERVER_SETTING, server.strip())

    def _ask_for_gps(self) -> None:
        inputs = self._inputs()
        if inputs["gps"] is None:
            self._workspace.warn(tr("No GPS is chosen; choose it first, or use the map's view."))
        else:
            self._prepare(inputs, inputs.get("mode", "car"))

    def _ask_for_view(self) -> None:
        canvas = self._workspace.iface.mapCanvas()
        crs, wgs84 = (
            canvas.mapSettings().destinationCrs(),
            QgsCoordinateReferenceSystem("EPSG:4326"),
        )
        to_degrees = QgsCoordinateTransform(crs, wgs84, QgsProject.instance())
        try:
            view = to_degrees.transformBoundingBox(canvas.extent()) if crs.isValid() else None
        except QgsCsException:
            view = None
        if view is None or view.width() > 180:
            self._workspace.warn(tr("The map shows no town; add a layer of yours and zoom to it."))
            return
        box = [view.xMinimum(), view.yMinimum(), view.xMaximum(), view.yMaximum()]
        self._prepare({"box": box}, self._inputs().get("mode", "car"))

    def _prepare(self, area: Mapping[str, Any], mode: str) -> None:
        work = engine_work("roads_request", {**area, "server": _server()})
        self._workspace.run(
            tr("Finding the area"), work, partial(self._confirm, mode), topic=_TOPIC
        )

    def _confirm(self, mode: str, request: Mapping[str, Any]) -> None:
        question = tr(
            "{notice}\n\nThe server also sees your IP address, and whether you ask for paths as"
            " well as roads.\n\nThe roads are {credit}."
        ).format(notice=request["notice"], credit=OSM_CREDIT)
        if dialogs.choose(self, question, [tr("Send")]) is None:
            return
        formats = {".pbf": tr("OpenStreetMap")}
        path = dialogs.file_to_write(self, tr("Save the roads"), f"roads-{mode}.osm.pbf", formats)
        if not path:
            return
        exists, replace = Path(path).exists(), tr("{} already exists. Replace it?").format(path)
        if exists and dialogs.choose(self, replace, [tr("Replace")]) is None:
            return
        arguments = {"box": request["box"], "server": request["server"], "mode": mode}
        work = engine_work("get_roads", arguments | {"output": path, "overwrite": exists})
        show = partial(self._show, path, mode)
        self._workspace.run(tr("Getting roads from OpenStreetMap"), work, show, topic=_TOPIC)

    def _show(self, path: str, mode: str, answer: Mapping[str, Any]) -> None:
        project = QgsProject.instance()
        layer = open_layer(f"{path}|layername=lines", tr("OpenStreetMap roads ({})").format(mode))
        layer.serverProperties().setAttribution(OSM_CREDIT)
        layer.serverProperties().setAttributionUrl(OSM_COPYRIGHT_URL)
        metadata = layer.metadata()
        metadata.setRights([OSM_CREDIT])
        layer.setMetadata(metadata)
        for older in project.mapLayers().values():
            if older.source() == layer.source():
                older.reload()
        project.addMapLayer(layer)
        canvas = self._workspace.iface.mapCanvas()
        extent = canvas.mapSettings().layerExtentToOutputExtent(layer, layer.extent())
        if not extent.contains(canvas.center()):
            canvas.zoomToFeatureExtent(extent)
        self._workspace.tell(tr("The roads are in {}. They are {}.").format(path, OSM_CREDIT))
        self.downloaded.emit(path, layer)


def _server() -> str | None:
    """None leaves the choice to the engine."""
    return QgsSettings().value(SERVER_SETTING) or None
