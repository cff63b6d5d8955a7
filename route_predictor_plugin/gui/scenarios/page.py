"""The Scenarios page: changes to the network, and what they do to all trips."""

from functools import partial
from pathlib import Path
from typing import Any

from qgis.gui import QgsCheckableComboBox
from qgis.PyQt.QtCore import QSignalBlocker, Qt, QUrl
from qgis.PyQt.QtGui import QDesktopServices
from qgis.PyQt.QtWidgets import QComboBox, QWidget

from ...bridge.messages import tr
from ...layers import Answer
from ..map import project_layers
from ..widgets import dialogs
from ..widgets.builders import Text, button, column, group, narrow, row, tooltip
from ..widgets.tabs import Tabs
from ..workspace import Workspace
from .change_list import ChangeList
from .changes import closure_of
from .chooser import ScenarioBar
from .comparison import Comparison
from .demand_box import DemandBox
from .flows_box import FlowsBox
from .found_closures import FoundClosuresBox
from .found_closures_layers import show_diversion
from .results_box import ResultsBox
from .scenario_layers import ScenarioLayers
from .tool_box import ToolBox

_STATE_KEY = "scenarios"
CHANGES, TRIPS, RESULTS, REAL_CLOSURES = range(4)


class ScenariosPage(QWidget):
    def __init__(self, workspace: Workspace, scenarios: ScenarioLayers) -> None:
        super().__init__()
        self._workspace, self._scenarios = workspace, scenarios
        self._closed_roads: list[int] = []  #: An older project's, until they are a scenario.
        self.obstacle = Text()  #: Why the page, or its Compare button, is disabled.
        self.bar = ScenarioBar(workspace, scenarios)
        self.listing = ChangeList(workspace, scenarios)
        self.tool_box = ToolBox(workspace, scenarios, self.listing)
        self.demand = DemandBox(workspace)
        self.flows = FlowsBox(workspace, scenarios, self.demand)
        self.comparison = Comparison(workspace, scenarios, self.demand)
        self.results = ResultsBox(workspace, scenarios, self.comparison)
        tip = tr("Try the ticked scenarios on all trips, against today's roads")
        self.run_button = button(tr("&Compare"), self.comparison.run, tip, "/mActionStart.svg")
        self.options = narrow(QgsCheckableComboBox(accessibleName=tr("Scenarios to compare")))
        self.options.setInsertPolicy(QComboBox.InsertPolicy.NoInsert)
        self.options.setDefaultText(tr("(no scenario)"))
        tip = tr("Write one page with the maps, the figures and the assumptions")
        self.report_button = button(tr("&Report…"), self._write_report, tip)
        self.found = FoundClosuresBox(workspace)
        self.tabs = Tabs()
        self.tools = [*self.tool_box.tools, self.flows.through.tool]
        self._controls = QWidget()
        self._lay_out()
        self._connect()

    def _lay_out(self) -> None:
        column(self, self.obstacle, self._controls).setContentsMargins(4, 6, 4, 0)
        run = row(self.run_button, self.options, self.report_button)
        column(self._controls, self.bar, run, self.tabs).setContentsMargins(0, 0, 0, 0)
        flows = group(tr("Flows on every road"), self.flows, is_collapsed=True)
        self._add_tab(tr("Changes"), self.tool_box, self.listing, is_filled=True)
        self._add_tab(tr("Trips"), self.demand, flows)
        self._add_tab(tr("Results"), self.results)
        # Otherwise the scroll bar would come and go with the tables, and move the controls.
        self.tabs.widget(RESULTS).setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self._add_tab(tr("Real closures"), self.found)

    def _add_tab(self, title: str, *parts: QWidget, is_filled: bool = False) -> None:
        """With `is_filled`, the last part takes the spare height."""
        tab = QWidget()
        self.tabs.add_scrolling(tab, title)
        layout = column(tab, *parts)
        layout.setContentsMargins(4, 6, 4, 4)
        if is_filled:
            layout.setStretchFactor(parts[-1], 1)
        else:
            layout.addStretch()

    def _connect(self) -> None:
        workspace, comparison = self._workspace, self.comparison
        self.options.checkedItemsChanged.connect(self._take_options)
        self.options.lineEdit().textChanged.connect(self._count_options)
        self._scenarios.listed.connect(self._list_options)
        self._scenarios.changed.connect(self._prepare)
        self._scenarios.created.connect(partial(self.tabs.setCurrentIndex, CHANGES))
        self.found.scenario_made.connect(self._scenarios.create)
        self.demand.asking.connect(partial(self.tabs.setCurrentIndex, TRIPS))
        comparison.answered.connect(partial(self.tabs.setCurrentIndex, RESULTS))
        # Queued, so that the job has ended before the dialog opens.
        comparison.reported.connect(self._offer_report, Qt.ConnectionType.QueuedConnection)
        comparison.changed.connect(self._update_controls)
        self.tabs.currentChanged.connect(self._stop_tools)
        # A diversion has the colours of an option's map, and would cover it.
        self.tabs.currentChanged.connect(lambda tab: show_diversion(tab == REAL_CLOSURES))
        workspace.replaced.connect(self._restore)
        for signal in (self.demand.changed, self.flows.changed, comparison.answered):
            signal.connect(self._remember)
        for signal in (workspace.changed, workspace.saving):
            signal.connect(self._remember)

    def showEvent(self, event: object) -> None:
        self._prepare()

    def _prepare(self) -> None:
        if self.isVisible():
            self.comparison.prepare()

    def _stop_tools(self) -> None:
        """A click on the map must not change the scenario while its tools are out of sight."""
        for tool in self.tools:
            tool.stop()

    def _update_controls(self) -> None:
        workspace, comparison = self._workspace, self.comparison
        self._controls.setEnabled(workspace.summary is not None and workspace.is_ready)
        if workspace.summary is None:
            self.obstacle.say(workspace.why_no_study)
        elif not workspace.has_route_choice:
            self.obstacle.say(tr("To compare scenarios, train route choice on the Data page."))
        else:
            self.obstacle.say()
        can_run = workspace.has_route_choice and bool(comparison.options())
        for control in (self.run_button, self.report_button):
            if comparison.is_running:
                control.clearFocus()  # Or it would pass to the list, and highlight its text.
            control.setEnabled(can_run and not comparison.is_running)

    def _list_options(self) -> None:
        options = self.comparison.options()
        with QSignalBlocker(self.options):
            self.options.clear()
            for layer in self.comparison.candidates():
                state = Qt.CheckState.Checked if layer in options else Qt.CheckState.Unchecked
                self.options.addItemWithCheckState(layer.name(), state, layer.id())
        self.options.view().setMinimumWidth(self.options.view().sizeHintForColumn(0))
        self._count_options()

    def _count_options(self) -> None:
        """The box would list the ticked names, for which it is too narrow."""
        ticked = self.options.checkedItems()
        self.options.setToolTip(tooltip("; ".join(ticked)))
        if len(ticked) > 1:
            self.options.setEditText(
                tr("{} of {} scenarios").format(len(ticked), self.options.count())
            )
        self.options.lineEdit().setCursorPosition(0)

    def _take_options(self) -> None:
        ticked = self.options.checkedItemsData()
        candidates = [each.id() for each in self.comparison.candidates()]
        self.comparison.leave_out([each for each in candidates if each not in ticked])
        self._remember()

    def _write_report(self) -> None:
        path = dialogs.file_to_write(
            self, tr("Write the report"), tr("Scenarios"), {".html": "HTML"}
        )
        if path and (not Path(path).exists() or dialogs.may_replace(self, path)):
            self.comparison.run(report=path)

    def _offer_report(self, path: str) -> None:
        question = tr("The report is in {}. Open it now?").format(path)
        if dialogs.choose(self, question, [tr("Open")]) == 0:
            QDesktopServices.openUrl(QUrl.fromLocalFile(path))

    def _remember(self) -> None:
        state = {
            "traced": self.flows.through.roads,
            "closed": self._closed_roads,
            "flows": self.flows.result,
            "tab": self.tabs.currentIndex(),
            "comparison": self.comparison.state(),
            **self.demand.state(),
        }
        self._workspace.remember_page(_STATE_KEY, state)

    def _restore(self) -> None:
        workspace = self._workspace
        state = workspace.remembered(_STATE_KEY) or _state_before_scenarios(workspace)
        if state.get("network") != workspace.network:
            if workspace.summary is not None and (state.get("closed") or state.get("traced")):
                sentence = tr(
                    "The closed or traced roads were picked in another study, or before this one"
                    " was matched again, so they were cleared; pick them again."
                )
                workspace.warn(sentence)
            state |= {"closed": [], "traced": [], "flows": None}
        self.demand.restore(state)
        self.flows.through.show_roads(state.get("traced", []))
        self.flows.show_result(state.get("flows"))
        self.comparison.restore(state.get("comparison", {}))
        self._list_options()
        self.tabs.setCurrentIndex(state.get("tab", CHANGES))
        self._closed_roads = state.get("closed", [])
        if self._closed_roads:
            workspace.ask("describe_roads", {"roads": self._closed_roads}, self._close_again)

    def _close_again(self, roads: Answer) -> None:
        if self._scenarios.create(tr("Closed roads"), [closure_of(roads["lines"])]):
            project_layers.remove(project_layers.find("closed"))
            self._closed_roads = []
            self._remember()


def _state_before_scenarios(workspace: Workspace) -> dict[str, Any]:
    """In an older project, the Predict page holds the closed roads and the flows' inputs."""
    state = workspace.remembered("predict") or {}
    return {**state, "closed": state.get("question", {}).get("closed", [])}
