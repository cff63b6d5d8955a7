"""The dock: the engine's status, three pages in the order of the work, and the running jobs."""

from typing import Any

from qgis.gui import QgsDockWidget, QgsScrollArea
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QFrame, QTabWidget, QWidget

from ..bridge.messages import TITLE, tr
from .data.page import DataPage
from .map.source_picker import SourcePicker
from .predict.page import PredictPage
from .scores.page import ScoresPage
from .setup_panel import SetupPanel
from .study_layers import StudyLayers
from .widgets.builders import column
from .widgets.job_list import JobList
from .workspace import Workspace

DATA, PREDICT, SCORES = range(3)


class Dock(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(TITLE, iface.mainWindow())
        self.setObjectName("RoutePredictorDock")
        self.workspace = workspace = Workspace(iface, self)
        layers = StudyLayers(workspace)
        self.setup = SetupPanel(self)
        self.data_page = DataPage(workspace, layers)
        self.predict_page = PredictPage(workspace, layers)
        self.scores_page = ScoresPage(workspace, self.predict_page.reference.pick)
        self.job_list = JobList(workspace.jobs)
        self.pages = QTabWidget()
        # Nest the widgets from the outside in, since Qt restyles all that gets a new ancestor.
        self.setWidget(QWidget())
        column(self.widget(), self.setup, self.pages, self.job_list).setContentsMargins(2, 2, 2, 2)
        self._add_page(self.data_page, tr("Data"))
        self._add_page(self.predict_page, tr("Predict"))
        self._add_page(self.scores_page, tr("Scores"))
        # Otherwise the scroll bar would come and go with the readout, and move the controls.
        self.pages.widget(PREDICT).setVerticalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOn)
        self.setup.ready.connect(self._use_engine)
        self.setup.busy.connect(lambda: workspace.set_ready(False))
        self.data_page.first_model_trained.connect(self._turn_to_predict)
        self.predict_page.reference.tool.clicked.connect(
            lambda: self.pages.setCurrentIndex(PREDICT)
        )
        self.pages.currentChanged.connect(self._update_map_tool)
        workspace.replaced.connect(self._update_map_tool)
        self.closed.connect(self._unset_map_tools)
        workspace.recall()

    def shut_down(self) -> None:
        """Stop the engine and its jobs, and remove the map tools. The project keeps its layers."""
        self.setup.shut_down()
        self.workspace.shut_down()
        self.data_page.shut_down()
        for part in (*self.findChildren(SourcePicker), *self.predict_page.tools):
            part.shut_down()

    def _add_page(self, page: QWidget, title: str) -> None:
        area = QgsScrollArea()
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        self.pages.addTab(area, title)
        area.setWidget(page)

    def _use_engine(self) -> None:
        self.workspace.set_ready(True)
        self.data_page.inputs.propose()

    def _turn_to_predict(self) -> None:
        if self.pages.currentIndex() == DATA:
            self.pages.setCurrentIndex(PREDICT)

    def _update_map_tool(self) -> None:
        """While the Predict page shows a study, a click on the map places a marker."""
        is_shown = self.pages.currentIndex() == PREDICT and self.isVisible()
        if self.workspace.summary is None:
            self._unset_map_tools()
        elif is_shown and not any(tool.isActive() for tool in self.predict_page.tools):
            self.predict_page.tool.start()

    def _unset_map_tools(self) -> None:
        for tool in self.predict_page.tools:
            tool.canvas().unsetMapTool(tool)
