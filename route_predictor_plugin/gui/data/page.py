"""The Data page: from roads and GPS to a trained study."""

import os
import re
from collections.abc import Callable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import QStandardPaths, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import QMenu, QPushButton, QWidget

from ...bridge.messages import TITLE, EngineError, tr
from ...bridge.tasks import engine_work
from ...layers import STUDY_LAYERS
from ...settings import GpsSettings, ImportSettings, MatchSettings, TrainSettings, describe
from ..map.places import bring_into_view
from ..map.study_layers import StudyLayers
from ..widgets import dialogs
from ..widgets.builders import Text, button, column, form, group, row
from ..workspace import WRITING, Workspace, study_stamp
from . import sample_city
from .inputs_box import InputsBox

#: The layer of matched routes takes some 3 kB for each.
_MOST_ROUTES_UNASKED = 200_000
_LONGEST_FOLDER_NAME = 60
_PROJECT_KEY = "dataPage"
_SAMPLE = "sample"  #: The topic of the job that writes the sample city's files.


class DataPage(QWidget):
    usable = pyqtSignal()  #: A study that was made here has a model to click on.

    def __init__(self, workspace: Workspace, layers: StudyLayers) -> None:
        super().__init__()
        self._workspace = workspace
        self._layers = layers
        self._wants_sample = False
        self._awaits_routes = ""  #: The version of the routes to show, once the study has them.
        self._awaits_model = False
        #: The folder that this page last made a study in, and the choices that it was made with.
        self._made: dict[str, Any] = {}
        self._gps_to_hide = self._hidden_gps = ""  #: Ids of layers.
        self.inputs = InputsBox(workspace)
        self.folder = QgsFileWidget()
        self.folder.setStorageMode(QgsFileWidget.StorageMode.GetDirectory)
        self.folder.setDialogTitle(tr("A study to open, or a folder for a new one"))
        self.folder.setToolTip(tr("Holds the routes and the models. Choose a study to open it."))
        self.run_button = button(
            tr("Match &and train"), self._match_and_train, "", "/mActionStart.svg"
        )
        self.sample_button = button(tr("Try the sample city"), self.try_sample)
        self.steps_button = QPushButton(tr("Run a single step"))
        self.layers_button = QPushButton(tr("Show a la&yer"))
        self.report = Text()
        self._report_box = group(tr("Report"), self.report, self.layers_button)
        self._add_menus()
        self._lay_out()
        self._typed = QTimer(self, singleShot=True, timeout=self._open_folder)
        self.folder.fileChanged.connect(self._folder_edited)
        self.inputs.changed.connect(self._update_controls)
        workspace.recalled.connect(self._recall)
        workspace.saving.connect(self._remember)
        workspace.replaced.connect(self._show_folder)
        workspace.replaced.connect(self._show_gps_again)
        workspace.changed.connect(self._show_study)
        workspace.jobs.changed.connect(self._update_controls)

    def shut_down(self) -> None:
        self._typed.stop()
        self._show_gps_again()
        self.inputs.shut_down()

    def try_sample(self) -> None:
        workspace = self._workspace
        self._wants_sample = not workspace.is_ready
        if self._wants_sample or self._is_writing:
            return
        # The settings of her own data, such as its mode, are not the sample's.
        if self._may_go_on(tr("The sample city"), {"roads", "gps"}, {}):
            title = tr("Making the sample city")
            workspace.run(title, sample_city.writing(), self._use_sample, topic=_SAMPLE)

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

    @property
    def _is_writing(self) -> bool:
        jobs = self._workspace.jobs
        return jobs.is_running(WRITING) or jobs.is_running(_SAMPLE)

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
            name: layers.addAction(tr(layer.title), lambda name=name: self._layers.show(name))
            for name, layer in STUDY_LAYERS.items()
        }
        self.layers_button.setMenu(layers)

    def _update_controls(self) -> None:
        summary = self._workspace.summary
        is_free = self._workspace.is_ready and not self._is_writing
        for control in (self.run_button, self.steps_button, self.sample_button):
            control.setEnabled(is_free)
        self.steps["train"].setEnabled(summary is not None)
        self.steps["add"].setEnabled(summary is not None)
        self.layers_button.setVisible(summary is not None)
        for name, action in self.layer_actions.items():
            action.setEnabled(summary is not None and name in summary["layers"])
        self.folder.lineEdit().setPlaceholderText(self._new_folder())

    def _remember(self) -> None:
        self._workspace.remember(_PROJECT_KEY, {"inputs": self.inputs.state(), "made": self._made})

    def _recall(self) -> None:
        """Nothing that was chosen or begun in the last project may act on this one."""
        saved = self._workspace.remembered(_PROJECT_KEY) or {}
        self._workspace.jobs.abandon(_SAMPLE)
        self._awaits_model = False
        self._awaits_routes = ""
        self._made = saved.get("made", {})
        self.inputs.restore(saved.get("inputs", {}))
        self.folder.setFilePath(self._workspace.folder)
        self._typed.stop()

    def _folder_edited(self) -> None:
        self._typed.start(400)

    def _open_folder(self) -> None:
        self._typed.stop()
        typed = self.folder.filePath().strip()
        # Unlike `Path.expanduser`, this takes a name such as "~old" as it is, and does not raise.
        folder = str(_home() / os.path.expanduser(typed)) if typed else ""  # noqa: PTH111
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

    def _new_folder(self) -> str:
        name = re.sub(r"[^\w -]+", "_", self.inputs.gps.name.partition(".")[0])
        name = name[:_LONGEST_FOLDER_NAME].strip() or "routes"
        names = (f"{name} study {n}" if n > 1 else f"{name} study" for n in count(1))
        return str(next(_home() / each for each in names if not (_home() / each).exists()))

    def _may_go_on(self, step: str, used: set[str], made_with: Mapping[str, Any]) -> bool:
        """Ask before a step leaves out one of her choices.

        Every step trains, and also uses the choices named in `used`. Those in `made_with` have
        had their effect on the study already.
        """
        used = used | _names(TrainSettings)
        unused = [
            self.inputs.label(name)
            for name, value in self.inputs.choices().items()
            if name not in used and value != made_with.get(name)
        ]
        if not unused:
            return True
        question = tr(
            "{} cannot use what you chose for: {}. To use that, cancel, and press Match and train."
        )
        answers = [tr("Go on without it")]
        return dialogs.choose(self, question.format(step, ", ".join(unused)), answers) is not None

    def _may_change_study(self, step: str, used: set[str]) -> bool:
        if self._made.get("study") == Path(self._workspace.folder).name:
            return self._may_go_on(step, used, self._made["choices"])
        # The study was made elsewhere, and the roads and GPS here may be mere guesses.
        return self._may_go_on(step, used | {"roads", "gps"}, {})

    def _match_and_train(self) -> None:
        self._match(then_train=True)

    def _match(self, *, then_train: bool = False) -> None:
        if self.inputs.require("roads", "gps"):
            arguments = self.inputs.arguments(MatchSettings, "roads", "gps", "area")
            self._make_study(tr("Matching"), "match", arguments, then_train=then_train)

    def _import(self) -> None:
        used = _names(ImportSettings) | {"roads", "gps"}
        if not (self.inputs.require("roads") and self._may_go_on(tr("Importing"), used, {})):
            return
        routes = dialogs.file_to_read(self, tr("A table with a list of road ids for each trip"))
        if routes:
            arguments = self.inputs.arguments(ImportSettings, "roads", "area") | {"routes": routes}
            self._make_study(tr("Importing routes"), "import_routes", arguments, then_train=True)

    def _add(self) -> None:
        title, folder = tr("Adding GPS"), self._workspace.folder
        used = _names(GpsSettings) | {"gps"}
        if self.inputs.require("gps") and self._may_change_study(title, used):
            arguments = self.inputs.arguments(GpsSettings, "gps") | {"study": folder}
            self._write(title, "add", arguments, folder, then_train=True)

    def _train_open_study(self) -> None:
        if self._may_change_study(tr("Training"), set()):
            self._train(self._workspace.folder, self.inputs.arguments(TrainSettings))

    def _make_study(
        self, title: str, verb: str, arguments: Mapping[str, Any], *, then_train: bool
    ) -> None:
        """Make it in the study folder, or in a new one. Only she can choose to replace a study."""

        def start(folder: str, *, overwrite: bool = False) -> None:
            def failed(error: EngineError) -> None:
                if error.kind == "OutputExistsError" and not overwrite:
                    ask(folder)  # The engine also knows the remains of a damaged study.
                else:
                    self._workspace.fail(error)

            given = {**arguments, "folder": folder, "overwrite": overwrite}
            self._write(title, verb, given, folder, then_train=then_train, on_error=failed)

        def ask(folder: str) -> None:
            question = tr("{} already holds a study. Replacing it discards its routes and models.")
            use_new, replace = tr("Use a new folder"), tr("Replace")
            answer = dialogs.choose(self, question.format(folder), [use_new, replace])
            if answer == 0:
                start(self._new_folder())
            elif answer == 1:
                start(folder, overwrite=True)

        if self._typed.isActive():
            self._open_folder()
        folder = self._workspace.folder
        if folder in ("", sample_city.study_folder()):
            start(self._new_folder())
        elif study_stamp(folder):
            ask(folder)
        else:
            start(folder)

    def _write(
        self,
        title: str,
        verb: str,
        arguments: Mapping[str, Any],
        folder: str,
        *,
        then_train: bool,
        on_error: Callable[[EngineError], None] | None = None,
    ) -> None:
        settings, choices = self.inputs.arguments(TrainSettings), self.inputs.choices()
        gps = self.inputs.gps.layer if "gps" in arguments else None
        gps_id = "" if gps is None else gps.id()

        def written(summary: Mapping[str, Any]) -> None:
            if folder == self._workspace.folder:
                if verb != "add":
                    self._made = {"study": Path(folder).name, "choices": choices}
                self._awaits_routes, self._gps_to_hide = summary["version"], gps_id
                self._workspace.refresh()
                self._show_study()
            if then_train:
                self._train(folder, settings)

        self._workspace.open(folder)
        self.folder.setFilePath(folder)
        work, on_error = engine_work(verb, arguments), on_error or self._workspace.fail
        self._workspace.jobs.start(title, work, written, on_error, topic=WRITING)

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
        arguments = {**files, "folder": folder, "overwrite": True}
        self._write(tr("Matching"), "match", arguments, folder, then_train=True)


def _names(settings: type) -> set[str]:
    return {each.name for each in describe(settings)}


def _home() -> Path:
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().homePath() or Path(documents, TITLE))
