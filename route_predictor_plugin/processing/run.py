"""One run of an algorithm: what it was given, and its engine process."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from qgis.core import QgsProcessingAlgorithm, QgsProcessingContext, QgsProcessingFeedback

from ..bridge.process import EngineProcess
from ..bridge.sources import LayerSource


@dataclass
class Run:
    algorithm: QgsProcessingAlgorithm
    parameters: Mapping[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    sources: Mapping[str, Sequence[LayerSource | str]]  #: The layers or files of each parameter.
    engine: EngineProcess
    _stage: str = ""

    def call(self, verb: str, **arguments: Any) -> Any:
        return self.engine.call(verb, arguments, self._report, self.feedback.isCanceled)

    def value(self, kind: str, name: str, *more: Any) -> Any:
        """A parameter through QGIS's `parameterAs<kind>`."""
        read = getattr(self.algorithm, f"parameterAs{kind}")
        return read(self.parameters, name, self.context, *more)

    def source(self, name: str) -> LayerSource | str | None:
        """The layer or file of a parameter that takes one."""
        return next(iter(self.sources[name]), None)

    @property
    def study(self) -> str:
        return self.value("File", "STUDY")

    @property
    def overwrite(self) -> bool:
        return self.value("Boolean", "OVERWRITE")

    def log_findings(self, findings: Iterable[Mapping[str, Any]]) -> None:
        for each in findings:
            line = ": ".join(filter(None, (each["source"], each["item"], each["value"])))
            if not each["needs_attention"]:
                self.feedback.pushInfo(line)
            elif each["setting"]:
                self.feedback.pushWarning(f"{line} ({each['setting'].upper()})")
            else:
                self.feedback.pushWarning(line)

    def _report(self, stage: str, fraction: float) -> None:
        if stage != self._stage:
            self._stage = stage
            self.feedback.setProgressText(stage)
        self.feedback.setProgress(100 * fraction)
