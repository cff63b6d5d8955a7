"""The dock: the engine's status, its pages in the order of the work, and the running jobs."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

from qgis.gui import QgsDockWidget, QgsMapToolPan
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QWidget

from ..bridge.messages import TITLE, tr
from .data.page import DataPage
from .map.source_picker import SourcePicker
from .map.tools import ClickTool
from .page_layers import PREDICT_LAYERS, SCENARIOS_LAYERS, TRAFFIC_LAYERS, PageLayers
from .predict.page import PredictPage
from .scenarios.page import ScenariosPage
from .scenarios.scenario_layers import ScenarioLayers
from .scores.page import ScoresPage
from .setup_panel import SetupPanel
from .study_layers import StudyLayers
from .traffic.page import TrafficPage
from .widgets.builders import column
from .widgets.job_list import JobList
from .widgets.tabs import Tabs
from .workspace import Workspace

DATA, PREDICT = range(2)


class Dock(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(TITLE, iface.mainWindow())
        self.setObjectName("RoutePredictorDock")
        self.workspace = workspace = Workspace(iface, self)
        self._layers = layers = StudyLayers(workspace)
        self.scenarios = scenarios = ScenarioLayers(workspace)
        self._pan_tool = QgsMapToolPan(iface.mapCanvas())
        self.setup = SetupPanel(self)
        self.data_page = DataPage(workspace, layers)
        self.predict_page = PredictPage(workspace, layers, scenarios)
        self.traffic_page = TrafficPage(workspace, self._pan_tool, scenarios)
        self.scenarios_page = ScenariosPage(workspace, scenarios)
        self.scores_page = ScoresPage(workspace, self.predict_page.reference.pick)
        #: By the numbers that projects store. A new page goes last here, wherever its tab is.
        self.numbered_pages = [
            *(self.data_page, self.predict_page, self.scores_page),
            *(self.traffic_page, self.scenarios_page),
        ]
        self._page_layers = PageLayers(self)
        self.job_list = JobList(workspace.jobs)
        self.pages = Tabs()
        self._tools: dict[QWidget, Sequence[ClickTool]] = {}  #: Each page's map tools.
        self._layer_kinds: dict[QWidget, Sequence[str]] = {}  #: And the kinds of its map answers.
        # Nest the widgets from the outside in, since Qt restyles all that gets a new ancestor.
        self.setWidget(QWidget())
        column(self.widget(), self.setup, self.pages, self.job_list).setContentsMargins(2, 2, 2, 2)
        self._add_page(self.data_page, tr("Data"))
        self._add_page(self.predict_page, tr("Predict"), self.predict_page.tools, PREDICT_LAYERS)
        self._add_page(self.traffic_page, tr("Traffic"), self.traffic_page.tools, TRAFFIC_LAYERS)
        self._add_page(
            self.scenarios_page, tr("Scenarios"), self.scenarios_page.tools, SCENARIOS_LAYERS
        )
        self._add_page(self.scores_page, tr("Scores"))
        # Otherwise the scroll bar would come and go with the readout, and move the controls.
        self.pages.widget(PREDICT).setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setup.ready.connect(self._use_engine)
        self.setup.busy.connect(lambda: workspace.set_ready(False))
        self.data_page.first_model_trained.connect(self._turn_to_predict)
        self.predict_page.reference.tool.clicked.connect(lambda: self.turn_to(self.predict_page))
        self.pages.tabBarClicked.connect(self._show_streets)
        self.pages.currentChanged.connect(self._hand_over_map)
        workspace.replaced.connect(self._update_map_tool)
        self.closed.connect(self._unset_map_tools)
        workspace.recall()

    def shut_down(self) -> None:
        """Stop the engine and its jobs, and remove the map tools. The project keeps its layers."""
        self.setup.shut_down()
        self.workspace.shut_down()
        self.data_page.shut_down()
        self.scenarios.shut_down()
        self._page_layers.shut_down()
        for part in (*self.findChildren(SourcePicker), *chain(*self._tools.values())):
            part.shut_down()
        self._pan_tool.canvas().unsetMapTool(self._pan_tool)
        self._pan_tool.deleteLater()

    @property
    def page(self) -> QWidget:
        """The one that is shown."""
        return self.pages.currentWidget().widget()

    def turn_to(self, page: QWidget) -> None:
        self.pages.setCurrentIndex(list(self._tools).index(page))

    def _add_page(
        self, page: QWidget, title: str, tools: Sequence[ClickTool] = (), layers: Sequence[str] = ()
    ) -> None:
        self._tools[page], self._layer_kinds[page] = tools, layers
        self.pages.add_scrolling(page, title)

    def _use_engine(self) -> None:
        self.workspace.set_ready(True)
        self.data_page.inputs.propose()

    def _turn_to_predict(self) -> None:
        if self.pages.currentIndex() == DATA:
            self.pages.setCurrentIndex(PREDICT)

    def _show_streets(self, clicked: int) -> None:
        """A page with map tools needs a map."""
        if list(self._tools.values())[clicked]:
            self._layers.show_streets()

    def _hand_over_map(self, shown: int) -> None:
        """Show this page's layers, and stop the other pages' tools."""
        if kinds := self._layer_kinds[self.page]:
            self._page_layers.show(kinds)
        for index, tools in enumerate(self._tools.values()):
            if index != shown and any(tool.isActive() for tool in tools):
                self.workspace.iface.mapCanvas().setMapTool(self._pan_tool)
        self._update_map_tool()

    def _update_map_tool(self) -> None:
        """While the Predict page shows a study, a click on the map places a marker."""
        is_shown = self.pages.currentIndex() == PREDICT and self.isVisible()
        if self.workspace.summary is None:
            self._unset_map_tools()
        elif is_shown and not any(tool.isActive() for tool in self.predict_page.tools):
            self.predict_page.tool.start()

    def _unset_map_tools(self) -> None:
        for tool in chain(*self._tools.values()):
            tool.stop()
