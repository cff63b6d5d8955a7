"""The Predict page: markers on the map, and each model's route through them."""

from qgis.PyQt.QtWidgets import QComboBox, QToolButton, QWidget

from ...bridge.messages import tr
from ..map import answer_layers, project_layers
from ..map.places import Place
from ..map.tools import ClickTool, MarkerTool
from ..scenarios.chooser import ScenarioCombo
from ..scenarios.scenario_layers import ScenarioLayers
from ..study_layers import StudyLayers
from ..widgets import dialogs
from ..widgets.builders import Text, button, column, form, group, icon_button, narrow, row
from ..workspace import Workspace
from . import keeping
from .departure import DepartureEditor
from .query import Query
from .readout import Readout
from .reference_box import ReferenceBox
from .road_use_box import RoadUseBox

_STATE_KEY = "predict"
_FORMATS = {".gpkg": "GeoPackage", ".shp": "Shapefile", ".geojson": "GeoJSON", ".gpx": "GPX"}


class PredictPage(QWidget):
    def __init__(
        self, workspace: Workspace, layers: StudyLayers, scenarios: ScenarioLayers
    ) -> None:
        super().__init__()
        self._workspace = workspace
        self.query = query = Query(workspace, scenarios)
        tip = tr("Click the origin and the destination, or press Enter for the map's centre.")
        self.place_button = button(tr("Place markers"), lambda: self.tool.toggle(), tip)
        self.tool = MarkerTool(workspace.iface.mapCanvas(), self.place_button)
        tip = tr(
            "Add a stop on the way. You can also drag a route. Right-click a stop to remove it."
        )
        self.stop_button = QToolButton(text=tr("+ Stop"), toolTip=tip, enabled=False)
        self.stop_button.setAccessibleName(tr("Add a stop"))
        self.stop_tool = ClickTool(workspace.iface.mapCanvas(), self.stop_button)
        tip = tr("Swap the origin and the destination, and reverse the stops")
        self.swap_button = QToolButton(text=tr("Swap"), toolTip=tip, clicked=query.swap)
        self.hint = Text()
        self.departure = DepartureEditor()
        self.driver = _driver_editor()
        self.scenario = ScenarioCombo(scenarios)
        self.scenario.setToolTip(tr("Changes to the network. Make them on the Scenarios page."))
        self.keep_button = button(
            tr("&Keep"), self._keep, tr("Add these routes to a lasting layer"), "/mActionAdd.svg"
        )
        self.export_button = button(tr("E&xport…"), self._export, "", "/mActionFileSaveAs.svg")
        self.readout = Readout(query, row(self.keep_button, self.export_button))
        self.reference = ReferenceBox(workspace, query, layers)
        self.road_use = RoadUseBox(workspace, query)
        self._tool_hints = {
            self.stop_tool: tr("Click where the trip stops on its way."),
            self.reference.tool: tr("Click a test trip on the map."),
        }
        self.tools = [self.tool, *self._tool_hints]
        self._controls = QWidget()
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        clear = icon_button("/mActionDeleteSelected.svg", tr("Clear the markers"), self.query.clear)
        column(
            self._controls,
            row(self.place_button, self.stop_button, self.swap_button, clear),
            # Above the readout, whose height varies, so the test-trip arrows never move.
            form(
                (tr("Dep&arture"), self.departure),
                (tr("Driver"), self.driver),
                (tr("Scenario"), self.scenario),
                (tr("Score against"), self.reference),
            ),
            self.readout,
            group(tr("Where drivers go"), self.road_use),
        ).setContentsMargins(0, 0, 0, 0)
        column(self, self.hint, self._controls).addStretch()

    def _connect(self) -> None:
        query = self.query
        self.tool.clicked.connect(query.click)
        for tool in self.tools:
            tool.button().toggled.connect(self._show_hint)
        self.tool.moved.connect(query.move)
        self.tool.stop_inserted.connect(query.insert_stop)
        self.tool.stop_removed.connect(query.remove_stop)
        self.stop_button.clicked.connect(self._toggle_stop_tool)
        self.stop_tool.clicked.connect(self._add_stop)
        self.stop_tool.dismissed.connect(self.tool.start)
        self.tool.dismissed.connect(query.clear)
        self.departure.edited.connect(self._send_departure)
        self.departure.refused.connect(self._workspace.warn)
        self.driver.activated.connect(self._send_departure)
        self.driver.lineEdit().editingFinished.connect(self._send_departure)
        query.asked.connect(self._show_question)
        query.answered.connect(self._draw_answer)
        query.answered.connect(self._show_answer)
        self._workspace.replaced.connect(self._restore)
        self._workspace.changed.connect(self._show_study)
        for signal in (query.asked, self.readout.changed):
            signal.connect(self._remember)
        self._workspace.saving.connect(self._remember)

    def _remember(self) -> None:
        state = {
            "question": self.query.state(),
            "readout": self.readout.state(),
            "road_use": self.query.wants_road_use,
        }
        self._workspace.remember_page(_STATE_KEY, state)

    def _restore(self) -> None:
        """Set the page up as the project has it. `_show_study` follows, and asks the question."""
        summary = self._workspace.summary
        state = self._workspace.remembered(_STATE_KEY) or {}
        is_same_network = state.get("network") == self._workspace.network
        self.query.restore(state.get("question", {}) if is_same_network else {})
        self.reference.restore()
        self.readout.restore(state.get("readout", {}))
        self.road_use.restore(state.get("road_use", False))
        self.driver.clear()
        self.driver.addItems(["", *summary["drivers"]] if summary else [])
        self._show_departure()

    def _show_study(self) -> None:
        summary = self._workspace.summary
        self._controls.setEnabled(summary is not None and self._workspace.is_ready)
        if summary is not None:
            self.driver.setEnabled(bool(summary["drivers"]))
            blank = tr("Any driver") if summary["drivers"] else tr("The trips name no drivers")
            self.driver.lineEdit().setPlaceholderText(blank)
            self.departure.set_has_times(summary["has_times"])
            drawn = project_layers.find("route")
            roles = {f"route/{model}" for model in summary["models"]}
            project_layers.remove(x for x in drawn if project_layers.role_of(x) not in roles)
        self.query.ask()

    def _toggle_stop_tool(self) -> None:
        (self.tool if self.stop_tool.isActive() else self.stop_tool).toggle()

    def _add_stop(self, place: Place) -> None:
        self.tool.start()
        self.query.add_stop(place)

    def _send_departure(self) -> None:
        self.query.set_departure(self.departure.at, self.driver.currentText().strip() or None)

    def _show_departure(self) -> None:
        self.departure.show_departure(self.query.at)
        self.driver.setEditText(self.query.driver or "")

    def _show_question(self) -> None:
        self.tool.put_markers(self.query.places)
        self._show_hint()

    def _draw_answer(self) -> None:
        prediction, start = self.query.prediction, self.query.start
        if prediction is not None:
            # An early painting would overlap any older routes, and would delay a road-use map.
            has_routes = any(each.featureCount() for each in project_layers.find("route"))
            if not has_routes and not prediction["road_use"]:
                self.tool.early_routes.start()
            answer_layers.draw_routes(prediction)
            reference = prediction["reference"]
            # Expected scores come with the nearby trips that were too few to score against.
            kind = "nearby" if reference["kind"] == "expected" else reference["kind"]
            answer_layers.draw_reference(kind, reference["lines"])
        else:
            project_layers.empty("route", "reference")
        if start is not None:
            answer_layers.draw_reference("onward", start["onward"])

    def _show_answer(self) -> None:
        query = self.query
        prediction = query.prediction
        if not query.is_waiting:
            self.tool.put_markers(query.snapped_places())
        if query.trip is not None:  # It has set the markers, the departure and the driver.
            self._show_departure()
            self._remember()
        for control in (self.stop_button, self.swap_button):
            control.setEnabled(len(query.places) >= 2)
        if self.stop_tool.isActive() and not self.stop_button.isEnabled():
            self.tool.start()
        self.keep_button.setEnabled(prediction is not None)
        self.export_button.setEnabled(prediction is not None)
        self._show_hint()

    def _show_hint(self) -> None:
        workspace, query = self._workspace, self.query
        if workspace.summary is None:
            hint = workspace.why_no_study
        elif query.is_waiting and query.prediction is None:
            hint = tr("Working…")
        elif not self.place_button.isChecked():
            hints = (each for tool, each in self._tool_hints.items() if tool.button().isChecked())
            hint = next(hints, tr("Press Place markers to click or drag a trip."))
        elif query.start is not None and query.start["onward"]:
            hint = tr("Click the destination. Gold lines: where test trips from here went.")
        elif query.start is not None:
            hint = tr("Click the destination. No test trip passes here.")
        elif len(query.places) > 2:
            hint = tr("Drag a stop, or right-click to remove it.")
        elif query.places:
            hint = tr("Drag a marker or route, or click a new origin.")
        else:
            hint = tr("Click the origin on the map.")
        self.hint.say(hint)

    def _keep(self) -> None:
        if self.query.prediction is not None:
            keeping.keep(self._workspace, self.query.prediction)

    def _export(self) -> None:
        prediction = self.query.prediction
        if path := dialogs.file_to_write(self, tr("Export the routes"), "routes", _FORMATS):
            self._workspace.save("export_routes", {"predictions": [prediction]}, path)


def _driver_editor() -> QComboBox:
    editor = narrow(QComboBox())
    editor.setEditable(True)
    editor.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
    return editor
