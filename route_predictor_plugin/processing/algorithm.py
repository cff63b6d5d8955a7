"""The Processing algorithm of a verb, made from its declaration in `verbs.py`."""

import os
from collections.abc import Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

from qgis.core import (
    NULL,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingOutputNumber,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
    QgsVectorLayer,
)
from qgis.PyQt.QtGui import QIcon

from ..bridge.messages import EngineError, tr
from ..bridge.process import EngineProcess
from ..bridge.sources import LayerSource
from ..icon import plugin_icon
from ..layers import STUDY_LAYERS
from ..verbs import Verb
from .outputs import Destination, add_file, add_layer, wanted_files
from .parameters import add_input, add_overwrite, add_study, read_input
from .run import Run

_SOURCE_KINDS = (
    QgsProcessingParameterFeatureSource.typeName(),
    QgsProcessingParameterMultipleLayers.typeName(),
)


class Algorithm(QgsProcessingAlgorithm):
    """Runs one verb. For outputs that it does not declare, override `add_outputs` and `work`."""

    def __init__(self, verb: Verb) -> None:
        super().__init__()
        self.verb = verb

    def initAlgorithm(self, config: Any = None) -> None:
        if self.verb.study == "opens":
            add_study(self)
        for each in self.verb.inputs:
            add_input(self, each)
        self.add_outputs()

    def add_outputs(self) -> None:
        if self.verb.outputs or self.verb.files:
            add_overwrite(self)
        for each in self.verb.outputs:
            described = each.name.upper(), tr(each.layer.title), tr(each.help), each.layer.geometry
            is_main = each.name == "output"
            add_layer(self, *described, optional=not is_main, by_default=is_main)
        for file in self.verb.files:
            add_file(self, file)
        for name, label in self.verb.figures.items():
            self.addOutput(QgsProcessingOutputNumber(name.upper(), tr(label)))

    def arguments(self, run: Run) -> dict[str, Any]:
        """The verb's inputs that were given."""
        values = {each.name: read_input(run, each) for each in self.verb.inputs}
        if self.verb.study == "opens":
            values["study"] = run.study
        return {name: value for name, value in values.items() if value is not None}

    def work(self, run: Run) -> dict[str, Any]:
        verb, arguments = self.verb, self.arguments(run)
        files = wanted_files(run, verb.files)
        if files:
            arguments |= {**files, "overwrite": run.overwrite}
        in_answer, written = [], None
        for each in verb.outputs:
            # The layer that `export` writes is named by its input.
            layer = each.layer if each.layer.name else STUDY_LAYERS[arguments["name"]]
            is_table = layer.geometry is None
            destination = Destination(run, each.name.upper(), layer.name, is_table=is_table)
            if destination.is_wanted and each.lacks_input(arguments):
                sentence = tr("The layer '{}' would be empty; fill in '{}', or skip that output.")
                needed = tr(each.needs_any[0].label)
                raise QgsProcessingException(sentence.format(tr(layer.title), needed))
            if each.layer.rows is None:
                written = destination
            elif destination.is_wanted:
                in_answer.append((each, destination))
                arguments |= each.switches
        call = partial(run.call, verb.name, **arguments)
        results, answer = written.from_engine(call) if written else ({}, call())
        results |= {name.upper(): path for name, path in files.items()}
        if answer is None:
            return results
        _log(run, answer)
        for each, destination in in_answer:
            results |= destination.from_answer(verb, each, answer)
        return results | {name.upper(): answer[name] for name in verb.figures}

    def name(self) -> str:
        return self.verb.algorithm or self.verb.name.replace("_", "")

    def displayName(self) -> str:
        return tr(self.verb.title)

    def shortHelpString(self) -> str:
        return tr(self.verb.help)

    def icon(self) -> QIcon:
        return plugin_icon()

    def tags(self) -> list[str]:
        return ["gps", "trips", "routes", "network", "transport"]

    def createInstance(self) -> "Algorithm":
        return type(self)(self.verb)

    def checkParameterValues(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext
    ) -> tuple[bool, str]:
        """Check with a dummy layer for each file, or QGIS would refuse formats it cannot open."""
        files = [name for name in self._source_names() if _is_file(parameters.get(name), context)]
        stand_ins = {name: QgsVectorLayer("LineString", name, "memory") for name in files}
        return super().checkParameterValues({**parameters, **stand_ins}, context)

    def prepareAlgorithm(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> bool:
        """Take a snapshot of each input layer. Only this method runs in the layers' own thread."""
        self._sources = {
            name: [self._snapshot(name, each, context) for each in _values(parameters.get(name))]
            for name in self._source_names()
        }
        return True

    def processAlgorithm(
        self, parameters: Mapping[str, Any], context: QgsProcessingContext, feedback: Any
    ) -> dict[str, Any]:
        try:
            with closing(EngineProcess(for_verb=self.verb.name)) as engine:
                return self.work(Run(self, parameters, context, feedback, self._sources, engine))
        except EngineError as error:
            if error.kind == "Cancelled":
                return {}
            raise QgsProcessingException(error.message) from None
        finally:
            self._sources = {}

    def _source_names(self) -> list[str]:
        return [each.name() for each in self.parameterDefinitions() if each.type() in _SOURCE_KINDS]

    def _snapshot(self, name: str, value: Any, context: QgsProcessingContext) -> LayerSource | str:
        if _is_file(value, context):
            return str(Path(value).absolute())
        source = LayerSource.of_parameter(self, {name: value}, name, context)
        if source is None:
            # The Model Designer skips QGIS's own check, and the input would be ignored in silence.
            raise QgsProcessingException(self.invalidSourceError({name: value}, name))
        return source


def _values(given: Any) -> list[Any]:
    """What was given for a parameter that takes one layer, or several."""
    values = given if isinstance(given, list) else [given]
    # Not a test of truth: a layer's length is its number of features.
    return [each for each in values if each not in (None, "", NULL)]


def _is_file(value: Any, context: QgsProcessingContext) -> bool:
    """Whether this is the path of a file or folder, and of no layer in the project."""
    # The context's own layers do not count: qgis_process opens each file there, to check it.
    of_project = QgsProcessingContext()
    of_project.setProject(context.project())
    return (
        isinstance(value, str)
        and bool(value)
        and os.path.exists(value)  # noqa: PTH110  (Path.exists raises on a long layer address)
        and QgsProcessingUtils.mapLayerFromString(value, of_project, False) is None
    )


def _log(run: Run, answer: Mapping[str, Any]) -> None:
    run.log_findings(answer.get("findings", ()))
    if "reference" in answer:
        run.feedback.pushInfo(answer["reference"]["description"])
    for note in answer.get("notes", ()):
        run.feedback.pushInfo(note)
    if unrouted := answer.get("unrouted_pairs"):
        sentence = tr("{trips:,.10g} trips were not routed. Row {row}: {reason}.")
        trips = sum(each["count"] for each in unrouted)
        run.feedback.pushWarning(sentence.format(trips=trips, **unrouted[0]))
