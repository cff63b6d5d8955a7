"""The Data page: from roads and GPS to a trained study."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QWidget

from ...bridge.messages import tr
from ...layers import MAP_LAYERS
from ...paths import full_path
from ..map.places import bring_into_view, overlaps_view
from ..study_layers import StudyLayers
from ..widgets.builders import button, column, form, row
from ..workspace import Workspace
from .inputs_box import InputsBox
from .reading_box import ReadingBox
from .study_jobs import StudyJobs, home_folder

#: Above this, the matched routes are drawn only on request: their layer takes 3 kB for each.
_MOST_ROUTES_UNASKED = 200_000
_TYPING_PAUSE_MS = 400


class DataPage(QWidget):
    first_model_trained = pyqtSignal()  #: By a job that was started here.

    def __init__(self, workspace: Workspace, layers: StudyLayers) -> None:
        super().__init__()
        self._workspace = workspace
        self._layers = layers
        self._wants_sample = False  #: It was asked for before the engine was ready.
        self._awaited_version = ""  #: Of the routes to draw, once the summary describes them.
        self._awaits_model = False
        self._awaits_opening = False  #: Of a study whose folder she has just chosen.
        self._gps_to_hide = self._hidden_gps = ""  #: Ids of layers.
        self.inputs = InputsBox(workspace)
        self._jobs = StudyJobs(workspace, self.inputs)
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.setDialogTitle(tr("A study to open, or a folder for a new one"))
        self.folder.setToolTip(tr("Holds the routes and the models. Choose a study to open it."))
        match_and_train = partial(self._start, partial(self._jobs.match, then_train=True))
        self.run_button = button(tr("Match &and train"), match_and_train, icon="/mActionStart.svg")
        self.sample_button = button(tr("Try the sample city"), self.try_sample)
        self.steps_button = QPushButton(tr("Run a single step"))
        self.layers_button = QPushButton(tr("Show a la&yer"))
        self.reading = ReadingBox(workspace, self.inputs)
        self._typing = QTimer(self, singleShot=True, timeout=self._open_typed_folder)
        self._add_menus()
        self._lay_out()
        self._connect()

    def shut_down(self) -> None:
        self._typing.stop()
        self._show_gps_again()
        self.reading.shut_down()
        self.inputs.shut_down()

    def try_sample(self) -> None:
        self._wants_sample = not self._workspace.is_ready
        self._jobs.try_sample()

    def show_matched(self) -> None:
        summary = self._workspace.summary
        if summary is None or sum(summary["routes"].values()) <= _MOST_ROUTES_UNASKED:
            self._layers.show("matched", self._hide_gps)
            return
        self._hide_gps()
        sentence = tr(
            "The matched routes are not drawn, as their layer would take much disk space; to make"
            " it, press Show a layer on the Data page."
        )
        self._workspace.warn(sentence)

    def _lay_out(self) -> None:
        column(
            self,
            self.inputs,
            form((tr("Study &folder"), self.folder)),
            self.run_button,
            row(self.steps_button, self.layers_button),
            self.sample_button,
            self.reading,
        ).addStretch()

    def _add_menus(self) -> None:
        steps = {
            "match": (tr("Match only"), self._jobs.match),
            "train": (tr("Train only"), self._jobs.train),
            "add": (tr("Add this GPS to the study, and train"), self._jobs.add),
            "import": (tr("Import matched routes, and train…"), self._jobs.import_routes),
            "roads": (tr("Make a study of the roads alone"), self._jobs.import_roads),
        }
        self.steps_button.setMenu(QMenu(self))
        self.steps = {
            name: self.steps_button.menu().addAction(title, partial(self._start, job))
            for name, (title, job) in steps.items()
        }
        self.layers_button.setMenu(QMenu(self))
        self.layer_actions = {
            name: self.layers_button.menu().addAction(
                tr(layer.title), partial(self._layers.show, name)
            )
            for name, layer in MAP_LAYERS.items()
        }

    def _connect(self) -> None:
        workspace = self._workspace
        self.folder.fileChanged.connect(lambda: self._typing.start(_TYPING_PAUSE_MS))
        self.inputs.changed.connect(self._update_controls)
        self._jobs.writing_started.connect(self._show_folder)
        self._jobs.writing_started.connect(self.reading.follow_study)
        self._jobs.asked.connect(self.reading.refuse)
        self._jobs.routes_written.connect(self._await_routes)
        self._jobs.training_started.connect(self._await_model)
        workspace.recalled.connect(self._reset)
        workspace.replaced.connect(self._show_folder_unless_typing)
        workspace.replaced.connect(self._show_gps_again)
        workspace.changed.connect(self._show_study)
        workspace.jobs.changed.connect(self._update_controls)

    def _start(self, job: Callable[[], None]) -> None:
        if self._typing.isActive():
            self._open_typed_folder()
        job()

    def _update_controls(self) -> None:
        summary = self._workspace.summary
        for control in (self.run_button, self.steps_button, self.sample_button):
            control.setEnabled(self._jobs.can_start)
        self.steps["train"].setEnabled(summary is not None)
        self.steps["add"].setEnabled(summary is not None)
        self.layers_button.setEnabled(summary is not None)
        for name, action in self.layer_actions.items():
            action.setEnabled(summary is not None and name in summary["layers"])
        self.folder.lineEdit().setPlaceholderText(self._jobs.new_folder())

    def _reset(self) -> None:
        """A job that was started in the last project must not move the map or the dock now."""
        self._awaited_version, self._awaits_model, self._awaits_opening = "", False, False
        self._show_folder()

    def _open_typed_folder(self) -> None:
        self._typing.stop()
        typed = self.folder.filePath().strip()
        path = Path(typed)
        if path.parts[:1] == ("~",):  # A name such as "~old" is a folder's, not a user's.
            path = path.expanduser()
        folder = str(full_path(typed, within=home_folder())) if typed else ""
        if folder != self._workspace.folder:
            self._awaited_version = ""
            self._workspace.open(folder)
            self._awaits_opening = True

    def _show_folder(self) -> None:
        self.folder.setFilePath(self._workspace.folder)
        self._typing.stop()

    def _show_folder_unless_typing(self) -> None:
        if not self.folder.lineEdit().hasFocus():
            self._show_folder()

    def _await_routes(self, version: str, gps_layer_id: str) -> None:
        self._awaited_version, self._gps_to_hide = version, gps_layer_id
        self._workspace.refresh()
        self._show_study()

    def _await_model(self) -> None:
        self._awaits_model = True

    def _show_study(self) -> None:
        workspace, summary = self._workspace, self._workspace.summary
        self._update_controls()
        if self._wants_sample and workspace.is_ready:
            self.try_sample()
        if summary is None:
            return
        west, south, east, north = summary["extent"]
        corners, canvas = [(west, south), (east, north)], workspace.iface.mapCanvas()
        if self._awaits_opening and not overlaps_view(corners, canvas):
            bring_into_view(corners, canvas, always=True)
        self._awaits_opening = False
        if summary["version"] == self._awaited_version:
            self._awaited_version = ""
            bring_into_view(corners, canvas, always=True)
            if "matched" in summary["layers"]:
                self.show_matched()
        if self._awaits_model and set(summary["models"]) - {"shortest"}:
            self._awaits_model = False
            self.first_model_trained.emit()

    def _hide_gps(self) -> None:
        """Untick the layer that was just matched, whose fixes would bury the routes."""
        node = QgsProject.instance().layerTreeRoot().findLayer(self._gps_to_hide)
        self._gps_to_hide = ""
        if node is not None and node.itemVisibilityChecked():
            node.setItemVisibilityChecked(False)
            self._hidden_gps = node.layerId()
            sentence = tr("The layer '{}' is unticked, so that it does not cover the routes.")
            self._workspace.tell(sentence.format(node.name()))

    def _show_gps_again(self) -> None:
        node = QgsProject.instance().layerTreeRoot().findLayer(self._hidden_gps)
        self._hidden_gps = ""
        if node is not None:
            node.setItemVisibilityChecked(True)
