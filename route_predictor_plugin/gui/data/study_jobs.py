"""Starts the jobs that write a study: matching, importing, adding GPS and training."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from qgis.core import QgsProject
from qgis.PyQt.QtCore import QObject, QStandardPaths, pyqtSignal

from ...bridge.messages import TITLE, EngineError, tr
from ...bridge.tasks import engine_work
from ...settings import (
    GpsSettings,
    ImportSettings,
    MatchSettings,
    RoadSettings,
    TrainSettings,
    TripSettings,
    describe,
)
from ..widgets import dialogs
from ..workspace import WRITING, Workspace, study_stamp
from . import sample_city
from .inputs_box import InputsBox

_LONGEST_FOLDER_NAME = 60
_PROJECT_KEY = "madeWith"
#: The topic of the job that writes the sample city's files.
_SAMPLE = "sample"


def home_folder() -> Path:
    """Where new studies go: beside the project, or under Documents while that is unsaved."""
    documents = QStandardPaths.writableLocation(QStandardPaths.StandardLocation.DocumentsLocation)
    return Path(QgsProject.instance().homePath() or Path(documents, TITLE))


class StudyJobs(QObject):
    """The signals concern only the open study: a job goes on when another study is opened."""

    writing_started = pyqtSignal()
    #: The version of the new routes, and the id of the layer of GPS that they came from, if any.
    routes_written = pyqtSignal(str, str)
    training_started = pyqtSignal()
    asked = pyqtSignal(object)  #: The `EngineError` with which a job stopped to ask a question.

    def __init__(self, workspace: Workspace, inputs: InputsBox) -> None:
        super().__init__(inputs)
        self._workspace, self._inputs = workspace, inputs
        #: The choices that each study was made with here, by the name of its folder.
        self._made_with: dict[str, dict[str, Any]] = {}
        workspace.saving.connect(self._remember)
        workspace.recalled.connect(self._recall)

    @property
    def can_start(self) -> bool:
        jobs = self._workspace.jobs
        return self._workspace.is_ready and not any(map(jobs.is_running, (WRITING, _SAMPLE)))

    def new_folder(self) -> str:
        """A folder that does not exist yet, named after the GPS."""
        name = re.sub(r"[^\w -]+", "_", self._inputs.gps.name.partition(".")[0])
        name = name[:_LONGEST_FOLDER_NAME].strip() or "routes"
        folder, number = home_folder() / f"{name} study", 1
        while folder.exists():
            number += 1
            folder = home_folder() / f"{name} study {number}"
        return str(folder)

    def match(self, *, then_train: bool = False) -> None:
        if then_train and self._inputs.roads.name and not self._inputs.gps.name:
            question = tr(
                "No GPS is chosen. A study of the roads alone answers by what is typical of other"
                " cities, and can take GPS later."
            )
            if dialogs.choose(self._inputs, question, [tr("Use the roads alone")]) is not None:
                self.import_roads()
        elif self._inputs.require("roads", "gps"):
            arguments = self._inputs.arguments(MatchSettings, "roads", "gps", "area")
            self._make_study(tr("Matching"), "match", arguments, then_train=then_train)

    def import_roads(self) -> None:
        title, used = tr("Reading the roads"), _names(RoadSettings) | {"roads", "gps"}
        if self._inputs.require("roads") and self._confirm_unused(title, used, {}):
            arguments = self._inputs.arguments(RoadSettings, "roads", "area")
            self._make_study(title, "import_roads", arguments, then_train=False)

    def import_routes(self) -> None:
        """Trip and Driver name fields of the GPS, and Access has no use: every road is kept."""
        title = tr("Importing routes")
        used = _names(ImportSettings) - {"trip", "driver", "access"} | {"roads", "gps"}
        if not (self._inputs.require("roads") and self._confirm_unused(title, used, {})):
            return
        question = tr("A table with a list of road ids for each trip")
        if routes := dialogs.file_to_read(self._inputs, question):
            given = self._inputs.arguments(ImportSettings, "roads", "area")
            arguments = {name: given[name] for name in given.keys() & used} | {"routes": routes}
            self._make_study(title, "import_routes", arguments, then_train=True)

    def add(self) -> None:
        title, folder = tr("Adding GPS"), self._workspace.folder
        summary = self._workspace.summary
        is_first = summary is not None and "matched" not in summary["layers"]
        trips = self._inputs.arguments(TripSettings) if is_first else {}
        used = _names(GpsSettings) | trips.keys() | {"gps"}
        if self._inputs.require("gps") and self._confirm_for_open_study(title, used):
            arguments = self._inputs.arguments(GpsSettings, "gps") | trips | {"study": folder}
            self._write(title, "add", arguments, folder, then_train=True)

    def train(self) -> None:
        if self._confirm_for_open_study(tr("Training"), set()):
            self._train(self._workspace.folder, self._inputs.arguments(TrainSettings))

    def try_sample(self) -> None:
        """The user's settings for her own data, such as its mode, do not apply to the sample."""
        if self.can_start and self._confirm_unused(tr("The sample city"), {"roads", "gps"}, {}):
            title = tr("Making the sample city")
            self._workspace.run(title, sample_city.write_files(), self._use_sample, topic=_SAMPLE)

    def _remember(self) -> None:
        self._workspace.remember(_PROJECT_KEY, self._made_with)

    def _recall(self) -> None:
        self._made_with = self._workspace.remembered(_PROJECT_KEY) or {}
        self._workspace.jobs.abandon(_SAMPLE)  # It would add its layers to the wrong project.

    def _confirm_unused(self, title: str, used: set[str], made_with: Mapping[str, Any]) -> bool:
        """Whether to go on. If the job would leave out any of the user's choices, ask her.

        The job uses the training settings, and the choices named in `used`. Those in `made_with`
        have had their effect on the study already.
        """
        used = used | _names(TrainSettings)
        unused = [
            self._inputs.label(name)
            for name, value in self._inputs.choices().items()
            if name not in used and value != made_with.get(name)
        ]
        if not unused:
            return True
        question = tr(
            "{} cannot use what you chose for: {}. To use that, cancel, and press Match and train."
        ).format(title, ", ".join(unused))
        return dialogs.choose(self._inputs, question, [tr("Go on without it")]) is not None

    def _confirm_for_open_study(self, title: str, used: set[str]) -> bool:
        made_with = self._made_with.get(Path(self._workspace.folder).name)
        if made_with is None:
            # The study was made elsewhere, and the page may only have guessed its roads and GPS.
            return self._confirm_unused(title, used | {"roads", "gps"}, {})
        return self._confirm_unused(title, used, made_with)

    def _make_study(
        self, title: str, verb: str, arguments: Mapping[str, Any], *, then_train: bool
    ) -> None:
        """In the study folder, or in a new one. It replaces a study only if the user says so."""

        def start(folder: str, *, overwrite: bool = False, **answers: Any) -> None:
            def failed(error: EngineError) -> None:
                if error.kind == "OutputExistsError" and not overwrite:
                    ask(folder)  # Only the engine recognises the remains of a damaged study.
                elif verb == "import_routes" and error.answers:
                    # The page has no editors for a table of routes, so ask here.
                    labels = list(error.answers)
                    if (chosen := dialogs.choose(self._inputs, error.message, labels)) is not None:
                        start(
                            folder,
                            overwrite=overwrite,
                            **answers | dict(error.answers[labels[chosen]]),
                        )
                else:
                    self._fail(error)

            given = {**arguments, **answers, "folder": folder, "overwrite": overwrite}
            self._write(title, verb, given, folder, then_train=then_train, on_error=failed)

        def ask(folder: str) -> None:
            question = tr("{} already holds a study. Replacing it discards its routes and models.")
            answers = [tr("Use a new folder"), tr("Replace")]
            use_new_folder, replace = range(len(answers))
            answer = dialogs.choose(self._inputs, question.format(folder), answers)
            if answer == use_new_folder:
                start(self.new_folder())
            elif answer == replace:
                start(folder, overwrite=True)

        folder = self._workspace.folder
        if folder in ("", sample_city.study_folder()):
            start(self.new_folder())
        elif study_stamp(folder):
            ask(folder)
        else:
            start(folder)

    def _use_sample(self, files: Mapping[str, str]) -> None:
        roads, gps = sample_city.load_layers(files)
        self._inputs.roads.set_layer(roads)
        self._inputs.gps.set_layer(gps)
        folder = sample_city.study_folder()
        arguments = {**files, "folder": folder, "overwrite": True}
        self._write(tr("Matching"), "match", arguments, folder, then_train=True)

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
        """Open the folder, and start a job that writes routes there."""
        # The user may edit the page while the job runs, so take all of this now.
        train_settings, choices = self._inputs.arguments(TrainSettings), self._inputs.choices()
        gps = self._inputs.gps.layer
        gps_id = gps.id() if gps is not None and "gps" in arguments else ""

        def written(summary: Mapping[str, Any]) -> None:
            if folder == self._workspace.folder:
                if verb != "add":
                    self._made_with[Path(folder).name] = choices
                self.routes_written.emit(summary["version"], gps_id)
                if verb == "import_roads":
                    self.training_started.emit()  # It came with its model.
            if then_train:
                self._train(folder, train_settings)

        self._workspace.open(folder)
        self.writing_started.emit()
        work, on_error = engine_work(verb, arguments), on_error or self._fail
        self._workspace.jobs.start(title, work, written, on_error, topic=WRITING)

    def _fail(self, error: EngineError) -> None:
        if error.answers:
            self.asked.emit(error)
            self._workspace.warn(
                tr("Matching stopped with a question; answer it on the Data page.")
            )
        else:
            self._workspace.fail(error)

    def _train(self, folder: str, settings: Mapping[str, Any]) -> None:
        def trained(summary: Mapping[str, Any]) -> None:
            self._workspace.refresh()
            if summary["skipped"]:
                self._workspace.warn(" ".join(summary["skipped"]))
            else:
                self._workspace.tell(tr("The models of {} are trained.").format(Path(folder).name))

        if folder == self._workspace.folder:
            self.training_started.emit()
        work = engine_work("train", {"study": folder, **settings})
        self._workspace.run(tr("Training"), work, trained, topic=WRITING)


def _names(settings: type) -> set[str]:
    return {each.name for each in describe(settings)}
