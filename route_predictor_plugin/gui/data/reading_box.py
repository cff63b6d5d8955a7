"""What was made of the files: of those chosen on the page, or else of the open study's."""

from collections.abc import Mapping
from typing import Any

from qgis.PyQt.QtCore import QTimer
from qgis.PyQt.QtWidgets import QWidget

from ...bridge.messages import EngineError, tr
from ...bridge.tasks import engine_work
from ...settings import ReadingSettings
from ..widgets.builders import Text, column
from ..widgets.findings import FindingsTable, QuestionBox
from ..workspace import WRITING, Workspace
from .inputs_box import InputsBox

_TOPIC = "inspecting"
_EDITING_PAUSE_MS = 800


class ReadingBox(QWidget):
    """Each edit of the inputs has them read again, in a job that can be cancelled."""

    def __init__(self, workspace: Workspace, inputs: InputsBox) -> None:
        super().__init__()
        self._workspace, self._inputs = workspace, inputs
        self._is_about_inputs = False  #: Otherwise it is about the study.
        self.caption = Text()
        self.question = QuestionBox()
        self.table = FindingsTable()
        column(self, self.question, self.caption, self.table).setContentsMargins(0, 0, 0, 0)
        self._inspect_soon = QTimer(self, singleShot=True, timeout=self._inspect)
        inputs.edited.connect(self._inputs_edited)
        inputs.refused.connect(self._refuse_edit)
        self.question.answered.connect(inputs.settings.apply)
        workspace.recalled.connect(self._recall)
        workspace.replaced.connect(self._study_replaced)
        workspace.changed.connect(self._show_study)

    def shut_down(self) -> None:
        self._inspect_soon.stop()

    def follow_study(self) -> None:
        self._stop()
        self._is_about_inputs = False
        self._show_study()

    def refuse(self, error: EngineError) -> None:
        """Show why the inputs cannot be used as they are set, with the answers to choose from."""
        self._follow_inputs()
        if error.kind != "Cancelled":
            self.question.ask(error)

    def _refuse_edit(self, error: EngineError) -> None:
        if self._is_about_inputs:
            self.refuse(error)

    def _stop(self) -> None:
        self._inspect_soon.stop()
        self._workspace.jobs.abandon(_TOPIC)
        self.question.clear()

    def _follow_inputs(self) -> None:
        self._stop()
        self._is_about_inputs = True
        self.caption.say()
        self.table.fill([])

    def _inputs_edited(self) -> None:
        self._follow_inputs()
        self._inspect_soon.start(_EDITING_PAUSE_MS)

    def _inspect(self) -> None:
        workspace, inputs = self._workspace, self._inputs
        if not (inputs.roads.name or inputs.gps.name):
            self.follow_study()
        elif not (workspace.is_ready and self.isVisible()) or workspace.jobs.is_running(WRITING):
            self._inspect_soon.start(_EDITING_PAUSE_MS)
        else:
            work = engine_work("inspect", inputs.arguments(ReadingSettings, "roads", "gps", "area"))
            title = tr("Reading your files")
            workspace.jobs.start(title, work, self._show_inputs, self.refuse, topic=_TOPIC)

    def _show_inputs(self, inspection: Mapping[str, Any]) -> None:
        self.caption.say(tr("Matching would read your files like this:"))
        self.table.fill(inspection["findings"])

    def _recall(self) -> None:
        """A project with a study shows that study, until the inputs are edited."""
        if self._workspace.folder:
            self.follow_study()

    def _study_replaced(self) -> None:
        if self._workspace.summary is not None:
            self.follow_study()

    def _show_study(self) -> None:
        if self._is_about_inputs:
            return
        summary = self._workspace.summary
        made = tr("The open study was made like this:")
        self.caption.say(made if summary else self._workspace.problem)
        self.table.fill(summary["findings"] if summary else [])
