"""A long-lived engine process that answers clicks, while jobs run in processes of their own."""

import threading
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from qgis.PyQt.QtCore import QObject, pyqtSignal, pyqtSlot

from .messages import EngineError, bug, log, tr
from .process import EngineProcess


@dataclass
class _Question:
    verb: str
    arguments: Mapping[str, Any]
    on_result: Callable[[Any], None]
    on_error: Callable[[EngineError], None]
    topic: object
    is_wanted: bool = True


class LiveEngine(QObject):
    """Sends questions from a worker thread, and calls back on the main thread.

    The process is started by the first question, and again after it has died.
    """

    restarted = pyqtSignal(str)  #: Carries a message for the user.
    _answered = pyqtSignal(object, object)

    def __init__(self, parent: QObject | None = None) -> None:
        super().__init__(parent)
        self._waiting: dict[object, _Question] = {}  #: Not yet sent, by topic.
        self._unanswered: list[_Question] = []  #: Used on the main thread only.
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        self._is_stopping = False
        self.process: EngineProcess | None = None
        self._answered.connect(self._deliver)

    @property
    def is_idle(self) -> bool:
        return not self._unanswered

    def ask(
        self,
        verb: str,
        arguments: Mapping[str, Any],
        on_result: Callable[[Any], None],
        on_error: Callable[[EngineError], None],
        *,
        topic: str | None = None,
    ) -> None:
        """Queue a question. It replaces an unsent one on the same topic, such as a drag's."""
        question = _Question(verb, arguments, on_result, on_error, topic or object())
        with self._changed:
            replaced = self._waiting.get(question.topic)
            self._waiting[question.topic] = question
            self._changed.notify()
        self._unanswered = [each for each in self._unanswered if each is not replaced]
        self._unanswered.append(question)
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, daemon=True)
            self._thread.start()

    def forget(self, topic: str) -> None:
        """Drop the answers to the questions asked so far on a topic."""
        for question in self._unanswered:
            if question.topic == topic:
                question.is_wanted = False

    def stop(self) -> None:
        """End the process, and drop every question. The next question starts a new process."""
        for question in self._unanswered:
            question.is_wanted = False
        self._unanswered = []
        with self._changed:
            self._is_stopping = True
            self._waiting.clear()
            self._changed.notify()
        if self._thread is not None:
            self._thread.join()
        self._thread, self._is_stopping = None, False

    def _work(self) -> None:
        while (question := self._next()) is not None:
            answer = self._answer(question) if question.is_wanted else None
            self._answered.emit(question, answer)
        self._close()

    def _next(self) -> _Question | None:
        with self._changed:
            self._changed.wait_for(lambda: self._waiting or self._is_stopping)
            if self._is_stopping:
                return None
            oldest_topic = next(iter(self._waiting))
            return self._waiting.pop(oldest_topic)

    def _answer(self, question: _Question) -> Any:
        try:
            if self.process is not None and not self.process.is_alive:
                self._close()
                self.restarted.emit(tr("The engine had stopped, and was started again."))
            self.process = self.process or EngineProcess()
            return self.process.call(
                question.verb, question.arguments, is_cancelled=lambda: self._is_stopping
            )
        except EngineError as error:
            if error.kind == "Died":
                self._close()
            return error
        except Exception as error:
            log(traceback.format_exc())
            return bug(repr(error))

    def _close(self) -> None:
        if self.process is not None:
            self.process.close()
        self.process = None

    @pyqtSlot(object, object)
    def _deliver(self, question: _Question, answer: Any) -> None:
        self._unanswered = [each for each in self._unanswered if each is not question]
        if not question.is_wanted:
            return
        if isinstance(answer, EngineError):
            question.on_error(answer)
        else:
            question.on_result(answer)
