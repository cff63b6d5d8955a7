"""What the pages share: the open study, the engine, the jobs and the message bar."""

import json
import zlib
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject, QgsVectorLayer
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..bridge.file_layers import reload_layers_of
from ..bridge.live import LiveEngine
from ..bridge.messages import EngineError, tr
from ..bridge.tasks import Jobs, Work
from .map import project_layers
from .widgets import dialogs
from .widgets.builders import message_item

#: Job topics. Only SHOWING jobs, which make a layer, are cancelled when the study is replaced.
WRITING, SAVING, SHOWING = "writing", "saving", "showing"

_SCOPE = "RoutePredictor"
_WATCH_MS = 500


def study_stamp(folder: str) -> str:
    """A checksum of the study's manifest, which any change alters. Empty if there is no study."""
    with suppress(OSError):
        if folder:
            return f"{zlib.crc32(Path(folder, 'study.json').read_bytes()):08x}"
    return ""


class Workspace(QObject):
    replaced = pyqtSignal()  #: The study was opened or closed, or its routes changed.
    updated = pyqtSignal()  #: The study has the same routes, but something else, such as a model.
    changed = pyqtSignal()  #: Follows `replaced`, `updated`, and a change of `is_ready`.
    recalled = pyqtSignal()  #: A project was read, or the project was cleared.
    saving = pyqtSignal()  #: The project is about to be written.

    def __init__(self, iface: Any, parent: QObject) -> None:
        super().__init__(parent)
        self.iface = iface
        self.engine = LiveEngine(self)
        self.jobs = Jobs(self)
        self.is_ready = False  #: Whether there is an engine to ask.
        self.folder = ""
        self.summary: dict[str, Any] | None = None
        self.problem = ""  #: Why the study in the folder does not open.
        self.stamp = ""  #: The `study_stamp` of the study that the summary describes.
        self._seen_stamp = ""  #: The latest on disk, whose summary may still be on its way.
        self._replacements = 0  #: How often `replaced` has been emitted.
        self._is_replacing = False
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
    def why_no_study(self) -> str:
        if self.is_opening:
            return tr("Opening the study…")
        return self.problem or tr("There is no study yet. Match and train on the Data page.")

    @property
    def version(self) -> str:
        """The version of the study's routes. It changes with each match, and when GPS is added."""
        return self.summary["version"] if self.summary else ""

    @property
    def network(self) -> str:
        """The version of the study's network. A road's number means nothing in another."""
        return self.summary["network"] if self.summary else ""

    @property
    def has_route_choice(self) -> bool:
        """Whether the route-choice model is trained. Road use and flows need it."""
        return self.summary is not None and "choice" in self.summary["models"]

    def shut_down(self) -> None:
        self._watch.stop()
        for signal, slot in self._project_slots():
            signal.disconnect(slot)
        self.set_ready(False)

    def set_ready(self, is_ready: bool) -> None:
        """Restarts the engine, so call it too after another engine has been installed or chosen."""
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
        self.recalled.emit()

    def remember(self, key: str, value: Any) -> None:
        """Store anything that JSON can hold in the project."""
        QgsProject.instance().writeEntry(_SCOPE, key, json.dumps(value))

    def remember_page(self, key: str, state: Mapping[str, Any]) -> None:
        """Store a page's state, with the `network` that it belongs to.

        Without a study, and while the pages restore themselves, the project keeps what it has.
        """
        if self.summary is not None and not self._is_replacing:
            self.remember(key, {**state, "network": self.network})

    def remembered(self, key: str) -> Any:
        """None if the project has nothing readable under this key."""
        try:
            return json.loads(QgsProject.instance().readEntry(_SCOPE, key)[0])
        except ValueError:
            return None

    def refresh(self) -> None:
        stamp = study_stamp(self.folder)
        if not self.is_ready or stamp == self._seen_stamp:
            return
        self._seen_stamp = stamp
        self.engine.forget("summary")
        if stamp:
            asked = {"study": self.folder}
            self.engine.ask("summary", asked, self._show, self._refuse, topic="summary")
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
        """Ask the live engine about the open study. If that is replaced, no answer comes."""
        if self.is_ready and self.summary is not None:
            on_result, on_error = map(self.unless_replaced, (on_result, on_error or self.fail))
            arguments = {"study": self.folder, **arguments}
            self.engine.ask(verb, arguments, on_result, on_error, topic=topic)

    def unless_replaced(self, callback: Callable[[Any], None]) -> Callable[[Any], None]:
        """A callback that does nothing once the study that is now open has been replaced."""
        replacements = self._replacements

        def call(outcome: Any) -> None:
            if replacements == self._replacements:
                callback(outcome)

        return call

    def run(
        self,
        title: str,
        work: Work,
        on_result: Callable[[Any], None],
        on_error: Callable[[EngineError], None] | None = None,
        *,
        topic: str,
    ) -> None:
        self.jobs.start(title, work, on_result, on_error or self.fail, topic=topic)

    def save(self, verb: str, arguments: Mapping[str, Any], output: str) -> None:
        """Have the live engine write a small file, and ask before it replaces anything."""
        self.save_all([(verb, arguments)], output)

    def save_all(
        self,
        parts: Sequence[tuple[str, Mapping[str, Any]]],
        output: str,
        note: str = "",
        *,
        overwrite: bool = False,
    ) -> None:
        """As `save`, for several layers of one file. It asks only once, and ends with the note."""
        (verb, arguments), *rest = parts

        def done(result: None) -> None:
            if rest:
                self.save_all(rest, output, note, overwrite=overwrite)
            else:
                self.tell(". ".join(filter(None, [tr("Exported to {}").format(output), note])))

        def failed(error: EngineError) -> None:
            replace = partial(self.save_all, parts, output, note, overwrite=True)
            self.fail_to_write(error, output, replace)

        self.engine.ask(verb, {**arguments, "output": output, "overwrite": overwrite}, done, failed)

    def fail_to_write(self, error: EngineError, output: str, replace: Callable[[], None]) -> None:
        """If the error is that the output exists, ask whether to `replace` it."""
        if error.kind != "OutputExistsError":
            reload_layers_of(Path(output))
            self.fail(error)
        elif dialogs.may_replace(self.parent(), output):
            replace()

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
            (project.writeProject, self._prepare_to_save),
            (project_layers.events.released, self._explain_release),
        ]

    def _prepare_to_save(self) -> None:
        project = QgsProject.instance()
        if self.folder:
            project.writeEntry(_SCOPE, "relativeStudy", project.writePath(self.folder))
        self.saving.emit()

    def _explain_release(self, layer: QgsVectorLayer) -> None:
        sentence = tr("The layer '{}' may hold your changes, so it stays and is no longer updated.")
        if layer.providerType() == "memory":
            sentence += " " + tr(
                "To keep it after QGIS closes, right-click it and choose Make Permanent."
            )
        self._push(sentence.format(layer.name()), Qgis.MessageLevel.Info, 15)

    def _switch(self, folder: str) -> None:
        self.folder, self._seen_stamp = folder, ""
        self.engine.forget("summary")
        self.refresh()
        self._show(None)

    def _refuse(self, error: EngineError) -> None:
        self._show(None, error.message)

    def _show(self, summary: dict[str, Any] | None, problem: str = "") -> None:
        before, self.summary, self.problem = self.summary, summary, problem
        stamp_before, self.stamp = self.stamp, self._seen_stamp if summary else ""
        if not (before and summary and before["version"] == summary["version"]):
            self.jobs.abandon(SHOWING)
            self._replacements += 1
            self._is_replacing = True
            self.replaced.emit()
            self._is_replacing = False
        elif self.stamp != stamp_before:
            self.updated.emit()
        self.ask("warm", {}, lambda result: None, topic="warm")
        self.changed.emit()
