"""Drives the dock as a user does: with the mouse on the map, and through its widgets."""

from pathlib import Path

import psutil
from qgis.core import QgsCoordinateReferenceSystem, QgsProject, QgsRenderContext
from qgis.gui import QgsCollapsibleGroupBoxBasic
from qgis.PyQt.QtCore import QEvent, QPointF, Qt
from qgis.PyQt.QtGui import QMouseEvent
from qgis.PyQt.QtWidgets import QApplication

from route_predictor_plugin import classFactory
from route_predictor_plugin.gui.dock import PREDICT
from route_predictor_plugin.gui.map import project_layers
from route_predictor_plugin.gui.map.places import bring_into_view, point_of

PATIENCE_MS = 600_000  # The first use of each kernel compiles it.


def engines():
    children = psutil.Process().children()
    alive = [each for each in children if each.status() != psutil.STATUS_ZOMBIE]
    return [each for each in alive if any("child.py" in word for word in each.cmdline())]


def cells(table):
    columns = range(table.columnCount())
    return [[table.item(row, each).text() for each in columns] for row in range(table.rowCount())]


def features(role):
    return [feature for layer in project_layers.find(role) for feature in layer.getFeatures()]


class Analyst:
    def __init__(self, iface):
        self.iface = iface
        self.canvas = iface.mapCanvas()
        self.canvas.resize(900, 700)
        iface.mainWindow().show()
        self.plugin = classFactory(iface)
        self.plugin.initGui()
        self.dock = self.plugin.open_dock()
        self.dock.setFloating(True)
        self.dock.resize(360, 800)
        self.workspace = self.dock.workspace
        self.data, self.predict = self.dock.data_page, self.dock.predict_page
        self.scenarios, self.scenarios_page = self.dock.scenarios, self.dock.scenarios_page
        self.query = self.predict.query
        self.messages = []
        self.workspace._push = lambda sentence, *more: self.messages.append(sentence)
        self.qtbot = self.folder = None

    def leave(self):
        self.plugin.unload()
        QgsProject.instance().clear()
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def until(self, condition):
        self.qtbot.waitUntil(lambda: bool(condition()), timeout=PATIENCE_MS)

    def wait(self):
        """Until nothing runs, and nothing is about to."""
        workspace = self.workspace
        while True:
            self.qtbot.wait(5)
            workspace.refresh()
            if workspace.is_ready and workspace.engine.is_idle and not workspace.jobs.is_running():
                return
            self.until(lambda: workspace.engine.is_idle and not workspace.jobs.is_running())

    def open(self, folder):
        self.folder = Path(folder)
        self.workspace.open(str(folder))
        self.wait()
        self.dock.pages.setCurrentIndex(PREDICT)
        self.predict.tool.start()
        self.look("EPSG:3857")

    def look(self, crs):
        self.canvas.setDestinationCrs(QgsCoordinateReferenceSystem(crs))
        west, south, east, north = self.workspace.summary["extent"]
        bring_into_view([(west, south), (east, north)], self.canvas, always=True)

    def render_context(self):
        return QgsRenderContext.fromMapSettings(self.canvas.mapSettings())

    def groups(self):
        return self.dock.findChildren(QgsCollapsibleGroupBoxBasic)

    def place(self, across, up):
        west, south, east, north = self.workspace.summary["extent"]
        return west + across * (east - west), south + up * (north - south)

    def mouse(self, kind, place, button=Qt.MouseButton.LeftButton):
        pixel = self.canvas.getCoordinateTransform().transform(point_of(place, self.canvas))
        none = Qt.MouseButton.NoButton
        event = QMouseEvent(
            kind,
            QPointF(round(pixel.x()), round(pixel.y())),
            none if kind == QEvent.Type.MouseMove else button,
            none if kind == QEvent.Type.MouseButtonRelease else button,
            Qt.KeyboardModifier.NoModifier,
        )
        QApplication.sendEvent(self.canvas.viewport(), event)

    def click(self, *places):
        for place in places:
            self.mouse(QEvent.Type.MouseButtonPress, place)
            self.mouse(QEvent.Type.MouseButtonRelease, place)
            self.wait()

    def drag(self, start, *path):
        self.mouse(QEvent.Type.MouseButtonPress, start)
        for place in path:
            self.mouse(QEvent.Type.MouseMove, place)
        self.mouse(QEvent.Type.MouseButtonRelease, path[-1])
        self.wait()

    def press(self, button):
        assert button.isEnabled()
        button.click()
        self.wait()
