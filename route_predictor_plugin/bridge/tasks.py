"""Long jobs, as tasks that show in QGIS's task bar and can be cancelled."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, TypeAlias

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .messages import EngineError, bug, cancelled, log
from .process import IsCancelled, OnProgress, run_job

#: Runs in the task's thread, so it must touch no widget and no layer of the project.
Work: TypeAlias = Callable[[OnProgress, IsCancelled], Any]

_STOP_WAIT_MS = 2000


def engine_work(verb: str, arguments: Mapping[str, Any]) -> Work:
    return lambda on_progress, is_cancelled: run_job(
        verb, arguments, on_progress=on_progress, is_cancelled=is_cancelled
    )


class Job(QgsTask):
    staged = pyqtSignal(str, float)

    def __init__(self, title: str, work: Work, on_end: Callable[["Job"], None]) -> None:
        super().__init__(title, QgsTask.Flag.CanCancel | QgsTask.Flag.Silent)
        self.outcome: Any = cancelled()  #: The result, or an `EngineError`.
        self._work = work
        self._on_end = on_end

    def run(self) -> bool:
        try:
            self.outcome = self._work(self._report, self.isCanceled)
        except EngineError as error:
            self.outcome = error
        except Exception as error:
            log(traceback.format_exc())
            self.outcome = bug(repr(error))
        return not isinstance(self.outcome, EngineError)

    def finished(self, result: bool) -> None:
        self._on_end(self)

    def _report(self, stage: str, fraction: float) -> None:
        self.setProgress(100 * fraction)
        self.staged.emit(stage, fraction)


class _Caller(NamedTuple):
    topic: str
    on_result: Callable[[Any], None]
    on_error: Callable[[EngineError], None]


class Jobs(QObject):
    """The running jobs. It keeps a reference to each, or Python would garbage-collect it."""

    started = pyqtSignal(object)
    ended = pyqtSignal(object)
    changed = pyqtSignal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running: dict[Job, _Caller] = {}

    def start(
        self,
        title: str,
        work: Work,
        on_result: Callable[[Any], None],
        on_error: Callable[[EngineError], None],
        *,
        topic: str,
    ) -> None:
        job = Job(title, work, self._end)
        self._running[job] = _Caller(topic, on_result, on_error)
        self.started.emit(job)
        self.changed.emit()
        QgsApplication.taskManager().addTask(job)

    def is_running(self, topic: str | None = None) -> bool:
        return bool(self._on_topic(topic))

    def abandon(self, topic: str | None = None) -> None:
        """Cancel the jobs on a topic, without callbacks. With no topic, cancel all, and wait."""
        jobs = self._on_topic(topic)
        for job in jobs:
            del self._running[job]
            self.ended.emit(job)
            job.cancel()
        if topic is None:
            for job in jobs:
                job.waitForFinished(_STOP_WAIT_MS)
        self.changed.emit()

    def _on_topic(self, topic: str | None) -> list[Job]:
        return [job for job, caller in self._running.items() if topic in (None, caller.topic)]

    def _end(self, job: Job) -> None:
        if job not in self._running:
            return
        caller = self._running.pop(job)
        self.ended.emit(job)
        if isinstance(job.outcome, EngineError):
            caller.on_error(job.outcome)
        else:
            caller.on_result(job.outcome)
        self.changed.emit()
