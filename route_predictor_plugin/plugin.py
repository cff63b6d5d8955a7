"""Wires the plugin into QGIS, and undoes it. The dock is built when it is first opened."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import QgsApplication, QgsProject
from qgis.PyQt.QtCore import QCoreApplication, QLocale, Qt, QTimer, QTranslator
from qgis.PyQt.QtWidgets import QAction

from .bridge.messages import TITLE
from .icon import plugin_icon

if TYPE_CHECKING:
    from .gui.dock import Dock

_GUI_MODULES = (
    "workspace",
    "data.page",
    "predict.page",
    "traffic.page",
    "scenarios.page",
    "setup_panel",
    "dock",
)
#: The project's entry for the page that the dock showed: its index in `Dock.numbered_pages`.
_PAGE_ENTRY = ("RoutePredictor", "openPage")
_CLOSED = -1


class RoutePredictorPlugin:
    def __init__(self, iface: Any) -> None:
        self.iface = iface
        self.dock: Dock | None = None
        self._action: QAction | None = None
        self._provider: Any = None
        self._opening_steps: list[Callable[[], object]] = []
        self._step_timer = QTimer(singleShot=True, interval=10, timeout=self._run_next_step)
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
        QgsProject.instance().readProject.connect(self._reopen_dock)
        QgsProject.instance().writeProject.connect(self._remember_dock)

    def unload(self) -> None:
        self._step_timer.stop()
        if self.dock is not None:
            self.dock.shut_down()
            self.iface.removeDockWidget(self.dock)
            self.dock.deleteLater()
        if self._action is not None:
            QgsProject.instance().readProject.disconnect(self._reopen_dock)
            QgsProject.instance().writeProject.disconnect(self._remember_dock)
            self.iface.removePluginMenu(TITLE, self._action)
            self.iface.removeToolBarIcon(self._action)
            self._action.deleteLater()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        QCoreApplication.removeTranslator(self._translator)
        self.dock = self._action = self._provider = None

    def open_dock(self) -> "Dock":
        dock = self._ensure_dock()
        if self.iface.mainWindow().dockWidgetArea(dock) == Qt.DockWidgetArea.NoDockWidgetArea:
            self.iface.addDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, dock)
            width = 24 * dock.fontMetrics().height()
            self.iface.mainWindow().resizeDocks([dock], [width], Qt.Orientation.Horizontal)
        dock.setUserVisible(True)
        return dock

    def open_sample(self) -> None:
        """Open the dock, and match and train on the sample city."""
        self.open_dock().data_page.try_sample()

    def _ensure_dock(self) -> "Dock":
        from .gui.dock import Dock

        if self.dock is None:
            self.dock = Dock(self.iface)
            if self._action is not None:
                self.dock.openedStateChanged.connect(self._action.setChecked)
        return self.dock

    def _remember_dock(self) -> None:
        """If the dock was never opened, the project keeps the entry that it came with."""
        dock = self.dock
        if dock is not None and dock.workspace.folder:
            page = _CLOSED if dock.isHidden() else dock.numbered_pages.index(dock.page)
            QgsProject.instance().writeEntry(*_PAGE_ENTRY, page)

    def _reopen_dock(self) -> None:
        """If it was open: QGIS does not save the drawn routes, so the dock must draw them again."""
        page, _ = QgsProject.instance().readNumEntry(*_PAGE_ENTRY, _CLOSED)
        if page != _CLOSED:
            self._open_in_steps()
            self._opening_steps.append(partial(self._turn_to, page))

    def _turn_to(self, page: int) -> None:
        dock = self._ensure_dock()
        if page < len(dock.numbered_pages):  # A later version may have saved the project.
            dock.turn_to(dock.numbered_pages[page])

    def _toggle(self, is_wanted: bool) -> None:
        if is_wanted:
            self._open_in_steps()
            return
        self._opening_steps = []
        if self.dock is not None:
            self.dock.hide()

    def _open_in_steps(self) -> None:
        """Return to the event loop after each import, so that QGIS's window does not freeze."""
        imports = [partial(import_module, f".gui.{name}", __package__) for name in _GUI_MODULES]
        self._opening_steps = [*imports, self._ensure_dock, self.open_dock]
        self._step_timer.start()

    def _run_next_step(self) -> None:
        if self._opening_steps:
            self._opening_steps.pop(0)()
            self._step_timer.start()
