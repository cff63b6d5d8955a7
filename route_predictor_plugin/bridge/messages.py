"""Translation, the log, and the error that a failed job raises."""

from collections.abc import Mapping
from typing import Any

from qgis.core import Qgis, QgsMessageLog
from qgis.PyQt.QtCore import QCoreApplication

TITLE = "Route Predictor"


class EngineError(Exception):
    """A job did not finish. The message is one sentence for the user.

    `kind` is "Bug", "Died", "NotInstalled", "Cancelled", or the class name of the engine's
    exception, such as "InputError". If the message is a question, `answers` has each answer's label
    and the settings that it stands for.
    """

    def __init__(
        self, message: str, kind: str, answers: Mapping[str, Mapping[str, Any]] = {}
    ) -> None:
        super().__init__(message)
        self.message = message
        self.kind = kind
        self.answers = answers


def tr(text: str) -> str:
    """Translate a string. pylupdate files the strings of a plain `tr` under "@default"."""
    return QCoreApplication.translate("@default", text)


def log(text: str, level: Qgis.MessageLevel = Qgis.MessageLevel.Info) -> None:
    QgsMessageLog.logMessage(text, TITLE, level, notifyUser=False)


def cancelled() -> EngineError:
    return EngineError(tr("Cancelled."), "Cancelled")


def bug(cause: str) -> EngineError:
    sentence = tr("Route Predictor met a fault of its own ({}); its log has the details.")
    return EngineError(sentence.format(cause), "Bug")
