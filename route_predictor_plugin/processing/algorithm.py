"""What all the algorithms share: one engine process for each run, and errors as one sentence."""

import os
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from qgis.core import (
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingParameterFeatureSource,
    QgsProcessingUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..bridge.messages import EngineError
from ..bridge.process import EngineProcess
from ..bridge.sources import LayerSource
from ..icon import plugin_icon


@dataclass
class Run:
    """One run of an algorithm: what it was given, and its engine."""

    algorithm: QgsProcessingAlgorithm
    parameters: Mapping[str, Any]
    context: QgsProcessingContext
    feedback: QgsProcessingFeedback
    sources: Mapping[str, LayerSource | str | None]
    engine: EngineProcess
    _stage: str = ""

    def call(self, verb: str, **arguments: Any) -> Any:
        return self.engine.call(verb, arguments, self._report, self.feedback.isCanceled)

    def value(self, kind: str, name: str, *more: Any) -> Any:
        """A parameter through QGIS's `parameterAs<kind>`."""
        read = getattr(self.algorithm, f"parameterAs{kind}")
        return read(self.parameters, name, self.context, *more)

    @property
    def study(self) -> str:
        return self.value("File", "STUDY")

    def _report(self, stage: str, fraction: float) -> None:
        if stage != self._stage:
            self._stage = stage
            self.feedback.setProgressText(stage)
        self.feedback.setProgress(100 * fraction)


class Algorithm(QgsProcessingAlgorithm):
    """A subclass gives `key`, a title, help and parameters, and does its `work`."""

    key: ClassVar[str]

    def work(self, run: Run) -> dict[str, Any]:
        raise NotImplementedError

    def name(self) -> str:
        return self.key

    def icon(self) -> QIcon:
        return plugin_icon()

    def tags(self) -> list[str]:
        return ["gps", "trips", "routes", "network", "transport"]

    def createInstance(self) -> "Algorithm":
        return type(self)()

    def checkParameterValues(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """QGIS would open each file as a layer, and refuse those that only the engine reads."""
        files = [name for name in self._source_names() if _is_file(parameters.get(name), context)]
        empty = "LineString"
        stand_ins = {name: QgsVectorLayer(empty, name, "memory") for name in files}
        return super().checkParameterValues({**parameters, **stand_ins}, context)

    def prepareAlgorithm(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> bool:
        """Layers may be touched only here, in the thread that owns them."""
        self._sources = {
            name: str(Path(parameters[name]).absolute())
            if _is_file(parameters.get(name), context)
            else LayerSource.of_parameter(self, parameters, name, context)
            for name in self._source_names()
        }
        for name, source in self._sources.items():
            # A model checks no values, and a lost closure would give a wrong answer in silence.
            if source is None and parameters.get(name):
                raise QgsProcessingException(self.invalidSourceError(parameters, name))
        return True

    def processAlgorithm(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> dict[str, Any]:
        try:
            with closing(EngineProcess()) as engine:
                return self.work(Run(self, parameters, context, feedback, self._sources, engine))
        except EngineError as error:
            if error.kind == "Cancelled":
                return {}
            raise QgsProcessingException(error.message) from None
        finally:
            self._sources = {}

    def _source_names(self) -> list[str]:
        kind = QgsProcessingParameterFeatureSource.typeName()
        return [each.name() for each in self.parameterDefinitions() if each.type() == kind]


def _is_file(value: Any, context: QgsProcessingContext) -> bool:
    """Whether this is the path of a file or folder, and of no layer that is open."""
    return (
        isinstance(value, str)
        and bool(value)
        and os.path.exists(value)  # noqa: PTH110  (Path's would raise on a long layer address)
        and QgsProcessingUtils.mapLayerFromString(value, context, False) is None
    )
