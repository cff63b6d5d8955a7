"""Long jobs, as tasks that show in QGIS's task bar and can be cancelled."""

import traceback
from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

from qgis.core import QgsApplication, QgsTask
from qgis.PyQt.QtCore import QObject, pyqtSignal

from .messages import EngineError, bug, cancelled, log
from .process import IsCancelled, OnProgress, run_job

#: Runs in the task's thread, so it touches no widget and no layer of the project.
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


class Jobs(QObject):
    """The running jobs. It holds each one, which Python would otherwise collect."""

    started = pyqtSignal(object)
    ended = pyqtSignal(object)
    changed = pyqtSignal()

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._running: dict[Job, tuple[str, Callable[[Any], None], Callable[[EngineError], None]]]
        self._running = {}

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
        self._running[job] = topic, on_result, on_error
        self.started.emit(job)
        self.changed.emit()
        QgsApplication.taskManager().addTask(job)

    def is_running(self, topic: str | None = None) -> bool:
        return any(topic in (None, each) for each, _, _ in self._running.values())

    def abandon(self, topic: str | None = None) -> None:
        """Cancel the jobs on a topic, and call none back. With no topic, wait for all to end."""
        jobs = [job for job, (each, _, _) in self._running.items() if topic in (None, each)]
        for job in jobs:
            del self._running[job]
            self.ended.emit(job)
            job.cancel()
        for job in jobs if topic is None else ():
            job.waitForFinished(_STOP_WAIT_MS)
        self.changed.emit()

    def _end(self, job: Job) -> None:
        if job not in self._running:
            return
        _, on_result, on_error = self._running.pop(job)
        self.ended.emit(job)
        (on_error if isinstance(job.outcome, EngineError) else on_result)(job.outcome)
        self.changed.emit()
