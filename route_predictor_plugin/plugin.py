"""Wires the plugin into QGIS, and undoes it. The dock is built when it is first opened."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication
from qgis.PyQt.QtCore import QCoreApplication, QLocale, Qt, QTranslator
from qgis.PyQt.QtWidgets import QAction

from .bridge.messages import TITLE
from .icon import plugin_icon

if TYPE_CHECKING:
    from .gui.dock import Dock


class RoutePredictorPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.dock: Dock | None = None
        self._action: QAction | None = None
        self._provider: Any = None
        self._translator = QTranslator()
        folder = str(Path(__file__).with_name("resources") / "i18n")
        if self._translator.load(QLocale(QgsApplication.locale()), "route_predictor", "_", folder):
            QCoreApplication.installTranslator(self._translator)

    def initProcessing(self) -> None:
        from .processing.provider import Provider

        if self._provider is None:
            self._provider = Provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        self._action = QAction(plugin_icon(), TITLE, self.iface.mainWindow())
        self._action.setObjectName("RoutePredictorAction")
        self._action.setCheckable(True)
        self._action.triggered.connect(self._toggle)
        self.iface.addToolBarIcon(self._action)
        self.iface.addPluginToMenu(TITLE, self._action)

    def unload(self) -> None:
        if self.dock is not None:
            self.dock.shut_down()
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self._action is not None:
            self.iface.removePluginMenu(TITLE, self._action)
            self.iface.removeToolBarIcon(self._action)
            self._action.deleteLater()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        QCoreApplication.removeTranslator(self._translator)
        self.dock = self._action = self._provider = None

    def open_dock(self) -> "Dock":
        from .gui.dock import Dock

        if self.dock is None:
            self.dock = Dock(self.iface)
            if self._action is not None:
                self.dock.openedStateChanged.connect(self._action.setChecked)
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self.dock)
            width = 24 * self.dock.fontMetrics().height()
            self.iface.mainWindow().resizeDocks([self.dock], [width], Qt.Orientation.Horizontal)
        self.dock.setUserVisible(True)
        return self.dock

    def open_sample(self) -> None:
        """Open the dock, and match and train on the sample city."""
        self.open_dock().data_page.try_sample()

    def _toggle(self, is_wanted: bool) -> None:
        if is_wanted:
            self.open_dock()
        elif self.dock is not None:
            self.dock.hide()
