"""Chooses the scenario, and makes, copies and renames one."""

from functools import partial
from pathlib import Path

from qgis.core import QgsProject, QgsVectorLayer
from qgis.PyQt.QtWidgets import QComboBox, QMenu, QToolButton, QWidget

from ...bridge.messages import tr
from ...bridge.sources import open_layer
from ..map import project_layers
from ..widgets import dialogs
from ..widgets.builders import icon_button, narrow, row
from ..workspace import Workspace
from .files import has_scenario_fields
from .scenario_layers import ScenarioLayers


class ScenarioCombo(QComboBox):
    """Every page's list shows the same choice."""

    def __init__(self, scenarios: ScenarioLayers) -> None:
        super().__init__(accessibleName=tr("Scenario"))
        self._scenarios = scenarios
        narrow(self)
        self.activated.connect(self._choose)
        scenarios.listed.connect(self._list)
        self._list()

    def _list(self) -> None:
        self.clear()
        self.addItem(tr("None: today's roads"), "")
        for layer in self._scenarios.layers():
            self.addItem(layer.name(), layer.id())
            if layer is self._scenarios.current:
                self.setCurrentIndex(self.count() - 1)

    def _choose(self, index: int) -> None:
        self._scenarios.choose(QgsProject.instance().mapLayer(self.itemData(index)))
        self._list()  # The choice may have been refused.


class ScenarioBar(QWidget):
    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers) -> None:
        super().__init__()
        self._workspace, self._scenarios = workspace, scenarios
        self.combo = ScenarioCombo(scenarios)
        self.new_button = icon_button("/mActionFileNew.svg", tr("New scenario"), scenarios.create)
        tip = tr("Copy this scenario, to make another option from it")
        self.copy_button = icon_button("/mActionEditCopy.svg", tip, scenarios.copy)
        tip = tr("Rename this scenario")
        self.rename_button = icon_button("/mActionLabeling.svg", tip, self._rename)
        tip = tr("Use a layer or a file of your own as a scenario")
        self.open_button = icon_button("/mActionFileOpen.svg", tip, lambda: None)
        self.menu = QMenu(self)
        self.open_button.setMenu(self.menu)
        self.open_button.setPopupMode(QToolButton.ToolButtonPopupMode.InstantPopup)
        buttons = (self.new_button, self.copy_button, self.rename_button, self.open_button)
        self.setLayout(row(self.combo, *buttons))
        self.layout().setSpacing(2)
        self.menu.aboutToShow.connect(self._list_layers)
        scenarios.listed.connect(self._update_controls)

    def open_file(self) -> None:
        if not (path := dialogs.file_to_read(self, tr("A layer of changes"))):
            return
        layer = open_layer(path, Path(path).stem)
        if not layer.isValid() or not layer.isSpatial():
            sentence = tr("{} is not a layer with geometry; choose a GeoPackage or the like.")
            self._workspace.warn(sentence.format(path))
            return
        project_layers.add_as_hers(layer)
        self._scenarios.choose(layer)

    def _update_controls(self) -> None:
        for control in (self.copy_button, self.rename_button):
            control.setEnabled(self._scenarios.current is not None)

    def _rename(self) -> None:
        scenarios = self._scenarios
        name = dialogs.text(self, tr("Name"), self.combo.currentText())
        if name and scenarios.current is not None:  # It may have gone while the dialog was open.
            scenarios.current.setName(name)

    def _list_layers(self) -> None:
        self.menu.clear()
        self.menu.addAction(tr("File…"), self.open_file)
        current = self._scenarios.current
        if current is not None and not has_scenario_fields(current):
            self.menu.addAction(tr("Stop using this layer as a scenario"), self._scenarios.drop)
        self.menu.addSeparator()
        for layer in QgsProject.instance().layerTreeRoot().layerOrder():
            if isinstance(layer, QgsVectorLayer) and not project_layers.role_of(layer):
                # A single ampersand would mark a shortcut.
                self.menu.addAction(layer.name().replace("&", "&&"), partial(self._use, layer.id()))

    def _use(self, layer_id: str) -> None:
        self._scenarios.choose(QgsProject.instance().mapLayer(layer_id))
