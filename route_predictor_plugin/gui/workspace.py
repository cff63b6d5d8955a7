"""What the pages share: the open study, the engine, the jobs and the message bar."""

import zlib
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..bridge.live import LiveEngine
from ..bridge.messages import EngineError, tr
from ..bridge.tasks import Jobs, Work
from .widgets import dialogs
from .widgets.builders import message_item

#: Topics of jobs. The first two go on when the project changes, since their work is on disk.
WRITING, SAVING, SHOWING = "writing", "saving", "showing"

_SCOPE = "RoutePredictor"
_WATCH_MS = 500


def study_stamp(folder: str) -> str:
    """Changes whenever the study in a folder does. Empty where there is none."""
    with suppress(OSError):
        if folder:
            return f"{zlib.crc32(Path(folder, 'study.json').read_bytes()):08x}"
    return ""


class Workspace(QObject):
    replaced = pyqtSignal()  #: Other routes, or none: whatever was shown no longer holds.
    changed = pyqtSignal()  #: Anything in the summary, such as one more model.

    def __init__(self, iface: Any, parent: QObject) -> None:
        super().__init__(parent)
        self.iface = iface
        self.engine = LiveEngine(self)
        self.jobs = Jobs(self)
        self.is_ready = False  #: Whether there is an engine to ask.
        self.folder = ""
        self.summary: dict[str, Any] | None = None
        self.problem = ""  #: Why the study in the folder does not open.
        self.stamp = ""  #: Of the study that the summary describes.
        self._seen_stamp = ""
        # Training, Processing and the command line all change a study from other processes.
        self._watch = QTimer(self)
        self._watch.timeout.connect(self.refresh)
        self._watch.start(_WATCH_MS)
        self.engine.restarted.connect(self.warn)
        for signal, slot in self._project_slots():
            signal.connect(slot)

    @property
    def is_opening(self) -> bool:
        return bool(self._seen_stamp) and self.summary is None and not self.problem

    @property
    def version(self) -> str:
        """Of the study's routes, whose roads' numbers mean nothing in another."""
        return self.summary["version"] if self.summary else ""

    def shut_down(self) -> None:
        self._watch.stop()
        for signal, slot in self._project_slots():
            signal.disconnect(slot)
        self.set_ready(False)

    def set_ready(self, is_ready: bool) -> None:
        """Call this also when the engine is another than before."""
        self.is_ready = is_ready
        self.engine.stop()
        if not is_ready:
            self.jobs.abandon()
        self._seen_stamp = ""
        self.refresh()
        self.changed.emit()

    def open(self, folder: str) -> None:
        """Work in this folder, whether or not it holds a study yet. The project remembers it."""
        if folder != self.folder:
            QgsProject.instance().writeEntry(_SCOPE, "study", folder)
            self._switch(folder)

    def recall(self) -> None:
        """Open the project's study: beside the project, if the two were moved together."""
        project = QgsProject.instance()
        beside = project.readPath(project.readEntry(_SCOPE, "relativeStudy")[0])
        self._switch(beside if study_stamp(beside) else project.readEntry(_SCOPE, "study")[0])

    def refresh(self) -> None:
        stamp = study_stamp(self.folder)
        if not self.is_ready or stamp == self._seen_stamp:
            return
        self._seen_stamp = stamp
        self.engine.forget("summary")
        if stamp:
            self.ask("summary", {}, self._show, self._refuse, topic="summary")
        else:
            self._show(None)

    def ask(
        self,
        verb: str,
        arguments: Mapping[str, Any],
        on_result: Callable[[Any], None],
        on_error: Callable[[EngineError], None] | None = None,
        *,
        topic: str | None = None,
    ) -> None:
        """Ask the warm engine about the open study. One that was stopped must stay so."""
        if self.is_ready:
            arguments = {"study": self.folder, **arguments}
            self.engine.ask(verb, arguments, on_result, on_error or self.fail, topic=topic)

    def run(self, title: str, work: Work, on_result: Callable[[Any], None], *, topic: str) -> None:
        self.jobs.start(title, work, on_result, self.fail, topic=topic)

    def save(self, verb: str, arguments: Mapping[str, Any], output: str) -> None:
        """Have the warm engine write a small file, and ask before it replaces anything."""

        def start(overwrite: bool) -> None:
            asked = {**arguments, "output": output, "overwrite": overwrite}
            self.engine.ask(verb, asked, done, failed)

        def done(result: None) -> None:
            self.tell(tr("Exported to {}").format(output))

        def failed(error: EngineError) -> None:
            if error.kind != "OutputExistsError":
                self.fail(error)
                return
            question = tr("{} already exists. Replace it?")
            if output.lower().endswith(".gpkg"):
                question = tr("{} already has this layer. Replace it? Its other layers are kept.")
            if dialogs.choose(self.parent(), question.format(output), [tr("Replace")]) == 0:
                start(overwrite=True)

        start(overwrite=False)

    def tell(self, sentence: str) -> None:
        self._push(sentence, Qgis.MessageLevel.Success, 6)

    def warn(self, sentence: str) -> None:
        self._push(sentence, Qgis.MessageLevel.Warning, 15)

    def fail(self, error: EngineError) -> None:
        if error.kind != "Cancelled":
            self._push(error.message, Qgis.MessageLevel.Warning, 0)

    def _push(self, sentence: str, level: Qgis.MessageLevel, duration_s: int) -> None:
        item = message_item(sentence, level, duration_s, self.iface.mapCanvas().width())
        self.iface.messageBar().pushItem(item)

    def _project_slots(self) -> list[tuple[Any, Callable[..., None]]]:
        project = QgsProject.instance()
        return [
            (project.cleared, self.recall),
            (project.readProject, self.recall),
            (project.writeProject, self._remember_relative_path),
        ]

    def _remember_relative_path(self) -> None:
        project = QgsProject.instance()
        if self.folder:
            project.writeEntry(_SCOPE, "relativeStudy", project.writePath(self.folder))

    def _switch(self, folder: str) -> None:
        self.folder, self._seen_stamp = folder, ""
        self.engine.forget("summary")
        self.refresh()
        self._show(None)

    def _refuse(self, error: EngineError) -> None:
        self._show(None, error.message)

    def _show(self, summary: dict[str, Any] | None, problem: str = "") -> None:
        before, self.summary, self.problem = self.summary, summary, problem
        self.stamp = self._seen_stamp if summary else ""
        if not (before and summary and before["version"] == summary["version"]):
            self.jobs.abandon(SHOWING)
            self.replaced.emit()
        if summary is not None:
            self.ask("warm", {}, lambda result: None, topic="warm")
        self.changed.emit()
