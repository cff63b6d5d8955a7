"""The Traffic page: one period, and a tab for each question about it."""

from functools import partial
from itertools import permutations
from typing import Any

from qgis.gui import QgsMapTool
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import tr
from ...layers import NETWORK, TURNS
from ..counted_period import CountedPeriod
from ..map import project_layers
from ..scenarios.scenario_layers import ScenarioLayers
from ..widgets import dialogs
from ..widgets.builders import Text, button, column
from ..widgets.tabs import Tabs
from ..workspace import Workspace
from .catchment_box import CatchmentBox
from .click_box import ClickBox
from .junction_box import JunctionBox
from .map_box import MapBox
from .matrix_box import MatrixBox
from .road_box import RoadBox

_STATE_KEY = "traffic"


class TrafficPage(QWidget):
    def __init__(
        self, workspace: Workspace, pan_tool: QgsMapTool, scenarios: ScenarioLayers
    ) -> None:
        super().__init__()
        self._workspace, self._pan_tool = workspace, pan_tool
        self.hint = Text()
        self.period = CountedPeriod(workspace)
        self.period.add_label(tr("Period"))
        self.map = MapBox(workspace, self.period)
        self.road = RoadBox(workspace, self.period)
        self.junction = JunctionBox(workspace, self.period)
        self._observed = (self.map, self.road, self.junction)
        self.matrix = MatrixBox(workspace, self.period, scenarios)
        self.catchment = CatchmentBox(workspace, self.period, scenarios)
        #: By the names under which the project keeps their state.
        self._boxes: dict[str, MapBox | ClickBox | MatrixBox] = {
            "map": self.map,
            "road": self.road,
            "junction": self.junction,
            "matrix": self.matrix,
            "catchment": self.catchment,
        }
        self.tools = [*self.road.tools, *self.junction.tools, *self.catchment.tools]
        self.network_button = button(
            tr("Export the routable network…"), self._export_network, "", "/mActionFileSaveAs.svg"
        )
        self.tabs = Tabs()
        self.tabs.setDocumentMode(True)
        self._controls = QWidget(enabled=False)
        column(self, self.hint, self._controls)
        layout = column(self._controls, self.period, self.tabs, self.network_button)
        layout.setContentsMargins(0, 0, 0, 0)
        for box, title in (
            (self.map, tr("Map")),
            (self.road, tr("Road")),
            (self.junction, tr("Junction")),
            (self.matrix, tr("Matrix")),
            (self.catchment, tr("Catchment")),
        ):
            box.layout().setContentsMargins(0, 6, 0, 0)
            self.tabs.addTab(box, title)
        self.tabs.currentChanged.connect(self._hand_over_map)
        self.tabs.currentChanged.connect(self._remember)
        for part in (self.period, *self._boxes.values()):
            part.changed.connect(self._remember)
        for one, other in permutations((self.matrix.conditions, self.catchment.conditions)):
            one.departure.edited.connect(partial(other.take_departure, one))
        workspace.saving.connect(self._remember)
        workspace.replaced.connect(self._restore)
        workspace.changed.connect(self._show_study)

    def _remember(self) -> None:
        state: dict[str, Any] = {name: box.state() for name, box in self._boxes.items()}
        state |= {"period": self.period.text(), "tab": self.tabs.currentIndex()}
        self._workspace.remember_page(_STATE_KEY, state)

    def _restore(self) -> None:
        """Her choices outlive the network. A click and a matrix's figures may be another city's."""
        state = self._workspace.remembered(_STATE_KEY) or {}
        is_same_network = state.get("network") == self._workspace.network
        dropped = {} if is_same_network else {"place": None, "result": None}
        self.period.set_text(state.get("period", ""))
        for name, box in self._boxes.items():
            box.restore(state.get(name, {}) | dropped)
        self.tabs.setCurrentIndex(state.get("tab", self.tabs.currentIndex()))

    def _show_study(self) -> None:
        workspace, summary = self._workspace, self._workspace.summary
        self._controls.setEnabled(summary is not None and workspace.is_ready)
        has_trips = summary is not None and "matched" in summary["layers"]
        for box in self._observed:
            box.setEnabled(has_trips)
        self.network_button.setEnabled(workspace.has_route_choice)
        self.network_button.setToolTip(
            tr("The roads and turns with their learned costs in this period, for other tools")
            if workspace.has_route_choice
            else tr("This needs the route-choice model.")
        )
        if summary is None:
            self.hint.say(workspace.why_no_study)
        elif has_trips:
            self.hint.say()
        else:
            self.hint.say(tr("This study has no trips; add GPS on the Data page."))

    def _hand_over_map(self) -> None:
        """Only the shown tab takes clicks, and only its layers show: they would overlap."""
        if not self.isVisible():  # A project is being restored, with its layers as they were.
            return
        shown = self.tabs.currentWidget()
        for tool in self.tools:
            if tool.isActive() and not shown.isAncestorOf(tool.button()):
                tool.canvas().setMapTool(self._pan_tool)
        for box in (*self._observed, self.catchment):
            for layer in project_layers.find(*box.roles):
                project_layers.reveal(layer, is_visible=box is shown)

    def _export_network(self) -> None:
        formats = {".gpkg": tr("GeoPackage: network and turns"), ".zip": "GMNS"}
        path = dialogs.file_to_write(self, tr("Export the routable network"), "network", formats)
        asked = {"study": self._workspace.folder, "period": self.period.text()}
        if path.lower().endswith(".zip"):
            parts = [("export_gmns", asked)]
        else:
            parts = [("export", asked | {"name": each.name}) for each in (NETWORK, TURNS)]
        if path:
            note = tr("Its period is: {}.").format(self.period.text() or tr("all times"))
            self._workspace.save_all(parts, path, note)
