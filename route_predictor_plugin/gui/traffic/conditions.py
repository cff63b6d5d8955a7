"""The departure and the scenario for which a matrix or a catchment is modelled."""

from typing import Any

from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ..predict.departure import DepartureEditor, describe
from ..scenarios.chooser import ScenarioCombo
from ..scenarios.scenario_layers import ScenarioLayers
from ..workspace import Workspace


class ConditionsForm(QObject):
    changed = pyqtSignal()

    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers, parent: QWidget) -> None:
        super().__init__(parent)
        self._workspace, self._scenarios = workspace, scenarios
        self.departure = DepartureEditor()
        self.scenario = ScenarioCombo(scenarios)
        self.departure.edited.connect(self.changed)
        self.departure.refused.connect(workspace.warn)
        scenarios.changed.connect(self.changed)
        workspace.replaced.connect(self._follow_study)

    @property
    def description(self) -> str:
        at = self.departure.at
        return ", ".join(
            filter(None, [describe(at) if at else tr("any time"), self._scenarios.name])
        )

    def rows(self) -> list[tuple[str, QWidget]]:
        return [(tr("Departure"), self.departure), (tr("Scenario"), self.scenario)]

    def arguments(self) -> dict[str, Any]:
        return {"at": self.departure.at, "scenario": self._scenarios.changes()}

    def take_departure(self, other: "ConditionsForm") -> None:
        self.departure.show_departure(other.departure.at)
        self.changed.emit()

    def _follow_study(self) -> None:
        if summary := self._workspace.summary:
            self.departure.set_has_times(summary["has_times"])
            if not summary["has_times"]:
                self.departure.show_departure(None)
