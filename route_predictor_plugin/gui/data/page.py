"""The Data page: from roads and GPS to a trained study."""

import re
from collections.abc import Mapping
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QWidget

from ...bridge.messages import TITLE, tr
from ...bridge.tasks import engine_work
from ...settings import LAYERS, GpsSettings, ImportSettings, MatchSettings, TrainSettings
from ..map import project_layers
from ..map.places import bring_into_view
from ..map.study_layers import StudyLayers
from ..widgets import dialogs
from ..widgets.builders import Text, button, column, form, group, row
from ..workspace import WRITING, Workspace, study_stamp
from . import sample_city
from .inputs_box import InputsBox

#: The layer of matched routes takes some 3 kB for each.
_MOST_ROUTES_UNASKED = 200_000


class DataPage(QWidget):
    usable = pyqtSignal()  #: A study that was made here has a model to click on.

    def __init__(self, workspace: Workspace, layers: StudyLayers) -> None:
        super().__init__()
        self._workspace = workspace
        self._layers = layers
        self._wants_sample = False
        self._awaits_routes = ""  #: The version of the routes to show, once the study has them.
        self._awaits_model = False
        self.inputs = InputsBox(workspace)
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.setDialogTitle(tr("A study to open, or a folder for a new one"))
        self.folder.setToolTip(tr("Holds the routes and the models. Choose a study to open it."))
        self.run_button = button(
            tr("Match &and train"), self._match_and_train, "", "/mActionStart.svg"
        )
        self.sample_button = button(tr("Try the sample city"), self.try_sample)
        self.steps_button = QPushButton(tr("One step"))
        self.layers_button = QPushButton(tr("Show a la&yer"))
        self.report = Text()
        self._report_box = group(tr("Report"), self.report, self.layers_button)
        self._add_menus()
        self._lay_out()
        self._typed = QTimer(self, singleShot=True, timeout=self._open_folder)
        self.folder.fileChanged.connect(self._folder_edited)
        self.inputs.changed.connect(self._update_controls)
        workspace.replaced.connect(self._show_folder)
        workspace.changed.connect(self._show_study)
        workspace.jobs.changed.connect(self._update_controls)

    def try_sample(self) -> None:
        self._wants_sample = not self._workspace.is_ready
        if self._workspace.is_ready and not self._workspace.jobs.is_running(WRITING):
            title = tr("Making the sample city")
            self._workspace.run(title, sample_city.writing(), self._use_sample, topic=WRITING)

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
            row(self.run_button, self.steps_button),
            self.sample_button,
            self._report_box,
        ).addStretch()

    def _add_menus(self) -> None:
        steps = QMenu(self)
        self.steps = {
            "match": steps.addAction(tr("Match only"), self._match),
            "train": steps.addAction(tr("Train only"), self._train_open_study),
            "add": steps.addAction(tr("Add this GPS to the study, and train"), self._add),
            "import": steps.addAction(tr("Import matched routes, and train…"), self._import),
        }
        self.steps_button.setMenu(steps)
        layers = QMenu(self)
        self.layer_actions = {
            name: layers.addAction(tr(title), lambda name=name: self._layers.show(name))
            for name, title in LAYERS.items()
        }
        self.layers_button.setMenu(layers)

    def _update_controls(self) -> None:
        summary = self._workspace.summary
        is_free = self._workspace.is_ready and not self._workspace.jobs.is_running(WRITING)
        for control in (self.run_button, self.steps_button, self.sample_button):
            control.setEnabled(is_free)
        self.steps["train"].setEnabled(summary is not None)
        self.steps["add"].setEnabled(summary is not None)
        self.layers_button.setVisible(summary is not None)
        for name, action in self.layer_actions.items():
            action.setEnabled(summary is not None and name in summary["layers"])
        self.folder.lineEdit().setPlaceholderText(self._new_folder())

    def _folder_edited(self) -> None:
        self._typed.start(400)

    def _open_folder(self) -> None:
        self._typed.stop()
        typed = self.folder.filePath().strip()
        folder = str(_home() / Path(typed).expanduser()) if typed else ""
        if folder != self._workspace.folder:
            self._awaits_routes = ""
            self._workspace.open(folder)

    def _show_folder(self) -> None:
        if not self.folder.lineEdit().hasFocus() or self._awaits_routes:
            self.folder.setFilePath(self._workspace.folder)
            self._typed.stop()

    def _show_study(self) -> None:
        workspace, summary = self._workspace, self._workspace.summary
        self._update_controls()
        self.report.say(*summary["report"] if summary else [workspace.problem])
        self._report_box.setVisible(bool(summary or workspace.problem))
        if self._wants_sample and workspace.is_ready:
            self.try_sample()
        if summary is not None and summary["version"] == self._awaits_routes:
            self._awaits_routes = ""
            west, south, east, north = summary["extent"]
            canvas = workspace.iface.mapCanvas()
            bring_into_view([(west, south), (east, north)], canvas, always=True)
            self.show_matched()
        if summary is not None and self._awaits_model and set(summary["models"]) - {"shortest"}:
            self._awaits_model = False
            self.usable.emit()

    def _hide_gps(self) -> None:
        """The fixes would bury the routes that were made of them."""
        if self.inputs.gps.layer is not None:
            project_layers.reveal(self.inputs.gps.layer, is_visible=False)

    def _new_folder(self) -> str:
        name = re.sub(r"[^\w -]+", "_", self.inputs.gps.name.partition(".")[0]) or "routes"
        names = (f"{name} study {n}" if n > 1 else f"{name} study" for n in count(1))
        return str(next(_home() / each for each in names if not (_home() / each).exists()))

    def _folder_to_write(self) -> str:
        """Empty if the user would rather not go on."""
        if self._typed.isActive():
            self._open_folder()
        folder = self._workspace.folder
        if folder in ("", sample_city.study_folder()):
            return self._new_folder()
        if not study_stamp(folder):
            return folder
        question = tr("{} already holds a study. Replacing it discards its routes and models.")
        answers = [tr("Use a new folder"), tr("Replace")]
        answer = dialogs.choose(self, question.format(folder), answers)
        return "" if answer is None else (self._new_folder(), folder)[answer]

    def _match_and_train(self) -> None:
        self._match(then_train=True)

    def _match(self, *, then_train: bool = False) -> None:
        if self.inputs.require("roads", "gps") and (folder := self._folder_to_write()):
            arguments = self.inputs.arguments(MatchSettings, "roads", "gps") | {"folder": folder}
            self._write(tr("Matching"), "match", arguments, folder, then_train=then_train)

    def _add(self) -> None:
        if self.inputs.require("gps"):
            folder = self._workspace.folder
            arguments = self.inputs.arguments(GpsSettings, "gps") | {"study": folder}
            self._write(tr("Adding GPS"), "add", arguments, folder, then_train=True)

    def _import(self) -> None:
        title = tr("A table with a list of road ids for each trip")
        routes = self.inputs.require("roads") and dialogs.file_to_read(self, title)
        if routes and (folder := self._folder_to_write()):
            arguments = self.inputs.arguments(ImportSettings, "roads")
            arguments |= {"routes": routes, "folder": folder}
            self._write(tr("Importing routes"), "import_routes", arguments, folder, then_train=True)

    def _write(
        self, title: str, verb: str, arguments: Mapping[str, Any], folder: str, *, then_train: bool
    ) -> None:
        settings = self.inputs.arguments(TrainSettings)
        if verb != "add":
            arguments = {**arguments, "overwrite": True}

        def written(summary: Mapping[str, Any]) -> None:
            self._awaits_routes = summary["version"]
            self._workspace.refresh()
            self._show_study()
            if then_train:
                self._train(folder, settings)

        self._workspace.open(folder)
        self.folder.setFilePath(folder)
        self._workspace.run(title, engine_work(verb, arguments), written, topic=WRITING)

    def _train_open_study(self) -> None:
        self._train(self._workspace.folder, self.inputs.arguments(TrainSettings))

    def _train(self, folder: str, settings: Mapping[str, Any]) -> None:
        def trained(summary: Mapping[str, Any]) -> None:
            self._workspace.refresh()
            self._workspace.tell(tr("The models of {} are trained.").format(Path(folder).name))

        self._awaits_model = folder == self._workspace.folder
        work = engine_work("train", {"study": folder, **settings})
        self._workspace.run(tr("Training"), work, trained, topic=WRITING)

    def _use_sample(self, files: Mapping[str, str]) -> None:
        roads, gps = sample_city.load(files)
        self.inputs.roads.set_layer(roads)
        self.inputs.gps.set_layer(gps)
        folder = sample_city.study_folder()
        # The settings of the user's own data, such as its mode, are not the sample's.
        self._write(tr("Matching"), "match", {**files, "folder": folder}, folder, then_train=True)


def _home() -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().homePath() or Path(documents, TITLE))
